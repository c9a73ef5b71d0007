/* Ranks as threads of the test's process. */
#ifndef TESTS_LIBCCL_TEAM_H
#define TESTS_LIBCCL_TEAM_H

#include <ccl.h>

#include "support/suite.h"

/* Runs `body` in `count` threads, and waits for them all. */
void threads_run(int count, void (*body)(int index, void *context), void *context);

/* Runs `body` on each rank of a new communicator, which each destroys when its body returns. */
void team_run(int size, void (*body)(onecclComm_t comm, int rank, void *context), void *context);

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

#endif
