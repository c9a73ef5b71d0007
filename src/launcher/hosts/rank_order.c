#include "launcher/hosts/rank_order.h"

#include <assert.h>
#include <stdlib.h>

#include "base/array.h"
#include "launcher/hosts/rankmap.h"

static int add_slots(struct host_list *list, const struct named_host *host, int slots,
                     struct error *error)
{
    return hosts_add(list, host->name, (struct host_details){host->user, slots}, error);
}

static int add_rankfile(struct rank_order *order, const struct options *options,
                        const struct host_list *job_hosts, struct error *error)
{
    const char *path = options->rankfile;

    if (rankfile_read(&order->rankfile, path, error) < 0)
        return -1;

    int listed = (int)order->rankfile.hosts.count;
    if (options->rank_count > listed)
        return error_set(error, "the rankfile %.512s has no rank %d", path, listed);
    for (int rank = 0; rank < (options->rank_count ?: listed); rank++)
        if (rankfile_add_host(&order->rankfile, rank, job_hosts, &order->hosts, error) < 0)
            return error_prefix(error, "%.512s: rank %d", path, rank);
    return 0;
}

/* As Hydra reads a file that comes back to a host: the entries in their order, and again from the
 * first, until there are enough ranks. */
static int add_machinefile(struct host_list *order, const struct options *options,
                           const struct host_list *list, struct error *error)
{
    int run_count;
    const struct host_run *runs = hosts_runs(list, &run_count);

    if (!options->keeps_file_order || run_count == list->count || options->ranks_per_host ||
        options->ranks_per_object || options->rank_order != RANK_ORDER_NOT_GIVEN)
        return 0;
    for (int i = 0, left = options->rank_count ?: list->slot_count; left > 0;
         left -= runs[i].slots, i = (i + 1) % run_count)
        if (add_slots(order, &list->hosts[runs[i].host], MIN(runs[i].slots, left), error) < 0)
            return -1;
    return 0;
}

static int add_assigned(struct host_list *order, const struct host_list *list,
                        struct job_host *hosts, const struct rankmap_request *request,
                        struct error *error)
{
    int count = rankmap_hosts_needed(request, list->count, error);

    if (count < 0 || rankmap_assign(hosts, count, request, error) < 0)
        return -1;

    int *host_of_rank = job_hosts_invert(hosts, count);
    int result = host_of_rank ? 0 : error_no_memory(error);
    for (int rank = 0, end = job_hosts_ranks_before(hosts, count);
         host_of_rank && result == 0 && rank < end; rank++)
        result = add_slots(order, &list->hosts[host_of_rank[rank]], 1, error);
    free(host_of_rank);
    return result;
}

/* Adds the ranks that the request maps to the list's slots. */
static int add_mapped(struct host_list *order, const struct host_list *list,
                      struct rankmap_request request, struct error *error)
{
    assert(list->count > 0);

    struct job_host *hosts = calloc((size_t)list->count, sizeof *hosts);
    int *slots = calloc((size_t)list->count, sizeof *slots);

    for (int i = 0; hosts && slots && i < list->count; i++) {
        hosts[i].name = list->hosts[i].name;
        slots[i] = list->hosts[i].slots;
    }
    request.slots = slots;

    int result =
        hosts && slots ? add_assigned(order, list, hosts, &request, error) : error_no_memory(error);
    rankmap_free(hosts);
    free(hosts);
    free(slots);
    return result;
}

static int slots_on(const struct host_list *list, const char *name)
{
    const struct named_host *host = hosts_find(list, name);

    return host ? host->slots : 0;
}

/* Adds to `to` the slots that each host has in `list` beyond those that it has in `used`. */
static int add_free_slots(struct host_list *to, const struct host_list *list,
                          const struct host_list *used, struct error *error)
{
    for (int i = 0; i < list->count; i++) {
        int slots = list->hosts[i].slots - slots_on(used, list->hosts[i].name);

        if (slots > 0 && add_slots(to, &list->hosts[i], slots, error) < 0)
            return -1;
    }
    return 0;
}

/* Lists at least `rank_count` slots that the ranks in `order` have left free. If there are too few,
 * the hosts are oversubscribed as for one program with the earlier ranks and the new. */
static int find_free_slots(struct host_list *free_slots, const struct host_list *list,
                           const struct host_list *order, int rank_count, struct error *error)
{
    struct host_list oversubscribed = {0};

    if (add_free_slots(free_slots, list, order, error) < 0)
        return -1;
    if (free_slots->slot_count >= rank_count)
        return 0;
    hosts_free(free_slots);
    for (int i = 0; i < list->count; i++)
        rank_count += slots_on(order, list->hosts[i].name);

    int result = add_mapped(&oversubscribed, list, (struct rankmap_request){rank_count}, error)
                     ?: add_free_slots(free_slots, &oversubscribed, order, error);
    hosts_free(&oversubscribed);
    return result;
}

/* As in mpirun, -ppn and a program without -n take no account of the earlier programs' ranks. */
static int add_app(struct host_list *order, const struct host_list *list,
                   struct rankmap_request request, struct error *error)
{
    struct host_list free_slots = {0};

    if (order->count == 0 || request.ranks_per_host || !request.rank_count)
        return add_mapped(order, list, request, error);

    int result = find_free_slots(&free_slots, list, order, request.rank_count, error)
                     ?: add_mapped(order, &free_slots, request, error);
    hosts_free(&free_slots);
    return result;
}

/* Without hosts of the job, a program that names none runs on those of all others. A host then has
 * the most slots that any of them gives it. */
static int add_apps(struct host_list *order, const struct options *options,
                    const struct host_list *job_hosts, const struct host_list *app_hosts,
                    int *app_rank_counts, struct error *error)
{
    struct host_list all = {0};
    const struct host_list *shared = job_hosts->count ? job_hosts : &all;
    int result = 0;

    for (int i = 0; result == 0 && !job_hosts->count && i < options->app_count; i++)
        result = add_free_slots(&all, &app_hosts[i], &all, error);
    for (int i = 0; result == 0 && i < options->app_count; i++) {
        bool has_hosts = app_hosts[i].count > 0;
        struct rankmap_request request = {options->apps[i].rank_count ?: !has_hosts,
                                          options->ranks_per_host,
                                          .is_cyclic = options->rank_order == RANK_ORDER_CYCLIC};
        int before = order->slot_count;

        result = add_app(order, has_hosts ? &app_hosts[i] : shared, request, error);
        app_rank_counts[i] = order->slot_count - before;
    }
    hosts_free(&all);
    return result;
}

int rank_order_make(struct rank_order *order, const struct options *options,
                    const struct host_list *job_hosts, const struct host_list *app_hosts,
                    int *app_rank_counts, struct error *error)
{
    if (app_hosts)
        return add_apps(&order->hosts, options, job_hosts, app_hosts, app_rank_counts, error);
    for (int i = 0; app_rank_counts && i < options->app_count; i++)
        app_rank_counts[i] = options->apps[i].rank_count ?: 1;
    return options->rankfile ? add_rankfile(order, options, job_hosts, error)
                             : add_machinefile(&order->hosts, options, job_hosts, error);
}

int rank_order_group_slots(const struct rank_order *order, const struct host_list *hosts,
                           struct text_list *by_host, struct error *error)
{
    int run_count;
    const struct host_run *runs = hosts_runs(hosts, &run_count);

    for (int i = 0, rank = 0; i < run_count; i++) {
        struct text_list *slots = &by_host[runs[i].host];

        for (int end = rank + runs[i].slots; rank < end; rank++)
            text_list_append(slots, order->rankfile.slots.entries[rank]);
        if (text_list_check(slots, error) < 0)
            return -1;
    }
    return 0;
}

void rank_order_free(struct rank_order *order)
{
    hosts_free(&order->hosts);
    rankfile_free(&order->rankfile);
}
