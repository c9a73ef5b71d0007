#include "coll/core/combining_tree.h"

/* The counter's next use is behind headers that are posted after this call, as a header's is. */
static bool is_last(const struct op *op, struct tree_node *node, enum tree_round round, int count)
{
    _Atomic uint16_t *arrivals = &node->arrivals[round][op->sequence % CALL_HEADER_COUNT];

    if (atomic_fetch_add_explicit(arrivals, 1, memory_order_acq_rel) + 1 < count)
        return false;
    atomic_store_explicit(arrivals, 0, memory_order_relaxed);
    return true;
}

bool tree_arrive_at_leaf(const struct op *op, enum tree_round round)
{
    struct onecclComm *comm = op->comm;
    int first = comm->tree[comm->rank].first;

    comm->tree_calls[op->sequence % CALL_HEADER_COUNT] = op->sequence + 1;
    if (!is_last(op, &segment_control(&comm->segment, first)->leaf, round,
                 comm->tree[first].rank_count))
        return false;
    for (int rank = first; rank >= 0; rank = comm->tree[rank].next)
        if (!sync_compare(op, rank))
            return false;
    return true;
}

/* The ranks of each leaf agree, so one stands for all. */
bool tree_arrive_at_root(const struct op *op, enum tree_round round)
{
    struct onecclComm *comm = op->comm;

    if (!is_last(op, &comm->segment.header->tree_root.node, round, comm->tree[0].leaf_count))
        return false;
    /* The call before has been released if it used the tree, which spares us its headers. */
    sync_catch_up(op);
    for (int rank = 0; rank < comm->size; rank++)
        if (comm->tree[rank].first == rank && !sync_compare(op, rank))
            return false;
    return true;
}

void tree_release(const struct op *op, enum tree_round round)
{
    struct tree_root *root = &op->comm->segment.header->tree_root;

    atomic_store(&root->released[round], op->sequence + 1);
    futex_signal_fenced(&root->futex);
}
