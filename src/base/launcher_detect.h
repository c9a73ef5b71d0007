/* Detects from the environment which launcher started this process.
 *
 * Launchers nest, as in `srun torchrun ...`, and descendants inherit each one's variables. The
 * innermost is the one whose variables the fewest of this process's ancestors have. */
#ifndef BASE_LAUNCHER_DETECT_H
#define BASE_LAUNCHER_DETECT_H

#include "base/error.h"

enum launcher {
    LAUNCHER_PMIX,     /* cclrun, Open MPI's mpirun, srun --mpi=pmix */
    LAUNCHER_PMI1,     /* Hydra */
    LAUNCHER_TORCHRUN, /* or anything else that sets RANK, WORLD_SIZE and MASTER_PORT */
    LAUNCHER_NONE,
};

enum launcher launcher_find(void);

/* The most ranks that any launcher's variable gives the job, if that is several; else 0. `variable`
 * gets its name, unless it is NULL. */
long launcher_job_size(const char **variable);

/* For LAUNCHER_NONE. Fails if the environment shows several ranks all the same: running as a job
 * of one would then give wrong results. */
int launcher_refuse_unknown(struct error *error);

#endif
