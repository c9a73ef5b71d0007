#include "bootstrap/comm_init.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "base/thread.h"
#include "bootstrap/launcher_query.h"
#include "bootstrap/local_attach.h"
#include "bootstrap/wireup.h"
#include "coll/core/cpu_info.h"
#include "coll/core/trace.h"
#include "reduce/reduce.h"

void comm_init_read_log_level(void)
{
    struct setting_value level;
    struct error ignored;

    if (setting_read(SETTING_LOG_LEVEL, &level, &ignored) == 0)
        log_set_level(level.number);
}

static void warn_of_typos(void)
{
    struct text_list typos = {0};

    settings_find_typos(&typos);
    for (size_t i = 0; i < typos.count; i++)
        log_write(LOG_WARN, "%s", typos.entries[i]);
    text_list_free(&typos);
}

static int read_settings(const struct id *id, struct comm_settings *settings,
                         const struct kernel_set **kernels, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct setting_value values[SETTING_COUNT];

    comm_init_read_log_level();
    pthread_once(&once, warn_of_typos);
    if (settings_read(values, error) < 0 ||
        !(*kernels = kernels_find(values[SETTING_KERNELS].text, error)))
        return error_prefix(error, "settings");
    *settings = (struct comm_settings){
        .timeout = timeout_read(),
        .traces = values[SETTING_TRACE].given,
        .ipc_bytes = (size_t)values[SETTING_CUDA_IPC_BYTES].number,
    };
    if (tuning_rules_parse(values[SETTING_TUNING].text, &settings->rules, error) < 0)
        return error_prefix(error, "settings");
    status_attach();
    settings->times_calls = settings->traces || status_times_calls();
    if (!settings->traces)
        return 0;
    return trace_open(values[SETTING_TRACE].text, status_job_id() ?: id->name[0], error);
}

static void log_choices(const struct onecclComm *comm, const struct id *id, enum log_level level)
{
    static const char *const styles[] = {[WAIT_BY_YIELDING] = "yielding",
                                         [WAIT_BY_SPINNING] = "spinning",
                                         [WAIT_BY_SLEEPING] = "sleeping"};

    if (!log_is_on(level))
        return;

    char *cpus = cpu_info_describe_cpus(&comm_own_control(comm)->cpu_info);
    const char *launcher = id->is_whole_job ? world_launcher() : "none, a unique id";
    if (comm->rank == 0 && comm->host_map)
        log_write(level, "%d ranks on %d hosts; launcher: %s; transport: shared memory, and %s",
                  comm->size, comm->host_map->host_count, launcher,
                  endpoint_describe(comm->host_map->endpoint));
    else if (comm->rank == 0)
        log_write(level, "%d ranks; launcher: %s; transport: shared memory", comm->size, launcher);
    log_write(level, "rank %d: kernels: %s; pinning: CPUs %s; waits by %s", comm->rank,
              comm->kernels->name, cpus ? cpus : "?", styles[comm->wait_style]);
    free(cpus);
}

onecclResult_t comm_init_abandon(struct host_map *host_map, int rank, onecclResult_t result,
                                 struct error *error)
{
    error_locate(error, rank);
    log_write(LOG_ERROR, "%s", error->text);
    if (host_map && host_map->detector)
        detector_fail(host_map->detector, &(struct failure_record){result, -1, .error = *error});
    host_map_destroy(host_map);
    return result;
}

onecclResult_t comm_init_run(const struct comm_init *comm_init, struct error *error)
{
    const struct id *id = &comm_init->id;
    bool may_span_hosts = id->reach == REACH_ANY_HOST && comm_init->size > 1;
    struct host_map *host_map = comm_init->host_map;
    const struct kernel_set *kernels;
    struct comm_settings settings;
    onecclResult_t result;

    *comm_init->comm = NULL;
    if (read_settings(id, &settings, &kernels, error) < 0)
        return may_span_hosts
                   ? wireup_fail(comm_init, onecclInvalidArgument, error)
                   : comm_init_abandon(host_map, comm_init->rank, onecclInvalidArgument, error);
    if (may_span_hosts &&
        (result = wireup_rendezvous(comm_init, &settings, &host_map, error)) != onecclSuccess)
        return result;

    struct onecclComm *comm =
        comm_create(comm_init->rank, comm_init->size, id_number(id), host_map);
    if (!comm) {
        error_format(error, "out of memory");
        return comm_init_abandon(NULL, comm_init->rank, onecclAllocFailureCPU, error);
    }
    comm->settings = settings;
    comm->kernels = kernels;
    comm->device = comm_init->device;
    comm->origin = comm_init->origin;
    if ((result = local_attach(comm, id)) != onecclSuccess) {
        *error = comm->error;
        comm_destroy(comm);
        return result;
    }
    log_choices(comm, id, comm->origin.parent ? LOG_DEBUG : LOG_INFO);
    comm->origin = (struct comm_origin){0};
    *comm_init->comm = comm;
    return onecclSuccess;
}

struct attempt {
    const struct comm_init *comm_init;
    pthread_mutex_t *start_lock;
    const bool *may_run;
    pthread_t thread;
    onecclResult_t result;
    struct error error;
};

/* None runs unless all have a thread, or it would wait for ever for the others. */
static void *attempt_main(void *argument)
{
    struct attempt *attempt = argument;

    pthread_mutex_lock(attempt->start_lock);
    pthread_mutex_unlock(attempt->start_lock);
    if (*attempt->may_run)
        attempt->result = comm_init_run(attempt->comm_init, &attempt->error);
    return NULL;
}

onecclResult_t comm_init_run_together(const struct comm_init *comm_inits, int count,
                                      struct error *error)
{
    if (count <= 1)
        return count ? comm_init_run(comm_inits, error) : onecclSuccess;

    struct attempt *attempts = calloc((size_t)count, sizeof *attempts);
    pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
    onecclResult_t result = onecclSuccess;
    bool may_run = attempts;
    int started = 0;

    pthread_mutex_lock(&start_lock);
    for (; may_run && started < count; started += may_run) {
        attempts[started] = (struct attempt){&comm_inits[started], &start_lock, &may_run};
        may_run = thread_start(&attempts[started].thread, "ccl-init", attempt_main,
                               &attempts[started], error) == 0;
    }
    pthread_mutex_unlock(&start_lock);
    for (int i = 0; i < started; i++) {
        pthread_join(attempts[i].thread, NULL);
        if (result == onecclSuccess && (result = attempts[i].result) != onecclSuccess)
            *error = attempts[i].error;
    }
    free(attempts);
    if (may_run)
        return result;
    error_format(error, "bootstrap: cannot start a thread for each of %d ranks", count);
    return comm_init_abandon(NULL, -1, onecclSystemError, error);
}
