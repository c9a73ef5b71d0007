/* The interface to a vendor's GPU runtime, for libccl, ccl-info and ccl-bench. The runtimes are
 * listed in driver/gpu/runtimes.h, and each is loaded on first use.
 *
 * An error begins with the runtime's name, names the vendor's call and result, as in "CUDA:
 * cuMemAlloc failed: CUDA_ERROR_OUT_OF_MEMORY", and has a kind and a remedy where they are
 * known. */
#ifndef DRIVER_ACCEL_H
#define DRIVER_ACCEL_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct accel_facts {
    char name[256];
    char pci[20]; /* "0000:3b:00.0", or empty */
    char driver_version[48];
    uint64_t memory_bytes;
    int tile_count; /* 0 where it is not made of tiles */
};

/* A runtime's native objects, of which it uses those that its header names. */
struct accel_handles {
    void *stream, *context, *device;
};

/* A device in a context: the program's, or one of our own. A runtime embeds this in its own. */
struct accel {
    const struct accel_runtime *runtime;
    int index;                    /* as the runtime numbers the devices that this process sees */
    struct accel_handles handles; /* those that were adopted, or that open() made */
};

enum accel_direction {
    ACCEL_TO_HOST,
    ACCEL_TO_DEVICE,
};

/* Any thread may call these. None changes what the program sees, such as its current context. */
struct accel_runtime {
    const char *name;

    /* Loads the vendor's library. Like start(), it is idempotent. */
    int (*load)(struct error *error);
    /* Loads, and initializes the driver. Returns the number of devices, which is at least 1. */
    int (*start)(struct error *error);
    int (*describe)(int index, struct accel_facts *facts, struct error *error);

    /* For libccl. The handles stay the program's, and must outlive the result. */
    struct accel *(*adopt)(struct accel_handles handles, struct error *error);
    /* For a tool. It makes handles of its own, which close() destroys. */
    struct accel *(*open)(int index, struct error *error);
    void (*close)(struct accel *accel);

    /* Freeing NULL does nothing. */
    void *(*allocate)(struct accel *accel, size_t bytes, struct error *error);
    void (*free)(struct accel *accel, void *memory);
    void *(*allocate_pinned)(struct accel *accel, size_t bytes, struct error *error);
    void (*free_pinned)(struct accel *accel, void *memory);

    /* 1 if it must be reached through copy(), 0 if it is the host's, or -1. */
    int (*is_device_memory)(struct accel *accel, const void *address, struct error *error);

    /* Records an event after the work queued so far on the adopted stream, if there is one. */
    int (*record_event)(struct accel *accel, uint64_t *event, struct error *error);
    /* 1 if that work has completed, 0 if not yet, or -1. It does not block. */
    int (*query_event)(struct accel *accel, uint64_t event, struct error *error);

    /* Starts a copy between device and pinned memory, which may complete at once. Copies in one
     * direction complete in order, and do not wait for the program's work. */
    int (*copy)(struct accel *accel, enum accel_direction direction, void *to, const void *from,
                size_t bytes, uint64_t *copy_id, struct error *error);
    /* 1 if the copies in that direction have completed up to that id, 0 if not yet, or -1. */
    int (*query_copy)(struct accel *accel, enum accel_direction direction, uint64_t copy_id,
                      struct error *error);

    const struct accel_ipc *ipc; /* or NULL; see driver/accel_ipc.h */
};

/* Copies, and polls until the copy has completed. For tools. */
static inline int accel_copy_sync(struct accel *accel, enum accel_direction direction, void *to,
                                  const void *from, size_t bytes, struct error *error)
{
    uint64_t copy_id;
    int state =
        bytes ? accel->runtime->copy(accel, direction, to, from, bytes, &copy_id, error) : 1;

    while (state == 0 &&
           (state = accel->runtime->query_copy(accel, direction, copy_id, error)) == 0)
        sched_yield();
    return state < 0 ? -1 : 0;
}

#endif
