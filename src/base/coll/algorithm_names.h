/* What users see of the table of algorithms (algorithms.def): names, scopes and summaries. */
#ifndef BASE_COLL_ALGORITHM_NAMES_H
#define BASE_COLL_ALGORITHM_NAMES_H

#include "base/coll/call_kind.h"

enum algorithm_id {
#define ALGORITHM(id, ...) ALGORITHM_ID_##id,
#include "base/coll/algorithms.def"
#undef ALGORITHM
    ALGORITHM_COUNT
};

/* Where the ranks of the communicator are, or for a send or receive, the two peers. */
enum algorithm_scope {
    SCOPE_INTRA_HOST,
    SCOPE_INTER_HOST,
};

/* Sets of call kinds. A split is an allgather. */
#define CALLS(kind) (1U << CALL_##kind)
#define CALLS_WITHOUT_DATA (CALLS(INIT) | CALLS(BARRIER))
#define CALLS_UNIFORM                                                              \
    (CALLS(ALLREDUCE) | CALLS(REDUCE) | CALLS(REDUCE_SCATTER) | CALLS(BROADCAST) | \
     CALLS(ALLGATHER) | CALLS(ALLTOALL) | CALLS(GATHER) | CALLS(SCATTER) | CALLS(SPLIT))
#define CALLS_INTERNAL \
    (CALLS(INIT) | CALLS(SPLIT) | CALLS(SHRINK)) /* CCL_TUNING cannot name these */

struct algorithm_name {
    const char *name;
    enum algorithm_scope scope;
    unsigned calls;
    const char *summary;
};

extern const struct algorithm_name ALGORITHM_NAMES[ALGORITHM_COUNT];

#endif
