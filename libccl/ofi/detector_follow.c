/* Publications: a detector pushes its own to the ranks that follow it.
 *
 * Following a rank takes a connection of its own. So what it shows of the rank is no older than the
 * shrink that asks, and only a new connection that is refused counts as the end of a process: an
 * old one is also reset by a peer that had given up on it during an outage. */
#include <errno.h>
#include <stdlib.h>

#include "ofi/detector_state.h"

enum {
    KEPT_PUBLICATIONS = 32 /* of closed detectors, for late followers */
};

struct follow {
    LIST_ENTRY(follow) link;
    int rank;
    struct peer *peer; /* NULL while there is no connection */
    enum remote_state state;
    struct buffer publication;
};

static struct kept_publication {
    uint64_t serial;
    struct buffer publication;
} kept[KEPT_PUBLICATIONS];
static unsigned kept_count;

static void send_to_followers(const struct detector *detector, uint32_t type)
{
    for (struct service_conn *conn = LIST_FIRST(&detector_service.conns); conn;
         conn = LIST_NEXT(conn, link))
        if (((struct peer *)conn)->followed_serial == detector->own.serial)
            detector_send((struct peer *)conn, type, detector->publication.data,
                          type == FRAME_PUBLICATION ? detector->publication.bytes : 0);
}

/* The kernel has a short publication when this returns, so the process may exit. */
int detector_publish(struct detector *detector, const void *data, size_t bytes)
{
    struct buffer publication = {0};

    if (buffer_append(&publication, data, bytes) < 0)
        return -1;
    service_lock();
    buffer_free(&detector->publication);
    detector->publication = publication;
    send_to_followers(detector, FRAME_PUBLICATION);
    service_unlock();
    return 0;
}

void detector_add_follower(struct peer *peer, uint64_t serial)
{
    const struct detector *detector = detector_find(serial);
    const struct buffer *publication = detector ? &detector->publication : NULL;

    for (int i = 0; i < KEPT_PUBLICATIONS; i++)
        if (kept[i].serial == serial)
            publication = &kept[i].publication;
    peer->followed_serial = serial;
    if (publication && publication->bytes > 0)
        detector_send(peer, FRAME_PUBLICATION, publication->data, publication->bytes);
    if (!detector)
        detector_send(peer, REMOTE_LEFT, NULL, 0);
}

void detector_retire_publication(struct detector *detector)
{
    send_to_followers(detector, REMOTE_LEFT);
    if (detector->publication.bytes == 0)
        return;

    struct kept_publication *oldest = &kept[kept_count++ % KEPT_PUBLICATIONS];
    buffer_free(&oldest->publication);
    *oldest = (struct kept_publication){detector->own.serial, detector->publication};
    detector->publication = (struct buffer){0};
}

int detector_on_followed_frame(struct peer *peer, const struct frame *frame)
{
    struct follow *follow = peer->follow;

    if (frame->type == REMOTE_LEFT) {
        follow->state = REMOTE_LEFT;
        return 0;
    }
    buffer_consume(&follow->publication, follow->publication.bytes);
    return frame->type == FRAME_PUBLICATION
               ? buffer_append(&follow->publication, frame->payload, frame->bytes)
               : -1;
}

void detector_on_followed_close(struct peer *peer, int cause)
{
    struct follow *follow = peer->follow;

    follow->peer = NULL;
    if (follow->state == REMOTE_ALIVE && cause == ETIMEDOUT)
        follow->state = REMOTE_SILENT;
    else if (follow->state == REMOTE_ALIVE && !peer->conn.channel.reactor)
        follow->state = REMOTE_ENDED;
}

/* Without memory it stays unconnected, and the next query tries again. */
static struct follow *find_follow(struct detector *detector, int rank)
{
    struct follow *follow = LIST_FIRST(&detector->follows);
    const struct detector_address *address = &detector->addresses[rank];

    while (follow && follow->rank != rank)
        follow = LIST_NEXT(follow, link);
    if (!follow && (follow = calloc(1, sizeof *follow))) {
        follow->rank = rank;
        LIST_INSERT_HEAD(&detector->follows, follow, link);
    }
    if (follow && !follow->peer && follow->state == REMOTE_ALIVE &&
        (follow->peer = detector_connect(detector, address))) {
        follow->peer->follow = follow;
        detector_send(follow->peer, FRAME_FOLLOW, &address->serial, sizeof address->serial);
    }
    return follow;
}

enum remote_state detector_follow(struct detector *detector, int rank, struct buffer *publication,
                                  bool *is_reached)
{
    enum remote_state state = REMOTE_ALIVE;

    service_lock();

    const struct follow *follow = find_follow(detector, rank);
    const struct service_conn *conn = follow && follow->peer ? &follow->peer->conn : NULL;
    *is_reached = conn && (!conn->connector || connector_has_reached_host(conn->connector));
    if (follow &&
        (follow->publication.bytes == 0 ||
         buffer_append(publication, follow->publication.data, follow->publication.bytes) == 0))
        state = follow->state;
    service_unlock();
    return state;
}

void detector_unfollow(struct detector *detector)
{
    service_lock();
    for (struct follow *each = LIST_FIRST(&detector->follows), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (each->peer)
            service_drop(&each->peer->conn);
        buffer_free(&each->publication);
        free(each);
    }
    LIST_INIT(&detector->follows);
    service_unlock();
}
