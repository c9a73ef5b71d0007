#include "bootstrap/world.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "base/number.h"
#include "base/settings.h"
#include "driver/pmix_client.h"
#include "wire/job_key.h"

static const char *_Atomic launcher = "none";

const char *world_launcher(void)
{
    return launcher;
}

static bool has_just_passed(enum setting_id id, int tenths)
{
    struct setting_value limit;
    struct error ignored;

    return setting_read(id, &limit, &ignored) == 0 && limit.seconds * 10 > tenths - 1 &&
           limit.seconds * 10 <= tenths;
}

/* PMIx does not say who is missing from a fence. */
static int still_waiting(int tenths, struct error *error)
{
    error_format(error,
                 "in init for %.1f s, waiting for ranks that have not called cclCommInitWorld",
                 tenths / 10.0);
    if (has_just_passed(SETTING_WARN_AFTER, tenths))
        log_write(LOG_WARN, "bootstrap: %s", error->text);
    return has_just_passed(SETTING_TIMEOUT, tenths) ? error_prefix(error, "CCL_TIMEOUT") : 0;
}

/* cclrun has made one for the job. Under other launchers rank 0 does. */
static int learn_id(struct id *id, struct error *error)
{
    char *text = pmix_client_job_text(JOB_ID_KEY);
    bool is_given = text && id_from_text(id, text);

    free(text);
    launcher = is_given ? "cclrun, through PMIx" : "PMIx";
    if (is_given)
        return 0;
    if (id_create(id, error) < 0)
        return -1;
    if (pmix_client_broadcast("ccl.id", id, sizeof *id, still_waiting, error) < 0)
        return error_prefix(error, "bootstrap");
    return 0;
}

static int ask_pmix(struct world *world, struct error *error)
{
    struct pmix_job job;
    int status;

    if (pmix_client_open(&job, error) < 0)
        return error_prefix(error, "bootstrap");
    world->rank = job.rank;
    world->size = job.size;
    if (job.local_size < job.size)
        status = error_set(error, "bootstrap: the job spans hosts, and libccl works within one");
    else
        status = learn_id(&world->id, error);
    pmix_client_close();
    return status;
}

/* Running as a job of one where a launcher has started several would give wrong results. */
static int refuse_unknown_launcher(struct error *error)
{
    static const char *const size_variables[] = {"WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE",
                                                 "SLURM_STEP_NUM_TASKS"};

    for (size_t i = 0; i < ARRAY_LENGTH(size_variables); i++) {
        const char *text = getenv(size_variables[i]);
        long size;

        if (text && number_parse(text, 2, INT_MAX, &size, error) == 0)
            return error_set(error,
                             "bootstrap: %s says that the job has %ld ranks, but the launcher "
                             "offers no PMIx to reach them\n"
                             "start the program with cclrun, or with srun --mpi=pmix",
                             size_variables[i], size);
    }
    return 0;
}

/* In `cclrun -n 1 torchrun ...` PMIx would describe the outer job, not this rank's. */
static bool has_inner_launcher(void)
{
    static const char *const inner_variables[] = {"WORLD_SIZE", "PMI_SIZE"};
    const char *outer = getenv("OMPI_COMM_WORLD_SIZE") ?: getenv("SLURM_STEP_NUM_TASKS");

    for (size_t i = 0; outer && i < ARRAY_LENGTH(inner_variables); i++) {
        const char *inner = getenv(inner_variables[i]);

        if (inner && strcmp(inner, outer) != 0)
            return true;
    }
    return false;
}

static int ask_launcher(struct world *world, struct error *error)
{
    if (getenv("PMIX_NAMESPACE") && !has_inner_launcher())
        return ask_pmix(world, error);
    if (refuse_unknown_launcher(error) < 0)
        return -1;
    *world = (struct world){.size = 1};
    return id_create(&world->id, error);
}

int world_discover(struct world *world, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct world known;
    int status = 0;

    pthread_mutex_lock(&lock);
    if (known.size > 0) {
        known.id.name[1]++;
        *world = known;
    } else if ((status = ask_launcher(world, error)) == 0) {
        world->id.is_whole_job = 1;
        known = *world;
    }
    pthread_mutex_unlock(&lock);
    return status;
}
