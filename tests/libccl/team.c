#include "libccl/team.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bootstrap/host_id.h"
#include "coll/core/comm.h"

struct thread {
    pthread_t handle;
    int index;
    void (*body)(int index, void *context);
    void *context;
};

static void *thread_main(void *argument)
{
    struct thread *thread = argument;

    thread->body(thread->index, thread->context);
    return NULL;
}

void threads_run(int count, void (*body)(int index, void *context), void *context)
{
    struct thread *threads = calloc((size_t)count, sizeof *threads);

    for (int i = 0; i < count; i++) {
        threads[i] = (struct thread){.index = i, .body = body, .context = context};
        ck_assert_int_eq(pthread_create(&threads[i].handle, NULL, thread_main, &threads[i]), 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i].handle, NULL);
    free(threads);
}

int processes_run(int count, void (*body)(int index, void *context), void *context)
{
    int killed = 0;
    int status;

    for (int i = 0; i < count; i++) {
        pid_t pid = fork();

        if (pid < 0)
            ck_abort_msg("cannot fork");
        if (pid == 0) {
            body(i, context);
            _exit(EXIT_SUCCESS);
        }
    }
    while (wait(&status) > 0) {
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)
            killed++;
        else if (WIFSIGNALED(status))
            ck_abort_msg("a rank got signal %d", WTERMSIG(status));
        else if (status != 0)
            _exit(EXIT_FAILURE); /* it has told Check why */
    }
    return killed;
}

static const char *spread;

int team_spread(const char *hosts)
{
    spread = hosts;
    return hosts ? (int)strlen(hosts) : 0;
}

onecclResult_t team_join(onecclComm_t *comm, int size, onecclUniqueId id, int rank)
{
    /* Every other rank gets the short form. */
    if (rank % 2)
        memset(id.data + CCL_SHORT_ID_BYTES, 0, sizeof id.data - CCL_SHORT_ID_BYTES);
    host_tag = spread ? spread[rank] : 0;
    return onecclCommInitRank(comm, (size_t)size, id, rank);
}

struct team {
    onecclUniqueId id;
    int size;
    void (*body)(onecclComm_t comm, int rank, void *context);
    void *context;
};

static void member_main(int rank, void *context)
{
    const struct team *team = context;
    onecclComm_t comm;

    expect_success(team_join(&comm, team->size, team->id, rank));
    team->body(comm, rank, team->context);
    expect_success(onecclCommDestroy(comm));
}

void team_run(int size, void (*body)(onecclComm_t comm, int rank, void *context), void *context)
{
    struct team team = {.size = size, .body = body, .context = context};

    expect_success(onecclGetUniqueId(&team.id));
    threads_run(size, member_main, &team);
}

void team_run_apart(int size, void (*body)(onecclComm_t comm, int rank, void *context),
                    void *context)
{
    struct team team = {.size = size, .body = body, .context = context};

    expect_success(onecclGetUniqueId(&team.id));
    ck_assert_int_eq(processes_run(size, member_main, &team), 0);
}

void team_plan_tree(onecclComm_t comm, const char *domains)
{
    struct control_block *controls = aligned_alloc(APART, (size_t)comm->size * sizeof *controls);

    for (int rank = 0; rank < comm->size; rank++) {
        struct cpu_info *cpu_info = &controls[rank].cpu_info;

        *cpu_info = (struct cpu_info){.domain = domains[rank] == '-' ? 0 : (uint32_t)domains[rank]};
        CPU_SET_S((size_t)rank, sizeof cpu_info->cpus, cpu_info->cpus);
    }
    tuning_plan_tree(controls, comm->size, comm->tree);
    free(controls);
}

int size_of(onecclComm_t comm)
{
    int size;

    expect_success(onecclCommCount(comm, &size));
    return size;
}

int rank_in(onecclComm_t comm)
{
    int rank;

    expect_success(onecclCommUserRank(comm, &rank));
    return rank;
}

void await_count(const atomic_int *counter, int target)
{
    while (*counter < target)
        usleep(200);
}

static int pattern_at(size_t index, int tag)
{
    return (int)(index % 1000003) + 7919 * tag + 1;
}

int *pattern_create(size_t count, int tag)
{
    int *values = calloc(count + 1, sizeof *values);

    for (size_t i = 0; i < count; i++)
        values[i] = pattern_at(i, tag);
    return values;
}

void pattern_expect(const int *values, size_t count, int tag)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] != pattern_at(i, tag))
            ck_abort_msg("element %zu of %zu in pattern %d is %d, not %d", i, count, tag, values[i],
                         pattern_at(i, tag));
}
