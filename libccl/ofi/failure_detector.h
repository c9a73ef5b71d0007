/* The failure detector for ranks on other hosts. libfabric does not report a peer's death.
 *
 * A rank that waits for a peer connects to it over TCP, and stays connected. The kernel closes that
 * connection when the peer's process ends, and keepalive when its host is unreachable; a stopped
 * process counts as alive. No rank depends on a third. Any thread may call these, and none blocks.
 */
#ifndef OFI_FAILURE_DETECTOR_H
#define OFI_FAILURE_DETECTOR_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/limits.h"
#include "base/numlist.h"
#include "wire/address.h"

enum remote_state {
    REMOTE_ALIVE,  /* as far as is known */
    REMOTE_LEFT,   /* it has destroyed or aborted the communicator */
    REMOTE_ENDED,  /* its process has ended */
    REMOTE_SILENT, /* its host has not answered for CCL_HOST_TIMEOUT */
    REMOTE_FAILED, /* the communicator has failed there; later events do not change this */
};

struct failure_record {
    int32_t result;
    int32_t lost_rank;              /* whose loss was the cause, or -1 */
    uint64_t first_failed;          /* it has done its part in the collectives before this one */
    struct numlist_text late_ranks; /* of the job, if a timeout was the cause */
    struct error error;
};

/* Plain bytes, to be sent to the other ranks. */
struct detector_address {
    struct address listener; /* of its process, which has one for all its detectors */
    uint8_t secret[16];
    uint64_t serial;
};

struct detector;

/* Watching a rank takes a connection, so a wait for more ranks than this watches the first few. */
enum {
    DETECTOR_MAX_WATCHED = 32
};

/* `local_address` is numeric. `wake` is called in any thread when a peer's state has changed, with
 * a lock that a fork takes too: call nothing here from it, or under another lock that a fork takes.
 */
struct detector *detector_open(const char *local_address, int size, void (*wake)(void *context),
                               void *context, struct detector_address *own, struct error *error);

/* For each rank, before the first query. No peer is contacted before it is queried. */
void detector_add_peer(struct detector *detector, int rank, const struct detector_address *address);

/* The first call begins to watch the rank. With REMOTE_FAILED it fills in `record`, unless NULL. */
enum remote_state detector_ask(struct detector *detector, int rank, struct failure_record *record);

/* Fails if this process has no descriptor left, in which case every host seems silent. */
int detector_check_descriptors(struct error *error);

/* A counter that changes while the rank makes progress on its endpoint and its host is reachable.
 * Returns the last value that a watched rank has sent, or 0, and requests the next. */
uint64_t detector_ping(struct detector *detector, int rank);

/* The source of this rank's counter, or NULL. It is called as `wake` is. */
typedef uint64_t detector_progress(void *context);
void detector_set_progress(struct detector *detector, detector_progress *count, void *context);

/* A set of the local ranks of a host. */
struct local_ranks {
    uint64_t bits[LIMIT_LOCAL_RANKS / 64];
};

/* Which ranks of a watched rank's host have not issued a collective. The first call sends the
 * query; a later one returns true with the answer. A detector has one such query for each rank,
 * ever. */
bool detector_query_late(struct detector *detector, int rank, uint64_t sequence,
                         struct local_ranks *late);

/* The source of this rank's answers, or NULL. It is called as `wake` is. */
typedef void detector_late(void *context, uint64_t sequence, struct local_ranks *late);
void detector_set_late(struct detector *detector, detector_late *find, void *context);

/* Replaces this rank's publication (bootstrap/publication.h). Returns -1 without memory. */
int detector_publish(struct detector *detector, const void *data, size_t bytes);

/* Appends the last publication that has come from the rank, which the first call begins to follow.
 * The state is never REMOTE_FAILED. `is_reached` says that its host has answered since that call.
 */
enum remote_state detector_follow(struct detector *detector, int rank, struct buffer *publication,
                                  bool *is_reached);

/* Follows no rank any more. It must come before the close. */
void detector_unfollow(struct detector *detector);

/* CCL_HOST_TIMEOUT, in seconds. */
double detector_host_timeout(const struct detector *detector);

/* Counts the changes of peers' states. It costs one load. */
unsigned detector_change_count(const struct detector *detector);

/* Notifies this rank's current and future watchers that the communicator has failed here. */
void detector_fail(struct detector *detector, const struct failure_record *record);

/* Notifies them that this rank has left, unless it has failed. Takes NULL. */
void detector_close(struct detector *detector);

#endif
