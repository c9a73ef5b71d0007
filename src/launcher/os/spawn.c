#include "launcher/os/spawn.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "runtime/env/exit_status.h"

int spawn_list_inherited_fds(struct numlist *fds, struct error *error)
{
    DIR *directory = opendir("/proc/self/fd");
    struct buffer list = {0};
    int result = 0;

    if (!directory)
        return error_errno(error, "cannot list /proc/self/fd");
    /* The kernel lists them in ascending order. */
    for (struct dirent *entry; result == 0 && (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);

        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 &&
            buffer_append(&list, &fd, sizeof fd) < 0)
            result = error_no_memory(error);
    }
    closedir(directory);
    *fds = (struct numlist){.values = (void *)list.storage, .count = list.bytes / sizeof(int)};
    return result;
}

/* Before Linux 5.9 this does nothing, and close-on-exec is all there is. */
static void close_from(int first, int last)
{
#ifdef SYS_close_range
    if (first <= last)
        syscall(SYS_close_range, first, last, 0);
#else
    (void)first, (void)last;
#endif
}

static void close_all_but(const struct numlist *kept, int also_kept)
{
    int first = STDERR_FILENO + 1;

    for (size_t i = 0; i <= kept->count; i++) {
        int last = i < kept->count ? kept->values[i] - 1 : INT_MAX - 2;

        if (also_kept >= first && also_kept <= last) {
            close_from(first, also_kept - 1);
            first = also_kept + 1;
        }
        close_from(first, last);
        first = last + 2;
    }
}

/* What the child reports, through the memory that it shares with us until it has called exec. */
struct child {
    const struct spawn_request *request;
    cpu_set_t *cpus;
    size_t cpus_bytes;
    cpu_set_t *nodes; /* the kernel takes NUMA nodes in the same form */
    size_t nodes_bytes;
    pid_t parent;
    volatile int pin_errno, memory_errno, setup_errno, exec_errno;
};

static long set_mempolicy_mode(const struct child *child, int mode)
{
    /* The kernel reads one bit fewer than it is told. */
    return syscall(SYS_set_mempolicy, mode, child->nodes, child->nodes_bytes * CHAR_BIT + 1);
}

static long set_memory_policy(const struct child *child)
{
    enum {
        PREFERRED_MANY = 5 /* Linux 5.15; MPOL_PREFERRED takes only the first node */
    };
    const struct spawn_request *request = child->request;

    if (request->memory_policy != MEMORY_PREFERRED)
        return set_mempolicy_mode(child, request->memory_policy == MEMORY_BIND ? MPOL_BIND
                                                                               : MPOL_INTERLEAVE);
    if (request->memory_nodes->count > 1 && set_mempolicy_mode(child, PREFERRED_MANY) == 0)
        return 0;
    return set_mempolicy_mode(child, MPOL_PREFERRED);
}

static int set_up(struct child *child)
{
    const struct spawn_request *request = child->request;
    sigset_t none;

    if (setpgid(0, 0) < 0 || (request->directory && chdir(request->directory) < 0))
        return -1;
    if (request->terminal)
        terminal_set_foreground(request->terminal, getpgrp());
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != child->parent)
        return -1;
    /* Yama would let only the agent itself attach, and not the debugger that it starts. */
    prctl(PR_SET_PTRACER, child->parent);
    for (int fd = 0; fd < 3; fd++)
        if (request->stdio[fd] != fd && dup2(request->stdio[fd], fd) < 0)
            return -1;
    if (request->pmi_fd >= 0 && (dup2(request->pmi_fd, request->pmi_fd_number) < 0 ||
                                 fcntl(request->pmi_fd_number, F_SETFD, 0) < 0))
        return -1;
    close_all_but(request->kept_fds, request->pmi_fd >= 0 ? request->pmi_fd_number : -1);
    if (setrlimit(RLIMIT_NOFILE, &request->open_files) < 0)
        return -1;
    if (sched_setaffinity(0, child->cpus_bytes, child->cpus) < 0)
        child->pin_errno = errno;
    if (child->nodes && set_memory_policy(child) < 0)
        child->memory_errno = errno;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Only system calls are safe here: our other threads run on, in the same memory. */
__attribute__((noreturn, noinline)) static void exec_child(struct child *child)
{
    const struct spawn_request *request = child->request;

    if (set_up(child) < 0) {
        child->setup_errno = errno;
    } else {
        /* The path has a slash, so this searches nothing; but it runs a script without "#!". */
        execvpe(request->path, (char *const *)request->arguments,
                (char *const *)request->environment);
        child->exec_errno = errno;
    }
    _exit(EXIT_CANNOT_EXECUTE);
}

/* posix_spawn() can set neither the CPUs, nor a limit, nor the signal for our death. */
__attribute__((noinline)) static pid_t start(struct child *child)
{
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();

    if (pid == 0)
        exec_child(child);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    return pid;
}

static int explain(const struct child *child, struct spawn_result *result, struct error *error)
{
    const char *name = child->request->arguments[0];

    errno = child->setup_errno ? child->setup_errno : child->exec_errno;
    if (child->setup_errno)
        return error_errno(error, "cannot set up a process");
    result->exit_status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
    if (errno == ENOENT && access(child->request->path, F_OK) == 0)
        return error_set(error, "cannot run %.512s: its interpreter or loader is missing", name);
    return error_errno(error, "cannot run %.512s", name);
}

/* Of an ascending list, for the caller to free with CPU_FREE(); NULL without memory. */
static cpu_set_t *make_mask(const struct numlist *list, size_t *bytes)
{
    size_t limit = (size_t)list->values[list->count - 1] + 1;
    cpu_set_t *mask = CPU_ALLOC(limit);

    if (!mask)
        return NULL;
    *bytes = CPU_ALLOC_SIZE(limit);
    CPU_ZERO_S(*bytes, mask);
    for (size_t i = 0; i < list->count; i++)
        CPU_SET_S((size_t)list->values[i], *bytes, mask);
    return mask;
}

int spawn(const struct spawn_request *request, struct spawn_result *result, struct error *error)
{
    struct child child = {.request = request, .parent = getpid()};
    bool has_policy = request->memory_policy != MEMORY_NONE;

    *result = (struct spawn_result){.exit_status = EXIT_OWN_ERROR};
    child.cpus = make_mask(request->cpus, &child.cpus_bytes);
    child.nodes = has_policy ? make_mask(request->memory_nodes, &child.nodes_bytes) : NULL;

    pid_t pid = child.cpus && (child.nodes || !has_policy) ? start(&child) : -1;
    CPU_FREE(child.cpus);
    CPU_FREE(child.nodes);
    if (pid < 0)
        return error_errno(error, "cannot start a process");
    if (child.setup_errno || child.exec_errno) {
        waitpid(pid, NULL, 0);
        return explain(&child, result, error);
    }
    result->pid = pid;
    result->pin_errno = child.pin_errno;
    result->memory_errno = child.memory_errno;
    return 0;
}
