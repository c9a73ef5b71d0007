/* What the user asks of one host's placement. It borrows all that it points to. */
#ifndef AFFINITY_REQUEST_H
#define AFFINITY_REQUEST_H

#include <stdbool.h>

enum binding {
    BIND_AUTO,
    BIND_NONE,
    BINDING_COUNT,
};

struct placement_request {
    int rank_count;   /* on this host, from 1 to LIMIT_LOCAL_RANKS */
    int worker_count; /* of each rank, from 0 to LIMIT_WORKERS */

    /* The user gave the worker count or the affinity, "auto" included, by flag or variable. */
    bool workers_named;

    /* The list as typed; NULL or "auto" leaves the choice to placement. */
    const char *worker_affinity;
    /* Its name in messages, such as "--worker-affinity"; NULL means CCL_WORKER_AFFINITY. */
    const char *worker_affinity_origin;
    /* The ranks of the job's fullest host, whose list also serves this one; 0 if it is this one. */
    int fullest_rank_count;

    enum binding binding;
};

#endif
