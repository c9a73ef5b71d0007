/* Immediate command lists, events and copies. A copy that has not ended is held by its event. */
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "level_zero/driver.h"

#define HANG_CHECK_NS (500 * NS_PER_MS)

struct _ze_command_list_handle_t {
    struct object object;
    ze_context_handle_t context;
    ze_device_handle_t device;
    bool is_synchronous;
    atomic_bool is_entered;
    int copy_count;
};

struct _ze_event_pool_handle_t {
    struct object object;
    ze_context_handle_t context;
    uint32_t count;
    int event_count;
    bool is_taken[];
};

struct copy {
    ze_command_list_handle_t list;
    void *to;
    const void *from;
    size_t bytes;
    ze_event_handle_t after; /* or NULL */
    bool is_doomed;          /* it began after a fault, and never ends */
    bool was_asked_after;
};

struct _ze_event_handle_t {
    struct object object;
    ze_event_pool_handle_t pool;
    uint32_t index;
    bool reaches_host, is_signalled;
    int waiter_count;
    struct copy copy; /* if it has a list */
    ze_event_handle_t next_busy;
};

static ze_event_handle_t busy_events;

bool commands_use(const void *start, size_t bytes)
{
    for (ze_event_handle_t event = busy_events; event; event = event->next_busy) {
        if ((uintptr_t)event->copy.to - (uintptr_t)start < bytes ||
            (uintptr_t)event->copy.from - (uintptr_t)start < bytes)
            return true;
    }
    return false;
}

static void move_bytes(const struct copy *copy)
{
    ze_command_list_handle_t list = copy->list;

    memcpy(memory_reach(list->context, list->device, copy->to, copy->bytes),
           memory_reach(list->context, list->device, copy->from, copy->bytes), copy->bytes);
}

/* Ends the event's copy if it can, and those that it waits for, but no other. */
static void finish(ze_event_handle_t event)
{
    struct copy *copy = &event->copy;
    ze_event_handle_t *link = &busy_events;

    if (!copy->list || copy->is_doomed)
        return;
    if (copy->after) {
        finish(copy->after);
        if (!copy->after->is_signalled)
            return;
        copy->after->waiter_count--;
    }
    move_bytes(copy);
    copy->list->copy_count--;
    *copy = (struct copy){0};
    event->is_signalled = true;
    while (*link != event)
        link = &(*link)->next_busy;
    *link = event->next_busy;
}

/* It never reports a lost device. */
static ze_result_t query_event(ze_event_handle_t event)
{
    demand_handle(event, EVENT);
    lock();

    struct copy copy = event->copy;
    event->copy.was_asked_after = copy.list != NULL;
    if (copy.was_asked_after)
        finish(event);

    ze_result_t result = event->is_signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
    unlock();
    return result;
}

static bool is_on_lost_device(ze_event_handle_t event)
{
    lock();
    bool answer = event->copy.list && is_lost(event->copy.list->device->card);
    unlock();
    return answer;
}

/* Only a call that has itself waited for HANG_CHECK_NS reports a lost device. */
static ze_result_t synchronize_event(ze_event_handle_t event, uint64_t timeout_ns)
{
    int64_t start = clock_now_ns();

    while (query_event(event) == ZE_RESULT_NOT_READY) {
        int64_t waited = clock_now_ns() - start;

        if (waited >= HANG_CHECK_NS && is_on_lost_device(event))
            return ZE_RESULT_ERROR_DEVICE_LOST;
        if ((uint64_t)waited >= timeout_ns)
            return ZE_RESULT_NOT_READY;
        usleep(1000);
    }
    return ZE_RESULT_SUCCESS;
}

static void hold(ze_event_handle_t event, const struct copy *copy)
{
    demand_handle(event, EVENT);
    demand(event->pool->context == copy->list->context, "an event is of its list's context");
    demand(!event->is_signalled && !event->copy.list, "an event is reset before it is used again");
    demand(event->reaches_host, "a copy's event has the host's scope");
    if (copy->after) {
        demand_handle(copy->after, EVENT);
        copy->after->waiter_count++;
    }
    copy->list->copy_count++;
    event->copy = *copy;
    event->next_busy = busy_events;
    busy_events = event;
}

static ze_result_t append_copy(ze_command_list_handle_t list, void *to, const void *from,
                               size_t bytes, ze_event_handle_t event, uint32_t wait_count,
                               ze_event_handle_t *waits)
{
    demand_handle(list, LIST);
    demand(to && from, "a copy's addresses are not NULL");
    if (wait_count > 1 || list->is_synchronous == (event != NULL))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    demand(!atomic_exchange(&list->is_entered, true), "a list is used by one thread at a time");

    int card = list->device->card;
    ze_result_t result = fault_at(AT_COPY, card);
    const struct copy copy = {
        list, to, from, bytes, wait_count ? *waits : NULL, is_lost(card) || is_stalled(card),
    };

    while (list->is_synchronous && is_stalled(card))
        pause();
    if (list->is_synchronous && is_lost(card))
        result = ZE_RESULT_ERROR_DEVICE_LOST;
    lock();
    if (result == ZE_RESULT_SUCCESS && list->is_synchronous)
        move_bytes(&copy);
    else if (result == ZE_RESULT_SUCCESS)
        hold(event, &copy);
    unlock();
    list->is_entered = false;
    return result;
}

static ze_result_t create_list(ze_context_handle_t context, ze_device_handle_t device,
                               const ze_command_queue_desc_t *queue, ze_command_list_handle_t *list)
{
    demand_handle(context, CONTEXT);
    demand_handle(device, DEVICE);
    demand_type(queue, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    demand(device->driver == context->driver, "a device is of its context's driver");
    demand(queue->index < queues_in_group(queue->ordinal), "a list's engine exists");
    if (is_lost(device->card))
        return ZE_RESULT_ERROR_DEVICE_LOST;
    *list = object_create(LIST, sizeof **list);
    (*list)->context = context;
    (*list)->device = device;
    (*list)->is_synchronous = queue->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    context->child_count++;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_list(ze_command_list_handle_t list)
{
    demand_handle(list, LIST);
    demand(list->copy_count == 0 && !list->is_entered, "a list outlives its copies");
    list->context->child_count--;
    list->object.kind = DESTROYED;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_pool(ze_context_handle_t context, const ze_event_pool_desc_t *wanted,
                               uint32_t device_count, ze_device_handle_t *devices,
                               ze_event_pool_handle_t *pool)
{
    demand_handle(context, CONTEXT);
    demand_type(wanted, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
    demand(wanted->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE, "the host can see a pool's events");
    for (uint32_t i = 0; i < device_count; i++)
        demand_handle(devices[i], DEVICE);
    *pool = object_create(POOL, sizeof **pool + wanted->count * sizeof(bool));
    (*pool)->context = context;
    (*pool)->count = wanted->count;
    context->child_count++;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_pool(ze_event_pool_handle_t pool)
{
    demand_handle(pool, POOL);
    demand(pool->event_count == 0, "a pool outlives its events");
    pool->context->child_count--;
    pool->object.kind = DESTROYED;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_event(ze_event_pool_handle_t pool, const ze_event_desc_t *wanted,
                                ze_event_handle_t *event)
{
    demand_handle(pool, POOL);
    demand_type(wanted, ZE_STRUCTURE_TYPE_EVENT_DESC);
    demand(wanted->index < pool->count && !pool->is_taken[wanted->index],
           "an event has a place of its own in its pool");
    *event = object_create(EVENT, sizeof **event);
    (*event)->pool = pool;
    (*event)->index = wanted->index;
    (*event)->reaches_host = wanted->signal & ZE_EVENT_SCOPE_FLAG_HOST;
    pool->is_taken[wanted->index] = true;
    pool->event_count++;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t reset_event(ze_event_handle_t event)
{
    demand_handle(event, EVENT);
    lock();
    demand(!event->copy.list && event->waiter_count == 0,
           "an event is not reset or destroyed while a copy signals it or waits on it");
    event->is_signalled = false;
    unlock();
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_event(ze_event_handle_t event)
{
    reset_event(event);
    event->pool->is_taken[event->index] = false;
    event->pool->event_count--;
    event->object.kind = DESTROYED;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version,
                                          ze_command_list_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnCreateImmediate = create_list;
    pDdiTable->pfnDestroy = destroy_list;
    pDdiTable->pfnAppendMemoryCopy = append_copy;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t version,
                                        ze_event_pool_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnCreate = create_pool;
    pDdiTable->pfnDestroy = destroy_pool;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t version, ze_event_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnCreate = create_event;
    pDdiTable->pfnDestroy = destroy_event;
    pDdiTable->pfnQueryStatus = query_event;
    pDdiTable->pfnHostSynchronize = synchronize_event;
    pDdiTable->pfnHostReset = reset_event;
    return ZE_RESULT_SUCCESS;
}
