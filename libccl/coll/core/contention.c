#include "coll/core/contention.h"

#include <sched.h>
#include <sys/resource.h>

#include "base/array.h"

enum {
    YIELDS_PER_SAMPLE = 32,
    /* A yield need not switch even when another thread is ready, nor need a long run of them. */
    SWITCHES_IF_SHARED = YIELDS_PER_SAMPLE / 4,
    SAMPLES_TO_FORGET = 16,
    PERIOD_GROWTH = 4,
    /* After this many times a lost yield's length in prompt ones, it was a single event. */
    PROMPT_RATIO = 4,
};

/* The longest keeps the cost of a lost slice of 4 ms in each period under 2%. */
static const int64_t MIN_PERIOD_NS = NS_PER_MS;
static const int64_t MAX_PERIOD_NS = 256 * NS_PER_MS;

static void sample_switches(struct contention *contention)
{
    struct rusage usage;

    if (getrusage(RUSAGE_THREAD, &usage) < 0)
        return;
    if (usage.ru_nivcsw - contention->switch_count >= SWITCHES_IF_SHARED)
        contention->shared_samples = SAMPLES_TO_FORGET;
    else if (contention->shared_samples > 0)
        contention->shared_samples--;
    contention->switch_count = usage.ru_nivcsw;
}

/* Periods end at multiples of their length, so that the ranks of a host lose their slices at the
 * same time, and not one after another. */
void contention_record_yield(struct contention *contention, int64_t start_ns, int64_t end_ns,
                             bool is_lost)
{
    if (++contention->yield_count % YIELDS_PER_SAMPLE == 0)
        sample_switches(contention);
    if (!is_lost) {
        contention->prompt_ns += MIN(end_ns - start_ns, CONTENTION_SLICE_NS);
        return;
    }
    if (contention->prompt_ns > PROMPT_RATIO * (end_ns - start_ns))
        contention->period_ns = 0;

    int64_t period_ns =
        MAX(MIN(PERIOD_GROWTH * contention->period_ns, MAX_PERIOD_NS), MIN_PERIOD_NS);
    contention->period_ns = period_ns;
    contention->until_ns = roundup(end_ns + period_ns / 2, period_ns);
    contention->prompt_ns = 0;
}

struct contention *contention_of_thread(void)
{
    static _Thread_local struct contention contention;

    return &contention;
}

bool contention_yield(void)
{
    struct contention *contention = contention_of_thread();
    int64_t start_ns = clock_now_ns();

    if (contention_is_high(contention, start_ns))
        return false;
    sched_yield();

    int64_t end_ns = clock_now_ns();
    contention_record_yield(contention, start_ns, end_ns, end_ns - start_ns > CONTENTION_SLICE_NS);
    return true;
}
