#include "coll/core/failure.h"

#include <pthread.h>

#include "base/log.h"
#include "coll/core/peer_state.h"
#include "coll/core/status_writer.h"

static void notify_other_hosts(const struct onecclComm *comm, const struct first_error *first_error)
{
    if (comm->host_map && comm->host_map->detector)
        detector_fail(comm->host_map->detector,
                      &(struct failure_record){first_error->result, first_error->lost_rank,
                                               comm_ended(comm), first_error->late_ranks,
                                               first_error->error});
}

/* During init a rank may be lost before the others have learned which it is. */
static void blame(const struct onecclComm *comm, const struct first_error *first_error)
{
    int world_rank =
        first_error->lost_rank >= 0 ? peer_state_world_rank(comm, first_error->lost_rank) : -1;

    if (*first_error->late_ranks.text)
        status_report_timeout(first_error->late_ranks);
    if (world_rank >= 0)
        status_blame(world_rank);
    else if (first_error->lost_rank >= 0 || !comm->has_joined)
        status_blame(LOST_UNKNOWN_RANK);
}

/* Returns false if the communicator had failed already. */
static bool record(struct onecclComm *comm, const struct first_error *first_error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    bool first = comm_state(comm) == onecclSuccess;
    if (first) {
        comm->error = first_error->error;
        blame(comm, first_error);
        atomic_store_explicit(&comm->state, first_error->result, memory_order_release);
    }
    pthread_mutex_unlock(&lock);
    return first;
}

/* Returns false if another rank's error came first. */
static bool publish(struct first_error *first_error, const struct first_error *own)
{
    uint32_t none = FIRST_ERROR_NONE;

    if (!atomic_compare_exchange_strong(&first_error->state, &none, FIRST_ERROR_BEING_WRITTEN))
        return false;
    first_error->result = own->result;
    first_error->lost_rank = own->lost_rank;
    first_error->late_ranks = own->late_ranks;
    first_error->error = own->error;
    first_error->state = FIRST_ERROR_SET;
    return true;
}

static void wake_all(struct segment_header *header)
{
    futex_signal_fenced(&header->tree_root.futex);
    for (int rank = 0; rank < header->size; rank++) {
        futex_signal_fenced(&header->controls[rank].progress);
        futex_signal_fenced(&header->controls[rank].p2p_futex);
    }
}

static void lower_first_failed(const struct onecclComm *comm)
{
    struct segment_header *header = comm->segment.header;
    uint64_t failed = header->first_error.first_failed;
    uint64_t ended = comm_ended(comm);

    while (ended < failed &&
           !atomic_compare_exchange_weak(&header->first_error.first_failed, &failed, ended))
        continue;
    wake_all(header);
}

static void declare(struct onecclComm *comm, struct first_error *own, enum log_level level)
{
    error_locate(&own->error, comm->rank);

    struct first_error *shared = comm->segment.header ? &comm->segment.header->first_error : NULL;
    bool first = !shared || publish(shared, own);
    const struct first_error *first_error =
        first || shared->state != FIRST_ERROR_SET ? own : shared;

    if (record(comm, first_error)) {
        log_write(first && !comm->origin.is_cancelled ? level : LOG_INFO, "%s", comm->error.text);
        notify_other_hosts(comm, first_error);
    }
    if (shared)
        lower_first_failed(comm);
}

void failure_declare(struct onecclComm *comm, onecclResult_t result, const struct error *cause)
{
    declare(comm, &(struct first_error){.result = result, .lost_rank = -1, .error = *cause},
            LOG_ERROR);
}

void failure_declare_lost(struct onecclComm *comm, int rank, const struct error *cause)
{
    declare(comm, &(struct first_error){.result = onecclError, .lost_rank = rank, .error = *cause},
            LOG_ERROR);
}

void failure_declare_timeout(struct onecclComm *comm, struct numlist_text late_ranks,
                             const struct error *cause)
{
    declare(comm,
            &(struct first_error){
                .result = onecclError, .lost_rank = -1, .late_ranks = late_ranks, .error = *cause},
            LOG_ERROR);
}

void failure_declare_gone(struct onecclComm *comm, int local_rank, const char *call)
{
    struct error cause;

    peer_state_explain(comm, local_rank, call, &cause);
    failure_declare_lost(comm, comm_rank_at(comm, local_rank), &cause);
}

void failure_declare_mismatch(struct onecclComm *comm, uint64_t sequence, struct claim one,
                              struct claim other)
{
    struct first_error own = {.result = onecclInvalidUsage, .lost_rank = -1};

    signature_explain_mismatch(sequence, one, other, &own.error);
    /* Every host finds it in the same recursive doubling. */
    declare(comm, &own, comm->host_map && comm->host_map->host != 0 ? LOG_INFO : LOG_ERROR);
}

void failure_adopt(struct onecclComm *comm, const struct failure_record *failure_record)
{
    bool names_rank = failure_record->lost_rank >= 0 && failure_record->lost_rank < comm->size;

    declare(comm,
            &(struct first_error){.result = failure_record->result ?: onecclError,
                                  .lost_rank = names_rank ? failure_record->lost_rank : -1,
                                  .late_ranks = failure_record->late_ranks,
                                  .error = failure_record->error},
            LOG_INFO);
}

void failure_abort(struct onecclComm *comm)
{
    struct first_error aborted = {
        .result = onecclError, .lost_rank = -1, .error = {"api: the communicator was aborted"}};

    /* A forked child has no lock, and must not write to its parent's control block. */
    if (comm->segment.lock_fd < 0)
        return;
    status_set_aborted(&comm->status);
    error_locate(&aborted.error, comm->rank);
    record(comm, &aborted);
    comm_own_control(comm)->presence = RANK_LEFT;
    wake_all(comm->segment.header);
}

bool failure_poll(struct onecclComm *comm, bool may_lag)
{
    const struct segment_header *header = comm->segment.header;

    if (comm_state(comm) != onecclSuccess)
        return true;
    if (!header || header->first_error.state != FIRST_ERROR_SET ||
        (may_lag && comm_ended(comm) < header->first_error.first_failed))
        return false;
    if (record(comm, &header->first_error)) {
        log_write(LOG_INFO, "%s", comm->error.text);
        notify_other_hosts(comm, &header->first_error);
    }
    if (!may_lag)
        lower_first_failed(comm);
    return true;
}
