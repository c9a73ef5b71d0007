/* The map from ranks to hosts and local ranks of a communicator on several hosts, and its endpoint.
 *
 * Hosts are numbered by their lowest rank, and local ranks in rank order. */
#ifndef COLL_CORE_HOST_MAP_H
#define COLL_CORE_HOST_MAP_H

#include "ofi/endpoint.h"
#include "ofi/failure_detector.h"
#include "shm/futex.h"

struct member {
    int host, local_rank;
    int world_rank;         /* in cclrun's job, or -1 */
    uint64_t p2p_issued[2]; /* as in struct peer */
};

struct host_map_host {
    int first, local_size; /* its part of `by_host` */
    char name[72];
};

/* How this rank reaches the other hosts. A split keeps its parent's. */
struct host_map_route {
    char provider[PROVIDER_NAME_BYTES];
    struct address_text local_address;
    uint64_t host_key; /* see bootstrap/host_id.h */
    bool uses_sockets; /* the provider runs on the kernel's */
};

enum {
    HOST_MAP_BUFFERS = 7
};

struct host_map {
    int host, host_count;
    int fewest_local_size, most_local_size;
    struct member *members; /* by rank */
    struct host_map_host *hosts;
    int *by_host; /* the ranks, by host and then by local rank */
    struct host_map_route route;

    /* Owned by the map, once the caller has put them here. Their threads signal the futex. */
    struct endpoint *endpoint;
    struct detector *detector;
    struct futex futex;
    bool has_lingered;  /* see peer_watch_linger() */
    int64_t granted_ns; /* see inter_p2p_grant_credit() */

    /* Of the collective in progress; see coll/inter/call_buffers.h. */
    bool has_buffers;
    struct call_buffer buffers[HOST_MAP_BUFFERS];
};

/* `host_of_rank` numbers the hosts as above. The caller then fills in the hosts' names and the
 * members' world ranks. NULL without memory. */
struct host_map *host_map_create(int rank, int size, const int *host_of_rank);
void host_map_destroy(struct host_map *host_map);

/* The endpoint and the failure detector are the parent's. Safe in a fork handler. */
static inline void host_map_disown(struct host_map *host_map)
{
    host_map->endpoint = NULL;
    host_map->detector = NULL;
}

/* The callback of the endpoint and the failure detector. */
void host_map_wake(void *host_map);

static inline int host_map_rank_at(const struct host_map *host_map, int host, int local_rank)
{
    return host_map->by_host[host_map->hosts[host].first + local_rank];
}

#endif
