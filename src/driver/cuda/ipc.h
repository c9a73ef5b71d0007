/* driver/accel_ipc.h through CUDA IPC. Kernels are PTX. */
#ifndef DRIVER_CUDA_IPC_H
#define DRIVER_CUDA_IPC_H

#include "driver/accel_ipc.h"

extern const struct accel_ipc CUDA_IPC;

#endif
