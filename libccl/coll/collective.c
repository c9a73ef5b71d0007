#include "coll/collective.h"

#include "coll/exchange.h"
#include "coll/oneshot.h"
#include "coll/twoshot.h"
#include "coll/wait.h"

void collective_prepare(struct op *op, struct onecclComm *comm, const struct call *call)
{
    const struct call_traits *traits = &CALL_TRAITS[call->kind];
    bool folds_whole_input = traits->reduces && !traits->scatters;

    op->comm = comm;
    op->call = *call;
    op->block_bytes = call->count * element_bytes(call->type);
    op->sequence = comm->ended;
    op->opened = false;
    op->await = (struct await){0};
    for (int mark = 0; mark < LAP_MARKS; mark++)
        op->done[mark] = 0;

    if (oneshot_offer_bytes(op) <=
        (folds_whole_input ? comm->tuning.one_shot_fold : comm->tuning.one_shot_copy))
        op->advance = oneshot_advance;
    else
        op->advance = folds_whole_input ? twoshot_advance : exchange_advance;
}

onecclResult_t collective_run(struct onecclComm *comm, const struct call *call)
{
    struct op op;

    collective_prepare(&op, comm, call);
    if (op.advance(&op) != OP_ENDED)
        wait_for(&op);
    comm->ended++;
    return comm_state(comm);
}
