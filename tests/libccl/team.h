/* Ranks as threads or children of the test's process. */
#ifndef TESTS_LIBCCL_TEAM_H
#define TESTS_LIBCCL_TEAM_H

#include <ccl.h>
#include <stdatomic.h>

#include "support/suite.h"

/* Runs `body` in `count` threads, and waits for them all. */
void threads_run(int count, void (*body)(int index, void *context), void *context);

/* From now on rank r of a new communicator acts as if it were on the host `hosts[r]`, as in "aab",
 * and reaches the others over loopback. NULL is one host. Returns the number of ranks. */
int team_spread(const char *hosts);

/* onecclCommInitRank() on the rank's host. */
onecclResult_t team_join(onecclComm_t *comm, int size, onecclUniqueId id, int rank);

/* Runs `body` on each rank of a new communicator, which each destroys when its body returns. */
void team_run(int size, void (*body)(onecclComm_t comm, int rank, void *context), void *context);

/* Runs `body` in `count` processes, and waits for them all. Returns how many SIGKILL ended; any
 * other end than returning fails the test. */
int processes_run(int count, void (*body)(int index, void *context), void *context);

/* As team_run(), with a process for each rank. */
void team_run_apart(int size, void (*body)(onecclComm_t comm, int rank, void *context),
                    void *context);

/* Gives a communicator of one host the combining tree of ranks that are bound to these domains, as
 * in "abab-", where '-' is an unbound rank. All ranks must do so before their first call. */
void team_plan_tree(onecclComm_t comm, const char *domains);

int size_of(onecclComm_t comm);
int rank_in(onecclComm_t comm);

/* Polls until another thread has brought `counter` to `target`. */
void await_count(const atomic_int *counter, int target);

/* Numbers that differ with their place and with `tag`. The caller frees them. */
int *pattern_create(size_t count, int tag);

/* Fails the test unless `values` holds that pattern. */
void pattern_expect(const int *values, size_t count, int tag);

/* Unlike Check's assertions, these cost nothing when they hold. */
#define expect_result(call, expected)                                                 \
    do {                                                                              \
        onecclResult_t result_ = (call);                                              \
        if (result_ != (expected))                                                    \
            ck_abort_msg("%s gave %d: %s", #call, result_, onecclGetLastError(NULL)); \
    } while (0)
#define expect_success(call) expect_result(call, onecclSuccess)
#define expect_failure(call, expected, words)             \
    do {                                                  \
        expect_result(call, expected);                    \
        assert_contains(onecclGetLastError(NULL), words); \
    } while (0)
#define expect_refusal(call, words) expect_failure(call, onecclInvalidArgument, words)

#endif
