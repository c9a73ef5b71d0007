/* The schedules between hosts, without any transport, and the choice among their algorithms. */
#include "coll/inter/schedule.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "coll/dispatch.h"
#include "support/suite.h"

enum {
    MAX_HOSTS = 70
};

static const struct schedule *const SCHEDULES[] = {
    &SCHEDULE_PAIRWISE, &SCHEDULE_HALVING, &SCHEDULE_DOUBLING,       &SCHEDULE_BRUCK_ALLGATHER,
    &SCHEDULE_GATHER,   &SCHEDULE_SCATTER, &SCHEDULE_BRUCK_ALLTOALL,
};

static int count_receives(const struct schedule *schedule, int place, int hosts, int from,
                          int units)
{
    struct exchange exchange;
    int count = 0;

    for (int index = 0; schedule->exchange(place, hosts, index, &exchange); index++)
        count += exchange.from == from && span_length(exchange.received) == units;
    return count;
}

static void check_schedule(const struct schedule *schedule, int hosts)
{
    struct exchange exchange;
    int unmatched = 0;

    for (int place = 0; place < hosts; place++) {
        for (int index = 0; schedule->exchange(place, hosts, index, &exchange); index++) {
            unmatched += (exchange.from >= 0) - (exchange.to >= 0);
            if (exchange.to >= 0 && count_receives(schedule, exchange.to, hosts, place,
                                                   span_length(exchange.sent)) != 1)
                ck_abort_msg("%s on %d hosts: %d to %d", schedule->name, hosts, place, exchange.to);
        }
    }
    ck_assert_int_eq(unmatched, 0);
}

START_TEST(each_send_has_one_receive_of_its_size)
{
    for (size_t i = 0; i < ARRAY_LENGTH(SCHEDULES); i++)
        for (int hosts = 2; hosts <= MAX_HOSTS; hosts++)
            check_schedule(SCHEDULES[i], hosts);
}
END_TEST

START_TEST(steps_are_logarithmic_and_no_byte_goes_twice)
{
    for (int levels = 1; levels <= 14; levels++) {
        int hosts = 1 << levels;

        for (size_t i = 1; i < ARRAY_LENGTH(SCHEDULES); i++) {
            ck_assert(schedule_traffic(SCHEDULES[i], 0, hosts, 1).steps == levels);
            ck_assert(schedule_traffic(SCHEDULES[i], 0, hosts + 1, 1).steps <= levels + 2);
        }
        ck_assert(schedule_traffic(&SCHEDULE_HALVING, 0, hosts, hosts).bytes == hosts - 1);
        ck_assert(schedule_traffic(&SCHEDULE_BRUCK_ALLGATHER, 0, hosts + 1, hosts + 1).bytes ==
                  hosts);
    }
}
END_TEST

/* For one rank on each host, and `bytes` in the larger buffer. */
static const char *choice(enum call_kind kind, int hosts, size_t bytes, bool uses_sockets)
{
    const struct call_traits *traits = &CALL_TRAITS[kind];
    int *host_of_rank = calloc((size_t)hosts, sizeof *host_of_rank);

    for (int rank = 0; rank < hosts; rank++)
        host_of_rank[rank] = rank;

    struct onecclComm comm = {.size = hosts,
                              .local_size = 1,
                              .tuning.chunk_bytes = 1 << 17,
                              .host_map = host_map_create(0, hosts, host_of_rank)};
    struct op op = {.comm = &comm, .call = {kind, onecclFloat32}};
    op.block_bytes = bytes / (traits->scatters || traits->gathers ? (size_t)hosts : 1);
    comm.host_map->route.uses_sockets = uses_sockets;

    const char *name = ALGORITHM_NAMES[op_choose_algorithm(&op)].name;
    host_map_destroy(comm.host_map);
    free(host_of_rank);
    return name;
}

START_TEST(the_choice_follows_the_hosts_and_the_size)
{
    static const struct {
        enum call_kind kind;
        int hosts;
        size_t bytes;
        const char *name;
    } CASES[] = {
        {CALL_ALLREDUCE, 1024, 8, "recursive-doubling"},
        {CALL_ALLREDUCE, 64, 256 << 10, "halving-doubling"},
        {CALL_ALLREDUCE, 1000, 256 << 10, "halving-doubling"},
        {CALL_REDUCE_SCATTER, 1024, 1 << 20, "halving-doubling"},
        {CALL_ALLREDUCE, 2, 64 << 20, "rsag"},
        {CALL_ALLREDUCE, 12, 64 << 20, "rsag"},
        {CALL_ALLGATHER, 64, 256 << 10, "bruck"},
        {CALL_ALLGATHER, 16, 64 << 20, "direct"},
        {CALL_ALLGATHER, 1024, 1 << 30, "ring"},
        {CALL_ALLTOALL, 256, 16 << 10, "bruck"},
        {CALL_ALLTOALL, 16, 8 << 20, "linear"},
        {CALL_GATHER, 256, 256 << 10, "binomial-tree"},
        {CALL_SCATTER, 4, 64 << 20, "linear"},
        {CALL_BROADCAST, 64, 1 << 20, "binary-tree"},
        {CALL_BROADCAST, 8, 256 << 20, "chain"},
    };

    for (size_t i = 0; i < 2 * ARRAY_LENGTH(CASES); i++) {
        const char *name = choice(CASES[i / 2].kind, CASES[i / 2].hosts, CASES[i / 2].bytes, i % 2);

        ck_assert_msg(strcmp(name, CASES[i / 2].name) == 0, "case %zu.%zu: %s", i / 2, i % 2, name);
    }
}
END_TEST

START_TEST(the_choice_follows_the_provider)
{
    ck_assert_str_eq(choice(CALL_ALLGATHER, 64, 2 << 20, true), "bruck");
    ck_assert_str_eq(choice(CALL_ALLGATHER, 64, 2 << 20, false), "direct");
}
END_TEST

SUITE(schedule, each_send_has_one_receive_of_its_size, steps_are_logarithmic_and_no_byte_goes_twice,
      the_choice_follows_the_hosts_and_the_size, the_choice_follows_the_provider)
