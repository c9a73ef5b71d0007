/* CCLTEST_ZE_FAULT=KIND[,at=STEP][,device=CARD][,rank=RANK][,after=COUNT] */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/array.h"
#include "level_zero/driver.h"

enum effect {
    FAIL,
    CRASH,
    HANG,
    STALL
};

static const struct fault_kind {
    const char *name;
    enum step usual_step;
    enum effect effect;
    ze_result_t result;
    bool is_left_out_of_status;
} KINDS[] = {
    {"no-driver", AT_INIT, FAIL, ZE_RESULT_ERROR_UNINITIALIZED},
    {"permission", AT_ALLOCATE, FAIL, ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS},
    {"allocation", AT_ALLOCATE, FAIL, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY},
    {"pinned", AT_PINNED, FAIL, ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY},
    {"lost", AT_COPY, FAIL, ZE_RESULT_ERROR_DEVICE_LOST},
    {"lost-old-driver", AT_COPY, FAIL, ZE_RESULT_ERROR_DEVICE_LOST, true},
    {"crash", AT_COPY, CRASH},
    {"hang", AT_COPY, HANG},
    {"stall", AT_COPY, STALL},
};
static const char *const STEPS[] = {"init", "allocate", "pinned", "copy"};

static struct {
    const struct fault_kind *kind;
    enum step step;
    long card, rank, after;
} fault = {.card = -1, .rank = -1};
static atomic_long steps_taken;

static long number(const char *text)
{
    char *end;
    long value = strtol(text, &end, 10);

    demand(end != text && !*end && value >= 0, "a fault's numbers are numbers");
    return value;
}

static void read_option(char *value)
{
    const char *name = strsep(&value, "=");

    demand(value, "a fault's option has a value");
    if (strcmp(name, "at") == 0) {
        for (fault.step = AT_INIT; strcmp(STEPS[fault.step], value) != 0; fault.step++)
            demand(fault.step < AT_COPY, "a fault's step is known");
    } else if (strcmp(name, "device") == 0) {
        fault.card = number(value);
    } else if (strcmp(name, "rank") == 0) {
        fault.rank = number(value);
    } else {
        demand(strcmp(name, "after") == 0, "a fault's option is known");
        fault.after = number(value);
    }
}

static void read_fault(void)
{
    const char *text = getenv("CCLTEST_ZE_FAULT");
    const char *rank = getenv("RANK");

    if (!text || !*text)
        return;

    char *rest = strdupa(text);
    const char *name = strsep(&rest, ",");
    for (fault.kind = KINDS; strcmp(fault.kind->name, name) != 0; fault.kind++)
        demand(fault.kind + 1 < KINDS + ARRAY_LENGTH(KINDS), "a fault's kind is known");
    fault.step = fault.kind->usual_step;
    while (rest)
        read_option(strsep(&rest, ","));
    if (fault.rank >= 0 && (!rank || number(rank) != fault.rank))
        fault.kind = NULL;
}

static bool concerns(int card)
{
    return fault.kind && (fault.card < 0 || fault.card == card);
}

static bool has_triggered(int card)
{
    return concerns(card) && steps_taken > fault.after;
}

bool is_lost(int card)
{
    return has_triggered(card) && fault.kind->result == ZE_RESULT_ERROR_DEVICE_LOST;
}

bool shows_in_status(int card)
{
    return is_lost(card) && !fault.kind->is_left_out_of_status;
}

bool is_stalled(int card)
{
    return has_triggered(card) && fault.kind->effect == STALL;
}

/* By SIGSEGV itself, whatever handler a sanitizer has, and without a core file. */
static void crash(void)
{
    sigset_t all;

    prctl(PR_SET_DUMPABLE, 0);
    signal(SIGSEGV, SIG_DFL);
    sigfillset(&all);
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);
    raise(SIGSEGV);
}

ze_result_t fault_at(enum step step, int card)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, read_fault);
    if (card >= 0 && is_lost(card))
        return step == AT_COPY ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_DEVICE_LOST;
    if (!concerns(card) || step != fault.step || steps_taken++ < fault.after)
        return ZE_RESULT_SUCCESS;
    if (fault.kind->effect == CRASH)
        crash();
    while (fault.kind->effect == HANG)
        pause();
    /* A lost device takes copies, since to submit one need not enter the kernel. */
    return step == AT_COPY && is_lost(card) ? ZE_RESULT_SUCCESS : fault.kind->result;
}
