/* ccl-bench: times and verifies collectives, through libccl's public API. */
#include "config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "bench/sweep.h"
#include "bench/tune.h"

enum {
    EXIT_WRONG_RESULT = 1,
    EXIT_USAGE = 2,
    EXIT_CANNOT_RUN = 3,
};

enum {
    RANK_0_GRACE_SECONDS = 5
};

/* Asks the launcher, since there may be no communicator to ask. */
static bool is_first_rank(void)
{
    const char *rank = getenv("PMIX_RANK") ?: getenv("PMI_RANK");

    return !rank || strcmp(rank, "0") == 0;
}

/* Most errors occur on every rank. So the others give rank 0 time to print it and exit, upon which
 * the launcher kills them. A rank that is still alive then has an error of its own. */
static void print_once(const struct error *error)
{
    if (!is_first_rank())
        sleep(RANK_0_GRACE_SECONDS);
    error_print(error, "ccl-bench", stderr);
}

/* After a failure a copy may still use the device's buffers and context, and freeing them could
 * crash or hang before the error is printed. So they go with the process. */
static int run_on_buffers(const struct options *options, struct world world, int64_t *wrong,
                          struct error *error)
{
    static struct device gpu; /* where a leak checker finds it */
    struct device *device = options->on_device ? &gpu : NULL;
    /* A small size grows to one element for each rank. */
    size_t bytes = MAX(sizes_largest(&options->sizes), (size_t)world.ranks * MAX_ELEMENT_BYTES);
    struct buffers buffers;

    if (device && device_open(device, options->device, world.comm, error) < 0)
        return -1;

    int status = buffers_allocate(&buffers, bytes, options->shared, device, error);
    if (status == 0 && device && !options->unregistered)
        status = buffers_register(&buffers, bytes, world.comm, error);
    if (status == 0)
        status = (options->tune ? tune_run : sweep_run)(options, world, &buffers, wrong, error);
    if (status == 0 || !device)
        buffers_free(&buffers);
    if (status == 0 && device)
        device_close(device);
    return status;
}

static int run_in_world(const struct options *options, struct world world, struct error *error)
{
    int64_t wrong = 0;

    if (options->root >= world.ranks) {
        error_format(error, "--root is %d, but the last rank is %d", options->root,
                     world.ranks - 1);
        return EXIT_USAGE;
    }
    if (run_on_buffers(options, world, &wrong, error) < 0)
        return EXIT_CANNOT_RUN;
    if (wrong) {
        error_format(error, "wrong elements in the results: %" PRId64, wrong);
        return EXIT_WRONG_RESULT;
    }
    return EXIT_SUCCESS;
}

static int run(const struct options *options, struct error *error)
{
    struct world world = {0};
    int status = EXIT_CANNOT_RUN;

    if (options->tune && tune_prepare_environment(error) < 0) {
        print_once(error);
        return status;
    }
    if (cclCommInitWorld(&world.comm) != onecclSuccess ||
        onecclCommUserRank(world.comm, &world.rank) != onecclSuccess ||
        onecclCommCount(world.comm, &world.ranks) != onecclSuccess)
        error_format(error, "%s", onecclGetLastError(NULL));
    else
        status = run_in_world(options, world, error);
    /* Leaving first would have the other ranks blame this one before it has said why. */
    if (status != EXIT_SUCCESS)
        print_once(error);
    if (world.comm)
        onecclCommDestroy(world.comm);
    return status;
}

int main(int argc, char **argv)
{
    struct options options;
    struct error error;
    int status = EXIT_SUCCESS;

    if (options_parse((const char *const *)argv + (argc > 0), &options, &error) < 0) {
        print_once(&error);
        return EXIT_USAGE;
    }
    if (!options.help && !options.version)
        status = run(&options, &error);
    else if (options.help && is_first_rank())
        options_print_help(stdout);
    else if (is_first_rank())
        puts("ccl-bench " PACKAGE_VERSION);

    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout))) {
        error_format(&error, "cannot write to standard output");
        print_once(&error);
        return EXIT_CANNOT_RUN;
    }
    return status;
}
