/* The one binary tree in which hosts combine, whatever the size of the message. Pure.
 *
 * The first hosts pair up until the number of parts is a power of two, and the rest of the tree is
 * perfect. Six hosts give ((0 + 1) + (2 + 3)) + (4 + 5). */
#ifndef COLL_CORE_REDUCE_TREE_H
#define COLL_CORE_REDUCE_TREE_H

#include <stdbool.h>

/* A host's step in recursive doubling. What it receives is the left or right half of its next
 * partial result, or else the whole. */
struct reduce_tree_step {
    int host;
    bool sends, receives;
    bool is_left, is_whole;
};

/* Returns false after the host's last step. There are at most log2(host_count) + 2. */
bool reduce_tree_step(int host, int host_count, int index, struct reduce_tree_step *step);

/* The leaves of the perfect tree, each of which is a host or a pair. */
int reduce_tree_part_count(int host_count);

/* The hosts of the 2^level parts that have been combined with this host's before that level. */
void reduce_tree_subtree(int host, int host_count, int level, int *first, int *end);

/* For a rank that has every host's part. Calls `join` for each inner node, children first, with the
 * first hosts of the node's two halves; the last call is for the root. */
void reduce_tree_walk(int host_count,
                      void (*join)(void *context, int left, int right, bool is_root),
                      void *context);

#endif
