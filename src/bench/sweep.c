#include "bench/sweep.h"

#include "base/array.h"
#include "bench/report.h"

/* Unless told otherwise, a row makes as many calls as move this much, within these bounds. */
enum {
    BYTES_TIMED = 128 << 20,
    MIN_ITERATIONS = 10,
    MAX_ITERATIONS = 1000,
};

struct sweep {
    const struct options *options;
    struct world world;
    const struct buffers *buffers;
    struct report *report;
};

void sweep_plan_row(const struct options *options, size_t size, struct row *row)
{
    int ranks = row->call.world.ranks;

    row->call.count = collective_count(row->collective, ranks, row->call.type, size);
    row->bytes = row->call.count * type_bytes(row->call.type) *
                 (size_t)collective_blocks(row->collective, ranks);
    row->iterations = options->iterations;
    if (row->iterations == AUTOMATIC) {
        long fitting = (long)(BYTES_TIMED / MAX(row->bytes, 1));
        row->iterations = MAX(MIN(fitting, MAX_ITERATIONS), MIN_ITERATIONS);
    }
    row->warmup = options->warmup == AUTOMATIC ? howmany(row->iterations, 10) : options->warmup;
}

static int sweep_sizes(const struct sweep *sweep, struct row *row, struct error *error)
{
    const struct sizes *sizes = &sweep->options->sizes;

    for (int i = 0; i < sizes->count; i++) {
        size_t previous_bytes = row->bytes;

        sweep_plan_row(sweep->options, sizes->bytes[i], row);
        if (i > 0 && row->bytes == previous_bytes)
            continue;
        if (measure_row(sweep->buffers, row, error) < 0)
            return -1;
        report_row(sweep->report, row);
    }
    return 0;
}

static int sweep_collective(const struct sweep *sweep, const struct collective *collective,
                            struct error *error)
{
    unsigned types = collective->recv == NO_BLOCK ? 1U << onecclInt8 : sweep->options->types;
    unsigned ops = collective->reduces ? sweep->options->ops : 1U << onecclSum;

    for (int type = 0; type < TYPE_COUNT; type++) {
        for (int op = 0; op < OP_COUNT; op++) {
            struct row row = {
                .collective = collective,
                .call = {.world = sweep->world,
                         .type = (onecclDataType_t)type,
                         .op = (onecclRedOp_t)op,
                         .root = sweep->options->root},
            };

            if (types & 1U << type && ops & 1U << op && sweep_sizes(sweep, &row, error) < 0)
                return -1;
        }
    }
    return 0;
}

int sweep_run(const struct options *options, struct world world, const struct buffers *buffers,
              int64_t *wrong, struct error *error)
{
    struct report report;
    struct sweep sweep = {options, world, buffers, &report};

    report_begin(&report, world.rank == 0 ? stdout : NULL, options->json, world.ranks,
                 buffers->device);
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        if (options->collectives & 1U << i && sweep_collective(&sweep, &COLLECTIVES[i], error) < 0)
            return -1;
    report_end(&report);
    *wrong += report.wrong;
    return 0;
}
