/* Selects the job's hosts: those of --hosts, --hostfile or --rankfile, else of the allocation, else
 * this host. No host is contacted. */
#ifndef LAUNCHER_HOSTS_SELECT_H
#define LAUNCHER_HOSTS_SELECT_H

#include "launcher/cli/options.h"
#include "launcher/hosts/hostlist.h"
#include "launcher/hosts/rankmap.h"

/* The hosts that a scheduler has given us. */
struct allocation {
    const struct launch_method *method; /* that has read it */
    struct host_list hosts;             /* empty outside an allocation */
    bool has_node_names;                /* the scheduler knows a host only by its name here */
    bool slots_are_tasks;               /* see struct rankmap_request */
    const char *own_name; /* of this host, which may be unlike its others; NULL if unknown */
};

/* It owns all that it points to. */
struct host_selection {
    /* Those that get a rank, by their first. At most one is local, and need not be the first; named
     * as localhost or by a loopback address, it has the machine's own name here. */
    const struct named_host *hosts;
    int count;
    const struct launch_method *allocated_by; /* NULL unless all are in the allocation */
    struct rankmap_request ranks;             /* from -n, -ppn and the slots or Slurm's tasks */

    int *app_rank_counts; /* with several programs; or NULL */

    struct host_list list;
    int *slots;
    struct text_list *rank_slots;  /* by host of the list */
    struct named_host *kept_hosts; /* NULL until some are dropped */
    struct host_run *kept_runs;
};

/* The caller frees the selection, after an error too. */
int host_selection_make(struct host_selection *selection, const struct options *options,
                        const struct allocation *allocation, struct error *error);
void host_selection_free(struct host_selection *selection);

/* Drops the hosts that are lost, which must not be all. The others keep their numbers of ranks. Not
 * for a rankfile or several programs. */
int host_selection_drop(struct host_selection *selection, const bool *is_lost, struct error *error);

static inline bool host_selection_is_local(const struct host_selection *selection)
{
    return selection->count == 1 && selection->hosts[0].is_local;
}

#endif
