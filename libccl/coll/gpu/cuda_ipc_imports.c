#include "coll/gpu/cuda_ipc_imports.h"

#include <poll.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/thread.h"

struct import {
    LIST_ENTRY(import) link;
    uint64_t id, base;
    int users;
    bool is_cached;
};

struct imports {
    const struct onecclComm *comm;
    const struct accel_ipc *runtime;
    struct ipc_queue *queue;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_stopping;
    LIST_HEAD(, import) lists[IPC_MAX_RANKS]; /* by local rank */
    /* For a list and its bit of our `cached_imports`. A close can hold one for long. */
    pthread_mutex_t locks[IPC_MAX_RANKS];
};

struct imports *imports_create(const struct onecclComm *comm, const struct accel_ipc *runtime,
                               struct ipc_queue *queue)
{
    struct imports *imports = malloc(sizeof *imports);

    if (!imports)
        return NULL;
    *imports = (struct imports){comm, runtime, queue};
    for (int local_rank = 0; local_rank < IPC_MAX_RANKS; local_rank++)
        pthread_mutex_init(&imports->locks[local_rank], NULL);
    return imports;
}

void imports_abandon(struct imports *imports)
{
    imports->is_stopping = true;
    futex_signal_fenced(&comm_own_control(imports->comm)->revocation_futex);
}

void imports_destroy(struct imports *imports)
{
    if (!imports)
        return;
    imports_abandon(imports);
    if (imports->has_thread)
        pthread_join(imports->thread, NULL);
    for (int local_rank = 0; local_rank < imports->comm->local_size; local_rank++)
        for (struct import *each = LIST_FIRST(&imports->lists[local_rank]), *next; each;
             each = next) {
            next = LIST_NEXT(each, link);
            free(each);
        }
    free(imports);
}

static void close_import(const struct imports *imports, struct import *import)
{
    imports->runtime->close_import(imports->queue, import->base);
    LIST_REMOVE(import, link);
    free(import);
}

static uint32_t epoch_of(const struct imports *imports, int local_rank)
{
    return segment_control(&imports->comm->segment, local_rank)->revocation_epoch;
}

/* One that is in use belongs to a call that its owner is still in, and is closed by that. */
static void uncache(struct imports *imports, int local_rank, bool closes_all)
{
    pthread_mutex_lock(&imports->locks[local_rank]);
    for (struct import *each = LIST_FIRST(&imports->lists[local_rank]), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        each->is_cached = false;
        if (closes_all || each->users == 0)
            close_import(imports, each);
    }
    comm_own_control(imports->comm)->cached_imports &= ~(UINT64_C(1) << local_rank);
    pthread_mutex_unlock(&imports->locks[local_rank]);
}

void imports_close_all(struct imports *imports)
{
    for (int local_rank = 0; local_rank < imports->comm->local_size; local_rank++)
        uncache(imports, local_rank, true);
}

void imports_release_all(struct imports *imports)
{
    for (int local_rank = 0; local_rank < imports->comm->local_size; local_rank++) {
        pthread_mutex_lock(&imports->locks[local_rank]);
        for (struct import *each = LIST_FIRST(&imports->lists[local_rank]), *next; each;
             each = next) {
            next = LIST_NEXT(each, link);
            each->users = 0;
            if (!each->is_cached)
                close_import(imports, each);
        }
        pthread_mutex_unlock(&imports->locks[local_rank]);
    }
}

static void *serve_revocations(void *argument)
{
    struct imports *imports = argument;
    struct futex *futex = &comm_own_control(imports->comm)->revocation_futex;

    for (uint32_t armed = futex_arm(futex); !imports->is_stopping; armed = futex_arm(futex)) {
        for (int local_rank = 0; local_rank < imports->comm->local_size; local_rank++)
            if (epoch_of(imports, local_rank) % 2)
                uncache(imports, local_rank, false);
        futex_sleep(futex, armed, -1);
    }
    return NULL;
}

/* Sequentially consistent, as in imports_revoke(): either we see the new epoch, or the owner sees
 * our bit and waits. */
static bool may_cache(struct imports *imports, int local_rank, const struct ipc_buffer *buffer)
{
    struct error ignored;

    if (buffer->epoch % 2)
        return false;
    if (!imports->has_thread &&
        thread_start(&imports->thread, "ccl-ipc", serve_revocations, imports, &ignored) < 0)
        return false;
    imports->has_thread = true;
    comm_own_control(imports->comm)->cached_imports |= UINT64_C(1) << local_rank;
    return epoch_of(imports, local_rank) == buffer->epoch;
}

static struct import *find(const struct imports *imports, int local_rank, uint64_t id)
{
    struct import *import = LIST_FIRST(&imports->lists[local_rank]);

    while (import && import->id != id)
        import = LIST_NEXT(import, link);
    return import;
}

static struct import *open_import(struct imports *imports, int local_rank,
                                  const struct ipc_buffer *buffer, struct error *error)
{
    struct import *import = malloc(sizeof *import);

    if (!import) {
        error_format(error, "out of memory");
        return NULL;
    }
    *import = (struct import){
        .id = buffer->id, .base = imports->runtime->import(imports->queue, &buffer->handle, error)};
    if (!import->base) {
        free(import);
        return NULL;
    }
    LIST_INSERT_HEAD(&imports->lists[local_rank], import, link);
    return import;
}

uint64_t imports_acquire(struct imports *imports, int local_rank, const struct ipc_buffer *buffer,
                         struct error *error)
{
    uint64_t address = 0;

    pthread_mutex_lock(&imports->locks[local_rank]);
    struct import *import =
        find(imports, local_rank, buffer->id) ?: open_import(imports, local_rank, buffer, error);
    if (import) {
        import->users++;
        import->is_cached = import->is_cached || may_cache(imports, local_rank, buffer);
        address = import->base + buffer->offset;
    }
    pthread_mutex_unlock(&imports->locks[local_rank]);
    return address;
}

void imports_release(struct imports *imports, int local_rank, const struct ipc_buffer *buffer)
{
    pthread_mutex_lock(&imports->locks[local_rank]);
    struct import *import = find(imports, local_rank, buffer->id);
    if (import && import->users > 0 && --import->users == 0 && !import->is_cached)
        close_import(imports, import);
    pthread_mutex_unlock(&imports->locks[local_rank]);
}

static int await_closing(const struct onecclComm *comm, int local_rank, int64_t began_ns,
                         struct error *error)
{
    struct control_block *theirs = segment_control(&comm->segment, local_rank);
    struct timeout timeout = comm->settings.timeout;
    bool has_warned = false;

    while (theirs->cached_imports >> comm->local_rank & 1 &&
           !segment_rank_is_dead(&comm->segment, local_rank)) {
        int64_t waited_ns = clock_now_ns() - began_ns;

        if (comm_state(comm) != onecclSuccess)
            timeout.fail_ns = IPC_DRAIN_TIMEOUT_NS;

        enum timeout_action action = timeout_check(timeout, waited_ns, &has_warned);
        if (action != TIMEOUT_WAIT)
            error_format(error,
                         "device: after %.3g s, rank %d has not closed its imports of the memory "
                         "of rank %d\nit may be stopped, or have work on the GPU that does not end",
                         (double)waited_ns / (double)NS_PER_SECOND, comm_rank_at(comm, local_rank),
                         comm->rank);
        if (action == TIMEOUT_FAIL)
            return -1;
        if (action == TIMEOUT_WARN)
            log_write(LOG_WARN, "%s", error->text);
        futex_signal_fenced(&theirs->revocation_futex);
        poll(NULL, 0, 1);
    }
    return 0;
}

int imports_revoke(const struct onecclComm *comm, struct error *error)
{
    int64_t began_ns = clock_now_ns();
    int status = 0;

    comm_own_control(comm)->revocation_epoch++;
    for (int local_rank = 0; local_rank < comm->local_size && status == 0; local_rank++)
        status = await_closing(comm, local_rank, began_ns, error);
    comm_own_control(comm)->revocation_epoch++;
    return status;
}
