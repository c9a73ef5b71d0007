#include "coll/core/peer_state.h"

#include "coll/core/status_writer.h"

/* Of a rank that has attached. */
static int world_rank_in(const struct onecclComm *comm, int rank)
{
    if (comm->host_map)
        return comm->host_map->members[rank].world_rank;

    const struct control_block *control = segment_control(&comm->segment, rank);
    return control->job_id == status_job_id() ? control->world_rank : -1;
}

int peer_state_world_rank(const struct onecclComm *comm, int rank)
{
    if (comm->host_map || segment_control(&comm->segment, rank)->presence != RANK_ABSENT)
        return world_rank_in(comm, rank);
    if (comm->origin.parent)
        return world_rank_in(comm->origin.parent, comm->origin.parent_ranks[rank]);
    return comm->is_cclrun_job ? rank : -1;
}

struct rank_text peer_state_name(const struct onecclComm *comm, int rank)
{
    int world_rank = peer_state_world_rank(comm, rank);
    struct rank_text name;

    if (world_rank < 0 || world_rank == rank)
        snprintf(name.text, sizeof name.text, "rank %d", rank);
    else
        snprintf(name.text, sizeof name.text, "rank %d (rank %d of the job)", rank, world_rank);
    return name;
}

bool peer_state_is_gone(const struct onecclComm *comm, int local_rank)
{
    const struct onecclComm *parent = comm->origin.parent;
    int rank = comm_rank_at(comm, local_rank);

    if (segment_control(&comm->segment, local_rank)->presence != RANK_ABSENT)
        return segment_rank_is_gone(&comm->segment, local_rank);
    if (parent)
        return segment_rank_is_gone(&parent->segment,
                                    comm_local_rank_of(parent, comm->origin.parent_ranks[rank]));
    if (comm->host_map)
        return detector_ask(comm->host_map->detector, rank, NULL) != REMOTE_ALIVE;
    return status_has_ended(peer_state_world_rank(comm, rank));
}

/* Periods are only compared for equality, since a time namespace may shift a rank's clock. */
bool peer_state_was_gone(const struct onecclComm *comm, int local_rank, int64_t now_ns)
{
    _Atomic uint32_t *alive_period = &segment_control(&comm->segment, local_rank)->alive_period;
    uint32_t period = (uint32_t)(now_ns / TIMEOUT_CHECK_NS);

    if (atomic_load_explicit(alive_period, memory_order_relaxed) == period)
        return false;
    if (peer_state_is_gone(comm, local_rank))
        return true;
    atomic_store_explicit(alive_period, period, memory_order_relaxed);
    return false;
}

void peer_state_explain_as(const char *who, bool has_left, const char *call, struct error *cause)
{
    error_format(cause, "%s %s, but is needed for %s\n%s", who,
                 has_left ? "has aborted or destroyed the communicator" : "has ended", call,
                 has_left ? "look in that rank's output; unless it has failed, every rank must "
                            "make the same calls before it destroys a communicator"
                          : "look for the cause in that rank's output and exit status");
}

void peer_state_explain(const struct onecclComm *comm, int local_rank, const char *call,
                        struct error *cause)
{
    const struct control_block *theirs = segment_control(&comm->segment, local_rank);
    enum presence presence = theirs->presence;
    char who[128];
    int length = snprintf(who, sizeof who, "shared memory: %s",
                          peer_state_name(comm, comm_rank_at(comm, local_rank)).text);

    if (presence != RANK_ABSENT)
        snprintf(who + length, sizeof who - (size_t)length, " (pid %d)", theirs->pid);
    peer_state_explain_as(who, presence == RANK_LEFT, call, cause);
}
