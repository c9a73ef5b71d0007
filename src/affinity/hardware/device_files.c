#include "affinity/hardware/device_files.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sysfs.h"

static int count_entries(const char *directory, const char *pattern)
{
    return sysfs_list(directory, pattern, NULL, NULL);
}

static void parse_suffix(const char *name, void *number)
{
    *(int *)number = (int)strtol(name + strcspn(name, "0123456789"), NULL, 10);
}

/* The N of the entry PREFIXN in a subdirectory of a PCI device, or -1. */
static int entry_number(const char *pci, const char *subdirectory, const char *pattern)
{
    int number = -1;

    sysfs_list(FSROOT(PCI_DIRECTORY "/%s/%s", pci, subdirectory), pattern, parse_suffix, &number);
    return number;
}

/* The kernel also consults the device cgroup, with which batch systems assign GPUs. */
static bool may_open(const char *path)
{
    return access(path, R_OK | W_OK) == 0;
}

/* Intel's drivers also serve the integrated GPU of most desktops. */
static bool drives_a_discrete_card(const char *driver)
{
    struct sysfs_path path = sysfs_locate("/sys/bus/pci/drivers/%s", driver);
    int count = count_entries(path.text, "*:*:*.?");

    return count > 0 && count > count_entries(path.text, "0000:00:02.?");
}

bool device_files_show_any(void)
{
    return may_open(FSROOT("/dev/nvidiactl")) || may_open(FSROOT("/dev/kfd")) ||
           drives_a_discrete_card("i915") || drives_a_discrete_card("xe") ||
           device_files_show_rdma();
}

bool device_files_show_rdma(void)
{
    return count_entries(FSROOT("/sys/class/infiniband"), "*") > 0 ||
           count_entries(FSROOT("/sys/class/cxi"), "*") > 0;
}

int device_files_card_number(const char *pci, enum gpu_vendor vendor)
{
    if (vendor == GPU_NVIDIA)
        return (int)sysfs_read_number(FSROOT(NVIDIA_INFORMATION, pci), "Device Minor:");
    return entry_number(pci, "drm", "renderD[0-9]*");
}

static int check_node(const char *path, struct error *error)
{
    return may_open(path) ? 0 : error_errno(error, "cannot open %s", path);
}

int device_files_check_access(enum gpu_vendor vendor, int number, struct error *error)
{
    const struct gpu_vendor_info *info = &GPU_VENDORS[vendor];

    if (check_node(FSROOT("%s%d", info->node_prefix, number), error) < 0)
        return -1;
    return info->control_node ? check_node(FSROOT("%s", info->control_node), error) : 0;
}

static int check_access(const struct gpu *card, struct error *error)
{
    int number = device_files_card_number(card->pci, card->vendor);

    if (number < 0 && card->vendor == GPU_NVIDIA)
        return error_set(error, "NVIDIA's kernel driver does not list it in /proc/driver/nvidia");
    if (number < 0)
        return error_set(error, "the kernel gives it no render node in /dev/dri");
    return device_files_check_access(card->vendor, number, error);
}

bool device_files_show_integrated_intel(void)
{
    const struct gpu card = {.pci = "0000:00:02.0", .vendor = GPU_INTEL};

    return strcmp(sysfs_read(FSROOT(PCI_DIRECTORY "/%s/vendor", card.pci), "").text, "0x8086") ==
               0 &&
           check_access(&card, &(struct error){""}) == 0;
}

/* The xe driver has a directory for each tile, and i915 one for each tile's GT. */
static int count_tiles(const char *pci)
{
    int count = count_entries(FSROOT(PCI_DIRECTORY "/%s", pci), "tile[0-9]*");

    if (count == 0) {
        int number = entry_number(pci, "drm", "card[0-9]*");

        count = count_entries(FSROOT(PCI_DIRECTORY "/%s/drm/card%d/gt", pci, number), "gt[0-9]*");
    }
    return count > 1 ? count : 0;
}

int device_files_describe_card(struct gpu *card, struct error *error)
{
    if (card->vendor == GPU_NVIDIA) {
        struct sysfs_text uuid = sysfs_read(FSROOT(NVIDIA_INFORMATION, card->pci), "GPU UUID:");

        /* The driver writes question marks until it has initialized the GPU. */
        snprintf(card->uuid, sizeof card->uuid, "%.47s", strchr(uuid.text, '?') ? "" : uuid.text);
    } else if (card->vendor == GPU_AMD) {
        struct sysfs_text id = sysfs_read(FSROOT(PCI_DIRECTORY "/%s/unique_id", card->pci), "");

        snprintf(card->uuid, sizeof card->uuid, "%s%.31s", *id.text ? "GPU-" : "", id.text);
    } else {
        card->tile_count = count_tiles(card->pci);
    }
    return check_access(card, error);
}

int device_files_slingshot_number(const char *pci)
{
    return entry_number(pci, "cxi", "cxi[0-9]*");
}
