/* A device that is as awkward as the interface allows. Its memory faults when the host touches it,
 * a copy ends only after it has been asked about a few times, and any step can be made to fail.
 * One thread at a time may use one; memory is shared by all. */
#ifndef TESTS_LIBCCL_COLL_GPU_FAKE_ACCEL_H
#define TESTS_LIBCCL_COLL_GPU_FAKE_ACCEL_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "driver/accel.h"

enum {
    FAKE_DEVICE_COUNT = 2
};

enum fake_fault {
    FAULT_NONE,
    FAULT_PINNING,
    FAULT_PINNING_RANGE, /* spelt like a shortage of memory, but not one */
    FAULT_LOCATING,
    FAULT_MARKING,
    FAULT_EARLIER_WORK,
    FAULT_COPY_DOWN, /* it is refused */
    FAULT_COPY_UP,
    FAULT_LOSS, /* found by asking about a copy */
    FAULT_HANG, /* of a copy */
};

struct fake_accel {
    struct accel accel;

    /* The test's to set. The fault strikes every time, once it has been spared that often. */
    enum fake_fault fault;
    int spared;
    atomic_bool is_held;                 /* the program's earlier work does not end */
    void (*earlier_work)(void *context); /* runs once, when that is first seen to have ended */
    void *context;
    size_t max_pinned_bytes; /* of one allocation, unless 0 */

    /* The test's to read. */
    atomic_int refusals; /* how often it has said that something has not ended */
    int pinnings, copies_under_way;
    size_t pinned_bytes;
    int pinning_policy; /* the thread's NUMA memory policy, when it last pinned */

    uint64_t seed, marks;
    struct {
        STAILQ_HEAD(, fake_copy) copies;
        uint64_t begun, ended;
    } queues[2];
};

extern const struct accel_runtime FAKE_RUNTIME;

struct fake_accel *fake_accel_open(void);

/* Where the host can reach what is at this address of the device. */
void *fake_accel_peek(const void *address);

/* Orders this thread's accesses to device memory with other threads' copies. Ranks synchronise
 * through separate mappings of their shared memory, which ThreadSanitizer does not connect. */
void fake_accel_fence(void);

#endif
