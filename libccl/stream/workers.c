#include "stream/workers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/mempolicy.h"
#include "base/numlist.h"
#include "base/thread.h"
#include "stream/helper_pool.h"

struct worker {
    pthread_t thread;
    void (*run)(void); /* NULL for a helper */
    int os_node;
};

static struct worker workers[LIMIT_WORKERS];
static int worker_count;
static struct helper_pool pool; /* of the workers after the first */

void workers_share(op_part *run, void *context, int most_parts)
{
    helper_pool_share(&pool, run, context, most_parts);
}

static void *worker_main(void *argument)
{
    const struct worker *worker = argument;

    mempolicy_prefer(worker->os_node);
    if (worker->run)
        worker->run();
    else
        helper_pool_serve(&pool, (int)(worker - workers));
    return NULL;
}

static void pin(pthread_t thread, int index, int os_cpu, int rank)
{
    size_t bytes = CPU_ALLOC_SIZE(os_cpu + 1);
    cpu_set_t *mask = calloc(1, bytes);
    int failure = ENOMEM;

    if (mask) {
        CPU_SET_S((size_t)os_cpu, bytes, mask);
        failure = pthread_setaffinity_np(thread, bytes, mask);
    }
    if (failure)
        log_write(LOG_WARN,
                  "rank %d: workers: worker %d runs unpinned, since it cannot have CPU %d: %s",
                  rank, index, os_cpu, strerror(failure));
    free(mask);
}

int workers_start(const struct worker_plan *plan, int rank, void (*run_first_worker)(void),
                  struct error *error)
{
    helper_pool_prepare(&pool, plan->count);
    for (worker_count = 0; worker_count < plan->count; worker_count++) {
        struct worker *worker = &workers[worker_count];
        char name[24];

        worker->run = worker_count == 0 ? run_first_worker : NULL;
        worker->os_node = plan->os_nodes[worker_count];
        snprintf(name, sizeof name, "ccl-worker-%d", worker_count);
        if (thread_start(&worker->thread, name, worker_main, worker, error) < 0)
            break;
        pin(worker->thread, worker_count, plan->os_cpus[worker_count], rank);
    }
    if (worker_count == 0 && plan->count > 0) {
        error_format_prefix(error, "workers");
        return error_remedy(error, "raise the limit on processes, or set CCL_WORKER_OFFLOAD=0");
    }

    char *cpus = numlist_format(plan->os_cpus, (size_t)worker_count);
    log_write(LOG_INFO, "rank %d: pinning: %d workers%s%s", rank, worker_count,
              worker_count ? " on CPUs " : "", cpus ? cpus : "");
    free(cpus);
    return worker_count;
}

void workers_join(void)
{
    helper_pool_stop(&pool);
    while (worker_count > 0)
        pthread_join(workers[--worker_count].thread, NULL);
}
