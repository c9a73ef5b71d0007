#include "affinity/hardware/visibility.h"

#include "base/array.h"
#include "support/suite.h"

#define CUDA "CUDA_VISIBLE_DEVICES="
#define ROCR "ROCR_VISIBLE_DEVICES="
#define HIP "HIP_VISIBLE_DEVICES="
#define ZE "ZE_AFFINITY_MASK="
#define PCI_ORDER "ZE_ENABLE_PCI_ID_DEVICE_ORDER="
#define HIERARCHY "ZE_FLAT_DEVICE_HIERARCHY="

enum {
    GPU_COUNT = 4,
    VARIABLE_LIMIT = 8,
};

/* Each letter of `vendors` is a GPU: n, a or i, or t and T for the tiles of one Intel card. A
 * + at the end is an integrated Intel GPU. */
static const struct {
    const char *vendors;
    const char *environment[3];
    int visible[GPU_COUNT];
} CASES[] = {
    {"nnnn", {NULL}, {0, 1, 2, 3}},
    {"nnnn", {CUDA "3, 1"}, {-1, 1, -1, 0}},
    {"nnnn", {CUDA ""}, {-1, -1, -1, -1}},
    {"nnnn", {CUDA "2,-1,0"}, {-1, -1, 0, -1}},
    {"nnnn", {CUDA "2,99999999999999999999,0"}, {-1, -1, 0, -1}},
    {"nnnn", {CUDA "1,1,0"}, {-1, 0, -1, -1}},
    {"nnnn", {CUDA "GPU-a2,GPU-a0ff"}, {1, -1, 0, -1}},
    {"nnnn", {CUDA "GPU-a"}, {-1, -1, -1, -1}},
    {"nnnn", {ROCR "0", ZE "0"}, {0, 1, 2, 3}},
    {"aaaa", {ROCR "3,GPU-a1ff"}, {-1, 1, -1, 0}},
    {"aaaa", {ROCR "1,2,3", HIP "2,0"}, {-1, 1, -1, 0}},
    {"aaaa", {CUDA "2,3"}, {-1, -1, 0, 1}},
    {"aaaa", {CUDA "2", HIP "1"}, {-1, 0, -1, -1}},
    {"iiii", {ZE "3,7,1"}, {-1, 0, -1, 1}},
    {"iiii", {ZE ""}, {0, 1, 2, 3}},
    {"tTtT", {NULL}, {0, 1, 2, 3}},
    {"tTtT", {ZE "1,2"}, {-1, 0, 1, -1}},
    {"tTtT", {ZE "1", HIERARCHY "COMPOSITE"}, {-1, -1, 0, 0}},
    {"tTtT", {HIERARCHY "COMPOSITE"}, {0, 0, 1, 1}},
    {"tTtT", {ZE "1,0.1"}, {-1, 0, 1, 1}},
    {"tTtT", {ZE "0.1,3", HIERARCHY "FLAT"}, {-1, -1, -1, 0}},
    {"iiii+", {ZE "0,4"}, {0, -1, -1, -1}},
    {"iiii+", {PCI_ORDER "1"}, {0, 1, 2, 3}},
    {"iiii+", {ZE "0,2,4", PCI_ORDER "1"}, {-1, 0, -1, 1}},
    {"iiii", {ZE "0,2,4", PCI_ORDER "1"}, {0, -1, 1, -1}},
    {"tTtT+", {ZE "1.1", PCI_ORDER "1"}, {-1, 0, -1, -1}},
    {"nain", {NULL}, {0, 0, 0, 1}},
    {"nana", {CUDA "1"}, {-1, -1, 0, 0}},
};

static struct devices make_devices(const char *vendors, struct gpu *gpus)
{
    int counts[GPU_VENDOR_COUNT] = {0};

    for (int i = 0; i < GPU_COUNT; i++) {
        char letter = vendors[i];
        struct gpu *gpu = &gpus[i];

        *gpu = (struct gpu){.vendor = GPU_INTEL, .tile = letter == 'T'};
        if (letter == 'n' || letter == 'a')
            gpu->vendor = letter == 'n' ? GPU_NVIDIA : GPU_AMD;
        gpu->tile_count = strchr("tT", letter) ? 2 : 0;
        gpu->card_index = gpu->tile ? gpus[i - 1].card_index : counts[gpu->vendor]++;
        snprintf(gpu->uuid, sizeof gpu->uuid, "GPU-a%dff", i);
    }
    return (struct devices){
        .gpus = gpus, .gpu_count = GPU_COUNT, .has_integrated_intel = vendors[GPU_COUNT] == '+'};
}

START_TEST(the_variables_hide_and_renumber)
{
    for (size_t c = 0; c < ARRAY_LENGTH(CASES); c++) {
        struct gpu gpus[GPU_COUNT];
        struct devices devices = make_devices(CASES[c].vendors, gpus);

        visibility_apply(&devices, CASES[c].environment);
        for (int i = 0; i < GPU_COUNT; i++)
            ck_assert_msg(gpus[i].visible_index == CASES[c].visible[i], "case %zu: GPU %d is %d", c,
                          i, gpus[i].visible_index);
    }
}
END_TEST

struct overlay {
    char texts[VARIABLE_LIMIT][80];
    const char *entries[VARIABLE_LIMIT];
    int count;
};

static void add(void *context, const char *name, const char *value)
{
    struct overlay *overlay = context;

    snprintf(overlay->texts[overlay->count], sizeof *overlay->texts, "%s=%s", name, value);
    overlay->entries[overlay->count] = overlay->texts[overlay->count];
    overlay->count++;
}

START_TEST(a_mask_leaves_exactly_its_gpu)
{
    for (size_t c = 0; c < ARRAY_LENGTH(CASES); c++) {
        for (int chosen = 0; chosen < GPU_COUNT; chosen++) {
            struct gpu gpus[GPU_COUNT];
            struct devices devices = make_devices(CASES[c].vendors, gpus);
            struct overlay overlay = {0};

            if (CASES[c].visible[chosen] < 0)
                continue;
            visibility_apply(&devices, CASES[c].environment);
            visibility_mask(&devices, chosen, CASES[c].environment, add, &overlay);
            /* Of two entries with one name, the first counts. */
            memcpy((void *)&overlay.entries[overlay.count], (const void *)CASES[c].environment,
                   sizeof CASES[c].environment);
            visibility_apply(&devices, overlay.entries);
            for (int i = 0; i < GPU_COUNT; i++)
                ck_assert_msg(gpus[i].visible_index == (i == chosen ? 0 : -1),
                              "case %zu: the mask for %d makes %d number %d", c, chosen, i,
                              gpus[i].visible_index);
        }
    }
}
END_TEST

START_TEST(a_mask_keeps_the_users_uuid_and_order)
{
    const char *environment[] = {CUDA "0,GPU-a2", NULL};
    struct gpu gpus[GPU_COUNT];
    struct devices devices = make_devices("nnnn", gpus);
    struct overlay overlay = {0};

    visibility_apply(&devices, environment);
    visibility_mask(&devices, 2, environment, add, &overlay);
    ck_assert_int_eq(overlay.count, 1);
    ck_assert_str_eq(overlay.entries[0], CUDA "GPU-a2");
}
END_TEST

static void expect_mask(struct devices *devices, const char *variable, const char *expected)
{
    const char *environment[] = {variable, NULL};
    struct overlay overlay = {0};

    visibility_apply(devices, environment);
    visibility_mask(devices, 2, environment, add, &overlay);
    ck_assert_str_eq(overlay.entries[0], expected);
}

START_TEST(a_mask_is_a_uuid_unless_that_is_ambiguous_or_the_user_gave_numbers)
{
    struct gpu gpus[GPU_COUNT];
    struct devices devices = make_devices("nnnn", gpus);

    expect_mask(&devices, NULL, CUDA "GPU-a2ff");
    expect_mask(&devices, CUDA "2,3", CUDA "2");
    gpus[2].uuid[0] = '\0';
    expect_mask(&devices, NULL, CUDA "2");

    devices = make_devices("aaaa", gpus);
    expect_mask(&devices, NULL, ROCR "GPU-a2ff");
    expect_mask(&devices, HIP "2", ROCR "2");
    memcpy(gpus[3].uuid, gpus[2].uuid, sizeof gpus->uuid);
    expect_mask(&devices, NULL, ROCR "2");
}
END_TEST

START_TEST(a_mask_does_not_renumber_what_the_user_named)
{
    const char *environment[] = {ZE "1,2", NULL};
    struct gpu gpus[GPU_COUNT];
    struct devices devices = make_devices("tTtT", gpus);
    struct overlay overlay = {0};

    visibility_apply(&devices, environment);
    visibility_mask(&devices, 2, environment, add, &overlay);
    ck_assert_int_eq(overlay.count, 1);
    ck_assert_str_eq(overlay.entries[0], ZE "2");
}
END_TEST

SUITE(visibility, a_mask_does_not_renumber_what_the_user_named, the_variables_hide_and_renumber,
      a_mask_leaves_exactly_its_gpu, a_mask_keeps_the_users_uuid_and_order,
      a_mask_is_a_uuid_unless_that_is_ambiguous_or_the_user_gave_numbers)
