/* The ways to make a communicator. */
#include <ccl.h>
#include <stdlib.h>

#include "api/group.h"
#include "api/result.h"
#include "api/submit.h"
#include "base/limits.h"
#include "base/number.h"
#include "bootstrap/derived_id.h"
#include "bootstrap/host_id.h"
#include "bootstrap/launcher_query.h"
#include "bootstrap/rdv_root.h"
#include "bootstrap/shrink.h"
#include "bootstrap/split.h"
#include "device/device.h"

static _Thread_local int chosen_device = -1;

static onecclResult_t check_device(const char *function, long long index)
{
    struct error error;

    if (index < 0 || index > INT_MAX)
        return result_bad_argument(NULL, function, "%lld is not a device's index", index);
    if (device_check_index((int)index, &error) < 0)
        return result_bad_argument(NULL, function, "%s", error.text);
    return onecclSuccess;
}

onecclResult_t onecclSetDevice(uint32_t index)
{
    if (check_device(__func__, index) != onecclSuccess)
        return onecclInvalidArgument;
    chosen_device = (int)index;
    return onecclSuccess;
}

static int current_device(void)
{
    const char *planned = getenv("CCLRUN_GPU");
    struct error ignored;
    long index;

    if (chosen_device >= 0)
        return chosen_device;
    return planned && number_parse(planned, 0, INT_MAX, &index, &ignored) == 0 ? (int)index : 0;
}

void onecclDebugInit(void)
{
    comm_init_read_log_level();
}

void onecclResetDebugInit(void)
{
    comm_init_read_log_level();
}

static onecclResult_t make_id(const char *function, onecclUniqueId *id, unsigned flags)
{
    struct error error;
    struct id contents;

    if (!id)
        return result_bad_argument(NULL, function, "id is NULL");
    if (flags > CCL_ID_SEVERAL_HOSTS)
        return result_bad_argument(NULL, function,
                                   "flags is %#x; it is 0, CCL_ID_ONE_HOST or CCL_ID_SEVERAL_HOSTS",
                                   flags);
    if (id_create(&contents, &error) < 0)
        return result_report(NULL, onecclSystemError, &error);
    if (flags != CCL_ID_ONE_HOST)
        rdv_root_listen(&contents, flags == CCL_ID_SEVERAL_HOSTS);
    id_pack(&contents, id);
    return onecclSuccess;
}

onecclResult_t onecclGetUniqueId(onecclUniqueId *id)
{
    return make_id(__func__, id, 0);
}

onecclResult_t cclGetUniqueIdWithFlags(onecclUniqueId *id, unsigned flags)
{
    return make_id(__func__, id, flags);
}

onecclResult_t cclGetUniqueIdAt(onecclUniqueId *id, const char *host, int port)
{
    struct error error;
    struct id contents;

    if (!id || !host)
        return result_bad_argument(NULL, __func__, "%s is NULL", id ? "host" : "id");
    if (port < 1 || port > UINT16_MAX)
        return result_bad_argument(NULL, __func__, "%d is not a port", port);
    if (derived_id_at(&contents, host, port, &error) < 0) {
        error_format_prefix(&error, "bootstrap");
        return result_report(NULL, onecclSystemError, &error);
    }
    id_pack(&contents, id);
    return onecclSuccess;
}

onecclResult_t onecclCommInitRank(onecclComm_t *comm, size_t nranks, onecclUniqueId id, int rank)
{
    struct comm_init comm_init = {comm, .rank = rank, .size = (int)nranks,
                                  .device = current_device(), .host_tag = host_tag};
    struct error error;

    if (!comm)
        return result_bad_argument(NULL, __func__, "comm is NULL");
    *comm = NULL;
    if (nranks < 1 || nranks > LIMIT_RANKS)
        return result_bad_argument(NULL, __func__,
                                   "nranks is %zu, but a communicator takes 1 to %d ranks", nranks,
                                   LIMIT_RANKS);
    if (rank < 0 || (size_t)rank >= nranks)
        return result_bad_argument(NULL, __func__, "rank is %d, but the ranks are 0 to %zu", rank,
                                   nranks - 1);
    if (id_unpack(&id, &comm_init.id, &error) < 0)
        return result_report(NULL, onecclInvalidArgument, &error);
    if (comm_init.id.reach == REACH_ONE_HOST && nranks > LIMIT_LOCAL_RANKS)
        return result_bad_argument(NULL, __func__, "nranks is %zu, but a host takes 1 to %d ranks",
                                   nranks, LIMIT_LOCAL_RANKS);
    if (group_is_open())
        return group_add_comm_init(&comm_init) ? onecclSuccess : result_no_memory(NULL);
    return result_pass_on(comm_init_run(&comm_init, &error), &error);
}

onecclResult_t onecclCommInitRankConfig(onecclComm_t *comm, size_t nranks, onecclUniqueId id,
                                        int rank, const onecclConfig_t *config)
{
    (void)config;
    return onecclCommInitRank(comm, nranks, id, rank);
}

onecclResult_t cclCommInitWorld(onecclComm_t *comm)
{
    onecclUniqueId id;
    struct world world;
    struct error error;

    if (!comm)
        return result_bad_argument(NULL, __func__, "comm is NULL");
    *comm = NULL;
    if (world_discover(&world, !group_is_open(), &error) < 0)
        return result_report(NULL, onecclSystemError, &error);
    id_pack(&world.id, &id);

    onecclResult_t result = onecclCommInitRank(comm, (size_t)world.size, id, world.rank);
    world_finish(&world, result == onecclSuccess);
    return result;
}

onecclResult_t onecclCommInitAll(onecclComm_t *comms, int ndev, const int *devices)
{
    struct error error;
    struct id id;

    if (!comms)
        return result_bad_argument(NULL, __func__, "comms is NULL");
    if (ndev < 1 || ndev > LIMIT_LOCAL_RANKS)
        return result_bad_argument(NULL, __func__, "ndev is %d, but a host takes 1 to %d ranks",
                                   ndev, LIMIT_LOCAL_RANKS);
    for (int rank = 0; devices && rank < ndev; rank++)
        if (check_device(__func__, devices[rank]) != onecclSuccess)
            return onecclInvalidArgument;
    if (id_create(&id, &error) < 0)
        return result_report(NULL, onecclSystemError, &error);

    struct comm_init *comm_inits = calloc((size_t)ndev, sizeof *comm_inits);
    if (!comm_inits)
        return result_no_memory(NULL);
    for (int rank = 0; rank < ndev; rank++) {
        comms[rank] = NULL;
        comm_inits[rank] =
            (struct comm_init){&comms[rank], id, rank, ndev, devices ? devices[rank] : rank};
    }

    onecclResult_t result = comm_init_run_together(comm_inits, ndev, &error);
    free(comm_inits);
    return result_pass_on(result, &error);
}

static onecclResult_t share(void *comm, const void *own, void *all, size_t bytes)
{
    struct call call = {CALL_SPLIT, onecclUint8, .count = bytes, .send = own, .recv = all};

    return submit_call("onecclCommSplit", comm, NULL, &call);
}

onecclResult_t onecclCommSplit(onecclComm_t comm, int color, int key, onecclComm_t *part,
                               onecclConfig_t *config)
{
    struct error error;

    (void)config;
    if (!comm || !part)
        return result_bad_argument(comm, __func__, "%s is NULL", comm ? "part" : "comm");
    *part = NULL;
    if (color < ONECCL_SPLIT_NOCOLOR)
        return result_bad_argument(comm, __func__,
                                   "color is %d; it is from 0 up, or ONECCL_SPLIT_NOCOLOR", color);
    if (group_is_open())
        return result_not_in_group(comm, __func__);

    onecclResult_t result =
        split_run(&(struct split){comm, color, key, share, .context = comm}, part, &error);
    return *error.text ? result_pass_on(result, &error) : result;
}

static onecclResult_t check_exclusions(const char *function, const struct onecclComm *comm,
                                       const int *exclude, int count)
{
    if (count < 0)
        return result_bad_argument(comm, function, "exclude_count is %d", count);
    if (count > 0 && !exclude)
        return result_bad_argument(comm, function, "exclude is NULL");
    for (int i = 0; i < count; i++) {
        if (exclude[i] < 0 || exclude[i] >= comm->size)
            return result_bad_argument(comm, function,
                                       "exclude[%d] is %d, but the ranks are 0 to %d", i,
                                       exclude[i], comm->size - 1);
        if (exclude[i] == comm->rank)
            return result_bad_argument(
                comm, function, "exclude[%d] is this rank; an excluded rank makes no call", i);
    }
    return onecclSuccess;
}

onecclResult_t cclCommShrink(onecclComm_t comm, const int *exclude, int exclude_count,
                             onecclComm_t *survivors)
{
    struct error error;

    if (!comm || !survivors)
        return result_bad_argument(comm, __func__, "%s is NULL", comm ? "survivors" : "comm");
    *survivors = NULL;
    if (check_exclusions(__func__, comm, exclude, exclude_count) != onecclSuccess)
        return onecclInvalidArgument;
    if (group_is_open())
        return result_not_in_group(comm, __func__);
    /* A forked child has inherited it. */
    if (comm->segment.lock_fd < 0)
        return result_of_failed(comm);

    comm->is_shrinking = true;
    onecclResult_t result = shrink_run(comm, exclude, exclude_count, survivors, &error);
    comm->is_shrinking = false;
    return result_pass_on(result, &error);
}

onecclResult_t cclCommListSurvivors(onecclComm_t comm, int *ranks)
{
    if (!comm || !ranks)
        return result_bad_argument(comm, __func__, "%s is NULL", comm ? "ranks" : "comm");
    if (!shrink_list_survivors(comm, ranks))
        return result_bad_argument(comm, __func__,
                                   "comm has not been shrunk; pass the old communicator");
    return onecclSuccess;
}
