#include "stream/batch.h"

#include "coll/intra/p2p.h"
#include "stream/active_list.h"
#include "stream/progress_engine.h"

/* A message to oneself, with no other call that could be its other half. */
static bool is_unmatched_self_p2p(const struct request *request)
{
    const struct op *op = &request->op;

    return !request->is_grouped && op_traits(op)->is_p2p && op->call.root == op->comm->rank &&
           op->await.awaited != AWAIT_DEVICE;
}

/* Nothing else is going on, so the calling thread needs no lock and no other thread. */
static onecclResult_t run_here(struct request_list *requests, struct error *error)
{
    struct request_list ended = TAILQ_HEAD_INITIALIZER(ended);
    onecclResult_t result = onecclSuccess;
    struct active_list active_list;

    active_list_init(&active_list);
    for (struct request *request = TAILQ_FIRST(requests), *next; request; request = next) {
        next = TAILQ_NEXT(request, in_active_list);
        request_issue(request);
        active_list_issue(request);
        active_list_add(&active_list, request);
    }
    while (active_list_first(&active_list)) {
        if (active_list_pass(&active_list, &ended))
            continue;
        if (is_unmatched_self_p2p(active_list_first(&active_list)))
            p2p_refuse_self_deadlock(active_list.blocked);
        else
            active_list_pause(&active_list, NULL, INT64_MAX);
    }

    for (struct request *request = TAILQ_FIRST(&ended), *next; request; request = next) {
        next = TAILQ_NEXT(request, in_active_list);
        if (result == onecclSuccess && (result = comm_state(request->op.comm)) != onecclSuccess)
            *error = request->op.comm->error;
        request_retire(request);
    }
    return result;
}

static onecclResult_t queue_and_wait(struct request_list *requests, struct error *error)
{
    struct cclStream own;

    engine_add_stream(&own, true);
    for (struct request *request = TAILQ_FIRST(requests); request;
         request = TAILQ_NEXT(request, in_active_list))
        request->stream = request->stream ?: &own;
    engine_submit(requests);

    onecclResult_t result = engine_wait(&own, UINT64_MAX, -1, true, error);
    engine_remove_stream(&own);
    return result;
}

onecclResult_t batch_launch(struct request_list *requests, struct error *error)
{
    bool needs_engine = engine_needs_callers;
    bool blocks = false;
    const struct staging *recorded = NULL;

    for (struct request *request = TAILQ_FIRST(requests); request;
         request = TAILQ_NEXT(request, in_active_list)) {
        needs_engine |= request->stream || request->op.comm->pending > 0;
        blocks |= !request->stream;
        if (request->staging) {
            staging_record_event(request->staging, recorded);
            recorded = request->staging;
        }
    }
    if (!needs_engine)
        return run_here(requests, error);
    if (blocks)
        return queue_and_wait(requests, error);
    engine_submit(requests);
    return onecclSuccess;
}
