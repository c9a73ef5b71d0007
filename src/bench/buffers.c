#include "bench/buffers.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"

static int allocate_shared(char **buffer, size_t bytes, struct error *error)
{
    void *memory;

    if (onecclMemAlloc(&memory, bytes) != onecclSuccess)
        return error_set(error, "%s", onecclGetLastError(NULL));
    *buffer = memory;
    return 0;
}

static int allocate_on_device(struct accel *accel, size_t bytes, char **on_device, char **pinned,
                              struct error *error)
{
    *on_device = accel->runtime->allocate(accel, bytes, error);
    if (*on_device)
        *pinned = accel->runtime->allocate_pinned(accel, bytes, error);
    return *pinned ? 0 : -1;
}

int buffers_allocate(struct buffers *buffers, size_t bytes, bool shared,
                     const struct device *device, struct error *error)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * page;
    size_t length = roundup(MAX(bytes, 1), page);

    *buffers = (struct buffers){.shared = shared, .device = device};
    /* The kernel may grant more than it has, and end the job when that is touched. */
    if (2 * length > memory)
        return error_set(error, "two buffers of %zu MiB do not fit this host's %zu MiB of memory",
                         bytes >> 20, memory >> 20);
    if (device)
        return allocate_on_device(device->accel, length, &buffers->device_send, &buffers->send,
                                  error)
                   ?: allocate_on_device(device->accel, length, &buffers->device_recv,
                                         &buffers->recv, error);
    if (shared)
        return allocate_shared(&buffers->send, length, error)
                   ?: allocate_shared(&buffers->recv, length, error);
    buffers->send = aligned_alloc(page, length);
    buffers->recv = aligned_alloc(page, length);
    if (!buffers->send || !buffers->recv)
        return error_errno(error, "cannot allocate two buffers of %zu bytes", bytes);
    return 0;
}

int buffers_register(struct buffers *buffers, size_t bytes, onecclComm_t comm, struct error *error)
{
    char *addresses[] = {buffers->device_send, buffers->device_recv};

    for (size_t i = 0; i < ARRAY_LENGTH(addresses); i++)
        if (onecclCommRegister(comm, addresses[i], bytes, &buffers->registrations[i]) !=
            onecclSuccess)
            return error_set(error, "%s", onecclGetLastError(comm));
    buffers->comm = comm;
    return 0;
}

static void release(char *buffer, bool shared)
{
    if (!shared)
        free(buffer);
    else if (buffer)
        onecclMemFree(buffer);
}

void buffers_free(struct buffers *buffers)
{
    if (buffers->device) {
        struct accel *accel = buffers->device->accel;

        for (size_t i = 0; buffers->comm && i < ARRAY_LENGTH(buffers->registrations); i++)
            onecclCommDeregister(buffers->comm, buffers->registrations[i]);
        accel->runtime->free(accel, buffers->device_send);
        accel->runtime->free(accel, buffers->device_recv);
        accel->runtime->free_pinned(accel, buffers->send);
        accel->runtime->free_pinned(accel, buffers->recv);
        return;
    }
    release(buffers->send, buffers->shared);
    release(buffers->recv, buffers->shared);
}

static struct pattern pattern_of(const struct call *call, unsigned seed)
{
    return (struct pattern){call->type, call->op, call->world.ranks, call->count, seed};
}

int buffers_prepare(const struct buffers *buffers, const struct collective *collective,
                    bool in_place, unsigned seed, struct call *call, struct error *error)
{
    struct pattern pattern = pattern_of(call, seed);
    size_t block_bytes = call->count * type_bytes(call->type);
    int send_blocks = layout_blocks(collective->send, call->world.ranks);
    int recv_blocks = layout_blocks(collective->recv, call->world.ranks);
    char *send = in_place ? buffers->recv : buffers->send;
    char *recv = buffers->recv;

    /* In place, the smaller buffer is this rank's block of the larger. */
    if (in_place && send_blocks < recv_blocks)
        send += (size_t)call->world.rank * block_bytes;
    if (in_place && recv_blocks < send_blocks)
        recv += (size_t)call->world.rank * block_bytes;

    for (int block = 0; block < recv_blocks; block++) {
        struct source source = collective_source(collective, call, block);

        if (source.rank != NO_RANK)
            pattern_poison(&pattern, source, recv + (size_t)block * block_bytes);
    }
    for (int block = 0; block < send_blocks; block++)
        pattern_write(&pattern, (struct source){call->world.rank, block},
                      send + (size_t)block * block_bytes);
    call->send = send;
    call->recv = recv;
    if (!buffers->device)
        return 0;

    char *device_send =
        in_place ? buffers->device_recv + (send - buffers->recv) : buffers->device_send;
    call->send = device_send;
    call->recv = buffers->device_recv + (recv - buffers->recv);
    call->stream = buffers->device->stream;
    return accel_copy_sync(buffers->device->accel, ACCEL_TO_DEVICE, call->recv, recv,
                           (size_t)recv_blocks * block_bytes, error)
               ?: accel_copy_sync(buffers->device->accel, ACCEL_TO_DEVICE, device_send, send,
                                  (size_t)send_blocks * block_bytes, error);
}

int buffers_count_wrong(const struct buffers *buffers, const struct collective *collective,
                        unsigned seed, const struct call *call, int64_t *wrong, struct error *error)
{
    struct pattern pattern = pattern_of(call, seed);
    size_t block_bytes = call->count * type_bytes(call->type);
    int blocks = layout_blocks(collective->recv, call->world.ranks);
    char *recv = call->recv;

    if (buffers->device) {
        recv = buffers->recv + (recv - buffers->device_recv);
        if (accel_copy_sync(buffers->device->accel, ACCEL_TO_HOST, recv, call->recv,
                            (size_t)blocks * block_bytes, error) < 0)
            return -1;
    }
    for (int block = 0; block < blocks; block++) {
        struct source source = collective_source(collective, call, block);

        if (source.rank != NO_RANK)
            *wrong +=
                (int64_t)pattern_count_wrong(&pattern, source, recv + (size_t)block * block_bytes);
    }
    return 0;
}
