#include "base/buffer.h"

#include "support/random.h"
#include "support/suite.h"

START_TEST(bytes_leave_in_the_order_they_came)
{
    struct buffer buffer = {0};
    uint64_t seed = 1;
    unsigned char next_in = 0;
    unsigned char next_out = 0;
    int wrong = 0;

    for (int round = 0; round < 2000; round++) {
        unsigned char piece[700];
        size_t bytes = random_below(&seed, sizeof piece);

        for (size_t i = 0; i < bytes; i++)
            piece[i] = next_in++;
        ck_assert_int_eq(buffer_append(&buffer, piece, bytes), 0);
        bytes = random_below(&seed, buffer.bytes + 1);
        for (size_t i = 0; i < bytes; i++)
            wrong += (unsigned char)buffer.data[i] != next_out++;
        buffer_consume(&buffer, bytes);
    }
    ck_assert_int_eq(wrong, 0);
    /* It grows with what it holds, not with what has passed through. */
    ck_assert_uint_lt(buffer.capacity, 16384);
    ck_assert_ptr_null(buffer_reserve(&buffer, SIZE_MAX));
    buffer_free(&buffer);
}
END_TEST

SUITE(buffer, bytes_leave_in_the_order_they_came)
