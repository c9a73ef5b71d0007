/* Takes lost hosts out of a selection, for --min-hosts. */
#include <stdlib.h>

#include "launcher/hosts/select.h"

/* Replaces a total number of ranks by the slots that give each host as many as it has. */
static int fix_rank_counts(struct host_selection *selection, struct error *error)
{
    struct rankmap_request *ranks = &selection->ranks;
    struct job_host *hosts = calloc((size_t)selection->count, sizeof *hosts);
    int *slots = calloc((size_t)selection->count, sizeof *slots);

    for (int i = 0; hosts && i < selection->count; i++)
        hosts[i].name = selection->hosts[i].name;

    int result = hosts && slots ? rankmap_assign(hosts, selection->count, ranks, error)
                                : error_no_memory(error);
    for (int i = 0; result == 0 && i < selection->count; i++)
        slots[i] = hosts[i].rank_count;
    free(selection->slots);
    ranks->slots = selection->slots = slots;
    ranks->rank_count = ranks->ranks_per_host = 0;
    rankmap_free(hosts);
    free(hosts);
    return result;
}

/* `places` has each host's new index, or -1. */
static void keep_runs(struct host_selection *selection, const int *places, struct host_run *kept)
{
    struct rankmap_request *ranks = &selection->ranks;
    int count = 0;

    for (const struct host_run *run = ranks->runs; run < ranks->runs + ranks->run_count; run++)
        if (places[run->host] >= 0)
            kept[count++] = (struct host_run){places[run->host], run->slots};
    free(selection->kept_runs);
    ranks->runs = selection->kept_runs = kept;
    ranks->run_count = count;
}

int host_selection_drop(struct host_selection *selection, const bool *is_lost, struct error *error)
{
    if (selection->ranks.rank_count && fix_rank_counts(selection, error) < 0)
        return -1;

    struct named_host *hosts = calloc((size_t)selection->count, sizeof *hosts);
    struct host_run *runs = calloc((size_t)selection->ranks.run_count + 1, sizeof *runs);
    int *places = calloc((size_t)selection->count, sizeof *places), count = 0;
    if (!hosts || !runs || !places) {
        free(hosts);
        free(runs);
        free(places);
        return error_no_memory(error);
    }
    for (int i = 0; i < selection->count; i++) {
        places[i] = is_lost[i] ? -1 : count++;
        if (!is_lost[i])
            hosts[places[i]] = selection->hosts[i];
        if (!is_lost[i] && selection->slots)
            selection->slots[places[i]] = selection->slots[i];
    }
    keep_runs(selection, places, runs);
    free(places);
    free(selection->kept_hosts);
    selection->hosts = selection->kept_hosts = hosts;
    selection->count = count;
    return 0;
}
