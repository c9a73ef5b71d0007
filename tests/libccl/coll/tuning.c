#include "coll/core/tuning.h"

#include <stdlib.h>

#include "base/array.h"
#include "coll/core/cpu_info.h"
#include "reduce/kernels.h"
#include "support/suite.h"

/* Rank r is pinned to CPU r modulo `cpus`. */
static struct control_block *make_local_size(int size, int cpus, uint32_t core_cache_bytes)
{
    struct control_block *controls = aligned_alloc(APART, (size_t)size * sizeof *controls);

    for (int rank = 0; rank < size; rank++) {
        struct cpu_info *cpu_info = &controls[rank].cpu_info;

        *cpu_info = (struct cpu_info){core_cache_bytes, 32 << 20, 2};
        CPU_SET_S((size_t)(rank % cpus), sizeof cpu_info->cpus, cpu_info->cpus);
    }
    return controls;
}

static void check_fit(int size, int cpus, uint32_t cache)
{
    struct control_block *controls = make_local_size(size, cpus, cache);
    struct tuning tuning = tuning_decide(controls, size, false);

    ck_assert_int_eq(tuning.is_oversubscribed, cpus < size);
    ck_assert_uint_le(tuning.oneshot_reduce_bytes, SLOT_BYTES);
    ck_assert_uint_le(tuning.oneshot_copy_bytes, SLOT_BYTES);
    ck_assert_uint_le(tuning.unsliced_reduce_bytes, SLOT_BYTES);
    ck_assert_uint_le(tuning.chunk_bytes * tuning.depth, POOL_BYTES_PER_RANK);
    ck_assert_uint_gt(tuning.chunk_bytes, 0);
    ck_assert_uint_eq(tuning.chunk_bytes % ((size_t)size * LINE_BYTES), 0);
    free(controls);
}

START_TEST(thresholds_fit_the_shared_memory_on_any_machine)
{
    static const int sizes[] = {1, 2, 3, 7, 64, 384, 1000, 4096};

    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        for (uint32_t cache = 64 << 10; cache <= 64 << 20; cache *= 32) {
            check_fit(sizes[i], sizes[i], cache);
            check_fit(sizes[i], 2, cache);
        }
    }
}
END_TEST

START_TEST(only_ranks_that_share_a_cpu_stop_spinning)
{
    struct control_block *controls = make_local_size(3, 2, 1 << 20);

    ck_assert_int_eq(tuning_wait_style(controls, 3, 0), WAIT_BY_YIELDING);
    ck_assert_int_eq(tuning_wait_style(controls, 3, 1), WAIT_BY_SPINNING);
    ck_assert_int_eq(tuning_wait_style(controls, 3, 2), WAIT_BY_YIELDING);
    free(controls);
}
END_TEST

START_TEST(nobody_spins_under_a_quota_that_is_too_small_for_its_ranks)
{
    struct control_block *controls = make_local_size(8, 128, 1 << 20);

    for (int rank = 0; rank < 8; rank++)
        controls[rank].cpu_info.quota = (struct cpu_quota){4, .group_id = 1};
    ck_assert_int_eq(tuning_wait_style(controls, 8, 5), WAIT_BY_SLEEPING);
    for (int rank = 0; rank < 8; rank++)
        controls[rank].cpu_info.quota.group_id = 1 + (uint64_t)rank / 4;
    ck_assert_int_eq(tuning_wait_style(controls, 8, 5), WAIT_BY_SPINNING);
    free(controls);
}
END_TEST

/* CPU c is in domain c modulo `domains`, so a leaf's ranks are not consecutive. 0 is unbound. */
struct machine {
    int size, cpus, domains;
    bool prefers_tree;
    int leaf_count;
};

static void check_tree(struct machine machine)
{
    struct control_block *controls = make_local_size(machine.size, machine.cpus, 1 << 20);
    struct tree_place *places = calloc((size_t)machine.size, sizeof *places);
    int placed = 0;

    for (int rank = 0; machine.domains && rank < machine.size; rank++)
        controls[rank].cpu_info.domain = (uint32_t)(rank % machine.cpus % machine.domains + 1);
    ck_assert_int_eq(tuning_decide(controls, machine.size, false).prefers_tree,
                     machine.prefers_tree);
    tuning_plan_tree(controls, machine.size, places);
    ck_assert_int_eq(places[0].leaf_count, machine.leaf_count);
    for (int first = 0; first < machine.size; first++) {
        int index = 0;

        for (int rank = first; places[first].first == first && rank >= 0;
             rank = places[rank].next) {
            ck_assert(places[rank].first == first && places[rank].index == index++);
            ck_assert(controls[rank].cpu_info.domain == controls[first].cpu_info.domain);
        }
        ck_assert(places[first].rank_count == index && index <= TREE_MAX_LEAF_RANKS);
        placed += index;
    }
    ck_assert_int_eq(placed, machine.size);
    free(places);
    free(controls);
}

START_TEST(the_tree_follows_the_machine)
{
    static const struct machine MACHINES[] = {
        {128, 128, 16, true, 16}, {100, 128, 16, true, 16},  {112, 112, 2, true, 8},
        {256, 128, 16, true, 16}, {128, 128, 0, false, 128}, {64, 64, 1, false, 4},
        {32, 128, 32, false, 32}, {16, 128, 2, false, 2},    {64, 2, 1, true, 4},
        {18, 2, 1, true, 2},      {8, 2, 1, false, 2},       {1, 1, 1, false, 1},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(MACHINES); i++)
        check_tree(MACHINES[i]);
}
END_TEST

static uint32_t domain_of(const char *mask, const char *cache, const char *numa_node)
{
    const char *texts[] = {mask, cache, numa_node};
    struct numlist lists[3] = {0};
    struct cpu_info cpu_info = {0};
    struct error error;

    for (int i = 0; i < 3; i++)
        ck_assert(!texts[i] || numlist_parse(texts[i], MASK_CPUS, &lists[i], &error) == 0);
    for (size_t i = 0; i < lists[0].count; i++)
        CPU_SET_S((size_t)lists[0].values[i], sizeof cpu_info.cpus, cpu_info.cpus);

    uint32_t domain = cpu_info_find_domain(&cpu_info, &lists[1], &lists[2]);
    for (int i = 0; i < 3; i++)
        numlist_free(&lists[i]);
    return domain;
}

START_TEST(a_domain_is_within_one_cache_and_one_numa_node)
{
    ck_assert_uint_eq(domain_of("10,138", "8-15,136-143", "0-63,128-191"), 9);
    ck_assert_uint_eq(domain_of("20", "0-55", "14-27"), 15);
    ck_assert_uint_eq(domain_of("20", NULL, "14-27"), 15);
    ck_assert_uint_eq(domain_of("20", "16-23", NULL), 17);
    ck_assert_uint_eq(domain_of("15-16", "8-15", "0-63"), 0);
    ck_assert_uint_eq(domain_of("13-14", "0-55", "14-27"), 0);
    ck_assert_uint_eq(domain_of("20", NULL, NULL), 0);
}
END_TEST

SUITE(tuning, a_domain_is_within_one_cache_and_one_numa_node, the_tree_follows_the_machine,
      nobody_spins_under_a_quota_that_is_too_small_for_its_ranks,
      thresholds_fit_the_shared_memory_on_any_machine, only_ranks_that_share_a_cpu_stop_spinning)
