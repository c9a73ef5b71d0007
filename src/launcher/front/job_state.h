/* The state that the files behind job.h share. job.c holds the job's lifetime and termination,
 * job_start.c its start-up, job_fence.c fences, job_modex.c direct modex, job_names.c the name
 * service, job_query.c status queries, job_keep_going.c what outlives a failure, job_linger.c the
 * wait after a success, and job_receive.c handles the agents' messages.
 */
#ifndef LAUNCHER_FRONT_JOB_STATE_H
#define LAUNCHER_FRONT_JOB_STATE_H

#include "launcher/front/job.h"
#include "launcher/front/root_cause.h"
#include "launcher/status/gather.h"

#define LOST_AGENT_FORMAT "lost the agent on %s: %s"

/* Each host passes through these in order, and the job moves on when the last host has. */
enum stage {
    STAGE_PROBING,
    STAGE_PLANNING,
    STAGE_RUNNING,
    STAGE_OVER,
};

enum linger_stage {
    LINGER_NOT_YET,
    LINGER_FOR_WORK,
    LINGER_FOR_DETACHED, /* that cannot outlive the job */
    LINGER_FINISHING,
};

struct host_state {
    enum stage stage;

    int exited_count;
    int unacked_bytes; /* of credit */
    int fetch_count;   /* that it has yet to answer */
    bool is_lost;
    bool was_needed;       /* when it was lost */
    char *work, *detached; /* of its last BACKGROUND; NULL before one */
    bool kills_detached;
};

enum rank_end {
    RANK_NOT_ENDED,
    RANK_SUCCEEDED,
    RANK_FAILED, /* only with --keep-going: otherwise the job is stopping */
};

struct job_rank {
    enum rank_end end;
    bool is_left_out; /* by a shrink */
};

struct job {
    struct job_request request;
    struct job_actions actions;
    enum stage stage;
    int awaited_count; /* hosts that are still in the job's stage */

    /* By host. Names, interfaces and reports are ours to free. */
    struct job_host *hosts;
    struct host_state *states;
    char **reports;
    int *unacked_hosts; /* those with credit to get back */
    int unacked_count;

    int rank_count;
    int *host_of_rank;
    struct job_rank *ranks;    /* from the start on */
    struct rank_usage *usages; /* likewise */
    int ended_count, running_left_out_count;
    struct cause first_failure; /* with --keep-going; its status is 0 until there is one */
    const char *master_address; /* NULL unless the first host has sent one */
    int master_port;
    struct root_cause root_cause;
    struct open_fence *fences; /* the oldest first */
    size_t fence_bytes;
    uint64_t group_count; /* of PMIx, so far */
    struct name_service names;
    int exited_world_count; /* of the last RANK_LEFT; 0 before one */
    struct status_gather gather;
    bool wants_stacks; /* in the query that is open */
    bool defers_stop;  /* the time limit is reached, and waits for that query */
    char *last_warnings;
    bool has_load_error;
    bool has_background; /* some host has reported any */
    enum linger_stage linger;
    struct error linger_limit; /* empty until one is reached */
    bool stopping, killing, signalled;
    struct job_outcome outcome;
};

static inline void job_send(struct job *job, struct message message)
{
    job->actions.send(job->actions.context, &message);
}

static inline void job_perform(struct job *job, enum job_effect what)
{
    job->actions.perform(job->actions.context, what);
}

static inline const char *job_host_name(const struct job *job, int host_index)
{
    if (job->request.hosts)
        return job->request.hosts[host_index].name;
    return job->hosts[host_index].name ?: "a host";
}

static inline bool job_has_rank(const struct job *job, int host_index, int world_rank)
{
    return world_rank >= 0 && world_rank < job->rank_count &&
           job->host_of_rank[world_rank] == host_index;
}

/* Moves the host to its next stage. Returns whether it was the last. */
static inline bool job_advance(struct job *job, int host_index)
{
    job->states[host_index].stage++;
    return --job->awaited_count == 0;
}

static inline int job_host_of(const struct job *job, int world_rank)
{
    return job->host_of_rank[world_rank];
}

void job_enter(struct job *job, enum stage stage);

/* Ends the job with `signal`, unless it is ending already. */
void job_stop(struct job *job, int signal, int status, const char *format, ...) PRINTF_LIKE(4, 5);
void job_stop_for_rank(struct job *job, const struct cause *cause);
/* `how` completes "it exited with status 0 ..." or "it failed ...". */
void job_stop_for_early_exit(struct job *job, int host_index, int world_rank, const char *how);

/* Sends the signal, and starts the grace period. */
void job_signal_stop(struct job *job, int signal);

/* Reports what an open query has so far. */
void job_close_query(struct job *job);
/* Call it when a host is lost. */
void job_check_query(struct job *job);

void job_suspend(struct job *job);
/* `host` may be NULL. Identical hosts have identical warnings, so only the first is named. */
void job_warn(struct job *job, const char *host, const char *lines);

/* Each returns false for a message that cannot be true. */
bool job_on_resources(struct job *job, const struct message *message);
bool job_on_plan(struct job *job, const struct message *message);
bool job_on_fence(struct job *job, const struct message *message);
bool job_on_fetch(struct job *job, const struct message *message);
bool job_on_fetched(struct job *job, const struct message *message);
bool job_on_name(struct job *job, const struct message *message);
bool job_on_background(struct job *job, const struct message *message);

bool job_on_status(struct job *job, const struct message *message);
bool job_on_stack(struct job *job, const struct message *message);
bool job_on_left_out(struct job *job, const struct message *message);

/* Also ends what waits for the rank, which may stop the job. */
void job_end_rank(struct job *job, int world_rank, enum rank_end end);

/* Stops the job, or with --keep-going keeps the cause if it is the first. */
void job_note_cause(struct job *job, const struct cause *cause);
/* With --keep-going. */
void job_outlive_rank(struct job *job, const struct rank_exit *exit);
void job_outlive_host(struct job *job, int host_index, const char *cause);
void job_warn_of_left_out_ranks(struct job *job);
/* Only once no other rank is running. */
void job_kill_left_out_ranks(struct job *job);
/* Call it when a rank has ended. */
void job_check_survivors(struct job *job);

/* Every rank has exited with 0 or been left out, and the job is neither failing nor over. */
bool job_has_succeeded(const struct job *job);
/* Call it when a rank or a host has ended. */
void job_check_linger(struct job *job);
void job_linger_grace_ended(struct job *job);
/* For a job that is being stopped while it waits for some. */
void job_warn_of_background_work(struct job *job);

/* The rank has ended, which ends the job if a fence waits for it. */
void job_check_fences(struct job *job, int world_rank);
void job_close_fences(struct job *job);

#endif
