/* The one argument of the kernels in kernels_cuda.cu. This header is C and CUDA C. */
#ifndef REDUCE_CUDA_JOB_H
#define REDUCE_CUDA_JOB_H

#include <stdint.h>

enum {
    JOB_MAX_RANKS = 64,
    JOB_THREADS = 256,     /* in a thread block */
    JOB_THREAD_BYTES = 16, /* of each buffer */
};

/* As enum reduce_op, whose header is not C++. */
enum job_op {
    JOB_SUM,
    JOB_PROD,
    JOB_MAX,
    JOB_MIN,
    JOB_AVG,
    JOB_PREMUL_SUM,
};

/* A step of a collective. Addresses may have any alignment, and are 0 for a rank without that
 * buffer. A row of the grid is a receiver in a reduction that scatters, and a sender in a copy that
 * gathers. Other grids have one row. */
struct cuda_job {
    uint64_t bytes; /* of each block */
    int32_t ranks;
    int32_t op;
    int32_t root;              /* the sender of a copy that does not gather */
    int16_t scatters, gathers; /* as in struct call_traits */
    uint64_t send[JOB_MAX_RANKS], recv[JOB_MAX_RANKS];
    uint64_t send_strides[JOB_MAX_RANKS], recv_strides[JOB_MAX_RANKS]; /* between blocks */
    uint64_t factors[JOB_MAX_RANKS]; /* an element, in the low bytes */
};

#ifndef __cplusplus
/* The kernels as text, which the build takes from kernels_cuda.ptx. */
extern const char KERNELS_CUDA_PTX[];
#endif

#endif
