#include "coll/post.h"

#include "coll/failure.h"

/* The post of the collective with this number, if the rank has made it. A post's flag is the
 * number of collectives that its owner has opened, so that fresh memory holds none. */
static const struct post *find_post(const struct seat *seat, uint64_t sequence)
{
    const struct post *post = &seat->posts[sequence % POST_COUNT];
    uint32_t flag = atomic_load_explicit(&post->sequence, memory_order_acquire);

    return flag == (uint32_t)(sequence + 1) ? post : NULL;
}

__attribute__((cold)) static void report_mismatch(struct onecclComm *comm, int rank,
                                                  uint64_t sequence, struct signature theirs)
{
    struct signature ours = comm->history[sequence % POST_COUNT];
    bool we_first = comm->rank < rank;
    struct error cause;

    error_format(
        &cause,
        "collectives: the ranks disagree: rank %d called %s, but rank %d called %s\n"
        "every rank must make the same calls in the same order, with the same count, "
        "type, operation and root",
        we_first ? comm->rank : rank, signature_describe(we_first ? ours : theirs, sequence).text,
        we_first ? rank : comm->rank, signature_describe(we_first ? theirs : ours, sequence).text);
    failure_declare(comm, onecclInvalidUsage, &cause);
}

static inline bool has_posted(struct onecclComm *comm, int rank, uint64_t count)
{
    const struct seat *seat = segment_seat(&comm->segment, rank);
    struct peer *peer = &comm->peers[rank];

    for (; peer->checked < count; peer->checked++) {
        const struct post *post = find_post(seat, peer->checked);

        if (!post)
            return false;
        if (!signature_equal(post->signature, comm->history[peer->checked % POST_COUNT])) {
            report_mismatch(comm, rank, peer->checked, post->signature);
            return false;
        }
    }
    return true;
}

static inline bool has_lapped(struct onecclComm *comm, int rank, enum mark mark, uint64_t laps)
{
    const struct seat *seat = segment_seat(&comm->segment, rank);
    uint64_t *known = comm->peers[rank].laps;

    if (known[mark] < laps)
        for (int each = 0; each < LAP_MARKS; each++)
            known[each] = atomic_load_explicit(&seat->laps[each], memory_order_acquire);
    return known[mark] >= laps;
}

bool post_await(struct op *op, enum mark mark, uint64_t target, int first, int end)
{
    struct onecclComm *comm = op->comm;

    /* Going on from where the same wait stopped keeps a poll to one load, whatever the size. */
    if (op->await.end == end && op->await.mark == mark && op->await.target == target)
        first = op->await.next;
    for (int rank = first; rank < end; rank++) {
        if (rank == comm->rank || (mark == MARK_POSTED ? has_posted(comm, rank, target)
                                                       : has_lapped(comm, rank, mark, target)))
            continue;
        op->await = (struct await){mark, target, rank, end};
        return false;
    }
    return true;
}

void post_open(struct op *op)
{
    struct onecclComm *comm = op->comm;
    struct post *post = post_of(op, comm->rank);
    struct signature signature = op_signature(op);

    if (op->call.op == FOLD_PREMUL_SUM)
        post->factor = op->call.factor;
    post->signature = signature;
    atomic_store_explicit(&post->sequence, (uint32_t)(op->sequence + 1), memory_order_release);
    comm->history[op->sequence % POST_COUNT] = signature;
    op->opened = true;
    bell_ring(&segment_seat(&comm->segment, comm->rank)->progress);
}

void post_mark(struct onecclComm *comm, enum mark mark, uint64_t laps)
{
    struct seat *seat = segment_seat(&comm->segment, comm->rank);

    atomic_store_explicit(&seat->laps[mark], laps, memory_order_release);
    bell_ring(&seat->progress);
}

void post_review(struct onecclComm *comm)
{
    /* A write that all ranks share orders each one's posts before the later ones' reads. */
    atomic_fetch_add(&comm->segment.header->reviews, 1);
    for (int rank = 0; rank < comm->size && comm_state(comm) == onecclSuccess; rank++)
        if (rank != comm->rank)
            has_posted(comm, rank, comm_ended(comm));
}

bool post_is_missing(const struct op *op, int rank)
{
    const struct await *await = &op->await;
    const struct seat *seat = segment_seat(&op->comm->segment, rank);

    if (rank < await->next || rank >= await->end || rank == op->comm->rank)
        return false;
    if (await->mark > MARK_POSTED)
        return true;
    if (await->mark == MARK_POSTED)
        return !find_post(seat, await->target - 1);
    return seat->laps[await->mark] < await->target;
}
