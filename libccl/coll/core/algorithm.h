/* The interface of a row of the table of algorithms (base/coll/algorithms.def). coll/dispatch.c
 * chooses among them. None may change the order of a reduction's additions. */
#ifndef COLL_CORE_ALGORITHM_H
#define COLL_CORE_ALGORITHM_H

#include "coll/core/op.h"

/* The order in which an algorithm goes through its buffers, so that GPU staging can overlap with
 * it. It works on the same range of every row at a time, and obeys op->watermark. */
struct access_pattern {
    size_t row_bytes;  /* 0 if it needs the buffers whole; for a V form, else SIZE_MAX */
    size_t step_bytes; /* of a row, if it can work on ring buffers; else 0 */
};

struct algorithm {
    op_advancer *advance;
    /* Whether it can run the call at all, and whether it is a good default. NULL is always. Ranks
     * that agree on the call must get the same answers, except from `suits` with `may_decline`. */
    bool (*can_serve)(const struct op *op);
    bool (*suits)(const struct op *op);
    /* It depends on where each rank's buffers are, so `advance` may return OP_DECLINED. The call
     * then goes to a later row; see intra/pipelined_call.h. */
    bool may_decline;
    bool takes_device_buffers;
    struct access_pattern (*access)(const struct op *op); /* NULL if it needs the buffers whole */
    /* Of the rows that have one, the cheapest is the default; see coll/inter/cost_model.h. */
    double (*cost)(const struct op *op);
};

#define ALGORITHM(id, ...) extern const struct algorithm ALGORITHM_##id;
#include "base/coll/algorithms.def"
#undef ALGORITHM

#endif
