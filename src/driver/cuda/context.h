/* The CUDA runtime's struct accel, and context switching, for the files that call CUDA. */
#ifndef DRIVER_CUDA_CONTEXT_H
#define DRIVER_CUDA_CONTEXT_H

#include "driver/accel.h"
#include "driver/cuda/events.h"

struct cuda_accel {
    struct accel accel;
    CUcontext context;
    CUuuid uuid;
    bool retains_context, owns_stream;
    struct cuda_events program;
    struct cuda_events copies[2]; /* by direction */
};

static inline struct cuda_accel *cuda_accel_of(const struct accel *accel)
{
    return (struct cuda_accel *)accel;
}

/* Until cuda_leave(), makes the context current and relaxes the thread's capture mode. In any other
 * mode a query or an allocation invalidates a graph capture, even of another thread and stream. */
int cuda_enter(CUcontext context, struct error *error);

/* Returns `result`. */
int cuda_leave(int result);

/* In the current context. It is non-blocking, and has the highest priority. */
int cuda_create_stream(CUstream *stream, struct error *error);

#endif
