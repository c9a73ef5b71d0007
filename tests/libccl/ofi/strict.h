/* A libfabric that passes everything on to the real one, but makes the demands of an RDMA provider
 * and aborts if one is not met. It exports a `struct strict` by that name. */
#ifndef TESTS_LIBCCL_OFI_STRICT_H
#define TESTS_LIBCCL_OFI_STRICT_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum {
    STRICT_MESSAGE_BYTES = 64 << 10,
    STRICT_LARGE_BYTES = 34 << 10,
};

struct strict {
    atomic_int refusals;  /* how often it has said -FI_EAGAIN */
    atomic_int reversals; /* how often it has put receives out of order */
    atomic_int regions;   /* that are registered now */
    atomic_int failed_registrations;
    atomic_int large_registrations; /* that have been asked for, of more than a packet */
    _Atomic size_t large_bytes;     /* of those that are registered now */
    _Atomic size_t locked_bytes;    /* of the regions */
    _Atomic size_t lock_limit;      /* set: a registration beyond it fails with FI_ENOMEM */
    atomic_int fail_tagged;         /* set: the next tagged receive to complete fails with FI_EIO */
    atomic_int event;               /* set: efa's next event is this error */
    _Atomic uint64_t tag;           /* of the last tagged receive */
    atomic_int universe;            /* FI_UNIVERSE_SIZE when it started, or 0 */
    atomic_int cache_count;         /* FI_MR_CACHE_MAX_COUNT then, or -1 */
};

#endif
