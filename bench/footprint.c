/* Uses libccl in steps, and tells what memory a rank holds after each.
 *
 *     footprint COMMUNICATORS
 *
 * Each step is taken on every communicator. Rank 0 then prints "STEP SHARED PRIVATE TABLES": the
 * ranks' mean growth since before the first call, in KiB. Pages that n processes map count 1/n for
 * each. The program's own buffers are unmapped by then, so only the library's memory is left. */
#include <ccl.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

enum {
    /* Enough calls to go round every ring of slots and chunks. */
    SMALL_CALLS = 64,
    LARGE_CALLS = 2,
    SMALL_BLOCK = 8,
    LARGE_BYTES = 4 << 20,
    MIN_LARGE_BLOCK = 32 << 10,
    FIGURES = 3,
};

struct buffers {
    char *send, *recv;
    size_t block; /* each has one of these, in bytes, for each rank */
};

static int rank, ranks, comm_count;
static onecclComm_t *comms;
static double baseline[FIGURES];

static void check(onecclResult_t result)
{
    if (result != onecclSuccess)
        errx(EXIT_FAILURE, "%s", onecclGetLastError(NULL));
}

static double read_kib(const char *path, const char *field)
{
    FILE *file = fopen(path, "re");
    char line[256];

    if (!file)
        err(EXIT_FAILURE, "%s", path);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0) {
            fclose(file);
            return strtod(line + strlen(field), NULL);
        }
    errx(EXIT_FAILURE, "%s has no %s", path, field);
}

static void sample(double kib[FIGURES])
{
    kib[0] = read_kib("/proc/self/smaps_rollup", "Pss_Shmem:");
    kib[1] = read_kib("/proc/self/smaps_rollup", "Pss_Anon:");
    kib[2] = read_kib("/proc/self/status", "VmPTE:");
}

static void report(const char *step)
{
    double kib[FIGURES];

    check(cclBarrier(comms[0], NULL));
    sample(kib);
    for (int i = 0; i < FIGURES; i++)
        kib[i] -= baseline[i];
    check(onecclAllReduce(kib, kib, FIGURES, onecclFloat64, onecclAvg, comms[0], NULL));
    if (rank == 0)
        printf("%s %.1f %.1f %.1f\n", step, kib[0], kib[1], kib[2]);
}

static void run_collectives(const struct buffers *buffers, onecclComm_t comm)
{
    size_t count = buffers->block / sizeof(float), all = count * (size_t)ranks;
    char *send = buffers->send, *recv = buffers->recv;

    check(onecclAllReduce(send, recv, all, onecclFloat32, onecclSum, comm, NULL));
    check(onecclBroadcast(send, recv, all, onecclFloat32, 0, comm, NULL));
    check(onecclReduceScatter(send, recv, count, onecclFloat32, onecclSum, comm, NULL));
    check(onecclAllGather(send, recv, count, onecclFloat32, comm, NULL));
    check(onecclAllToAll(send, recv, count, onecclFloat32, comm, NULL));
}

static void run_all_pairs(const struct buffers *buffers, onecclComm_t comm)
{
    check(onecclGroupStart());
    for (int peer = 0; peer < ranks; peer++) {
        size_t offset = (size_t)peer * buffers->block;

        check(onecclSend(buffers->send + offset, buffers->block, onecclInt8, peer, comm, NULL));
        check(onecclRecv(buffers->recv + offset, buffers->block, onecclInt8, peer, comm, NULL));
    }
    check(onecclGroupEnd());
}

static void take_step(const char *step, void (*run)(const struct buffers *, onecclComm_t),
                      size_t block, int calls)
{
    size_t bytes = block * (size_t)ranks;
    char *memory =
        mmap(NULL, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        err(EXIT_FAILURE, "cannot map two buffers of %zu bytes", bytes);
    for (int i = 0; i < comm_count; i++)
        for (int call = 0; call < calls; call++)
            run(&(struct buffers){memory, memory + bytes, block}, comms[i]);
    munmap(memory, 2 * bytes);
    report(step);
}

int main(int argc, char **argv)
{
    comm_count = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (comm_count < 1)
        errx(EXIT_FAILURE, "usage: footprint COMMUNICATORS");
    comms = calloc((size_t)comm_count, sizeof(onecclComm_t));
    if (!comms)
        err(EXIT_FAILURE, "cannot allocate %d communicators", comm_count);

    sample(baseline);
    check(cclCommInitWorld(&comms[0]));
    check(onecclCommUserRank(comms[0], &rank));
    check(onecclCommCount(comms[0], &ranks));
    for (int i = 1; i < comm_count; i++)
        check(onecclCommSplit(comms[0], 0, rank, &comms[i], NULL));
    report("start");

    size_t large_block =
        (size_t)MAX(LARGE_BYTES / ranks, MIN_LARGE_BLOCK) / sizeof(float) * sizeof(float);
    take_step("small", run_collectives, SMALL_BLOCK, SMALL_CALLS);
    take_step("large", run_collectives, large_block, LARGE_CALLS);
    take_step("pairs", run_all_pairs, large_block, LARGE_CALLS);

    for (int i = 0; i < comm_count; i++)
        check(onecclCommDestroy(comms[i]));
    free(comms);
    return EXIT_SUCCESS;
}
