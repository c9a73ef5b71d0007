/* A receive from any source. It probes both transports for an unexpected message with its tag, and
 * then becomes a receive from that sender. So a receive that names the sender goes first.
 *
 * One that is polled also resumes those that are suspended, by the tags of the new arrivals. */
#include "coll/core/failure.h"
#include "coll/core/issue_queue.h"
#include "coll/core/peer_state.h"
#include "coll/dispatch.h"
#include "coll/inter/transfers.h"
#include "coll/intra/p2p.h"

static int probe_this_host(const struct op *op)
{
    int local_rank = p2p_probe(op->comm, op->sequence);

    return local_rank < 0 ? -1 : comm_rank_at(op->comm, local_rank);
}

static int probe_other_hosts(const struct op *op)
{
    const struct host_map *host_map = op->comm->host_map;

    if (!host_map)
        return -1;
    endpoint_poll(host_map->endpoint);
    return endpoint_find_unexpected(host_map->endpoint, transfers_tag(op, CHANNEL_TAGGED, 0));
}

/* By an earlier receive that is not posted yet, as behind other calls of its stream. */
static bool is_awaited(const struct op *op, int source)
{
    const struct op *named = issue_queue_first_receive(op->comm, source, op->sequence);

    return named && named->issue_number < op->issue_number;
}

/* A transport gives its senders round-robin. */
static int probe_transport(const struct op *op, bool is_local)
{
    for (int first = -1;;) {
        int source = is_local ? probe_this_host(op) : probe_other_hosts(op);

        if (source < 0 || source == first)
            return -1;
        if (!is_awaited(op, source))
            return source;
        first = first < 0 ? source : first;
    }
}

/* The transports take turns to go first, so that neither starves the other. */
static int probe(const struct op *op)
{
    bool is_local_first = op->comm->probe_count++ % 2;
    int source = probe_transport(op, is_local_first);

    return source >= 0 ? source : probe_transport(op, !is_local_first);
}

static void resume_by_tag(struct onecclComm *comm, uint64_t tag)
{
    struct op *op = issue_queue_first_receive(comm, CCL_ANY_SOURCE, tag);

    if (op && op->resume)
        op->resume(op);
}

static void resume_for_arrivals(struct onecclComm *comm)
{
    uint64_t tag;

    while (p2p_take_arrival(comm, &tag))
        resume_by_tag(comm, tag);
    while (comm->host_map && endpoint_take_arrival(comm->host_map->endpoint, &tag))
        if (transfers_is_tagged(tag))
            resume_by_tag(comm, sequence_of_tag((int)tag));
}

static bool is_alone(const struct onecclComm *comm)
{
    for (int rank = 0; rank < comm->size; rank++) {
        int local_rank = comm_local_rank_of(comm, rank);

        if (rank != comm->rank &&
            (local_rank >= 0 ? !peer_state_is_gone(comm, local_rank)
                             : detector_ask(comm->host_map->detector, rank, NULL) == REMOTE_ALIVE))
            return false;
    }
    return comm->size > 1;
}

/* It costs system calls, so it follows the watchdog's checks. */
static bool is_check_due(struct op *op)
{
    if (!op->stall.since_ns || op->checked_ns == op->stall.check_ns)
        return false;
    op->checked_ns = op->stall.check_ns;
    return true;
}

static enum progress advance(struct op *op)
{
    /* Before the probe, since a rank may send just before it ends. */
    bool was_alone = is_check_due(op) && is_alone(op->comm);
    int source = probe(op);
    struct error cause;

    if (source >= 0) {
        op->call.root = source;
        op->peer_local_rank = comm_local_rank_of(op->comm, source);
        op_fall_back(op);
        return op_advance(op); /* at once, or another such receive would find the same message */
    }
    if (was_alone) {
        error_format(&cause,
                     "collectives: all other ranks are gone, but one is needed for %s\n"
                     "look for the cause in their output and exit statuses",
                     op_describe(op).text);
        failure_declare(op->comm, onecclError, &cause);
    }
    resume_for_arrivals(op->comm);
    op->await = (struct await){AWAIT_MESSAGE};
    return op_stalled(op);
}

static bool can_serve(const struct op *op)
{
    return op->call.root == CCL_ANY_SOURCE;
}

/* Staging is planned before the sender is known. */
static struct access_pattern access_pattern(const struct op *op)
{
    return op->comm->host_map ? (struct access_pattern){0} : ALGORITHM_P2P_SHM.access(op);
}

const struct algorithm ALGORITHM_ANY_SOURCE = {advance, can_serve, .access = access_pattern};
