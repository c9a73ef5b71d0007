#include "bench/tune_probe.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/settings.h"

static const char BEFORE_NAME[] = ": algorithm ";

/* The call's own failure is in `result`. */
static int run_at_debug_level(const struct row *row, onecclResult_t *result, struct error *error)
{
    const char *variable = SETTINGS[SETTING_LOG_LEVEL].name;
    char *level = strdup(getenv(variable) ?: "");
    int status = level ? setenv(variable, "debug", 1) : -1;

    if (status == 0) {
        onecclResetDebugInit();
        *result = row->collective->run(&row->call);
        status = setenv(variable, level, 1);
        onecclResetDebugInit();
    }
    free(level);
    return status < 0 ? error_no_memory(error) : 0;
}

static int read_name(int log_fd, char name[ALGORITHM_NAME_BYTES], struct error *error)
{
    char text[16 << 10] = "";

    if (pread(log_fd, text, sizeof text - 1, 0) < 0)
        return error_errno(error, "cannot read libccl's log");

    const char *found = strstr(text, BEFORE_NAME);
    if (!found)
        return error_set(error, "libccl's log names no algorithm\n"
                                "--tune needs the libccl that came with this ccl-bench");
    found += strlen(BEFORE_NAME);
    snprintf(name, ALGORITHM_NAME_BYTES, "%.*s", (int)strcspn(found, " \n"), found);
    return 0;
}

static int run_logged(const struct row *row, onecclResult_t *result,
                      char name[ALGORITHM_NAME_BYTES], struct error *error)
{
    int stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    int log_fd = stderr_fd < 0 ? -1 : memfd_create("ccl-bench-log", MFD_CLOEXEC);
    int status;

    if (log_fd < 0 || dup2(log_fd, STDERR_FILENO) < 0) {
        status = error_errno(error, "cannot redirect libccl's log");
    } else {
        status = run_at_debug_level(row, result, error);
        dup2(stderr_fd, STDERR_FILENO);
        if (status == 0 && *result == onecclSuccess)
            status = read_name(log_fd, name, error);
    }
    if (log_fd >= 0)
        close(log_fd);
    if (stderr_fd >= 0)
        close(stderr_fd);
    return status;
}

/* Only rank 0 gives up its stderr, so the others can still warn of a call that is blocked. */
int tune_probe(const struct buffers *buffers, const struct row *row,
               char name[ALGORITHM_NAME_BYTES], struct error *error)
{
    struct row prepared = *row;
    onecclComm_t comm = row->call.world.comm;
    onecclResult_t result = onecclSuccess;

    memset(name, 0, ALGORITHM_NAME_BYTES);
    if (buffers_prepare(buffers, row->collective, false, 0, &prepared.call, error) < 0)
        return -1;
    if (row->call.world.rank != 0)
        result = row->collective->run(&prepared.call);
    else if (run_logged(&prepared, &result, name, error) < 0)
        return -1;
    if (result != onecclSuccess || onecclBroadcast(name, name, ALGORITHM_NAME_BYTES, onecclUint8, 0,
                                                   comm, NULL) != onecclSuccess)
        return error_set(error, "%s of %zu bytes: %s", row->collective->name, row->bytes,
                         onecclGetLastError(comm));
    return 0;
}
