/* The device of a stream, with a bounded cache of pinned host memory, since pinning is slow.
 * Thread-safe. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include <pthread.h>
#include <sys/queue.h>

#include "driver/accel.h"

enum {
    DEVICE_CACHE_BYTES = 256 << 20
};

struct pinned {
    char *memory;
    size_t bytes;
    TAILQ_ENTRY(pinned) link;
};

struct device {
    struct accel *accel;
    pthread_mutex_t lock;
    TAILQ_HEAD(pinned_list, pinned) cache; /* most recently released first */
    size_t cached_bytes;
    int os_node;          /* the NUMA node of its bus, or -1 */
    _Atomic bool is_hung; /* a copy hangs, so freeing anything might block forever */
    struct device *next_hung;
};

/* Takes ownership of the accel, even when it returns NULL for lack of memory. */
struct device *device_create(struct accel *accel);

/* All acquired memory must have been returned. Accepts NULL. */
void device_destroy(struct device *device);

/* At least that many bytes, with any contents. They are on the device's NUMA node, unless that is
 * full or the thread has a memory policy. Return it with one of the three below. */
struct pinned *device_acquire_pinned(struct device *device, size_t bytes, struct error *error);

/* Into the cache. */
void device_release_pinned(struct device *device, struct pinned *pinned);

/* Bypasses the cache, after a failed copy whose progress is unknown. */
void device_free_pinned(struct device *device, struct pinned *pinned);

/* While a copy that hangs may still use it. It stays mapped until the process ends. */
void device_leak_pinned(struct device *device, struct pinned *pinned);

/* Fails if the runtime of the last device stream has no such device. Before the first such stream
 * any index passes, since starting a driver only to ask would break a program that forks. */
int device_check_index(int index, struct error *error);

#endif
