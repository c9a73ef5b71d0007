#include "coll/comm.h"

#include <pthread.h>
#include <stdlib.h>

#include "coll/status.h"

/* Every communicator of the process, for the fork handlers. */
static LIST_HEAD(, onecclComm) living = LIST_HEAD_INITIALIZER(living);
static pthread_mutex_t living_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_living(void)
{
    pthread_mutex_lock(&living_lock);
}

static void unlock_living(void)
{
    pthread_mutex_unlock(&living_lock);
}

/* A child that kept the locks would make a dead parent look alive, and one that used or destroyed
 * a communicator would speak in its parent's name. */
static void disown_in_child(void)
{
    static const struct error inherited = {
        "api: this communicator belongs to the process that forked this one\n"
        "make communicators after the fork"};

    for (struct onecclComm *comm = LIST_FIRST(&living); comm; comm = LIST_NEXT(comm, link)) {
        segment_drop_lock(&comm->segment);
        comm->error = inherited;
        comm->state = onecclInvalidUsage;
    }
    unlock_living();
}

static void watch_forks(void)
{
    pthread_atfork(lock_living, unlock_living, disown_in_child);
}

struct onecclComm *comm_create(int rank, int size, const struct kernel_set *kernels)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct onecclComm *comm = calloc(1, sizeof *comm);

    status_attach();
    if (!comm)
        return NULL;
    comm->rank = rank;
    comm->size = size;
    comm->kernels = kernels;
    comm->segment = SEGMENT_NONE;
    comm->peers = calloc((size_t)size, sizeof *comm->peers);
    comm->sources = calloc((size_t)size, sizeof *comm->sources);
    comm->factors = calloc((size_t)size, sizeof *comm->factors);

    pthread_once(&once, watch_forks);
    lock_living();
    LIST_INSERT_HEAD(&living, comm, link);
    unlock_living();
    if (!comm->peers || !comm->sources || !comm->factors) {
        comm_destroy(comm);
        return NULL;
    }
    return comm;
}

void comm_destroy(struct onecclComm *comm)
{
    if (!comm)
        return;
    if (comm->segment.lock_fd >= 0) {
        struct seat *seat = segment_seat(&comm->segment, comm->rank);

        seat->presence = RANK_LEFT;
        bell_ring(&seat->progress);
    }
    lock_living();
    LIST_REMOVE(comm, link);
    segment_close(&comm->segment);
    unlock_living();
    free(comm->peers);
    free(comm->sources);
    free(comm->factors);
    free(comm);
}
