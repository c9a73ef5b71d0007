/* Queries of a communicator, and its finalize, destroy and abort. */
#include <ccl.h>
#include <poll.h>

#include "api/group.h"
#include "api/result.h"
#include "coll/core/failure.h"
#include "coll/core/sync.h"
#include "coll/core/trace.h"
#include "stream/progress_engine.h"

onecclResult_t onecclCommCount(onecclComm_t comm, int *count)
{
    if (!comm || !count)
        return result_bad_argument(comm, __func__, "%s is NULL", comm ? "count" : "comm");
    *count = comm->size;
    return onecclSuccess;
}

onecclResult_t onecclCommUserRank(onecclComm_t comm, int *rank)
{
    if (!comm || !rank)
        return result_bad_argument(comm, __func__, "%s is NULL", comm ? "rank" : "comm");
    *rank = comm->rank;
    return onecclSuccess;
}

onecclResult_t onecclCommDevice(onecclComm_t comm, int *device)
{
    if (!comm || !device)
        return result_bad_argument(comm, __func__, "%s is NULL", comm ? "device" : "comm");
    *device = comm->device;
    return onecclSuccess;
}

onecclResult_t cclCommLastAlgorithm(onecclComm_t comm, const char **name)
{
    if (!comm || !name)
        return result_bad_argument(comm, __func__, "%s is NULL", comm ? "name" : "comm");
    *name = comm->last_algorithm ?: "";
    return onecclSuccess;
}

onecclResult_t onecclCommGetAsyncError(onecclComm_t comm)
{
    if (!comm)
        return result_bad_argument(NULL, __func__, "comm is NULL");
    return failure_poll(comm, true) ? result_of_failed(comm) : onecclSuccess;
}

static onecclResult_t check_for_ending(const char *function, const struct onecclComm *comm)
{
    if (!comm)
        return result_bad_argument(NULL, function, "comm is NULL");
    return group_is_open() && comm->grouped > 0 ? result_not_in_group(comm, function)
                                                : onecclSuccess;
}

static onecclResult_t finalize(struct onecclComm *comm)
{
    if (comm->pending > 0)
        engine_drain(comm, -1);
    sync_check_unverified(comm);
    if (comm->settings.traces)
        trace_flush();
    return comm_state(comm);
}

static bool check_if_idle(struct onecclComm *comm, void *context)
{
    (void)context;
    if (!comm->host_map && !comm->is_in_call && !comm->is_shrinking && comm->pending == 0)
        sync_check_unverified(comm);
    return false;
}

/* For a program that exits without destroying its communicators. This can only log a mismatch; it
 * is cclrun that fails the job for one. */
__attribute__((destructor)) static void check_at_exit(void)
{
    comm_visit_all(check_if_idle, NULL);
}

onecclResult_t onecclCommFinalize(onecclComm_t comm)
{
    onecclResult_t result = check_for_ending(__func__, comm);

    if (result != onecclSuccess || !comm)
        return result;
    comm->is_in_call = true;
    if (finalize(comm) != onecclSuccess)
        result = result_of_failed(comm);
    comm->is_in_call = false;
    return result;
}

onecclResult_t onecclCommDestroy(onecclComm_t comm)
{
    onecclResult_t result = check_for_ending(__func__, comm);

    if (result != onecclSuccess || !comm)
        return result;

    bool had_failed = comm_state(comm) != onecclSuccess;
    if (finalize(comm) != onecclSuccess && !had_failed)
        result = result_of_failed(comm);
    comm_destroy(comm);
    return result;
}

/* A call that ends signals nothing, which would cost every call something; so this polls. In this
 * order, because a group's calls become pending before they stop being grouped. */
onecclResult_t onecclCommAbort(onecclComm_t comm)
{
    onecclResult_t result = check_for_ending(__func__, comm);

    if (result != onecclSuccess || !comm)
        return result;
    failure_abort(comm);
    while (comm->is_in_call || comm->is_shrinking || comm->grouped > 0 || comm->pending > 0) {
        engine_cancel();
        engine_drain(comm, 0);
        poll(NULL, 0, 1);
    }
    finalize(comm);
    comm_destroy(comm);
    return onecclSuccess;
}
