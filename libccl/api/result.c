#include "api/result.h"

#include <ccl.h>

#include "base/array.h"
#include "base/log.h"

static _Thread_local struct error last_error;

onecclResult_t result_report(const struct onecclComm *comm, onecclResult_t result,
                             const struct error *cause)
{
    last_error = *cause;
    error_locate(&last_error, comm ? comm->rank : -1);
    log_write(LOG_ERROR, "%s", last_error.text);
    return result;
}

void result_report_argument(const struct onecclComm *comm, const char *function, const char *format,
                            ...)
{
    struct error cause;
    va_list arguments;

    va_start(arguments, format);
    error_vformat(&cause, format, arguments);
    va_end(arguments);
    error_format_prefix(&cause, "api: %s", function);
    result_report(comm, onecclInvalidArgument, &cause);
}

onecclResult_t result_no_memory(const struct onecclComm *comm)
{
    return result_report(comm, onecclAllocFailureCPU, &(struct error){"out of memory"});
}

onecclResult_t result_not_in_group(const struct onecclComm *comm, const char *function)
{
    struct error cause;

    error_format(&cause, "api: %s cannot be called before the open group has ended", function);
    return result_report(comm, onecclInvalidUsage, &cause);
}

onecclResult_t result_pass_on(onecclResult_t result, const struct error *error)
{
    if (result != onecclSuccess)
        last_error = *error;
    return result;
}

onecclResult_t result_of_failed(const struct onecclComm *comm)
{
    onecclResult_t state = comm_state(comm);

    last_error = comm->error;
    return state;
}

const char *onecclGetLastError(onecclComm_t comm)
{
    return comm && comm_state(comm) != onecclSuccess ? comm->error.text : last_error.text;
}

const char *onecclGetErrorString(onecclResult_t result)
{
    static const char *const meanings[] = {
        [onecclSuccess] = "success",
        [onecclError] = "the communicator has failed",
        [onecclSystemError] = "the system or the launcher refused a request",
        [onecclInternalError] = "internal error",
        [onecclInvalidArgument] = "invalid argument",
        [onecclInvalidUsage] = "invalid usage",
        [onecclInProgress] = "still in progress",
        [onecclFailureGPU] = "failure on the GPU",
        [onecclFailureCPU] = "failure on the CPU",
        [onecclAllocFailureCPU] = "out of host memory",
        [onecclAllocFailureGPU] = "out of GPU memory",
        [onecclPluginException] = "failure in a plugin",
        [onecclNotImplemented] = "not implemented",
    };

    return (size_t)result < ARRAY_LENGTH(meanings) ? meanings[result] : "unknown result";
}
