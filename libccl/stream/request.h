/* A request is a nonblocking call. */
#ifndef STREAM_REQUEST_H
#define STREAM_REQUEST_H

#include "coll/gpu/staging.h"

struct request {
    struct op op; /* first; its `comm` and `call` are set from the start */
    struct cclStream *stream;
    struct staging *staging; /* NULL unless the call was made on a device's stream */
    uint64_t ticket;         /* the requests of one group on one stream share theirs */
    bool is_grouped, is_admitted, has_begun;
    TAILQ_ENTRY(request) in_stream, in_active_list;

    /* The active list's. */
    struct active_list *active_list;
    bool is_suspended, is_in_wait_queue, is_in_issue_queue;
    struct match in_wait_queue;

    size_t counts[]; /* copies of the caller's */
};

TAILQ_HEAD(request_list, request);

/* The caller frees it. `stream` and `device` may be NULL. NULL without memory. */
struct request *request_create(struct onecclComm *comm, const struct call *call,
                               struct cclStream *stream, struct device *device);

/* Gives it its place in its communicator's order, and counts it as pending there. */
void request_issue(struct request *request);

/* Frees it. Its communicator may be gone once this returns. */
void request_retire(struct request *request);

#endif
