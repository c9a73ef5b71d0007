/* Counts the cache lines that a small collective moves between cores, L3 caches and NUMA nodes,
 * with the flat algorithms and with two-level, and prints Markdown.
 *
 *     lines [CORES L3_CACHES NUMA_NODES]
 *
 * The machine has a rank on each core, and by default is 128 16 2. One thread advances the calls of
 * all ranks, in a new random order at each pass. See cache_model.h for what counts. */
#include <err.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/number.h"
#include "cache_model.h"
#include "coll/dispatch.h"

/* The first calls use each header and slot for the first time, which moves nothing. */
enum {
    UNCOUNTED_CALLS = 2 * CALL_HEADER_COUNT,
    COUNTED_CALLS = 4 * CALL_HEADER_COUNT,
};

struct row {
    enum call_kind kind;
    size_t block_bytes;
};

static const struct row ROWS[] = {
    {CALL_BARRIER, 0},      {CALL_ALLREDUCE, 8},     {CALL_ALLREDUCE, 256},
    {CALL_ALLREDUCE, 1024}, {CALL_ALLREDUCE, 16384}, {CALL_ALLGATHER, 8},
    {CALL_BROADCAST, 8},    {CALL_BROADCAST, 1024},  {CALL_REDUCE_SCATTER, 8},
};

static int core_count, cores_in[LEVEL_COUNT];
static struct onecclComm *comms[MODEL_MAX_CORES];

/* The ranks share one mapping, so that a line has one address. */
static struct segment make_ranks(bool is_two_level)
{
    struct segment segment = SEGMENT_NONE;
    struct error error;
    int fd = segment_create(core_count, &error);

    if (fd < 0 || segment_map(&segment, fd, &error) < 0)
        errx(EXIT_FAILURE, "%s", error.text);
    close(fd);
    for (int rank = 0; rank < core_count; rank++) {
        struct cpu_info *cpu_info = &segment_control(&segment, rank)->cpu_info;
        int first = rank - rank % MIN(cores_in[LEVEL_L3], cores_in[LEVEL_NUMA]);

        *cpu_info =
            (struct cpu_info){1 << 20, 32 << 20, (uint32_t)(core_count / cores_in[LEVEL_L3]),
                              .domain = (uint32_t)first + 1};
        CPU_SET_S((size_t)rank, sizeof cpu_info->cpus, cpu_info->cpus);
    }
    for (int rank = 0; rank < core_count; rank++) {
        struct onecclComm *comm = comms[rank] = comm_create(rank, core_count, 1, NULL);

        if (!comm)
            errx(EXIT_FAILURE, "out of memory");
        comm->segment = segment;
        comm->kernels = &KERNELS_PORTABLE;
        comm->tuning = tuning_decide(segment.header->controls, core_count, false);
        comm->tuning.prefers_tree = is_two_level;
        tuning_plan_tree(segment.header->controls, core_count, comm->tree);
    }
    return segment;
}

static void shuffle(int *ranks, int count)
{
    static unsigned short seed[3];

    for (int i = count - 1; i > 0; i--) {
        long other = nrand48(seed) % (i + 1);
        int rank = ranks[i];

        ranks[i] = ranks[other];
        ranks[other] = rank;
    }
}

/* Only shared memory counts, so all ranks can have the same buffers. Returns the algorithm. */
static enum algorithm_id run_call(struct row row, int number)
{
    static char send[SLOT_BYTES], recv[SLOT_BYTES];
    static struct op ops[MODEL_MAX_CORES];
    struct call call = {row.kind, onecclInt32, .count = row.block_bytes / sizeof(int32_t),
                        .send = send, .recv = recv};
    int running[MODEL_MAX_CORES];

    call.root = CALL_TRAITS[row.kind].from_root ? number % core_count : 0;
    for (int rank = 0; rank < core_count; rank++) {
        op_issue(&ops[rank], comms[rank], &call);
        op_begin(&ops[rank]);
        running[rank] = rank;
    }
    for (int count = core_count; count > 0;) {
        shuffle(running, count);
        for (int i = count - 1; i >= 0; i--) {
            struct op *op = &ops[running[i]];

            cache_model_run_on(running[i]);
            if (op_advance(op) != OP_ENDED)
                continue;
            if (comm_state(op->comm) != onecclSuccess)
                errx(EXIT_FAILURE, "%s", op->comm->error.text);
            op_end(op);
            running[i] = running[--count];
        }
    }
    return ops[0].algorithm_id;
}

static enum algorithm_id count_lines(struct row row, bool is_two_level, double lines[LEVEL_COUNT])
{
    struct segment segment = make_ranks(is_two_level);
    enum algorithm_id algorithm = 0;

    cache_model_start(segment.header, segment.bytes, cores_in);
    for (int number = 0; number < UNCOUNTED_CALLS; number++)
        algorithm = run_call(row, number);
    for (int level = 0; level < LEVEL_COUNT; level++)
        cache_model_take_count(level);
    for (int number = 0; number < COUNTED_CALLS; number++)
        run_call(row, UNCOUNTED_CALLS + number);
    for (int level = 0; level < LEVEL_COUNT; level++)
        lines[level] = (double)cache_model_take_count(level) / COUNTED_CALLS;
    for (int rank = 0; rank < core_count; rank++) {
        comms[rank]->segment = SEGMENT_NONE;
        comm_destroy(comms[rank]);
    }
    segment_close(&segment);
    return algorithm;
}

static void read_machine(int argc, char **argv)
{
    long parts[LEVEL_COUNT] = {128, 16, 2};
    struct error error;

    if (argc != 1 && argc != 1 + LEVEL_COUNT)
        errx(EXIT_FAILURE, "usage: lines [CORES L3_CACHES NUMA_NODES]");
    for (int level = 0; level < LEVEL_COUNT; level++) {
        if (argc > 1 &&
            number_parse(argv[1 + level], 1, MODEL_MAX_CORES, &parts[level], &error) < 0)
            errx(EXIT_FAILURE, "%s", error.text);
        if (parts[LEVEL_CORE] % parts[level])
            errx(EXIT_FAILURE, "%ld cores do not divide into %ld equal parts", parts[LEVEL_CORE],
                 parts[level]);
        cores_in[level] = (int)(parts[LEVEL_CORE] / parts[level]);
    }
    core_count = (int)parts[LEVEL_CORE];
}

int main(int argc, char **argv)
{
    read_machine(argc, argv);
    printf("### Lines moved by a call: %d cores, %d L3 caches, %d NUMA nodes\n\n", core_count,
           core_count / cores_in[LEVEL_L3], core_count / cores_in[LEVEL_NUMA]);
    puts("| collective | block, B | flat algorithm | cores | L3 caches | NUMA nodes |");
    puts("| --- | ---: | --- | ---: | ---: | ---: |");
    for (const struct row *row = ROWS; row < ROWS + ARRAY_LENGTH(ROWS); row++) {
        double flat[LEVEL_COUNT], two_level[LEVEL_COUNT];
        enum algorithm_id algorithm = count_lines(*row, false, flat);

        count_lines(*row, true, two_level);
        printf("| %s | %zu | %s |", CALL_TRAITS[row->kind].name, row->block_bytes,
               ALGORITHM_NAMES[algorithm].name);
        for (int level = 0; level < LEVEL_COUNT; level++)
            printf(" %.0f, %.0f |", flat[level], two_level[level]);
        putchar('\n');
    }
    puts("\nEach cell has the lines that move between such parts: flat, and two-level.");
    return EXIT_SUCCESS;
}
