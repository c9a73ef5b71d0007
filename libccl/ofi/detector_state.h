/* The state that the files behind failure_detector.h share. failure_detector.c holds the
 * connections and the subscriptions, and detector_follow.c the publications. The service lock
 * guards all that is not atomic or constant, and is held for every call here. */
#ifndef OFI_DETECTOR_STATE_H
#define OFI_DETECTOR_STATE_H

#include <stdatomic.h>

#include "ofi/failure_detector.h"
#include "wire/frame.h"
#include "wire/service_thread.h"

enum {
    FRAME_PING = REMOTE_FAILED + 1,
    FRAME_LATE,
    FRAME_FOLLOW,
    FRAME_PUBLICATION, /* its payload is no message */
};

/* The payload of a frame, whose type is a FRAME_ or the new state; REMOTE_ALIVE subscribes. */
struct message {
    uint64_t serial;
    uint64_t progress; /* in the answer to a ping; or the collective of a query */
    union {
        struct failure_record record; /* with REMOTE_FAILED */
        struct local_ranks late;      /* with FRAME_LATE */
    };
};

struct peer {
    struct service_conn conn;
    bool is_watched; /* we connected to it; otherwise it watches us */
    struct detector_address address;
    LIST_HEAD(, subscription) subscriptions;
    struct follow *follow;    /* if we follow a publication on it */
    uint64_t followed_serial; /* if it follows one of ours */
};

struct detector {
    struct message own;
    bool has_failed;
    bool is_inherited;
    atomic_uint change_count;
    void (*wake)(void *context);
    void *context;
    detector_progress *count_progress; /* or NULL */
    void *progress_context;
    detector_late *find_late; /* or NULL */
    void *late_context;
    struct tcp_settings settings;       /* without an interface */
    struct address_list sources;        /* empty for any */
    struct detector_address *addresses; /* by rank */
    struct subscription **by_rank;
    LIST_HEAD(, subscription) subscriptions;
    struct buffer publication;
    LIST_HEAD(, follow) follows;
    LIST_ENTRY(detector) link;
};

extern struct service detector_service;

/* NULL unless it is open. */
struct detector *detector_find(uint64_t serial);

/* A new connection, or NULL. */
struct peer *detector_connect(const struct detector *detector,
                              const struct detector_address *address);
void detector_send(struct peer *peer, uint32_t type, const void *payload, size_t bytes);

void detector_add_follower(struct peer *peer, uint64_t serial);
/* The detector is closing. */
void detector_retire_publication(struct detector *detector);

/* For a connection with a `follow`. -1 closes it. */
int detector_on_followed_frame(struct peer *peer, const struct frame *frame);
void detector_on_followed_close(struct peer *peer, int cause);

#endif
