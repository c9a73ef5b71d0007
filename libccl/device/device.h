/* The device behind a stream, with the pinned memory that its calls reuse. Pinning is slow, so
 * memory is kept between calls, up to a limit. Any thread may call these. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include <pthread.h>
#include <sys/queue.h>

#include "driver/accel.h"

enum {
    DEVICE_KEPT_BYTES = 256 << 20
};

struct pinned {
    char *memory;
    size_t bytes;
    TAILQ_ENTRY(pinned) link;
};

struct device {
    struct accel *accel;
    pthread_mutex_t lock;
    TAILQ_HEAD(pinned_list, pinned) spares; /* the last to come back is first */
    size_t spare_bytes;
    bool is_stuck; /* a copy has never ended, so freeing anything might block for ever */
    struct device *next_stuck;
};

/* Takes the accel over, also when it returns NULL for want of memory. */
struct device *device_create(struct accel *accel);

/* All that was borrowed must be back. Takes NULL. */
void device_destroy(struct device *device);

/* At least that many bytes, with any contents. One of the three below gives it back. */
struct pinned *device_borrow(struct device *device, size_t bytes, struct error *error);

void device_keep(struct device *device, struct pinned *pinned);

/* After a copy that has failed, of which nobody knows how far it got. */
void device_discard(struct device *device, struct pinned *pinned);

/* While a copy that hangs may still use it. It stays mapped until the process ends. */
void device_abandon(struct device *device, struct pinned *pinned);

/* Fails if the runtime of the last device stream has no such device. Before the first such stream
 * any index passes, since starting a driver only to ask would break a program that forks. */
int device_check_index(int index, struct error *error);

#endif
