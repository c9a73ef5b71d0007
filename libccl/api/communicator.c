/* Making, asking and destroying communicators. */
#include <ccl.h>
#include <pthread.h>

#include "api/result.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/settings.h"
#include "bootstrap/join.h"
#include "bootstrap/world.h"
#include "coll/post.h"
#include "reduce/fold.h"

static void log_warning(const char *message)
{
    log_write(LOG_WARN, "%s", message);
}

static void warn_of_typos(void)
{
    settings_find_typos(log_warning);
}

/* Returns the kernel set, or NULL if a setting is bad. */
static const struct kernel_set *apply_settings(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct setting_value settings[SETTING_COUNT];
    const struct kernel_set *kernels = NULL;

    if (settings_read(settings, error) == 0) {
        log_set_level(settings[SETTING_LOG_LEVEL].number);
        pthread_once(&once, warn_of_typos);
        kernels = kernels_find(settings[SETTING_KERNELS].text, error);
    }
    if (!kernels)
        error_format_prefix(error, "settings");
    return kernels;
}

onecclResult_t onecclGetUniqueId(onecclUniqueId *id)
{
    struct error error;
    struct id contents;

    if (!id)
        return result_bad_argument(NULL, __func__, "id is NULL");
    if (id_create(&contents, &error) < 0)
        return result_report(NULL, onecclSystemError, &error);
    id_pack(&contents, id);
    return onecclSuccess;
}

onecclResult_t onecclCommInitRank(onecclComm_t *comm, size_t nranks, onecclUniqueId id, int rank)
{
    struct error error;
    struct id contents;

    if (!comm)
        return result_bad_argument(NULL, __func__, "comm is NULL");
    *comm = NULL;
    if (nranks < 1 || nranks > LIMIT_LOCAL_RANKS)
        return result_bad_argument(NULL, __func__, "nranks is %zu, but a host takes 1 to %d ranks",
                                   nranks, LIMIT_LOCAL_RANKS);
    if (rank < 0 || (size_t)rank >= nranks)
        return result_bad_argument(NULL, __func__, "rank is %d, but the ranks are 0 to %zu", rank,
                                   nranks - 1);

    const struct kernel_set *kernels = apply_settings(&error);
    if (!kernels || id_unpack(&id, &contents, &error) < 0)
        return result_report(NULL, onecclInvalidArgument, &error);

    struct onecclComm *made = comm_create(rank, (int)nranks, kernels);
    if (!made)
        return result_report(NULL, onecclAllocFailureCPU, &(struct error){"out of memory"});
    if (join(made, &contents) != onecclSuccess) {
        onecclResult_t result = result_of_failed(made);

        comm_destroy(made);
        return result;
    }
    *comm = made;
    return onecclSuccess;
}

onecclResult_t cclCommInitWorld(onecclComm_t *comm)
{
    onecclUniqueId id;
    struct world world;
    struct error error;

    if (!comm)
        return result_bad_argument(NULL, __func__, "comm is NULL");
    *comm = NULL;
    if (world_discover(&world, &error) < 0)
        return result_report(NULL, onecclSystemError, &error);
    id_pack(&world.id, &id);
    return onecclCommInitRank(comm, (size_t)world.size, id, world.rank);
}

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

onecclResult_t onecclCommDestroy(onecclComm_t comm)
{
    if (!comm)
        return result_bad_argument(NULL, __func__, "comm is NULL");

    onecclResult_t result = onecclSuccess;
    if (comm_state(comm) == onecclSuccess) {
        post_review(comm);
        if (comm_state(comm) != onecclSuccess)
            result = result_of_failed(comm);
    }
    comm_destroy(comm);
    return result;
}
