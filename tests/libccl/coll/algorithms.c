/* Random collectives with each row of the table of algorithms forced by CCL_TUNING. */
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "coll/core/comm.h"
#include "coll/core/trace.h"
#include "libccl/team.h"
#include "libccl/trial.h"
#include "support/random.h"

enum {
    MAX_HOSTS = 17
};

struct forced {
    enum algorithm_id id;
    uint64_t seed;
};

static void try_random_calls(onecclComm_t comm, int rank, void *context)
{
    const struct forced *forced = context;
    uint64_t seed = forced->seed;

    (void)rank;
    comm->tuning.chunk_bytes = (size_t)comm->local_size * LINE_BYTES * 16;
    comm->tuning.unsliced_reduce_bytes = 512;
    if (!comm->host_map)
        team_plan_tree(comm, "ab-ab");
    for (int call = 0; call < (comm->size > 6 ? 8 : 40); call++) {
        enum call_kind kind;

        do
            kind = trial_draw_kind(&seed);
        while (call % 4 && !(ALGORITHM_NAMES[forced->id].calls & 1U << kind));

        size_t bytes = random_below(&seed, 2U << random_below(&seed, comm->size > 6 ? 16 : 17));
        struct trial trial = trial_draw(kind, bytes, comm->size, &seed);
        trial.shared[0] = trial.shared[1] = random_below(&seed, 2);
        expect_success(trial_start(&trial, comm, NULL));
        trial_finish(&trial);
    }
}

/* Removes the trace and its directory. */
static bool trace_names(const char *directory, const char *algorithm)
{
    char pattern[64], wanted[64], line[1024];
    bool is_named = false;
    glob_t found;

    trace_flush();
    snprintf(pattern, sizeof pattern, "%s/*", directory);
    snprintf(wanted, sizeof wanted, "\"algorithm\": \"%s\"", algorithm);
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);

    FILE *file = fopen(found.gl_pathv[0], "re");
    while (fgets(line, sizeof line, file))
        is_named |= strstr(line, wanted) != NULL;
    fclose(file);
    unlink(found.gl_pathv[0]);
    rmdir(directory);
    globfree(&found);
    return is_named;
}

/* Up to three more ranks join random hosts, and about half of the ranks change places. */
static void try_hosts(enum algorithm_id id, int hosts)
{
    uint64_t seed = (uint64_t)id * MAX_HOSTS + (uint64_t)hosts;
    int size = hosts + (int)random_below(&seed, 4);
    char spread[MAX_HOSTS + 4] = "";

    for (int rank = 0; rank < size; rank++) {
        int other = random_below(&seed, 2) ? rank : (int)random_below(&seed, (size_t)rank + 1);

        spread[rank] = spread[other];
        spread[other] =
            (char)('a' + (rank < hosts ? rank : (int)random_below(&seed, (size_t)hosts)));
    }
    team_run(team_spread(spread), try_random_calls, &(struct forced){id, seed});
}

static void force(enum algorithm_id id)
{

    static const int SIZES[] = {1, 2, 3, 5};
    const struct algorithm_name *row = &ALGORITHM_NAMES[id];
    char directory[] = "/tmp/ccl-trace-XXXXXX";
    struct error value = {""};

    for (int kind = CALL_BARRIER; kind <= CALL_ALLTOALLV; kind++)
        error_append(&value, "%s=%s,", CALL_TRAITS[kind].name, row->name);
    setenv("CCL_TUNING", value.text, 1);
    setenv("CCL_TRACE", mkdtemp(directory), 1);
    for (size_t i = 0; row->scope == SCOPE_INTRA_HOST && i < ARRAY_LENGTH(SIZES); i++)
        team_run(SIZES[i], try_random_calls, &(struct forced){id, id * ARRAY_LENGTH(SIZES) + i});
    for (int hosts = 2; row->scope == SCOPE_INTER_HOST && hosts <= MAX_HOSTS; hosts++)
        try_hosts(id, hosts);
    /* Without a GPU, cuda-ipc must decline every call. */
    ck_assert(trace_names(directory, row->name) == (id != ALGORITHM_ID_CUDA_IPC));
}

#define ALGORITHM(id, ...)                          \
    START_TEST(forced_##id##_matches_the_reference) \
    {                                               \
        force(ALGORITHM_ID_##id);                   \
    }                                               \
    END_TEST
#include "base/coll/algorithms.def"
#undef ALGORITHM

__attribute__((constructor)) static void register_algorithms(void)
{
    const TTest *const all[] = {
#define ALGORITHM(id, ...) forced_##id##_matches_the_reference,
#include "base/coll/algorithms.def"
    };
    const TTest *tests[ALGORITHM_COUNT + 1] = {0};

    /* A send and a receive have no choice, and suites of their own. */
    for (int id = 0, count = 0; id < ALGORITHM_COUNT; id++)
        if (!(ALGORITHM_NAMES[id].calls & CALLS(RECV)))
            tests[count++] = all[id];
    suite_register("algorithms", tests, NULL);
}
