#include "bootstrap/founding.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/settings.h"
#include "bootstrap/join.h"
#include "bootstrap/world.h"
#include "coll/failure.h"
#include "coll/resources.h"
#include "coll/trace.h"
#include "reduce/fold.h"

void founding_read_log_level(void)
{
    struct setting_value level;
    struct error ignored;

    if (setting_read(SETTING_LOG_LEVEL, &level, &ignored) == 0)
        log_set_level(level.number);
}

static void log_warning(const char *message)
{
    log_write(LOG_WARN, "%s", message);
}

static void warn_of_typos(void)
{
    settings_find_typos(log_warning);
}

static int64_t to_ns(double seconds)
{
    return (int64_t)(seconds * (double)NS_PER_SECOND);
}

static int apply_settings(struct onecclComm *comm, const struct id *id, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct setting_value values[SETTING_COUNT];

    founding_read_log_level();
    pthread_once(&once, warn_of_typos);
    if (settings_read(values, error) < 0 ||
        !(comm->kernels = kernels_find(values[SETTING_KERNELS].text, error)))
        return error_prefix(error, "settings");
    comm->settings = (struct comm_settings){
        .timeout_ns = to_ns(values[SETTING_TIMEOUT].seconds),
        .warn_ns = to_ns(values[SETTING_WARN_AFTER].seconds),
        .traces = values[SETTING_TRACE].given,
    };
    if (!comm->settings.traces)
        return 0;
    return trace_open(values[SETTING_TRACE].text, status_job_id() ?: id->name[0], error);
}

static void tell_choices(const struct onecclComm *comm, enum log_level level)
{
    static const char *const styles[] = {[WAIT_BY_YIELDING] = "yielding",
                                         [WAIT_BY_SPINNING] = "spinning",
                                         [WAIT_BY_SLEEPING] = "sleeping"};

    if (!log_is_on(level))
        return;

    char *cpus = resources_describe_cpus(&comm_own_seat(comm)->resources);
    if (comm->rank == 0)
        log_write(level, "%d ranks; launcher: %s; transport: shared memory", comm->size,
                  comm->is_whole_job ? world_launcher() : "none, a unique id");
    log_write(level, "rank %d: kernels: %s; pinning: CPUs %s; waits by %s", comm->rank,
              comm->kernels->name, cpus ? cpus : "?", styles[comm->wait_style]);
    free(cpus);
}

static onecclResult_t refuse(onecclResult_t result, int rank, struct error *error)
{
    failure_locate(error, rank);
    log_write(LOG_ERROR, "%s", error->text);
    return result;
}

onecclResult_t founding_run(const struct founding *founding, struct error *error)
{
    const struct id *id = &founding->id;
    struct onecclComm *comm =
        comm_create(founding->rank, founding->size, id->name[0] + id->name[1], NULL);
    onecclResult_t result = onecclSuccess;

    *founding->comm = NULL;
    if (!comm) {
        error_format(error, "out of memory");
        return refuse(onecclAllocFailureCPU, founding->rank, error);
    }
    comm->device = founding->device;
    comm->parent = founding->parent;
    comm->parent_ranks = founding->parent_ranks;
    if (apply_settings(comm, id, error) < 0)
        result = refuse(onecclInvalidArgument, founding->rank, error);
    else if ((result = join(comm, id)) != onecclSuccess)
        *error = comm->error;
    if (result != onecclSuccess) {
        comm_destroy(comm);
        return result;
    }
    tell_choices(comm, comm->parent ? LOG_DEBUG : LOG_INFO);
    comm->parent = NULL;
    *founding->comm = comm;
    return onecclSuccess;
}

struct attempt {
    const struct founding *founding;
    pthread_mutex_t *gate;
    const bool *may_run;
    pthread_t thread;
    onecclResult_t result;
    struct error error;
};

/* None runs unless all have a thread, or it would wait for ever for the others. */
static void *attempt_main(void *argument)
{
    struct attempt *attempt = argument;

    pthread_mutex_lock(attempt->gate);
    pthread_mutex_unlock(attempt->gate);
    if (*attempt->may_run)
        attempt->result = founding_run(attempt->founding, &attempt->error);
    return NULL;
}

onecclResult_t founding_run_together(const struct founding *foundings, int count,
                                     struct error *error)
{
    if (count <= 1)
        return count ? founding_run(foundings, error) : onecclSuccess;

    struct attempt *attempts = calloc((size_t)count, sizeof *attempts);
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    onecclResult_t result = onecclSuccess;
    bool may_run = attempts;
    int started = 0;

    pthread_mutex_lock(&gate);
    for (; may_run && started < count; started += may_run) {
        attempts[started] = (struct attempt){&foundings[started], &gate, &may_run};
        may_run =
            !pthread_create(&attempts[started].thread, NULL, attempt_main, &attempts[started]);
    }
    pthread_mutex_unlock(&gate);
    for (int i = 0; i < started; i++) {
        pthread_join(attempts[i].thread, NULL);
        if (result == onecclSuccess && (result = attempts[i].result) != onecclSuccess)
            *error = attempts[i].error;
    }
    free(attempts);
    if (may_run)
        return result;
    error_format(error, "bootstrap: cannot start a thread for each of %d ranks", count);
    return refuse(onecclSystemError, -1, error);
}
