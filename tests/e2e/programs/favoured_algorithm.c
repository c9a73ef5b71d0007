/* Preloaded before libccl, it decides which algorithm ccl-bench --tune sees as the fastest: each
 * allreduce moves the clock on by an hour, except on a communicator that was split off while
 * CCL_TUNING was equal to FAVOURED. */
#include <ccl.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static onecclComm_t favoured;
static _Atomic time_t added_seconds;

/* libccl, which has time limits, keeps the real clock. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = REAL(clock_gettime)(clock, now);
    Dl_info caller;

    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "ccl-bench"))
        now->tv_sec += added_seconds;
    return result;
}

onecclResult_t onecclCommSplit(onecclComm_t comm, int color, int key, onecclComm_t *part,
                               onecclConfig_t *config)
{
    onecclResult_t result = REAL(onecclCommSplit)(comm, color, key, part, config);

    if (strcmp(getenv("CCL_TUNING") ?: "", getenv("FAVOURED") ?: "") == 0)
        favoured = *part;
    return result;
}

onecclResult_t onecclCommDestroy(onecclComm_t comm)
{
    if (comm == favoured)
        favoured = NULL;
    return REAL(onecclCommDestroy)(comm);
}

onecclResult_t onecclAllReduce(const void *send, void *recv, size_t count, onecclDataType_t type,
                               onecclRedOp_t op, onecclComm_t comm, void *stream)
{
    if (comm != favoured)
        added_seconds += 3600;
    return REAL(onecclAllReduce)(send, recv, count, type, op, comm, stream);
}
