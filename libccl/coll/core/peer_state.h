/* Detects that a rank of this host has died or left, and says so. A stopped rank counts as alive.
 */
#ifndef COLL_CORE_PEER_STATE_H
#define COLL_CORE_PEER_STATE_H

#include "coll/core/comm.h"

/* The rank in cclrun's job of any rank of the communicator, or -1 if that is not known. */
int peer_state_world_rank(const struct onecclComm *comm, int rank);

struct rank_text {
    char text[64];
};

/* "rank 1", or "rank 1 (rank 5 of the job)" where the numbers differ. */
struct rank_text peer_state_name(const struct onecclComm *comm, int rank);

/* Whether it has left or ended, perhaps before it attached. Costs a system call. */
bool peer_state_is_gone(const struct onecclComm *comm, int local_rank);

/* The same, unless any rank has found it alive in this period of TIMEOUT_CHECK_NS. So it is tested
 * once a period, however many wait for it. */
bool peer_state_was_gone(const struct onecclComm *comm, int local_rank, int64_t now_ns);

/* Says that this local rank, which is gone, is needed for `call`. */
void peer_state_explain(const struct onecclComm *comm, int local_rank, const char *call,
                        struct error *cause);

/* The same for any rank. `who` begins with the layer. */
void peer_state_explain_as(const char *who, bool has_left, const char *call, struct error *cause);

#endif
