/* The state that the files behind agent.h share. agent_start.c holds start-up, agent.c the ranks'
 * lifetime, and agent_linger.c what they leave running after a success. */
#ifndef LAUNCHER_AGENT_AGENT_STATE_H
#define LAUNCHER_AGENT_AGENT_STATE_H

#include "launcher/agent/agent.h"
#include "launcher/agent/background.h"
#include "launcher/agent/ranks.h"
#include "launcher/agent/stack_reader.h"
#include "launcher/os/signals.h"
#include "launcher/proto/conn.h"

enum phase {
    AWAITING_JOB,
    AWAITING_RANKMAP,
    AWAITING_START,
    STARTING,
    RUNNING,
    LINGERING,        /* the ranks have succeeded, and left processes running */
    FAILING,          /* the job has failed and the ranks have ended, but not their children */
    STOPPING_ORPHANS, /* those have been signalled too */
    DRAINING,         /* only output is left, and the detached processes of a success */
    SERVING_MODEX,    /* all is sent, but other hosts may still fetch our ranks' data */
    FINISHED,
};

struct linger_state {
    struct timer poll_timer;
    int64_t poll_ns;
    bool kills_detached;
    bool has_reported;
    struct background_names work, detached; /* as last reported */
    int finish_signal;                      /* 0 until the front has sent FINISH */
    bool is_over;                           /* nothing runs but the detached processes that stay */
};

struct agent {
    int host_index;
    const struct session_dir *directory;
    struct session_dir_locks directory_locks;
    enum phase phase;
    bool stopping; /* the job has failed, here or elsewhere */
    bool has_failed_rank;
    int left_out_count; /* of the last LEFT_OUT */
    bool suspended;
    bool unpinned;
    bool lacks_memory_policy;
    bool conn_closed;
    bool is_done; /* it exits once DONE is sent, so that it ends while the front does */
    int exit_status;

    struct reactor reactor;
    struct conn conn;
    struct signals children;
    struct timer start_timer, orphan_timer, failed_group_timer, rank_left_timer;
    struct linger_state linger;
    struct rank_exit rank_left;

    struct message job, rankmap;
    struct host host;

    struct rank_stdio stdio;
    struct status_reader status;
    struct stack_reader stacks;
    struct ranks ranks;
};

static inline void agent_send(struct agent *agent, struct message message)
{
    conn_send(&agent->conn, &message);
}

static inline void agent_warn(struct agent *agent, const char *lines)
{
    agent_send(agent, (struct message){.type = MESSAGE_WARNING, .text = lines});
}

static inline void agent_fail(struct agent *agent, int status, const struct error *error)
{
    agent->stopping = true;
    agent_send(agent, (struct message){.type = MESSAGE_FAILURE, .failure = {status, error->text}});
}

void agent_on_job(struct agent *agent, struct message *message);
void agent_on_rankmap(struct agent *agent, struct message *message);

void agent_linger_begin(struct agent *agent);
void agent_linger_on_children(struct agent *agent);
/* To the background work, if the agent is waiting for any. */
void agent_linger_signal(const struct agent *agent, int signal);
void agent_on_finish(struct agent *agent, struct message *message);

#endif
