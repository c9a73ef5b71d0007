#include "driver/cuda/cuda.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/sysfs.h"
#include "driver/cuda/context.h"
#include "driver/cuda/ipc.h"

enum {
    INLINE_BYTES = 64 << 10
};

/* The thread's own mode is put back when it leaves the outermost context. */
static _Thread_local CUstreamCaptureMode saved_capture_mode;
static _Thread_local int entered_count;

int cuda_enter(CUcontext context, struct error *error)
{
    if (CUDA_CALL(error, cuCtxPushCurrent, context) < 0)
        return -1;
    if (entered_count++ == 0) {
        saved_capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        cuda.cuThreadExchangeStreamCaptureMode(&saved_capture_mode);
    }
    return 0;
}

int cuda_leave(int result)
{
    CUcontext left;

    if (--entered_count == 0)
        cuda.cuThreadExchangeStreamCaptureMode(&saved_capture_mode);
    cuda.cuCtxPopCurrent(&left);
    return result;
}

static void describe_driver(int version, struct accel_facts *facts)
{
    struct sysfs_text module = sysfs_read("/sys/module/nvidia/version", "");

    snprintf(facts->driver_version, sizeof facts->driver_version, "%.19s%sCUDA %d.%d%s",
             module.text, *module.text ? " (" : "", version / 1000, version % 1000 / 10,
             *module.text ? ")" : "");
}

static int describe(int index, struct accel_facts *facts, struct error *error)
{
    CUdevice device;
    size_t bytes;
    int version;

    *facts = (struct accel_facts){0};
    if (cuda_start(error) < 0 || CUDA_CALL(error, cuDeviceGet, &device, index) < 0 ||
        CUDA_CALL(error, cuDeviceGetName, facts->name, sizeof facts->name, device) < 0 ||
        CUDA_CALL(error, cuDeviceTotalMem, &bytes, device) < 0 ||
        CUDA_CALL(error, cuDriverGetVersion, &version) < 0)
        return -1;
    if (cuda.cuDeviceGetPCIBusId(facts->pci, sizeof facts->pci, device) != CUDA_SUCCESS)
        facts->pci[0] = '\0';
    for (char *each = facts->pci; *each; each++)
        *each = (char)tolower((unsigned char)*each);
    facts->memory_bytes = bytes;
    describe_driver(version, facts);
    return 0;
}

int cuda_create_stream(CUstream *stream, struct error *error)
{
    int least, greatest;

    if (CUDA_CALL(error, cuCtxGetStreamPriorityRange, &least, &greatest) < 0)
        return -1;
    return CUDA_CALL(error, cuStreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, greatest);
}

static void destroy_events(struct cuda_events *events, bool owns_stream)
{
    if (owns_stream && events->stream) {
        cuda.cuStreamSynchronize(events->stream);
        cuda.cuStreamDestroy(events->stream);
    }
    cuda_events_destroy(events);
}

static void close_device(struct accel *accel)
{
    struct cuda_accel *self = cuda_accel_of(accel);
    struct error ignored;

    if (!self)
        return;

    bool has_entered = self->context && cuda_enter(self->context, &ignored) == 0;
    destroy_events(&self->program, self->owns_stream);
    for (size_t i = 0; i < ARRAY_LENGTH(self->copies); i++)
        destroy_events(&self->copies[i], true);
    if (has_entered)
        cuda_leave(0);
    if (self->retains_context)
        cuda.cuDevicePrimaryCtxRelease(accel->index);
    free(self);
}

static struct cuda_accel *create(CUstream stream, struct error *error)
{
    if (cuda_start(error) < 0)
        return NULL;

    struct cuda_accel *self = calloc(1, sizeof *self);
    if (!self) {
        error_format(error, "CUDA: out of memory");
        return NULL;
    }
    self->accel.runtime = &CUDA_RUNTIME;
    cuda_events_init(&self->program, stream);
    for (size_t i = 0; i < ARRAY_LENGTH(self->copies); i++)
        cuda_events_init(&self->copies[i], NULL);
    return self;
}

/* The context that the CUDA runtime uses too. */
static int take_primary_context(struct cuda_accel *self, int index, struct error *error)
{
    if (CUDA_CALL(error, cuDeviceGet, &self->accel.index, index) < 0 ||
        CUDA_CALL(error, cuDevicePrimaryCtxRetain, &self->context, self->accel.index) < 0)
        return -1;
    self->retains_context = true;
    return 0;
}

static int create_streams(struct cuda_accel *self, struct error *error)
{
    if (cuda_enter(self->context, error) < 0)
        return -1;

    bool has_failed = CUDA_CALL(error, cuCtxGetDevice, &self->accel.index) < 0 ||
                      CUDA_CALL(error, cuDeviceGetUuid, &self->uuid, self->accel.index) < 0 ||
                      cuda_create_stream(&self->copies[ACCEL_TO_HOST].stream, error) < 0 ||
                      cuda_create_stream(&self->copies[ACCEL_TO_DEVICE].stream, error) < 0 ||
                      (self->owns_stream && cuda_create_stream(&self->program.stream, error) < 0);
    self->accel.handles.stream = self->program.stream;
    return cuda_leave(has_failed ? -1 : 0);
}

static struct accel *open_device(int index, struct error *error)
{
    struct cuda_accel *self = create(NULL, error);

    if (!self)
        return NULL;
    self->owns_stream = true;
    if (take_primary_context(self, index, error) == 0 && create_streams(self, error) == 0)
        return &self->accel;
    close_device(&self->accel);
    return NULL;
}

/* Each context has default streams of its own, and the work on one does not wait for another's. */
static int find_context(struct cuda_accel *self, struct error *error)
{
    CUresult result = cuda.cuStreamGetCtx(self->program.stream, &self->context);

    if (result == CUDA_ERROR_INVALID_CONTEXT)
        return error_set(error, "CUDA: a default stream belongs to the current context, and this "
                                "thread has none\n"
                                "call cudaSetDevice in this thread first (before CUDA 12, also "
                                "cudaFree(0)), or pass a stream that you have created");
    return cuda_check(result, "cuStreamGetCtx", error);
}

static struct accel *adopt(struct accel_handles handles, struct error *error)
{
    struct cuda_accel *self = create(handles.stream, error);

    if (!self)
        return NULL;
    if (find_context(self, error) == 0 && create_streams(self, error) == 0)
        return &self->accel;
    close_device(&self->accel);
    return NULL;
}

static void *allocate(struct accel *accel, size_t bytes, struct error *error)
{
    CUdeviceptr memory;

    if (cuda_enter(cuda_accel_of(accel)->context, error) < 0 ||
        cuda_leave(CUDA_CALL(error, cuMemAlloc, &memory, MAX(bytes, (size_t)1))) < 0)
        return NULL;
    return (void *)memory; /* NOLINT(performance-no-int-to-ptr) */
}

static void free_memory(struct accel *accel, void *memory)
{
    struct error ignored;

    if (memory && cuda_enter(cuda_accel_of(accel)->context, &ignored) == 0)
        cuda_leave((int)cuda.cuMemFree((CUdeviceptr)memory));
}

static void *allocate_pinned(struct accel *accel, size_t bytes, struct error *error)
{
    void *memory;

    if (cuda_enter(cuda_accel_of(accel)->context, error) < 0)
        return NULL;

    CUresult result = cuda.cuMemHostAlloc(&memory, MAX(bytes, (size_t)1), CU_MEMHOSTALLOC_PORTABLE);
    return cuda_leave(cuda_check(result, "cuMemHostAlloc", error)) < 0 ? NULL : memory;
}

static void free_pinned(struct accel *accel, void *memory)
{
    struct error ignored;

    if (memory && cuda_enter(cuda_accel_of(accel)->context, &ignored) == 0)
        cuda_leave((int)cuda.cuMemFreeHost(memory));
}

/* The host could read managed memory, but that would migrate its pages off the device. */
static int is_device_memory(struct accel *accel, const void *address, struct error *error)
{
    unsigned type = 0, is_managed = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                   CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void *values[] = {&type, &is_managed};

    if (!address)
        return 0;
    if (cuda_enter(cuda_accel_of(accel)->context, error) < 0 ||
        cuda_leave(CUDA_CALL(error, cuPointerGetAttributes, ARRAY_LENGTH(names), names, values,
                             (CUdeviceptr)address)) < 0)
        return -1;
    return type == CU_MEMORYTYPE_DEVICE || is_managed;
}

/* An event is work for the GPU, for which a process may wait for a time slice. An idle stream needs
 * none. */
static int record_program_event(struct cuda_events *program, uint64_t *number, struct error *error)
{
    CUstreamCaptureStatus capture;

    if (CUDA_CALL(error, cuStreamIsCapturing, program->stream, &capture) < 0)
        return -1;
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
        error_format(error, "CUDA: the stream is being captured into a graph\n"
                            "call collectives between graphs: they need the host");
        error->kind = ERROR_GPU_CAPTURING;
        return -1;
    }

    CUresult result = cuda.cuStreamQuery(program->stream);
    if (result == CUDA_ERROR_NOT_READY)
        return cuda_events_record(program, number, error);
    *number = 0;
    return cuda_check(result, "cuStreamQuery", error);
}

static int record_event(struct accel *accel, uint64_t *number, struct error *error)
{
    struct cuda_accel *self = cuda_accel_of(accel);

    if (cuda_enter(self->context, error) < 0)
        return -1;
    return cuda_leave(record_program_event(&self->program, number, error));
}

static int query(struct accel *accel, struct cuda_events *events, uint64_t number,
                 struct error *error)
{
    if (number == 0)
        return 1;
    if (cuda_enter(cuda_accel_of(accel)->context, error) < 0)
        return -1;
    return cuda_leave(cuda_events_query(events, number, error));
}

static int query_event(struct accel *accel, uint64_t number, struct error *error)
{
    return query(accel, &cuda_accel_of(accel)->program, number, error);
}

static int copy_two_rows(CUdeviceptr to, CUdeviceptr from, size_t row_bytes, CUstream stream,
                         struct error *error)
{
    CUDA_MEMCPY2D rows = {
        .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
        .srcDevice = from,
        .srcPitch = row_bytes,
        .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
        .dstDevice = to,
        .dstPitch = row_bytes,
        .WidthInBytes = row_bytes,
        .Height = 2,
    };

    return CUDA_CALL(error, cuMemcpy2DAsync, &rows, stream);
}

/* Processes that share a GPU wait for a time slice, some 200 us, with a plain copy to the device of
 * less than INLINE_BYTES. They do not with a larger one, nor with one of two rows. */
static int begin_copy(enum accel_direction direction, CUdeviceptr to, CUdeviceptr from,
                      size_t bytes, CUstream stream, struct error *error)
{
    if (direction == ACCEL_TO_HOST || bytes < 2 || bytes >= INLINE_BYTES)
        return CUDA_CALL(error, cuMemcpyAsync, to, from, bytes, stream);
    if (copy_two_rows(to, from, bytes / 2, stream, error) < 0)
        return -1;
    return bytes % 2 ? copy_two_rows(to + bytes - 2, from + bytes - 2, 1, stream, error) : 0;
}

static int copy(struct accel *accel, enum accel_direction direction, void *to, const void *from,
                size_t bytes, uint64_t *copy_id, struct error *error)
{
    struct cuda_accel *self = cuda_accel_of(accel);
    struct cuda_events *copies = &self->copies[direction];

    if (cuda_enter(self->context, error) < 0)
        return -1;

    int status =
        begin_copy(direction, (CUdeviceptr)to, (CUdeviceptr)from, bytes, copies->stream, error);
    if (status == 0 && cuda_events_record(copies, copy_id, error) == 0)
        return cuda_leave(0);
    /* Without an id the caller cannot wait for it. */
    cuda.cuStreamSynchronize(copies->stream);
    return cuda_leave(-1);
}

static int query_copy(struct accel *accel, enum accel_direction direction, uint64_t copy_id,
                      struct error *error)
{
    return query(accel, &cuda_accel_of(accel)->copies[direction], copy_id, error);
}

const struct accel_runtime CUDA_RUNTIME = {
    .name = "CUDA",
    .load = cuda_load,
    .start = cuda_start,
    .describe = describe,
    .adopt = adopt,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .allocate_pinned = allocate_pinned,
    .free_pinned = free_pinned,
    .is_device_memory = is_device_memory,
    .record_event = record_event,
    .query_event = query_event,
    .copy = copy,
    .query_copy = query_copy,
    .ipc = &CUDA_IPC,
};
