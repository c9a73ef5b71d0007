#include "bench/pattern.h"

#include "support/suite.h"

enum {
    COUNT = 2 * PATTERN_PERIOD + 7
};

static const struct source REDUCED = {ALL_RANKS, 0};
static unsigned char block[COUNT * MAX_ELEMENT_BYTES];

START_TEST(one_flipped_bit_is_one_wrong_element)
{
    for (int type = 0; type < TYPE_COUNT; type++) {
        struct pattern pattern = {(onecclDataType_t)type, onecclSum, 3, COUNT, 1};

        pattern_write(&pattern, REDUCED, block);
        ck_assert_uint_eq(pattern_count_wrong(&pattern, REDUCED, block), 0);
        block[(COUNT - 1) * type_bytes(pattern.type)] ^= 1;
        ck_assert_uint_eq(pattern_count_wrong(&pattern, REDUCED, block), 1);
    }
}
END_TEST

START_TEST(poison_is_wrong_everywhere)
{
    struct pattern pattern = {onecclInt8, onecclSum, 5, COUNT, 1};

    pattern_poison(&pattern, REDUCED, block);
    ck_assert_uint_eq(pattern_count_wrong(&pattern, REDUCED, block), COUNT);
}
END_TEST

START_TEST(data_from_another_rank_block_call_or_offset_is_wrong)
{
    struct pattern pattern = {onecclInt8, onecclSum, 4, 1000, 1};
    struct pattern written = {onecclInt8, onecclSum, 4, COUNT, 1};
    struct source source = {1, 2};

    pattern_write(&written, source, block);
    ck_assert_uint_gt(pattern_count_wrong(&pattern, (struct source){2, 2}, block), 950);
    ck_assert_uint_gt(pattern_count_wrong(&pattern, (struct source){1, 1}, block), 950);
    ck_assert_uint_gt(pattern_count_wrong(&pattern, source, block + 4096), 950);
    pattern.seed++;
    ck_assert_uint_gt(pattern_count_wrong(&pattern, source, block), 950);
}
END_TEST

START_TEST(a_product_of_many_ranks_is_exact)
{
    struct pattern pattern = {onecclFloat32, onecclProd, 500, 1, 1};
    float product = 1, factor;

    for (int rank = pattern.ranks - 1; rank >= 0; rank--) {
        pattern_write(&pattern, (struct source){rank, 0}, &factor);
        product *= factor;
    }
    ck_assert_uint_eq(pattern_count_wrong(&pattern, REDUCED, &product), 0);
}
END_TEST

SUITE(pattern, one_flipped_bit_is_one_wrong_element, poison_is_wrong_everywhere,
      data_from_another_rank_block_call_or_offset_is_wrong, a_product_of_many_ranks_is_exact)
