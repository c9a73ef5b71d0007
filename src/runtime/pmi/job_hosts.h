/* The map of a job's ranks to its hosts. */
#ifndef RUNTIME_PMI_JOB_HOSTS_H
#define RUNTIME_PMI_JOB_HOSTS_H

#include <stdio.h>

struct job_host {
    const char *name;
    int rank_count;
    const char *interface; /* the one that reached the other hosts, or NULL */
    /* Its world ranks, ascending. NULL on all hosts if they are numbered host by host. The first
     * host has rank 0. */
    const int *ranks;
    const char *const *rank_slots; /* a rankfile's CPUs, by local rank; or NULL */
};

/* The ranks on the hosts before this one; for the number of hosts, the number of ranks. */
int job_hosts_ranks_before(const struct job_host *hosts, int host_index);

/* Fills `world_ranks`, by local rank. `ranks_before` is as above. */
void job_host_list_ranks(const struct job_host *host, int ranks_before, int *world_ranks);

/* The host of each world rank, for the caller to free. NULL without memory. */
int *job_hosts_invert(const struct job_host *hosts, int host_count);

/* The rank must be one of the job's. */
const char *job_hosts_name_of_rank(const struct job_host *hosts, int world_rank);

/* "ranks 0-2,4", or "rank 3", which in a job of several hosts is "rank 3 on b". */
void job_hosts_print_ranks(const struct job_host *hosts, int host_count, const int *world_ranks,
                           int count, FILE *stream);

/* The place of a world rank among these, which ascend; or -1. */
int job_ranks_find(const int *world_ranks, int count, int world_rank);

#endif
