/* The front: the process that the user started, like mpirun. It connects the job's state machine
 * (job.h) to the agents, to signals and timers, and to stdin, stdout and stderr. */
#ifndef LAUNCHER_FRONT_FRONT_H
#define LAUNCHER_FRONT_FRONT_H

#include "launcher/spec/launch_plan.h"

/* Runs the job to its end, restarts included, prints what went wrong, and returns cclrun's exit
 * status. Each attempt has agents of its own, and so its own PMIx servers, directories and port. */
int front_run(const struct options *options, struct jobspec_storage *storage,
              struct launch_plan *plan);

#endif
