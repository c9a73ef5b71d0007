/* A hash table of FIFO queues, by peer and tag: for posted receives, unexpected messages, and
 * whatever else waits under such a key. The entries belong to the caller. Putting, finding and
 * removing one take constant time, however many share its key. */
#ifndef BASE_COLL_MATCH_TABLE_H
#define BASE_COLL_MATCH_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct match {
    struct match *next;          /* in its bucket, which holds the oldest of each key */
    struct match *newer, *older; /* a circular list of those with its key */
    uint64_t tag;
    int peer;
};

/* Zeroed, it is empty. */
struct match_table {
    struct match **buckets; /* or NULL, while `only` serves */
    struct match *only;
    size_t mask, count, key_count;
};

/* The struct of that type whose `member` the entry is. NULL for NULL. */
#define MATCH_OWNER(entry, type, member) ((type *)match_owner(entry, offsetof(type, member)))

static inline void *match_owner(struct match *entry, size_t offset)
{
    return entry ? (char *)entry - offset : NULL;
}

/* The general cases of the two below. */
struct match *match_insert(struct match_table *table, struct match *entry, int peer, uint64_t tag);
struct match *match_extract(struct match_table *table, int peer, uint64_t tag);

/* Returns the oldest entry with the key. It cannot fail: with no memory to grow, the table gets
 * slower. A blocking call's entry is mostly alone, and then costs no function call. */
static inline struct match *match_put(struct match_table *table, struct match *entry, int peer,
                                      uint64_t tag)
{
    if (table->count > 0 || table->buckets)
        return match_insert(table, entry, peer, tag);
    *entry = (struct match){NULL, entry, entry, tag, peer};
    table->count = table->key_count = 1;
    return table->only = entry;
}

/* Removes the oldest entry with the key. NULL if there is none. */
static inline struct match *match_take(struct match_table *table, int peer, uint64_t tag)
{
    struct match *only = table->only;

    if (table->count != 1 || !only || only->tag != tag || only->peer != peer)
        return table->count > 0 ? match_extract(table, peer, tag) : NULL;
    table->count = table->key_count = 0;
    table->only = NULL;
    return only;
}

/* The same, but it stays. */
struct match *match_find(struct match_table *table, int peer, uint64_t tag);

/* Returns the entry that has thereby become the oldest with its key, or NULL. */
struct match *match_remove(struct match_table *table, struct match *entry);

/* Of the entries with that tag, the peer that comes next after `after_peer`, cyclically; or -1. */
int match_find_peer(struct match_table *table, uint64_t tag, int after_peer, int peer_count);

/* Empties the table, and returns what it held as a list through `next`. */
struct match *match_drain(struct match_table *table);

/* Empties it without touching an entry. */
void match_clear(struct match_table *table);

#endif
