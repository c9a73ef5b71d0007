/* Demultiplexes the packets of a shared endpoint to its communicators. Nothing here locks or
 * blocks.
 *
 * Receives for packets are always posted, so the provider need never buffer a message. Each
 * communicator has a new random key, so a late packet of a destroyed one reaches no other. */
#ifndef OFI_DEMUX_H
#define OFI_DEMUX_H

#include "ofi/ordered_packets.h"

/* Zeroed at first. */
struct demux_entry {
    struct match match;  /* first; its tag is the key */
    uint32_t comm_index; /* the lowest that was free; see ofi/wire_tag.h */
    struct ordered *ordered;
    LIST_ENTRY(demux_entry) link;
};

struct demux {
    struct queue queue;
    struct queue_client client;
    struct match_table by_key;
    LIST_HEAD(, demux_entry) by_index;
    unsigned buffer_count;
    int lost; /* the libfabric error that has cost a buffer */
    uint64_t tag_key, fragment_count;
};

/* Whether it succeeds or not, queue_destroy() follows. */
int demux_init(struct demux *demux, struct ofi_resources *resources, struct error *error);

int demux_add(struct demux *demux, struct demux_entry *entry, struct ordered *ordered,
              struct error *error);

/* Takes an entry that has not been added. */
void demux_remove(struct demux *demux, struct demux_entry *entry);

/* For when packets fail to arrive. A peer that stops in the middle of one keeps a buffer, so this
 * posts another, up to one for each peer. */
void demux_add_buffer(struct demux *demux);

#endif
