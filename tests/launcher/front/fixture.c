#include "launcher/front/fixture.h"

#include "launcher/status/stacks.h"
#include "launcher/status/text.h"

struct jobspec spec;
struct job *job;
struct error transcript;

PRINTF_LIKE(1, 2) static void record(const char *format, ...)
{
    size_t used = strlen(transcript.text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(transcript.text + used, sizeof transcript.text - used, format, arguments);
    va_end(arguments);
}

static void on_send(void *context, const struct message *message)
{
    (void)context;
    record("%s", message_name(message->type));
    if (message->type == MESSAGE_STOP || message->type == MESSAGE_SIGNAL ||
        message->type == MESSAGE_FINISH)
        record(" %d", message->signal);
    if (message->type == MESSAGE_CREDIT)
        record(" %d for %d", message->credit_bytes, message->host);
    for (int i = 0; message->type == MESSAGE_RANKMAP && i < message->rankmap.host_count; i++)
        record(" %s:%d", message->rankmap.hosts[i].name, message->rankmap.hosts[i].rank_count);
    if (message->type == MESSAGE_RANKMAP)
        record(" at %s:%d", message->rankmap.master_address, message->rankmap.master_port);
    if (message->type == MESSAGE_RELEASE && message->fence.bytes > 64)
        record(" %zu%s", message->fence.bytes, message->fence.has_more ? "+" : "");
    else if (message->type == MESSAGE_RELEASE)
        record(" %.*s for %d", (int)message->fence.bytes, message->fence.data ?: "", message->host);
    if (message->type == MESSAGE_FETCH || message->type == MESSAGE_FETCHED)
        record(" %d%s for %d", message->fetch.world_rank, message->fetch.is_found ? " found" : "",
               message->host);
    for (int i = 0; message->type == MESSAGE_GET_STACKS && i < message->ranks.count; i++)
        record(" %d", message->ranks.values[i]);
    record(";");
}

static void on_output(void *context, const struct rank_output *output)
{
    (void)context;
    record("output of %d;", output->world_rank);
}

static void on_report(void *context, const char *const *reports, const struct job_host *hosts,
                      int host_count)
{
    (void)context, (void)hosts;
    for (int i = 0; i < host_count; i++)
        record("%s;", reports[i]);
}

static void on_warn(void *context, const char *lines)
{
    (void)context;
    record("warn %s;", lines);
}

static void on_effect(void *context, enum job_effect effect)
{
    static const char *const names[] = {"grace", "root cause",  "input", "suspension",
                                        "query", "stack timer", "linger"};

    (void)context;
    record("%s;", names[effect]);
}

static int on_begin(void *context, int rank_count, struct error *error)
{
    (void)context, (void)rank_count, (void)error;
    return 0;
}

static void on_status(void *context, const struct status_report *report, bool is_final)
{
    char lines[512] = "";
    FILE *stream = fmemopen(lines, sizeof lines, "w");

    (void)context;
    status_print_ranks(report, stream);
    if (report->stacks)
        status_print_stacks(report, stream);
    fclose(stream);
    record("%sstatus %s;", is_final ? "" : "first ", lines);
}

void expect_end(int status, const char *cause)
{
    ck_assert_ptr_nonnull(job_outcome(job));
    ck_assert_int_eq(job_outcome(job)->status, status);
    ck_assert_str_eq(job_outcome(job)->cause.text, cause);
    job_destroy(job);
    spec = (struct jobspec){0};
    transcript.text[0] = '\0';
}

void create_from(const struct job_request *request)
{
    job = job_create(request, &(struct job_actions){on_send, on_output, on_report, on_warn,
                                                    on_effect, on_begin, on_status, NULL});
    expect("JOB;");
}

void create(int host_count, int rank_count)
{
    create_from(&(struct job_request){&spec, host_count, {rank_count}});
}

void probe_two_hosts(int rank_count)
{
    create(2, rank_count);
    RECEIVE(RESOURCES, 1, .resources = {"b", 4, 2000});
    expect("");
    RECEIVE(RESOURCES, 0, .resources = {"a", 2, 1000});
}

void start_three_ranks(void)
{
    probe_two_hosts(3);
    RECEIVE(PLAN, 0, .text = "");
    expect("RANKMAP a:2 b:1 at a:1000;");
    RECEIVE(PLAN, 1, .text = "");
    expect("START;");
}

void finish_both_hosts(void)
{
    RECEIVE(DONE, .host = 0);
    ck_assert_ptr_null(job_outcome(job));
    RECEIVE(DONE, .host = 1);
}

void start_hosts(int count)
{
    create(count, count);
    for (int host = 0; host < count; host++)
        RECEIVE(RESOURCES, host, .resources = {"n", 1});
    for (int host = 0; host < count; host++)
        RECEIVE(PLAN, host, .text = "");
    transcript.text[0] = '\0';
}

void destroy_job(void)
{
    job_destroy(job);
    transcript.text[0] = '\0';
}
