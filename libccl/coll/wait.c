#include "coll/wait.h"

#include <sched.h>

#include "base/array.h"
#include "base/clock.h"
#include "coll/core/contention.h"
#include "coll/core/sync.h"
#include "coll/dispatch.h"
#include "coll/intra/p2p.h"
#include "coll/unexpected.h"
#include "coll/watchdog.h"
#include "reduce/arch.h"

enum {
    POLLS_PER_CLOCK_READ = 64,
    FABRIC_POLL_WEIGHT = 16, /* a poll of the fabric may be a system call */
};

/* Spinning covers the usual skew between ranks. Yielding lasts until the time that a sleeper
 * takes to wake no longer matters beside the time already spent. */
static const int64_t SPIN_NS = 20 * NS_PER_US;
static const int64_t YIELD_NS = 2 * NS_PER_MS;
static const int64_t FIRST_SLEEP_NS = NS_PER_MS; /* short, for the reason in shm/futex.h */
/* Longer than a tick of the scheduler, so that the kernel need not set the timer's hardware. */
static const int64_t FABRIC_SLEEP_NS = 5 * NS_PER_MS;
/* A device signals no futex, so sleep is time lost: it lasts this fraction of the wait so far. */
static const int64_t DEVICE_SLEEP_DIVISOR = 64;

static void publish_idle(const struct onecclComm *comm, int64_t since_ns)
{
    struct control_block *own = comm_own_control(comm);

    atomic_store_explicit(&own->idle_since_ns, since_ns, memory_order_relaxed);
    if (since_ns)
        atomic_store_explicit(&own->os_cpu, sched_getcpu(), memory_order_relaxed);
}

/* Whether a rank that the call needs may have had this CPU for the last time slice. Sleeping would
 * not have been faster then. */
static bool has_peer_run(const struct op *op, int64_t now_ns)
{
    const struct onecclComm *comm = op->comm;
    int os_cpu = sched_getcpu();

    for (int local_rank = 0; local_rank < comm->local_size; local_rank++) {
        const struct control_block *theirs = segment_control(&comm->segment, local_rank);
        int64_t idle_since_ns = atomic_load_explicit(&theirs->idle_since_ns, memory_order_relaxed);
        bool is_needed = !op_traits(op)->is_p2p || local_rank == op->await.next;

        if (local_rank != comm->local_rank && is_needed && theirs->os_cpu == os_cpu &&
            (!idle_since_ns || now_ns - idle_since_ns < CONTENTION_SLICE_NS))
            return true;
    }
    return false;
}

static void yield(const struct op *op, struct contention *contention, int64_t start_ns)
{
    publish_idle(op->comm, start_ns);
    sched_yield();

    int64_t end_ns = clock_now_ns();
    contention_record_yield(contention, start_ns, end_ns,
                            end_ns - start_ns > CONTENTION_SLICE_NS && !has_peer_run(op, end_ns));
    publish_idle(op->comm, 0);
}

static void arm_futexes(const struct op *blocked, struct futex *own, struct futex_set *futexes)
{
    futex_set_clear(futexes);
    if (own)
        futex_set_add(futexes, own);
    for (const struct op *op = blocked; op; op = op->next_blocked) {
        const struct onecclComm *comm = op->comm;

        if (comm->host_map)
            futex_set_add(futexes, &comm->host_map->futex);
        if (op_traits(op)->is_p2p || comm->host_map)
            futex_set_add(futexes, &comm_own_control(comm)->p2p_futex);
        if (op->await.awaited != AWAIT_MESSAGE && op->await.awaited != AWAIT_FABRIC)
            futex_set_add(futexes, sync_futex(op));
    }
}

static bool arm_endpoints(const struct op *blocked)
{
    for (const struct op *op = blocked; op; op = op->next_blocked)
        if (op->comm->host_map && !endpoint_arm_wait(op->comm->host_map->endpoint))
            return false;
    return true;
}

/* After arming a futex anew it only returns, so that the caller polls once more before we sleep. */
static void sleep_on_futexes(struct wait *wait, const struct op *blocked, struct futex *own,
                             int64_t longest_ns)
{
    struct futex_set futexes;

    arm_futexes(blocked, own, &futexes);
    if (!futex_set_equal(&futexes, &wait->futexes)) {
        wait->futexes = futexes;
        wait->has_slept = false;
        return;
    }
    if (!arm_endpoints(blocked))
        return;
    publish_idle(blocked->comm, clock_now_ns());
    futex_set_sleep(&futexes, wait->has_slept ? longest_ns : MIN(longest_ns, FIRST_SLEEP_NS));
    publish_idle(blocked->comm, 0);
    wait->has_slept = true;
}

/* Sleeping on the provider saves waking the progress thread first, but misses the futexes. So it is
 * only for the start of a blocking call's wait for the fabric. */
static bool sleep_on_fabric(const struct wait *wait, const struct op *blocked, int64_t now_ns,
                            int64_t longest_ns)
{
    if (blocked->next_blocked || blocked->await.awaited != AWAIT_FABRIC || wait->has_drained ||
        now_ns - wait->since_ns >= FABRIC_SLEEP_NS)
        return false;
    publish_idle(blocked->comm, now_ns);

    bool has_slept =
        endpoint_sleep(blocked->comm->host_map->endpoint, MIN(longest_ns, FABRIC_SLEEP_NS));
    publish_idle(blocked->comm, 0);
    return has_slept;
}

static bool may_spin(const struct onecclComm *comm)
{
    return comm->wait_style == WAIT_BY_SPINNING && !comm->skips_spinning;
}

static void pause_by_clock(struct wait *wait, struct op *blocked, struct futex *own,
                           int64_t deadline_ns)
{
    enum wait_style style = blocked->comm->wait_style;
    int64_t now_ns = clock_now_ns();
    int64_t longest_ns = deadline_ns - now_ns;
    struct contention *contention = contention_of_thread();
    bool is_contended = contention_is_high(contention, now_ns);

    if (!wait->since_ns)
        wait->since_ns = now_ns;
    for (struct op *op = blocked; op; op = op->next_blocked) {
        int64_t rest_ns = watchdog_check(op, now_ns);

        longest_ns = MIN(longest_ns, rest_ns);
        if (op->await.awaited == AWAIT_DEVICE) {
            style = style == WAIT_BY_SLEEPING ? WAIT_BY_YIELDING : style;
            longest_ns =
                MIN(longest_ns, MAX(now_ns - wait->since_ns, YIELD_NS) / DEVICE_SLEEP_DIVISOR);
        }
        /* The rank that we wait for may be waiting for room in our receive ring. */
        if ((!op_traits(op)->is_p2p || op->await.awaited == AWAIT_DEVICE) && p2p_drain(op->comm)) {
            wait->since_ns = now_ns;
            wait->has_drained = true;
            longest_ns = 0;
        }
    }
    if (longest_ns <= 0)
        return;

    blocked->comm->skips_spinning = contention_is_shared(contention) && !is_contended;

    bool spins = may_spin(blocked->comm) && now_ns - wait->since_ns < SPIN_NS;
    bool is_awake =
        spins || (style != WAIT_BY_SLEEPING && !is_contended && now_ns - wait->since_ns < YIELD_NS);
    /* Looking at every communicator is slow, so it comes last unless it has paid before. */
    if ((!is_awake || wait->has_had_unexpected) &&
        unexpected_accept_all(blocked->stall.since_ns, now_ns)) {
        wait->has_had_unexpected = true;
        wait->since_ns = now_ns;
        wait->has_slept = false;
    } else if (spins)
        wait->polls = 0;
    else if (is_awake)
        yield(blocked, contention, now_ns);
    else if (own || !is_contended || !sleep_on_fabric(wait, blocked, now_ns, longest_ns))
        sleep_on_futexes(wait, blocked, own, longest_ns);
}

inline void wait_pause(struct wait *wait, struct op *blocked, struct futex *own,
                       int64_t deadline_ns)
{
    if (may_spin(blocked->comm) && wait->polls < POLLS_PER_CLOCK_READ) {
        wait->polls += blocked->await.awaited == AWAIT_FABRIC ? FABRIC_POLL_WEIGHT : 1;
        arch_relax();
    } else {
        pause_by_clock(wait, blocked, own, deadline_ns);
    }
}

void wait_for(struct op *op)
{
    struct wait wait;

    wait_restart(&wait);
    op->next_blocked = NULL;
    while (comm_state(op->comm) == onecclSuccess) {
        enum progress progress = op_advance(op);

        if (progress == OP_ENDED)
            return;
        if (progress == OP_MOVED) {
            wait_restart(&wait);
            watchdog_reset(op);
        } else if (op_traits(op)->is_p2p && op->call.root == op->comm->rank) {
            p2p_refuse_self_deadlock(op);
        } else {
            wait_pause(&wait, op, NULL, INT64_MAX);
        }
    }
}
