/* Drivers, devices and contexts, from CCLTEST_ZE_DEVICES and the specification's variables. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "level_zero/driver.h"

#define TILE_BYTES (UINT64_C(16) << 30)

static ze_driver_handle_t drivers[MAX_DEVICES];
static uint32_t driver_count;

/* Whether ZE_AFFINITY_MASK has "INDEX", or "INDEX.TILE" where the tile is not -1. */
static bool mask_has(int index, int tile)
{
    const char *mask = getenv("ZE_AFFINITY_MASK");
    char wanted[32];

    if (!mask || !*mask)
        return true;
    snprintf(wanted, sizeof wanted, tile < 0 ? "%d" : "%d.%d", index, tile);
    for (char *rest = strdupa(mask); rest;) {
        if (strcmp(strsep(&rest, ","), wanted) == 0)
            return true;
    }
    return false;
}

static ze_device_handle_t add_device(ze_driver_handle_t driver, ze_device_handle_t root, int card)
{
    ze_device_handle_t device = object_create(DEVICE, sizeof *device);

    device->driver = driver;
    device->root = root ? root : device;
    device->type = ZE_DEVICE_TYPE_GPU;
    device->card = card;
    if (root)
        root->tiles[root->tile_count++] = device;
    else
        driver->devices[driver->device_count++] = device;
    return device;
}

/* The mask's numbers for the next card, and for the next tile. */
static int card_index, flat_index;

static void add_card(ze_driver_handle_t driver, int card, int tiles)
{
    const char *hierarchy = getenv("ZE_FLAT_DEVICE_HIERARCHY");
    bool is_flat = hierarchy && strcmp(hierarchy, "COMPOSITE") != 0;
    int shown = 0;

    demand(card < MAX_DEVICES && tiles >= 0 && tiles <= MAX_TILES, "the devices are within limits");
    for (int tile = 0; tile < MAX(tiles, 1); tile++) {
        if (!is_flat)
            shown += mask_has(card_index, -1) || mask_has(card_index, tile);
        else if (mask_has(flat_index++, -1))
            add_device(driver, NULL, card);
    }
    card_index++;
    if (shown == 0)
        return;

    ze_device_handle_t root = add_device(driver, NULL, card);
    for (int tile = 0; shown > 1 && tile < shown; tile++)
        add_device(driver, root, card);
}

static void make_devices(void)
{
    const char *text = getenv("CCLTEST_ZE_DEVICES") ?: "2,0";
    const char *pci_order = getenv("ZE_ENABLE_PCI_ID_DEVICE_ORDER") ?: "";
    bool is_integrated_first = strstr(text, "integrated") && strtol(pci_order, NULL, 10) != 0;
    int card = 0;

    card_index = flat_index = is_integrated_first;
    for (char *rest = strdupa(text); rest;) {
        ze_driver_handle_t driver = object_create(DRIVER, sizeof *driver);

        demand(driver_count < MAX_DEVICES, "the drivers are within limits");
        drivers[driver_count++] = driver;
        for (char *entries = strsep(&rest, "/"); entries && *entries;) {
            const char *entry = strsep(&entries, ",");

            if (strcmp(entry, "integrated") == 0 && is_integrated_first)
                card_index = flat_index = 0;
            if (strcmp(entry, "fpga") == 0)
                add_device(driver, NULL, MAX_DEVICES)->type = ZE_DEVICE_TYPE_FPGA;
            else
                add_card(driver, card++, (int)strtol(entry, NULL, 10));
        }
    }
}

static ze_result_t init(ze_init_flags_t flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    ze_result_t result = flags > 3 ? ZE_RESULT_ERROR_INVALID_ENUMERATION : fault_at(AT_INIT, -1);

    if (result == ZE_RESULT_SUCCESS)
        pthread_once(&once, make_devices);
    return result;
}

/* A count of 0 asks how many there are. Returns how many to fill. */
static uint32_t clamp_count(uint32_t *count, uint32_t total, const void *array)
{
    uint32_t room = array ? *count : 0;

    if (*count == 0 || *count > total)
        *count = total;
    return MIN(room, total);
}

static ze_result_t get_drivers(uint32_t *count, ze_driver_handle_t *handles)
{
    demand(driver_count > 0, "nothing is called until zeInit has succeeded");
    for (uint32_t i = clamp_count(count, driver_count, handles); i-- > 0;)
        handles[i] = drivers[i];
    return ZE_RESULT_SUCCESS;
}

/* Headers that have this macro have zeInitDrivers. */
#ifdef ZE_DRIVER_DDI_HANDLES_EXT_NAME
static ze_result_t init_drivers(uint32_t *count, ze_driver_handle_t *handles,
                                ze_init_driver_type_desc_t *types)
{
    demand_type(types, ZE_STRUCTURE_TYPE_INIT_DRIVER_TYPE_DESC);
    if (!(types->flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU))
        return ZE_RESULT_ERROR_UNINITIALIZED;
    return init(0) ?: get_drivers(count, handles);
}
#endif

static ze_result_t get_api_version(ze_driver_handle_t driver, ze_api_version_t *version)
{
    demand_handle(driver, DRIVER);
    *version = ZE_API_VERSION_1_3;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_driver_properties(ze_driver_handle_t driver, ze_driver_properties_t *facts)
{
    demand_handle(driver, DRIVER);
    demand(facts->stype == ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES, "stype is set");
    facts->driverVersion = 1 << 24 | 3 << 16 | 12345;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_extensions(ze_driver_handle_t driver, uint32_t *count,
                                  ze_driver_extension_properties_t *extensions)
{
    demand_handle(driver, DRIVER);
    if (clamp_count(count, 1, extensions) > 0)
        *extensions = (ze_driver_extension_properties_t){ZE_PCI_PROPERTIES_EXT_NAME,
                                                         ZE_PCI_PROPERTIES_EXT_VERSION_1_0};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_devices(ze_driver_handle_t driver, uint32_t *count,
                               ze_device_handle_t *handles)
{
    demand_handle(driver, DRIVER);
    for (uint32_t i = clamp_count(count, driver->device_count, handles); i-- > 0;)
        handles[i] = driver->devices[i];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_tiles(ze_device_handle_t device, uint32_t *count,
                             ze_device_handle_t *handles)
{
    demand_handle(device, DEVICE);
    for (uint32_t i = clamp_count(count, device->tile_count, handles); i-- > 0;)
        handles[i] = device->tiles[i];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_device_properties(ze_device_handle_t device, ze_device_properties_t *facts)
{
    demand_handle(device, DEVICE);
    demand_type(facts, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    *facts = (ze_device_properties_t){
        .stype = facts->stype,
        .type = device->type,
        .vendorId = 0x8086,
        .flags = device->root == device ? 0 : ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE,
        .maxMemAllocSize = LARGEST_ALLOCATION,
    };
    snprintf(facts->name, sizeof facts->name, "Test GPU %d", device->card);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_status(ze_device_handle_t device)
{
    demand_handle(device, DEVICE);
    return shows_in_status(device->card) ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

static ze_result_t get_memories(ze_device_handle_t device, uint32_t *count,
                                ze_device_memory_properties_t *banks)
{
    demand_handle(device, DEVICE);
    for (uint32_t i = clamp_count(count, MAX(device->tile_count, 1), banks); i-- > 0;) {
        demand_type(&banks[i], ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
        banks[i].totalSize = TILE_BYTES;
    }
    return ZE_RESULT_SUCCESS;
}

uint32_t queues_in_group(uint32_t ordinal)
{
    return ordinal == COMPUTE_GROUP ? 4 : ordinal == COPY_GROUP;
}

static ze_result_t get_groups(ze_device_handle_t device, uint32_t *count,
                              ze_command_queue_group_properties_t *groups)
{
    demand_handle(device, DEVICE);
    for (uint32_t i = clamp_count(count, GROUP_COUNT, groups); i-- > 0;) {
        demand_type(&groups[i], ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
        groups[i].numQueues = queues_in_group(i);
        groups[i].flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        if (i == COMPUTE_GROUP)
            groups[i].flags |= ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_pci(ze_device_handle_t device, ze_pci_ext_properties_t *facts)
{
    demand_handle(device, DEVICE);
    demand_type(facts, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
    facts->address = (ze_pci_address_ext_t){.bus = 0xe0 + device->card};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t can_access_peer(ze_device_handle_t device, ze_device_handle_t peer,
                                   ze_bool_t *can)
{
    demand_handle(device, DEVICE);
    demand_handle(peer, DEVICE);
    *can = device->card == peer->card;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t create_context(ze_driver_handle_t driver, const ze_context_desc_t *wanted,
                                  ze_context_handle_t *context)
{
    demand_handle(driver, DRIVER);
    demand_type(wanted, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    *context = object_create(CONTEXT, sizeof **context);
    (*context)->driver = driver;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_context(ze_context_handle_t context)
{
    demand_handle(context, CONTEXT);
    demand(context->child_count == 0, "a context outlives its lists and pools");
    context->object.kind = DESTROYED;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnInit = init;
#ifdef ZE_DRIVER_DDI_HANDLES_EXT_NAME
    if (version >= ZE_API_VERSION_1_10)
        pDdiTable->pfnInitDrivers = init_drivers;
#endif
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t version, ze_driver_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnGet = get_drivers;
    pDdiTable->pfnGetApiVersion = get_api_version;
    pDdiTable->pfnGetProperties = get_driver_properties;
    pDdiTable->pfnGetExtensionProperties = get_extensions;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t version, ze_device_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnGet = get_devices;
    pDdiTable->pfnGetSubDevices = get_tiles;
    pDdiTable->pfnGetProperties = get_device_properties;
    pDdiTable->pfnGetStatus = get_status;
    pDdiTable->pfnGetMemoryProperties = get_memories;
    pDdiTable->pfnGetCommandQueueGroupProperties = get_groups;
    pDdiTable->pfnPciGetPropertiesExt = get_pci;
    pDdiTable->pfnCanAccessPeer = can_access_peer;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t version, ze_context_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnCreate = create_context;
    pDdiTable->pfnDestroy = destroy_context;
    return ZE_RESULT_SUCCESS;
}
