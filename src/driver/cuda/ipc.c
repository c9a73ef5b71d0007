#include "driver/cuda/ipc.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "driver/cuda/context.h"

static_assert(sizeof(struct ipc_handle) == sizeof(CUipcMemHandle), "a handle is CUDA's");

struct ipc_queue {
    CUcontext context;
    int device_index;
    bool retains_context;
    CUstream stream;
    CUmodule module; /* NULL until it is needed */
};

/* A child that is forked after this cannot use CUDA, so it needs none of its own. */
static uint64_t process_token(void)
{
    static _Atomic uint64_t token;
    uint64_t none = 0, fresh = 0;

    if (!token) {
        if (getentropy(&fresh, sizeof fresh) < 0)
            fresh = (uint64_t)getpid();
        atomic_compare_exchange_strong(&token, &none, fresh);
    }
    return token;
}

static struct ipc_identity identify(const struct accel *accel)
{
    const struct cuda_accel *self = cuda_accel_of(accel);
    struct ipc_identity identity = {.process = process_token(),
                                    .context = (uintptr_t)self->context};

    memcpy(identity.gpu, &self->uuid, sizeof identity.gpu);
    return identity;
}

/* A primary context is destroyed with its last reference, and the queue may outlive the program's.
 * Retaining one that is not active would create it. */
static bool retain_if_primary(CUcontext context, CUdevice device)
{
    CUcontext primary;
    unsigned flags;
    int is_active;

    if (cuda.cuDevicePrimaryCtxGetState(device, &flags, &is_active) != CUDA_SUCCESS || !is_active ||
        cuda.cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS)
        return false;
    if (primary != context)
        cuda.cuDevicePrimaryCtxRelease(device);
    return primary == context;
}

static struct ipc_queue *open_queue(const struct accel *accel, struct error *error)
{
    struct ipc_queue *queue = malloc(sizeof *queue);

    if (!queue) {
        error_format(error, "CUDA: out of memory");
        return NULL;
    }
    *queue = (struct ipc_queue){cuda_accel_of(accel)->context, accel->index};
    if (cuda_enter(queue->context, error) < 0 ||
        cuda_leave(cuda_create_stream(&queue->stream, error)) < 0) {
        free(queue);
        return NULL;
    }
    queue->retains_context = retain_if_primary(queue->context, queue->device_index);
    return queue;
}

static void close_queue(struct ipc_queue *queue)
{
    struct error ignored;

    if (cuda_enter(queue->context, &ignored) == 0) {
        cuda.cuStreamSynchronize(queue->stream);
        cuda.cuStreamDestroy(queue->stream);
        if (queue->module)
            cuda.cuModuleUnload(queue->module);
        cuda_leave(0);
    }
    if (queue->retains_context)
        cuda.cuDevicePrimaryCtxRelease(queue->device_index);
    free(queue);
}

/* As CUDA_CALL(), in the queue's context. */
#define QUEUE_CALL(queue, error, function, ...) \
    (cuda_enter((queue)->context, error) < 0    \
         ? -1                                   \
         : cuda_leave(CUDA_CALL(error, function, __VA_ARGS__)))

static uint64_t allocate(struct ipc_queue *queue, size_t bytes, struct error *error)
{
    CUdeviceptr base = 0;

    return QUEUE_CALL(queue, error, cuMemAlloc, &base, bytes) < 0 ? 0 : base;
}

static void free_memory(struct ipc_queue *queue, uint64_t base)
{
    struct error ignored;

    QUEUE_CALL(queue, &ignored, cuMemFree, base);
}

static bool find_allocation(struct ipc_queue *queue, uint64_t address,
                            struct ipc_allocation *allocation)
{
    CUcontext context = NULL;
    unsigned type = 0, is_managed = 0, is_exportable = 0;
    int index = -1;
    CUpointer_attribute names[] = {
        CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,       CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_BUFFER_ID,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *values[] = {&context, &type,           &is_managed,       &is_exportable,
                      &index,   &allocation->id, &allocation->base, &allocation->bytes};
    struct error ignored;

    *allocation = (struct ipc_allocation){0};
    if (QUEUE_CALL(queue, &ignored, cuPointerGetAttributes, ARRAY_LENGTH(names), names, values,
                   address) < 0)
        return false;
    allocation->id++;
    allocation->is_exportable = is_exportable;
    /* Memory from cuMemMap belongs to no context. */
    return type == CU_MEMORYTYPE_DEVICE && !is_managed && index == queue->device_index &&
           (!context || context == queue->context);
}

static int export(struct ipc_queue *queue, uint64_t base, struct ipc_handle *handle,
                  struct error *error)
{
    CUipcMemHandle native = {0};
    int status = QUEUE_CALL(queue, error, cuIpcGetMemHandle, &native, base);

    memcpy(handle, &native, sizeof native);
    return status;
}

static uint64_t import(struct ipc_queue *queue, const struct ipc_handle *handle,
                       struct error *error)
{
    CUipcMemHandle native;
    CUdeviceptr base = 0;

    memcpy(&native, handle, sizeof native);
    if (QUEUE_CALL(queue, error, cuIpcOpenMemHandle, &base, native,
                   CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) < 0)
        return 0;
    return base;
}

static void close_import(struct ipc_queue *queue, uint64_t base)
{
    struct error ignored;

    QUEUE_CALL(queue, &ignored, cuIpcCloseMemHandle, base);
}

static int load_kernels(struct ipc_queue *queue, const char *ptx, struct error *error)
{
    return queue->module ? 0 : QUEUE_CALL(queue, error, cuModuleLoadData, &queue->module, ptx);
}

static int launch(struct ipc_queue *queue, const char *kernel, struct ipc_grid grid, void *argument,
                  struct error *error)
{
    CUfunction function;

    if (cuda_enter(queue->context, error) < 0)
        return -1;
    if (CUDA_CALL(error, cuModuleGetFunction, &function, queue->module, kernel) < 0)
        return cuda_leave(-1);
    return cuda_leave(CUDA_CALL(error, cuLaunchKernel, function, grid.columns, grid.rows, 1,
                                grid.threads, 1, 1, 0, queue->stream, &argument, NULL));
}

static int copy(struct ipc_queue *queue, uint64_t to, uint64_t from, size_t bytes,
                struct error *error)
{
    return QUEUE_CALL(queue, error, cuMemcpyAsync, to, from, bytes, queue->stream);
}

static int is_idle(struct ipc_queue *queue, struct error *error)
{
    if (cuda_enter(queue->context, error) < 0)
        return -1;

    CUresult result = cuda.cuStreamQuery(queue->stream);
    if (result == CUDA_ERROR_NOT_READY)
        return cuda_leave(0);
    return cuda_leave(cuda_check(result, "cuStreamQuery", error) < 0 ? -1 : 1);
}

const struct accel_ipc CUDA_IPC = {
    .identify = identify,
    .open = open_queue,
    .close = close_queue,
    .allocate = allocate,
    .free = free_memory,
    .find_allocation = find_allocation,
    .export = export,
    .import = import,
    .close_import = close_import,
    .load_kernels = load_kernels,
    .launch = launch,
    .copy = copy,
    .is_idle = is_idle,
};
