/* The copies of one direction: an asynchronous immediate command list, and an event for each
 * copy in flight. A hung copy blocks no caller for good: the only wait for the device is a query's,
 * of 0.6 s, after a copy has made no progress for 2 s. Any thread may call these. */
#ifndef DRIVER_ZE_COPY_QUEUE_H
#define DRIVER_ZE_COPY_QUEUE_H

#include "driver/accel.h"
#include "driver/ze/loader.h"

struct copy_queue;

struct copy_queue *copy_queue_create(ze_context_handle_t context, ze_device_handle_t device,
                                     enum accel_direction direction, struct error *error);
/* Accepts NULL. While a copy is in flight the driver's objects must not be destroyed: it then
 * leaves them, and returns false. */
bool copy_queue_destroy(struct copy_queue *queue);

/* As copy() and query_copy() in accel.h. */
int copy_queue_copy(struct copy_queue *queue, void *to, const void *from, size_t bytes,
                    uint64_t *copy_id, struct error *error);
int copy_queue_has_copied(struct copy_queue *queue, uint64_t copy_id, struct error *error);

/* Whether a copy that may be in flight has its source or destination in this range. */
bool copy_queue_uses(struct copy_queue *queue, const void *start, size_t bytes);

#endif
