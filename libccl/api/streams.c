/* Streams. */
#include <ccl.h>
#include <inttypes.h>
#include <stdlib.h>

#include "api/group.h"
#include "api/result.h"
#include "api/submit.h"
#include "stream/engine.h"

static onecclResult_t create(const char *function, cclStream_t *stream, unsigned flags)
{
    if (!stream)
        return result_bad_argument(NULL, function, "stream is NULL");
    if (flags & ~CCL_STREAM_LAZY)
        return result_bad_argument(NULL, function, "%#x are not flags of a stream", flags);
    *stream = malloc(sizeof **stream);
    if (!*stream)
        return result_no_memory(NULL);
    engine_add_stream(*stream, flags & CCL_STREAM_LAZY);
    return onecclSuccess;
}

onecclResult_t cclStreamCreate(cclStream_t *stream)
{
    return create(__func__, stream, 0);
}

onecclResult_t cclStreamCreateWithFlags(cclStream_t *stream, unsigned flags)
{
    return create(__func__, stream, flags);
}

onecclResult_t cclStreamRecord(cclStream_t stream, uint64_t *ticket)
{
    if (submit_check_stream(__func__, NULL, stream) != onecclSuccess)
        return onecclInvalidArgument;
    if (!ticket)
        return result_bad_argument(NULL, __func__, "ticket is NULL");
    *ticket = engine_last_ticket(stream);
    return onecclSuccess;
}

onecclResult_t cclStreamWait(cclStream_t stream, uint64_t ticket, int timeout_ms)
{
    struct error error;

    if (submit_check_stream(__func__, NULL, stream) != onecclSuccess)
        return onecclInvalidArgument;
    if (timeout_ms < -1)
        return result_bad_argument(NULL, __func__, "timeout_ms is %d; -1 means none", timeout_ms);
    if (ticket == CCL_TICKET_ALL)
        ticket = engine_last_ticket(stream);
    else if (ticket > engine_last_ticket(stream))
        return result_bad_argument(NULL, __func__, "%" PRIu64 " is not a ticket of this stream",
                                   ticket);

    onecclResult_t result = engine_wait(stream, ticket, timeout_ms, false, &error);
    return result == onecclInProgress ? result : result_pass_on(result, &error);
}

onecclResult_t cclStreamSynchronize(cclStream_t stream)
{
    struct error error;

    if (submit_check_stream(__func__, NULL, stream) != onecclSuccess)
        return onecclInvalidArgument;
    return result_pass_on(engine_wait(stream, engine_last_ticket(stream), -1, true, &error),
                          &error);
}

onecclResult_t cclStreamDestroy(cclStream_t stream)
{
    struct error error;

    if (submit_check_stream(__func__, NULL, stream) != onecclSuccess)
        return onecclInvalidArgument;
    if (group_is_open())
        return result_not_in_group(NULL, __func__);

    onecclResult_t result = engine_wait(stream, UINT64_MAX, -1, true, &error);
    engine_remove_stream(stream);
    free(stream);
    return result_pass_on(result, &error);
}
