#include "stream/active_list.h"

#include "base/clock.h"
#include "coll/core/issue_queue.h"
#include "coll/dispatch.h"
#include "coll/inter/p2p.h"
#include "coll/watchdog.h"

enum {
    POLL_LIMIT = 16, /* up to this many blocked requests, polling costs less than wait queues */
    NOT_BEGUN = CCL_ANY_SOURCE - 1, /* as the peer in the key of a wait queue */
};

void active_list_init(struct active_list *active_list)
{
    TAILQ_INIT(&active_list->polled);
    TAILQ_INIT(&active_list->suspended);
    active_list->share = NULL;
    wait_restart(&active_list->wait);
}

static void suspend(struct request *request)
{
    TAILQ_REMOVE(&request->active_list->polled, request, in_active_list);
    TAILQ_INSERT_TAIL(&request->active_list->suspended, request, in_active_list);
    request->is_suspended = true;
    if (request->has_begun)
        watchdog_suspend(&request->op);
}

static void poll_again(struct request *request)
{
    TAILQ_REMOVE(&request->active_list->suspended, request, in_active_list);
    TAILQ_INSERT_TAIL(&request->active_list->polled, request, in_active_list);
    request->is_suspended = false;
}

static inline void leave_wait_queue(struct request *request)
{
    if (!request->is_in_wait_queue)
        return;
    request->is_in_wait_queue = false;

    struct match *first = match_remove(&request->op.comm->wait_queues, &request->in_wait_queue);
    if (first)
        poll_again(MATCH_OWNER(first, struct request, in_wait_queue));
}

/* Takes NULL. */
static void resume(struct request *request)
{
    if (request && request->is_suspended) {
        leave_wait_queue(request);
        poll_again(request);
    }
}

static void resume_op(struct op *op)
{
    resume((struct request *)op);
}

void active_list_issue(struct request *request)
{
    request->is_in_issue_queue = issue_queue_join(&request->op);
}

/* Resumes the calls that this one has held back. */
static void leave_issue_queue(struct request *request)
{
    struct op *op = &request->op;

    request->is_in_issue_queue = false;
    resume((struct request *)issue_queue_leave(op));
    if (op->call.kind == CALL_RECV)
        resume((struct request *)issue_queue_first_receive(op->comm, CCL_ANY_SOURCE, op->sequence));
}

void active_list_cancel(struct request *request)
{
    if (request->is_in_issue_queue)
        leave_issue_queue(request);
}

void active_list_add(struct active_list *active_list, struct request *request)
{
    request->active_list = active_list;
    request->is_admitted = true;
    request->op.resume = resume_op;
    TAILQ_INSERT_TAIL(&active_list->polled, request, in_active_list);
}

static bool may_run(struct request *request)
{
    struct op *op = &request->op;

    return request->has_begun || !request->is_in_issue_queue || issue_queue_first(op) == op ||
           comm_state(op->comm) != onecclSuccess;
}

static enum progress step(struct request *request, op_sharer *share)
{
    struct op *op = &request->op;
    struct staging *staging = request->staging;
    enum progress progress = OP_ENDED;
    bool has_waited = request->has_begun;

    if (comm_state(op->comm) == onecclSuccess) {
        if (!request->has_begun) {
            op->share = op->share ?: share;
            if (staging)
                staging_begin(staging, op);
            else
                op_begin(op);
            request->has_begun = true;
        }
        progress = staging ? staging_advance(staging, op) : op_advance(op);
    }
    if (progress == OP_MOVED)
        watchdog_reset(op);
    /* A send that goes out at once says nothing about its peer. */
    if (progress != OP_BLOCKED && op_traits(op)->is_p2p &&
        (has_waited || op->call.kind == CALL_RECV))
        watchdog_note_peer_progress(op);
    if (request->is_in_issue_queue &&
        (progress == OP_ENDED || (op->call.kind == CALL_RECV && op->is_posted)))
        leave_issue_queue(request);
    if (progress != OP_ENDED || !request->has_begun)
        return progress;
    if (staging)
        return staging_end(staging, op) ? OP_ENDED : OP_BLOCKED;
    op_end(op);
    return OP_ENDED;
}

struct wait_key {
    int peer;
    uint64_t reason;
};

/* Whether a request that cannot go on may join a wait queue, and which. Those with one key wait for
 * the same resource, or each for a message from the same peer. */
static bool find_wait_key(const struct request *request, struct wait_key *key)
{
    const struct op *op = &request->op;

    *key = (struct wait_key){NOT_BEGUN};
    if (!request->has_begun)
        return true;
    *key = (struct wait_key){op->call.root, (uint64_t)op->phase << 16 |
                                                (uint64_t)op->await.awaited << 8 | op->call.kind};
    return op_traits(op)->is_p2p && op->await.awaited != AWAIT_DEVICE && !op->is_expired &&
           !inter_p2p_is_broken(op);
}

/* For a request that cannot go on. Returns whether it is to be suspended. */
static bool update_wait_queue(struct request *request)
{
    struct match *entry = &request->in_wait_queue;
    struct wait_key key;
    bool has_key = find_wait_key(request, &key);

    if (has_key && request->is_in_wait_queue && entry->peer == key.peer && entry->tag == key.reason)
        return false;
    leave_wait_queue(request);
    if (!has_key)
        return false;
    request->is_in_wait_queue = true;
    return match_put(&request->op.comm->wait_queues, entry, key.peer, key.reason) != entry;
}

void active_list_expire(struct request *request)
{
    request->op.is_expired = true;
    resume(request);
}

/* A request that is resumed meanwhile goes to the end of the list, and so is part of this pass. */
static bool advance_polled(struct active_list *active_list, struct request_list *ended)
{
    bool has_moved = false;
    int waiting_count = 0;
    struct op **blocked_end = &active_list->blocked; /* in order, so a timeout names the oldest */

    for (struct request *request = TAILQ_FIRST(&active_list->polled), *next; request;
         request = next) {
        bool runs = may_run(request), suspends = false;
        enum progress progress = runs ? step(request, active_list->share) : OP_BLOCKED;

        has_moved |= progress != OP_BLOCKED;
        if (progress != OP_BLOCKED)
            leave_wait_queue(request);
        else if (++waiting_count > POLL_LIMIT || request->is_in_wait_queue)
            suspends = update_wait_queue(request);
        next = TAILQ_NEXT(request, in_active_list);
        if (suspends) {
            suspend(request);
        } else if (progress == OP_ENDED) {
            TAILQ_REMOVE(&active_list->polled, request, in_active_list);
            TAILQ_INSERT_TAIL(ended, request, in_active_list);
        } else if (progress == OP_BLOCKED && runs) {
            *blocked_end = &request->op;
            blocked_end = &request->op.next_blocked;
        }
    }
    *blocked_end = NULL;
    return has_moved;
}

bool active_list_pass(struct active_list *active_list, struct request_list *ended)
{
    if (!advance_polled(active_list, ended) && active_list->blocked)
        return false;
    wait_restart(&active_list->wait);

    /* While others keep moving there is no pause in which to check the blocked. */
    int64_t now_ns = active_list->blocked ? clock_now_ns() : 0;
    for (struct op *op = active_list->blocked; op; op = op->next_blocked)
        watchdog_check(op, now_ns);
    return true;
}
