/* What an RDMA provider does differently from TCP: it pins the program's pages, and caches that.
 * Each process is one rank of a job on several hosts, and CK_RUN_CASE names the test. The sizes
 * suit an emulated link of a few MB/s. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/sysfs.h"
#include "driver/ofi/loader.h"
#include "libccl/team.h"
#include "libccl/trial.h"
#include "support/random.h"

enum {
    EAGER = 1 << 10, /* counts of int32 */
    RENDEZVOUS = 12 << 10,
    LARGE = 96 << 10,
    LARGEST = 1 << 20,
    BATCHES = 25,
    BATCH = 4,
};

static const size_t COUNTS[] = {EAGER, RENDEZVOUS, LARGE};

static onecclComm_t world;
static int rank, size;

static void join(void)
{
    expect_success(cclCommInitWorld(&world));
    rank = rank_in(world);
    size = size_of(world);

    const struct fabric *fabric = fabric_load(&(struct error){""});
    ck_assert_ptr_nonnull(fabric);
    printf("libfabric %u.%u\n", fabric->major, fabric->minor);
    fflush(stdout);
}

/* New pages, in place of those at `address` unless that is NULL. */
static int *map(int *address, size_t count)
{
    int *pages = mmap(address, count * sizeof *pages, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);

    ck_assert_ptr_ne(pages, MAP_FAILED);
    return pages;
}

/* Each round has other values, so that stale pages show. */
static int value_of(int of_rank, int round, size_t index)
{
    return (of_rank + 1) * ((int)(index % 10007) + 10007 * round + 1);
}

static void fill(int *values, size_t count, int round)
{
    for (size_t i = 0; i < count; i++)
        values[i] = value_of(rank, round, i);
}

static void expect_values(const int *values, size_t count, int of_rank, int round, const char *call)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != value_of(of_rank, round, i))
            ck_abort_msg("rank %d, round %d: element %zu of %zu is %d after %s, not %d", rank,
                         round, i, count, values[i], call, value_of(of_rank, round, i));
}

static void start_shift(const int *send, int *recv, size_t count, cclStream_t stream)
{
    expect_success(onecclGroupStart());
    expect_success(onecclSend(send, count, onecclInt32, (rank + 1) % size, world, stream));
    expect_success(onecclRecv(recv, count, onecclInt32, (rank + size - 1) % size, world, stream));
    expect_success(onecclGroupEnd());
}

/* Calls that hand the program's buffers to the provider. The values are linear in the rank. */
static void exchange(const int *send, int *recv, size_t count, int round)
{
    start_shift(send, recv, count, NULL);
    expect_values(recv, count, (rank + size - 1) % size, round, "a shift");
    expect_success(onecclAllReduce(send, recv, count, onecclInt32, onecclSum, world, NULL));
    expect_values(recv, count, size * (size + 1) / 2 - 1, round, "an allreduce");
    expect_success(onecclBroadcast(send, recv, count, onecclInt32, round % size, world, NULL));
    expect_values(recv, count, round % size, round, "a broadcast");
}

START_TEST(random_mixes)
{
    onecclComm_t comms[3];
    cclStream_t stream;
    uint64_t common = 1, own;

    join();
    own = (uint64_t)rank;
    comms[0] = world;
    expect_success(onecclCommSplit(world, rank % 2, rank, &comms[1], NULL));
    expect_success(onecclCommSplit(world, 0, -rank, &comms[2], NULL));
    expect_success(cclStreamCreate(&stream));
    for (int batch = 0; batch < BATCHES; batch++) {
        struct trial trials[BATCH];

        for (struct trial *trial = trials; trial < trials + BATCH; trial++) {
            onecclComm_t comm = comms[random_below(&common, ARRAY_LENGTH(comms))];
            enum call_kind kind = trial_draw_kind(&common);
            size_t bytes = random_below(&common, 64U << 2 * random_below(&common, 7));

            *trial = trial_draw(kind, bytes, size_of(comm), &common);
            trial->shared[0] = trial->shared[1] = random_below(&common, 3) == 0;
            expect_success(trial_start(trial, comm, random_below(&own, 2) ? stream : NULL));
        }
        expect_success(cclStreamSynchronize(stream));
        for (int i = 0; i < BATCH; i++)
            trial_finish(&trials[i]);
    }
    expect_success(cclStreamDestroy(stream));
    for (size_t i = 0; i < ARRAY_LENGTH(comms); i++)
        expect_success(onecclCommDestroy(comms[i]));
}
END_TEST

START_TEST(read_only_buffers)
{
    int *recv = map(NULL, LARGE);

    join();
    for (int round = 0; round < (int)ARRAY_LENGTH(COUNTS); round++) {
        int *send = map(NULL, COUNTS[round]);

        fill(send, COUNTS[round], round);
        ck_assert_int_eq(mprotect(send, COUNTS[round] * sizeof *send, PROT_READ), 0);
        exchange(send, recv, COUNTS[round], round);
    }
    expect_success(onecclCommDestroy(world));
}
END_TEST

enum replacement {
    BY_MUNMAP,
    BY_MMAP,
    BY_MADVISE,
    BY_MREMAP,
};

/* Puts other pages at the same address. */
static void replace_pages(int *pages, enum replacement way)
{
    size_t bytes = LARGE * sizeof *pages;

    if (way == BY_MUNMAP)
        ck_assert_int_eq(munmap(pages, bytes), 0);
    if (way == BY_MUNMAP || way == BY_MMAP)
        map(pages, LARGE);
    else if (way == BY_MADVISE)
        ck_assert_int_eq(madvise(pages, bytes, MADV_DONTNEED), 0);
    else if (mremap(map(NULL, LARGE), bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, pages) != pages)
        ck_abort_msg("mremap: %m");
}

static void exchange_between_replacements(enum replacement last_way)
{
    int *send = map(NULL, LARGE), *recv = map(NULL, LARGE);

    join();
    fill(send, LARGE, 0);
    exchange(send, recv, LARGE, 0);
    for (int way = 0; way <= (int)last_way; way++) {
        replace_pages(send, way);
        replace_pages(recv, way);
        fill(send, LARGE, way + 1);
        exchange(send, recv, LARGE, way + 1);
    }
    expect_success(onecclCommDestroy(world));
}

START_TEST(remapped_buffers)
{
    exchange_between_replacements(BY_MADVISE);
}
END_TEST

START_TEST(moved_pages)
{
    exchange_between_replacements(BY_MREMAP);
}
END_TEST

/* The child stops, and so shares the parent's pages, until the parent has overwritten them. */
static pid_t fork_reader(const int *send, int round)
{
    pid_t child = fork();
    int status;

    if (child == 0) {
        raise(SIGSTOP);
        for (size_t i = 0; i < LARGE; i++)
            if (send[i] != value_of(rank, round, i))
                _exit(EXIT_FAILURE);
        exit(EXIT_SUCCESS); /* with libccl's and libfabric's exit handlers */
    }
    ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
    ck_assert_msg(WIFSTOPPED(status), "the child ended at once, with status %#x", status);
    return child;
}

START_TEST(forked_children)
{
    int *send = map(NULL, LARGE), *recv = map(NULL, LARGE);
    cclStream_t stream;

    join();
    expect_success(cclStreamCreate(&stream));
    for (int round = 0; round < 4; round += 2) {
        int status;

        fill(send, LARGE, round);
        start_shift(send, recv, LARGE, stream);
        if (round == 0) /* the second child is forked while the transfer runs */
            expect_success(cclStreamSynchronize(stream));
        pid_t child = fork_reader(send, round);
        expect_success(cclStreamSynchronize(stream));
        expect_values(recv, LARGE, (rank + size - 1) % size, round, "a fork");

        fill(send, LARGE, round + 1);
        exchange(send, recv, LARGE, round + 1);
        kill(child, SIGCONT);
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        ck_assert_int_eq(status, 0);
    }
    expect_success(cclBarrier(world, NULL));
    expect_success(cclStreamDestroy(stream));
    expect_success(onecclCommDestroy(world));
}
END_TEST

/* The provider keeps what it has pinned for itself, and 512 KiB are left. */
START_TEST(low_memlock_limit)
{
    int *send = map(NULL, LARGEST), *recv = map(NULL, LARGEST);

    join();
    fill(send, LARGEST, 0);
    exchange(send, recv, EAGER, 0);
    exchange(send, recv, RENDEZVOUS, 0);

    long long pinned_kib = sysfs_read_number("/proc/self/status", "VmPin:");
    rlim_t limit = (rlim_t)(pinned_kib + 512) << 10;
    ck_assert_int_gt(pinned_kib, 0);
    ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit, limit}), 0);
    ck_assert_msg(mlock(map(NULL, limit), 2 * limit) < 0, "the limit does not bind this process");
    exchange(send, recv, LARGEST, 0);
    expect_success(onecclCommDestroy(world));
}
END_TEST

/* The last rank dies with a transfer under way. */
START_TEST(killed_rank)
{
    int *send = map(NULL, LARGEST), *recv = map(NULL, LARGEST);
    cclStream_t stream;
    char victim[32];

    join();
    fill(send, LARGEST, 0);
    exchange(send, recv, RENDEZVOUS, 0);
    expect_success(cclStreamCreate(&stream));
    expect_success(cclBarrier(world, NULL));
    expect_success(onecclAllReduce(send, recv, LARGEST, onecclInt32, onecclSum, world, stream));
    if (rank == size - 1) {
        while (*(volatile int *)recv == 0) /* until the result begins to arrive */
            usleep(1000);
        raise(SIGKILL);
    }
    onecclResult_t result = cclStreamSynchronize(stream);
    if (result == onecclSuccess) {
        expect_values(recv, LARGEST, size * (size + 1) / 2 - 1, 0, "an allreduce");
        result = cclBarrier(world, NULL);
    }
    ck_assert_int_eq(result, onecclError);
    snprintf(victim, sizeof victim, "rank %d ", size - 1);
    assert_contains(onecclGetLastError(world), victim);
    expect_success(onecclCommAbort(world));
}
END_TEST

static bool nic_lacks_srq;
static int srq_requests;

/* The program exports it, so libfabric calls it in place of libibverbs's. */
__attribute__((visibility("default"))) void *ibv_create_srq(void *domain, void *attributes);

void *ibv_create_srq(void *domain, void *attributes)
{
    void *symbol = dlsym(dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD), "ibv_create_srq");
    void *(*create)(void *, void *);

    srq_requests++;
    if (nic_lacks_srq) {
        errno = EOPNOTSUPP;
        return NULL;
    }
    memcpy(&create, &symbol, sizeof create);
    return create(domain, attributes);
}

/* Both ranks ask for one, and only rank 1 gets it. */
START_TEST(no_shared_receive_queue)
{
    int *send = map(NULL, LARGE), *recv = map(NULL, LARGE);

    nic_lacks_srq = strcmp(getenv("RANK") ?: "", "0") == 0;
    join();
    ck_assert_int_eq(nic_lacks_srq, rank == 0);
    ck_assert_int_eq(srq_requests, nic_lacks_srq ? 1 : 2); /* a trial, and then the endpoint */
    fill(send, LARGE, 0);
    for (int i = 0; i < 200; i++) /* more messages than a connection has receives */
        expect_success(cclBarrier(world, NULL));
    for (size_t i = 0; i < ARRAY_LENGTH(COUNTS); i++)
        exchange(send, recv, COUNTS[i], 0);
    expect_success(onecclCommDestroy(world));
}
END_TEST

SUITE(rdma, random_mixes, read_only_buffers, remapped_buffers, moved_pages, forked_children,
      low_memlock_limit, killed_rank, no_shared_receive_queue)
