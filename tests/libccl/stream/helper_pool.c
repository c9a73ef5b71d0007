#include "stream/helper_pool.h"

#include "libccl/team.h"

enum {
    HELPER_POOL_SIZE = 3
};

static _Thread_local int own_index;

/* No part ends before all have begun, so one thread cannot do them alone. */
static void meet_in_part(void *context, int part, int part_count)
{
    atomic_int *begun = context;

    ck_assert_int_eq(part, own_index);
    *begun |= 1 << part;
    while (*begun != (1 << part_count) - 1)
        sched_yield();
}

static void share_or_serve(int index, void *context)
{
    own_index = index;
    if (index > 0) {
        helper_pool_serve(context, index);
        return;
    }
    for (int step = 0; step < 20; step++) {
        atomic_int begun = 0;

        helper_pool_share(context, meet_in_part, &begun, 2 + step % 4);
        ck_assert_int_eq(begun, step % 4 == 0 ? 0x3 : 0x7);
    }
    helper_pool_stop(context);
}

START_TEST(the_parts_of_a_step_run_side_by_side)
{
    struct helper_pool pool = {0};

    helper_pool_prepare(&pool, HELPER_POOL_SIZE);
    threads_run(HELPER_POOL_SIZE, share_or_serve, &pool);
}
END_TEST

SUITE(helper_pool, the_parts_of_a_step_run_side_by_side)
