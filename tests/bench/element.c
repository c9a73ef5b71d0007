#include "bench/element.h"

#include "support/suite.h"

static uint64_t stored(onecclDataType_t type, int64_t value, int divisor)
{
    uint64_t bits = 0;

    element_store(type, value, divisor, &bits);
    return bits;
}

START_TEST(float16_rounds_to_even_over_its_whole_range)
{
    ck_assert_uint_eq(stored(onecclFloat16, 0, 1), 0);
    ck_assert_uint_eq(stored(onecclFloat16, -2, 1), 0xc000);
    ck_assert_uint_eq(stored(onecclFloat16, 1, 3), 0x3555);
    ck_assert_uint_eq(stored(onecclFloat16, 2049, 1), 0x6800);
    ck_assert_uint_eq(stored(onecclFloat16, 2051, 1), 0x6802);
    ck_assert_uint_eq(stored(onecclFloat16, 1, 1 << 20), 0x0010);
    ck_assert_uint_eq(stored(onecclFloat16, 65519, 1), 0x7bff);
    ck_assert_uint_eq(stored(onecclFloat16, -1000000, 1), 0xfc00);
}
END_TEST

START_TEST(bfloat16_rounds_to_even)
{
    ck_assert_uint_eq(stored(onecclBfloat16, 1, 1), 0x3f80);
    ck_assert_uint_eq(stored(onecclBfloat16, 257, 1), 0x4380);
    ck_assert_uint_eq(stored(onecclBfloat16, 259, 1), 0x4382);
    ck_assert_uint_eq(stored(onecclBfloat16, -511, 1), 0xc400);
}
END_TEST

START_TEST(integers_wrap_and_then_truncate)
{
    ck_assert_uint_eq(stored(onecclInt8, 200, 3), (uint8_t)-18);
    ck_assert_uint_eq(stored(onecclUint8, -1, 2), 127);
    ck_assert_uint_eq(stored(onecclInt32, -7, 2), (uint32_t)-3);
    ck_assert_uint_eq(stored(onecclUint64, -2, 2), INT64_MAX);
}
END_TEST

START_TEST(order_follows_the_sign_of_the_type)
{
    ck_assert_int_eq(element_combine(onecclInt32, onecclMax, -1, 1), 1);
    ck_assert_int_eq(element_combine(onecclUint32, onecclMax, -1, 1), -1);
    ck_assert_int_eq(element_combine(onecclUint8, onecclMin, -1, 1), 1);
}
END_TEST

SUITE(element, float16_rounds_to_even_over_its_whole_range, bfloat16_rounds_to_even,
      integers_wrap_and_then_truncate, order_follows_the_sign_of_the_type)
