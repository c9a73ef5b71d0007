/* The memory that a collective's transfers name: the caller's two buffers and the scratch memory.
 * Each is registered at most once, by the first transfer that needs it, until the call ends. */
#ifndef COLL_INTER_CALL_BUFFERS_H
#define COLL_INTER_CALL_BUFFERS_H

#include "coll/core/op.h"

/* The buffer that holds this range, or NULL. */
struct call_buffer *call_buffers_find(const struct op *op, const char *data, size_t bytes);

/* At the end of a collective for which host_map->has_buffers is set. */
void call_buffers_release(struct host_map *host_map);

#endif
