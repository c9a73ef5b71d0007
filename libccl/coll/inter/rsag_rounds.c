#include "coll/inter/rsag_rounds.h"

#include "coll/core/reduce_tree.h"

enum role {
    PARTIALS_IN,
    PARTIALS_OUT,
    RESULTS_IN,
    RESULTS_OUT,
    ROLE_COUNT,
};

static struct exchange exchange_at(const struct op *op, int index)
{
    const struct host_map *map = op->comm->host_map;
    struct exchange exchange;

    rsag_plan_of(op)->schedule->exchange(map->host, map->host_count, index, &exchange);
    return exchange;
}

static struct range range_of(const struct op *op, uint64_t round, struct span segments)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    struct range whole = rsag_round_range(plan, op->comm->local_rank, round);

    return (struct range){range_at(whole, (uint64_t)segments.first, plan->segment_bytes).begin,
                          range_at(whole, (uint64_t)segments.end, plan->segment_bytes).begin};
}

static size_t window_offset(const struct op *op, uint64_t round, size_t at)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    return round % RSAG_WINDOW * plan->round_bytes + at -
           rsag_round_range(plan, op->comm->local_rank, round).begin;
}

char *rsag_partial_at(const struct op *op, uint64_t round, size_t at)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    if (plan->sends_input)
        return (char *)op_input_at(op, at);
    return plan->partials + partial_bytes(op->call.type, window_offset(op, round, at));
}

char *rsag_result_at(const struct op *op, uint64_t round, size_t at)
{
    char *results = rsag_plan_of(op)->results;

    return results ? results + window_offset(op, round, at) : op_output_at(op, at);
}

/* Halving may receive the whole round from its pair, and then ever smaller parts of it. */
static size_t inbox_bytes(const struct rsag_plan *plan)
{
    return (plan->schedule->is_flat ? 1 : 2) * plan->round_bytes;
}

static char *inbox_at(const struct op *op, uint64_t round, int segment)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    size_t offset = round % RSAG_WINDOW * inbox_bytes(plan) + (size_t)segment * plan->segment_bytes;

    return plan->inbox + partial_bytes(op->call.type, offset);
}

/* The lengths of halving's spans are distinct powers of two, so each can be its own offset. */
static char *inbox_of(const struct op *op, uint64_t round, const struct exchange *exchange)
{
    return inbox_at(op, round,
                    rsag_plan_of(op)->schedule->is_flat ? exchange->from
                                                        : span_length(exchange->received));
}

/* Our partial result before an exchange. In halving it has replaced what was last received. */
static char *own_partial_at(const struct op *op, uint64_t round, int index, size_t at)
{
    if (index == 0 || rsag_plan_of(op)->schedule->is_flat)
        return rsag_partial_at(op, round, at);

    struct exchange last = exchange_at(op, index - 1);
    return inbox_of(op, round, &last) +
           partial_bytes(op->call.type, at - range_of(op, round, last.received).begin);
}

/* One for each exchange. */
static struct transfer *transfers_of(const struct op *op, uint64_t round, enum role role)
{
    return op->transfers.items +
           (round % RSAG_WINDOW * ROLE_COUNT + role) * (size_t)rsag_plan_of(op)->exchange_count;
}

bool rsag_host_needs(const struct op *op, int host, struct range range)
{
    const struct member *members = op->comm->host_map->members;

    if (!op_traits(op)->scatters)
        return !op_traits(op)->to_root || members[op->call.root].host == host;
    for (size_t rank = range.begin / op->block_bytes; rank * op->block_bytes < range.end; rank++)
        if (members[rank].host == host)
            return true;
    return false;
}

/* The part of the range from the first byte that one of these hosts needs to the last. */
static struct range trim(const struct op *op, struct span hosts, struct range range)
{
    const struct member *members = op->comm->host_map->members;
    struct range needed = {range.end, range.begin};

    if (!op_traits(op)->scatters) {
        int host = op_traits(op)->to_root ? members[op->call.root].host : hosts.first;

        return hosts.first <= host && host < hosts.end ? range
                                                       : (struct range){range.begin, range.begin};
    }
    for (size_t rank = range.begin / op->block_bytes; rank * op->block_bytes < range.end; rank++) {
        if (members[rank].host < hosts.first || members[rank].host >= hosts.end)
            continue;
        needed.begin = MIN(needed.begin, MAX(rank * op->block_bytes, range.begin));
        needed.end = MIN((rank + 1) * op->block_bytes, range.end);
    }
    return (struct range){needed.begin, MAX(needed.begin, needed.end)};
}

static void begin_transfer(const struct op *op, uint64_t round, enum role role, int index)
{
    const struct host_map *map = op->comm->host_map;
    struct exchange exchange = exchange_at(op, index);
    bool is_of_sent = role == PARTIALS_OUT || role == RESULTS_IN;
    int host = is_of_sent ? exchange.to : exchange.from;
    struct range range = range_of(op, round, is_of_sent ? exchange.sent : exchange.received);
    size_t bytes = partial_bytes(op->call.type, range_bytes(range));
    char *data;

    if (host < 0)
        return;
    if (role == PARTIALS_IN) {
        data = inbox_of(op, round, &exchange);
    } else if (role == PARTIALS_OUT) {
        data = own_partial_at(op, round, index, range.begin);
    } else {
        range = trim(op, role == RESULTS_IN ? exchange.our_hosts : exchange.their_hosts, range);
        data = rsag_result_at(op, round, range.begin);
        bytes = range_bytes(range);
    }

    struct transfer *transfer = transfers_describe(
        &transfers_of(op, round, role)[index], op,
        host_map_rank_at(map, host, op->comm->local_rank),
        role < RESULTS_IN ? CHANNEL_PARTIAL : CHANNEL_RESULT, round, data, bytes);
    /* A host's results show that it has our partial results, and its partial results that it has
     * our results of a window earlier. */
    transfer->wants_ack &=
        role >= RESULTS_IN && round + RSAG_WINDOW >= rsag_plan_of(op)->round_count;
    (role == PARTIALS_IN || role == RESULTS_IN ? endpoint_expect : endpoint_deliver)(map->endpoint,
                                                                                     transfer);
}

static void expect_partials(const struct op *op, uint64_t round)
{
    const struct rsag_plan *plan = rsag_plan_of(op);

    for (int index = 0; round < plan->round_count && index < plan->exchange_count; index++)
        begin_transfer(op, round, PARTIALS_IN, index);
}

/* `result` may be one of the halves. At the root of the tree it is not used. */
static void combine(const struct op *op, uint64_t round, struct range range, char *result,
                    const char *left, const char *right, bool is_root)
{
    struct reduction reduction = op_reduction(op);

    if (is_root)
        partial_finish(&reduction, rsag_result_at(op, round, range.begin), left, right,
                       range_bytes(range));
    else
        partial_combine(&reduction, result, left, right, range_bytes(range));
}

struct tree_walk {
    const struct op *op;
    uint64_t round;
    struct range range;
    const char *own; /* what stands for our host: its partial result, or one that holds it */
};

/* A node's result takes the place of its first host's segment. */
static void join(void *context, int left, int right, bool is_root)
{
    struct tree_walk *walk = context;
    const struct op *op = walk->op;
    int host = op->comm->host_map->host;
    char *first = inbox_at(op, walk->round, left);

    combine(op, walk->round, walk->range, first, left == host ? walk->own : first,
            right == host ? walk->own : inbox_at(op, walk->round, right), is_root);
    if (left == host)
        walk->own = first;
}

static void reduce_received(const struct op *op, uint64_t round, int index)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    struct exchange exchange = exchange_at(op, index);
    bool is_last = index == plan->exchange_count - 1;

    if (exchange.from < 0 || (plan->schedule->is_flat && !is_last))
        return;

    struct range range = range_of(op, round, exchange.received);
    const char *own = own_partial_at(op, round, index, range.begin);
    char *theirs = inbox_of(op, round, &exchange);
    if (plan->schedule->is_flat)
        reduce_tree_walk(op->comm->host_map->host_count, join,
                         &(struct tree_walk){op, round, range, own});
    else if (exchange.from < op->comm->host_map->host)
        combine(op, round, range, theirs, theirs, own, is_last);
    else
        combine(op, round, range, theirs, own, theirs, is_last);
}

static bool is_done(const struct op *op, uint64_t round, enum role role, int index)
{
    return index < 0 || index >= rsag_plan_of(op)->exchange_count ||
           transfers_are_done(&transfers_of(op, round, role)[index], 1);
}

static bool advance_reduce_scatter(const struct op *op, uint64_t round, struct rsag_round *state)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    bool is_flat = plan->schedule->is_flat;

    if (state->sent < plan->exchange_count &&
        (is_flat ? is_done(op, round, PARTIALS_OUT, state->sent - MAX_PEERS_AT_ONCE)
                 : state->received == state->sent)) {
        begin_transfer(op, round, RESULTS_IN, state->sent);
        begin_transfer(op, round, PARTIALS_OUT, state->sent++);
    } else if (state->received < state->sent && is_done(op, round, PARTIALS_IN, state->received)) {
        reduce_received(op, round, state->received++);
    } else if (state->received == plan->exchange_count &&
               /* Halving sends from the inbox. */
               (is_flat || transfers_are_done(transfers_of(op, round, PARTIALS_OUT),
                                              (size_t)plan->exchange_count))) {
        expect_partials(op, round + RSAG_WINDOW);
        state->is_reduced = true;
    } else {
        return false;
    }
    return true;
}

static bool advance_allgather(const struct op *op, uint64_t round, struct rsag_round *state)
{
    const struct rsag_plan *plan = rsag_plan_of(op);
    int index = plan->exchange_count - 1 - state->returned;

    if (index < 0 ||
        !(plan->schedule->is_flat ? is_done(op, round, RESULTS_OUT, index + MAX_PEERS_AT_ONCE)
                                  : is_done(op, round, RESULTS_IN, index + 1)))
        return false;
    begin_transfer(op, round, RESULTS_OUT, index);
    state->returned++;
    return true;
}

/* What other hosts have waited for longest comes first. */
bool rsag_rounds_advance(struct op *op)
{
    struct rsag_plan *plan = rsag_plan_of(op);
    bool has_moved = false;

    for (uint64_t round = plan->ended; round < plan->begun && !has_moved; round++) {
        struct rsag_round *state = &plan->window[round % RSAG_WINDOW];

        while ((state->is_reduced ? advance_allgather : advance_reduce_scatter)(op, round, state))
            has_moved = true;
        if (round == plan->ended && state->returned == plan->exchange_count &&
            transfers_are_done(transfers_of(op, round, PARTIALS_OUT),
                               (ROLE_COUNT - PARTIALS_OUT) * (size_t)plan->exchange_count)) {
            plan->ended++;
            has_moved = true;
        }
    }
    return has_moved;
}

void rsag_rounds_begin(struct op *op)
{
    struct rsag_plan *plan = rsag_plan_of(op);

    plan->window[plan->begun++ % RSAG_WINDOW] = (struct rsag_round){0};
}

void rsag_rounds_prepare(struct op *op, bool has_whole_output)
{
    const struct host_map *map = op->comm->host_map;
    struct rsag_plan *plan = rsag_plan_of(op);
    uint64_t rounds = MIN(plan->round_count, (uint64_t)RSAG_WINDOW);
    size_t results_bytes = rounds * plan->round_bytes;
    size_t partials_bytes = partial_bytes(op->call.type, results_bytes);
    size_t inboxes_bytes = partial_bytes(op->call.type, rounds * inbox_bytes(plan));

    plan->exchange_count =
        (int)schedule_traffic(plan->schedule, map->host, map->host_count, 0).messages;
    plan->inbox = scratch_reserve(op, SCRATCH_DATA, inboxes_bytes + partials_bytes + results_bytes);
    if (!plan->inbox ||
        !hier_reserve_transfers(op, rounds * ROLE_COUNT * (size_t)plan->exchange_count))
        return;
    plan->partials = plan->inbox + inboxes_bytes;
    plan->results = has_whole_output ? NULL : plan->partials + partials_bytes;
    for (uint64_t round = 0; round < rounds; round++)
        expect_partials(op, round);
}
