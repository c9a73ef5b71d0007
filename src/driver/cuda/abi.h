/* The part of CUDA's driver API that we use, so that no toolkit is needed to build. All of it is in
 * CUDA 11.4. Where there is a toolkit, scripts/cuda compares these declarations with its cuda.h. */
#ifndef DRIVER_CUDA_ABI_H
#define DRIVER_CUDA_ABI_H

#include <stddef.h>

/* clang-format off */
#define CUDA_EACH_RESULT(X) \
    X(CUDA_SUCCESS, 0) \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
    X(CUDA_ERROR_NOT_INITIALIZED, 3) \
    X(CUDA_ERROR_STUB_LIBRARY, 34) \
    X(CUDA_ERROR_DEVICE_UNAVAILABLE, 46) \
    X(CUDA_ERROR_NO_DEVICE, 100) \
    X(CUDA_ERROR_INVALID_DEVICE, 101) \
    X(CUDA_ERROR_INVALID_CONTEXT, 201) \
    X(CUDA_ERROR_ECC_UNCORRECTABLE, 214) \
    X(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221) \
    X(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222) \
    X(CUDA_ERROR_NOT_READY, 600) \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
    X(CUDA_ERROR_ASSERT, 710) \
    X(CUDA_ERROR_LAUNCH_FAILED, 719) \
    X(CUDA_ERROR_SYSTEM_NOT_READY, 802) \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
    X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804) \
    X(CUDA_ERROR_UNKNOWN, 999)

#define CUDA_EACH_CONSTANT(X) \
    X(CU_EVENT_DISABLE_TIMING, 2) \
    X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1) \
    X(CU_MEMHOSTALLOC_PORTABLE, 1) \
    X(CU_MEMORYTYPE_DEVICE, 2) \
    X(CU_MEMORYTYPE_UNIFIED, 4) \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1) \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
    X(CU_POINTER_ATTRIBUTE_BUFFER_ID, 7) \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8) \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
    X(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10) \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11) \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12) \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0) \
    X(CU_STREAM_NON_BLOCKING, 1)

/* The name, the suffix of its symbol, and the parameters. Each returns a CUresult. */
#define CUDA_EACH_FUNCTION(X) \
    X(cuInit, , unsigned) \
    X(cuDriverGetVersion, , int *) \
    X(cuGetErrorName, , CUresult, const char **) \
    X(cuDeviceGet, , CUdevice *, int) \
    X(cuDeviceGetCount, , int *) \
    X(cuDeviceGetName, , char *, int, CUdevice) \
    X(cuDeviceGetPCIBusId, , char *, int, CUdevice) \
    X(cuDeviceGetUuid, _v2, CUuuid *, CUdevice) \
    X(cuDeviceTotalMem, _v2, size_t *, CUdevice) \
    X(cuDevicePrimaryCtxGetState, , CUdevice, unsigned *, int *) \
    X(cuDevicePrimaryCtxRetain, , CUcontext *, CUdevice) \
    X(cuDevicePrimaryCtxRelease, _v2, CUdevice) \
    X(cuCtxGetDevice, , CUdevice *) \
    X(cuCtxGetStreamPriorityRange, , int *, int *) \
    X(cuCtxPushCurrent, _v2, CUcontext) \
    X(cuCtxPopCurrent, _v2, CUcontext *) \
    X(cuStreamCreateWithPriority, , CUstream *, unsigned, int) \
    X(cuStreamDestroy, _v2, CUstream) \
    X(cuStreamGetCtx, , CUstream, CUcontext *) \
    X(cuStreamIsCapturing, , CUstream, CUstreamCaptureStatus *) \
    X(cuStreamQuery, , CUstream) \
    X(cuStreamSynchronize, , CUstream) \
    X(cuThreadExchangeStreamCaptureMode, , CUstreamCaptureMode *) \
    X(cuEventCreate, , CUevent *, unsigned) \
    X(cuEventDestroy, _v2, CUevent) \
    X(cuEventQuery, , CUevent) \
    X(cuEventRecord, , CUevent, CUstream) \
    X(cuMemAlloc, _v2, CUdeviceptr *, size_t) \
    X(cuMemFree, _v2, CUdeviceptr) \
    X(cuMemHostAlloc, , void **, size_t, unsigned) \
    X(cuMemFreeHost, , void *) \
    X(cuMemcpyAsync, , CUdeviceptr, CUdeviceptr, size_t, CUstream) \
    X(cuMemcpy2DAsync, _v2, const CUDA_MEMCPY2D *, CUstream) \
    X(cuPointerGetAttributes, , unsigned, CUpointer_attribute *, void **, CUdeviceptr) \
    X(cuIpcGetMemHandle, , CUipcMemHandle *, CUdeviceptr) \
    X(cuIpcOpenMemHandle, _v2, CUdeviceptr *, CUipcMemHandle, unsigned) \
    X(cuIpcCloseMemHandle, , CUdeviceptr) \
    X(cuModuleLoadData, , CUmodule *, const void *) \
    X(cuModuleUnload, , CUmodule) \
    X(cuModuleGetFunction, , CUfunction *, CUmodule, const char *) \
    X(cuLaunchKernel, , CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
      unsigned, CUstream, void **, void **)
/* clang-format on */

enum {
    CUDA_UUID_BYTES = 16,
    CUDA_HANDLE_BYTES = 64,
};

#ifndef CUDA_VERSION /* else the toolkit's header has come first */
#define CUDA_ENUMERATOR(name, value) name = (value),
typedef enum {
    CUDA_EACH_RESULT(CUDA_ENUMERATOR)
} CUresult;
enum {
    CUDA_EACH_CONSTANT(CUDA_ENUMERATOR)
};

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef unsigned CUpointer_attribute, CUstreamCaptureMode, CUstreamCaptureStatus;
typedef struct CUctx_st *CUcontext;
typedef struct CUevent_st *CUevent;
typedef struct CUfunc_st *CUfunction;
typedef struct CUmod_st *CUmodule;
typedef struct CUstream_st *CUstream;
typedef struct {
    char bytes[CUDA_UUID_BYTES];
} CUuuid;
typedef struct {
    char reserved[CUDA_HANDLE_BYTES];
} CUipcMemHandle;
typedef struct {
    size_t srcXInBytes, srcY;
    unsigned srcMemoryType;
    const void *srcHost;
    CUdeviceptr srcDevice;
    void *srcArray;
    size_t srcPitch;
    size_t dstXInBytes, dstY;
    unsigned dstMemoryType;
    void *dstHost;
    CUdeviceptr dstDevice;
    void *dstArray;
    size_t dstPitch;
    size_t WidthInBytes, Height;
} CUDA_MEMCPY2D;
#endif

#endif
