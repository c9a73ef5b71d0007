/* The libfabric domain, endpoint and progress thread that a process's communicators on one NIC
 * share. Private to ofi/.
 *
 * It opens with the first of them and stays open until exit, since peers keep its address and their
 * connections to it. But after a failure it closes with the last, and so drops the connections and
 * operations of peers that may be gone.
 *
 * Lock order: shared_endpoints_lock, a shared endpoint's, the service lock. */
#ifndef OFI_SHARED_ENDPOINT_H
#define OFI_SHARED_ENDPOINT_H

#include "ofi/probe.h"
#include "ofi/progress_thread.h"

/* One communicator's part. What is not atomic or constant is under the shared endpoint's lock. */
struct endpoint {
    struct protocol protocol; /* first */
    struct shared_endpoint *shared;
    struct detector *detector;
    struct probe *probes; /* by rank */
    void (*wake)(void *context);
    void *context;

    atomic_bool has_ended; /* a transfer has, since the last poll */
    bool may_have_missed;  /* the same, since the owner last tried to sleep */
    bool is_armed;
    atomic_uint wakes_running;

    bool is_shut;
    bool is_abandoned;
    bool is_closing;
    int64_t expiry_ns; /* once it lingers: when its unsent packets are dropped */
    LIST_ENTRY(endpoint) link;
};

enum {
    DEFERRED_WAKES = 8
};

struct shared_endpoint {
    struct progress_thread progress; /* its lock guards the rest */
    atomic_uint lock_waiters;
    struct ofi_resources resources;
    struct demux demux;

    /* What it is found by. */
    const struct fabric_domain *domain;
    struct address_text local_address;
    uint64_t host_key;

    LIST_HEAD(, endpoint) endpoints; /* changed only with shared_endpoints_lock as well */
    LIST_HEAD(, endpoint) lingering; /* closed, but with operations left */
    struct endpoint *to_wake[DEFERRED_WAKES];
    int wake_count;
    struct endpoint *sleeper; /* whose owner sleeps on the provider's descriptor; or NULL */
    int sleeper_fd;           /* an eventfd that wakes it */

    atomic_uint rounds;   /* of shared_work() */
    int64_t last_work_ns; /* when a round last completed something */
    unsigned routes_at_cloexec;
    bool has_failed; /* one of its endpoints was shut or abandoned */
    bool is_stopped;
    bool is_exiting;
    bool is_inherited; /* this is a forked child, which must leave the provider alone */
    LIST_ENTRY(shared_endpoint) link;
};

LIST_HEAD(shared_list, shared_endpoint);

/* The lock keeps all shared endpoints, and their endpoints, from being freed. */
extern struct shared_list shared_endpoints;
extern pthread_mutex_t shared_endpoints_lock;
extern bool shared_endpoints_at_exit; /* none stays open any more; under the lock */

/* Makes an endpoint on the shared one that suits the options. */
struct endpoint *shared_attach(const struct endpoint_options *options, struct endpoint_address *own,
                               struct error *error);

/* Frees an endpoint that has no pending transfer: now, or once its operations have ended. */
void shared_detach(struct endpoint *endpoint);

/* With shared_endpoints_lock. Frees it, unless it has an endpoint or is to stay open. */
void shared_close_if_unused(struct shared_endpoint *shared);

/* Unlocking wakes the owners whose transfers have ended meanwhile. The try also fails while another
 * thread waits for the lock, which threads that poll would otherwise starve. */
void shared_lock(struct shared_endpoint *shared);
bool shared_try_lock(struct shared_endpoint *shared);
void shared_unlock(struct shared_endpoint *shared);

/* The rest need the lock. */

/* Whether the owner wants its `wake` to be called. */
void shared_set_armed(struct endpoint *endpoint, bool is_armed);

/* One round of progress, for a thread that sleeps between rounds. */
struct progress_wait shared_work(struct shared_endpoint *shared);

/* What a thread may sleep on now. */
struct progress_wait shared_plan_wait(struct shared_endpoint *shared, int64_t now_ns);

/* Sleeps without the lock, for `longest_ns` at most. Unless another owner sleeps here, the end of
 * one of the endpoint's transfers wakes it too. */
void shared_sleep(struct endpoint *endpoint, struct progress_wait wait, int64_t longest_ns);

/* For a thread that has been waiting since `start_ns` for something that others' polls may bring.
 */
void shared_pause(struct endpoint *endpoint, struct progress_wait wait, int64_t start_ns);

/* Tells the progress thread of work that the provider's descriptor may not show. */
void shared_note_work(struct shared_endpoint *shared);

/* Closes the libfabric objects, and so shuts all its endpoints. Later ones get another. */
void shared_stop(struct shared_endpoint *shared);

#endif
