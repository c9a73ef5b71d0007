#include "bootstrap/publication.h"

#include <assert.h>
#include <string.h>

#include "base/array.h"

/* A sequence lock. A writer that dies in the middle leaves it odd, and is then gone. */
int publication_write(struct onecclComm *comm, const void *data, size_t bytes)
{
    if (comm->host_map)
        return detector_publish(comm->host_map->detector, data, bytes);

    struct publication_area *area = segment_publication(&comm->segment, comm->rank);
    assert(bytes <= segment_publication_capacity(comm->size));
    area->version++;
    area->bytes = (uint32_t)bytes;
    memcpy(area->data, data, bytes);
    area->version++;
    return 0;
}

/* The lock is tested first, so that the copy has all that a rank wrote before it ended. Without
 * memory for the copy, that end is not reported yet. */
static enum contact read_local(const struct onecclComm *comm, int rank, struct buffer *copy)
{
    struct publication_area *area = segment_publication(&comm->segment, rank);
    bool is_gone = segment_rank_is_gone(&comm->segment, rank);
    uint32_t version = area->version;
    size_t bytes = area->bytes;

    if (buffer_append(copy, area->data, MIN(bytes, segment_publication_capacity(comm->size))) < 0)
        return CONTACT_NONE_YET;
    /* A read-modify-write, since a plain load could be ordered before the copy. */
    if (version % 2 || atomic_fetch_add(&area->version, 0) != version)
        buffer_consume(copy, copy->bytes);
    return is_gone ? CONTACT_ENDED : CONTACT_REACHED;
}

enum contact publication_read(struct onecclComm *comm, int rank, struct buffer *copy)
{
    bool is_reached;

    buffer_free(copy);
    if (!comm->host_map)
        return read_local(comm, rank, copy);

    enum remote_state state = detector_follow(comm->host_map->detector, rank, copy, &is_reached);
    if (state == REMOTE_ALIVE)
        return is_reached ? CONTACT_REACHED : CONTACT_NONE_YET;
    return state == REMOTE_SILENT ? CONTACT_SILENT : CONTACT_ENDED;
}

void publication_end_reading(struct onecclComm *comm)
{
    if (comm->host_map)
        detector_unfollow(comm->host_map->detector);
}
