#include "bootstrap/split.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "bootstrap/wireup.h"

/* The first allgather. A new communicator takes the id of its first rank. */
struct split_entry {
    int color, key;
    int rank_plus_one, host;
    uint64_t name[2];
};

static_assert(sizeof(struct split_entry) == SPLIT_LOCAL_ENTRY_BYTES, "as split.h says");

/* The second, if any new communicator spans hosts. */
struct wireup_entry {
    bool has_failed;
    union {
        struct locator locator;
        char cause[sizeof(struct locator)];
    };
};

struct split_state {
    const struct split *split;
    struct split_entry *entries;
    struct wireup_entry *wireup_entries; /* by the parent's ranks; only if it spans hosts */
    int *members;
    bool any_spans, own_spans;
    struct comm_init comm_init;
    struct error *error;
};

static int compare_split_entries(const void *left, const void *right)
{
    const struct split_entry *a = left, *b = right;

    return COMPARE(a->color, b->color) ?: COMPARE(a->key, b->key) ?: COMPARE(a->rank_plus_one, b->rank_plus_one);
}

static void find_part(struct split_state *state)
{
    const struct onecclComm *parent = state->split->parent;
    struct comm_init *comm_init = &state->comm_init;
    struct split_entry *entries = state->entries;
    size_t count = 0;

    for (int rank = 0; rank < parent->size; rank++)
        if (entries[rank].rank_plus_one)
            entries[count++] = entries[rank];
    qsort(entries, count, sizeof *entries, compare_split_entries);
    for (const struct split_entry *entry = entries; entry < entries + count; entry++) {
        bool spans =
            entry > entries && entry[-1].color == entry->color && entry[-1].host != entry->host;

        if (entry->color == ONECCL_SPLIT_NOCOLOR)
            continue;
        state->any_spans |= spans;
        if (entry->color != state->split->color)
            continue;
        state->own_spans |= spans;
        if (comm_init->size == 0)
            id_from_name(&comm_init->id, entry->name);
        if (entry->rank_plus_one - 1 == parent->rank)
            comm_init->rank = comm_init->size;
        state->members[comm_init->size++] = entry->rank_plus_one - 1;
    }
}

/* Every rank of the parent takes part: with no locator if its new communicator is on one host. */
static onecclResult_t allgather(void *context, const struct locator *own,
                                const struct error *failure, struct locator *all)
{
    struct split_state *state = context;
    struct onecclComm *parent = state->split->parent;
    const struct host_map *whole = parent->host_map;
    struct wireup_entry mine;

    memset(&mine, 0, sizeof mine);
    mine.has_failed = failure;
    if (failure)
        memcpy(mine.cause, failure->text, strnlen(failure->text, sizeof mine.cause - 1));
    else if (own)
        mine.locator = *own;

    onecclResult_t result =
        state->split->share(state->split->context, &mine, state->wireup_entries, sizeof mine);
    if (result || !own)
        return result;
    for (int rank = 0; !failure && rank < state->comm_init.size; rank++) {
        int member = state->members[rank];
        const struct wireup_entry *entry = &state->wireup_entries[member];

        all[rank] = entry->locator;
        if (entry->has_failed) {
            error_format(state->error, "rank %d on %s: %.*s", member,
                         whole->hosts[whole->members[member].host].name, (int)sizeof entry->cause,
                         entry->cause);
            state->error->is_located = true;
            return comm_init_abandon(NULL, parent->rank, onecclSystemError, state->error);
        }
    }
    if (!failure)
        return onecclSuccess;
    *state->error = *failure;
    return comm_init_abandon(NULL, parent->rank, onecclSystemError, state->error);
}

static onecclResult_t connect_parts(struct split_state *state, struct error *error)
{
    const struct onecclComm *parent = state->split->parent;
    struct comm_init *comm_init = &state->comm_init;

    if (!state->own_spans)
        return allgather(state, NULL, NULL, NULL);
    comm_init->host_map =
        wireup_select(parent->host_map, state->members, comm_init->rank, comm_init->size);
    return wireup_connect(comm_init->host_map, comm_init->rank, comm_init->size,
                          &(struct bootstrap){allgather, state, parent->rank}, error);
}

static onecclResult_t run_split(struct split_state *state, struct error *error)
{
    const struct split *split = state->split;
    struct onecclComm *parent = split->parent;
    struct id id;

    if (id_create(&id, error) < 0)
        return comm_init_abandon(NULL, parent->rank, onecclSystemError, error);

    struct split_entry own = {split->color,
                              split->key,
                              parent->rank + 1,
                              parent->host_map ? parent->host_map->host : 0,
                              {id.name[0], id.name[1]}};
    onecclResult_t result = split->share(split->context, &own, state->entries, sizeof own);
    if (result)
        return result;
    find_part(state);
    if (state->any_spans && (result = connect_parts(state, error)))
        return result;
    return state->comm_init.size ? comm_init_run(&state->comm_init, error) : onecclSuccess;
}

size_t split_entry_bytes(const struct onecclComm *parent)
{
    return parent->host_map ? sizeof(struct wireup_entry) : sizeof(struct split_entry);
}

onecclResult_t split_run(const struct split *split, struct onecclComm **part, struct error *error)
{
    const struct onecclComm *parent = split->parent;
    size_t size = (size_t)parent->size, inter_size = parent->host_map ? size : 1;
    struct split_state state = {split, calloc(size, sizeof(struct split_entry)),
                                calloc(inter_size, sizeof(struct wireup_entry)),
                                calloc(size, sizeof(int)), .error = error};
    onecclResult_t result;

    state.comm_init =
        (struct comm_init){part, .device = parent->device,
                           .origin = {parent, state.members, split->is_cancelled, split->context}};
    *error->text = '\0';
    if (state.entries && state.wireup_entries && state.members) {
        result = run_split(&state, error);
    } else {
        error_format(error, "out of memory");
        result = comm_init_abandon(NULL, parent->rank, onecclAllocFailureCPU, error);
    }
    free(state.entries);
    free(state.wireup_entries);
    free(state.members);
    return result;
}
