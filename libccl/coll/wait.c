#include "coll/wait.h"

#include <sched.h>

#include "base/clock.h"
#include "coll/failure.h"
#include "coll/liveness.h"
#include "coll/post.h"

enum {
    POLLS_PER_CLOCK_READ = 64
};

/* Spinning covers the usual skew between ranks. Yielding lasts until the time that a sleeper
 * takes to wake no longer matters beside the time already spent. */
static const int64_t SPIN_NS = 20 * NS_PER_US;
static const int64_t YIELD_NS = 2 * NS_PER_MS;
static const int64_t FIRST_NAP_NS = NS_PER_MS; /* short, for the reason in shm/bell.h */
static const int64_t NAP_NS = 100 * NS_PER_MS;

/* One stretch without progress. */
struct wait {
    unsigned polls;
    int64_t since; /* 0 until the clock is first read */
    struct bell *bell;
    uint32_t armed;
    int64_t nap_ns;
};

static inline void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    __asm__ volatile("isb");
#endif
}

/* A rank may do its part and end between the two looks, so it is asked for again. */
static void look_for_lost_peers(const struct op *op)
{
    for (int rank = op->await.next; rank < op->await.end; rank++) {
        if (post_is_missing(op, rank) && liveness_is_gone(op->comm, rank) &&
            post_is_missing(op, rank)) {
            failure_declare_lost(op->comm, rank,
                                 signature_describe(op_signature(op), op->sequence).text);
            return;
        }
    }
}

/* After arming a bell it only returns, so that the caller polls once more before we sleep. */
static void nap(struct wait *wait, const struct op *op)
{
    struct bell *bell = &segment_seat(&op->comm->segment, op->await.next)->progress;
    uint32_t armed = bell_arm(bell);

    if (bell != wait->bell || armed != wait->armed) {
        wait->bell = bell;
        wait->armed = armed;
        wait->nap_ns = FIRST_NAP_NS;
        return;
    }
    if (wait->nap_ns == NAP_NS)
        look_for_lost_peers(op);
    if (comm_state(op->comm) == onecclSuccess)
        bell_sleep(bell, armed, wait->nap_ns);
    wait->nap_ns = NAP_NS;
}

/* Lets a little time pass. Returns false once the communicator has failed. */
static bool pause_briefly(struct wait *wait, const struct op *op)
{
    bool may_spin = op->comm->wait_style == WAIT_BY_SPINNING;

    if (may_spin && wait->polls < POLLS_PER_CLOCK_READ) {
        wait->polls++;
        relax();
        return true;
    }

    int64_t now = clock_now_ns();
    if (!wait->since)
        wait->since = now;
    if (may_spin && now - wait->since < SPIN_NS)
        wait->polls = 0;
    else if (op->comm->wait_style != WAIT_BY_SLEEPING && now - wait->since < YIELD_NS)
        sched_yield();
    else
        nap(wait, op);
    return !failure_poll(op->comm);
}

void wait_for(struct op *op)
{
    struct wait wait = {0};

    for (enum progress progress; (progress = op->advance(op)) != OP_ENDED;) {
        if (progress == OP_MOVED)
            wait = (struct wait){0};
        else if (!pause_briefly(&wait, op))
            return;
    }
}
