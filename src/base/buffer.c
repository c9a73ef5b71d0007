#include "base/buffer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    MIN_CAPACITY = 256
};

char *buffer_reserve(struct buffer *buffer, size_t bytes)
{
    if (bytes > SIZE_MAX / 4 - buffer->bytes)
        return NULL;

    size_t needed = buffer->bytes + bytes;
    if (buffer->storage) {
        if ((size_t)(buffer->data - buffer->storage) + needed <= buffer->capacity)
            return buffer->data + buffer->bytes;
        memmove(buffer->storage, buffer->data, buffer->bytes);
        buffer->data = buffer->storage;
    }
    /* Room for as many bytes again as were moved keeps the cost of moving linear. */
    size_t capacity = MAX(needed + buffer->bytes, (size_t)MIN_CAPACITY);
    if (!buffer->storage || capacity > buffer->capacity) {
        char *storage = realloc(buffer->storage, capacity);

        if (!storage)
            return NULL;
        buffer->data = buffer->storage = storage;
        buffer->capacity = capacity;
    }
    return buffer->data + buffer->bytes;
}

int buffer_append(struct buffer *buffer, const void *data, size_t bytes)
{
    if (bytes == 0)
        return 0;

    char *room = buffer_reserve(buffer, bytes);
    if (!room)
        return -1;
    memcpy(room, data, bytes);
    buffer->bytes += bytes;
    return 0;
}

void buffer_consume(struct buffer *buffer, size_t bytes)
{
    buffer->bytes -= bytes;
    buffer->data = buffer->bytes ? buffer->data + bytes : buffer->storage;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->storage);
    *buffer = (struct buffer){0};
}
