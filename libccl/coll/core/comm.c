#include "coll/core/comm.h"

#include <pthread.h>
#include <stdlib.h>

#include "coll/core/scratch.h"

/* Every communicator of the process. */
static LIST_HEAD(, onecclComm) all_comms = LIST_HEAD_INITIALIZER(all_comms);
static pthread_mutex_t all_comms_lock = PTHREAD_MUTEX_INITIALIZER;
/* Keeps communicators from being removed. It is not `all_comms_lock`, because `visit` takes locks
 * that another fork handler may hold already. */
static pthread_mutex_t visit_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_all_comms(void)
{
    pthread_mutex_lock(&all_comms_lock);
}

static void unlock_all_comms(void)
{
    pthread_mutex_unlock(&all_comms_lock);
}

/* A child that used or destroyed a communicator would act as its parent. */
static void invalidate_in_child(void)
{
    static const struct error inherited = {
        "api: this communicator belongs to the process that forked this one\n"
        "make communicators after the fork"};

    for (struct onecclComm *comm = LIST_FIRST(&all_comms); comm; comm = LIST_NEXT(comm, link)) {
        segment_disown_lock(&comm->segment);
        status_disown(&comm->status);
        if (comm->host_map)
            host_map_disown(comm->host_map);
        comm->ipc = NULL; /* CUDA must not be called in a child */
        pthread_mutex_init(&comm->user_handles_lock, NULL);
        comm->is_in_call = comm->is_shrinking = false;
        comm->grouped = comm->pending = 0;
        comm->error = inherited;
        comm->state = onecclInvalidUsage;
    }
    pthread_mutex_init(&visit_lock, NULL);
    unlock_all_comms();
}

static void watch_forks(void)
{
    pthread_atfork(lock_all_comms, unlock_all_comms, invalidate_in_child);
}

struct onecclComm *comm_create(int rank, int size, uint64_t id, struct host_map *host_map)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static int made_count;
    struct onecclComm *comm = calloc(1, sizeof *comm);

    if (!comm) {
        host_map_destroy(host_map);
        return NULL;
    }
    comm->rank = rank;
    comm->size = size;
    comm->local_rank = host_map ? host_map->members[rank].local_rank : rank;
    comm->local_size = host_map ? host_map->hosts[host_map->host].local_size : size;
    comm->host_map = host_map;
    comm->segment = SEGMENT_NONE;
    pthread_mutex_init(&comm->user_handles_lock, NULL);
    comm->peers = calloc((size_t)comm->local_size, sizeof *comm->peers);
    comm->sources = malloc((size_t)comm->local_size * MAX_PARTS * sizeof *comm->sources);
    comm->factors = calloc((size_t)comm->local_size, sizeof *comm->factors);
    comm->tree = calloc((size_t)comm->local_size, sizeof *comm->tree);
    comm->peer_stalls = calloc((size_t)size + 1, sizeof *comm->peer_stalls);
    status_take_comm_entry(&comm->status, id, size);

    pthread_once(&once, watch_forks);
    lock_all_comms();
    comm->ordinal = made_count++;
    LIST_INSERT_HEAD(&all_comms, comm, link);
    unlock_all_comms();
    if (!comm->peers || !comm->sources || !comm->factors || !comm->tree || !comm->peer_stalls) {
        comm_destroy(comm);
        return NULL;
    }
    return comm;
}

bool comm_visit_all(bool (*visit)(struct onecclComm *comm, void *context), void *context)
{
    struct onecclComm *first = NULL;
    bool any = false;

    if (pthread_mutex_trylock(&visit_lock) != 0)
        return false;
    if (pthread_mutex_trylock(&all_comms_lock) == 0) {
        first = LIST_FIRST(&all_comms);
        unlock_all_comms();
    }
    for (struct onecclComm *comm = first; comm; comm = LIST_NEXT(comm, link))
        if (comm->has_joined && comm_state(comm) == onecclSuccess)
            any |= visit(comm, context);
    pthread_mutex_unlock(&visit_lock);
    return any;
}

static bool covers(const struct user_handle *user_handle, uintptr_t address, size_t bytes)
{
    return bytes <= user_handle->bytes &&
           address - user_handle->address <= user_handle->bytes - bytes;
}

bool comm_export_registered(struct onecclComm *comm, uintptr_t address, size_t bytes)
{
    pthread_mutex_lock(&comm->user_handles_lock);
    struct user_handle *found = LIST_FIRST(&comm->user_handles);
    while (found && !covers(found, address, bytes))
        found = LIST_NEXT(found, link);
    if (found)
        found->is_exported = true;
    pthread_mutex_unlock(&comm->user_handles_lock);
    return found;
}

static void free_match_tables(struct onecclComm *comm)
{
    for (struct match *message = match_drain(&comm->unexpected), *next; message; message = next) {
        next = message->next;
        free(message);
    }
    match_clear(&comm->posted);
    match_clear(&comm->wait_queues);
    match_clear(&comm->issue_queues);
}

void comm_destroy(struct onecclComm *comm)
{
    if (!comm)
        return;
    if (comm->segment.lock_fd >= 0) {
        struct control_block *control = comm_own_control(comm);

        control->presence = RANK_LEFT;
        futex_signal(&control->progress);
    }
    if (comm->host_map && comm->host_map->detector)
        detector_set_late(comm->host_map->detector, NULL, NULL);
    pthread_mutex_lock(&visit_lock);
    lock_all_comms();
    LIST_REMOVE(comm, link);
    unlock_all_comms();
    pthread_mutex_unlock(&visit_lock);
    if (comm->ipc)
        comm->destroy_ipc(comm->ipc);
    segment_close(&comm->segment);
    status_free_comm_entry(&comm->status);
    if (comm->host_map && comm->host_map->endpoint && comm_state(comm) != onecclSuccess)
        endpoint_abandon(comm->host_map->endpoint);
    host_map_destroy(comm->host_map);
    /* After the endpoint, which may have had receives posted there. */
    scratch_destroy(comm);
    for (int local_rank = 0; comm->peers && local_rank < comm->local_size; local_rank++)
        heap_view_close(&comm->peers[local_rank].heap);
    free_match_tables(comm);
    for (struct user_handle *each = LIST_FIRST(&comm->user_handles), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free(each);
    }
    free(comm->agreement);
    free(comm->peers);
    free(comm->sources);
    free(comm->factors);
    free(comm->tree);
    free(comm->peer_stalls);
    free(comm);
}
