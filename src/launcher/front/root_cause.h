/* Finds the root cause of a job's failure among its ranks' exits, and describes it. No I/O.
 *
 * A rank that fails because libccl lost another is a secondary failure. The root cause is then the
 * rank that it lost, whose own exit may arrive a little later, or the rank that this one lost.
 * During init a rank may not know which it lost. */
#ifndef LAUNCHER_FRONT_ROOT_CAUSE_H
#define LAUNCHER_FRONT_ROOT_CAUSE_H

#include "launcher/proto/message.h"

/* A zeroed one has seen no exit, and can be freed. */
struct root_cause {
    const struct job_host *hosts; /* borrowed */
    int rank_count;
    bool *has_exited;              /* with 0; by world rank */
    struct rank_exit *secondaries; /* by world rank; zeroed unless that is a secondary failure */
    bool has_secondary;
    int first_secondary;
    int interrupted_rank; /* the first to exit with 0 inside a call, or -1 */
};

enum finding {
    FOUND_NOTHING,
    FOUND_SECONDARY, /* wait a little, then call root_cause_conclude() */
    FOUND_CAUSE,
};

struct cause {
    int status;
    struct error message;
};

/* Returns -1 without memory. */
int root_cause_open(struct root_cause *self, const struct job_host *hosts, int rank_count);
void root_cause_free(struct root_cause *self);

enum finding root_cause_add_exit(struct root_cause *self, const struct rank_exit *exit,
                                 struct cause *cause);

void root_cause_describe_exit(const struct root_cause *self, const struct rank_exit *exit,
                              struct cause *cause);

/* Concludes from the secondary failures so far. There must be one. */
void root_cause_conclude(const struct root_cause *self, struct cause *cause);

#endif
