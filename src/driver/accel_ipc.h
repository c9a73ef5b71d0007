/* What a GPU runtime offers to processes that share a GPU: one exports an allocation, and another
 * imports it and runs copies and kernels on it. Any thread may call these. */
#ifndef DRIVER_ACCEL_IPC_H
#define DRIVER_ACCEL_IPC_H

#include "driver/accel.h"

struct ipc_identity {
    char gpu[16];     /* its UUID */
    uint64_t process; /* random, since processes may be in different namespaces */
    uint64_t context; /* it means something within one process */
};

/* An allocation, of which a buffer is a part. */
struct ipc_allocation {
    uint64_t id; /* never 0, and never used again in its process */
    uint64_t base, bytes;
    bool is_exportable; /* false for cuMemMap and stream-ordered pools */
};

struct ipc_handle {
    char bytes[64];
};

struct ipc_grid {
    unsigned columns, rows, threads;
};

/* A stream of our own in an accel's context. It may outlive the accel. */
struct ipc_queue;

struct accel_ipc {
    struct ipc_identity (*identify)(const struct accel *accel);
    struct ipc_queue *(*open)(const struct accel *accel, struct error *error);
    void (*close)(struct ipc_queue *queue);

    /* Exportable memory. Returns its address, or 0. */
    uint64_t (*allocate)(struct ipc_queue *queue, size_t bytes, struct error *error);
    void (*free)(struct ipc_queue *queue, uint64_t base);

    /* False unless the address is in plain device memory of the queue's context. */
    bool (*find_allocation)(struct ipc_queue *queue, uint64_t address,
                            struct ipc_allocation *allocation);
    int (*export)(struct ipc_queue *queue, uint64_t base, struct ipc_handle *handle,
                  struct error *error);
    /* Only another process can import, and the owner must not free until that is closed. Returns
     * the base, or 0. Closing, like freeing, waits for all the work that the context has queued. */
    uint64_t (*import)(struct ipc_queue *queue, const struct ipc_handle *handle,
                       struct error *error);
    void (*close_import)(struct ipc_queue *queue, uint64_t base);

    /* It is idempotent. */
    int (*load_kernels)(struct ipc_queue *queue, const char *code, struct error *error);
    /* These run in order. A kernel takes one argument, which is copied. */
    int (*launch)(struct ipc_queue *queue, const char *kernel, struct ipc_grid grid, void *argument,
                  struct error *error);
    int (*copy)(struct ipc_queue *queue, uint64_t to, uint64_t from, size_t bytes,
                struct error *error);
    /* 1 if they have all completed, 0 if not yet, or -1. */
    int (*is_idle)(struct ipc_queue *queue, struct error *error);
};

#endif
