#include "stream/progress_engine.h"

#include <pthread.h>

#include <stdlib.h>

#include "base/clock.h"
#include "coll/core/issue_queue.h"
#include "coll/watchdog.h"
#include "stream/active_list.h"
#include "stream/staging_helpers.h"
#include "stream/workers.h"

/* How far an owner that is making progress may go past its deadline. */
static const int64_t OVERRUN_NS = NS_PER_MS;

static const int64_t STANDBY_NS = NS_PER_MS;
/* A caller that waits this soon after it has queued has not overlapped anything. */
static const int64_t AT_ONCE_NS = 20 * NS_PER_US;

static struct engine {
    pthread_mutex_t lock;
    pthread_cond_t has_work;         /* for the first worker */
    pthread_cond_t has_changed;      /* for callers: a request has ended, or the owner has left */
    pthread_mutex_t membership;      /* held around `lock` to add or remove a stream */
    struct match_table streams;      /* by address */
    const void *_Atomic last_found;  /* one of them, or NULL; read without the lock */
    LIST_HEAD(, cclStream) busy;     /* those that have requests */
    TAILQ_HEAD(, cclStream) changed; /* those of them that admit() has to look at */
    struct request_list issued;      /* since admit() last ran; through `in_active_list` */
    bool has_aborts;                 /* since then */
    uint64_t submission_count;
    size_t request_count;
    atomic_bool has_workers;
    bool is_closing, has_owner;
    int worker_count;
    bool is_standing_by;  /* the first worker sleeps for STANDBY_NS at most */
    bool has_submissions; /* that need a worker, since it last went to sleep */

    /* The owner does not hold the lock while it works, and so learns of changes through these. */
    atomic_bool has_changes;
    struct futex futex;
    struct active_list active_list; /* the owner's alone */
} engine;

atomic_bool engine_needs_callers;

/* What a thread waits for. With neither a stream nor a communicator: everything. */
struct goal {
    const struct cclStream *stream;
    uint64_t ticket;
    const struct onecclComm *comm;
    int64_t deadline_ns, overrun_ns;
};

/* Also in a forked child, which has no workers, and no use for its parent's streams. */
static void reset(void)
{
    pthread_condattr_t monotonic;

    engine = (struct engine){PTHREAD_MUTEX_INITIALIZER, .membership = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&engine.has_work, &monotonic);
    pthread_cond_init(&engine.has_changed, &monotonic);
    TAILQ_INIT(&engine.changed);
    TAILQ_INIT(&engine.issued);
    active_list_init(&engine.active_list);
    engine_needs_callers = false;
}

__attribute__((constructor)) static void set_up(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

static void lock(void)
{
    pthread_mutex_lock(&engine.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&engine.lock);
}

static void update_flags(void)
{
    bool needs_callers = engine.request_count > 0 && engine.worker_count == 0;

    if (engine_needs_callers != needs_callers)
        engine_needs_callers = needs_callers;
}

static void notify_owner(void)
{
    engine.has_changes = true;
    futex_signal_fenced(&engine.futex);
}

static inline bool is_reached(const struct goal *goal)
{
    if (goal->stream) {
        const struct request *first = TAILQ_FIRST(&goal->stream->queue);

        return !first || first->ticket > goal->ticket;
    }
    if (goal->comm)
        return goal->comm->pending == 0;
    return engine.request_count == 0 || engine.is_closing;
}

static void record_failure(struct cclStream *stream, uint64_t ticket, onecclResult_t result,
                           const struct error *error)
{
    if (stream->failed_ticket && stream->failed_ticket <= ticket)
        return;
    stream->failed_ticket = ticket;
    stream->result = result;
    stream->error = *error;
}

static inline void set_changed(struct cclStream *stream, bool is_changed)
{
    if (is_changed && !stream->is_changed)
        TAILQ_INSERT_TAIL(&engine.changed, stream, in_changed);
    else if (!is_changed && stream->is_changed)
        TAILQ_REMOVE(&engine.changed, stream, in_changed);
    stream->is_changed = is_changed;
}

static inline void note_change(struct cclStream *stream)
{
    set_changed(stream, !TAILQ_EMPTY(&stream->queue));
}

static void drop_dependency(struct dependency *dependency)
{
    TAILQ_REMOVE(&dependency->stream->dependencies, dependency, in_stream);
    TAILQ_REMOVE(&dependency->other->dependents, dependency, in_other);
    free(dependency);
}

/* Drops the dependencies on the stream that are met. */
static void release_dependents(struct cclStream *other)
{
    for (struct dependency *each = TAILQ_FIRST(&other->dependents), *next;
         each && is_reached(&(struct goal){other, each->other_ticket}); each = next) {
        next = TAILQ_NEXT(each, in_other);
        if (other->failed_ticket && other->failed_ticket <= each->other_ticket)
            record_failure(each->stream, each->first_ticket, other->result, &other->error);
        note_change(each->stream);
        drop_dependency(each);
    }
}

/* The stream that holds back this one's first request, or NULL. */
static const struct cclStream *awaited_stream(const struct cclStream *stream)
{
    const struct dependency *dependency = TAILQ_FIRST(&stream->dependencies);

    return dependency && dependency->first_ticket <= TAILQ_FIRST(&stream->queue)->ticket
               ? dependency->other
               : NULL;
}

/* Activates the requests that have the stream's first ticket. Returns whether that has expired. */
static bool admit_first(struct cclStream *stream)
{
    struct request *first = TAILQ_FIRST(&stream->queue);

    if (awaited_stream(stream))
        return false;
    for (struct request *request = first;
         request && !request->is_admitted && request->ticket == first->ticket;
         request = TAILQ_NEXT(request, in_stream))
        active_list_add(&engine.active_list, request);
    return first->ticket == stream->expired_ticket;
}

/* The request itself if it may run, or else the one that must run for it to begin. Each step leads
 * to a request that was issued earlier. */
static struct request *find_blocker(struct request *request)
{
    for (;;) {
        struct request *earlier = request;

        if (!request->is_admitted)
            earlier = TAILQ_FIRST(&(awaited_stream(request->stream) ?: request->stream)->queue);
        else if (request->is_in_issue_queue)
            earlier = (struct request *)issue_queue_first(&request->op);
        if (earlier == request)
            return request;
        request = earlier;
    }
}

/* The blocker knows which ranks are missing, but must not fail if its communicator is another. */
static void expire(struct request *request)
{
    struct request *blocker = find_blocker(request);

    if (blocker->op.comm == request->op.comm)
        active_list_expire(blocker);
    else
        watchdog_expire_queued(&request->op, &blocker->op);
}

static void cancel_failed(struct request_list *ended)
{
    for (struct cclStream *stream = LIST_FIRST(&engine.busy); stream;
         stream = LIST_NEXT(stream, in_busy)) {
        for (struct request *request = TAILQ_FIRST(&stream->queue); request;
             request = TAILQ_NEXT(request, in_stream)) {
            if (!request->is_admitted && comm_state(request->op.comm) != onecclSuccess) {
                active_list_cancel(request);
                TAILQ_INSERT_TAIL(ended, request, in_active_list);
            }
        }
    }
}

/* An expired stream stays on the list, since its blocker changes as requests end. */
static void admit(struct request_list *ended)
{
    for (struct request *request = TAILQ_FIRST(&engine.issued); request;
         request = TAILQ_NEXT(request, in_active_list))
        active_list_issue(request);
    TAILQ_INIT(&engine.issued);
    for (struct cclStream *stream = TAILQ_FIRST(&engine.changed), *next; stream; stream = next) {
        next = TAILQ_NEXT(stream, in_changed);
        set_changed(stream, admit_first(stream));
    }
    for (struct cclStream *stream = TAILQ_FIRST(&engine.changed); stream;
         stream = TAILQ_NEXT(stream, in_changed))
        expire(TAILQ_FIRST(&stream->queue));
    if (engine.has_aborts)
        cancel_failed(ended);
    engine.has_aborts = false;
    engine.active_list.share = engine.worker_count > 1 ? workers_share : NULL;
    atomic_store_explicit(&engine.has_changes, false, memory_order_relaxed);
}

static inline void retire(struct request *request)
{
    struct cclStream *stream = request->stream;
    onecclResult_t result = comm_state(request->op.comm);

    if (result != onecclSuccess)
        record_failure(stream, request->ticket, result, &request->op.comm->error);
    TAILQ_REMOVE(&stream->queue, request, in_stream);
    if (TAILQ_EMPTY(&stream->queue))
        LIST_REMOVE(stream, in_busy);
    note_change(stream);
    if (!TAILQ_EMPTY(&stream->dependents))
        release_dependents(stream);
    request_retire(request);
    engine.request_count--;
    update_flags();
    pthread_cond_broadcast(&engine.has_changed);
}

/* Without the lock. Returns false at the deadline. */
static bool work(const struct goal *goal, struct request_list *ended)
{
    wait_restart(&engine.active_list.wait);
    for (;;) {
        bool has_moved = active_list_pass(&engine.active_list, ended);

        if (!TAILQ_EMPTY(ended))
            return true;
        if (goal->deadline_ns != INT64_MAX &&
            clock_now_ns() >= goal->deadline_ns + has_moved * goal->overrun_ns)
            return false;
        if (engine.has_changes)
            return true;
        if (!has_moved)
            active_list_pause(&engine.active_list, &engine.futex, goal->deadline_ns);
    }
}

/* With the lock, while there is no owner. */
static void run_as_owner(const struct goal *goal)
{
    engine.has_owner = true;
    for (bool in_time = true; in_time && !is_reached(goal) && engine.request_count > 0;) {
        struct request_list ended = TAILQ_HEAD_INITIALIZER(ended);

        admit(&ended);
        unlock();
        in_time = work(goal, &ended);
        lock();
        for (struct request *request = TAILQ_FIRST(&ended), *next; request; request = next) {
            next = TAILQ_NEXT(request, in_active_list);
            retire(request);
        }
    }
    engine.has_owner = false;
    if (engine.request_count > 0)
        pthread_cond_broadcast(&engine.has_changed);
}

static void run_first_worker(void)
{
    lock();
    while (!engine.is_closing) {
        if (!engine.has_owner && engine.request_count > 0) {
            for (struct cclStream *each = LIST_FIRST(&engine.busy); each;
                 each = LIST_NEXT(each, in_busy))
                each->is_awaited_at_once = false;
            run_as_owner(&(struct goal){.deadline_ns = INT64_MAX});
            continue;
        }

        struct timespec end = clock_timespec(clock_now_ns() + STANDBY_NS);
        engine.is_standing_by = engine.has_submissions;
        engine.has_submissions = false;
        if (engine.is_standing_by)
            pthread_cond_timedwait(&engine.has_work, &engine.lock, &end);
        else
            pthread_cond_wait(&engine.has_work, &engine.lock);
        engine.is_standing_by = false;
    }
    unlock();
}

/* With the lock. A mere test leaves the work to the workers, if there are any. */
static inline bool wait_for_goal(struct goal goal, int64_t timeout_ns)
{
    goal.deadline_ns = timeout_ns < 0 ? INT64_MAX : clock_now_ns() + timeout_ns;
    goal.overrun_ns = OVERRUN_NS;

    struct timespec deadline = clock_timespec(goal.deadline_ns);
    while (!is_reached(&goal)) {
        if (!engine.has_owner && engine.request_count > 0) {
            if (timeout_ns != 0 || engine.worker_count == 0)
                run_as_owner(&goal);
            if (engine.request_count > 0)
                pthread_cond_signal(&engine.has_work);
        } else if (timeout_ns < 0) {
            pthread_cond_wait(&engine.has_changed, &engine.lock);
        } else if (timeout_ns > 0) {
            pthread_cond_timedwait(&engine.has_changed, &engine.lock, &deadline);
        }
        if (timeout_ns >= 0 && clock_now_ns() >= goal.deadline_ns)
            return is_reached(&goal);
    }
    return true;
}

void engine_add_stream(struct cclStream *stream, bool is_lazy)
{
    *stream =
        (struct cclStream){.queue = TAILQ_HEAD_INITIALIZER(stream->queue), .is_lazy = is_lazy};
    TAILQ_INIT(&stream->dependencies);
    TAILQ_INIT(&stream->dependents);
    pthread_mutex_lock(&engine.membership);
    lock();
    match_put(&engine.streams, &stream->in_streams, 0, (uintptr_t)stream);
    unlock();
    pthread_mutex_unlock(&engine.membership);
}

void engine_remove_stream(struct cclStream *stream)
{
    pthread_mutex_lock(&engine.membership);
    lock();
    match_remove(&engine.streams, &stream->in_streams);
    engine.last_found = NULL;
    for (struct dependency *each = TAILQ_FIRST(&stream->dependencies), *next; each; each = next) {
        next = TAILQ_NEXT(each, in_stream);
        drop_dependency(each);
    }
    if (engine.streams.count == 0)
        match_clear(&engine.streams);
    if (engine.has_workers && engine.streams.count == 0) {
        engine.is_closing = true;
        pthread_cond_signal(&engine.has_work);
        unlock();
        workers_join();
        lock();
        engine.is_closing = false;
        engine.has_workers = false;
        engine.worker_count = 0;
    }
    if (engine.streams.count == 0)
        staging_helpers_join();
    unlock();
    pthread_mutex_unlock(&engine.membership);
}

bool engine_has_stream(const void *stream)
{
    if (stream == engine.last_found)
        return stream;
    lock();
    bool known = match_find(&engine.streams, 0, (uintptr_t)stream);
    engine.last_found = known ? stream : NULL;
    unlock();
    return known;
}

static onecclResult_t start_workers(const struct onecclComm *comm, struct error *error)
{
    struct worker_plan plan;

    if (worker_plan_make(comm, &plan, error) < 0) {
        error_format_prefix(error, "settings");
        return onecclInvalidArgument;
    }

    int count = workers_start(&plan, comm->place.job_rank, run_first_worker, error);
    if (count < 0)
        return onecclSystemError;
    engine.worker_count = count;
    engine.has_workers = true;
    return onecclSuccess;
}

onecclResult_t engine_start_workers(const struct onecclComm *comm, struct error *error)
{
    if (engine.has_workers)
        return onecclSuccess;
    lock();
    onecclResult_t result = engine.has_workers ? onecclSuccess : start_workers(comm, error);
    unlock();
    return result;
}

static inline void enqueue(struct request *request)
{
    struct cclStream *stream = request->stream;

    request->ticket = stream->last_ticket + (stream->submission != engine.submission_count);
    stream->submission = engine.submission_count;
    atomic_store_explicit(&stream->last_ticket, request->ticket, memory_order_release);
    request_issue(request);
    if (TAILQ_EMPTY(&stream->queue))
        LIST_INSERT_HEAD(&engine.busy, stream, in_busy);
    TAILQ_INSERT_TAIL(&stream->queue, request, in_stream);
    note_change(stream);
    engine.request_count++;
    update_flags();
}

/* With the lock. Returns whether the worker must be woken for the stream's new requests. */
static bool leave_to_worker(const struct cclStream *stream)
{
    engine.has_submissions |= !stream->is_lazy;
    return !stream->is_lazy && !(stream->is_awaited_at_once && engine.is_standing_by);
}

/* Releases the lock. `newest` is a stream that has got requests. */
static void announce(struct cclStream *newest, bool needs_worker)
{
    bool has_owner = engine.has_owner, is_timed = needs_worker && !newest->is_awaited_at_once;

    unlock();
    if (has_owner)
        notify_owner();
    else if (needs_worker)
        pthread_cond_signal(&engine.has_work);
    /* Last, since a worker on this CPU may have run meanwhile. */
    if (is_timed)
        newest->submitted_ns = clock_now_ns();
}

void engine_submit(struct request_list *requests)
{
    struct cclStream *newest = NULL;
    bool needs_worker = false;

    lock();
    engine.submission_count++;
    for (struct request *request = TAILQ_FIRST(requests); request;
         request = TAILQ_NEXT(request, in_active_list)) {
        enqueue(request);
        newest = request->stream;
        needs_worker |= leave_to_worker(newest);
    }
    TAILQ_CONCAT(&engine.issued, requests, in_active_list);
    announce(newest, needs_worker);
}

bool engine_submit_and_try(struct request *request)
{
    struct cclStream *stream = request->stream;
    struct goal goal = {stream, UINT64_MAX};

    lock();
    engine.submission_count++;
    enqueue(request);
    TAILQ_INSERT_TAIL(&engine.issued, request, in_active_list);

    bool is_idle = !engine.has_owner && engine.request_count == 1;
    if (is_idle) {
        goal.deadline_ns = clock_now_ns() + stream->call_wait_ns;
        run_as_owner(&goal);
    }

    bool has_succeeded = is_reached(&goal) && !stream->failed_ticket;
    /* What another thread has submitted meanwhile has woken no worker. */
    announce(stream, (!is_reached(&goal) && leave_to_worker(stream)) ||
                         (is_idle && engine.request_count > !is_reached(&goal)));
    return has_succeeded;
}

/* Tickets mostly come in order or in reverse, and neither needs a search. */
static void add_dependent(struct dependency_list *dependents, struct dependency *dependency)
{
    struct dependency *earlier = TAILQ_LAST(dependents, dependency_list);

    if (!earlier || dependency->other_ticket <= TAILQ_FIRST(dependents)->other_ticket) {
        TAILQ_INSERT_HEAD(dependents, dependency, in_other);
        return;
    }
    while (earlier->other_ticket > dependency->other_ticket)
        earlier = TAILQ_PREV(earlier, dependency_list, in_other);
    TAILQ_INSERT_AFTER(dependents, earlier, dependency, in_other);
}

bool engine_add_dependency(struct cclStream *stream, struct cclStream *other, uint64_t ticket)
{
    struct dependency *dependency = malloc(sizeof *dependency);

    if (!dependency)
        return false;
    lock();
    *dependency = (struct dependency){stream->last_ticket + 1, stream, other, ticket};
    TAILQ_INSERT_TAIL(&stream->dependencies, dependency, in_stream);
    add_dependent(&other->dependents, dependency);
    release_dependents(other);
    unlock();
    return true;
}

onecclResult_t engine_wait(struct cclStream *stream, uint64_t ticket, int64_t timeout_ns,
                           bool clears, struct error *error)
{
    onecclResult_t result = onecclSuccess;

    lock();
    if (stream->submitted_ns && !stream->is_awaited_at_once && timeout_ns != 0 &&
        ticket >= stream->last_ticket)
        stream->is_awaited_at_once = clock_now_ns() - stream->submitted_ns < AT_ONCE_NS;
    if (!wait_for_goal((struct goal){.stream = stream, .ticket = ticket}, timeout_ns)) {
        result = onecclInProgress;
    } else if (stream->failed_ticket && stream->failed_ticket <= ticket) {
        result = stream->result;
        *error = stream->error;
        if (clears)
            stream->failed_ticket = 0;
    }
    unlock();
    return result;
}

void engine_expire(struct cclStream *stream)
{
    lock();
    if (!TAILQ_EMPTY(&stream->queue))
        stream->expired_ticket = TAILQ_FIRST(&stream->queue)->ticket;
    note_change(stream);
    notify_owner();
    unlock();
}

void engine_drain(struct onecclComm *comm, int64_t timeout_ns)
{
    lock();
    wait_for_goal((struct goal){.comm = comm}, timeout_ns);
    unlock();
}

void engine_cancel(void)
{
    lock();
    engine.has_aborts = true;
    notify_owner();
    unlock();
}
