#include "api/redop_register.h"

#include <ccl.h>
#include <stdlib.h>
#include <string.h>

#include "api/result.h"
#include "coll/gpu/cuda_ipc_imports.h"

enum handle_kind {
    PREMULTIPLIED_SUM,
    BUFFER,
    WINDOW,
};

/* No two communicators of a process give out the same number, so one's is no use on another. */
static struct user_handle *add_handle(struct onecclComm *comm, enum handle_kind kind,
                                      const void *buffer, size_t bytes)
{
    static atomic_uint made_count;
    struct user_handle *user_handle = malloc(sizeof *user_handle);

    if (!user_handle)
        return NULL;
    *user_handle = (struct user_handle){
        .kind = kind,
        .number = onecclNumOps + 1 + made_count++ % (onecclMaxRedOp - onecclNumOps - 1),
        .address = (uintptr_t)buffer,
        .bytes = bytes,
    };
    pthread_mutex_lock(&comm->user_handles_lock);
    LIST_INSERT_HEAD(&comm->user_handles, user_handle, link);
    pthread_mutex_unlock(&comm->user_handles_lock);
    return user_handle;
}

static struct user_handle *find(const struct onecclComm *comm, enum handle_kind kind,
                                uintptr_t number)
{
    struct user_handle *user_handle = LIST_FIRST(&comm->user_handles);

    while (user_handle && (user_handle->kind != (int)kind || user_handle->number != number))
        user_handle = LIST_NEXT(user_handle, link);
    return user_handle;
}

static onecclResult_t remove_handle(const char *function, struct onecclComm *comm,
                                    enum handle_kind kind, uintptr_t number)
{
    static const char *const names[] = {"operation", "handle", "window"};

    if (!comm)
        return result_bad_argument(NULL, function, "comm is NULL");

    struct user_handle *user_handle = find(comm, kind, number);
    if (!user_handle)
        return result_bad_argument(comm, function, "the %s is not one of this communicator's",
                                   names[kind]);
    pthread_mutex_lock(&comm->user_handles_lock);
    LIST_REMOVE(user_handle, link);
    pthread_mutex_unlock(&comm->user_handles_lock);

    /* A forked child has no lock in the segment, and must not act as its parent. */
    bool may_be_imported = user_handle->is_exported && comm->segment.lock_fd >= 0;
    struct error error;
    free(user_handle);
    if (may_be_imported && imports_revoke(comm, &error) < 0)
        return result_report(comm, onecclFailureGPU, &error);
    return onecclSuccess;
}

onecclResult_t onecclRedOpCreatePreMulSum(onecclRedOp_t *op, void *scalar, onecclDataType_t type,
                                          onecclScalarResidence_t residence, onecclComm_t comm)
{
    if (!comm || !op || !scalar)
        return result_bad_argument(comm, __func__, "%s is NULL",
                                   !comm ? "comm"
                                   : !op ? "op"
                                         : "scalar");
    if (!element_is_type(type))
        return result_bad_argument(comm, __func__, "%d is not a data type", (int)type);
    if (residence != onecclScalarDevice && residence != onecclScalarHostImmediate)
        return result_bad_argument(comm, __func__, "%d is not a residence", (int)residence);

    struct user_handle *user_handle = add_handle(comm, PREMULTIPLIED_SUM, NULL, 0);
    if (!user_handle)
        return result_no_memory(comm);
    user_handle->type = type;
    if (residence == onecclScalarDevice)
        user_handle->factor_source = scalar;
    else
        memcpy(&user_handle->factor, scalar, element_bytes(type));
    *op = (onecclRedOp_t)user_handle->number;
    return onecclSuccess;
}

onecclResult_t onecclRedOpDestroy(onecclRedOp_t op, onecclComm_t comm)
{
    return remove_handle(__func__, comm, PREMULTIPLIED_SUM, (unsigned)op);
}

onecclResult_t redop_apply(const char *function, const struct onecclComm *comm, onecclRedOp_t op,
                           struct call *call)
{
    const struct user_handle *user_handle = find(comm, PREMULTIPLIED_SUM, (unsigned)op);

    if (!user_handle)
        return result_bad_argument(comm, function, "%d is not an operation of this communicator",
                                   (int)op);
    if (user_handle->type != call->type)
        return result_bad_argument(comm, function,
                                   "the operation was created for another data type");
    call->op = REDUCE_PREMUL_SUM;
    call->factor = user_handle->factor;
    call->factor_source = user_handle->factor_source;
    return onecclSuccess;
}

static onecclResult_t register_memory(const char *function, struct onecclComm *comm,
                                      enum handle_kind kind, const void *buffer, size_t size,
                                      void **handle)
{
    if (!comm || !handle || (!buffer && size > 0))
        return result_bad_argument(comm, function, "%s is NULL",
                                   !comm     ? "comm"
                                   : !handle ? "the place for the handle"
                                             : "buffer");

    const struct user_handle *user_handle = add_handle(comm, kind, buffer, size);
    if (!user_handle)
        return result_no_memory(comm);
    *handle = (void *)user_handle->number;
    return onecclSuccess;
}

onecclResult_t onecclCommRegister(onecclComm_t comm, void *buffer, size_t size, void **handle)
{
    return register_memory(__func__, comm, BUFFER, buffer, size, handle);
}

onecclResult_t onecclCommDeregister(onecclComm_t comm, void *handle)
{
    return remove_handle(__func__, comm, BUFFER, (uintptr_t)handle);
}

onecclResult_t onecclCommWindowRegister(onecclComm_t comm, void *buffer, size_t size,
                                        onecclWindow_t *window, int flags)
{
    if (flags != ONECCL_WINDOW_DEFAULT && flags != ONECCL_WINDOW_COLL_SYMMETRIC)
        return result_bad_argument(comm, __func__, "%d is not a window's flags", flags);
    return register_memory(__func__, comm, WINDOW, buffer, size, window);
}

onecclResult_t onecclCommWindowDeregister(onecclComm_t comm, onecclWindow_t window)
{
    return remove_handle(__func__, comm, WINDOW, (uintptr_t)window);
}
