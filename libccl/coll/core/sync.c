#include "coll/core/sync.h"

#include "coll/core/failure.h"

/* The header of the collective with this number, if the rank has posted it. A header's flag is the
 * number of collectives that its owner has posted, so that fresh memory holds none. */
static const struct call_header *find_call_header(const struct control_block *control,
                                                  uint64_t sequence)
{
    const struct call_header *header = &control->call_headers[sequence % CALL_HEADER_COUNT];
    uint32_t flag = atomic_load_explicit(&header->sequence, memory_order_acquire);

    return flag == (uint32_t)(sequence + 1) ? header : NULL;
}

static inline bool has_posted(struct onecclComm *comm, int local_rank, uint64_t count)
{
    const struct control_block *theirs = segment_control(&comm->segment, local_rank);
    struct peer *peer = &comm->peers[local_rank];

    peer->checked = MAX(peer->checked, comm->all_posted);
    for (; peer->checked < count; peer->checked++) {
        const struct call_header *header = find_call_header(theirs, peer->checked);

        if (!header)
            return false;

        struct signature ours = comm->history[peer->checked % CALL_HEADER_COUNT];
        if (!signature_equal(header->signature, ours) && !comm->host_map) {
            failure_declare_mismatch(comm, peer->checked, (struct claim){comm->rank, ours},
                                     (struct claim){local_rank, header->signature});
            return false;
        }
    }
    return true;
}

bool sync_compare(const struct op *op, int local_rank)
{
    return local_rank == op->comm->local_rank || has_posted(op->comm, local_rank, op->sequence + 1);
}

static inline bool has_reached_step(struct onecclComm *comm, int local_rank,
                                    enum await_kind awaited, uint64_t steps)
{
    const struct control_block *theirs = segment_control(&comm->segment, local_rank);
    uint64_t *known = comm->peers[local_rank].steps;

    if (known[awaited] < steps)
        for (int each = 0; each < STEP_COUNTERS; each++)
            known[each] = atomic_load_explicit(&theirs->steps[each], memory_order_acquire);
    return known[awaited] >= steps;
}

bool sync_await(struct op *op, enum await_kind awaited, uint64_t target, int first, int end)
{
    struct onecclComm *comm = op->comm;

    /* Going on from where the same wait stopped keeps a poll to one load, whatever the size. */
    if (op->await.end == end && op->await.awaited == awaited && op->await.target == target)
        first = op->await.next;
    for (int local_rank = first; local_rank < end; local_rank++) {
        if (local_rank == comm->local_rank ||
            (awaited == AWAIT_POSTED ? has_posted(comm, local_rank, target)
                                     : has_reached_step(comm, local_rank, awaited, target)))
            continue;
        op->await = (struct await){awaited, target, local_rank, end};
        return false;
    }
    return true;
}

bool sync_await_release(struct op *op, enum tree_round round, uint64_t count)
{
    struct onecclComm *comm = op->comm;
    uint64_t released = sync_released(comm, round);

    if (released >= count) {
        comm->all_posted = MAX(comm->all_posted, released);
        return true;
    }
    if (op->await.end == 0 || op->await.awaited != AWAIT_TREE || op->await.target != count)
        op->await = (struct await){AWAIT_TREE, count, 0, comm->local_size};
    return false;
}

bool sync_inspect(struct op *op)
{
    struct onecclComm *comm = op->comm;
    struct await *await = &op->await;

    if (await->awaited != AWAIT_TREE)
        return false;
    for (; await->next < await->end; await->next++)
        if (await->next != comm->local_rank && !has_posted(comm, await->next, await->target))
            return comm_state(comm) != onecclSuccess;
    comm->all_posted = MAX(comm->all_posted, await->target);
    await->next = 0;
    await->is_overdue = true;
    return true;
}

void sync_post(struct op *op)
{
    struct onecclComm *comm = op->comm;
    struct call_header *header = sync_header_of(op, comm->local_rank);
    struct signature signature = op_signature(op);

    if (op->call.op == REDUCE_PREMUL_SUM)
        header->factor = op->call.factor;
    header->signature = signature;
    atomic_store_explicit(&header->sequence, (uint32_t)(op->sequence + 1), memory_order_release);
    comm->history[op->sequence % CALL_HEADER_COUNT] = signature;
    op->is_posted = true;
    futex_signal(&comm_own_control(comm)->progress);
}

void sync_publish(struct onecclComm *comm, enum await_kind awaited, uint64_t steps)
{
    struct control_block *own = comm_own_control(comm);

    atomic_store_explicit(&own->steps[awaited], steps, memory_order_release);
    futex_signal(&own->progress);
}

void sync_check_unverified(struct onecclComm *comm)
{
    if (comm_state(comm) != onecclSuccess)
        return;
    /* A write that all ranks share orders each one's headers before the later ones' reads. */
    atomic_fetch_add(&comm->segment.header->final_checks, 1);
    for (int local_rank = 0; local_rank < comm->local_size && comm_state(comm) == onecclSuccess;
         local_rank++)
        if (local_rank != comm->local_rank)
            has_posted(comm, local_rank, comm_ended(comm));
    if (comm_state(comm) == onecclInvalidUsage)
        status_report_late_mismatch();
}

bool sync_is_missing(const struct op *op, int local_rank)
{
    const struct await *await = &op->await;
    const struct control_block *theirs = segment_control(&op->comm->segment, local_rank);

    if (local_rank < await->next || local_rank >= await->end || local_rank == op->comm->local_rank)
        return false;
    if (await->awaited == AWAIT_POSTED || await->awaited == AWAIT_TREE)
        return !find_call_header(theirs, await->target - 1);
    return await->awaited > AWAIT_POSTED || theirs->steps[await->awaited] < await->target;
}
