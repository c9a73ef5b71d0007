#include "launcher/hosts/select.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "launcher/hosts/hostfile.h"
#include "launcher/hosts/localhost.h"
#include "launcher/hosts/rank_order.h"

/* What the selection is made from. */
struct sources {
    struct host_list named;      /* for the whole job; may be empty */
    struct host_list *app_hosts; /* by program; NULL unless one names hosts */
    const struct allocation *allocation;
    struct localhost self;
    const char *own_name; /* in the allocation; or NULL */
    char *local_name;     /* that this host has in all lists; NULL until one has named it */
    bool ignores_slots;   /* each host's topology decides how many ranks it gets */
    struct rank_order order;
};

/* Only one name of an allocation is this host's: with --nnodes, node 0 may be called "node-1". */
static bool is_local(struct sources *sources, const char *name)
{
    if (sources->own_name && hosts_find(&sources->allocation->hosts, name))
        return strcasecmp(name, sources->own_name) == 0;
    return localhost_is(&sources->self, name);
}

static int read_named(struct host_list *list, const char *hosts, const char *hostfile,
                      struct error *error)
{
    if (hosts && hosts_parse_list(list, hosts, error) < 0)
        return error_prefix(error, "--hosts");
    return hostfile ? hostfile_read(list, hostfile, error) : 0;
}

static bool is_short_name(const char *name, const char *full_name)
{
    size_t length = strlen(name);

    return strncasecmp(full_name, name, length) == 0 && full_name[length] == '.';
}

/* Grid Engine lists full names, and job scripts cut the domain off them. */
static const struct named_host *find_node(const struct allocation *allocation, const char *name)
{
    const struct host_list *nodes = &allocation->hosts;
    const struct named_host *node = hosts_find(nodes, name);

    for (int i = 0; !node && allocation->has_node_names && i < nodes->count; i++)
        if (is_short_name(name, nodes->hosts[i].name))
            node = &nodes->hosts[i];
    return node;
}

/* The one name that the host has in the job; NULL without memory. */
static const char *canonical_name(struct sources *sources, const struct named_host *host)
{
    if (!is_local(sources, host->name))
        return (find_node(sources->allocation, host->name) ?: host)->name;

    const char *name = localhost_is_loopback(host->name) ? sources->self.name : host->name;
    if (!sources->local_name)
        sources->local_name = strdup(sources->own_name ?: name);
    return sources->local_name;
}

/* Copies the hosts, with all names of a host as one. */
static int merge_names(struct host_list *list, const struct host_list *from,
                       struct sources *sources, struct error *error)
{
    const char **names = calloc((size_t)from->count + 1, sizeof *names);
    int run_count, result = names ? 0 : error_no_memory(error);
    const struct host_run *runs = hosts_runs(from, &run_count);

    for (int i = 0; names && i < from->count; i++)
        names[i] = canonical_name(sources, &from->hosts[i]);
    for (int i = 0; names && result == 0 && i < run_count; i++) {
        const char *name = names[runs[i].host];
        struct host_details details = {from->hosts[runs[i].host].user,
                                       from->has_slots ? runs[i].slots : 0};

        result = name ? hosts_add(list, name, details, error) : error_no_memory(error);
        if (result == 0 && name == sources->local_name)
            hosts_find(list, name)->is_local = true;
    }
    free((void *)names);
    return result;
}

static int read_app_hosts(struct sources *sources, const struct options *options,
                          struct error *error)
{
    int result = 0;

    for (int i = 0; result == 0 && i < options->app_count; i++) {
        const struct app_options *app = &options->apps[i];
        struct host_list named = {0};

        if (!app->hosts && !app->hostfile)
            continue;
        if (!sources->app_hosts &&
            !(sources->app_hosts = calloc((size_t)options->app_count, sizeof named)))
            return error_no_memory(error);
        result = read_named(&named, app->hosts, app->hostfile, error)
                     ?: merge_names(&sources->app_hosts[i], &named, sources, error);
        hosts_free(&named);
    }
    return result;
}

static int read_sources(struct sources *sources, const struct options *options, struct error *error)
{
    const struct allocation *allocation = sources->allocation;
    const struct host_list *nodes = &allocation->hosts;

    if (allocation->own_name && hosts_find(nodes, allocation->own_name))
        sources->own_name = allocation->own_name;
    for (int i = 0; allocation->has_node_names && !sources->own_name && i < nodes->count; i++)
        if (localhost_is(&sources->self, nodes->hosts[i].name))
            sources->own_name = nodes->hosts[i].name;

    if (read_named(&sources->named, options->hosts, options->hostfile, error) < 0 ||
        read_app_hosts(sources, options, error) < 0)
        return -1;
    if (sources->named.count || nodes->count || sources->app_hosts)
        return 0;
    return hosts_add(&sources->named, "localhost", (struct host_details){0}, error);
}

static bool holds_all(const struct host_list *nodes, const struct host_list *list)
{
    for (int i = 0; i < list->count; i++)
        if (!hosts_find(nodes, list->hosts[i].name))
            return false;
    return true;
}

/* Slots that the user gave override the scheduler's tasks. */
static int choose_slots(struct host_selection *selection, const struct sources *sources,
                        struct error *error)
{
    bool has_order = sources->order.hosts.count > 0;
    bool are_given = selection->list.has_slots &&
                     (sources->named.count || has_order || !sources->allocation->slots_are_tasks);
    bool are_tasks = !are_given && selection->allocated_by && sources->allocation->hosts.has_slots;

    if ((sources->ignores_slots && !has_order) || (!are_given && !are_tasks))
        return 0;
    selection->slots = calloc((unsigned)selection->list.count, sizeof *selection->slots);
    if (!selection->slots)
        return error_no_memory(error);
    for (int i = 0; i < selection->list.count; i++) {
        const struct named_host *host = &selection->list.hosts[i];

        selection->slots[i] =
            (are_tasks ? hosts_find(&sources->allocation->hosts, host->name) : host)->slots;
    }
    selection->ranks.slots = selection->slots;
    selection->ranks.slots_are_tasks = are_tasks;
    return 0;
}

/* A rank map that is past a limit even with one rank as each host's default is refused now, before
 * thousands of agents have started for nothing. */
static int try_rankmap(const struct host_selection *selection, struct error *error)
{
    struct job_host *hosts = calloc((unsigned)selection->count, sizeof *hosts);

    if (!hosts)
        return error_no_memory(error);
    for (int i = 0; i < selection->count; i++)
        hosts[i] = (struct job_host){selection->hosts[i].name, 1};

    int result = rankmap_assign(hosts, selection->count, &selection->ranks, error);
    rankmap_free(hosts);
    free(hosts);
    return result;
}

static const struct host_list *known_hosts(const struct sources *sources)
{
    return sources->named.count ? &sources->named : &sources->allocation->hosts;
}

static int make_order(struct host_selection *selection, struct sources *sources,
                      const struct options *options, struct error *error)
{
    const struct host_list *job_hosts = known_hosts(sources);
    struct host_list merged = {0};
    int result = 0;

    if (options->app_count > 1 &&
        !(selection->app_rank_counts = calloc((size_t)options->app_count, sizeof(int))))
        return error_no_memory(error);
    if (sources->app_hosts) {
        result = merge_names(&merged, job_hosts, sources, error);
        job_hosts = &merged;
    }
    if (result == 0)
        result = rank_order_make(&sources->order, options, job_hosts, sources->app_hosts,
                                 selection->app_rank_counts, error);
    hosts_free(&merged);
    return result;
}

static int follow_order(struct host_selection *selection, const struct rank_order *order,
                        struct error *error)
{
    const struct host_list *list = &selection->list;
    struct rankmap_request *ranks = &selection->ranks;

    *ranks = (struct rankmap_request){list->slot_count};
    ranks->runs = hosts_runs(list, &ranks->run_count);
    if (order->rankfile.slots.count == 0)
        return 0;
    ranks->rank_slots = selection->rank_slots =
        calloc((size_t)list->count, sizeof(struct text_list));
    return selection->rank_slots ? rank_order_group_slots(order, list, selection->rank_slots, error)
                                 : error_no_memory(error);
}

/* mpirun compares names without their domain. */
static bool is_listed(const struct host_list *list, const char *name)
{
    bool is_found = hosts_find(list, name);

    for (int i = 0; !is_found && i < list->count; i++)
        is_found =
            is_short_name(name, list->hosts[i].name) || is_short_name(list->hosts[i].name, name);
    return is_found;
}

/* Refuses options that the rankfile's hosts contradict. With -n, -ppn is only a limit. */
static int check_rankfile(const struct host_list *list, struct sources *sources,
                          const struct options *options, struct error *error)
{
    struct host_list named = {0};
    int per_host = options->ranks_per_host;
    int result = merge_names(&named, &sources->named, sources, error);

    for (int i = 0; result == 0 && i < list->count; i++) {
        const struct named_host *host = &list->hosts[i];

        if ((options->hosts || options->hostfile) && !is_listed(&named, host->name))
            result = error_set(error, "the rankfile %.512s names the host %s, but %s does not",
                               options->rankfile, host->name,
                               options->hosts ? "--hosts" : "the hostfile");
        else if (per_host &&
                 (options->rank_count ? host->slots > per_host : host->slots != per_host))
            result = error_set(error, "-ppn is %d, but the rankfile %.512s has %d for the host %s",
                               per_host, options->rankfile, host->slots, host->name);
    }
    hosts_free(&named);
    return result;
}

static int select_hosts(struct host_selection *selection, struct sources *sources,
                        const struct options *options, struct error *error)
{
    bool has_order = sources->order.hosts.count > 0;
    const struct host_list *from = has_order ? &sources->order.hosts : known_hosts(sources);

    if (merge_names(&selection->list, from, sources, error) < 0 ||
        (options->rankfile && check_rankfile(&selection->list, sources, options, error) < 0) ||
        (has_order && follow_order(selection, &sources->order, error) < 0))
        return -1;
    selection->hosts = selection->list.hosts;
    if (holds_all(&sources->allocation->hosts, &selection->list))
        selection->allocated_by = sources->allocation->method;
    if (choose_slots(selection, sources, error) < 0)
        return -1;
    selection->count = rankmap_hosts_needed(&selection->ranks, selection->list.count, error);
    return selection->count < 0 ? -1 : try_rankmap(selection, error);
}

int host_selection_make(struct host_selection *selection, const struct options *options,
                        const struct allocation *allocation, struct error *error)
{
    struct sources sources = {.allocation = allocation,
                              .ignores_slots = options->ranks_per_object > 0};

    *selection =
        (struct host_selection){.ranks = {options->rank_count, options->ranks_per_host,
                                          .is_cyclic = options->rank_order == RANK_ORDER_CYCLIC}};
    localhost_open(&sources.self, !options->topology);

    int result = read_sources(&sources, options, error);
    if (result == 0)
        result = make_order(selection, &sources, options, error)
                     ?: select_hosts(selection, &sources, options, error);
    localhost_close(&sources.self);
    hosts_free(&sources.named);
    for (int i = 0; sources.app_hosts && i < options->app_count; i++)
        hosts_free(&sources.app_hosts[i]);
    free(sources.app_hosts);
    free(sources.local_name);
    rank_order_free(&sources.order);
    return result;
}

void host_selection_free(struct host_selection *selection)
{
    for (int i = 0; selection->rank_slots && i < selection->list.count; i++)
        text_list_free(&selection->rank_slots[i]);
    free(selection->rank_slots);
    free(selection->app_rank_counts);
    free(selection->kept_hosts);
    free(selection->kept_runs);
    hosts_free(&selection->list);
    free(selection->slots);
    *selection = (struct host_selection){0};
}
