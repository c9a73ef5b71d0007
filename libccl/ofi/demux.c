#include "ofi/demux.h"

#include <sys/random.h>

enum {
    FIRST_BUFFERS = 8
};

static void lose_buffer(struct demux *demux, struct operation *receive, int failure)
{
    queue_release(&demux->queue, receive);
    if (--demux->buffer_count > 0)
        return;
    demux->lost = failure;
    for (struct demux_entry *each = LIST_FIRST(&demux->by_index); each;
         each = LIST_NEXT(each, link))
        each->ordered->client.on_lost(each->ordered->client.context, failure);
}

static void on_ended(void *context, struct operation *receive, size_t bytes, int failure)
{
    struct demux *demux = context;
    const struct packet *packet = (const struct packet *)receive->buffer;
    const struct demux_entry *entry;

    if (failure && !receive->was_posted) {
        lose_buffer(demux, receive, failure);
        return;
    }
    if (!failure && bytes >= sizeof *packet &&
        (entry = (struct demux_entry *)match_find(&demux->by_key, 0, packet->key)))
        ordered_receive(entry->ordered, packet, bytes);
    queue_submit(&demux->queue, receive);
}

static int post_buffer(struct demux *demux)
{
    struct operation *receive = queue_acquire(&demux->queue, &demux->client);

    if (!receive)
        return -1;
    receive->kind = OPERATION_RECV_PACKET;
    receive->route = NULL;
    demux->buffer_count++;
    queue_submit(&demux->queue, receive);
    return 0;
}

void demux_add_buffer(struct demux *demux)
{
    if (demux->buffer_count < FIRST_BUFFERS + demux->queue.used_routes)
        post_buffer(demux);
}

int demux_init(struct demux *demux, struct ofi_resources *resources, struct error *error)
{
    *demux = (struct demux){.client = {NULL, on_ended, demux}};
    queue_init(&demux->queue, resources);
    if (getrandom(&demux->tag_key, sizeof demux->tag_key, 0) < 0)
        return error_errno(error, "getrandom");
    for (int i = 0; i < FIRST_BUFFERS; i++)
        if (post_buffer(demux) < 0)
            return error_no_memory(error);
    return 0;
}

int demux_add(struct demux *demux, struct demux_entry *entry, struct ordered *ordered,
              struct error *error)
{
    const struct ofi_resources *resources = demux->queue.resources;
    struct demux_entry *before = NULL, *each = LIST_FIRST(&demux->by_index);
    uint64_t key;

    if (demux->lost)
        return error_set(error, "%s: cannot post buffers: %s", resources->description,
                         resources->library->strerror(demux->lost));
    if (getrandom(&key, sizeof key, 0) < 0)
        return error_errno(error, "getrandom");
    *entry = (struct demux_entry){.ordered = ordered};
    for (; each && each->comm_index == entry->comm_index;
         each = LIST_NEXT(each, link), entry->comm_index++)
        before = each;
    if (before)
        LIST_INSERT_AFTER(before, entry, link);
    else
        LIST_INSERT_HEAD(&demux->by_index, entry, link);
    match_put(&demux->by_key, &entry->match, 0, key);
    return 0;
}

void demux_remove(struct demux *demux, struct demux_entry *entry)
{
    if (!entry->ordered)
        return;
    LIST_REMOVE(entry, link);
    match_remove(&demux->by_key, &entry->match);
    if (demux->by_key.count == 0)
        match_clear(&demux->by_key);
}
