/* Communication schedules between hosts: who sends which units of the data to whom, and in what
 * order. Pure. The algorithms carry them out, and the cost model and bench/schedules count them.
 *
 * A host's place is its number, counted from the root's host in a schedule that has a root. */
#ifndef COLL_INTER_SCHEDULE_H
#define COLL_INTER_SCHEDULE_H

#include <stdbool.h>

struct span {
    int first, end;
};

static inline int span_length(struct span span)
{
    return span.end - span.first;
}

/* At most one message out, and one in. */
struct exchange {
    int to, from; /* places; -1 for no message */
    struct span sent, received;
    /* In a reduce-scatter: the hosts for which this one and its peer have reduced. */
    struct span our_hosts, their_hosts;
};

struct schedule {
    const char *name;
    /* Returns false after the last. */
    bool (*exchange)(int place, int host_count, int index, struct exchange *exchange);
    int (*unit_count)(int host_count); /* that the data is cut into; NULL for one for each host */
    /* There is an exchange of one unit with each other host, and none depends on another. Otherwise
     * each send needs all receives before it. */
    bool is_flat;
};

/* Reduce-scatters in the fixed tree (coll/core/reduce_tree.h). Backwards, each is an allgather. */
extern const struct schedule SCHEDULE_PAIRWISE, SCHEDULE_HALVING;

/* Every exchange has the whole data. */
extern const struct schedule SCHEDULE_DOUBLING;

/* Unit i is the data of the i-th host after this one. */
extern const struct schedule SCHEDULE_BRUCK_ALLGATHER, SCHEDULE_GATHER, SCHEDULE_SCATTER;

/* Unit i goes to the i-th host after this one, and is replaced by one from the i-th before it.
 * Exchange k moves those whose number has bit k set; its spans only count them. */
extern const struct schedule SCHEDULE_BRUCK_ALLTOALL;

int schedule_unit_count(const struct schedule *schedule, int host_count);

/* What one host does. An exchange counts as one message, of the larger of its two sizes. */
struct traffic {
    double steps; /* that follow one another */
    double messages;
    double bytes;
};

/* For `bytes` in all units together. */
struct traffic schedule_traffic(const struct schedule *schedule, int place, int host_count,
                                double bytes);

#endif
