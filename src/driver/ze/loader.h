/* Loads libze_loader, and turns its results into errors. */
#ifndef DRIVER_ZE_LOADER_H
#define DRIVER_ZE_LOADER_H

#include <level_zero/ze_api.h>

#include "base/error.h"

#define LEVEL_ZERO_FUNCTIONS(X)               \
    X(zeCommandListAppendMemoryCopy)          \
    X(zeCommandListCreateImmediate)           \
    X(zeCommandListDestroy)                   \
    X(zeContextCreate)                        \
    X(zeContextDestroy)                       \
    X(zeDeviceCanAccessPeer)                  \
    X(zeDeviceGet)                            \
    X(zeDeviceGetCommandQueueGroupProperties) \
    X(zeDeviceGetMemoryProperties)            \
    X(zeDeviceGetProperties)                  \
    X(zeDeviceGetStatus)                      \
    X(zeDeviceGetSubDevices)                  \
    X(zeDevicePciGetPropertiesExt)            \
    X(zeDriverGet)                            \
    X(zeDriverGetProperties)                  \
    X(zeEventCreate)                          \
    X(zeEventDestroy)                         \
    X(zeEventHostReset)                       \
    X(zeEventHostSynchronize)                 \
    X(zeEventPoolCreate)                      \
    X(zeEventPoolDestroy)                     \
    X(zeEventQueryStatus)                     \
    X(zeInit)                                 \
    X(zeMemAllocDevice)                       \
    X(zeMemAllocHost)                         \
    X(zeMemFree)                              \
    X(zeMemGetAddressRange)                   \
    X(zeMemGetAllocProperties)

/* The descriptor of zeInitDrivers, which came with API 1.10. The headers may be older. */
struct level_zero_driver_types {
    uint32_t stype;
    const void *next;
    uint32_t flags;
};

/* Filled once level_zero_load() has succeeded. Until zeInit or zeInitDrivers has succeeded too, no
 * other may be called: some loaders crash. */
extern struct level_zero_functions {
#define X(name) __typeof__(name) *(name);
    LEVEL_ZERO_FUNCTIONS(X)
#undef X
    /* NULL in an older loader. */
    ze_result_t (*zeInitDrivers)(uint32_t *count, ze_driver_handle_t *drivers,
                                 struct level_zero_driver_types *types);
} level_zero;

int level_zero_load(struct error *error);

/* Fills the error with the call, the result's name, and a remedy if there is one. */
void level_zero_explain(const char *call, ze_result_t result, struct error *error);

static inline int level_zero_check(const char *call, ze_result_t result, struct error *error)
{
    if (result == ZE_RESULT_SUCCESS)
        return 0;
    level_zero_explain(call, result, error);
    return -1;
}

/* Has the value 0, or -1 with the error filled. */
#define LEVEL_ZERO_CALL(error, function, ...) \
    level_zero_check(#function, level_zero.function(__VA_ARGS__), error)

#endif
