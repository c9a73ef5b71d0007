/* The rank processes of one host: it starts them as planned, signals them and reaps them. Each
 * leads a process group of its own. */
#ifndef LAUNCHER_RANKS_H
#define LAUNCHER_RANKS_H

#include "launcher/collect.h"
#include "launcher/pmi.h"
#include "launcher/spawn.h"

struct ranks;

/* Borrows its arguments. It raises our limit on descriptors, which the ranks get back as it was,
 * and refuses a job that needs more than the hard limit. Call it before PMIx is started. */
struct ranks *ranks_create(const struct host *host, const char *program, const char *folder,
                           struct collect *collect, struct error *error);
void ranks_destroy(struct ranks *ranks);

bool ranks_all_started(const struct ranks *ranks);
int ranks_start_next(struct ranks *ranks, struct pmi *pmi, struct spawn_result *result,
                     struct error *error);

int ranks_running_count(const struct ranks *ranks);

/* To each running rank, or to its whole process group. */
void ranks_signal(const struct ranks *ranks, int signal);
void ranks_signal_groups(const struct ranks *ranks, int signal);

/* Reaps children until one is a rank. Returns false when no more have ended. */
bool ranks_reap(struct ranks *ranks, struct rank_exit *exit);

#endif
