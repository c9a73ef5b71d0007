#include "launcher/ranks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "launcher/exit_status.h"
#include "runtime/rank_variables.h"

enum {
    DESCRIPTORS_OF_A_RANK = STREAM_COUNT + 2, /* its output, and its connections to PMI and PMIx */
    DESCRIPTORS_OF_OUR_OWN = 32,
    /* Wrapper scripts take 3 to 9 for themselves, and bash takes its own from 10 up as they are
     * free. */
    FIRST_PMI_FD = 20,
};

struct ranks {
    const struct host *host;
    const char *program;
    const char *folder;
    struct collect *collect;
    struct rlimit users_open_files;
    struct numlist users_fds;
    int pmi_fd_number; /* in each rank */
    int null_fd;
    int next_rank; /* to start */
    int started_count;
    int running_count;
    pid_t pids[]; /* by local rank; 0 unless it is running */
};

static int raise_open_files(int rank_count, struct rlimit *users, struct error *error)
{
    int needed = rank_count * DESCRIPTORS_OF_A_RANK + DESCRIPTORS_OF_OUR_OWN;

    if (getrlimit(RLIMIT_NOFILE, users) < 0 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){users->rlim_max, users->rlim_max}) < 0)
        return error_errno(error, "cannot raise the limit on open files");
    if (users->rlim_max < (rlim_t)needed)
        return error_set(error,
                         "%d ranks need %d open files, but the hard limit (ulimit -Hn) is %d",
                         rank_count, needed, (int)users->rlim_max);
    return 0;
}

static int first_free_number(const struct numlist *taken)
{
    int number = FIRST_PMI_FD;

    for (size_t i = 0; i < taken->count; i++)
        number += taken->values[i] == number;
    return number;
}

struct ranks *ranks_create(const struct host *host, const char *program, const char *folder,
                           struct collect *collect, struct error *error)
{
    struct rlimit users_open_files;

    if (raise_open_files(host->plan.rank_count, &users_open_files, error) < 0)
        return NULL;

    struct ranks *ranks = calloc(1, sizeof *ranks + (size_t)host->plan.rank_count * sizeof(pid_t));
    int null_fd = ranks ? open("/dev/null", O_RDONLY | O_CLOEXEC) : -1;
    if (null_fd < 0) {
        error_format_errno(error, "cannot open /dev/null for the ranks");
        free(ranks);
        return NULL;
    }
    *ranks = (struct ranks){host, program, folder, collect, users_open_files, .null_fd = null_fd};
    if (spawn_list_inherited_fds(&ranks->users_fds, error) < 0) {
        ranks_destroy(ranks);
        return NULL;
    }
    ranks->pmi_fd_number = first_free_number(&ranks->users_fds);
    return ranks;
}

void ranks_destroy(struct ranks *ranks)
{
    if (!ranks)
        return;
    close(ranks->null_fd);
    numlist_free(&ranks->users_fds);
    free(ranks);
}

bool ranks_all_started(const struct ranks *ranks)
{
    return ranks->started_count == ranks->host->plan.rank_count;
}

int ranks_running_count(const struct ranks *ranks)
{
    return ranks->running_count;
}

static int gather_variables(const struct ranks *ranks, struct pmi *pmi, int local_rank,
                            struct environment *variables, int *pmi_fd, struct error *error)
{
    const struct host *host = ranks->host;
    struct run_facts run = {
        .run_id = host->job->run_id,
        .master_port = host->layout->master_port,
        .folder = ranks->folder,
    };

    host_rank_variables(host, local_rank, variables);
    rank_variables_of_run(&run, host->job->environment, variables);
    if (pmi_admit(pmi, local_rank, ranks->pmi_fd_number, variables, pmi_fd, error) < 0)
        return -1;
    rank_variables_seal(host->job->environment, variables);
    return environment_check(variables, error);
}

static int start(const struct ranks *ranks, int local_rank, const char *const *environment,
                 int pmi_fd, struct spawn_result *result, struct error *error)
{
    bool gets_input = ranks->host->first_rank + local_rank == 0;
    int out = collect_open(ranks->collect, local_rank, STREAM_OUT, error);
    int err = out < 0 ? -1 : collect_open(ranks->collect, local_rank, STREAM_ERR, error);
    struct spawn_request request = {
        .path = ranks->program,
        .arguments = ranks->host->job->arguments,
        .environment = environment,
        .stdio = {gets_input ? STDIN_FILENO : ranks->null_fd, out, err},
        .pmi_fd = pmi_fd,
        .pmi_fd_number = ranks->pmi_fd_number,
        .kept_fds = &ranks->users_fds,
        .cpus = &ranks->host->plan.ranks[local_rank].cpus,
        .open_files = ranks->users_open_files,
        /* In the terminal's session it would be a background job, and stopped when it reads. */
        .own_session = gets_input && isatty(STDIN_FILENO),
    };
    int status = err < 0 ? -1 : spawn(&request, result, error);

    if (out >= 0)
        close(out);
    if (err >= 0)
        close(err);
    return status;
}

/* Ranks that share a CPU are neighbours. Starting one on each CPU in turn keeps all CPUs busy. */
static int rank_after(const struct host *host, int local_rank)
{
    int stride = howmany(host->plan.rank_count, hwloc_bitmap_weight(host->allowed.cpus));

    return local_rank + stride < host->plan.rank_count ? local_rank + stride
                                                       : local_rank % stride + 1;
}

int ranks_start_next(struct ranks *ranks, struct pmi *pmi, struct spawn_result *result,
                     struct error *error)
{
    int local_rank = ranks->next_rank;
    struct environment variables = {0};
    const char **environment = NULL;
    int pmi_fd = -1;
    int status = gather_variables(ranks, pmi, local_rank, &variables, &pmi_fd, error);

    *result = (struct spawn_result){.exit_status = EXIT_OWN_ERROR};
    if (status == 0) {
        environment = environment_overlay(ranks->host->job->environment, &variables);
        status = environment ? start(ranks, local_rank, environment, pmi_fd, result, error)
                             : error_no_memory(error);
    }
    if (status == 0) {
        ranks->pids[local_rank] = result->pid;
        ranks->next_rank = rank_after(ranks->host, local_rank);
        ranks->started_count++;
        ranks->running_count++;
    }
    if (pmi_fd >= 0)
        close(pmi_fd);
    free(environment);
    environment_free(&variables);
    return status;
}

void ranks_signal(const struct ranks *ranks, int signal)
{
    for (int i = 0; i < ranks->host->plan.rank_count; i++)
        if (ranks->pids[i])
            kill(ranks->pids[i], signal);
}

void ranks_signal_groups(const struct ranks *ranks, int signal)
{
    /* A reaped rank's id may be a stranger's by now. A live one may have left its group. */
    for (int i = 0; i < ranks->host->plan.rank_count; i++) {
        pid_t pid = ranks->pids[i];

        if (pid)
            kill(-pid, signal);
        if (pid && getpgid(pid) != pid)
            kill(pid, signal);
    }
}

bool ranks_reap(struct ranks *ranks, struct rank_exit *exit)
{
    int status;
    pid_t pid;

    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        for (int i = 0; i < ranks->host->plan.rank_count; i++) {
            if (ranks->pids[i] != pid)
                continue;
            ranks->pids[i] = 0;
            ranks->running_count--;
            *exit = (struct rank_exit){
                .world_rank = ranks->host->first_rank + i,
                .code = WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
            };
            return true;
        }
    }
    return false;
}
