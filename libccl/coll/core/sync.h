/* Synchronisation among the ranks of a host: call headers, which also detect a mismatch, and the
 * pipeline's counters.
 *
 * A rank posts a call header with the call's signature in its control block, and compares a peer's
 * headers with its own, in order, before it trusts anything else from that peer. A rank that needs
 * nothing from the others may run SYNC_WINDOW calls ahead of those that it has compared.
 *
 * So seeing a peer's header #n proves that the peer has finished with our data of #n-1, and has
 * compared our header #n-SYNC_WINDOW. That is all that the reuse of slots and headers needs.
 *
 * The root of the combining tree (coll/core/combining_tree.h) may vouch for all headers up to #n,
 * which proves the same as seeing and comparing them.
 *
 * Across hosts the leaders compare instead (coll/inter/recursive_doubling.h). */
#ifndef COLL_CORE_SYNC_H
#define COLL_CORE_SYNC_H

#include "base/array.h"
#include "coll/core/op.h"

enum {
    SYNC_WINDOW = CALL_HEADER_COUNT / 2
};

_Static_assert((int)SYNC_WINDOW <= (int)STATUS_COLLECTIVES, "the agent compares what we have not");

static inline struct call_header *sync_header_of(const struct op *op, int local_rank)
{
    return &segment_control(&op->comm->segment, local_rank)
                ->call_headers[op->sequence % CALL_HEADER_COUNT];
}

/* Whether the local ranks from `first` up to `end`, this one aside, have brought `awaited` to
 * `target`. If so, what they wrote before is visible. If not, op->await says who has not, or the
 * communicator has failed. */
bool sync_await(struct op *op, enum await_kind awaited, uint64_t target, int first, int end);

/* Whether this local rank has posted the call, and agrees with us up to there. It does not wait. */
bool sync_compare(const struct op *op, int local_rank);

static inline uint64_t sync_released(const struct onecclComm *comm, enum tree_round round)
{
    return atomic_load_explicit(&comm->segment.header->tree_root.released[round],
                                memory_order_acquire);
}

/* Takes over what the tree has found of the earlier calls, so that we need not compare them. */
static inline void sync_catch_up(const struct op *op)
{
    struct onecclComm *comm = op->comm;

    if (comm->all_posted < op->sequence) {
        uint64_t released = sync_released(comm, ROUND_POSTED);

        comm->all_posted = MAX(comm->all_posted, released);
    }
}

/* Whether the tree has completed this round of the collective before #`count`. */
bool sync_await_release(struct op *op, enum tree_round round, uint64_t count);

/* For the watchdog, at each check. The tree says nothing if a rank has chosen another algorithm or
 * has stopped on its way through, so a call that waits for the tree then compares the headers
 * itself. That finds a mismatch or the first missing rank, or else sets op->await.is_overdue.
 * Returns whether the call can go on, or has failed. */
bool sync_inspect(struct op *op);

/* Whether every local rank has posted `count` collectives. */
static inline bool sync_await_all(struct op *op, uint64_t count)
{
    struct onecclComm *comm = op->comm;

    if (comm->all_posted >= count)
        return true;
    if (comm->tree_calls[(count - 1) % CALL_HEADER_COUNT] == count)
        return sync_await_release(op, ROUND_POSTED, count);
    if (!sync_await(op, AWAIT_POSTED, count, 0, comm->local_size))
        return false;
    comm->all_posted = count;
    return true;
}

/* Whether this call may write its header, and its slot too if it uses one. */
static inline bool sync_await_room(struct op *op, bool uses_slot)
{
    uint64_t window = uses_slot ? SLOT_COUNT - 1 : SYNC_WINDOW;

    return op->sequence < window || sync_await_all(op, op->sequence - window + 1);
}

/* Publishes the signature, and whatever the caller has put into the header or the slot. */
void sync_post(struct op *op);

/* Publishes one of this rank's pipeline counters. */
void sync_publish(struct onecclComm *comm, enum await_kind awaited, uint64_t steps);

/* Compares the headers that a rank which only sent has not checked yet, without waiting. If every
 * rank ends with this, at least one of each pair sees the other's. */
void sync_check_unverified(struct onecclComm *comm);

/* Whether the blocked call still needs something from this local rank. */
bool sync_is_missing(const struct op *op, int local_rank);

/* The futex of a call that is blocked on local ranks. */
static inline struct futex *sync_futex(const struct op *op)
{
    const struct segment *segment = &op->comm->segment;

    return op->await.awaited == AWAIT_TREE ? &segment->header->tree_root.futex
                                           : &segment_control(segment, op->await.next)->progress;
}

/* Before the first reduction, once all headers have been seen. */
static inline void sync_gather_factors(const struct op *op)
{
    for (int local_rank = 0; op->call.op == REDUCE_PREMUL_SUM && local_rank < op->comm->local_size;
         local_rank++)
        op->comm->factors[local_rank] = sync_header_of(op, local_rank)->factor;
}

static inline const char **sync_sources(const struct op *op, int part)
{
    return op->comm->sources + (size_t)part * (size_t)op->comm->local_size;
}

/* A reduction over the ranks of this host, whose sources the caller puts into sync_sources(). */
static inline struct reduce sync_begin_reduce(const struct op *op, int part)
{
    return (struct reduce){op->call.type, op->call.op, op->comm->local_size, sync_sources(op, part),
                           op->comm->factors};
}

#endif
