#include "stream/staging_helpers.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/log.h"
#include "base/thread.h"
#include "coll/core/cpu_info.h"
#include "coll/core/extent.h"
#include "stream/helper_pool.h"
#include "stream/worker_plan.h"

static struct helpers {
    pthread_mutex_t lock; /* held to start or join the threads, and for a step */
    atomic_bool has_started;
    int count;
    pthread_t threads[STAGING_MAX_THREADS - 1];
    struct cpu_info cpu_info; /* where they may run */
    struct helper_pool pool;
} helpers;

/* Also in a forked child, which has no threads. */
static void reset(void)
{
    helpers = (struct helpers){PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((constructor)) static void set_up(void)
{
    reset();
    pthread_atfork(NULL, NULL, reset);
}

int staging_helpers_count(const struct place *place, const struct cpu_quota *quota, int core_count)
{
    int threads = MIN(core_count / place->mask_size, STAGING_MAX_THREADS);

    if (quota->cpus > 0)
        threads = MIN(threads, (int)quota->cpus / place->host_size);
    return MAX(threads - 1, 0);
}

/* A thread of SCHED_BATCH does not preempt another when it wakes, so it leaves a busy core alone.
 */
static void *helper_main(void *thread)
{
    sched_setaffinity(0, sizeof helpers.cpu_info.cpus, helpers.cpu_info.cpus);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    helper_pool_serve(&helpers.pool, 1 + (int)((pthread_t *)thread - helpers.threads));
    return NULL;
}

/* The workers' cores count, since either the caller or the first worker sleeps during a call.
 * Returns 0 for a rank that is to have no workers. */
static int find_cores(const struct onecclComm *comm, struct cpu_info *cpu_info)
{
    int *cores = malloc(MASK_CPUS * sizeof *cores);
    struct worker_plan plan;
    struct error ignored;
    int count = 0;

    *cpu_info = comm_own_control(comm)->cpu_info;
    if (cores && !cpu_info->outnumbered && worker_plan_make(comm, &plan, &ignored) == 0 &&
        plan.count > 0) {
        for (int i = 0; i < plan.count; i++)
            CPU_SET_S((size_t)plan.os_cpus[i], sizeof cpu_info->cpus, cpu_info->cpus);
        count = cpu_info_list_cores(cpu_info, cores);
    }
    free(cores);
    return count;
}

/* Without the threads a call is only slower, so a failure is none of the call's. */
static void start(const struct onecclComm *comm)
{
    int core_count = find_cores(comm, &helpers.cpu_info);
    int wanted = staging_helpers_count(&comm->place, &helpers.cpu_info.quota, core_count);
    struct error ignored;

    helper_pool_prepare(&helpers.pool, wanted + 1);
    for (; helpers.count < wanted; helpers.count++) {
        pthread_t *thread = &helpers.threads[helpers.count];

        if (thread_start(thread, "ccl-staging", helper_main, thread, &ignored) < 0)
            break;
    }
    log_write(LOG_INFO, "rank %d: device: %d more threads help with large staged calls",
              comm->place.job_rank, helpers.count);
    helpers.has_started = true;
}

/* Calls of several threads may run at once. One gets the helpers, and the others do without. */
static void share(op_part *run, void *context, int most_parts)
{
    if (pthread_mutex_trylock(&helpers.lock) != 0) {
        run(context, 0, 1);
        return;
    }
    helper_pool_share(&helpers.pool, run, context, most_parts);
    pthread_mutex_unlock(&helpers.lock);
}

op_sharer *staging_helpers_for(const struct op *op)
{
    struct extent extent = extent_of(op->comm, &op->call);

    if (MAX(extent.input, extent.output) * element_bytes(op->call.type) < STAGING_MIN_HELPED_BYTES)
        return NULL;
    if (!helpers.has_started) {
        pthread_mutex_lock(&helpers.lock);
        if (!helpers.has_started)
            start(op->comm);
        pthread_mutex_unlock(&helpers.lock);
    }
    return helpers.count > 0 ? share : NULL;
}

void staging_helpers_join(void)
{
    if (!helpers.has_started)
        return;
    pthread_mutex_lock(&helpers.lock);
    helper_pool_stop(&helpers.pool);
    while (helpers.count > 0)
        pthread_join(helpers.threads[--helpers.count], NULL);
    helpers.has_started = false;
    pthread_mutex_unlock(&helpers.lock);
}
