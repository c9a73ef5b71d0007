/* The rank processes of one host: it starts them as planned, signals them and reaps them. Each
 * leads a process group of its own. */
#ifndef LAUNCHER_AGENT_RANKS_H
#define LAUNCHER_AGENT_RANKS_H

#include "base/limits.h"
#include "launcher/agent/pmi.h"
#include "launcher/agent/rank_stdio.h"
#include "launcher/agent/status_reader.h"
#include "launcher/os/spawn.h"

struct rank_event {
    int local_rank;
    int stop_signal; /* that has stopped it; 0 if it has ended */
    struct rank_exit exit;
};

/* A zeroed one has no rank. */
struct ranks {
    /* What they are connected to: borrowed, and set by the owner before one starts. */
    const struct host *host;

    const char *directory;
    struct rank_stdio *stdio;
    struct status_reader *status;
    struct pmi *pmi;

    int count;
    struct rlimit users_open_files;
    struct numlist users_fds;
    int pmi_fd_number; /* in each rank */
    long oom_kills;    /* in our cgroup, before the job */
    int next_rank;     /* to start */
    int unstarted_count;
    int running_count;
    int stop_signal;
    uint16_t wait_statuses[LIMIT_LOCAL_RANKS]; /* of those that have ended */
    bool is_stopped[LIMIT_LOCAL_RANKS];
    bool was_signalled[LIMIT_LOCAL_RANKS]; /* its group has got a stop signal */
    int64_t started_ns[LIMIT_LOCAL_RANKS];
    pid_t groups[LIMIT_LOCAL_RANKS]; /* by local rank; they stay when the rank has ended */
    pid_t pids[LIMIT_LOCAL_RANKS];   /* by local rank; 0 unless it is running */
};

/* Call it once `host` is set, and before any library opens a descriptor. It raises our limit on
 * descriptors, which the ranks get back as it was, and refuses a job that needs more than the hard
 * limit. */
int ranks_open(struct ranks *ranks, struct error *error);
void ranks_close(struct ranks *ranks);

/* Starts the next few. The summary has no pid, but any error that one of them had. */
int ranks_start_some(struct ranks *ranks, struct spawn_result *summary, struct error *error);

/* To each running rank, or to its whole process group. */
void ranks_signal(const struct ranks *ranks, int signal);
void ranks_signal_groups(const struct ranks *ranks, int signal);

/* Continues them, and gives an interactive rank the terminal again. */
void ranks_resume(struct ranks *ranks);

/* Continues one, since a stopped process acts on no other signal. */
void ranks_wake(struct ranks *ranks, int local_rank);

/* Signals the process groups to end, and continues those that are stopped. */
void ranks_stop(struct ranks *ranks, int signal);

/* Does the same for the groups whose ranks had ended by then. */
void ranks_stop_orphans(struct ranks *ranks);

/* With --keep-going: sends SIGTERM to what is left of the groups of the ranks that have failed. */
void ranks_stop_failed_groups(struct ranks *ranks);

/* Whether the orphan of a rank may still be acting on that signal, as when a wrapper script has
 * died of the signal and its program saves a checkpoint. */
bool ranks_have_busy_orphans(const struct ranks *ranks);

/* Appends each rank's `struct rank_status`. Without memory, some are missing. */
void ranks_describe(const struct ranks *ranks, struct buffer *entries);

/* Whether one that runs needs a rank that has ended with that count (wire/status_shm.h). */
bool ranks_await_world(const struct ranks *ranks, int world_count);

/* Reaps children, `first` before the others, until a rank has ended or stopped. Returns false when
 * there is no further event. */
bool ranks_reap(struct ranks *ranks, pid_t first, struct rank_event *event);

#endif
