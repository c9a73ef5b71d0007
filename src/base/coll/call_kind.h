/* The kinds of call on a communicator, and the shape of the buffers of each. */
#ifndef BASE_COLL_CALL_KIND_H
#define BASE_COLL_CALL_KIND_H

#include <stdbool.h>

enum call_kind {
    CALL_INIT,
    CALL_BARRIER,
    CALL_ALLREDUCE,
    CALL_REDUCE,
    CALL_REDUCE_SCATTER,
    CALL_BROADCAST,
    CALL_ALLGATHER,
    CALL_ALLTOALL,
    CALL_GATHER,
    CALL_SCATTER,
    CALL_ALLGATHERV,
    CALL_ALLTOALLV,
    CALL_SPLIT,
    CALL_SEND, /* its peer is in the place of the root */
    CALL_RECV,
    CALL_SHRINK, /* only for the status region: it runs no algorithm */
    CALL_KIND_COUNT,
};

struct call_traits {
    const char *name;
    bool has_data; /* a count and a type */
    bool reduces;
    bool from_root; /* only the root has input */
    bool to_root;   /* only the root has output */
    bool scatters;  /* the input holds `count` elements for each rank */
    bool gathers;   /* the output holds `count` elements from each rank */
    bool is_vcoll;  /* the blocks differ in length, and `count` is their sum or 0 */
    bool is_p2p;    /* between two ranks; its number counts those between them */
};

extern const struct call_traits CALL_TRAITS[CALL_KIND_COUNT];

#endif
