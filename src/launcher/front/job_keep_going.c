/* --keep-going: failures are reported and recorded, and the job is judged once only ranks that a
 * shrink has left out are running. It has succeeded if a shrink has left out each that failed. */
#include <signal.h>
#include <stdlib.h>

#include "base/plural.h"
#include "launcher/front/job_state.h"
#include "runtime/env/exit_status.h"

struct rank_list {
    struct numlist_text ranks;
    int count;
};

static struct rank_list list_ranks(const struct job *job, enum rank_end end, bool is_left_out)
{
    enum {
        MOST_LISTED = 4096
    };
    int ranks[MOST_LISTED], count = 0;

    for (int rank = 0; rank < job->rank_count && count < MOST_LISTED; rank++)
        if (job->ranks[rank].end == end && job->ranks[rank].is_left_out == is_left_out)
            ranks[count++] = rank;
    return (struct rank_list){numlist_abridge(ranks, (size_t)count), count};
}

void job_note_cause(struct job *job, const struct cause *cause)
{
    if (!job->request.spec->keeps_going)
        job_stop_for_rank(job, cause);
    else if (job->first_failure.status == 0)
        job->first_failure = *cause;
}

/* Ranks that are still running have been left out, so they can excuse no failure. */
static void judge(struct job *job)
{
    struct rank_list needed = list_ranks(job, RANK_FAILED, false);
    struct rank_list left_out = list_ranks(job, RANK_FAILED, true);
    struct cause cause = job->first_failure;

    if (needed.count > 0) {
        if (cause.status == 0)
            root_cause_conclude(&job->root_cause, &cause);
        error_format_prefix(&cause.message,
                            "the job has failed: rank%s %s failed, and no shrink has left %s "
                            "out\nthe first failure",
                            plural(needed.count), needed.ranks.text,
                            needed.count == 1 ? "it" : "them");
        job_stop_for_rank(job, &cause);
    } else if (job->ended_count < job->rank_count) {
        job_perform(job, JOB_START_LINGER_TIMERS);
    } else if (left_out.count > 0) {
        error_format(&cause.message, "the job has finished without rank%s %s",
                     plural(left_out.count), left_out.ranks.text);
        job_warn(job, NULL, cause.message.text);
    }
}

void job_check_survivors(struct job *job)
{
    if (job->request.spec->keeps_going && !job->stopping &&
        job->ended_count + job->running_left_out_count == job->rank_count)
        judge(job);
}

void job_warn_of_left_out_ranks(struct job *job)
{
    struct rank_list running = list_ranks(job, RANK_NOT_ENDED, true);
    struct error notice;

    error_format(&notice,
                 "waiting for rank%s %s, which a shrink has left out; --linger limits this",
                 plural(running.count), running.ranks.text);
    if (running.count > 0 && !job->stopping)
        job_warn(job, NULL, notice.text);
}

/* Such a rank may be stopped, or hang with its signals blocked. */
void job_kill_left_out_ranks(struct job *job)
{
    if (job->running_left_out_count > 0 && !job->stopping)
        job_send(job, (struct message){MESSAGE_SIGNAL, ALL_HOSTS, .signal = SIGKILL});
}

void job_outlive_rank(struct job *job, const struct rank_exit *exit)
{
    struct cause cause;

    root_cause_describe_exit(&job->root_cause, exit, &cause);
    job_warn(job, NULL, cause.message.text);
}

/* Ranks that had exited with 0 count as failed too, since their output may be lost. */
void job_outlive_host(struct job *job, int host_index, const char *cause)
{
    struct cause loss = {EXIT_OWN_ERROR};

    error_format(&loss.message, "%s", cause);
    job_warn(job, NULL, cause);
    job_note_cause(job, &loss);
    for (int rank = 0; rank < job->rank_count; rank++)
        if (job_host_of(job, rank) == host_index)
            job_end_rank(job, rank, RANK_FAILED);
    job_check_survivors(job);
}

/* Every host reports the same ranks, so they are passed on once. */
bool job_on_left_out(struct job *job, const struct message *message)
{
    bool has_news = false;

    for (int i = 0; i < message->ranks.count; i++) {
        if (message->ranks.values[i] >= job->rank_count)
            return false;

        struct job_rank *rank = &job->ranks[message->ranks.values[i]];
        job->running_left_out_count += !rank->is_left_out && rank->end == RANK_NOT_ENDED;
        has_news |= !rank->is_left_out;
        rank->is_left_out = true;
    }
    if (has_news && job->running_left_out_count > 0)
        job_send(job, (struct message){MESSAGE_LEFT_OUT, ALL_HOSTS, .ranks = message->ranks});
    return true;
}
