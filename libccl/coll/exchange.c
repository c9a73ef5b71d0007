#include "coll/exchange.h"

#include "coll/pipeline.h"
#include "coll/post.h"
#include "reduce/fold.h"

static size_t span(const struct op *op)
{
    return op_traits(op)->scatters ? pipeline_cell_bytes(op) : op->comm->tuning.chunk_bytes;
}

/* This lap's part of our input for rank `to`. */
static const char *input_for(const struct lap *lap, int to)
{
    const struct op *op = lap->op;

    return op->call.send + (op_traits(op)->scatters ? (size_t)to * op->block_bytes : 0) +
           lap->offset;
}

/* Where this lap's part of what `from` has for `to` waits. A broadcast always uses the first
 * chunk, so that a new root writes where it last read. */
static char *staging(const struct lap *lap, int from, int to)
{
    const struct call_traits *traits = op_traits(lap->op);

    if (traits->scatters)
        return lap_cell(lap, from, to);
    return traits->from_root ? lap->chunks : lap_chunk(lap, from);
}

static const char *part_from(const struct lap *lap, int from)
{
    int self = lap->op->comm->rank;

    return from == self ? input_for(lap, self) : staging(lap, from, self);
}

static void stage(const struct lap *lap)
{
    const struct op *op = lap->op;
    const struct onecclComm *comm = op->comm;
    int copies = op_traits(op)->scatters ? comm->size - 1 : 1;

    if (op_traits(op)->to_root && op_has_output(op))
        return;
    for (int step = 1; step <= copies; step++) {
        int to = (comm->rank + step) % comm->size;

        copy_bytes(comm->kernels, staging(lap, comm->rank, to), input_for(lap, to), lap->bytes,
                   false);
    }
}

static void fold_out(const struct lap *lap)
{
    struct onecclComm *comm = lap->op->comm;
    struct fold fold = post_begin_fold(lap->op);

    for (int rank = 0; rank < comm->size; rank++)
        comm->sources[rank] = part_from(lap, rank);
    fold.result = lap->op->call.recv + lap->offset;
    fold.streaming = lap->streaming;
    fold_bytes(comm->kernels, &fold, 0, lap->bytes);
}

static void drain(const struct lap *lap)
{
    const struct op *op = lap->op;
    const struct onecclComm *comm = op->comm;
    char *output = op->call.recv + lap->offset;

    if (op_traits(op)->reduces) {
        fold_out(lap);
    } else if (op_traits(op)->from_root) {
        copy_bytes(comm->kernels, output, part_from(lap, op->call.root), lap->bytes,
                   lap->streaming);
    } else {
        for (int step = 0; step < comm->size; step++) {
            int from = (comm->rank + step) % comm->size;

            copy_bytes(comm->kernels, output + (size_t)from * op->block_bytes, part_from(lap, from),
                       lap->bytes, lap->streaming);
        }
    }
}

enum progress exchange_advance(struct op *op)
{
    static const struct scheme scheme = {span, {[MARK_STAGED] = stage, [MARK_DRAINED] = drain}};

    return pipeline_advance(op, &scheme);
}
