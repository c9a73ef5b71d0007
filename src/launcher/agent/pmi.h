/* The agent's PMIx and PMI-1 servers, through which the ranks' libraries bootstrap. This connects
 * them to the reactor and to the other hosts, and detects a rank that exits while others wait for
 * it. */
#ifndef LAUNCHER_AGENT_PMI_H
#define LAUNCHER_AGENT_PMI_H

#include "launcher/agent/host_plan.h"
#include "launcher/os/session_dir.h"
#include "launcher/proto/conn.h"

struct pmi;

/* One for each process, made while it has no other thread. It takes the host's topology for good,
 * and borrows its other arguments. It sends ABORT, EARLY_EXIT, and what the front serves. */
struct pmi *pmi_create(struct reactor *reactor, struct host *host,
                       const struct session_dir *directory, struct conn *conn, struct error *error);
/* Call it when no rank is left: it also removes the files that a killed MPI leaves. */
void pmi_destroy(struct pmi *pmi);

/* Adds a rank's variables. `*fd` becomes a descriptor that the rank must get as `rank_fd`, for the
 * caller to close; or -1. */
int pmi_add_rank(struct pmi *pmi, int local_rank, int rank_fd, struct text_list *variables, int *fd,
                 struct error *error);

/* Call it before the exit is reported: what the rank sent before it ended comes first. */
void pmi_rank_ended(struct pmi *pmi, int local_rank, bool succeeded);

/* Call it after that, so that the front knows how the rank has ended if others wait for it. */
void pmi_check_waiters(struct pmi *pmi, int local_rank);

/* Takes a RELEASE, FETCH, FETCHED or NAME_REPLY. */
void pmi_receive(struct pmi *pmi, const struct message *message);

#endif
