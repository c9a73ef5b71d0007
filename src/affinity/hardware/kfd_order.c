#include "affinity/hardware/kfd_order.h"

#include <stdlib.h>
#include <string.h>

#include "affinity/hardware/device_files.h"
#include "base/sysfs.h"

#define NODES "/sys/class/kfd/kfd/topology/nodes"

/* 0 if it cannot be read, as for a GPU outside the device cgroup. */
static unsigned long long read_number(int node, const char *label)
{
    return strtoull(sysfs_read(FSROOT(NODES "/%d/properties", node), label).text, NULL, 10);
}

/* The last entry of the AMD card at that address, or -1. */
static int find_card(const struct devices *devices, unsigned domain, unsigned location)
{
    char pci[PCI_ADDRESS_BYTES];
    int i = devices->gpu_count - 1;

    snprintf(pci, sizeof pci, "%04x:%02x:%02x.%x", domain, location >> 8 & 0xff,
             location >> 3 & 0x1f, location & 7);
    while (i >= 0 && (devices->gpus[i].vendor != GPU_AMD || strcmp(devices->gpus[i].pci, pci) != 0))
        i--;
    return i;
}

/* A partition has its number where the PCI function would be. */
static int find_card_of(const struct devices *devices, int node)
{
    unsigned domain = (unsigned)read_number(node, "domain ");
    unsigned location = (unsigned)read_number(node, "location_id ");
    int card = find_card(devices, domain, location);

    return card >= 0 ? card : find_card(devices, domain, location & ~7U);
}

/* Inserts a copy of that card after it, or for -1 appends an integrated GPU. */
static struct gpu *insert(struct devices *devices, int card)
{
    int count = devices->gpu_count + devices->integrated_amd_count;
    struct gpu *gpus = reallocarray(devices->gpus, (size_t)count + 1, sizeof *gpus);

    if (!gpus)
        return NULL;
    devices->gpus = gpus;
    if (card < 0) {
        devices->integrated_amd_count++;
        gpus[count] = (struct gpu){.vendor = GPU_AMD};
        return &gpus[count];
    }
    memmove(gpus + card + 1, gpus + card, (size_t)(count - card) * sizeof *gpus);
    devices->gpu_count++;
    if (gpus[card].cpus && !(gpus[card + 1].cpus = hwloc_bitmap_dup(gpus[card].cpus)))
        return NULL;
    return &gpus[card + 1];
}

/* ROCm skips a node whose render node it may not open. */
static bool add_node(struct devices *devices, int node, int *next_index)
{
    int card = find_card_of(devices, node);
    int minor = (int)read_number(node, "drm_render_minor ");
    unsigned long long id = read_number(node, "unique_id ");
    struct gpu *gpu = card >= 0 && !devices->gpus[card].has_kfd_node ? &devices->gpus[card]
                                                                     : insert(devices, card);

    if (!gpu)
        return false;
    gpu->has_kfd_node = true;
    gpu->card_index =
        device_files_check_access(GPU_AMD, minor, &(struct error){""}) == 0 ? (*next_index)++ : -1;
    gpu->uuid[0] = '\0';
    if (id != 0)
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-%016llx", id);
    return true;
}

bool kfd_order_apply(struct devices *devices)
{
    int node_count = sysfs_list(FSROOT(NODES), "[0-9]*", NULL, NULL), next_index = 0;

    for (int i = 0; node_count > 0 && i < devices->gpu_count; i++)
        if (devices->gpus[i].vendor == GPU_AMD)
            devices->gpus[i].card_index = -1;
    for (int node = 0; node < node_count; node++)
        if (read_number(node, "simd_count ") > 0 && !add_node(devices, node, &next_index))
            return false;
    return true;
}
