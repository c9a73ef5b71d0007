#include "stream/request.h"

#include <stdlib.h>
#include <string.h>

#include "coll/dispatch.h"
#include "stream/staging_helpers.h"

struct request *request_create(struct onecclComm *comm, const struct call *call,
                               struct cclStream *stream, struct device *device)
{
    size_t ranks = CALL_TRAITS[call->kind].is_vcoll ? (size_t)comm->size : 0;
    size_t bytes = sizeof(struct request) + 2 * ranks * sizeof(size_t);
    struct request *request = malloc(bytes + (device ? sizeof(struct staging) : 0));

    if (!request)
        return NULL;
    /* Zeroing all would show in the time of a small call. The rest is set where it is first used.
     */
    request->staging = NULL;
    request->is_grouped = request->is_admitted = request->has_begun = false;
    request->is_suspended = request->is_in_wait_queue = false;
    request->op.comm = comm;
    request->op.call = *call;
    request->stream = stream;
    if (device) {
        request->staging = (struct staging *)(request->counts + 2 * ranks);
        *request->staging = (struct staging){device};
    }
    if (call->send_counts)
        request->op.call.send_counts =
            memcpy(request->counts, call->send_counts, ranks * sizeof(size_t));
    if (call->recv_counts)
        request->op.call.recv_counts =
            memcpy(request->counts + ranks, call->recv_counts, ranks * sizeof(size_t));
    return request;
}

void request_issue(struct request *request)
{
    op_issue(&request->op, request->op.comm, &request->op.call);
    if (request->staging)
        request->op.share = staging_helpers_for(&request->op);
    request->op.comm->pending++;
    if (request->is_grouped)
        request->op.comm->grouped--;
}

void request_retire(struct request *request)
{
    struct onecclComm *comm = request->op.comm;

    free(request);
    comm->pending--;
}
