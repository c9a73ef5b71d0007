/* Communicator init on one rank: reads the settings, wires up the hosts (wireup.h), and attaches
 * the host's shared memory (local_attach.h). Init, split and shrink end here. */
#ifndef BOOTSTRAP_COMM_INIT_H
#define BOOTSTRAP_COMM_INIT_H

#include "bootstrap/unique_id.h"
#include "coll/core/comm.h"

struct comm_init {
    struct onecclComm **comm; /* gets it, or NULL */
    struct id id;
    int rank, size;
    int device;
    int host_tag; /* see host_id.h */

    struct comm_origin origin;
    struct host_map *host_map; /* of a split that lies on several hosts; it is taken over */
};

/* A failure has been logged, and its error says where it happened. */
onecclResult_t comm_init_run(const struct comm_init *comm_init, struct error *error);

/* Each in a thread of its own, since they may wait for one another. Returns the first failure. */
onecclResult_t comm_init_run_together(const struct comm_init *comm_inits, int count,
                                      struct error *error);

/* For a rank that will not get its communicator: logs the error, notifies the ranks that wait for
 * this one, and destroys the host map, which may be NULL. Returns `result`. */
onecclResult_t comm_init_abandon(struct host_map *host_map, int rank, onecclResult_t result,
                                 struct error *error);

/* Applies CCL_LOG_LEVEL, if it is valid. */
void comm_init_read_log_level(void);

#endif
