/* Gathers the hosts' replies to a status query, and then the stacks. No I/O.
 *
 * A host replies to every query, in order, so a reply that is too late for its own round is not
 * taken for one to the next. A zeroed gather has had no round, and can be freed. */
#ifndef LAUNCHER_STATUS_GATHER_H
#define LAUNCHER_STATUS_GATHER_H

#include "launcher/proto/message.h"
#include "launcher/status/report.h"

enum gather_stage {
    GATHER_CLOSED,
    GATHER_STATUS,
    GATHER_STACKS,
};

struct status_gather {
    enum gather_stage stage;
    const struct job_host *hosts; /* borrowed */
    int host_count, rank_count;
    int awaited_count; /* hosts, and then stacks */
    int round_count;
    int *reply_counts;     /* by host; -1 once it is lost */
    struct buffer entries; /* of struct rank_status */
    bool has_seen_libccl;
    bool *is_stack_awaited; /* by rank */
    char **stacks;
};

/* Begins a round, in which every host is awaited. Returns -1 without memory. */
int status_gather_open(struct status_gather *gather, const struct job_host *hosts, int host_count);

/* Ends the round, and frees its report. */
void status_gather_close(struct status_gather *gather);
void status_gather_free(struct status_gather *gather);

/* Returns false if the host was not queried. */
bool status_gather_add(struct status_gather *gather, int host_index,
                       const struct host_status *status);

/* In an open round: the host will never reply again. */
void status_gather_lose(struct status_gather *gather, int host_index);

/* Stops waiting for the hosts. */
void status_gather_complete(struct status_gather *gather);

/* After that: awaits the stacks of the ranks that others wait for and that do not wait themselves,
 * or of all that run if there are none. Appends those ranks as ints. */
void status_gather_await_stacks(struct status_gather *gather, struct buffer *ranks);

/* One that is not awaited is dropped. */
void status_gather_add_stack(struct status_gather *gather, int world_rank, const char *lines);

/* Of a complete round. It lasts until the gather changes. */
struct status_report status_gather_report(const struct status_gather *gather);

#endif
