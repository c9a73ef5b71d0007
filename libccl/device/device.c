#include "device/device.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/mempolicy.h"
#include "base/plural.h"
#include "base/sysfs.h"

enum {
    MIN_PINNED_BYTES = 64 << 10,
    /* A block is not given to a much smaller call, since a large one may come while that runs. */
    MAX_OVERSIZE_FACTOR = 8,
};

static const struct accel_runtime *_Atomic runtime_in_use;

/* They can never be closed. The list keeps them reachable for leak checkers. */
static struct device *_Atomic hung_devices __attribute__((used));

static int find_node(const struct accel *accel)
{
    struct accel_facts facts;
    struct error ignored;

    if (accel->runtime->describe(accel->index, &facts, &ignored) < 0 || !facts.pci[0])
        return -1;
    return (int)sysfs_read_number(FSROOT("/sys/bus/pci/devices/%s/numa_node", facts.pci), "");
}

struct device *device_create(struct accel *accel)
{
    struct device *device = malloc(sizeof *device);

    if (!device) {
        accel->runtime->close(accel);
        return NULL;
    }
    *device =
        (struct device){accel, PTHREAD_MUTEX_INITIALIZER, TAILQ_HEAD_INITIALIZER(device->cache)};
    device->os_node = find_node(accel);
    runtime_in_use = accel->runtime;
    return device;
}

static void free_all(struct device *device, struct pinned_list *list)
{
    for (struct pinned *pinned = TAILQ_FIRST(list), *next; pinned; pinned = next) {
        next = TAILQ_NEXT(pinned, link);
        device_free_pinned(device, pinned);
    }
}

void device_destroy(struct device *device)
{
    if (!device)
        return;
    free_all(device, &device->cache);
    if (device->is_hung) {
        device->next_hung = atomic_exchange(&hung_devices, device);
        return;
    }
    device->accel->runtime->close(device->accel);
    free(device);
}

/* Four sizes for each power of two, so that calls of nearly the same size share a block. */
static size_t size_class(size_t bytes)
{
    size_t step = MIN_PINNED_BYTES;

    while (step < bytes / 8)
        step *= 2;
    return roundup(bytes, step);
}

static struct pinned *take_cached(struct device *device, size_t bytes)
{
    struct pinned *best = NULL;

    pthread_mutex_lock(&device->lock);
    for (struct pinned *each = TAILQ_FIRST(&device->cache); each && !(best && best->bytes == bytes);
         each = TAILQ_NEXT(each, link))
        if (each->bytes >= bytes && each->bytes / MAX_OVERSIZE_FACTOR <= bytes &&
            (!best || each->bytes < best->bytes))
            best = each;
    if (best) {
        TAILQ_REMOVE(&device->cache, best, link);
        device->cached_bytes -= best->bytes;
    }
    pthread_mutex_unlock(&device->lock);
    return best;
}

/* Pinning faults the pages in, so the policy of this moment places them. */
static void *pin_near_device(const struct device *device, size_t bytes, struct error *error)
{
    bool has_set =
        device->os_node >= 0 && mempolicy_is_default() && mempolicy_prefer(device->os_node);
    void *memory = device->accel->runtime->allocate_pinned(device->accel, bytes, error);

    if (has_set)
        mempolicy_reset();
    return memory;
}

struct pinned *device_acquire_pinned(struct device *device, size_t bytes, struct error *error)
{
    struct pinned *pinned = take_cached(device, size_class(bytes));

    if (pinned)
        return pinned;
    pinned = malloc(sizeof *pinned);
    if (!pinned) {
        error_format(error, "out of memory");
        return NULL;
    }
    pinned->bytes = size_class(bytes);
    pinned->memory = pin_near_device(device, pinned->bytes, error);
    if (pinned->memory)
        return pinned;
    error_format_prefix(error, "cannot pin %zu bytes of host memory", pinned->bytes);
    free(pinned);
    return NULL;
}

void device_release_pinned(struct device *device, struct pinned *pinned)
{
    struct pinned_list excess = TAILQ_HEAD_INITIALIZER(excess);

    if (pinned->bytes > DEVICE_CACHE_BYTES) {
        device_free_pinned(device, pinned);
        return;
    }
    pthread_mutex_lock(&device->lock);
    TAILQ_INSERT_HEAD(&device->cache, pinned, link);
    device->cached_bytes += pinned->bytes;
    while (device->cached_bytes > DEVICE_CACHE_BYTES) {
        struct pinned *oldest = TAILQ_LAST(&device->cache, pinned_list);

        TAILQ_REMOVE(&device->cache, oldest, link);
        TAILQ_INSERT_HEAD(&excess, oldest, link);
        device->cached_bytes -= oldest->bytes;
    }
    pthread_mutex_unlock(&device->lock);
    free_all(device, &excess);
}

void device_free_pinned(struct device *device, struct pinned *pinned)
{
    if (!device->is_hung)
        device->accel->runtime->free_pinned(device->accel, pinned->memory);
    free(pinned);
}

void device_leak_pinned(struct device *device, struct pinned *pinned)
{
    device->is_hung = true;
    free(pinned);
}

int device_check_index(int index, struct error *error)
{
    const struct accel_runtime *runtime = runtime_in_use;
    int count = runtime ? runtime->start(error) : -1;

    if (count < 0 || index < count)
        return 0;
    return error_set(error, "there is no device %d: %s shows this process %d device%s", index,
                     runtime->name, count, plural(count));
}
