#include "coll/core/step.h"

struct shared_step {
    const struct step *step;
    void (*action)(const struct step *step);
};

static void run_part(void *context, int part, int part_count)
{
    const struct shared_step *shared = context;
    struct step step = *shared->step;

    step.part = part;
    step.part_count = part_count;
    shared->action(&step);
}

/* For alltoallv an upper bound, from the longest block. */
static size_t output_bytes(const struct op *op)
{
    if (op->call.kind == CALL_ALLTOALLV)
        return op->pipelines[PIPELINE_MAIN].bytes * (size_t)op->comm->size;
    return op_traits(op)->gathers ? op_larger_bytes(op) : op->block_bytes;
}

void step_run(struct step *step, void (*action)(const struct step *step))
{
    const struct op *op = step->op;
    const struct call_traits *traits = op_traits(op);
    size_t ranks = (size_t)op->comm->size;
    size_t work_bytes = step->bytes * (traits->scatters || traits->gathers ? ranks : 1);
    int most_parts = (int)MIN(work_bytes / STEP_MIN_PART_BYTES, (size_t)MAX_PARTS);

    step->nontemporal = op_wants_nontemporal(op, output_bytes(op));
    step->part = 0;
    step->part_count = 1;
    if (op->share && most_parts > 1)
        op->share(run_part, &(struct shared_step){step, action}, most_parts);
    else
        action(step);
}
