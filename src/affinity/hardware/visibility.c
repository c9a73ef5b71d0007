#include "affinity/hardware/visibility.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char CUDA_LIST[] = "CUDA_VISIBLE_DEVICES";
static const char CUDA_ORDER[] = "CUDA_DEVICE_ORDER";
static const char ROCR_LIST[] = "ROCR_VISIBLE_DEVICES";
static const char HIP_LIST[] = "HIP_VISIBLE_DEVICES";
static const char ZE_MASK[] = "ZE_AFFINITY_MASK";
static const char ZE_HIERARCHY[] = "ZE_FLAT_DEVICE_HIERARCHY";
static const char ZE_PCI_ORDER[] = "ZE_ENABLE_PCI_ID_DEVICE_ORDER";
/* An empty mask hides nothing from Level Zero, but one that names no device hides all. */
static const char ZE_NO_DEVICE[] = "9999";

/* One entry of a list, without blanks. One that is too long to be valid is empty. */
struct entry {
    char text[GPU_UUID_BYTES];
};

static const char *lookup(const char *const *environment, const char *name)
{
    size_t length = strlen(name);

    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    }
    return NULL;
}

/* Moves `list` past the entry, and to NULL after the last. */
static bool next_entry(const char **list, struct entry *entry)
{
    if (!*list)
        return false;
    const char *start = *list + strspn(*list, " ");
    size_t length = strcspn(start, ",");

    *list = start[length] ? start + length + 1 : NULL;
    while (length > 0 && start[length - 1] == ' ')
        length--;
    snprintf(entry->text, sizeof entry->text, "%.*s", length < sizeof entry->text ? (int)length : 0,
             start);
    return true;
}

/* -1 unless the text is a number and nothing else. */
static int parse_index(const char *text)
{
    char *end;
    long index = strtol(text, &end, 10);

    return isdigit((unsigned char)*text) && !*end && index <= INT_MAX ? (int)index : -1;
}

/* The GPUs that the runtimes number, of which ranks get only the first `gpu_count`. */
static int numbered_count(const struct devices *devices)
{
    return devices->gpu_count + devices->integrated_amd_count;
}

static bool is_candidate(const struct gpu *gpu, enum gpu_vendor vendor)
{
    return gpu->vendor == vendor && gpu->visible_index >= 0;
}

/* An entry is a number, or a start of a UUID that fits only one GPU. */
static const struct gpu *find_entry(const struct devices *devices, enum gpu_vendor vendor,
                                    const struct entry *entry)
{
    int index = parse_index(entry->text);
    bool is_uuid = strncmp(entry->text, "GPU-", 4) == 0;
    const struct gpu *found = NULL;

    for (int i = 0; i < numbered_count(devices); i++) {
        const struct gpu *gpu = &devices->gpus[i];

        if (!is_candidate(gpu, vendor) ||
            (is_uuid ? strncasecmp(gpu->uuid, entry->text, strlen(entry->text)) != 0
                     : gpu->visible_index != index))
            continue;
        if (found)
            return NULL;
        found = gpu;
    }
    return found;
}

/* Keeps the vendor's visible GPUs that the list names, in its order. It ends at an entry that is
 * invalid or repeated. */
static void apply_list(struct devices *devices, enum gpu_vendor vendor, const char *list)
{
    struct entry entry;
    int count = 0;

    if (!list)
        return;
    /* Entries refer to the old numbers, so those stay until the list is read. */
    for (int i = 0; i < numbered_count(devices); i++)
        devices->gpus[i].list_position = -1;
    while (next_entry(&list, &entry)) {
        const struct gpu *gpu = find_entry(devices, vendor, &entry);

        if (!gpu || gpu->list_position >= 0)
            break;
        devices->gpus[gpu - devices->gpus].list_position = count++;
    }
    for (int i = 0; i < numbered_count(devices); i++) {
        if (devices->gpus[i].vendor == vendor)
            devices->gpus[i].visible_index = devices->gpus[i].list_position;
    }
}

static const char *level_zero_mask(const char *const *environment)
{
    const char *mask = lookup(environment, ZE_MASK);

    return mask && *mask && strcmp(mask, "default") != 0 ? mask : NULL;
}

/* Whether the mask counts cards, with "CARD.TILE" for a tile. Otherwise it counts tiles. */
static bool counts_cards(const char *const *environment)
{
    const char *hierarchy = lookup(environment, ZE_HIERARCHY);
    const char *mask = level_zero_mask(environment);

    return hierarchy ? strcmp(hierarchy, "COMPOSITE") == 0 : mask && strchr(mask, '.');
}

/* The mask's number for a tile, or for its card. Intel's driver sorts discrete GPUs first, by
 * address, unless PCI order is asked for: then the integrated GPU is number 0. */
static int mask_index(const struct devices *devices, const struct gpu *gpu,
                      const char *const *environment)
{
    const char *pci_order = lookup(environment, ZE_PCI_ORDER) ?: "";
    int index = devices->has_integrated_intel && strtol(pci_order, NULL, 10) != 0;

    if (counts_cards(environment))
        return index + gpu->card_index;
    for (const struct gpu *other = devices->gpus; other < gpu; other++)
        index += other->vendor == GPU_INTEL && other->card_index >= 0;
    return index;
}

static bool mask_names(const char *mask, bool by_card, int index, int own_tile)
{
    struct entry entry;

    while (next_entry(&mask, &entry)) {
        char *tile = entry.text;

        if (parse_index(strsep(&tile, ".")) == index &&
            (!tile || (by_card && parse_index(tile) == own_tile)))
            return true;
    }
    return false;
}

/* It keeps the order, and skips entries that name nothing. Whatever the mask's order, a program is
 * shown the integrated GPU last. Where cards are counted, a tile has its card's number. */
static void apply_level_zero_mask(struct devices *devices, const char *const *environment)
{
    const char *mask = level_zero_mask(environment);
    bool by_card = counts_cards(environment);
    int count = 0, last_shown = -1;

    for (int i = 0; i < devices->gpu_count; i++) {
        struct gpu *gpu = &devices->gpus[i];

        if (!is_candidate(gpu, GPU_INTEL))
            continue;
        int index = mask_index(devices, gpu, environment);
        if (mask && !mask_names(mask, by_card, index, gpu->tile)) {
            gpu->visible_index = -1;
            continue;
        }
        count += index != last_shown;
        last_shown = index;
        gpu->visible_index = count - 1;
    }
}

void visibility_apply(struct devices *devices, const char *const *environment)
{
    const char *cuda_list = lookup(environment, CUDA_LIST);
    const char *hip_list = lookup(environment, HIP_LIST);

    for (int i = 0; i < numbered_count(devices); i++)
        devices->gpus[i].visible_index = devices->gpus[i].card_index;
    apply_list(devices, GPU_NVIDIA, cuda_list);
    /* HIP chooses among those that ROCr shows it, and reads CUDA's list where it has none. */
    apply_list(devices, GPU_AMD, lookup(environment, ROCR_LIST));
    apply_list(devices, GPU_AMD, hip_list ? hip_list : cuda_list);
    apply_level_zero_mask(devices, environment);
}

bool visibility_counts_fastest_first(const char *const *environment)
{
    const char *order = lookup(environment, CUDA_ORDER) ?: "";
    const char *list = lookup(environment, CUDA_LIST);
    bool has_numbers = !list && *order;
    struct entry entry;

    while (next_entry(&list, &entry))
        has_numbers |= parse_index(entry.text) >= 0;
    return has_numbers && strcmp(order, "PCI_BUS_ID") != 0;
}

struct masking {
    const struct devices *devices;
    const struct gpu *gpu;
    const char *const *environment;
    visibility_setter *set;
    void *context;
};

static bool has_vendor(const struct devices *devices, enum gpu_vendor vendor)
{
    for (int i = 0; i < devices->gpu_count; i++) {
        if (devices->gpus[i].vendor == vendor)
            return true;
    }
    return false;
}

/* The partitions of a card may have the same. */
static bool has_own_uuid(const struct devices *devices, const struct gpu *gpu)
{
    for (int i = 0; i < numbered_count(devices); i++) {
        if (&devices->gpus[i] != gpu && strcasecmp(devices->gpus[i].uuid, gpu->uuid) == 0)
            return false;
    }
    return *gpu->uuid;
}

/* A UUID holds however the runtime counts. But a GPU that the user chose by number keeps that
 * number: if we miscounted, the UUID would be of a GPU outside the user's list. */
static void set_list(const struct masking *masking, const char *name, bool has_users_list)
{
    const struct gpu *gpu = masking->gpu;
    const char *list = lookup(masking->environment, name);
    bool has_uuid = has_own_uuid(masking->devices, gpu), is_named = false;
    struct entry entry;

    while (has_uuid && !is_named && next_entry(&list, &entry))
        is_named = *entry.text && strncasecmp(gpu->uuid, entry.text, strlen(entry.text)) == 0;
    if (!is_named)
        snprintf(entry.text, sizeof entry.text, "%d", gpu->card_index);
    masking->set(masking->context, name, has_uuid && !has_users_list ? gpu->uuid : entry.text);
}

/* Under a user's list the order is left alone: in another, the number might be a GPU outside it. */
static void show_nvidia(const struct masking *masking)
{
    bool has_users_list = lookup(masking->environment, CUDA_LIST);

    set_list(masking, CUDA_LIST, has_users_list);
    if (!has_users_list && !masking->devices->has_cuda_order)
        masking->set(masking->context, CUDA_ORDER, "PCI_BUS_ID");
}

/* ROCr then shows one GPU, so any list that HIP reads must name the first. */
static void show_amd(const struct masking *masking)
{
    bool has_nvidia = has_vendor(masking->devices, GPU_NVIDIA);
    bool has_hip_list = lookup(masking->environment, HIP_LIST);
    bool has_cuda_list = lookup(masking->environment, CUDA_LIST);

    set_list(masking, ROCR_LIST,
             has_hip_list || has_cuda_list || lookup(masking->environment, ROCR_LIST));
    if (has_nvidia || has_hip_list)
        masking->set(masking->context, HIP_LIST, "0");
    if (!has_nvidia && has_cuda_list)
        masking->set(masking->context, CUDA_LIST, "0");
}

/* Level Zero's mask takes no UUID. */
static void show_intel(const struct masking *masking)
{
    const struct gpu *gpu = masking->gpu;
    bool by_card = counts_cards(masking->environment);
    bool has_tiles = gpu->tile_count > 0;
    int index = mask_index(masking->devices, gpu, masking->environment);
    char value[32];

    for (const struct gpu *other = masking->devices->gpus; other < gpu; other++)
        has_tiles = has_tiles || other->tile_count > 0;
    if (by_card && gpu->tile_count > 0)
        snprintf(value, sizeof value, "%d.%d", index, gpu->tile);
    else
        snprintf(value, sizeof value, "%d", index);
    masking->set(masking->context, ZE_MASK, value);
    /* Drivers differ in their default. Under a user's mask it might change what that means. */
    if (has_tiles && !level_zero_mask(masking->environment) &&
        !lookup(masking->environment, ZE_HIERARCHY))
        masking->set(masking->context, ZE_HIERARCHY, "FLAT");
}

void visibility_mask(const struct devices *devices, int gpu_index, const char *const *environment,
                     visibility_setter *set, void *context)
{
    static const struct {
        void (*show)(const struct masking *);
        const char *name, *value_for_none;
    } VENDORS[GPU_VENDOR_COUNT] = {
        [GPU_NVIDIA] = {show_nvidia, CUDA_LIST, ""},
        [GPU_AMD] = {show_amd, ROCR_LIST, ""},
        [GPU_INTEL] = {show_intel, ZE_MASK, ZE_NO_DEVICE},
    };
    struct masking masking = {devices, &devices->gpus[gpu_index], environment, set, context};

    for (enum gpu_vendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++) {
        if (vendor == masking.gpu->vendor)
            VENDORS[vendor].show(&masking);
        else if (has_vendor(devices, vendor))
            set(context, VENDORS[vendor].name, VENDORS[vendor].value_for_none);
    }
}
