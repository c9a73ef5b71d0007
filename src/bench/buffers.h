/* The send and receive buffers. This is the only code that allocates or touches them. */
#ifndef BENCH_BUFFERS_H
#define BENCH_BUFFERS_H

#include "base/error.h"
#include "bench/collective.h"
#include "bench/device.h"

/* With a device, calls run on its memory, and `send` and `recv` are pinned host copies. */
struct buffers {
    char *send;
    char *recv;
    bool shared; /* from onecclMemAlloc() */
    const struct device *device;
    char *device_send;
    char *device_recv;
    onecclComm_t comm; /* with which those are registered, or NULL */
    void *registrations[2];
};

/* Each gets `bytes`. `device` may be NULL. Whether or not this succeeds, buffers_free() frees what
 * it has allocated. */
int buffers_allocate(struct buffers *buffers, size_t bytes, bool shared,
                     const struct device *device, struct error *error);

/* Registers that many bytes of the device's buffers, until they are freed. */
int buffers_register(struct buffers *buffers, size_t bytes, onecclComm_t comm, struct error *error);
void buffers_free(struct buffers *buffers);

/* Points the call at the buffers, writes the input that `seed` gives, and poisons the output. */
int buffers_prepare(const struct buffers *buffers, const struct collective *collective,
                    bool in_place, unsigned seed, struct call *call, struct error *error);

/* Adds the wrong elements in this rank's output, after a call that was prepared with `seed`. */
int buffers_count_wrong(const struct buffers *buffers, const struct collective *collective,
                        unsigned seed, const struct call *call, int64_t *wrong,
                        struct error *error);

#endif
