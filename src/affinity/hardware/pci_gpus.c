#include "affinity/hardware/pci_gpus.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "affinity/hardware/device_files.h"
#include "affinity/hardware/kfd_order.h"
#include "affinity/hardware/visibility.h"
#include "base/sysfs.h"

#define ACCEL_DIRECTORY "/sys/class/accel"

enum {
    VENDOR_HABANA = 0x1da3,
    DIRECTORY_BYTES = 320,
};

struct cards {
    struct card *entries;
    int count;
};

static struct sysfs_text read_text(const char *directory, const char *name)
{
    return sysfs_read(FSROOT("%s/%s", directory, name), "");
}

static long long read_number(const char *directory, const char *name)
{
    return sysfs_read_number(FSROOT("%s/%s", directory, name), "");
}

static struct card *add_card(struct cards *cards, const char *directory)
{
    struct card *card = reallocarray(cards->entries, (size_t)cards->count + 1, sizeof *card);
    struct sysfs_text version = read_text(directory, "driver_ver"); /* Gaudi's */

    if (!card)
        return NULL;
    cards->entries = card;
    card += cards->count++;
    *card =
        (struct card){.accel_number = -1, .numa_node = (int)read_number(directory, "numa_node")};
    if (!version.text[0])
        version = read_text(directory, "driver/module/version");
    snprintf(card->facts.driver_version, sizeof card->facts.driver_version, "%.47s", version.text);
    snprintf(card->kernel_driver, sizeof card->kernel_driver, "%.31s",
             sysfs_read_link(FSROOT("%s/driver", directory)).text);
    return card;
}

/* Each driver has its own place for a name, or none. */
static void name_card(struct card *card, const char *directory, const char *kind)
{
    long long memory_bytes = read_number(directory, "mem_info_vram_total");
    struct sysfs_text name = sysfs_read(FSROOT(NVIDIA_INFORMATION, card->facts.pci), "Model:");

    if (!name.text[0])
        name = read_text(directory, "product_name");
    if (!name.text[0])
        name = read_text(directory, "device_type");
    if (name.text[0] || !card->facts.pci[0])
        snprintf(card->facts.name, sizeof card->facts.name, "%s", name.text[0] ? name.text : kind);
    else
        snprintf(card->facts.name, sizeof card->facts.name, "%s %04llx:%04llx", kind,
                 read_number(directory, "vendor") & 0xffff,
                 read_number(directory, "device") & 0xffff);
    card->facts.memory_bytes = memory_bytes > 0 ? (uint64_t)memory_bytes : 0;
}

static struct hwloc_pcidev_attr_s read_identity(const char *directory, const char *address)
{
    struct hwloc_pcidev_attr_s pci = {0};
    char *end;

    pci.class_id = (unsigned short)(read_number(directory, "class") >> 8);
    pci.vendor_id = (unsigned short)read_number(directory, "vendor");
    pci.device_id = (unsigned short)read_number(directory, "device");
    pci.domain = strtoul(address, &end, 16);
    pci.bus = (unsigned char)strtoul(end + (*end == ':'), &end, 16);
    pci.dev = (unsigned char)strtoul(end + (*end == ':'), &end, 16);
    return pci;
}

static void add_pci_device(const char *address, void *cards)
{
    char directory[DIRECTORY_BYTES], kind[32] = "Gaudi";
    enum gpu_vendor vendor = GPU_NVIDIA;

    snprintf(directory, sizeof directory, PCI_DIRECTORY "/%s", address);

    struct hwloc_pcidev_attr_s pci = read_identity(directory, address);
    bool is_gpu = devices_identify_gpu(&pci, &vendor);
    struct card *card =
        is_gpu || pci.vendor_id == VENDOR_HABANA ? add_card(cards, directory) : NULL;

    if (!card)
        return;
    card->is_gpu = is_gpu;
    card->vendor = vendor;
    snprintf(card->facts.pci, sizeof card->facts.pci, "%s", address);
    if (is_gpu)
        snprintf(kind, sizeof kind, "%s GPU", GPU_VENDORS[vendor].name);
    name_card(card, directory, kind);
}

static void add_accel_device(const char *name, void *context)
{
    struct cards *cards = context;
    char directory[DIRECTORY_BYTES];
    struct card *card = NULL;

    snprintf(directory, sizeof directory, ACCEL_DIRECTORY "/%s/device", name);

    struct sysfs_text address = sysfs_read_link(FSROOT("%s", directory));
    for (int i = 0; i < cards->count; i++)
        if (address.text[0] && strcmp(cards->entries[i].facts.pci, address.text) == 0)
            card = &cards->entries[i];
    if (!card && (card = add_card(cards, directory))) {
        if (read_number(directory, "class") >= 0)
            snprintf(card->facts.pci, sizeof card->facts.pci, "%.19s", address.text);
        name_card(card, directory, card->kernel_driver[0] ? card->kernel_driver : "accelerator");
    }
    if (card) {
        card->is_gpu = false;
        card->accel_number = (int)strtol(name + strlen("accel"), NULL, 10);
    }
}

/* A container may have the file of a device without its directory in /sys. */
static void add_accel_file(const char *name, void *context)
{
    struct cards *cards = context;
    long number = strtol(name + strlen("accel"), NULL, 10);

    for (int i = 0; i < cards->count; i++)
        if (cards->entries[i].accel_number == number)
            return;
    add_accel_device(name, cards);
}

/* Appends the card as placement would see it. False without memory. */
static bool add_gpu(struct card *card, struct devices *devices)
{
    struct gpu gpu = {.vendor = card->vendor};

    snprintf(gpu.pci, sizeof gpu.pci, "%s", card->facts.pci);

    bool is_accessible = device_files_describe_card(&gpu, &card->obstacle) == 0;
    if (!is_accessible && !card->kernel_driver[0])
        error_format(&card->obstacle, "no kernel driver is bound to it");
    card->facts.tile_count = gpu.tile_count;
    return devices_add_card(devices, gpu, is_accessible, NULL);
}

static bool is_visible(const struct card *card, const struct devices *devices)
{
    for (int i = 0; i < devices->gpu_count; i++)
        if (strcmp(devices->gpus[i].pci, card->facts.pci) == 0 &&
            devices->gpus[i].visible_index >= 0)
            return true;
    return false;
}

static void find_obstacles(struct cards *cards)
{
    struct devices devices = {.has_integrated_intel = device_files_show_integrated_intel()};
    bool has_memory = true;

    for (int i = 0; has_memory && i < cards->count; i++)
        has_memory = !cards->entries[i].is_gpu || add_gpu(&cards->entries[i], &devices);
    has_memory = has_memory && kfd_order_apply(&devices);
    visibility_apply(&devices, (const char *const *)environ);
    for (int i = 0; has_memory && i < cards->count; i++) {
        struct card *card = &cards->entries[i];

        /* A partition may be open to the user where the card's first is not. */
        if (card->is_gpu && is_visible(card, &devices))
            card->obstacle = (struct error){""};
        else if (card->is_gpu && !card->obstacle.text[0])
            error_format(&card->obstacle, "hidden by %s",
                         GPU_VENDORS[card->vendor].visibility_variables);
    }
    devices_free(&devices);
}

struct card *pci_gpus_find(int *count)
{
    struct cards cards = {0};

    sysfs_list(FSROOT(PCI_DIRECTORY), "*:*:*.?", add_pci_device, &cards);
    sysfs_list(FSROOT(ACCEL_DIRECTORY), "accel[0-9]*", add_accel_device, &cards);
    sysfs_list(FSROOT("/dev/accel"), "accel[0-9]*", add_accel_file, &cards);
    find_obstacles(&cards);
    *count = cards.count;
    return cards.entries;
}

int pci_gpus_numa_node(const char *pci)
{
    return (int)sysfs_read_number(FSROOT(PCI_DIRECTORY "/%s/numa_node", pci), "");
}
