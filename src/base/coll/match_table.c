#include "base/coll/match_table.h"

#include <stdlib.h>

static struct match **find_bucket(struct match_table *table, int peer, uint64_t tag)
{
    const uint64_t golden = 0x9e3779b97f4a7c15U;

    if (!table->buckets)
        return &table->only;
    return &table->buckets[(tag ^ tag >> 29 ^ (uint64_t)peer << 20) * golden >> 32 & table->mask];
}

/* What points to the oldest entry with the key, or else the end of its bucket. */
static inline struct match **find_link(struct match_table *table, int peer, uint64_t tag)
{
    struct match **link = find_bucket(table, peer, tag);

    while (*link && ((*link)->tag != tag || (*link)->peer != peer))
        link = &(*link)->next;
    return link;
}

static struct match *bucket_at(const struct match_table *table, size_t index)
{
    return table->buckets ? table->buckets[index] : table->only;
}

static void grow(struct match_table *table)
{
    struct match_table old = *table;
    size_t size = 8 * (old.mask + 1);
    struct match **buckets = calloc(size, sizeof(struct match *));

    if (!buckets)
        return;
    *table = (struct match_table){buckets, NULL, size - 1, old.count, old.key_count};
    for (size_t i = 0; i <= old.mask; i++) {
        for (struct match *entry = bucket_at(&old, i), *next; entry; entry = next) {
            struct match **bucket = find_bucket(table, entry->peer, entry->tag);

            next = entry->next;
            entry->next = *bucket;
            *bucket = entry;
        }
    }
    free(old.buckets);
}

struct match *match_insert(struct match_table *table, struct match *entry, int peer, uint64_t tag)
{
    if (table->key_count > table->mask + 2)
        grow(table);

    struct match **link = find_link(table, peer, tag), *oldest = *link;
    table->count++;
    if (oldest) {
        *entry = (struct match){NULL, oldest, oldest->older, tag, peer};
        oldest->older->newer = entry;
        oldest->older = entry;
        return oldest;
    }
    *entry = (struct match){NULL, entry, entry, tag, peer};
    table->key_count++;
    return *link = entry;
}

struct match *match_find(struct match_table *table, int peer, uint64_t tag)
{
    return *find_link(table, peer, tag);
}

static inline struct match *unlink_entry(struct match_table *table, struct match **link,
                                         struct match *entry)
{
    table->count--;
    if (entry->newer == entry) {
        table->key_count--;
        *link = entry->next;
        return NULL;
    }
    entry->newer->older = entry->older;
    entry->older->newer = entry->newer;
    if (*link != entry)
        return NULL;
    entry->newer->next = entry->next;
    return *link = entry->newer;
}

struct match *match_extract(struct match_table *table, int peer, uint64_t tag)
{
    struct match **link = find_link(table, peer, tag), *oldest = *link;

    if (oldest)
        unlink_entry(table, link, oldest);
    return oldest;
}

struct match *match_remove(struct match_table *table, struct match *entry)
{
    return unlink_entry(table, find_link(table, entry->peer, entry->tag), entry);
}

int match_find_peer(struct match_table *table, uint64_t tag, int after_peer, int peer_count)
{
    for (int tried = 0, peer = after_peer; table->count > 0 && tried < peer_count; tried++) {
        peer = peer + 1 < peer_count ? peer + 1 : 0;
        if (match_find(table, peer, tag))
            return peer;
    }
    return -1;
}

struct match *match_drain(struct match_table *table)
{
    struct match *all = NULL, **end = &all;

    for (size_t i = 0; i <= table->mask; i++) {
        for (struct match *oldest = bucket_at(table, i), *next; oldest; oldest = next) {
            next = oldest->next;
            oldest->older->newer = NULL;
            for (struct match *entry = oldest; entry; entry = entry->newer) {
                *end = entry;
                end = &entry->next;
            }
        }
    }
    *end = NULL;
    match_clear(table);
    return all;
}

void match_clear(struct match_table *table)
{
    free(table->buckets);
    *table = (struct match_table){0};
}
