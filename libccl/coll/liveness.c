#include "coll/liveness.h"

#include "coll/status.h"

static int world_rank_in(const struct onecclComm *comm, int rank)
{
    const struct seat *seat = segment_seat(&comm->segment, rank);

    return seat->job_id == status_job_id() ? seat->world_rank : -1;
}

int liveness_world_rank(const struct onecclComm *comm, int rank)
{
    const struct seat *seat = segment_seat(&comm->segment, rank);

    if (seat->presence == RANK_ABSENT && comm->parent)
        return world_rank_in(comm->parent, comm->parent_ranks[rank]);
    if (seat->presence == RANK_ABSENT)
        return comm->is_whole_job ? rank : -1;
    return world_rank_in(comm, rank);
}

bool liveness_is_gone(const struct onecclComm *comm, int rank)
{
    if (segment_seat(&comm->segment, rank)->presence != RANK_ABSENT)
        return segment_rank_is_gone(&comm->segment, rank);
    if (comm->parent)
        return segment_rank_is_gone(&comm->parent->segment, comm->parent_ranks[rank]);
    return status_has_ended(liveness_world_rank(comm, rank));
}

void liveness_explain(const struct onecclComm *comm, int rank, const char *call,
                      struct error *cause)
{
    const struct seat *seat = segment_seat(&comm->segment, rank);
    enum presence presence = seat->presence;
    bool left = presence == RANK_LEFT;
    char pid[32] = "";

    if (presence != RANK_ABSENT)
        snprintf(pid, sizeof pid, " (pid %d)", seat->pid);
    error_format(cause, "shared memory: rank %d%s %s, but is needed for %s\n%s", rank, pid,
                 left ? "has destroyed the communicator" : "has ended", call,
                 left ? "every rank must make the same calls before it destroys a communicator"
                      : "look for the cause in that rank's output and exit status");
}
