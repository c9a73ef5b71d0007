/* The progress engine: streams, and the running of what is queued on them.
 *
 * One thread at a time owns the engine: it advances the first requests of all streams round-robin,
 * so that none holds up another. That is the first worker, or a caller that waits and finds no
 * owner. Any thread may call these. */
#ifndef STREAM_PROGRESS_ENGINE_H
#define STREAM_PROGRESS_ENGINE_H

#include "stream/request.h"

/* Holds a stream's requests from a ticket on, until another stream has passed one of its own. */
struct dependency {
    uint64_t first_ticket;
    struct cclStream *stream, *other;
    uint64_t other_ticket;
    TAILQ_ENTRY(dependency) in_stream, in_other;
};

TAILQ_HEAD(dependency_list, dependency);

/* All but `device`, `blocks` and `call_wait_ns` is the engine's. A call without a stream that must
 * queue gets one on the stack. */
struct cclStream {
    struct request_list queue; /* through `in_stream` */
    _Atomic uint64_t last_ticket;
    uint64_t submission;    /* that got the last ticket */
    uint64_t failed_ticket; /* the first; 0 if none has failed */
    bool is_lazy;           /* its requests wake no worker: their caller is about to wait */
    bool blocks;           /* its calls are not queued on it, but run like those without a stream */
    struct device *device; /* or NULL */
    int64_t call_wait_ns;  /* see cclStreamSetCallWait() */
    uint64_t expired_ticket;             /* 0 if none */
    bool is_awaited_at_once;             /* lately; see engine_submit() */
    _Atomic int64_t submitted_ns;        /* while it is not */
    struct dependency_list dependencies; /* its own that are not met, by `first_ticket` */
    struct dependency_list dependents;   /* those on it, by `other_ticket` */
    onecclResult_t result;
    struct error error;
    struct match in_streams;
    LIST_ENTRY(cclStream) in_busy; /* while it has requests */
    TAILQ_ENTRY(cclStream) in_changed;
    bool is_changed;
};

/* Whether requests are pending and there are no workers, so that any wait must advance them. */
extern atomic_bool engine_needs_callers;

void engine_add_stream(struct cclStream *stream, bool is_lazy);

/* It must be empty. The workers end with the last stream. */
void engine_remove_stream(struct cclStream *stream);

/* The pointer is only compared. */
bool engine_has_stream(const void *stream);

/* Starts the workers, unless that has been done. The caller must have a stream. */
onecclResult_t engine_start_workers(const struct onecclComm *comm, struct error *error);

/* Issues the requests, which are listed through `in_active_list`, and takes them over. Those that
 * have the same stream run together.
 *
 * Waking the first worker costs microseconds, which are wasted on a caller that waits at once and
 * runs the requests itself. So for a stream whose caller has been doing that, the worker is not
 * woken while it stands by: it then looks for work every STANDBY_NS. */
void engine_submit(struct request_list *requests);

/* The same for one, which this thread first runs for its stream's `call_wait_ns` if the engine is
 * idle. Returns whether it has ended, with all before it on the stream, and without an error. */
bool engine_submit_and_try(struct request *request);

/* Returns false without memory. */
bool engine_add_dependency(struct cclStream *stream, struct cclStream *other, uint64_t ticket);

static inline uint64_t engine_last_ticket(const struct cclStream *stream)
{
    return stream->last_ticket;
}

/* Returns the first failure up to the ticket, with its error, or onecclInProgress at the timeout.
 * A negative timeout is none. With `clears`, that failure is not returned again. */
onecclResult_t engine_wait(struct cclStream *stream, uint64_t ticket, int64_t timeout_ns,
                           bool clears, struct error *error);

/* See cclStreamExpire(). */
void engine_expire(struct cclStream *stream);

/* Waits until nothing is queued on the communicator, or for that long. */
void engine_drain(struct onecclComm *comm, int64_t timeout_ns);

/* Has the owner end the requests of failed communicators that are still behind others in their
 * streams. */
void engine_cancel(void);

#endif
