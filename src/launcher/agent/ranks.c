#include "launcher/agent/ranks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/cgroup.h"
#include "base/clock.h"
#include "launcher/os/proc_stat.h"
#include "launcher/os/spawn_pool.h"
#include "launcher/os/subreaper.h"
#include "runtime/env/exit_status.h"
#include "runtime/rank_variables.h"

enum {
    DESCRIPTORS_OF_A_RANK = STREAM_COUNT + 2, /* its output, and its connections to PMI and PMIx */
    /* Enough to keep many CPUs busy, and few enough that a signal does not wait long. */
    SPAWNER_COUNT = 8,
    BATCH_RANKS = 16,
    DESCRIPTORS_OF_OUR_OWN = 32,
    /* Wrapper scripts take 3 to 9 for themselves, and bash takes its own from 10 up as they are
     * free. */
    FIRST_PMI_FD = 20,
};

static int raise_open_files(int rank_count, struct rlimit *users, struct error *error)
{
    /* A rank that is about to start has its own ends open too. */
    int needed = (rank_count + MIN(rank_count, BATCH_RANKS)) * DESCRIPTORS_OF_A_RANK +
                 DESCRIPTORS_OF_OUR_OWN;

    if (getrlimit(RLIMIT_NOFILE, users) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){users->rlim_max, users->rlim_max}) < 0)
        return error_errno(error, "cannot raise the limit on open files");
    if (users->rlim_max < (rlim_t)needed)
        return error_set(error,
                         "%d ranks need %d open files, but the hard limit (ulimit -Hn) is %d\n"
                         "raise it, or start fewer ranks on a host",
                         rank_count, needed, (int)users->rlim_max);

    /* Once PMIx has its threads, each doubling of the descriptor table waits for an RCU grace
     * period, which takes milliseconds. So it grows now. */
    int highest = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, needed - 1);
    if (highest >= 0)
        close(highest);
    return 0;
}

int ranks_open(struct ranks *ranks, struct error *error)
{
    ranks->count = ranks->unstarted_count = ranks->host->plan.rank_count;
    if (raise_open_files(ranks->count, &ranks->users_open_files, error) < 0 ||
        spawn_list_inherited_fds(&ranks->users_fds, error) < 0)
        return -1;
    ranks->pmi_fd_number = FIRST_PMI_FD;
    for (size_t i = 0; i < ranks->users_fds.count; i++)
        ranks->pmi_fd_number += ranks->users_fds.values[i] == ranks->pmi_fd_number;
    ranks->oom_kills = cgroup_oom_kills();
    return 0;
}

void ranks_close(struct ranks *ranks)
{
    numlist_free(&ranks->users_fds);
}

static int gather_variables(const struct ranks *ranks, int local_rank, struct text_list *variables,
                            int *pmi_fd, struct error *error)
{
    const struct jobspec *job = ranks->host->job;
    const char *const *inherited = host_app_of(ranks->host, local_rank)->environment;
    struct run_facts run = {
        .run_id = job->job_name ?: job->run_id,
        .restart_count = job->restart_count,
        .master_port = ranks->host->rankmap->master_port,
        .directory = ranks->directory,
    };

    host_rank_variables(ranks->host, local_rank, variables);
    rank_variables_of_run(&run, inherited, variables);
    status_reader_export(ranks->status, local_rank, variables);
    if (pmi_add_rank(ranks->pmi, local_rank, ranks->pmi_fd_number, variables, pmi_fd, error) < 0)
        return -1;
    rank_variables_seal(inherited, variables);
    return text_list_check(variables, error);
}

/* The caller releases the request and frees the variables, after an error too. */
static int make_request(const struct ranks *ranks, int local_rank, struct text_list *variables,
                        struct spawn_request *request, struct error *error)
{
    const struct host_app *app = host_app_of(ranks->host, local_rank);
    struct rank_stdio *stdio = ranks->stdio;

    *request = (struct spawn_request){
        .path = app->program,
        .directory = ranks->host->job->app_count > 1 ? app->working_directory : NULL,
        .arguments = app->arguments,
        .pmi_fd = -1,
        .pmi_fd_number = ranks->pmi_fd_number,
        .kept_fds = &ranks->users_fds,
        .cpus = &ranks->host->plan.ranks[local_rank].cpus,
        .memory_policy = ranks->host->plan.ranks[local_rank].memory_policy,
        .memory_nodes = &ranks->host->plan.ranks[local_rank].memory_nodes,
        .open_files = ranks->users_open_files,
        .terminal = rank_stdio_is_interactive(stdio, local_rank) ? &stdio->terminal : NULL,
    };
    if (gather_variables(ranks, local_rank, variables, &request->pmi_fd, error) < 0)
        return -1;
    request->environment = environment_overlay(app->environment, variables);
    if (!request->environment)
        return error_no_memory(error);
    return rank_stdio_connect(stdio, local_rank, request->stdio, error);
}

static void release_request(const struct spawn_request *request)
{
    rank_stdio_release(request->stdio);
    if (request->pmi_fd >= 0)
        close(request->pmi_fd);
    free((void *)request->environment);
}

/* Ranks that share a CPU are neighbours. Starting them round-robin over CPUs keeps all busy. */
static int rank_after(const struct host *host, int local_rank)
{
    int stride = howmany(host->plan.rank_count, hwloc_bitmap_weight(host->allowed.cpus));

    return local_rank + stride < host->plan.rank_count ? local_rank + stride
                                                       : local_rank % stride + 1;
}

/* Keeps the first error in `summary` and `error`. */
static int note_start(struct ranks *ranks, int local_rank, const struct spawn_task *task,
                      bool has_failed, struct spawn_result *summary, struct error *error)
{
    summary->pin_errno = summary->pin_errno ?: task->result.pin_errno;
    summary->memory_errno = summary->memory_errno ?: task->result.memory_errno;
    if (task->result.pid) {
        ranks->pids[local_rank] = ranks->groups[local_rank] = task->result.pid;
        ranks->unstarted_count--;
        ranks->running_count++;
    } else if (!has_failed) {
        summary->exit_status = task->result.exit_status;
        *error = task->error;
    }
    return task->result.pid && !has_failed ? 0 : -1;
}

int ranks_start_some(struct ranks *ranks, struct spawn_result *summary, struct error *error)
{
    const struct host *host = ranks->host;
    int wanted = MIN(ranks->unstarted_count, BATCH_RANKS);
    int cpu_count = hwloc_bitmap_weight(host->allowed.cpus);
    struct text_list variables[BATCH_RANKS] = {0};
    struct spawn_task tasks[BATCH_RANKS];
    int local_ranks[BATCH_RANKS];
    int count = 0;
    int status = 0;

    *summary = (struct spawn_result){.exit_status = EXIT_OWN_ERROR};
    for (; status == 0 && count < wanted; count++) {
        local_ranks[count] = ranks->next_rank;
        ranks->started_ns[ranks->next_rank] = clock_now_ns();
        ranks->next_rank = rank_after(host, ranks->next_rank);
        status = make_request(ranks, local_ranks[count], &variables[count], &tasks[count].request,
                              error);
    }
    if (status == 0) {
        /* Two for each CPU, so that the next process is ready when one has left it. */
        spawn_pool_run(tasks, count, MIN(MIN(2 * cpu_count, count), SPAWNER_COUNT));
        for (int i = 0; i < count; i++)
            status = note_start(ranks, local_ranks[i], &tasks[i], status < 0, summary, error);
    }
    for (int i = 0; i < count; i++) {
        release_request(&tasks[i].request);
        text_list_free(&variables[i]);
    }
    return status;
}

void ranks_signal(const struct ranks *ranks, int signal)
{
    for (int i = 0; i < ranks->count; i++)
        if (ranks->pids[i])
            kill(ranks->pids[i], signal);
}

/* A reaped rank's id may have been reused. A live one may have left its group. */
static void signal_group(pid_t pid, int signal)
{
    if (pid)
        kill(-pid, signal);
    if (pid && getpgid(pid) != pid)
        kill(pid, signal);
}

void ranks_signal_groups(const struct ranks *ranks, int signal)
{
    for (int i = 0; i < ranks->count; i++)
        signal_group(ranks->pids[i], signal);
}

void ranks_resume(struct ranks *ranks)
{
    const struct rank_stdio *stdio = ranks->stdio;

    for (int i = 0; i < ranks->count; i++) {
        if (ranks->pids[i] && rank_stdio_is_interactive(stdio, i))
            terminal_set_foreground(&stdio->terminal, ranks->pids[i]);
        ranks_wake(ranks, i);
    }
}

void ranks_stop(struct ranks *ranks, int signal)
{
    for (int i = 0; i < ranks->count; i++)
        ranks->was_signalled[i] |= ranks->pids[i] != 0;
    ranks->stop_signal = signal;
    ranks_signal_groups(ranks, signal);
    for (int i = 0; i < ranks->count; i++)
        if (ranks->is_stopped[i])
            ranks_wake(ranks, i);
}

/* Only for ranks that are stopped: SIGCONT would upset a tracer that is attaching to another. */
void ranks_wake(struct ranks *ranks, int local_rank)
{
    ranks->is_stopped[local_rank] = false;
    signal_group(ranks->pids[local_rank], SIGCONT);
}

void ranks_stop_orphans(struct ranks *ranks)
{
    ranks->stop_signal = ranks->stop_signal ?: SIGTERM;
    for (int i = 0; i < ranks->count; i++) {
        if (!ranks->was_signalled[i] && subreaper_has_child_in(ranks->groups[i]))
            kill(-ranks->groups[i], ranks->stop_signal);
        ranks->was_signalled[i] = true;
    }
}

void ranks_stop_failed_groups(struct ranks *ranks)
{
    for (int i = 0; i < ranks->count; i++) {
        if (!ranks->wait_statuses[i] || ranks->was_signalled[i])
            continue;
        if (subreaper_has_child_in(ranks->groups[i]))
            kill(-ranks->groups[i], SIGTERM);
        ranks->was_signalled[i] = true;
    }
}

bool ranks_have_busy_orphans(const struct ranks *ranks)
{
    return subreaper_child_handles(ranks->stop_signal, ranks->groups, ranks->count);
}

static uint64_t to_ns(struct timeval time)
{
    return (uint64_t)(time.tv_sec * NS_PER_SECOND + time.tv_usec * NS_PER_US);
}

/* A wrapper script passes SIGKILL on as an exit code. */
static struct rank_exit describe_exit(const struct ranks *ranks, int local_rank, int status,
                                      const struct rusage *usage)
{
    struct rank_exit exit = {
        .world_rank = ranks->host->world_ranks[local_rank],
        .code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .usage = {(uint64_t)(clock_now_ns() - ranks->started_ns[local_rank]),
                  to_ns(usage->ru_utime) + to_ns(usage->ru_stime), (uint64_t)usage->ru_maxrss},
    };

    status_reader_rank_ended(ranks->status, local_rank, &exit);
    if (!ranks->stop_signal && (exit.signal == SIGKILL || exit.code == EXIT_SIGNAL_BASE + SIGKILL))
        exit.out_of_memory = ranks->oom_kills >= 0 && cgroup_oom_kills() > ranks->oom_kills;
    return exit;
}

/* It reads /proc, since neither a debugger nor another's SIGCONT gives us an event. */
static enum rank_state state_of(const struct ranks *ranks, int local_rank)
{
    if (!ranks->pids[local_rank])
        return ranks->groups[local_rank] ? RANK_ENDED : RANK_UNSTARTED;

    char state = process_state(ranks->pids[local_rank]);
    return state == PROCESS_STOPPED || state == PROCESS_TRACED ? RANK_STOPPED : RANK_RUNNING;
}

void ranks_describe(const struct ranks *ranks, struct buffer *entries)
{
    for (int i = 0; i < ranks->count; i++) {
        struct rank_status own[STATUS_COMM_ENTRIES];
        enum rank_state state = state_of(ranks, i);
        int status = ranks->wait_statuses[i];
        int count = status_reader_read(ranks->status, i, own);

        for (struct rank_status *entry = own; entry < own + count; entry++) {
            entry->world_rank = ranks->host->world_ranks[i];
            entry->state = state;
            entry->pid = ranks->pids[i];
            entry->code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
            entry->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
        }
        buffer_append(entries, own, (size_t)count * sizeof *own);
    }
}

bool ranks_await_world(const struct ranks *ranks, int world_count)
{
    int unfinished = world_count | 1; /* the count inside the first call that it did not end */

    for (int i = 0; i < ranks->count; i++) {
        int count = status_reader_world_count(ranks->status, i);

        if (ranks->pids[i] && (count == unfinished || count > roundup(world_count, 2)))
            return true;
    }
    return false;
}

static pid_t reap(pid_t first, int *status, struct rusage *usage)
{
    pid_t pid = first > 0 ? wait4(first, status, WNOHANG | WUNTRACED, usage) : 0;

    return pid > 0 ? pid : wait4(-1, status, WNOHANG | WUNTRACED, usage);
}

bool ranks_reap(struct ranks *ranks, pid_t first, struct rank_event *event)
{
    struct rusage usage;
    int status;

    for (pid_t pid; (pid = reap(first, &status, &usage)) > 0;) {
        for (int i = 0; i < ranks->count; i++) {
            if (ranks->pids[i] != pid)
                continue;
            *event = (struct rank_event){i, WIFSTOPPED(status) ? WSTOPSIG(status) : 0};
            ranks->is_stopped[i] = event->stop_signal;
            if (!event->stop_signal) {
                ranks->pids[i] = 0;
                ranks->running_count--;
                ranks->wait_statuses[i] = (uint16_t)status;
                event->exit = describe_exit(ranks, i, status, &usage);
            }
            return true;
        }
    }
    return false;
}
