/* One rank's endpoint in one communicator: tagged, non-blocking transfers with its peers. Those of
 * a process share one libfabric endpoint for each NIC (ofi/shared_endpoint.h).
 *
 * One thread at a time, the owner, calls these on an endpoint. While no owner polls, a progress
 * thread drives the provider, so a peer never depends on when this rank next makes a call. */
#ifndef OFI_ENDPOINT_H
#define OFI_ENDPOINT_H

#include <stdatomic.h>

#include "ofi/provider.h"
#include "wire/signature.h"

enum {
    ENDPOINT_EAGER_BYTES = 33 << 10, /* a send up to this size completes without its receive */
    ENDPOINT_CREDIT_BYTES = 4 << 20, /* of flow-controlled eager sends not yet received */
};

struct endpoint_address {
    uint32_t bytes;
    char data[140];
};

enum transfer_state {
    TRANSFER_DONE,
    TRANSFER_PENDING,
    TRANSFER_BROKEN, /* it failed; endpoint_fault() says why */
};

/* Memory that the transfers of one call share. Where the provider requires registration, the first
 * that needs it registers the whole. */
struct call_buffer {
    char *data;
    size_t bytes;
    bool is_written;
    struct region
        *region; /* the endpoint's; unless it is NULL, endpoint_deregister() must follow */
};

/* The caller's, but it must stay where it is until it is no longer pending or the endpoint has been
 * shut. A send and a receive match by peer and tag, in whichever order they are begun; receives
 * with one tag match in order, and no two sends that are pending to a peer have the same. */
struct transfer {
    int peer;
    uint64_t tag; /* of 48 bits */
    char *data;
    size_t bytes;
    struct signature label; /* goes with a send; a receive gets its sender's */
    _Atomic int state;      /* what a receive got is visible after an acquire load of "done" */
    bool is_on_credit;      /* flow control, for a send that could run ahead without bound */
    bool wants_ack;         /* of a send, or of both sides of a delivery; see endpoint_flush() */
    struct call_buffer *buffer; /* that holds `data`; or NULL, and it is registered by itself */
};

struct detector;

struct endpoint_options {
    const char *provider;      /* from provider_choose() */
    const char *local_address; /* numeric, of the interface that reached the peers; or NULL */
    int rank, size;
    /* Called in any thread when a transfer has completed after endpoint_arm_wait(). */
    void (*wake)(void *context);
    void *context;
    struct detector *detector; /* which outlives the endpoint; or NULL */
    uint64_t host_key;         /* only endpoints with the same one share */
};

struct endpoint;

/* Errors here and below begin with the layer. */
struct endpoint *endpoint_open(const struct endpoint_options *options, struct endpoint_address *own,
                               struct error *error);

/* Fills the address vector. One address for each rank, copied; of 0 bytes for a rank that has no
 * endpoint. No peer is contacted before the first transfer with it. */
int endpoint_add_peers(struct endpoint *endpoint, const struct endpoint_address *addresses,
                       struct error *error);

/* "net on eth0 (libfabric 1.17)" */
const char *endpoint_describe(const struct endpoint *endpoint);

/* None of these blocks or fails: what the provider has no room for is queued. A receive's `bytes`
 * is its room, and becomes what was sent. If that is more than the room, no data is written. */
void endpoint_send(struct endpoint *endpoint, struct transfer *transfer);
void endpoint_receive(struct endpoint *endpoint, struct transfer *transfer);

/* A peer whose send with that tag awaits a receive; they take turns. Without one it returns -1. The
 * next unexpected send counts as a completed transfer, for those who poll or sleep. */
int endpoint_find_unexpected(struct endpoint *endpoint, uint64_t tag);

/* Reports each send that awaits a receive once, by its tag. False if none is left. */
bool endpoint_take_arrival(struct endpoint *endpoint, uint64_t *tag);

/* Ready mode, as MPI_Rsend: the same without a handshake, a copy or a label, for callers that know
 * that the receive is posted before the send, with the same `bytes`. These two match only each
 * other. Those that are pending in one direction must differ in the top 16 or the low 8 bits of
 * their tags. */
void endpoint_expect(struct endpoint *endpoint, struct transfer *transfer);
void endpoint_deliver(struct endpoint *endpoint, struct transfer *transfer);

/* When no transfer will name the buffer any more. */
void endpoint_deregister(struct endpoint *endpoint, struct call_buffer *buffer);

/* A send is done when its memory is free, and may then still be lost with its process. This
 * transfer, of which only `peer` counts, is done when the peer's endpoint has all the sends that
 * want an acknowledgement and are done. */
void endpoint_flush(struct endpoint *endpoint, struct transfer *transfer);

/* The first rank from `first` on for which a flush would wait, or -1. */
int endpoint_find_unflushed(struct endpoint *endpoint, int first);

/* The rank is gone, perhaps before its acknowledgements were sent: its flushes complete. */
void endpoint_cancel_acks(struct endpoint *endpoint, int rank);

/* Call it several times a second during a wait for the rank that began at `since_ns`, after
 * detector_ask(). Returns whether the fabric to it is dead; endpoint_fault() then says so. */
bool endpoint_probe(struct endpoint *endpoint, int rank, int64_t since_ns);

/* Breaks a credit deadlock, for a rank that has long been waiting. Gives each peer
 * ENDPOINT_CREDIT_BYTES more, if it has run out and none of its sends was received since the last
 * call. */
void endpoint_grant_credit(struct endpoint *endpoint);

/* Makes progress once, unless another thread is doing so. Returns whether a transfer has completed
 * since the last call. */
bool endpoint_poll(struct endpoint *endpoint);

/* The caller is about to sleep, and wants `wake` to be called. Returns false instead if a transfer
 * has ended since the last attempt to sleep: the caller may have tested it before that. */
bool endpoint_arm_wait(struct endpoint *endpoint);

/* Sleeps in the owner's thread until the provider has work or a transfer ends, for `longest_ns` at
 * most. Returns false at once if the provider has no descriptor that shows all its work, or another
 * owner sleeps on it. */
bool endpoint_sleep(struct endpoint *endpoint, int64_t longest_ns);

/* Why the first transfer broke. */
void endpoint_fault(struct endpoint *endpoint, struct error *error);

/* Breaks all transfers, and any begun later. After it no caller's memory is touched. It may wait
 * for messages that the provider is moving (ofi/withdrawal.h), and may be called again. */
void endpoint_shut(struct endpoint *endpoint);

/* The communicator has failed, so that closing waits for no more than a second of silence. */
void endpoint_abandon(struct endpoint *endpoint);

/* Unless it has been shut, what was sent still arrives: it waits until each peer has acknowledged
 * or is gone, through any outage shorter than the host timeout. exit() does the same. Without a
 * detector it counts as abandoned. Transfers that are still pending break. Takes NULL. */
void endpoint_close(struct endpoint *endpoint);

static inline enum transfer_state transfer_state(const struct transfer *transfer)
{
    return atomic_load_explicit(&transfer->state, memory_order_acquire);
}

#endif
