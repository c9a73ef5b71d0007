/* The placement options of one host. It borrows all that it points to. */
#ifndef AFFINITY_PLAN_REQUEST_H
#define AFFINITY_PLAN_REQUEST_H

#include <hwloc.h>
#include <stdbool.h>

struct devices;

enum binding {
    BIND_AUTO,
    BIND_HWTHREAD,
    BIND_CORE,
    BIND_L3,
    BIND_NUMA,
    BIND_PACKAGE,
    BIND_GPU,
    BIND_NONE,
    BINDING_COUNT,
};

/* From the smallest object to the largest. */
enum mapping {
    MAP_AUTO,
    MAP_OS_CPU, /* hardware threads, in the order of the operating system's numbers */
    MAP_HWTHREAD,
    MAP_CORE,
    MAP_L3,
    MAP_NUMA,
    MAP_PACKAGE,
    MAPPING_COUNT,
};

struct placement_request {
    int rank_count;   /* on this host, from 1 to LIMIT_LOCAL_RANKS */
    int worker_count; /* of each rank, from 0 to LIMIT_WORKERS */

    /* The user gave the worker count or the affinity, "auto" included, by flag or variable. */
    bool workers_named;

    /* The list as typed; NULL or "auto" leaves the choice to placement. */
    const char *worker_affinity;
    /* Its name in messages, such as "--worker-affinity"; NULL means CCL_WORKER_AFFINITY. */
    const char *worker_affinity_origin;
    /* The ranks of the job's fullest host, whose list also serves this one; 0 if it is this one. */
    int fullest_rank_count;

    enum binding binding;

    enum mapping mapping;
    int ranks_per_object; /* of the mapping; 0 for round-robin */

    /* --cpus-per-rank; 0 if it is not given. Where ranks are mapped or bound to hardware threads,
     * it counts those. */
    int cores_per_rank;
    /* What other running jobs took with --cpus-per-rank, or NULL. Only a request with
     * cores_per_rank avoids these CPUs, and only while free cores remain. */
    hwloc_const_bitmap_t claimed_cpus;

    /* Either of these overrides the mapping, cores_per_rank, and any binding but BIND_NONE. */
    const char *rank_cpus; /* --rank-cpus as typed, or NULL */
    /* From a rankfile, by local rank; or NULL. Each is the text after "slot=", in logical cores:
     * "0-2", "1:0-2", "0:*", "0:0,1;1:0". */
    const char *const *rank_slots;

    const struct devices *devices; /* or NULL */
    const char *nic_list;          /* CCL_NICS, which --nic sets; or NULL */

    /* CCL_WORKER_MEM_AFFINITY as typed; NULL or "auto" leaves the choice to placement. */
    const char *worker_mem_affinity;

    const char *mem_bind; /* as typed, or NULL */
};

#endif
