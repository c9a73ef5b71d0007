/* The agent's bootstrap servers, through which the ranks' libraries find each other. This connects
 * them to the event loop, and keeps track of who is waiting for whom. */
#ifndef LAUNCHER_PMI_H
#define LAUNCHER_PMI_H

#include "launcher/host.h"
#include "launcher/loop.h"

struct pmi_handler {
    void (*aborted)(void *context, const struct rank_abort *abort);
    /* A rank that exited with 0 was still needed. `how` completes "it exited with status 0 ...". */
    void (*deserted)(void *context, int world_rank, const char *how);
    void *context;
};

struct pmi;

/* One for each process, made while it has no other thread. It takes the host's topology for good,
 * and borrows its other arguments. */
struct pmi *pmi_create(struct loop *loop, struct host *host, const char *folder,
                       struct pmi_handler handler, struct error *error);
/* Call it when no rank is left: it also removes the files that a killed MPI leaves. */
void pmi_destroy(struct pmi *pmi);

/* Adds a rank's variables. `*fd` becomes a descriptor that the rank must get as `rank_fd`, for the
 * caller to close; or -1. */
int pmi_admit(struct pmi *pmi, int local_rank, int rank_fd, struct environment *variables, int *fd,
              struct error *error);

/* Call it before the exit is reported: what the rank said before it ended comes first. */
void pmi_rank_ended(struct pmi *pmi, int local_rank, bool succeeded);

#endif
