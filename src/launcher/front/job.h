/* The job's state machine in the front: it takes events, and requests effects. It does no I/O,
 * reads no clock, and knows hosts only by their index.
 *
 * It trusts no agent: a message that is out of order fails the job. The first cause of failure
 * stands; all that follows is taken for its effect. */
#ifndef LAUNCHER_FRONT_JOB_H
#define LAUNCHER_FRONT_JOB_H

#include "launcher/hosts/hostlist.h"
#include "launcher/hosts/rankmap.h"
#include "launcher/proto/message.h"
#include "launcher/status/report.h"

enum job_effect {
    JOB_START_GRACE_TIMER,      /* job_grace_ended(), after the grace period */
    JOB_START_ROOT_CAUSE_TIMER, /* job_root_cause_due(), in a moment; see root_cause.h */
    JOB_READ_INPUT,             /* job_input(), once */
    JOB_SUSPEND,                /* that cclrun stops, and job_resume() when it goes on */
    JOB_START_QUERY_TIMER,      /* job_query_due(), when the hosts' time is over */
    JOB_START_STACK_TIMER,      /* the same, for stacks; it replaces that timer */
    JOB_START_LINGER_TIMERS,    /* job_notice_due() soon, and job_linger_ended() at --linger */
};

/* None of these may call back into the job. Their arguments last for the call. */
struct job_actions {
    void (*send)(void *context, const struct message *message);
    void (*output)(void *context, const struct rank_output *output);
    /* Called once, before anything runs, with each host's report. */
    void (*report)(void *context, const char *const *reports, const struct job_host *hosts,
                   int host_count);
    void (*warn)(void *context, const char *lines);
    void (*perform)(void *context, enum job_effect effect);
    /* Called once, just before the ranks start. An error fails the job. */
    int (*begin)(void *context, int rank_count, struct error *error);
    /* What the ranks are doing. It follows job_query(), but may also come without one. Unless it is
     * final, a report with stacks is still to come. */
    void (*status)(void *context, const struct status_report *report, bool is_final);
    void *context;
};

struct job_request {
    const struct jobspec *spec; /* borrowed */
    int host_count;
    struct rankmap_request ranks;
    const struct named_host
        *hosts; /* borrowed; with NULL, hosts go by the names in their RESOURCES */
    /* The host whose agent is our fork, and so has our streams and working directory; or NO_HOST.
     * All others are remote. */
    int local_host;
    int min_hosts; /* 0 unless it may start again without the hosts that it has lost */
};

struct job_outcome {
    int status;
    struct error cause; /* empty if there is nothing to print */
    /* A rank failed, or with `min_hosts` a host, and nobody has asked for the end. */
    bool may_restart;
    bool has_started; /* any rank may have run */
};

struct job;

/* Sends the jobspec to all hosts. NULL without memory. */
struct job *job_create(const struct job_request *request, const struct job_actions *actions);
void job_destroy(struct job *job);

void job_receive(struct job *job, const struct message *message);

/* Nothing more will come from the host. */
void job_host_lost(struct job *job, int host_index, const char *reason);

/* Whether the host was lost before it had finished. */
bool job_must_drop_host(const struct job *job, int host_index);

/* cclrun got a signal. */
void job_signal(struct job *job, int signal);

/* cclrun itself cannot go on. `cause` may be empty. */
void job_fail(struct job *job, int status, const char *cause);

/* Asks the hosts what their ranks are doing. */
void job_query(struct job *job, bool wants_stacks);
void job_query_due(struct job *job);

/* First warns of the ranks' stacks, and of what they were doing if any has used libccl. */
void job_time_out(struct job *job, double seconds);
void job_grace_ended(struct job *job);
void job_root_cause_due(struct job *job);
void job_resume(struct job *job);

/* Names what the job waits for, now that the ranks that count have ended. */
void job_notice_due(struct job *job);
/* The limit of that option has ended the wait. */
void job_linger_ended(struct job *job, const char *option, double seconds);

/* No bytes are the end of input. */
void job_input(struct job *job, const char *data, size_t bytes);

/* All output so far has been written, so the agents may have their credit back. */
void job_output_written(struct job *job);

/* Whether the user has asked for the end, and the time to wait for a slow reader is over. */
bool job_may_drop_output(const struct job *job);

/* The lines of --summary, for the caller to free; NULL if no rank has started. */
char *job_summarize(const struct job *job);

/* NULL until nothing runs any more. */
const struct job_outcome *job_outcome(const struct job *job);

#endif
