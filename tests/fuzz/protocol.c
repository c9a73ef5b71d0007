/* Fuzzes the protocol between front and agent. The input is what the agents of a job send, as
 * frames; a byte that begins no frame is something else that happens to the front.
 *
 * Each message must encode to the bytes that it was decoded from, and so must what the front sends
 * in answer. Once a job has an outcome, that must not change, except that a signal or the time
 * limit can still cut off the output of a success. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "launcher/front/job.h"
#include "runtime/env/exit_status.h"

enum {
    HOST_COUNT = 2
};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "it does not hold that %s\n", what);
    abort();
}

static void check_encoding(const struct message *message, const char *data, size_t bytes)
{
    struct buffer again = {0};
    struct error error;

    require(message_encode(message, &again, &error) == 0, "a decoded message encodes");
    require(again.bytes == bytes && memcmp(again.data, data, bytes) == 0,
            "a message has one encoding");
    buffer_free(&again);
}

static void on_send(void *context, const struct message *message)
{
    struct buffer frame = {0};
    struct message decoded;
    struct error error;

    (void)context;
    require(message_encode(message, &frame, &error) == 0, "what the front sends encodes");
    require(message_decode(frame.data, frame.bytes, &decoded, &error) == (ssize_t)frame.bytes,
            "what the front sends decodes");
    check_encoding(&decoded, frame.data, frame.bytes);
    message_free(&decoded);
    buffer_free(&frame);
}

static void on_output(void *context, const struct rank_output *output)
{
    const int *rank_count = context;

    require(output->world_rank >= 0 && output->world_rank < *rank_count,
            "output is of a rank that was started");
}

static void on_report(void *context, const char *const *reports, const struct job_host *hosts,
                      int host_count)
{
    (void)context, (void)hosts;
    for (int i = 0; i < host_count; i++)
        require(reports[i], "each host has reported");
}

static void on_warning(void *context, const char *lines)
{
    (void)context;
    require(lines, "a warning has a text");
}

static void on_effect(void *context, enum job_effect effect)
{
    (void)context, (void)effect;
}

static int on_begin(void *context, int rank_count, struct error *error)
{
    int *started = context;

    (void)error;
    require(*started == 0 && rank_count > 0, "ranks start once");
    *started = rank_count;
    return 0;
}

static void on_status(void *context, const struct status_report *report, bool is_final)
{
    (void)context, (void)is_final;
    require(report->absence || report->hosts, "a report has hosts, or says why not");
}

static void query(struct job *job)
{
    job_query(job, false);
}

static void query_stacks(struct job *job)
{
    job_query(job, true);
}

/* Agents' messages that take a job forward are among the events, or few inputs would get far. */
static void take_event(struct job *job, uint8_t byte)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGTSTP};
    static void (*const calls[])(struct job * job) = {
        job_grace_ended, job_root_cause_due, job_resume,        query,
        query_stacks,    job_query_due,      job_output_written};
    int variant = byte >> 4;
    int host = variant % HOST_COUNT;
    const struct rank_status entry = {host, .call_state = variant / 4};
    const struct message steps[] = {
        {MESSAGE_RESOURCES, host, .resources = {"host", 1, 29500}},
        {MESSAGE_PLAN, host, .text = ""},
        {MESSAGE_EXIT, host, .exit = {.world_rank = host, .code = variant / 8}},
        {MESSAGE_DONE, host},
        {MESSAGE_STDIN_CREDIT, host},
    };
    const struct rank_range members = {0, variant / 8 ? host : HOST_COUNT - 1};
    const struct message others[] = {
        {MESSAGE_STATUS, host, .status = {&entry, 1}},
        {MESSAGE_FENCE, host, .fence = {{variant / 4 % 2, &members, 1}, .data = "x", 1}},
        {MESSAGE_FETCH, host, .fetch.world_rank = variant / 4},
        {MESSAGE_FETCHED, host, .fetch = {variant / 4, host, true, "x", 1}},
    };

    switch (byte & 15) {
    case 0 ... 4:
        job_receive(job, &steps[byte & 15]);
        break;
    case 5:
        job_signal(job, signals[variant % 4]);
        break;
    case 6:
        job_host_lost(job, host, "it is gone");
        break;
    case 7:
        job_time_out(job, 1);
        break;
    case 8:
        calls[(size_t)variant % ARRAY_LENGTH(calls)](job);
        break;
    case 9:
        job_input(job, "x", variant % 2);
        break;
    default:
        job_receive(job, &others[byte % 4]);
    }
}

/* Returns how many bytes it has used. */
static size_t take_next(struct job *job, const char *data, size_t bytes)
{
    struct message message;
    struct error error;
    ssize_t length = message_decode(data, bytes, &message, &error);

    if (length <= 0) {
        take_event(job, (uint8_t)*data);
        return 1;
    }
    check_encoding(&message, data, (size_t)length);
    job_receive(job, &message);
    message_free(&message);
    return (size_t)length;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const char *const words[] = {"program", NULL};
    static const struct job_app app = {words};
    const struct jobspec spec = {&app, 1, words + 1, "run", "namespace", .keeps_going = bytes % 2};
    int rank_count = 0;
    struct job_actions actions = {on_send,   on_output, on_report, on_warning,
                                  on_effect, on_begin,  on_status, &rank_count};
    struct job *job = job_create(&(struct job_request){&spec, HOST_COUNT}, &actions);
    int status = -1;

    require(job, "a job can be made");
    for (size_t used = 0; used < bytes;) {
        used += take_next(job, (const char *)data + used, bytes - used);

        const struct job_outcome *outcome = job_outcome(job);
        bool is_cut_off =
            status == 0 && outcome &&
            (outcome->status == EXIT_TIMED_OUT || outcome->status == EXIT_SIGNAL_BASE + SIGINT ||
             outcome->status == EXIT_SIGNAL_BASE + SIGTERM);
        require(status < 0 || is_cut_off || (outcome && outcome->status == status),
                "an outcome stands");
        require(!outcome || (outcome->status >= 0 && outcome->status <= 255), "a status is a byte");
        status = outcome ? outcome->status : -1;
    }
    job_destroy(job);
    return 0;
}
