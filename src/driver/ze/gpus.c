#include "driver/ze/gpus.h"

#include <stdlib.h>

#include "driver/library.h"

enum {
    INTEL = 0x8086,
    STRUCTURE_TYPE_DRIVER_TYPES = 0x20021,
    DRIVER_TYPE_GPU = 1,
};

struct device_list {
    struct library_once filling; /* its result is the count, or -1 */
    struct level_zero_gpu *gpus;
    int count;
};

/* From zeInitDrivers, and from zeDriverGet, which is undefined beside
 * it. So the second is made only for loaders and drivers that lack the first call. */
static struct device_list current = {{PTHREAD_ONCE_INIT}}, legacy = {{PTHREAD_ONCE_INIT}};

static int add_if_gpu(struct device_list *list, ze_driver_handle_t driver,
                      ze_device_handle_t device, struct error *error)
{
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    struct level_zero_gpu gpu = {.driver = driver, .device = device};

    if (LEVEL_ZERO_CALL(error, zeDeviceGetProperties, device, &properties) < 0)
        return -1;
    if (properties.type != ZE_DEVICE_TYPE_GPU)
        return 0;
    if (LEVEL_ZERO_CALL(error, zeDeviceGetSubDevices, device, &gpu.tile_count, NULL) < 0)
        return -1;

    struct level_zero_gpu *grown = reallocarray(list->gpus, list->count + 1, sizeof *grown);
    if (!grown)
        return error_no_memory(error);
    list->gpus = grown;
    if (gpu.tile_count > 0) {
        gpu.tiles = calloc(gpu.tile_count, sizeof *gpu.tiles);
        if (!gpu.tiles)
            return error_no_memory(error);
        if (LEVEL_ZERO_CALL(error, zeDeviceGetSubDevices, device, &gpu.tile_count, gpu.tiles) < 0) {
            free(gpu.tiles);
            return -1;
        }
    }
    list->gpus[list->count++] = gpu;
    return 0;
}

static int add_gpus_of(struct device_list *list, ze_driver_handle_t driver, struct error *error)
{
    uint32_t count = 0;

    if (LEVEL_ZERO_CALL(error, zeDeviceGet, driver, &count, NULL) < 0)
        return -1;
    if (count == 0)
        return 0;

    ze_device_handle_t *devices = calloc(count, sizeof *devices);
    if (!devices)
        return error_no_memory(error);

    int status = LEVEL_ZERO_CALL(error, zeDeviceGet, driver, &count, devices);
    for (uint32_t i = 0; status == 0 && i < count; i++)
        status = add_if_gpu(list, driver, devices[i], error);
    free(devices);
    return status;
}

/* A driver that fails fails the list, since skipping its GPUs would renumber the others. */
static int fill_list(struct device_list *list, const char *call,
                     ze_result_t (*get_drivers)(uint32_t *, ze_driver_handle_t *))
{
    struct error *error = &list->filling.error;
    uint32_t count = 0;

    if (level_zero_check(call, get_drivers(&count, NULL), error) < 0)
        return -1;
    if (count == 0)
        return 0;

    ze_driver_handle_t *drivers = calloc(count, sizeof *drivers);
    if (!drivers)
        return error_no_memory(error);

    int status = level_zero_check(call, get_drivers(&count, drivers), error);
    for (uint32_t i = 0; status == 0 && i < count; i++)
        status = add_gpus_of(list, drivers[i], error);
    free(drivers);
    return status < 0 ? -1 : list->count;
}

static ze_result_t init_gpu_drivers(uint32_t *count, ze_driver_handle_t *drivers)
{
    struct level_zero_driver_types types = {.stype = STRUCTURE_TYPE_DRIVER_TYPES,
                                            .flags = DRIVER_TYPE_GPU};
    ze_result_t result = level_zero.zeInitDrivers ? level_zero.zeInitDrivers(count, drivers, &types)
                                                  : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;

    /* No driver has the call, or none has a GPU. zeInit tells which. */
    if (result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE && result != ZE_RESULT_ERROR_UNINITIALIZED)
        return result;
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

static void fill_current(void)
{
    current.filling.result = fill_list(&current, "zeInitDrivers", init_gpu_drivers);
}

static void fill_legacy(void)
{
    legacy.filling.result = LEVEL_ZERO_CALL(&legacy.filling.error, zeInit, ZE_INIT_FLAG_GPU_ONLY)
                                ?: fill_list(&legacy, "zeDriverGet", level_zero.zeDriverGet);
}

int level_zero_start(struct error *error)
{
    int count = level_zero_load(error)
                    ?: library_once(&current.filling, fill_current, error)
                    ?: library_once(&legacy.filling, fill_legacy, error);

    if (count != 0)
        return count;

    const char *mask = getenv("ZE_AFFINITY_MASK");
    error_format(error, "Level Zero: no driver shows a GPU");
    error->kind = ERROR_NO_GPU;
    if (mask && *mask)
        return error_remedy(error, "ZE_AFFINITY_MASK=%s may hide them all", mask);
    return error_remedy(error, "check that you may open /dev/dri/renderD*");
}

const struct level_zero_gpu *level_zero_gpu(int index, struct error *error)
{
    int count = level_zero_start(error);

    if (count < 0)
        return NULL;
    if (index >= 0 && index < count)
        return &(current.count > 0 ? &current : &legacy)->gpus[index];
    error_format(error, "Level Zero: there is no device %d; this process sees %d", index, count);
    return NULL;
}

static int index_in(const struct device_list *list, ze_device_handle_t device)
{
    for (int index = 0; index < list->count; index++) {
        const struct level_zero_gpu *gpu = &list->gpus[index];

        if (gpu->device == device)
            return index;
        for (uint32_t tile = 0; tile < gpu->tile_count; tile++) {
            if (gpu->tiles[tile] == device)
                return index;
        }
    }
    return -1;
}

int level_zero_index_of(ze_device_handle_t device)
{
    int index = index_in(&current, device);
    struct error ignored;

    /* The program can have any other device only from zeDriverGet. */
    if (index < 0 && library_once(&legacy.filling, fill_legacy, &ignored) > 0)
        index = index_in(&legacy, device);
    return index;
}

static int add_up_memory(ze_device_handle_t device, uint64_t *bytes, struct error *error)
{
    uint32_t count = 0;

    if (LEVEL_ZERO_CALL(error, zeDeviceGetMemoryProperties, device, &count, NULL) < 0)
        return -1;
    if (count == 0)
        return 0;

    ze_device_memory_properties_t *banks = calloc(count, sizeof *banks);
    if (!banks)
        return error_no_memory(error);
    for (uint32_t i = 0; i < count; i++)
        banks[i].stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES;

    int status = LEVEL_ZERO_CALL(error, zeDeviceGetMemoryProperties, device, &count, banks);
    for (uint32_t i = 0; status == 0 && i < count; i++)
        *bytes += banks[i].totalSize;
    free(banks);
    return status;
}

int level_zero_describe(int index, struct accel_facts *facts, struct error *error)
{
    const struct level_zero_gpu *gpu = level_zero_gpu(index, error);
    ze_device_properties_t device = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    ze_driver_properties_t driver = {.stype = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    ze_pci_ext_properties_t pci = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};

    *facts = (struct accel_facts){0};
    if (!gpu || LEVEL_ZERO_CALL(error, zeDeviceGetProperties, gpu->device, &device) < 0 ||
        LEVEL_ZERO_CALL(error, zeDriverGetProperties, gpu->driver, &driver) < 0 ||
        add_up_memory(gpu->device, &facts->memory_bytes, error) < 0)
        return -1;
    snprintf(facts->name, sizeof facts->name, "%.255s", device.name);
    facts->tile_count = (int)gpu->tile_count;

    /* The specification promises only a number that grows. Intel's has three fields. */
    uint32_t version = driver.driverVersion;
    if (device.vendorId == INTEL)
        snprintf(facts->driver_version, sizeof facts->driver_version, "%u.%u.%u", version >> 24,
                 (version >> 16) & 0xff, version & 0xffff);
    else
        snprintf(facts->driver_version, sizeof facts->driver_version, "%u", version);

    /* An extension, which a driver may lack. */
    if (level_zero.zeDevicePciGetPropertiesExt(gpu->device, &pci) == ZE_RESULT_SUCCESS)
        snprintf(facts->pci, sizeof facts->pci, "%04x:%02x:%02x.%x", pci.address.domain,
                 pci.address.bus & 0xff, pci.address.device & 0x1f, pci.address.function & 7);
    return 0;
}
