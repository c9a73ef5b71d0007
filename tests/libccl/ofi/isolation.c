/* A communicator fails in the middle of large calls, while another of the process is in use. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "libccl/ofi/fixture.h"
#include "libccl/team.h"

enum {
    COUNT = 2 << 20,
    VICTIM = 2,
};

struct bystander {
    onecclComm_t comm;
    atomic_int may_end;
};

static void reduce_until_all_may_end(struct bystander *bystander, size_t count)
{
    int *input = pattern_create(count, 1), *output = pattern_create(count, 2);

    for (int may_end = 0; !may_end;) {
        memset(output, 0, count * sizeof *output);
        expect_success(
            onecclAllReduce(input, output, count, onecclInt32, onecclMax, bystander->comm, NULL));
        pattern_expect(output, count, 1);
        may_end = bystander->may_end;
        expect_success(
            onecclAllReduce(&may_end, &may_end, 1, onecclInt32, onecclMin, bystander->comm, NULL));
    }
    free(input);
    free(output);
}

static void *stand_by(void *bystander)
{
    reduce_until_all_may_end(bystander, COUNT / 8);
    return NULL;
}

static void *die_in_next_call(void *output)
{
    while (((volatile int *)output)[COUNT / 8] == 0)
        usleep(50);
    raise(SIGKILL);
    return NULL;
}

static void lose_a_rank(int rank, void *id)
{
    int *input = pattern_create(COUNT, 1), *output = calloc(COUNT, sizeof *output);
    struct bystander bystander = {0}, later = {.may_end = 1};
    onecclComm_t world;
    pthread_t thread;

    expect_success(team_join(&world, 3, *(onecclUniqueId *)id, rank));
    expect_success(onecclCommSplit(world, rank == VICTIM, 0, &bystander.comm, NULL));
    pthread_create(&thread, NULL, rank == VICTIM ? die_in_next_call : stand_by,
                   rank == VICTIM ? (void *)output : &bystander);
    while (onecclAllReduce(input, output, COUNT, onecclInt32, onecclMax, world, NULL) ==
           onecclSuccess)
        continue;
    assert_contains(onecclGetLastError(world), "rank 2");
    memcpy(output, input, COUNT * sizeof *output);
    memset(input, 0, COUNT * sizeof *input);
    expect_success(onecclCommAbort(world));
    bystander.may_end = 1;
    pthread_join(thread, NULL);

    expect_success(onecclCommSplit(bystander.comm, 0, 0, &later.comm, NULL));
    reduce_until_all_may_end(&later, COUNT / 8);
    pattern_expect(output, COUNT, 1);
    expect_success(onecclCommDestroy(later.comm));
    expect_success(onecclCommDestroy(bystander.comm));
    free(input);
    free(output);
}

static void run(void)
{
    onecclUniqueId id;

    fixture_tcp(); /* once for all ranks */
    expect_success(onecclGetUniqueId(&id));
    ck_assert_int_eq(processes_run(team_spread("abc"), lose_a_rank, &id), 1);
}

START_TEST(a_dead_peer_leaves_the_other_communicators_working)
{
    run();
}
END_TEST

START_TEST(a_dead_peer_leaves_them_working_where_memory_is_registered)
{
    fixture_use_strict("ffffffffffff");
    run();
}
END_TEST

SUITE(isolation, a_dead_peer_leaves_the_other_communicators_working,
      a_dead_peer_leaves_them_working_where_memory_is_registered)
