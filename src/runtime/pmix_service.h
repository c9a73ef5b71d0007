/* The PMIx server of one host, on OpenPMIx's library, which runs it on threads of its own.
 *
 * The library keeps its state in globals, so a process has one service. It lasts until the process
 * exits: a shutdown would only add to the time of every job. */
#ifndef RUNTIME_PMIX_SERVICE_H
#define RUNTIME_PMIX_SERVICE_H

#include <hwloc.h>

#include "runtime/environment.h"

/* Ranks are numbered host by host. */
struct job_host {
    const char *name;
    int rank_count;
};

struct pmix_service_job {
    const char *name; /* the namespace: whoever knows it can join */
    const struct job_host *hosts;
    int host_count;
    int host_index; /* ours */
    bool oversubscribed;
    const char *folder;
};

/* A rank has called PMIx_Abort(). */
struct pmix_service_abort {
    int world_rank;
    int status;
    char reason[256];
};

/* Call it while the process has no other thread, and few descriptors: the library uses select().
 * The topology is borrowed for good. Returns a descriptor that is readable while there is an abort
 * to take. */
int pmix_service_start(hwloc_topology_t topology, const char *host, const char *folder,
                       struct error *error);

/* Describes a job, and admits its ranks on this host. */
int pmix_service_add_job(const struct pmix_service_job *job, struct error *error);

/* Adds the variables through which a rank finds the server. */
int pmix_service_variables(const char *job_name, int world_rank, struct environment *variables,
                           struct error *error);

bool pmix_service_take_abort(struct pmix_service_abort *request);

#endif
