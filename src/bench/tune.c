#include "bench/tune.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/settings.h"
#include "bench/sweep.h"
#include "bench/tune_report.h"

/* The default's index follows those of the algorithms. */
enum {
    DEFAULT = ALGORITHM_COUNT,
    CHOICE_COUNT,
};

/* One pass over one collective's sizes. */
struct pass {
    const struct options *options;
    const struct buffers *buffers;
    const struct collective *collective;
    struct world world;
    int number;
    onecclComm_t comms[CHOICE_COUNT]; /* each made when it is first needed */
    int64_t wrong;
};

int tune_prepare_environment(struct error *error)
{
    if (setenv(SETTINGS[SETTING_TUNING].name, "", 1) < 0)
        return error_no_memory(error);
    return 0;
}

static struct row row_of(const struct options *options, const struct collective *collective,
                         struct world world, size_t size)
{
    struct row row = {
        .collective = collective,
        .call = {.world = world,
                 .type = (onecclDataType_t)__builtin_ctz(options->types),
                 .op = (onecclRedOp_t)__builtin_ctz(options->ops),
                 .root = options->root},
    };

    sweep_plan_row(options, size, &row);
    return row;
}

static struct row row_on(const struct pass *pass, const struct tune_cell *cell, int choice)
{
    struct row row = row_of(pass->options, pass->collective, pass->world, cell->bytes);

    row.call.world.comm = pass->comms[choice];
    return row;
}

static int open_comm(struct pass *pass, enum call_kind kind, int choice, struct error *error)
{
    char value[2 * ALGORITHM_NAME_BYTES] = "";

    if (pass->comms[choice])
        return 0;
    if (choice != DEFAULT)
        snprintf(value, sizeof value, "%s=%s", CALL_TRAITS[kind].name,
                 ALGORITHM_NAMES[choice].name);
    if (setenv(SETTINGS[SETTING_TUNING].name, value, 1) < 0)
        return error_no_memory(error);
    if (onecclCommSplit(pass->world.comm, 0, pass->world.rank, &pass->comms[choice], NULL) !=
        onecclSuccess)
        return error_set(error, "%s", onecclGetLastError(NULL));
    return 0;
}

/* Finds which algorithm runs, since one that CCL_TUNING names is passed over if it cannot serve the
 * call. All ranks get rank 0's answer. */
static int probe(struct pass *pass, const struct tune_cell *cell, int choice,
                 char name[ALGORITHM_NAME_BYTES], struct error *error)
{
    if (open_comm(pass, cell->kind, choice, error) < 0)
        return -1;

    struct row row = row_on(pass, cell, choice);
    onecclComm_t comm = row.call.world.comm;
    const char *own = "";

    if (buffers_prepare(pass->buffers, row.collective, false, 0, &row.call, error) < 0)
        return -1;

    onecclResult_t result = row.collective->run(&row.call) ?: cclCommLastAlgorithm(comm, &own);
    snprintf(name, ALGORITHM_NAME_BYTES, "%s", own);
    result =
        result ?: onecclBroadcast(name, name, ALGORITHM_NAME_BYTES, onecclUint8, 0, comm, NULL);
    if (result != onecclSuccess)
        return error_set(error, "%s of %zu bytes: %s", row.collective->name, row.bytes,
                         onecclGetLastError(comm));
    return 0;
}

/* Lists the algorithms, other than the default, that do run when forced. Returns their number. */
static int find_serving(struct pass *pass, struct tune_cell *cell, int *ids, struct error *error)
{
    int count = 0;

    if (probe(pass, cell, DEFAULT, cell->default_name, error) < 0)
        return -1;
    for (int id = 0; id < ALGORITHM_COUNT; id++) {
        const struct algorithm_name *algorithm = &ALGORITHM_NAMES[id];
        char ran[ALGORITHM_NAME_BYTES];

        if (!(algorithm->calls & 1U << cell->kind) ||
            strcmp(algorithm->name, cell->default_name) == 0)
            continue;
        if (probe(pass, cell, id, ran, error) < 0)
            return -1;
        if (strcmp(ran, algorithm->name) == 0)
            ids[count++] = id;
    }
    return count;
}

static int find_unbeaten(const struct pass *pass, const struct tune_cell *cell, int *ids)
{
    int count = 0;

    for (int id = 0; id < ALGORITHM_COUNT; id++)
        if (cell->candidates[id].passes_won == pass->number)
            ids[count++] = id;
    return count;
}

/* Each round starts with another choice, so that none is always the first to touch the buffers. */
static int time_round(struct pass *pass, const struct tune_cell *cell, const int *choices,
                      int count, int round, struct pass_speedups *speedups, struct error *error)
{
    struct row rows[CHOICE_COUNT] = {0};

    for (int i = 0; i < count; i++) {
        int choice = choices[(round + i) % count];

        if (open_comm(pass, cell->kind, choice, error) < 0)
            return -1;
        rows[choice] = row_on(pass, cell, choice);
        if (measure_row(pass->buffers, &rows[choice], error) < 0)
            return -1;
        pass->wrong += rows[choice].out_of_place.wrong + rows[choice].in_place.wrong;
    }
    for (const int *choice = choices; choice < choices + count; choice++) {
        speedups[*choice].count = round + 1;
        speedups[*choice].rounds[0][round] =
            rows[DEFAULT].out_of_place.time_us / rows[*choice].out_of_place.time_us;
        speedups[*choice].rounds[1][round] =
            rows[DEFAULT].in_place.time_us / rows[*choice].in_place.time_us;
    }
    return 0;
}

static bool have_all_lost(const struct pass_speedups *speedups, const int *choices, int count)
{
    for (int i = 0; i < count; i++)
        if (!tune_has_lost(&speedups[choices[i]]))
            return false;
    return true;
}

static int time_cell(struct pass *pass, struct tune_cell *cell, struct error *error)
{
    struct pass_speedups speedups[CHOICE_COUNT] = {0};
    int choices[CHOICE_COUNT];
    int count = pass->number == 0 ? find_serving(pass, cell, choices, error)
                                  : find_unbeaten(pass, cell, choices);

    if (count <= 0)
        return count;
    choices[count] = DEFAULT;
    for (int round = 0; round < TUNE_ROUNDS && !have_all_lost(speedups, choices, count); round++)
        if (time_round(pass, cell, choices, count + 1, round, speedups, error) < 0)
            return -1;
    for (int i = 0; i < count; i++)
        tune_record_pass(&cell->candidates[choices[i]], speedups[choices[i]]);
    return 0;
}

/* CALL_KIND_COUNT for sendrecv, whose algorithm follows from where the peer is. */
static enum call_kind kind_of(const struct collective *collective)
{
    enum call_kind kind = 0;

    while (kind < CALL_KIND_COUNT && strcmp(CALL_TRAITS[kind].name, collective->name) != 0)
        kind++;
    return kind;
}

static int run_pass(struct pass *pass, struct tune_cell *cells, int count, struct error *error)
{
    enum call_kind kind = kind_of(pass->collective);
    int status = 0;

    for (int i = 0; i < count && status == 0; i++)
        if (cells[i].kind == kind)
            status = time_cell(pass, &cells[i], error);
    for (int choice = 0; choice < CHOICE_COUNT; choice++)
        if (pass->comms[choice])
            onecclCommDestroy(pass->comms[choice]);
    return status;
}

static int compare_sizes(const void *a, const void *b)
{
    return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

/* Returns their number. */
static int plan_cells(const struct options *options, struct world world, struct tune_cell *cells)
{
    struct sizes sizes = options->sizes;
    int count = 0;

    qsort(sizes.bytes, (size_t)sizes.count, sizeof *sizes.bytes, compare_sizes);
    for (int i = 0; i < COLLECTIVE_COUNT; i++) {
        enum call_kind kind = kind_of(&COLLECTIVES[i]);

        if (!(options->collectives & 1U << i) || kind == CALL_KIND_COUNT)
            continue;
        for (int size = 0; size < sizes.count; size++) {
            size_t bytes = row_of(options, &COLLECTIVES[i], world, sizes.bytes[size]).bytes;

            if (size == 0 || bytes != cells[count - 1].bytes)
                cells[count++] = (struct tune_cell){.kind = kind, .bytes = bytes};
        }
    }
    return count;
}

int tune_run(const struct options *options, struct world world, const struct buffers *buffers,
             int64_t *wrong, struct error *error)
{
    struct tune_cell *cells =
        calloc((size_t)options->sizes.count * COLLECTIVE_COUNT, sizeof *cells);

    if (!cells)
        return error_no_memory(error);

    int count = plan_cells(options, world, cells);
    int status = 0;

    /* A cell's passes are far apart, so that a short disturbance cannot last through them all. */
    for (int number = 0; number < TUNE_PASSES; number++) {
        for (int i = 0; i < COLLECTIVE_COUNT && status == 0; i++) {
            struct pass pass = {options, buffers, &COLLECTIVES[i], world, number};

            status = run_pass(&pass, cells, count, error);
            *wrong += pass.wrong;
        }
    }
    if (status == 0 && *wrong == 0 && world.rank == 0)
        status = tune_report(cells, count, world.ranks, options->json, stdout, error);
    free(cells);
    return status;
}
