/* Error propagation. The first rank to find a cause writes it into shared memory as the first
 * error, and logs it; every rank that then waits adopts that error. So all report the same cause,
 * under the name of the rank that found it, and the log shows it once. Other hosts get it from the
 * failure detector. */
#ifndef COLL_CORE_FAILURE_H
#define COLL_CORE_FAILURE_H

#include "coll/core/comm.h"

/* Fails the communicator on every rank, unless it has failed before. `cause` begins with the
 * layer. */
void failure_declare(struct onecclComm *comm, onecclResult_t result, const struct error *cause);

/* The same, because a rank of this host that is gone is needed for `call`. */
void failure_declare_gone(struct onecclComm *comm, int local_rank, const char *call);

/* The same for any rank, in the caller's words. */
void failure_declare_lost(struct onecclComm *comm, int rank, const struct error *cause);

/* The same, because a call has waited too long for these ranks of the job; none if not known. */
void failure_declare_timeout(struct onecclComm *comm, struct numlist_text late_ranks,
                             const struct error *cause);

/* The same, because two ranks have made different calls as the collective with this number. */
void failure_declare_mismatch(struct onecclComm *comm, uint64_t sequence, struct claim one,
                              struct claim other);

/* The same, because it has failed on another host, where the cause has been logged. */
void failure_adopt(struct onecclComm *comm, const struct failure_record *failure_record);

/* Fails it here alone, and wakes its calls. To the others, this rank has left. From any thread. */
void failure_abort(struct onecclComm *comm);

/* Whether the communicator has failed, here or on another rank. With `may_lag`, a rank that is
 * behind the one that failed first may still finish the collectives that came before. */
bool failure_poll(struct onecclComm *comm, bool may_lag);

/* Adopts a timeout of this host's ranks. A rank that comes after they have given up must fail too,
 * although it might find all that it needs. */
static inline void failure_poll_timeout(struct onecclComm *comm)
{
    const struct segment_header *header = comm->segment.header;

    if (header && header->first_error.state == FIRST_ERROR_SET &&
        *header->first_error.late_ranks.text)
        failure_poll(comm, true);
}

#endif
