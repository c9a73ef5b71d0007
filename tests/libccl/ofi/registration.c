/* Calls across hosts on a provider that requires registered memory. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/coll/algorithm_names.h"
#include "libccl/ofi/fixture.h"
#include "libccl/team.h"
#include "libccl/trial.h"
#include "ofi/registration.h"

enum {
    RANKS = 2,
    COUNT = 2 << 20, /* of ints: many segments, and many bounce buffers */
    BYTES = COUNT * sizeof(int),
};

static struct strict *strict;
static pthread_barrier_t barrier;

static void use_strict(int ranks)
{
    setenv("STRICT_MESSAGE_BYTES", "1048576", 1);
    strict = fixture_use_strict("7fffffffffffffff");
    pthread_barrier_init(&barrier, NULL, (unsigned)ranks);
}

struct tally {
    int large_registrations;
    size_t large_bytes;
};

/* While no rank is in a call. */
static struct tally take_tally(void)
{
    pthread_barrier_wait(&barrier);

    struct tally tally = {strict->large_registrations, strict->large_bytes};
    pthread_barrier_wait(&barrier);
    return tally;
}

static void reduce_and_send(onecclComm_t comm, int rank, void *context)
{
    int *input = pattern_create(COUNT, 1), *output = pattern_create(COUNT, 2 + rank);
    struct tally before = take_tally(), after;

    (void)context;
    /* The input, the output and the scratch memory, and each call anew. */
    for (int call = 0; call < 2; call++, before = after) {
        expect_success(onecclAllReduce(input, output, COUNT, onecclInt32, onecclMax, comm, NULL));
        pattern_expect(output, COUNT, 1);
        after = take_tally();
        ck_assert_int_ge(after.large_registrations - before.large_registrations, 2 * RANKS);
        ck_assert_int_le(after.large_registrations - before.large_registrations, 3 * RANKS);
        ck_assert_uint_eq(after.large_bytes, before.large_bytes);
    }
    expect_success(rank == 0 ? onecclSend(input, COUNT, onecclInt32, 1, comm, NULL)
                             : onecclRecv(output, COUNT, onecclInt32, 0, comm, NULL));
    after = take_tally();
    ck_assert_int_eq(after.large_registrations - before.large_registrations, RANKS);
    ck_assert_uint_eq(after.large_bytes, before.large_bytes);
    free(input);
    free(output);
}

START_TEST(a_buffer_is_registered_once_and_only_for_its_call)
{
    use_strict(RANKS);
    team_run(team_spread("ab"), reduce_and_send, NULL);
}
END_TEST

static int *map_read_only(int tag)
{
    int *values = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int *pattern = pattern_create(COUNT, tag);

    ck_assert(values != MAP_FAILED);
    memcpy(values, pattern, BYTES);
    ck_assert_int_eq(mprotect(values, BYTES, PROT_READ), 0);
    free(pattern);
    return values;
}

static void send_from_read_only(onecclComm_t comm, int rank, void *context)
{
    int *input = map_read_only(1), *output = pattern_create(COUNT, 2);

    (void)context;
    expect_success(rank == 0 ? onecclSend(input, COUNT, onecclInt32, 1, comm, NULL)
                             : onecclRecv(output, COUNT, onecclInt32, 0, comm, NULL));
    pattern_expect(output, COUNT, rank == 0 ? 2 : 1);
    memset(output, 0, BYTES);
    expect_success(onecclAllReduce(input, output, COUNT, onecclInt32, onecclMax, comm, NULL));
    pattern_expect(output, COUNT, 1);
    munmap(input, BYTES);
    free(output);
}

START_TEST(a_send_buffer_may_be_read_only)
{
    use_strict(RANKS);
    team_run(team_spread("ab"), send_from_read_only, NULL);
    ck_assert_int_ge(strict->failed_registrations, 3);
}
END_TEST

/* The middle limit lets some of the ranks' buffers be registered, and others not. */
static void try_each_limit(onecclComm_t comm, int rank, void *context)
{
    const struct algorithm_name *algorithm = context;
    const size_t rooms[] = {0, 3 << 20, SIZE_MAX / 2};
    uint64_t seed = 1;

    for (size_t i = 0; i < ARRAY_LENGTH(rooms); i++) {
        struct tally before = take_tally();

        if (rank == 0)
            strict->lock_limit = strict->locked_bytes + rooms[i];
        pthread_barrier_wait(&barrier);
        for (int kind = CALL_ALLREDUCE; kind <= CALL_ALLTOALLV; kind++)
            if (algorithm->calls & 1U << kind)
                trial_run(comm, kind, BOUNCE_BYTES + 1000, &seed);
        ck_assert_uint_eq(take_tally().large_bytes, before.large_bytes);
    }
}

START_TEST(every_algorithm_works_at_a_memlock_limit)
{
    use_strict(4);
    for (const struct algorithm_name *row = ALGORITHM_NAMES;
         row < ALGORITHM_NAMES + ALGORITHM_COUNT; row++) {
        struct error tuning = {""};

        if (row->scope != SCOPE_INTER_HOST || row->calls & CALLS(SEND))
            continue;
        for (int kind = CALL_ALLREDUCE; kind <= CALL_ALLTOALLV; kind++)
            if (row->calls & 1U << kind)
                error_append(&tuning, "%s%s=%s", tuning.text[0] ? "," : "", CALL_TRAITS[kind].name,
                             row->name);
        setenv("CCL_TUNING", tuning.text, 1);
        strict->lock_limit = 0;
        team_run(team_spread("abca"), try_each_limit, (void *)row);
    }
    ck_assert_int_gt(strict->failed_registrations, 0);
}
END_TEST

/* Receives that are posted first, for a peer that sends last, must not use up the bounce buffers.
 */
START_TEST(receives_that_wait_hold_no_bounce_buffer)
{
    struct transfer in[2 * BOUNCE_COUNT], out;
    size_t bytes = BOUNCE_BYTES + 1;
    struct fixture fixture;

    use_strict(1);
    fixture_open(&fixture, fixture_tcp());
    strict->lock_limit = 1;
    for (uint64_t tag = 0; tag < 2 * BOUNCE_COUNT; tag++) {
        in[tag] = fixture_incoming(1, tag, bytes);
        endpoint_expect(fixture.ranks[0], &in[tag]);
    }
    for (uint64_t tag = 2 * BOUNCE_COUNT; tag-- > 0;) {
        out = fixture_outgoing(0, tag, bytes);
        endpoint_deliver(fixture.ranks[1], &out);
        fixture_received(&fixture, 0, &in[tag], bytes);
        fixture_sent(&fixture, 1, &out);
    }
    fixture_close(&fixture);
}
END_TEST

/* As after a shrink: the failed communicator's receives stay posted until it is destroyed. */
START_TEST(discards_leave_the_bounce_buffers_to_other_communicators)
{
    size_t bytes = BOUNCE_BYTES + 1;
    struct transfer withdrawn[BOUNCE_COUNT];
    struct transfer out = fixture_outgoing(0, 1, bytes), in = fixture_incoming(1, 1, bytes);
    struct fixture failed, going_on;

    use_strict(1);
    fixture_open(&failed, fixture_tcp());
    fixture_open(&going_on, fixture_tcp());
    for (int i = 0; i < BOUNCE_COUNT; i++) {
        withdrawn[i] = fixture_incoming(1, (uint64_t)i, bytes);
        endpoint_expect(failed.ranks[0], &withdrawn[i]);
    }
    strict->lock_limit = 1;
    endpoint_shut(failed.ranks[0]);
    endpoint_receive(going_on.ranks[0], &in);
    endpoint_send(going_on.ranks[1], &out);
    fixture_received(&going_on, 0, &in, bytes);
    fixture_sent(&going_on, 1, &out);
    fixture_close(&going_on);
    fixture_close(&failed);
    for (int i = 0; i < BOUNCE_COUNT; i++)
        free(withdrawn[i].data);
}
END_TEST

SUITE(registration, discards_leave_the_bounce_buffers_to_other_communicators,
      a_buffer_is_registered_once_and_only_for_its_call, a_send_buffer_may_be_read_only,
      every_algorithm_works_at_a_memlock_limit, receives_that_wait_hold_no_bounce_buffer)
