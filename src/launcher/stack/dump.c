#include "launcher/stack/dump.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/array.h"
#include "base/child.h"
#include "base/clock.h"
#include "launcher/os/proc_stat.h"
#include "launcher/stack/native_frames.h"
#include "launcher/stack/python_frames.h"
#include "runtime/env/environment.h"

enum {
    BATCH = 8, /* gdb may take hundreds of MiB for each */
    STACK_BYTES = 16 << 10,
    NATIVE_FRAMES = 32,
    NATIVE_FRAMES_BESIDE_PYTHON = 8, /* the rest are the interpreter's */
};

struct target {
    int rank;
    pid_t pid, attached_pid;
    pid_t program;
    bool was_stopped;
    char lines[STACK_BYTES];
};

static pid_t find_busiest_child(pid_t parent)
{
    DIR *processes = opendir("/proc");
    struct process busiest = {0}, process;

    for (pid_t pid; processes && (pid = process_next(processes));)
        if (process_read(pid, &process) && process.parent == parent &&
            (!busiest.pid || process.cpu_ticks > busiest.cpu_ticks))
            busiest = process;
    if (processes)
        closedir(processes);
    return busiest.pid;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    struct process process;

    while (pid > 1 && pid != ancestor && process_read(pid, &process))
        pid = process.parent;
    return pid == ancestor;
}

/* A rank may be a script. In a container, the pid that libccl records is of another namespace. */
static pid_t find_program(const struct target *target)
{
    static const char *const WRAPPERS[] = {"sh",   "bash", "dash", "ksh",     "zsh", "csh",
                                           "tcsh", "fish", "time", "timeout", NULL};
    char path[32], program[PATH_MAX];

    if (descends_from(target->attached_pid, target->pid))
        return target->attached_pid;
    for (pid_t pid = target->pid, child;; pid = child) {
        snprintf(path, sizeof path, "/proc/%d/exe", pid);
        if (!realpath(path, program) || !environment_matches(WRAPPERS, basename(program)) ||
            !(child = find_busiest_child(pid)))
            return pid;
    }
}

/* What it has written counts even if it is cut off. */
static int take_stack(const void *argument, void *result, struct error *error)
{
    pid_t pid = ((const struct target *)argument)->program;
    FILE *stream = fmemopen(result, STACK_BYTES - 1, "w");

    if (!stream)
        return error_no_memory(error);
    setvbuf(stream, NULL, _IONBF, 0);

    bool is_python = python_frames_print(pid, stream);
    if (is_python)
        fputs("native frames:\n", stream);
    native_frames_print(pid, is_python ? NATIVE_FRAMES_BESIDE_PYTHON : NATIVE_FRAMES,
                        is_python ? "  " : "", stream);
    fclose(stream);
    return 0;
}

static void run_batch(char *const *arguments, int count, double seconds)
{
    static struct target targets[BATCH];
    struct child children[BATCH];
    struct error error;

    for (int i = 0; i < count; i++) {
        struct target *target = memset(&targets[i], 0, sizeof *targets);
        char *next = arguments[i];

        target->rank = (int)strtol(next, &next, 10);
        target->pid = (pid_t)strtol(next + (*next == ':'), &next, 10);
        target->attached_pid = (pid_t)strtol(next + (*next == ':'), NULL, 10);
        target->program = find_program(target);
        target->was_stopped = process_state(target->program) == PROCESS_STOPPED;
        child_start(&children[i], &(struct child_task){"the debugger", take_stack, target,
                                                       target->lines, STACK_BYTES, seconds});
    }
    for (int i = 0; i < count; i++) {
        bool has_failed = child_finish(&children[i], &error) != CHILD_SUCCEEDED;

        /* Attaching sends SIGSTOP, which stays pending in a process that cannot be interrupted. */
        if (has_failed && !targets[i].was_stopped)
            kill(targets[i].program, SIGCONT);
        printf("%d\n%s%s%c", targets[i].rank, targets[i].lines, has_failed ? error.text : "", '\0');
        fflush(stdout);
    }
}

void stack_dump_run(char *const *arguments)
{
    int64_t deadline_ns = clock_now_ns() + (STACK_DUMP_SECONDS - 1) * NS_PER_SECOND;
    sigset_t none;

    prctl(PR_SET_NAME, "cclrun-stacks");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    unsetenv("DEBUGINFOD_URLS"); /* a download would use up the time */
    while (*arguments) {
        int64_t seconds = (deadline_ns - clock_now_ns()) / NS_PER_SECOND;
        int count = 0;

        if (seconds < 2)
            return;
        while (count < BATCH && arguments[count])
            count++;
        run_batch(arguments, count, (double)seconds);
        arguments += count;
    }
}
