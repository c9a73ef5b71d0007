#include "coll/watchdog.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/numlist.h"
#include "base/plural.h"
#include "coll/core/failure.h"
#include "coll/core/peer_state.h"
#include "coll/core/sync.h"
#include "coll/core/trace.h"
#include "coll/inter/peer_watch.h"
#include "coll/late_ranks.h"
#include "coll/unexpected.h"

static bool watches_other_hosts(const struct op *op)
{
    return op->comm->host_map && op->await.awaited != AWAIT_DEVICE;
}

/* During init the rank that accepts the others posts last, and is not the one to report. */
static int list_missing(const struct op *op, int *ranks)
{
    const struct onecclComm *comm = op->comm;
    int count = watches_other_hosts(op) ? peer_watch_list(op, ranks) : 0;

    for (int local_rank = op->await.next; local_rank < op->await.end; local_rank++) {
        bool has_attached = segment_control(&comm->segment, local_rank)->presence != RANK_ABSENT;

        if (sync_is_missing(op, local_rank) && !(op->call.kind == CALL_INIT && has_attached))
            ranks[count++] = comm_rank_at(comm, local_rank);
    }
    for (int rank = 0; op->call.root == CCL_ANY_SOURCE && rank < comm->size; rank++)
        if (rank != comm->rank)
            ranks[count++] = rank;
    if (count == 0)
        ranks[count++] = comm_rank_at(comm, op->await.next);
    if (comm->host_map)
        qsort(ranks, (size_t)count, sizeof *ranks, compare_ints);
    return count;
}

static void describe_device_wait(const struct op *op, int64_t waited_ns, struct error *text)
{
    static const char *const AWAITED[] = {
        [DEVICE_WAIT_STREAM] = "the earlier work on its stream",
        [DEVICE_WAIT_COPY] = "a copy to or from its device",
        [DEVICE_WAIT_KERNEL] = "a kernel on its device",
    };

    error_format(text, "device: in %s for %.3g s, rank %d is waiting for %s", op_describe(op).text,
                 (double)waited_ns / (double)NS_PER_SECOND, op->comm->rank,
                 AWAITED[op->await.target]);
    error_format_line(text, "`ccl-info --doctor` tests the device");
}

static void describe(const struct op *op, const int *ranks, int count, int64_t waited_ns,
                     struct error *text)
{
    if (op->await.awaited == AWAIT_DEVICE) {
        describe_device_wait(op, waited_ns, text);
        return;
    }

    char *list = numlist_format(ranks, (size_t)count);
    error_format(text, "collectives: in %s for %.3g s, waiting for rank%s %.400s",
                 op_describe(op).text, (double)waited_ns / (double)NS_PER_SECOND, plural(count),
                 list ? list : "?");
    if (op->call.kind == CALL_INIT)
        error_format_line(text, "all ranks need the same id, host and network namespace");
    else
        error_format_line(
            text, "under cclrun, `cclrun --status --stacks` shows where the late ranks are");
    free(list);
}

static void to_world_ranks(const struct onecclComm *comm, int *ranks, int count)
{
    for (int i = 0; i < count; i++)
        ranks[i] = peer_state_world_rank(comm, ranks[i]);
}

static void time_out(struct op *op, int *ranks, int64_t waited_ns)
{
    bool awaits_ranks = op->await.awaited != AWAIT_DEVICE;
    bool is_collective = !op_traits(op)->is_p2p && op->call.kind != CALL_INIT;
    int count =
        (awaits_ranks && is_collective ? late_ranks_find(op, ranks) : 0) ?: list_missing(op, ranks);
    struct numlist_text late = {0};
    struct error text;

    struct numlist_text of_comm = numlist_abridge(ranks, (size_t)count);
    describe(op, ranks, count, waited_ns, &text);
    error_format_prefix(&text, op->is_expired ? "timeout" : "CCL_TIMEOUT");
    to_world_ranks(op->comm, ranks, count);
    qsort(ranks, (size_t)count, sizeof *ranks, compare_ints);
    if (awaits_ranks && ranks[0] >= 0)
        late = numlist_abridge(ranks, (size_t)count);
    if (*late.text && strcmp(late.text, of_comm.text) != 0)
        error_format_line(
            &text, "those are the communicator's numbers; in the job, it waited for rank%s %s",
            plural(count), late.text);
    failure_declare_timeout(op->comm, late, &text);
}

void watchdog_expire_queued(const struct op *op, const struct op *blocker)
{
    struct error text;

    error_format(&text,
                 "timeout: streams: %s has not begun, and waits for %s on another communicator",
                 op_describe(op).text, op_describe(blocker).text);
    failure_declare_timeout(op->comm, (struct numlist_text){0}, &text);
}

/* NULL unless it is a send or a receive that waits for its peer. */
static struct peer_stall *find_peer_stall(const struct op *op)
{
    return op_traits(op)->is_p2p && op->await.awaited != AWAIT_DEVICE
               ? watchdog_peer_stall(op->comm, op->call.root)
               : NULL;
}

static enum timeout_action check_time(struct op *op, int64_t now_ns, int64_t *waited_ns)
{
    struct peer_stall *peer = find_peer_stall(op);
    int64_t start_ns = op->stall.suspended_ns ?: op->stall.since_ns;

    if (peer) {
        start_ns = MAX(start_ns, peer->progress_ns);
        op->stall.has_warned = peer->warned_ns > start_ns;
    }
    *waited_ns = now_ns - start_ns;

    enum timeout_action action =
        timeout_check(op->comm->settings.timeout, *waited_ns, &op->stall.has_warned);
    if (peer && action == TIMEOUT_WARN)
        peer->warned_ns = now_ns;
    return action;
}

static void report(struct op *op, int64_t now_ns)
{
    int *ranks = malloc((size_t)op->comm->size * sizeof *ranks);
    int64_t waited_ns;
    struct error text;

    if (!ranks)
        return;

    enum timeout_action action = check_time(op, now_ns, &waited_ns);
    int count = list_missing(op, ranks);
    if (action == TIMEOUT_WARN) {
        describe(op, ranks, count, waited_ns, &text);
        error_locate(&text, op->comm->rank);
        log_write(LOG_WARN, "%s", text.text);
    }
    to_world_ranks(op->comm, ranks, count);
    status_block(&op->comm->status, op_signature(op), op->sequence, op->stall.since_ns, ranks,
                 count);
    op->stall.is_published = true;
    if (action == TIMEOUT_FAIL || op->is_expired)
        time_out(op, ranks, waited_ns);
    free(ranks);
}

/* A job that hangs is killed, and its trace is then wanted most. */
static void save_trace(struct op *op, int64_t waited_ns)
{
    if (waited_ns >= NS_PER_SECOND && !op->stall.is_traced) {
        op->stall.is_traced = true;
        trace_stall(op);
    }
    trace_flush();
}

/* The first that is missing is always tested, so a wait for one rank relies on no earlier test. */
static int find_lost_peer(const struct op *op, int64_t now_ns)
{
    for (int local_rank = op->await.next; local_rank < op->await.end; local_rank++)
        if (sync_is_missing(op, local_rank) &&
            (local_rank == op->await.next ? peer_state_is_gone(op->comm, local_rank)
                                          : peer_state_was_gone(op->comm, local_rank, now_ns)))
            return local_rank;
    return -1;
}

/* The ranks that have given the attempt up may never attach. */
static bool is_cancelled(struct onecclComm *comm)
{
    if (!comm->origin.is_cancelled || !comm->origin.is_cancelled(comm->origin.context))
        return false;
    failure_declare(comm, onecclError, &(struct error){"bootstrap: the shrink has begun again"});
    return true;
}

int64_t watchdog_check(struct op *op, int64_t now_ns)
{
    struct stall *stall = &op->stall;
    struct peer_stall *peer = find_peer_stall(op);

    if (peer && peer->has_progressed)
        *peer = (struct peer_stall){.progress_ns = now_ns};
    if (!stall->since_ns)
        *stall = (struct stall){
            stall->suspended_ns, now_ns, now_ns + TIMEOUT_FIRST_CHECK_NS, .suspect = -1,
            .news = op->comm->host_map ? detector_change_count(op->comm->host_map->detector) : 0};
    if (failure_poll(op->comm, !op_traits(op)->is_p2p))
        return 0;
    /* It may have done its part just before it ended, so the call has been polled once more. */
    if (stall->suspect >= 0 && sync_is_missing(op, stall->suspect)) {
        failure_declare_gone(op->comm, stall->suspect, op_describe(op).text);
        return 0;
    }
    if (watches_other_hosts(op) && peer_watch_inspect(op, now_ns, now_ns >= stall->check_ns))
        return 0;
    if (now_ns < stall->check_ns)
        return stall->check_ns - now_ns;

    stall->check_ns = now_ns + TIMEOUT_CHECK_NS;
    if (is_cancelled(op->comm) || sync_inspect(op))
        return 0;
    stall->suspect = find_lost_peer(op, now_ns);
    if (stall->suspect >= 0)
        return 0;
    unexpected_accept_all(stall->since_ns, now_ns);
    if (op->comm->settings.traces)
        save_trace(op, now_ns - stall->since_ns);
    report(op, now_ns);
    return comm_state(op->comm) == onecclSuccess ? TIMEOUT_CHECK_NS : 0;
}
