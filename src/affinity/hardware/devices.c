#include "affinity/hardware/devices.h"

#include <stdlib.h>
#include <string.h>

#include "affinity/hardware/device_files.h"
#include "affinity/hardware/kfd_order.h"
#include "affinity/hardware/visibility.h"
#include "base/array.h"
#include "base/sysfs.h"

enum {
    CLASS_DISPLAY = 0x03,
    CLASS_ACCELERATOR = 0x12,
    SUBCLASS_ETHERNET = 0x0200,
    VENDOR_NVIDIA = 0x10de,
    VENDOR_AMD = 0x1002,
    VENDOR_INTEL = 0x8086,
    VENDOR_CRAY = 0x17db,
    DEVICE_SLINGSHOT = 0x0501,
    /* AMD numbers its discrete GPUs in this range. Outside it lie the graphics of its processors
     * and the display chips of old servers. */
    AMD_FIRST_DISCRETE = 0x6600,
    AMD_LAST_DISCRETE = 0x8fff,
    /* Where on the first bus Intel's processors have their graphics and their neural unit. */
    INTEL_GRAPHICS_SLOT = 0x02,
    INTEL_NEURAL_SLOT = 0x0b,
};

const struct gpu_vendor_info GPU_VENDORS[GPU_VENDOR_COUNT] = {
    [GPU_NVIDIA] = {"NVIDIA", "nvidia", "/dev/nvidia", "/dev/nvidiactl", "CUDA_VISIBLE_DEVICES",
                    "--gpus all"},
    [GPU_AMD] = {"AMD", "amdgpu", "/dev/dri/renderD", "/dev/kfd",
                 "ROCR_, HIP_ or CUDA_VISIBLE_DEVICES", "--device /dev/kfd --device /dev/dri"},
    [GPU_INTEL] = {"Intel", "i915 or xe", "/dev/dri/renderD", NULL, "ZE_AFFINITY_MASK",
                   "--device /dev/dri"},
};

struct search {
    const struct topology *topology;
    struct devices *devices;
    int slingshot_count;
    bool is_out_of_memory;
};

bool devices_identify_gpu(const struct hwloc_pcidev_attr_s *pci, enum gpu_vendor *vendor)
{
    bool is_display = pci->class_id >> 8 == CLASS_DISPLAY;

    if (!is_display && pci->class_id >> 8 != CLASS_ACCELERATOR)
        return false;
    switch (pci->vendor_id) {
    case VENDOR_NVIDIA:
        *vendor = GPU_NVIDIA;
        return true;
    case VENDOR_AMD:
        *vendor = GPU_AMD;
        return !is_display ||
               (pci->device_id >= AMD_FIRST_DISCRETE && pci->device_id <= AMD_LAST_DISCRETE);
    case VENDOR_INTEL:
        *vendor = GPU_INTEL;
        return pci->domain != 0 || pci->bus != 0 ||
               pci->dev != (is_display ? INTEL_GRAPHICS_SLOT : INTEL_NEURAL_SLOT);
    default:
        return false;
    }
}

static void format_address(const struct hwloc_obj *device, char text[PCI_ADDRESS_BYTES])
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;

    snprintf(text, PCI_ADDRESS_BYTES, "%04x:%02x:%02x.%x", (unsigned)pci->domain, pci->bus,
             pci->dev, pci->func);
}

/* A device on a node without CPUs is near those of whatever holds that node. */
static hwloc_bitmap_t copy_nearby_cpus(const struct hwloc_obj *object)
{
    while (object->parent && (!object->cpuset || hwloc_bitmap_iszero(object->cpuset)))
        object = object->parent;
    return hwloc_bitmap_dup(object->cpuset);
}

static struct pci_path path_to(const struct hwloc_obj *device)
{
    struct pci_path path = {0};

    for (const struct hwloc_obj *above = device->parent; above; above = above->parent) {
        if (above->type != HWLOC_OBJ_BRIDGE)
            continue;
        memmove(path.bridges + 1, path.bridges, sizeof path.bridges - sizeof *path.bridges);
        path.bridges[0] = (int)above->logical_index;
        path.count += path.count < PCI_PATH_LIMIT;
    }
    return path;
}

/* An XML file records what the runtimes reported to hwloc. Level Zero's device has its tiles below
 * it. */
static void describe_recorded_card(const struct hwloc_obj *device, struct gpu *card)
{
    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling) {
        const char *nvidia = hwloc_obj_get_info_by_name(child, "NVIDIAUUID");
        const char *amd = hwloc_obj_get_info_by_name(child, "AMDUUID");

        if (nvidia || amd)
            snprintf(card->uuid, sizeof card->uuid, "%s%s", nvidia ? "" : "GPU-",
                     nvidia ? nvidia : amd);
        if (card->vendor == GPU_INTEL && child->io_arity > 1)
            card->tile_count = (int)child->io_arity;
    }
}

bool devices_add_card(struct devices *devices, struct gpu card, bool is_accessible,
                      const struct hwloc_obj *device)
{
    card.card_index = is_accessible ? 0 : -1;
    for (int i = 0; is_accessible && i < devices->gpu_count; i++)
        if (devices->gpus[i].vendor == card.vendor)
            card.card_index = MAX(card.card_index, devices->gpus[i].card_index + 1);
    do {
        struct gpu *gpus = reallocarray(devices->gpus, (size_t)devices->gpu_count + 1, sizeof card);

        if (!gpus)
            return false;
        devices->gpus = gpus;
        if (device && !(card.cpus = copy_nearby_cpus(device)))
            return false;
        gpus[devices->gpu_count++] = card;
    } while (++card.tile < card.tile_count);
    return true;
}

static bool add_card(struct search *search, const struct hwloc_obj *device, enum gpu_vendor vendor)
{
    struct gpu card = {
        .vendor = vendor, .model = device->attr->pcidev.device_id, .path = path_to(device)};
    bool is_accessible = true;

    format_address(device, card.pci);
    if (search->topology->is_local)
        is_accessible = device_files_describe_card(&card, &(struct error){""}) == 0;
    else
        describe_recorded_card(device, &card);
    return devices_add_card(search->devices, card, is_accessible, device);
}

/* An XML file records the ports' states, and no speed. The PCI class stands in for the layer. */
static struct nic_link recorded_link(hwloc_obj_t os_device)
{
    bool is_ethernet = os_device->parent->attr->pcidev.class_id == SUBCLASS_ETHERNET;
    struct nic_link link = {.layer = is_ethernet ? LINK_LAYER_ETHERNET : LINK_LAYER_INFINIBAND};

    for (int port = 1;; port++) {
        char key[32];

        snprintf(key, sizeof key, "Port%dState", port);
        const char *state = hwloc_obj_get_info_by_name(os_device, key);
        if (state)
            link.is_inactive = strtol(state, NULL, 10) != NIC_PORT_ACTIVE;
        if (!state || !link.is_inactive)
            return link;
    }
}

static bool add_nic(struct search *search, const struct hwloc_obj *device, const char *name,
                    struct nic_link recorded)
{
    struct devices *devices = search->devices;
    struct nic *nics = reallocarray(devices->nics, (size_t)devices->nic_count + 1, sizeof *nics);

    if (!nics)
        return false;
    devices->nics = nics;

    struct nic *nic = &nics[devices->nic_count++];
    *nic = (struct nic){.cpus = copy_nearby_cpus(device), .path = path_to(device)};
    snprintf(nic->name, sizeof nic->name, "%s", name);
    nic->link = search->topology->is_local ? nic_link_read(name) : recorded;
    return nic->cpus != NULL;
}

const struct nic *devices_find_nic(const struct devices *devices, const char *name)
{
    for (int i = 0; i < devices->nic_count; i++)
        if (strcmp(devices->nics[i].name, name) == 0)
            return &devices->nics[i];
    return NULL;
}

/* Such as Soft-RoCE's, which has no PCI device and so is near all CPUs. */
static void add_virtual_nic(const char *name, void *context)
{
    struct search *search = context;

    if (!devices_find_nic(search->devices, name) &&
        !add_nic(search, hwloc_get_root_obj(search->topology->hwloc), name, (struct nic_link){0}))
        search->is_out_of_memory = true;
}

/* hwloc does not record libfabric's name for it. The driver counts them in PCI order. */
static bool add_slingshot(struct search *search, const struct hwloc_obj *device)
{
    char pci[PCI_ADDRESS_BYTES];
    char name[NIC_NAME_BYTES];

    format_address(device, pci);
    int number = search->topology->is_local ? device_files_slingshot_number(pci) : -1;
    snprintf(name, sizeof name, "cxi%d", number >= 0 ? number : search->slingshot_count);
    search->slingshot_count++;
    return add_nic(search, device, name, (struct nic_link){.layer = LINK_LAYER_SLINGSHOT});
}

/* False without memory, as are the other functions that add. */
static bool add_device(struct search *search, const struct hwloc_obj *device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    enum gpu_vendor vendor;

    if (devices_identify_gpu(pci, &vendor))
        return add_card(search, device, vendor);
    if (pci->vendor_id == VENDOR_INTEL && pci->class_id >> 8 == CLASS_DISPLAY)
        search->devices->has_integrated_intel =
            !search->topology->is_local || device_files_show_integrated_intel();
    if (pci->vendor_id == VENDOR_CRAY && pci->device_id == DEVICE_SLINGSHOT)
        return add_slingshot(search, device);
    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling) {
        if (child->type == HWLOC_OBJ_OS_DEVICE && child->name &&
            child->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS &&
            !add_nic(search, device, child->name, recorded_link(child)))
            return false;
    }
    return true;
}

static uint64_t address_of(const void *element)
{
    const struct hwloc_pcidev_attr_s *pci = &(*(const hwloc_obj_t *)element)->attr->pcidev;

    return (uint64_t)pci->domain << 24 | (uint64_t)(pci->bus << 16 | pci->dev << 8 | pci->func);
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(address_of(left), address_of(right));
}

int devices_find(const struct topology *topology, const char *const *environment,
                 struct devices *devices, struct error *error)
{
    struct search search = {.topology = topology, .devices = devices};
    unsigned count = hwloc_get_nbobjs_by_depth(topology->hwloc, HWLOC_TYPE_DEPTH_PCI_DEVICE);

    *devices = (struct devices){0};
    hwloc_obj_t *sorted = (hwloc_obj_t *)calloc(count + 1, sizeof(hwloc_obj_t));
    if (!sorted)
        return error_no_memory(error);
    for (unsigned i = 0; i < count; i++)
        sorted[i] = hwloc_get_obj_by_depth(topology->hwloc, HWLOC_TYPE_DEPTH_PCI_DEVICE, i);
    qsort((void *)sorted, count, sizeof(hwloc_obj_t), compare_addresses);

    for (unsigned i = 0; !search.is_out_of_memory && i < count; i++)
        search.is_out_of_memory = !add_device(&search, sorted[i]);
    free((void *)sorted);
    if (topology->is_local)
        sysfs_list(FSROOT("/sys/class/infiniband"), "*", add_virtual_nic, &search);
    if (search.is_out_of_memory ||
        (topology->is_local && devices->gpu_count > 0 && !kfd_order_apply(devices))) {
        devices_free(devices);
        return error_no_memory(error);
    }
    visibility_apply(devices, environment);
    return 0;
}

void devices_free(struct devices *devices)
{
    for (int i = 0; i < devices->gpu_count; i++)
        hwloc_bitmap_free(devices->gpus[i].cpus);
    for (int i = 0; i < devices->nic_count; i++)
        hwloc_bitmap_free(devices->nics[i].cpus);
    free(devices->gpus);
    free(devices->nics);
    *devices = (struct devices){0};
}
