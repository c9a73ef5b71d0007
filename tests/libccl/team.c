#include "libccl/team.h"

#include <pthread.h>
#include <stdlib.h>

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

    expect_success(onecclCommInitRank(&comm, (size_t)team->size, team->id, rank));
    team->body(comm, rank, team->context);
    expect_success(onecclCommDestroy(comm));
}

void team_run(int size, void (*body)(onecclComm_t comm, int rank, void *context), void *context)
{
    struct team team = {.size = size, .body = body, .context = context};

    expect_success(onecclGetUniqueId(&team.id));
    threads_run(size, member_main, &team);
}
