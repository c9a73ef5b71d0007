#include "launcher/status/report.h"

#include <stdlib.h>

#include "base/array.h"

/* Each range only marks its two ends, so that long ones cost nothing. */
int *status_count_waiters(const struct status_report *report)
{
    int rank_count = job_hosts_ranks_before(report->hosts, report->host_count);
    int *waiters = calloc((size_t)rank_count + 1, sizeof *waiters);

    for (size_t i = 0; waiters && i < report->count; i++) {
        const struct rank_status *entry = &report->entries[i];

        for (int range = 0; status_is_waiting(entry) && range < entry->range_count; range++) {
            waiters[MIN(entry->missing_ranges[range][0], rank_count)]++;
            waiters[MIN(entry->missing_ranges[range][1] + 1, rank_count)]--;
        }
    }
    for (int rank = 1; waiters && rank < rank_count; rank++)
        waiters[rank] += waiters[rank - 1];
    return waiters;
}
