#include "launcher/hosts/rankmap.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/limits.h"

/* A host's slots, which -ppn overrides; 0 if neither was given. */
static int slots_of(const struct rankmap_request *request, int host_index)
{
    return request->ranks_per_host ?: request->slots ? request->slots[host_index] : 0;
}

static bool fills_in_order(const struct rankmap_request *request)
{
    return request->ranks_per_host || (request->slots && !request->slots_are_tasks);
}

int rankmap_hosts_needed(const struct rankmap_request *request, int host_count, struct error *error)
{
    int left = request->rank_count;
    int needed = 0;

    if (left == 0)
        return host_count;
    if (!fills_in_order(request))
        return MIN(left, host_count);
    while (left > 0 && needed < host_count)
        left -= slots_of(request, needed++);
    if (left > 0 && request->ranks_per_host)
        return error_set(error, "%d ranks at %d a host need %d hosts, but there %s %d",
                         request->rank_count, request->ranks_per_host,
                         howmany(request->rank_count, request->ranks_per_host),
                         host_count == 1 ? "is" : "are", host_count);
    return request->is_cyclic ? MIN(request->rank_count, host_count) : needed;
}

/* Each host has its slots on entry, and gets one rank and then a share by its slots. As many ranks
 * as slots fit exactly. What rounding leaves goes to the first hosts that lost by it. */
static void spread(struct job_host *hosts, int host_count, int rank_count, int slot_count)
{
    int least = rank_count < slot_count ? 1 : 0;
    long long to_share = rank_count - least * host_count;
    long long weights = MAX(slot_count - least * host_count, 1);
    long long left = to_share;

    for (int i = 0; i < host_count; i++)
        left -= to_share * (hosts[i].rank_count - least) / weights;
    for (int i = 0; i < host_count; i++) {
        long long share = to_share * (hosts[i].rank_count - least);
        bool rounds_up = left > 0 && share % weights != 0;

        hosts[i].rank_count = least + (int)(share / weights) + rounds_up;
        left -= rounds_up;
    }
}

/* When no slot is free, each host gets its slots once more. */
static void count_round_robin(struct job_host *hosts, int host_count,
                              const struct rankmap_request *request, int slot_count)
{
    int ranks_per_slot = request->rank_count / MAX(slot_count, 1);
    int left = request->rank_count - ranks_per_slot * slot_count;

    for (int i = 0; i < host_count; i++)
        hosts[i].rank_count = ranks_per_slot * (slots_of(request, i) ?: 1);
    for (int round = 0; left > 0; round++)
        for (int i = 0; i < host_count && left > 0; i++) {
            bool has_free_slot = round < (slots_of(request, i) ?: 1);

            hosts[i].rank_count += has_free_slot;
            left -= has_free_slot;
        }
}

/* One array holds the lists of all hosts. */
static int number_ranks(struct job_host *hosts, int host_count,
                        const struct rankmap_request *request, struct error *error)
{
    if (host_count <= 1 || (!request->is_cyclic && request->run_count <= host_count))
        return 0;

    int total = job_hosts_ranks_before(hosts, host_count), rank = 0;
    int *all = calloc((size_t)total, sizeof *all);
    int **next = calloc((size_t)host_count, sizeof *next);
    if (!all || !next) {
        free(all);
        free((void *)next);
        return error_no_memory(error);
    }
    for (int i = 0; i < host_count; i++)
        hosts[i].ranks = next[i] = i ? next[i - 1] + hosts[i - 1].rank_count : all;
    for (int i = 0; i < request->run_count; i++)
        for (int slot = 0; slot < request->runs[i].slots; slot++)
            *next[request->runs[i].host]++ = rank++;
    for (int round = 0; rank < total; round++)
        for (int i = 0; i < host_count; i++)
            if (round < hosts[i].rank_count)
                *next[i]++ = rank++;
    free((void *)next);
    return 0;
}

static int check_limits(const struct job_host *hosts, int host_count, struct error *error)
{
    for (int i = 0; i < host_count; i++)
        if (hosts[i].rank_count > LIMIT_LOCAL_RANKS)
            return error_set(error, "%d ranks on %s are past the limit of %d on one host",
                             hosts[i].rank_count, hosts[i].name, LIMIT_LOCAL_RANKS);

    int total = job_hosts_ranks_before(hosts, host_count);
    if (total > LIMIT_RANKS)
        return error_set(error, "%d ranks are past the limit of %d", total, LIMIT_RANKS);
    return 0;
}

int rankmap_assign(struct job_host *hosts, int host_count, const struct rankmap_request *request,
                   struct error *error)
{
    int rank_count = request->rank_count;
    int needed = rankmap_hosts_needed(request, host_count, error);
    int slot_count = 0;

    if (needed < 0)
        return -1;
    if (needed < host_count)
        return error_set(error, "%d hosts need at least as many ranks, not %d", host_count,
                         rank_count);
    for (int i = 0; i < host_count; i++) {
        hosts[i].rank_count = slots_of(request, i) ?: rank_count ? 1 : hosts[i].rank_count;
        slot_count += slots_of(request, i) ?: 1;
    }
    if (rank_count && request->is_cyclic)
        count_round_robin(hosts, host_count, request, slot_count);
    else if (rank_count && rank_count < slot_count && fills_in_order(request))
        hosts[host_count - 1].rank_count -= slot_count - rank_count;
    else if (rank_count)
        spread(hosts, host_count, rank_count, slot_count);
    for (int i = 0; request->rank_slots && i < host_count; i++)
        hosts[i].rank_slots = text_list_entries(&request->rank_slots[i]);
    return check_limits(hosts, host_count, error)
               ?: number_ranks(hosts, host_count, request, error);
}

void rankmap_free(struct job_host *hosts)
{
    if (hosts)
        free((void *)hosts->ranks);
}
