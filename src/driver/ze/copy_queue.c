#include "driver/ze/copy_queue.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"

enum {
    POOL_EVENTS = 32,
    STATUS_PERIOD_MS = 100,
    WAIT_PERIOD_MS = 2000,
    WAIT_MS = 600,
};

struct copy {
    struct copy *next;
    ze_event_handle_t event;
    uintptr_t to, from;
};

struct pool {
    struct pool *next;
    ze_event_pool_handle_t handle;
    uint32_t used;
    struct copy copies[POOL_EVENTS];
};

struct copy_queue {
    ze_context_handle_t context;
    ze_device_handle_t device;
    pthread_mutex_t lock; /* a command list takes one thread at a time */
    ze_command_list_handle_t list;
    struct pool *pools;

    uint64_t issued, completed;
    struct copy *oldest, *newest; /* in flight, if oldest is not NULL */
    struct copy *last_completed;  /* its event is kept, as the next copy may still wait on it */
    struct copy *spare;

    int64_t next_status_ns, next_wait_ns; /* 0 until a query finds the oldest copy in flight */
    const char *failed_call;              /* that reported the device's loss, or NULL */
    ze_result_t failure;
};

/* A group that only copies leaves the compute engines to the program. Where it has several
 * engines, each direction gets its own. */
static int choose_engine(ze_device_handle_t device, enum accel_direction direction,
                         ze_command_queue_desc_t *queue, struct error *error)
{
    uint32_t count = 0;
    int best = 0;

    if (LEVEL_ZERO_CALL(error, zeDeviceGetCommandQueueGroupProperties, device, &count, NULL) < 0)
        return -1;

    ze_command_queue_group_properties_t *groups = calloc(count + 1, sizeof *groups);
    if (!groups)
        return error_no_memory(error);
    for (uint32_t i = 0; i < count; i++)
        groups[i].stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES;

    int status =
        LEVEL_ZERO_CALL(error, zeDeviceGetCommandQueueGroupProperties, device, &count, groups);
    for (uint32_t i = 0; status == 0 && i < count; i++) {
        bool copies = groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        int score = groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE ? 1 : 2;

        if (copies && groups[i].numQueues > 0 && score > best) {
            best = score;
            queue->ordinal = i;
            queue->index = (uint32_t)direction % groups[i].numQueues;
        }
    }
    free(groups);
    if (status == 0 && best == 0)
        return error_set(error, "Level Zero: the device has no engine that can copy");
    return status;
}

struct copy_queue *copy_queue_create(ze_context_handle_t context, ze_device_handle_t device,
                                     enum accel_direction direction, struct error *error)
{
    ze_command_queue_desc_t engine = {
        .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        .priority = ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
    };
    struct copy_queue *queue = calloc(1, sizeof *queue);

    if (!queue) {
        error_no_memory(error);
        return NULL;
    }
    if (choose_engine(device, direction, &engine, error) < 0 ||
        LEVEL_ZERO_CALL(error, zeCommandListCreateImmediate, context, device, &engine,
                        &queue->list) < 0) {
        free(queue);
        return NULL;
    }
    queue->context = context;
    queue->device = device;
    pthread_mutex_init(&queue->lock, NULL);
    return queue;
}

static void put_spare(struct copy_queue *queue, struct copy *copy)
{
    copy->next = queue->spare;
    queue->spare = copy;
}

/* Retires the copies that have completed, up to that id. */
static int retire(struct copy_queue *queue, uint64_t copy_id, struct error *error)
{
    while (queue->oldest && queue->completed < copy_id) {
        struct copy *copy = queue->oldest;
        ze_result_t result = level_zero.zeEventQueryStatus(copy->event);

        if (result == ZE_RESULT_NOT_READY)
            return 0;
        if (level_zero_check("zeEventQueryStatus", result, error) < 0)
            return -1;
        queue->oldest = copy->next;
        queue->completed++;
        queue->next_status_ns = 0;
        if (queue->last_completed)
            put_spare(queue, queue->last_completed);
        queue->last_completed = copy;
    }
    return 1;
}

static void note_result(struct copy_queue *queue, const char *call, ze_result_t result)
{
    if (result == ZE_RESULT_SUCCESS || result == ZE_RESULT_NOT_READY ||
        result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
        return;
    queue->failed_call = call;
    queue->failure = result;
}

/* For a copy in flight. After a reset Intel's driver reports its event as not ready for ever. It
 * asks the kernel only in zeDeviceGetStatus, since July 2023, and in a wait that has lasted 0.5 s.
 */
static void look_for_loss(struct copy_queue *queue)
{
    int64_t now = clock_now_ns();

    if (queue->next_status_ns == 0) {
        queue->next_status_ns = now + STATUS_PERIOD_MS * NS_PER_MS;
        queue->next_wait_ns = now + WAIT_PERIOD_MS * NS_PER_MS;
    } else if (now >= queue->next_status_ns) {
        note_result(queue, "zeDeviceGetStatus", level_zero.zeDeviceGetStatus(queue->device));
        queue->next_status_ns = now + STATUS_PERIOD_MS * NS_PER_MS;
    }
    if (!queue->failed_call && now >= queue->next_wait_ns) {
        note_result(queue, "zeEventHostSynchronize",
                    level_zero.zeEventHostSynchronize(queue->oldest->event, WAIT_MS * NS_PER_MS));
        queue->next_wait_ns = clock_now_ns() + WAIT_PERIOD_MS * NS_PER_MS;
    }
}

static int check_not_lost(const struct copy_queue *queue, struct error *error)
{
    return queue->failed_call ? level_zero_check(queue->failed_call, queue->failure, error) : 0;
}

bool copy_queue_destroy(struct copy_queue *queue)
{
    struct error ignored;

    if (!queue)
        return true;

    bool is_idle = retire(queue, queue->issued, &ignored) == 1;
    if (is_idle)
        level_zero.zeCommandListDestroy(queue->list);
    while (queue->pools) {
        struct pool *pool = queue->pools;

        for (uint32_t i = 0; is_idle && i < pool->used; i++)
            level_zero.zeEventDestroy(pool->copies[i].event);
        if (is_idle)
            level_zero.zeEventPoolDestroy(pool->handle);
        queue->pools = pool->next;
        free(pool);
    }
    pthread_mutex_destroy(&queue->lock);
    free(queue);
    return is_idle;
}

static int add_pool(struct copy_queue *queue, struct error *error)
{
    const ze_event_pool_desc_t wanted = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
        .flags = ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
        .count = POOL_EVENTS,
    };
    struct pool *pool = calloc(1, sizeof *pool);

    if (!pool)
        return error_no_memory(error);
    if (LEVEL_ZERO_CALL(error, zeEventPoolCreate, queue->context, &wanted, 1, &queue->device,
                        &pool->handle) < 0) {
        free(pool);
        return -1;
    }
    pool->next = queue->pools;
    queue->pools = pool;
    return 0;
}

/* Leaves a copy whose event is not signalled first among the spares. */
static int prepare_spare(struct copy_queue *queue, struct error *error)
{
    if (!queue->spare && retire(queue, queue->issued, error) < 0)
        return -1;
    if (queue->spare)
        return LEVEL_ZERO_CALL(error, zeEventHostReset, queue->spare->event);
    if ((!queue->pools || queue->pools->used == POOL_EVENTS) && add_pool(queue, error) < 0)
        return -1;

    struct pool *pool = queue->pools;
    /* The host's scope is the widest: what was copied is then seen by the host and every device. */
    const ze_event_desc_t wanted = {
        .stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
        .index = pool->used,
        .signal = ZE_EVENT_SCOPE_FLAG_HOST,
        .wait = ZE_EVENT_SCOPE_FLAG_HOST,
    };
    if (LEVEL_ZERO_CALL(error, zeEventCreate, pool->handle, &wanted,
                        &pool->copies[pool->used].event) < 0)
        return -1;
    put_spare(queue, &pool->copies[pool->used++]);
    return 0;
}

static int append(struct copy_queue *queue, void *to, const void *from, size_t bytes,
                  struct error *error)
{
    if (check_not_lost(queue, error) < 0 || prepare_spare(queue, error) < 0)
        return -1;

    /* A list's commands begin in order, but may end in any unless each waits for the one before. */
    struct copy *copy = queue->spare;
    ze_event_handle_t *before = queue->oldest ? &queue->newest->event : NULL;
    if (LEVEL_ZERO_CALL(error, zeCommandListAppendMemoryCopy, queue->list, to, from, bytes,
                        copy->event, before ? 1 : 0, before) < 0)
        return -1;

    queue->spare = copy->next;
    *copy = (struct copy){.event = copy->event, .to = (uintptr_t)to, .from = (uintptr_t)from};
    if (queue->oldest)
        queue->newest->next = copy;
    else
        queue->oldest = copy;
    queue->newest = copy;
    queue->issued++;
    return 0;
}

int copy_queue_copy(struct copy_queue *queue, void *to, const void *from, size_t bytes,
                    uint64_t *copy_id, struct error *error)
{
    pthread_mutex_lock(&queue->lock);
    int status = bytes > 0 ? append(queue, to, from, bytes, error) : 0;
    *copy_id = queue->issued;
    pthread_mutex_unlock(&queue->lock);
    return status;
}

int copy_queue_has_copied(struct copy_queue *queue, uint64_t copy_id, struct error *error)
{
    pthread_mutex_lock(&queue->lock);
    int status = retire(queue, copy_id, error);
    if (status == 0 && !queue->failed_call)
        look_for_loss(queue);
    if (status == 0)
        status = check_not_lost(queue, error);
    pthread_mutex_unlock(&queue->lock);
    return status;
}

bool copy_queue_uses(struct copy_queue *queue, const void *start, size_t bytes)
{
    struct error ignored;
    bool uses = false;

    pthread_mutex_lock(&queue->lock);
    retire(queue, queue->issued, &ignored);
    for (const struct copy *copy = queue->oldest; copy && !uses; copy = copy->next)
        uses = copy->to - (uintptr_t)start < bytes || copy->from - (uintptr_t)start < bytes;
    pthread_mutex_unlock(&queue->lock);
    return uses;
}
