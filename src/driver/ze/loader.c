#include "driver/ze/loader.h"

#include <config.h>

#include <dlfcn.h>
#include <string.h>

#include "base/array.h"
#include "driver/library.h"

#define SONAME "libze_loader.so.1"

struct level_zero_functions level_zero;

static struct library_once loading = {PTHREAD_ONCE_INIT};

/* By number, since the driver may be newer than the headers. Results of the kinds of object that we
 * never use (modules, kernels, images, graphs, fabric vertices, ray tracing) are left out. */
static const struct {
    uint32_t result;
    const char *name;
} RESULTS[] = {
    {1, "ZE_RESULT_NOT_READY"},
    {0x70000001, "ZE_RESULT_ERROR_DEVICE_LOST"},
    {0x70000002, "ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY"},
    {0x70000003, "ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY"},
    {0x70000006, "ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET"},
    {0x70000007, "ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE"},
    {0x70010000, "ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS"},
    {0x70010001, "ZE_RESULT_ERROR_NOT_AVAILABLE"},
    {0x70020000, "ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE"},
    {0x70020001, "ZE_RESULT_WARNING_DROPPED_DATA"},
    {0x78000001, "ZE_RESULT_ERROR_UNINITIALIZED"},
    {0x78000002, "ZE_RESULT_ERROR_UNSUPPORTED_VERSION"},
    {0x78000003, "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE"},
    {0x78000004, "ZE_RESULT_ERROR_INVALID_ARGUMENT"},
    {0x78000005, "ZE_RESULT_ERROR_INVALID_NULL_HANDLE"},
    {0x78000006, "ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE"},
    {0x78000007, "ZE_RESULT_ERROR_INVALID_NULL_POINTER"},
    {0x78000008, "ZE_RESULT_ERROR_INVALID_SIZE"},
    {0x78000009, "ZE_RESULT_ERROR_UNSUPPORTED_SIZE"},
    {0x7800000a, "ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT"},
    {0x7800000b, "ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT"},
    {0x7800000c, "ZE_RESULT_ERROR_INVALID_ENUMERATION"},
    {0x7800000d, "ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION"},
    {0x78000019, "ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE"},
    {0x7800001a, "ZE_RESULT_ERROR_OVERLAPPING_REGIONS"},
    {0x7800001b, "ZE_RESULT_WARNING_ACTION_REQUIRED"},
    {0x78000020, "ZE_RESULT_ERROR_SURVIVABILITY_MODE_DETECTED"},
    {0x78000021, "ZE_RESULT_ERROR_ADDRESS_NOT_FOUND"},
    {0x7ffffffe, "ZE_RESULT_ERROR_UNKNOWN"},
};

static void load_once(void)
{
#define X(name) {#name, &level_zero.name},
    const struct symbol symbols[] = {LEVEL_ZERO_FUNCTIONS(X)};
#undef X

    loading.result = library_load(SONAME, LEVEL_ZERO_LIBRARY_DIR, symbols, ARRAY_LENGTH(symbols),
                                  &loading.error);
    if (loading.result < 0) {
        error_format_prefix(&loading.error, "Level Zero");
        error_format_line(&loading.error, "install the loader, 1.8 or later (libze1 on Debian and "
                                          "Ubuntu), or put its directory in LD_LIBRARY_PATH");
        return;
    }

    void *library = library_open(SONAME, LEVEL_ZERO_LIBRARY_DIR, &loading.error);
    void *optional = library ? dlsym(library, "zeInitDrivers") : NULL;
    memcpy((void *)&level_zero.zeInitDrivers, (const void *)&optional, sizeof optional);
}

int level_zero_load(struct error *error)
{
    return library_once(&loading, load_once, error);
}

static const char *remedy_for(ze_result_t result)
{
    switch (result) {
    case ZE_RESULT_ERROR_UNINITIALIZED:
        return "no driver found a GPU: install the driver (libze-intel-gpu1), and check "
               "ZE_AFFINITY_MASK and that you may open /dev/dri/renderD*";
    case ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS:
        return "join the group that owns /dev/dri/renderD*, usually render; give a container "
               "those files";
    case ZE_RESULT_ERROR_DEVICE_LOST:
    case ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET:
        return "the GPU hung, was reset or was removed: read dmesg, and reset it or restart the "
               "host";
    case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
        return "see which processes hold the GPU's memory, or put fewer ranks on it";
    case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
        return "free some of the host's memory, or raise the job's limit on memory";
    case ZE_RESULT_ERROR_UNSUPPORTED_SIZE:
        return "the size is past what the driver gives in one allocation: use a smaller one";
    case ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE:
        return "wake the GPU: write \"on\" to power/control in its directory under /sys/bus/pci";
    case ZE_RESULT_ERROR_NOT_AVAILABLE:
        return "see whether another process holds the GPU for itself";
    case ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE:
        return "the driver lacks a library that it needs: install its packages again";
    case ZE_RESULT_ERROR_UNSUPPORTED_VERSION:
    case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
        return "update the driver and the loader, to versions that were released together";
    default:
        return NULL;
    }
}

void level_zero_explain(const char *call, ze_result_t result, struct error *error)
{
    const char *remedy = remedy_for(result);
    size_t i = 0;

    while (i < ARRAY_LENGTH(RESULTS) && RESULTS[i].result != (uint32_t)result)
        i++;
    if (i < ARRAY_LENGTH(RESULTS))
        error_format(error, "Level Zero: %s failed: %s", call, RESULTS[i].name);
    else
        error_format(error, "Level Zero: %s failed: result %#x", call, (unsigned)result);
    if (result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY ||
        result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)
        error->kind = ERROR_GPU_OUT_OF_MEMORY;
    else if (result == ZE_RESULT_ERROR_UNINITIALIZED)
        error->kind = ERROR_NO_GPU;
    if (remedy)
        error_format_line(error, "%s", remedy);
}
