#include "base/launcher_detect.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/number.h"
#include "base/sysfs.h"

enum {
    VARIABLE_COUNT = 3,
    MAX_ANCESTORS = 32,
    READ_BYTES = 16 << 10,
};

static const char *const VARIABLES[LAUNCHER_NONE][VARIABLE_COUNT + 1] = {
    [LAUNCHER_PMIX] = {"PMIX_NAMESPACE"},
    [LAUNCHER_PMI1] = {"PMI_FD", "PMI_RANK", "PMI_SIZE"},
    [LAUNCHER_TORCHRUN] = {"RANK", "WORLD_SIZE", "MASTER_PORT"},
};

/* The text has a null before and after it, and is empty if the file cannot be read. */
static void read_environ(pid_t pid, struct buffer *text)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/environ", pid);
    buffer_consume(text, text->bytes);
    buffer_append(text, "", 1);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (char *room; fd >= 0 && (room = buffer_reserve(text, READ_BYTES));) {
        ssize_t bytes = TEMP_FAILURE_RETRY(read(fd, room, READ_BYTES));

        if (bytes <= 0)
            break;
        text->bytes += (size_t)bytes;
    }
    if (fd >= 0)
        close(fd);
    if (buffer_append(text, "", 1) < 0)
        text->bytes = 0;
}

static pid_t parent_of(pid_t pid)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return (pid_t)sysfs_read_number(path, "PPid:");
}

static bool has_our_variables(const struct buffer *environment, enum launcher launcher)
{
    for (const char *const *name = VARIABLES[launcher]; *name; name++) {
        char entry[512] = "";
        int length = snprintf(entry + 1, sizeof entry - 1, "%s=%.400s", *name, getenv(*name));

        if (!environment->bytes ||
            !memmem(environment->data, environment->bytes, entry, (size_t)length + 2))
            return false;
    }
    return true;
}

/* How many ancestors have each launcher's variables as we do; INT_MAX where we lack them. */
static void count_ancestors(int depths[LAUNCHER_NONE])
{
    struct buffer text = {0};
    int candidates = 0;
    pid_t pid = getppid();

    for (int launcher = 0; launcher < LAUNCHER_NONE; launcher++) {
        depths[launcher] = 0;
        for (const char *const *name = VARIABLES[launcher]; *name; name++)
            depths[launcher] = getenv(*name) ? depths[launcher] : INT_MAX;
        candidates += depths[launcher] == 0;
    }
    for (int depth = 0; candidates > 1 && pid > 0 && depth < MAX_ANCESTORS; depth++) {
        read_environ(pid, &text);
        candidates = 0;
        for (int launcher = 0; launcher < LAUNCHER_NONE; launcher++) {
            if (depths[launcher] == depth && has_our_variables(&text, launcher)) {
                depths[launcher]++;
                candidates++;
            }
        }
        pid = candidates > 1 ? parent_of(pid) : 0;
    }
    buffer_free(&text);
}

static bool differs(const char *name, const char *size)
{
    return size && strcmp(getenv(name) ?: "", size) != 0;
}

/* cclrun sets the variables of all three, and a script under srun or mpirun often sets torchrun's.
 * Those describe the same job, which is better asked through PMIx or PMI. */
enum launcher launcher_find(void)
{
    const char *size = getenv("OMPI_COMM_WORLD_SIZE") ?: getenv("SLURM_STEP_NUM_TASKS");
    enum launcher found = LAUNCHER_PMIX;
    int depths[LAUNCHER_NONE];

    count_ancestors(depths);
    if (depths[LAUNCHER_PMI1] < depths[found] ||
        (depths[LAUNCHER_PMI1] == depths[found] && differs("PMI_SIZE", size))) {
        found = LAUNCHER_PMI1;
        size = getenv("PMI_SIZE");
    }
    if (depths[found] == INT_MAX)
        return depths[LAUNCHER_TORCHRUN] == INT_MAX ? LAUNCHER_NONE : LAUNCHER_TORCHRUN;
    if (depths[LAUNCHER_TORCHRUN] < depths[found] && getenv("TORCHELASTIC_MAX_RESTARTS"))
        return LAUNCHER_TORCHRUN;
    if (depths[LAUNCHER_TORCHRUN] <= depths[found] && differs("WORLD_SIZE", size))
        return LAUNCHER_TORCHRUN;
    return found;
}

long launcher_job_size(const char **variable)
{
    static const char *const size_variables[] = {"WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE",
                                                 "SLURM_STEP_NUM_TASKS"};
    long most = 0;

    for (size_t i = 0; i < ARRAY_LENGTH(size_variables); i++) {
        const char *text = getenv(size_variables[i]);
        struct error ignored;
        long size;

        if (!text || number_parse(text, 2, INT_MAX, &size, &ignored) < 0 || size <= most)
            continue;
        most = size;
        if (variable)
            *variable = size_variables[i];
    }
    return most;
}

int launcher_refuse_unknown(struct error *error)
{
    const char *variable;
    long size = launcher_job_size(&variable);

    if (size == 0)
        return 0;
    return error_set(error,
                     "%s says that the job has %ld ranks, but the launcher offers no way "
                     "to reach them\n"
                     "start the program with cclrun, or with srun --mpi=pmix",
                     variable, size);
}
