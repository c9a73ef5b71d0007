#include "stream/active_list.h"

#include "base/clock.h"
#include "coll/dispatch.h"
#include "coll/inter/p2p.h"
#include "coll/watchdog.h"

enum {
    POLL_LIMIT = 16, /* up to this many blocked requests, polling costs less than wait queues */
    ALL_RANKS = CCL_ANY_SOURCE - 1, /* as the peer in a key */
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

static void enter_order(struct request *request, int peer)
{
    struct op *op = &request->op;

    match_put(&op->comm->order, &request->in_order, peer, op->sequence);
    request->is_in_order = true;
}

static void leave_order(struct request *request)
{
    request->is_in_order = false;
    resume(MATCH_OWNER(match_remove(&request->op.comm->order, &request->in_order), struct request,
                       in_order));
}

/* A receiver's answer names only the tag, so sends with one peer and tag go one at a time. So do
 * receives from any source until they have found one, or a later one might find the earlier
 * message. */
void active_list_add(struct active_list *active_list, struct request *request)
{
    struct op *op = &request->op;

    request->active_list = active_list;
    request->is_suspended = request->is_in_wait_queue = request->is_in_order = false;
    op->resume = resume_op;
    TAILQ_INSERT_TAIL(&active_list->polled, request, in_active_list);
    if (op->call.tag && (op->call.kind == CALL_SEND || op->call.root == CCL_ANY_SOURCE))
        enter_order(request, op->call.root);
}

static bool may_run(struct request *request)
{
    struct op *op = &request->op;

    if (request->has_begun || comm_state(op->comm) != onecclSuccess)
        return true;
    if (op->call.tag && request->is_in_order)
        return match_find(&op->comm->order, op->call.root, op->sequence) == &request->in_order;
    return op_may_begin(op);
}

static enum progress step(struct request *request, op_sharer *share)
{
    struct op *op = &request->op;
    struct staging *staging = request->staging;
    enum progress progress = OP_ENDED;

    if (comm_state(op->comm) == onecclSuccess) {
        if (!request->has_begun) {
            op->share = share;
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
    if (progress != OP_ENDED || !request->has_begun)
        return progress;
    if (staging)
        staging_end(staging, op);
    else
        op_end(op);
    return progress;
}

/* Resumes the call that was to begin after this one. */
static void release_successor(struct request *request, enum progress progress)
{
    struct op *op = &request->op;
    struct match_table *order = &op->comm->order;

    if (request->is_in_order &&
        (progress == OP_ENDED || (op->call.tag && request->in_order.peer != op->call.root)))
        leave_order(request);
    if (progress == OP_ENDED && !op_traits(op)->is_p2p)
        resume(
            MATCH_OWNER(match_find(order, ALL_RANKS, op->sequence + 1), struct request, in_order));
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

    *key = (struct wait_key){ALL_RANKS};
    if (!request->has_begun)
        return true;
    *key = (struct wait_key){op->call.root, (uint64_t)op->phase << 16 |
                                                (uint64_t)op->await.awaited << 8 | op->call.kind};
    return op_traits(op)->is_p2p && op->call.root != CCL_ANY_SOURCE &&
           op->await.awaited != AWAIT_DEVICE && !op->is_expired && !inter_p2p_is_broken(op);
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
    if (!request->is_in_order && !op_traits(&request->op)->is_p2p)
        enter_order(request, ALL_RANKS);
    request->is_in_wait_queue = true;
    return match_put(&request->op.comm->wait_queues, entry, key.peer, key.reason) != entry;
}

static void expire_among(struct request_list *list, const struct request *expired)
{
    for (struct request *request = TAILQ_FIRST(list), *next; request; request = next) {
        struct op *op = &request->op;

        next = TAILQ_NEXT(request, in_active_list);
        op->is_expired |=
            request == expired || (!expired->has_begun && op->comm == expired->op.comm &&
                                   op_traits(op)->is_p2p == op_traits(&expired->op)->is_p2p);
        if (op->is_expired && request->has_begun)
            resume(request);
    }
}

void active_list_expire(struct active_list *active_list, const struct request *expired)
{
    expire_among(&active_list->polled, expired);
    expire_among(&active_list->suspended, expired);
}

/* A request that is resumed meanwhile goes to the end of the list, and so is part of this pass. */
static bool advance_polled(struct active_list *active_list, struct request_list *ended)
{
    bool has_moved = false;
    int waiting_count = 0;

    for (struct request *request = TAILQ_FIRST(&active_list->polled), *next; request;
         request = next) {
        bool runs = may_run(request), suspends = false;
        enum progress progress = runs ? step(request, active_list->share) : OP_BLOCKED;

        has_moved |= progress != OP_BLOCKED;
        if (request->op.comm->order.count > 0)
            release_successor(request, progress);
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
            request->op.next_blocked = active_list->blocked;
            active_list->blocked = &request->op;
        }
    }
    return has_moved;
}

bool active_list_pass(struct active_list *active_list, struct request_list *ended)
{
    active_list->blocked = NULL;
    if (!advance_polled(active_list, ended) && active_list->blocked)
        return false;
    wait_restart(&active_list->wait);

    /* While others keep moving there is no pause in which to check the blocked. */
    int64_t now_ns = active_list->blocked ? clock_now_ns() : 0;
    for (struct op *op = active_list->blocked; op; op = op->next_blocked)
        watchdog_check(op, now_ns);
    return true;
}
