/* What the front knows of its ranks after a status query. It borrows all. */
#ifndef LAUNCHER_STATUS_REPORT_H
#define LAUNCHER_STATUS_REPORT_H

#include "launcher/proto/rank_status.h"
#include "runtime/pmi/job_hosts.h"

struct status_report {
    const char *absence; /* why there are no entries, as in "no rank has started yet"; or NULL */
    const struct rank_status *entries; /* by ascending rank */
    size_t count;
    const struct job_host *hosts;
    int host_count;
    char *const *stacks; /* by rank, each lines or NULL; NULL unless they were asked for */
};

/* A rank that does not run cannot keep its list of the missing fresh. */
static inline bool status_is_waiting(const struct rank_status *entry)
{
    return entry->state == RANK_RUNNING && entry->call_state == CALL_BLOCKED;
}

/* For each rank, how many entries are known to wait for it. The caller frees it; NULL without
 * memory. */
int *status_count_waiters(const struct status_report *report);

#endif
