/* The host of each rank, where that does not follow from one list of hosts and slots: with a
 * rankfile, with hosts for each program, or with a machinefile that comes back to a host. */
#ifndef LAUNCHER_HOSTS_RANK_ORDER_H
#define LAUNCHER_HOSTS_RANK_ORDER_H

#include "launcher/cli/options.h"
#include "launcher/hosts/rankfile.h"

/* A zeroed one is empty. */
struct rank_order {
    struct host_list hosts;   /* a slot for each rank, in rank order; empty in any other case */
    struct rankfile rankfile; /* empty without one */
};

/* `app_hosts` is by program, with an empty list for one that runs on `job_hosts`; or NULL if all
 * do. All lists call a host by the same name. `app_rank_counts` gets each program's ranks, and is
 * NULL for a single program. The caller frees the order, after an error too. */
int rank_order_make(struct rank_order *order, const struct options *options,
                    const struct host_list *job_hosts, const struct host_list *app_hosts,
                    int *app_rank_counts, struct error *error);

/* Adds each rank's slot= of the rankfile to the list of its host. `hosts` are the order's, in
 * which names may have been merged. */
int rank_order_group_slots(const struct rank_order *order, const struct host_list *hosts,
                           struct text_list *by_host, struct error *error);

void rank_order_free(struct rank_order *order);

#endif
