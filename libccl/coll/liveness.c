#include "coll/liveness.h"

#include "coll/status.h"

int liveness_world_rank(const struct onecclComm *comm, int rank)
{
    const struct seat *seat = segment_seat(&comm->segment, rank);

    if (seat->presence == RANK_ABSENT)
        return comm->is_whole_job ? rank : -1;
    return seat->job_id == status_job_id() ? seat->world_rank : -1;
}

bool liveness_is_gone(const struct onecclComm *comm, int rank)
{
    if (segment_seat(&comm->segment, rank)->presence == RANK_ABSENT)
        return status_has_ended(liveness_world_rank(comm, rank));
    return segment_rank_is_gone(&comm->segment, rank);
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
