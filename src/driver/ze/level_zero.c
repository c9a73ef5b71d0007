#include "driver/ze/level_zero.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "driver/ze/copy_queue.h"
#include "driver/ze/gpus.h"

enum {
    ALIGNMENT = 4096
};

struct level_zero_accel {
    struct accel accel;
    bool owns_context;
    struct copy_queue *copy_queues[2]; /* by direction */
};

static struct level_zero_accel *own(struct accel *accel)
{
    return (struct level_zero_accel *)accel;
}

static void close_device(struct accel *accel)
{
    struct level_zero_accel *self = own(accel);

    if (!self)
        return;

    bool is_idle = copy_queue_destroy(self->copy_queues[ACCEL_TO_HOST]);
    is_idle &= copy_queue_destroy(self->copy_queues[ACCEL_TO_DEVICE]);
    if (self->owns_context && is_idle)
        level_zero.zeContextDestroy(self->accel.handles.context);
    free(self);
}

static struct accel *adopt(struct accel_handles handles, struct error *error)
{
    if (level_zero_start(error) < 0)
        return NULL;

    int index = level_zero_index_of(handles.device);
    if (index < 0) {
        error_format(error, "Level Zero: device %p is none of the drivers' GPUs or tiles",
                     handles.device);
        return NULL;
    }

    struct level_zero_accel *self = malloc(sizeof *self);
    if (!self) {
        error_no_memory(error);
        return NULL;
    }
    *self = (struct level_zero_accel){{&LEVEL_ZERO_RUNTIME, index, handles}};
    for (int direction = ACCEL_TO_HOST; direction <= ACCEL_TO_DEVICE; direction++) {
        self->copy_queues[direction] =
            copy_queue_create(handles.context, handles.device, direction, error);
        if (!self->copy_queues[direction]) {
            close_device(&self->accel);
            return NULL;
        }
    }
    return &self->accel;
}

static struct accel *open_device(int index, struct error *error)
{
    const struct level_zero_gpu *gpu = level_zero_gpu(index, error);
    const ze_context_desc_t wanted = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t context;

    if (!gpu || LEVEL_ZERO_CALL(error, zeContextCreate, gpu->driver, &wanted, &context) < 0)
        return NULL;

    struct accel *accel = adopt((struct accel_handles){NULL, context, gpu->device}, error);
    if (accel)
        own(accel)->owns_context = true;
    else
        level_zero.zeContextDestroy(context);
    return accel;
}

/* Level Zero refuses a size of 0. */
static void *allocate(struct accel *accel, size_t bytes, struct error *error)
{
    const ze_device_mem_alloc_desc_t wanted = {.stype = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *memory;

    if (LEVEL_ZERO_CALL(error, zeMemAllocDevice, accel->handles.context, &wanted, bytes ? bytes : 1,
                        ALIGNMENT, accel->handles.device, &memory) < 0)
        return NULL;
    return memory;
}

static void *allocate_pinned(struct accel *accel, size_t bytes, struct error *error)
{
    const ze_host_mem_alloc_desc_t wanted = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void *memory;

    if (LEVEL_ZERO_CALL(error, zeMemAllocHost, accel->handles.context, &wanted, bytes ? bytes : 1,
                        ALIGNMENT, &memory) < 0)
        return NULL;
    return memory;
}

/* zeMemFree does not wait, so memory that a hung copy may yet touch is left to the context. */
static void free_memory(struct accel *accel, void *memory)
{
    struct level_zero_accel *self = own(accel);
    void *start;
    size_t bytes;

    if (!memory)
        return;
    if (level_zero.zeMemGetAddressRange(self->accel.handles.context, memory, &start, &bytes) !=
        ZE_RESULT_SUCCESS)
        return;
    if (!copy_queue_uses(self->copy_queues[ACCEL_TO_HOST], start, bytes) &&
        !copy_queue_uses(self->copy_queues[ACCEL_TO_DEVICE], start, bytes))
        level_zero.zeMemFree(self->accel.handles.context, memory);
}

/* To a context, device memory that it does not know looks like the host's, and to touch it would
 * crash. Where the kernel will not say, the address is trusted. */
static int require_readable(const void *address, struct error *error)
{
    char byte;
    const struct iovec to = {&byte, 1};
    const struct iovec from = {(void *)address, 1};

    if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) >= 0 || errno != EFAULT)
        return 0;
    error_format(error, "Level Zero: %p is neither the host's memory nor this context's", address);
    return error_remedy(error, "make the stream with the context that allocated the buffer");
}

static int require_reachable(struct level_zero_accel *self, ze_device_handle_t owner,
                             const void *address, struct error *error)
{
    int index = level_zero_index_of(owner);
    ze_bool_t is_reachable = index == self->accel.index;

    if (!is_reachable && LEVEL_ZERO_CALL(error, zeDeviceCanAccessPeer, self->accel.handles.device,
                                         owner, &is_reachable) < 0)
        return -1;
    if (is_reachable)
        return 0;
    error_format(error, "Level Zero: %p is on device %d, which device %d cannot reach", address,
                 index, self->accel.index);
    return error_remedy(error, "make the stream with the device that holds the buffer");
}

static int is_device_memory(struct accel *accel, const void *address, struct error *error)
{
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
    };
    ze_device_handle_t owner = NULL;

    if (!address)
        return 0;
    if (LEVEL_ZERO_CALL(error, zeMemGetAllocProperties, accel->handles.context, address,
                        &properties, &owner) < 0)
        return -1;
    switch (properties.type) {
    case ZE_MEMORY_TYPE_HOST:
        return 0;
    case ZE_MEMORY_TYPE_DEVICE:
    case ZE_MEMORY_TYPE_SHARED: /* host access would migrate it off the device */
        return owner && require_reachable(own(accel), owner, address, error) < 0 ? -1 : 1;
    default:
        return require_readable(address, error);
    }
}

static int record_event(struct accel *accel, uint64_t *event, struct error *error)
{
    (void)accel, (void)error;
    *event = 0;
    return 0;
}

static int query_event(struct accel *accel, uint64_t event, struct error *error)
{
    (void)accel, (void)event, (void)error;
    return 1;
}

static int copy(struct accel *accel, enum accel_direction direction, void *to, const void *from,
                size_t bytes, uint64_t *copy_id, struct error *error)
{
    return copy_queue_copy(own(accel)->copy_queues[direction], to, from, bytes, copy_id, error);
}

static int query_copy(struct accel *accel, enum accel_direction direction, uint64_t copy_id,
                      struct error *error)
{
    return copy_queue_has_copied(own(accel)->copy_queues[direction], copy_id, error);
}

const struct accel_runtime LEVEL_ZERO_RUNTIME = {
    .name = "Level Zero",
    .load = level_zero_load,
    .start = level_zero_start,
    .describe = level_zero_describe,
    .adopt = adopt,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .allocate_pinned = allocate_pinned,
    .free_pinned = free_memory,
    .is_device_memory = is_device_memory,
    .record_event = record_event,
    .query_event = query_event,
    .copy = copy,
    .query_copy = query_copy,
};
