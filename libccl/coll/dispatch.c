#include "coll/dispatch.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "coll/core/trace.h"
#include "coll/inter/call_buffers.h"
#include "coll/inter/peer_watch.h"
#include "coll/intra/p2p.h"
#include "coll/wait.h"
#include "coll/watchdog.h"

static const struct algorithm *const ALGORITHMS[ALGORITHM_COUNT] = {
#define ALGORITHM(id, ...) &ALGORITHM_##id,
#include "base/coll/algorithms.def"
#undef ALGORITHM
};

static inline uint64_t number_message(struct op *op)
{
    struct onecclComm *comm = op->comm;
    const struct call *call = &op->call;

    op->peer_local_rank =
        call->root == CCL_ANY_SOURCE ? comm->local_rank : comm_local_rank_of(comm, call->root);
    if (call->tag)
        return call->tag;

    uint64_t *issued = op->peer_local_rank >= 0 ? comm->peers[op->peer_local_rank].p2p_issued
                                                : comm->host_map->members[call->root].p2p_issued;
    return issued[call->kind == CALL_RECV]++;
}

static inline uint64_t number_collective(struct op *op)
{
    struct onecclComm *comm = op->comm;

    op->peer_local_rank = -1;
    if (op->call.kind != CALL_INIT)
        atomic_store_explicit(&comm_own_control(comm)->last_issued, comm->issued,
                              memory_order_relaxed);
    return comm->issued++;
}

inline void op_issue(struct op *op, struct onecclComm *comm, const struct call *call)
{
    op->comm = comm;
    if (call != &op->call)
        op->call = *call;
    op->block_bytes = call->count * element_bytes(call->type);
    op->sequence = op_traits(op)->is_p2p ? number_message(op) : number_collective(op);
    op->resume = NULL;
    op->share = NULL;
    op->watermark = NULL;
    op->accel = NULL;
    op->offer = NULL;
    op->is_expired = false;
}

static void warn_of_unusable_rules(const struct tuning_rules *rules)
{
    for (const struct tuning_rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        if (!(ALGORITHM_NAMES[rule->algorithm].calls & 1U << rule->kind))
            log_write(LOG_WARN, "CCL_TUNING: %s serves no %s; see ccl-info --algorithms",
                      ALGORITHM_NAMES[rule->algorithm].name, CALL_TRAITS[rule->kind].name);
}

void op_issue_init(struct op *op, struct onecclComm *comm)
{
    if (comm->rank == 0)
        warn_of_unusable_rules(&comm->settings.rules);
    op_issue(op, comm, &(struct call){.kind = CALL_INIT});
    op->call.count = tuning_rules_digest(&comm->settings.rules);
}

static inline bool can_serve(enum algorithm_id id, const struct op *op)
{
    bool is_inter_host = op_traits(op)->is_p2p ? op->peer_local_rank < 0 : !!op->comm->host_map;

    return ALGORITHM_NAMES[id].calls & 1U << op->call.kind &&
           ALGORITHM_NAMES[id].scope == (is_inter_host ? SCOPE_INTER_HOST : SCOPE_INTRA_HOST) &&
           (!ALGORITHMS[id]->can_serve || ALGORITHMS[id]->can_serve(op));
}

static inline bool suits(enum algorithm_id id, const struct op *op)
{
    return can_serve(id, op) && (!ALGORITHMS[id]->suits || ALGORITHMS[id]->suits(op));
}

static enum algorithm_id find_cheapest(const struct op *op, enum algorithm_id cheapest)
{
    double least = ALGORITHMS[cheapest]->cost(op);

    for (enum algorithm_id id = cheapest + 1; id < ALGORITHM_COUNT; id++) {
        double cost = ALGORITHMS[id]->cost && suits(id, op) ? ALGORITHMS[id]->cost(op) : least;

        if (cost < least) {
            least = cost;
            cheapest = id;
        }
    }
    return cheapest;
}

/* The table ends each kind of call with a row that always suits. */
static inline enum algorithm_id find_default(const struct op *op, enum algorithm_id id)
{
    while (!suits(id, op))
        id++;
    return ALGORITHMS[id]->cost ? find_cheapest(op, id) : id;
}

inline const struct tuning_rule *op_find_rule(const struct op *op)
{
    const struct tuning_rules *rules = &op->comm->settings.rules;

    for (const struct tuning_rule *rule = rules->rules; rule < rules->rules + rules->count; rule++)
        if (rule->kind == op->call.kind && rule->min_bytes <= op_larger_bytes(op) &&
            op_larger_bytes(op) <= rule->max_bytes && can_serve(rule->algorithm, op))
            return rule;
    return NULL;
}

inline enum algorithm_id op_choose_algorithm(const struct op *op)
{
    const struct tuning_rule *rule = op_find_rule(op);

    return rule ? rule->algorithm : find_default(op, 0);
}

static inline void set_algorithm(struct op *op, enum algorithm_id id)
{
    op->algorithm = ALGORITHMS[id];
    op->algorithm_id = id;
    op->phase = 0;
    op->withdraw = NULL;
}

/* A message goes on from where its rendezvous has got to. */
void op_fall_back(struct op *op)
{
    int phase = op_traits(op)->is_p2p ? op->phase : 0;

    set_algorithm(op, find_default(op, op->algorithm_id + 1));
    op->phase = phase;
}

__attribute__((noinline)) static void start_timing(struct op *op)
{
    op->began_ns = clock_now_ns();
    if (op->call.kind != CALL_INIT)
        status_open_call(op->began_ns);
}

__attribute__((noinline)) static void stop_timing(const struct op *op)
{
    if (op->call.kind != CALL_INIT)
        status_close_call(clock_now_ns());
    if (op->comm->settings.traces)
        trace_call(op);
}

inline void op_begin(struct op *op)
{
    struct onecclComm *comm = op->comm;

    op->is_posted = false;
    op->awaited.count = 0;
    op->await.end = 0;
    op->stall.suspended_ns = op->stall.since_ns = op->checked_ns = 0;
    set_algorithm(op, op_choose_algorithm(op));
    if (op->call.factor_source)
        memcpy(&op->call.factor, op->call.factor_source, element_bytes(op->call.type));
    if (comm->settings.times_calls)
        start_timing(op);
    status_begin_call(&comm->status, op_signature(op), op->sequence);
}

/* So that nothing touches the caller's buffers once it has the error. */
__attribute__((cold)) static void withdraw(struct op *op)
{
    status_set_segment(&op->comm->status, 0);
    if (op->withdraw)
        op->withdraw(op);
    if (op->comm->host_map)
        peer_watch_linger(op->comm);
}

inline void op_end(struct op *op)
{
    struct onecclComm *comm = op->comm;

    watchdog_reset(op);
    if (comm_state(comm) != onecclSuccess)
        withdraw(op);
    if (comm->host_map && comm->host_map->has_buffers && !op_traits(op)->is_p2p)
        call_buffers_release(comm->host_map);
    if (!op_traits(op)->is_p2p)
        atomic_store_explicit(&comm->ended, op->sequence + 1, memory_order_relaxed);
    else if (op->peer_local_rank >= 0)
        p2p_withdraw(op);
    if (!op_traits(op)->is_p2p && op->call.kind != CALL_INIT)
        atomic_store_explicit(&comm->last_algorithm, ALGORITHM_NAMES[op->algorithm_id].name,
                              memory_order_relaxed);
    if (op->call.source)
        *op->call.source = op->call.root;
    status_end_call(&comm->status);
    if (comm->settings.times_calls)
        stop_timing(op);
    if (log_is_on(LOG_DEBUG))
        log_write(LOG_DEBUG, "rank %d: %s: algorithm %s", comm->rank, op_describe(op).text,
                  ALGORITHM_NAMES[op->algorithm_id].name);
}

onecclResult_t op_run(struct onecclComm *comm, const struct call *call)
{
    struct op op;

    op_issue(&op, comm, call);
    op_begin(&op);
    if (op_advance(&op) != OP_ENDED)
        wait_for(&op);
    op_end(&op);
    return comm_state(comm);
}
