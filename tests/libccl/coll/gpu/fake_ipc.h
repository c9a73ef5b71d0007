/* The fake device (fake_accel.h), shared through IPC by fake processes, each of which is a thread
 * or several. It fails the test if memory is freed while it is imported, or if a copy or a kernel
 * touches what its process has neither allocated nor imported. Those run only when polled. */
#ifndef TESTS_LIBCCL_COLL_GPU_FAKE_IPC_H
#define TESTS_LIBCCL_COLL_GPU_FAKE_IPC_H

#include <stdatomic.h>

#include "driver/accel.h"

enum fake_ipc_fault {
    IPC_FAULT_NONE,
    IPC_FAULT_ALLOCATION, /* of the bounce buffer */
    IPC_FAULT_EXPORT,
    IPC_FAULT_IMPORT,
    IPC_FAULT_KERNELS, /* they do not load */
    IPC_FAULT_LOSS,    /* found by polling */
};

/* It starts as zeros, and must outlive its communicators. */
struct fake_process {
    /* The test's to set. */
    char gpu;
    int unexportable_percent; /* of the program's allocations */
    _Atomic enum fake_ipc_fault fault;
    atomic_bool holds_work, holds_closing; /* these do not end meanwhile */

    /* The test's to read. */
    atomic_int opened, closed; /* imports */
    atomic_int queued;         /* copies and kernels */
    atomic_size_t bounce_bytes;

    _Atomic uint64_t allocations;
};

/* The process that this thread's next devices belong to. */
void fake_ipc_enter(struct fake_process *process);

const struct accel_runtime *fake_ipc_runtime(void);

#endif
