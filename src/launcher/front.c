#include "launcher/front.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "launcher/exit_status.h"
#include "launcher/job.h"
#include "launcher/link.h"
#include "launcher/local_agent.h"
#include "launcher/merge.h"
#include "launcher/report.h"
#include "launcher/signals.h"
#include "launcher/sink.h"

enum {
    LOCAL_HOST = 0
};

struct front {
    const struct options *options;
    const struct job_description *description;
    struct job *job;

    struct loop loop;
    struct signals signals;
    struct timer grace;
    struct local_agent agent;
    struct link link;

    struct merge *merge;
    struct sink sinks[STREAM_COUNT];
    int sink_count; /* 1 if both streams lead to one place */
    bool out_of_memory;
    bool has_concluded;
};

static struct buffer *queue_of(struct front *front, enum stream stream)
{
    return &front->sinks[front->sink_count > 1 ? stream : 0].queue;
}

static void send_down(void *context, const struct message *message)
{
    struct front *front = context;

    link_send(&front->link, message);
}

static void show_output(void *context, const struct rank_output *output)
{
    struct front *front = context;

    front->out_of_memory |= merge_add(front->merge, output) < 0;
}

static void show_report(void *context, const char *const *reports, int host_count)
{
    struct front *front = context;
    struct buffer *queue = queue_of(front, front->description->dry_run ? STREAM_OUT : STREAM_ERR);

    front->out_of_memory |=
        report_join(reports, host_count, front->description->report_form, queue) < 0;
}

static void say(void *context, const char *lines)
{
    struct front *front = context;

    front->out_of_memory |= merge_say(front->merge, lines) < 0;
}

static void start_grace(void *context)
{
    struct front *front = context;

    loop_start_timer(&front->loop, &front->grace,
                     (int64_t)(front->options->grace_seconds * (double)NS_PER_SECOND));
}

static void on_grace_ended(void *context)
{
    struct front *front = context;

    job_grace_ended(front->job);
}

static void on_signal(void *context, int signal)
{
    struct front *front = context;

    job_signal(front->job, signal);
}

static void on_message(void *context, struct message *message)
{
    struct front *front = context;

    job_receive(front->job, message);
}

static void on_closed(void *context, const struct error *fault)
{
    struct front *front = context;
    struct error ending = {"it closed its link"};

    local_agent_finish(&front->agent, &ending);
    job_host_lost(front->job, LOCAL_HOST, fault ? fault->text : ending.text);
}

/* Returns whether nothing is left to write. */
static bool write_output(struct front *front)
{
    bool written = true;
    struct error error;

    for (int i = 0; i < front->sink_count; i++) {
        struct sink *sink = &front->sinks[i];

        if (sink_flush(sink) < 0) {
            /* A reader that has seen enough, such as head(1), is not worth a message. */
            bool closed = errno == EPIPE;

            error_format_errno(&error, "cannot write to %s", i == STREAM_OUT ? "stdout" : "stderr");
            job_fail(front->job, closed ? EXIT_SIGNAL_BASE + SIGPIPE : EXIT_OWN_ERROR,
                     closed ? "" : error.text);
        }
        if (job_is_hurried(front->job))
            buffer_consume(&sink->queue, sink->queue.bytes);
        written &= sink->queue.bytes == 0;
    }
    if (front->out_of_memory)
        job_fail(front->job, EXIT_OWN_ERROR, "out of memory");
    return written;
}

/* Does what the last turn has made possible, and returns whether all is over. The cause of a
 * failure waits for all other output, so that it is the last thing on the screen. */
static bool proceed(struct front *front)
{
    bool written = write_output(front);

    if (written)
        job_output_written(front->job);
    link_flush(&front->link);

    const struct job_outcome *outcome = job_outcome(front->job);
    if (!outcome)
        return false;
    if (front->has_concluded)
        return written;
    front->out_of_memory |= merge_flush(front->merge) < 0;
    if (!write_output(front))
        return false;
    front->has_concluded = true;
    say(front, outcome->cause.text);
    return write_output(front);
}

static int run(struct front *front, struct error *error)
{
    struct job_request request = {front->description, 1, front->options->rank_count};
    struct job_actions actions = {send_down, show_output, show_report, say, start_grace, front};

    front->sink_count = sink_is_same(STDOUT_FILENO, STDERR_FILENO) ? 1 : STREAM_COUNT;
    for (int i = 0; i < front->sink_count; i++)
        sink_open(&front->sinks[i], &front->loop, STDOUT_FILENO + i);
    front->merge =
        merge_create((struct buffer *[]){queue_of(front, STREAM_OUT), queue_of(front, STREAM_ERR)});
    front->job = job_create(&request, &actions);
    if (!front->merge || !front->job)
        return error_no_memory(error);
    if (signals_open(&front->signals, &front->loop, SIGNALS_FOR_THE_JOB, on_signal, front, error) <
        0)
        return -1;
    while (!proceed(front))
        if (loop_turn(&front->loop, error) < 0)
            return -1;
    return job_outcome(front->job)->status;
}

/* Takes the socket over. */
static int run_on_link(struct front *front, int socket, struct error *error)
{
    if (loop_open(&front->loop, error) < 0) {
        close(socket);
        return -1;
    }
    link_open(&front->link, &front->loop, socket,
              (struct link_handler){on_message, on_closed, front});

    int status = run(front, error);
    link_close(&front->link);
    signals_close(&front->signals);
    job_destroy(front->job);
    merge_destroy(front->merge);
    for (int i = 0; i < front->sink_count; i++)
        sink_close(&front->sinks[i]);
    loop_close(&front->loop);
    return status;
}

int front_run(const struct options *options, const struct description *description)
{
    struct front front = {
        .options = options,
        .description = &description->job,
        .grace = {.due = on_grace_ended, .context = &front},
    };
    struct error error;
    struct error ending;

    signals_block();

    int socket = local_agent_start(&front.agent, LOCAL_HOST, &error);
    int status = socket < 0 ? -1 : run_on_link(&front, socket, &error);
    /* A signal may have ended the job while the agent hangs in a file that it has to read. */
    if (status > EXIT_SIGNAL_BASE)
        local_agent_kill(&front.agent);
    if (local_agent_finish(&front.agent, &ending) < 0 && status == 0)
        status = error_set(&error, "the agent failed to clean up: %s", ending.text);
    if (status >= 0)
        return status;
    error_print(&error, "cclrun", stderr);
    return EXIT_OWN_ERROR;
}
