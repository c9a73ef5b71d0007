/* The one timing loop, which is linked with a backend for each library.
 *
 *     loop [--shared | --long] CPU,CPU,... [COLLECTIVE BYTES]...
 *
 * Rank i pins itself to the i-th CPU; with "-" for the list it stays where the launcher has put
 * it. For each cell, rank 0 prints "cell COLLECTIVE BYTES MEDIAN MEAN":
 * those over batches of the slowest rank's mean, in microseconds. BYTES is the length of the
 * larger buffer, with at least one element for each rank. With --shared, the buffers come from
 * onecclMemAlloc. With --long, a batch lasts many time slices. SHAPES has the names of the
 * collectives. */
#include <err.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "backend.h"
#include "streaming_copy.h"

enum {
    BATCHES = 7,
    BATCH_US = 8000,
    LONG_BATCH_US = 100000,
    /* From here up the caches matter, so the buffers are used between calls as a program would. */
    TOUCH_BYTES = 16 << 10,
    PAGE_BYTES = 4096,
    /* So many ranks give numbers under this to a 16-bit sum, which is then exact in bfloat16. */
    SHORT_LIMIT = 16,
};

enum kind {
    ALLREDUCE,
    ALLGATHER,
    REDUCE_SCATTER,
    ALLTOALL,
    BROADCAST,
    ALLREDUCE_BFLOAT16,
    ALLREDUCE_FLOAT16,
    MEMCPY,
    STREAMING_COPY,
    KINDS
};

static const struct {
    const char *name;
    bool send_per_rank, recv_per_rank;
} SHAPES[KINDS] = {
    [ALLREDUCE] = {"allreduce", false, false},
    [ALLGATHER] = {"allgather", false, true},
    [REDUCE_SCATTER] = {"reduce-scatter", true, false},
    [ALLTOALL] = {"alltoall", true, true},
    [BROADCAST] = {"broadcast", false, false},
    [MEMCPY] = {"memcpy", false, false},
    [ALLREDUCE_BFLOAT16] = {"allreduce-bfloat16", false, false},
    [ALLREDUCE_FLOAT16] = {"allreduce-float16", false, false},
    [STREAMING_COPY] = {"streaming-copy", false, false},
};

struct cell {
    enum kind kind;
    bool touches;
    size_t count, send_count, recv_count;
    float *send, *recv; /* one buffer in a broadcast */
    unsigned version;   /* of the input */
    int root;
};

static int rank, ranks;
static bool uses_shared_buffers;
static double batch_us = BATCH_US;
static volatile uint32_t read_sink;

static double now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* Before the library starts, so that it sees the mask and its memory is local. */
static void pin(const char *cpus)
{
    const char *launched_as = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("PMI_RANK");

    if (!launched_as)
        errx(EXIT_FAILURE, "the launcher did not say which rank this is");
    for (long skip = strtol(launched_as, NULL, 10); skip > 0; skip--) {
        cpus = strchr(cpus, ',');
        if (!cpus)
            errx(EXIT_FAILURE, "there is no CPU for rank %s", launched_as);
        cpus++;
    }

    size_t cpu = strtoul(cpus, NULL, 10);
    size_t bytes = CPU_ALLOC_SIZE(cpu + 1);
    cpu_set_t *mask = calloc(1, bytes);

    if (!mask)
        err(EXIT_FAILURE, "cannot allocate a CPU mask");
    CPU_SET_S(cpu, bytes, mask);
    if (sched_setaffinity(0, bytes, mask) < 0)
        err(EXIT_FAILURE, "cannot move to CPU %zu", cpu);
    free(mask);
}

static bool has_short_elements(const struct cell *cell)
{
    return cell->kind == ALLREDUCE_BFLOAT16 || cell->kind == ALLREDUCE_FLOAT16;
}

/* The four bytes that encode an integer: with a 16-bit type, two equal elements. */
static float encode(const struct cell *cell, float number)
{
    union {
        float number;
        uint32_t bits;
    } word = {number};

    if (cell->kind == ALLREDUCE_BFLOAT16)
        word.bits = (word.bits >> 16) * 0x10001;
    else if (cell->kind == ALLREDUCE_FLOAT16 && word.bits)
        word.bits = ((word.bits >> 13) - ((127 - 15) << 10)) * 0x10001;
    return word.number;
}

/* A whole number under 1024, so that sums are exact in any order. */
static float input(const struct cell *cell, int of_rank, size_t index)
{
    uint32_t mixed = (uint32_t)index + (uint32_t)(index >> 10) + (uint32_t)(index >> 20);
    uint32_t mask = !has_short_elements(cell) ? 1023 : of_rank < SHORT_LIMIT ? SHORT_LIMIT - 1 : 0;

    return (float)(int)((mixed + 37 * (uint32_t)of_rank + cell->version) & mask);
}

static float sum_of_inputs(const struct cell *cell, size_t index)
{
    float sum = 0;

    for (int other = 0; other < ranks; other++)
        sum += input(cell, other, index);
    return sum;
}

static float expected(const struct cell *cell, size_t block, size_t index)
{
    size_t own_block = (size_t)rank * cell->count;

    switch (cell->kind) {
    case ALLREDUCE:
    case ALLREDUCE_BFLOAT16:
    case ALLREDUCE_FLOAT16:
        return encode(cell, sum_of_inputs(cell, index));
    case ALLGATHER:
        return input(cell, (int)block, index);
    case REDUCE_SCATTER:
        return sum_of_inputs(cell, own_block + index);
    case ALLTOALL:
        return input(cell, (int)block, own_block + index);
    case BROADCAST:
        return input(cell, cell->root, index);
    default:
        return input(cell, rank, index);
    }
}

static void write_input(struct cell *cell)
{
    cell->version++;
    if (cell->kind == BROADCAST && rank != cell->root)
        return;
    for (size_t i = 0; i < cell->send_count; i++)
        cell->send[i] = encode(cell, input(cell, rank, i));
}

static void read_output(const struct cell *cell)
{
    uint32_t all = 0;

    for (size_t i = 0; i < cell->recv_count; i++) {
        uint32_t bits;

        memcpy(&bits, &cell->recv[i], sizeof bits);
        all ^= bits;
    }
    read_sink = all;
}

static void call(const struct cell *cell)
{
    switch (cell->kind) {
    case ALLREDUCE:
        backend_allreduce(cell->send, cell->recv, cell->count);
        break;
    case ALLGATHER:
        backend_allgather(cell->send, cell->recv, cell->count);
        break;
    case REDUCE_SCATTER:
        backend_reduce_scatter(cell->send, cell->recv, cell->count);
        break;
    case ALLTOALL:
        backend_alltoall(cell->send, cell->recv, cell->count);
        break;
    case BROADCAST:
        backend_broadcast(cell->recv, cell->count, cell->root);
        break;
    case ALLREDUCE_BFLOAT16:
        backend_allreduce_bfloat16(cell->send, cell->recv, 2 * cell->count);
        break;
    case ALLREDUCE_FLOAT16:
        backend_allreduce_float16(cell->send, cell->recv, 2 * cell->count);
        break;
    case STREAMING_COPY:
        streaming_copy(cell->recv, cell->send, cell->count * sizeof(float));
        break;
    default:
        memcpy(cell->recv, cell->send, cell->count * sizeof(float));
    }
}

/* A fixed root would only show how far it may run ahead of the others. */
static void rotate_root(struct cell *cell)
{
    cell->root = cell->root + 1 == ranks ? 0 : cell->root + 1;
}

static double time_back_to_back(struct cell *cell, long calls)
{
    backend_barrier();

    double start = now_us();
    for (long i = 0; i < calls; i++) {
        call(cell);
        rotate_root(cell);
    }
    return now_us() - start;
}

/* The barriers keep one rank's writing and reading out of the time of another. */
static double time_with_touching(struct cell *cell, long calls)
{
    double total = 0;

    for (long i = 0; i < calls; i++) {
        write_input(cell);
        backend_barrier();

        double start = now_us();
        call(cell);
        total += now_us() - start;

        backend_barrier();
        read_output(cell);
        rotate_root(cell);
    }
    return total;
}

static double time_batch(struct cell *cell, long calls)
{
    double total = cell->touches ? time_with_touching(cell, calls) : time_back_to_back(cell, calls);

    return backend_max(total) / (double)calls;
}

/* The search is also the warm-up. */
static long calls_in_a_batch(struct cell *cell)
{
    time_batch(cell, 1);
    for (long calls = 1;; calls *= 2) {
        double start = now_us();

        time_batch(cell, calls);
        double elapsed = backend_max(now_us() - start);
        if (elapsed > batch_us / 2)
            return MAX(lround((double)calls * batch_us / elapsed), 1);
    }
}

static int compare_times(const void *left, const void *right)
{
    double difference = *(const double *)left - *(const double *)right;

    return (difference > 0) - (difference < 0);
}

struct times {
    double median, mean;
};

static struct times time_cell(struct cell *cell)
{
    double times[BATCHES], sum = 0;

    write_input(cell);
    long calls = calls_in_a_batch(cell);
    for (int i = 0; i < BATCHES; i++)
        sum += times[i] = time_batch(cell, calls);
    qsort(times, BATCHES, sizeof times[0], compare_times);
    return (struct times){times[BATCHES / 2], sum / BATCHES};
}

static void verify(struct cell *cell)
{
    for (size_t i = 0; i < cell->recv_count; i++)
        cell->recv[i] = NAN;
    write_input(cell);
    call(cell);
    for (size_t block = 0; block < cell->recv_count / cell->count; block++)
        for (size_t i = 0; i < cell->count; i++)
            if (cell->recv[block * cell->count + i] != expected(cell, block, i))
                errx(EXIT_FAILURE, "%s: element %zu of block %zu is wrong on rank %d",
                     SHAPES[cell->kind].name, i, block, rank);
}

static float *allocate(size_t count)
{
    size_t bytes = roundup(count * sizeof(float), PAGE_BYTES);
    float *buffer =
        uses_shared_buffers ? backend_allocate_shared(bytes) : aligned_alloc(PAGE_BYTES, bytes);

    if (!buffer)
        err(EXIT_FAILURE, "cannot allocate %zu elements", count);
    return memset(buffer, 0, count * sizeof(float));
}

static void release(float *buffer)
{
    if (uses_shared_buffers)
        backend_free_shared(buffer);
    else
        free(buffer);
}

static struct times run_cell(const char *name, size_t bytes)
{
    struct cell cell = {.touches = bytes >= TOUCH_BYTES};

    while (strcmp(SHAPES[cell.kind].name, name) != 0)
        if (++cell.kind == KINDS)
            errx(EXIT_FAILURE, "'%s' is not a collective", name);

    size_t send_blocks = SHAPES[cell.kind].send_per_rank ? (size_t)ranks : 1;
    size_t recv_blocks = SHAPES[cell.kind].recv_per_rank ? (size_t)ranks : 1;

    cell.count = MAX(bytes / sizeof(float) / MAX(send_blocks, recv_blocks), 1);
    cell.send_count = cell.count * send_blocks;
    cell.recv_count = cell.count * recv_blocks;
    cell.recv = allocate(cell.recv_count);
    cell.send = cell.kind == BROADCAST ? cell.recv : allocate(cell.send_count);

    struct times times = time_cell(&cell);
    verify(&cell);
    if (cell.send != cell.recv)
        release(cell.send);
    release(cell.recv);
    return times;
}

int main(int argc, char **argv)
{
    uses_shared_buffers = argc > 1 && strcmp(argv[1], "--shared") == 0;
    if (argc > 1 && strcmp(argv[1], "--long") == 0)
        batch_us = LONG_BATCH_US;
    if (uses_shared_buffers || batch_us != BATCH_US)
        argc--, argv++;
    if (argc % 2)
        errx(EXIT_FAILURE, "usage: loop [--shared | --long] CPU,CPU,... [COLLECTIVE BYTES]...");
    if (strcmp(argv[1], "-") != 0)
        pin(argv[1]);
    backend_start(&rank, &ranks);
    if (rank == 0)
        printf("ranks %d\n", ranks);
    for (int i = 2; i < argc; i += 2) {
        struct times times = run_cell(argv[i], strtoul(argv[i + 1], NULL, 10));

        if (rank == 0)
            printf("cell %s %s %.4f %.4f\n", argv[i], argv[i + 1], times.median, times.mean);
    }
    backend_end();
    return EXIT_SUCCESS;
}
