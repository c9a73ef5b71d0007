#include "libccl/coll/gpu/fake_ipc.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/array.h"
#include "driver/accel_ipc.h"
#include "libccl/coll/gpu/fake_accel.h"
#include "libccl/reference.h"
#include "reduce/cuda_job.h"
#include "support/random.h"
#include "support/suite.h"

/* An allocation, or an import of one. */
struct mapping {
    struct fake_process *process;
    struct ipc_allocation allocation;
    char *contents;
    struct mapping *origin; /* of an import */
    int import_count;
    LIST_ENTRY(mapping) link;
};

struct work {
    const char *kernel; /* or NULL for a copy, from send[0] to recv[0] */
    struct ipc_grid grid;
    struct cuda_job job;
    STAILQ_ENTRY(work) link;
};

struct ipc_queue {
    struct fake_process *process;
    uint64_t seed;
    STAILQ_HEAD(, work) works;
};

static LIST_HEAD(, mapping) mappings = LIST_HEAD_INITIALIZER(mappings);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct fake_process *current;
static struct accel_runtime runtime;

void fake_ipc_enter(struct fake_process *process)
{
    current = process;
}

static void *pointer_to(uint64_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static int refuse(struct error *error)
{
    return error_set(error, "Fake: the call failed: FAKE_ERROR_IPC");
}

static struct mapping *find(const struct fake_process *process, uint64_t address)
{
    pthread_mutex_lock(&lock);
    struct mapping *each = LIST_FIRST(&mappings);
    while (each &&
           (each->process != process || address - each->allocation.base >= each->allocation.bytes))
        each = LIST_NEXT(each, link);
    pthread_mutex_unlock(&lock);
    return each;
}

static struct mapping *require(const struct fake_process *process, uint64_t address, size_t bytes)
{
    struct mapping *found = find(process, address);

    if (!found || address + bytes > found->allocation.base + found->allocation.bytes) {
        ck_abort_msg("%zu bytes are not all mapped in this process", bytes);
        abort();
    }
    return found;
}

static char *reach(const struct ipc_queue *queue, uint64_t address, size_t bytes)
{
    const struct mapping *mapping = require(queue->process, address, bytes);

    return mapping->contents + (address - mapping->allocation.base);
}

static uint64_t add(struct mapping mapping)
{
    static uint64_t last_id;
    struct mapping *added = malloc(sizeof *added);

    *added = mapping;
    pthread_mutex_lock(&lock);
    added->allocation.id = ++last_id;
    if (added->origin)
        added->origin->import_count++;
    LIST_INSERT_HEAD(&mappings, added, link);
    pthread_mutex_unlock(&lock);
    return mapping.allocation.base;
}

/* Returns its length. */
static size_t remove_mapping(const struct fake_process *process, uint64_t base)
{
    struct mapping *mapping = require(process, base, 1);
    size_t bytes = mapping->allocation.bytes;

    pthread_mutex_lock(&lock);
    int import_count = mapping->import_count;
    if (mapping->origin)
        mapping->origin->import_count--;
    LIST_REMOVE(mapping, link);
    pthread_mutex_unlock(&lock);
    if (import_count > 0)
        ck_abort_msg("%zu bytes are freed while they are imported", bytes);
    free(mapping);
    return bytes;
}

static uint64_t allocate_in(struct fake_process *process, size_t bytes, bool is_exportable)
{
    void *memory = FAKE_RUNTIME.allocate(NULL, bytes, NULL);

    return add((struct mapping){
        process, {0, (uintptr_t)memory, bytes, is_exportable}, fake_accel_peek(memory)});
}

static void *allocate_for_program(struct accel *accel, size_t bytes, struct error *error)
{
    struct fake_process *process = accel->handles.context;
    uint64_t seed = process->allocations++;

    (void)error;
    return pointer_to(allocate_in(process, bytes,
                                  (int)random_below(&seed, 100) >= process->unexportable_percent));
}

static void free_for_program(struct accel *accel, void *memory)
{
    remove_mapping(accel->handles.context, (uintptr_t)memory);
    FAKE_RUNTIME.free(accel, memory);
}

static uint64_t allocate(struct ipc_queue *queue, size_t bytes, struct error *error)
{
    if (queue->process->fault == IPC_FAULT_ALLOCATION) {
        refuse(error);
        return 0;
    }
    queue->process->bounce_bytes += bytes;
    return allocate_in(queue->process, bytes, true);
}

static void free_memory(struct ipc_queue *queue, uint64_t base)
{
    queue->process->bounce_bytes -= remove_mapping(queue->process, base);
    FAKE_RUNTIME.free(NULL, pointer_to(base));
}

static bool find_allocation(struct ipc_queue *queue, uint64_t address,
                            struct ipc_allocation *allocation)
{
    const struct mapping *mapping = find(queue->process, address);

    if (mapping)
        *allocation = mapping->allocation;
    return mapping;
}

static int export(struct ipc_queue *queue, uint64_t base, struct ipc_handle *handle,
                  struct error *error)
{
    const struct mapping *mapping = require(queue->process, base, 1);

    if (queue->process->fault == IPC_FAULT_EXPORT || !mapping->allocation.is_exportable)
        return refuse(error);
    memcpy(handle, &(struct mapping){queue->process, mapping->allocation},
           offsetof(struct mapping, contents));
    return 0;
}

static uint64_t import(struct ipc_queue *queue, const struct ipc_handle *handle,
                       struct error *error)
{
    struct mapping exported;

    memcpy(&exported, handle, offsetof(struct mapping, contents));
    if (queue->process->fault == IPC_FAULT_IMPORT || exported.process == queue->process) {
        refuse(error);
        return 0;
    }

    size_t bytes = exported.allocation.bytes;
    struct mapping *origin = require(exported.process, exported.allocation.base, bytes);
    void *base = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    queue->process->opened++;
    return add(
        (struct mapping){queue->process, {0, (uintptr_t)base, bytes}, origin->contents, origin});
}

static void close_import(struct ipc_queue *queue, uint64_t base)
{
    while (queue->process->holds_closing)
        poll(NULL, 0, 1);
    munmap(pointer_to(base), remove_mapping(queue->process, base));
    queue->process->closed++;
}

static int load_kernels(struct ipc_queue *queue, const char *code, struct error *error)
{
    (void)code;
    return queue->process->fault == IPC_FAULT_KERNELS ? refuse(error) : 0;
}

static int launch(struct ipc_queue *queue, const char *kernel, struct ipc_grid grid, void *argument,
                  struct error *error)
{
    struct work *work = malloc(sizeof *work);

    (void)error;
    *work = (struct work){kernel, grid, *(const struct cuda_job *)argument};
    STAILQ_INSERT_TAIL(&queue->works, work, link);
    queue->process->queued++;
    return 0;
}

static int copy(struct ipc_queue *queue, uint64_t to, uint64_t from, size_t bytes,
                struct error *error)
{
    return launch(queue, NULL, (struct ipc_grid){0},
                  &(struct cuda_job){bytes, .send = {from}, .recv = {to}}, error);
}

static onecclDataType_t type_of(const char *kernel)
{
    static const char *const NAMES[TYPE_COUNT] = {"int8",    "uint8",    "int32",   "uint32",
                                                  "int64",   "uint64",   "float16", "float32",
                                                  "float64", "bfloat16", "int16",   "uint16"};

    for (uint64_t index = 0; index < TYPE_COUNT; index++)
        if (strcmp(kernel + strlen("reduce_"), NAMES[index]) == 0)
            return reference_type(index);
    ck_abort_msg("there is no kernel %s", kernel);
    abort();
}

static void reduce_row(const struct ipc_queue *queue, const struct work *work, int row)
{
    const struct cuda_job *job = &work->job;
    onecclDataType_t type = type_of(work->kernel);
    const char *sources[JOB_MAX_RANKS];
    char *result = malloc(job->bytes);

    for (int rank = 0; rank < job->ranks; rank++)
        sources[rank] =
            reach(queue, job->send[rank] + (size_t)row * job->send_strides[rank], job->bytes);
    reference_reduce(result, sources, job->ranks, job->bytes / element_bytes(type), type,
                     (enum reduce_op)job->op, job->factors, NULL);
    for (int rank = row; rank < (job->scatters ? row + 1 : job->ranks); rank++)
        if (job->recv[rank])
            memcpy(reach(queue, job->recv[rank], job->bytes), result, job->bytes);
    free(result);
}

static void move(const struct ipc_queue *queue, uint64_t to, uint64_t from, size_t bytes)
{
    if (to != from)
        memcpy(reach(queue, to, bytes), reach(queue, from, bytes), bytes);
}

static void copy_row(const struct ipc_queue *queue, const struct cuda_job *job, int row)
{
    int sender = job->gathers ? row : job->root;

    for (int rank = 0; rank < job->ranks; rank++)
        if (job->recv[rank])
            move(queue, job->recv[rank] + (size_t)row * job->recv_strides[rank],
                 job->send[sender] + (job->scatters ? (size_t)rank * job->send_strides[sender] : 0),
                 job->bytes);
}

static void run(const struct ipc_queue *queue, const struct work *work)
{
    const struct cuda_job *job = &work->job;

    fake_accel_fence();
    if (!work->kernel)
        move(queue, job->recv[0], job->send[0], job->bytes);
    else if ((size_t)work->grid.columns * work->grid.threads * JOB_THREAD_BYTES < job->bytes)
        ck_abort_msg("the grid is too small");
    for (int row = 0; work->kernel && row < (int)work->grid.rows; row++)
        if (strcmp(work->kernel, "copy") == 0)
            copy_row(queue, job, row);
        else
            reduce_row(queue, work, row);
    fake_accel_fence();
}

static int is_idle(struct ipc_queue *queue, struct error *error)
{
    bool is_lost = queue->process->fault == IPC_FAULT_LOSS;

    while (!STAILQ_EMPTY(&queue->works)) {
        struct work *work = STAILQ_FIRST(&queue->works);

        if (!is_lost && (queue->process->holds_work || random_below(&queue->seed, 2)))
            return 0;
        if (!is_lost)
            run(queue, work);
        STAILQ_REMOVE_HEAD(&queue->works, link);
        free(work);
    }
    return is_lost ? refuse(error) : 1;
}

static struct ipc_identity identify(const struct accel *accel)
{
    const struct fake_process *process = accel->handles.context;

    return (struct ipc_identity){{process->gpu}, (uintptr_t)process};
}

static struct ipc_queue *open_queue(const struct accel *accel, struct error *error)
{
    struct ipc_queue *queue = malloc(sizeof *queue);

    (void)error;
    *queue = (struct ipc_queue){accel->handles.context, 1, STAILQ_HEAD_INITIALIZER(queue->works)};
    return queue;
}

static void close_queue(struct ipc_queue *queue)
{
    if (!STAILQ_EMPTY(&queue->works))
        ck_abort_msg("a queue is closed with work that nobody has waited for");
    free(queue);
}

static struct accel *open_device(int index, struct error *error)
{
    struct accel *accel = FAKE_RUNTIME.open(index, error);

    accel->runtime = &runtime;
    accel->handles.context = current;
    return accel;
}

static void make_runtime(void)
{
    static const struct accel_ipc IPC = {
        identify, open_queue,   close_queue,  allocate, free_memory, find_allocation, export,
        import,   close_import, load_kernels, launch,   copy,        is_idle};

    runtime = FAKE_RUNTIME;
    runtime.open = open_device;
    runtime.allocate = allocate_for_program;
    runtime.free = free_for_program;
    runtime.ipc = &IPC;
}

const struct accel_runtime *fake_ipc_runtime(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, make_runtime);
    return &runtime;
}
