/* What a benchmark needs of a library. Data is float32, reductions are sums, and a count is that
 * of one rank's block. A call that fails ends the program. */
#ifndef BENCH_BACKEND_H
#define BENCH_BACKEND_H

#include <stddef.h>

void backend_start(int *rank, int *ranks);
void backend_end(void);

/* Memory that the other ranks can map. Only libccl has it. */
void *backend_allocate_shared(size_t bytes);
void backend_free_shared(void *buffer);

void backend_barrier(void);
/* The largest of the ranks' values. */
double backend_max(double value);

void backend_allreduce(const float *send, float *recv, size_t count);
void backend_allgather(const float *send, float *recv, size_t count);
void backend_reduce_scatter(const float *send, float *recv, size_t count);
void backend_alltoall(const float *send, float *recv, size_t count);
/* In place, which is the only form that MPI has. */
void backend_broadcast(float *data, size_t count, int root);

/* Only libccl has these types. */
void backend_allreduce_bfloat16(const void *send, void *recv, size_t count);
void backend_allreduce_float16(const void *send, void *recv, size_t count);

#endif
