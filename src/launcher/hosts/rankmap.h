/* Maps ranks to hosts: decides how many each host gets, and which. It is pure.
 *
 * Hosts that get no rank are always the last ones, and it is known before any agent starts which
 * they are. They take no part in the job. */
#ifndef LAUNCHER_HOSTS_RANKMAP_H
#define LAUNCHER_HOSTS_RANKMAP_H

#include <stdbool.h>

#include "base/text_list.h"
#include "launcher/hosts/hostlist.h"
#include "runtime/pmi/job_hosts.h"

/* What is not given is 0. A zeroed request leaves it to the hosts. */
struct rankmap_request {
    int rank_count;
    int ranks_per_host;
    const int *slots;     /* borrowed; at least 1 for each host */
    bool slots_are_tasks; /* fewer ranks are spread over them as by srun, not filled in in order */
    bool is_cyclic;       /* round-robin over the hosts that have a free slot */

    /* Borrowed, for an order of rank_order.h: the ranks' hosts in rank order, which fill
     * the slots exactly; and by host, the CPUs of a rankfile. */
    const struct host_run *runs;
    int run_count;
    const struct text_list *rank_slots;
};

/* Returns how many of the hosts get a rank, or refuses a request that they cannot meet. */
int rankmap_hosts_needed(const struct rankmap_request *request, int host_count,
                         struct error *error);

/* The hosts are the needed ones, and on entry each has its default number of ranks. A map past a
 * limit is refused. */
int rankmap_assign(struct job_host *hosts, int host_count, const struct rankmap_request *request,
                   struct error *error);

/* Frees the lists of ranks that it has given the hosts. Takes NULL. */
void rankmap_free(struct job_host *hosts);

#endif
