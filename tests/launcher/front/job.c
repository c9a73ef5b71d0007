#include "launcher/front/job.h"

#include <signal.h>

#include "base/limits.h"
#include "support/suite.h"

#define RECEIVE(kind, ...) job_receive(job, &(struct message){MESSAGE_##kind, __VA_ARGS__})

static struct jobspec spec;
static struct job *job;
static struct error transcript; /* of what the job has asked for */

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
    static const char *const names[] = {"grace", "root cause", "input", "suspension",
                                        "query", "linger",     "notice"};

    (void)context;
    record("%s;", names[effect]);
}

static int on_begin(void *context, int rank_count, struct error *error)
{
    (void)context, (void)rank_count, (void)error;
    return 0;
}

static void on_status(void *context, const char *lines)
{
    (void)context;
    record("status %s;", lines);
}

#define expect(expected)                             \
    do {                                             \
        ck_assert_str_eq(transcript.text, expected); \
        transcript.text[0] = '\0';                   \
    } while (0)

static void expect_end(int status, const char *cause)
{
    ck_assert_ptr_nonnull(job_outcome(job));
    ck_assert_int_eq(job_outcome(job)->status, status);
    ck_assert_str_eq(job_outcome(job)->cause.text, cause);
    job_destroy(job);
    spec = (struct jobspec){0};
    transcript.text[0] = '\0';
}

static void create_from(const struct job_request *request)
{
    job = job_create(request, &(struct job_actions){on_send, on_output, on_report, on_warn,
                                                    on_effect, on_begin, on_status, NULL});
    expect("JOB;");
}

static void create(int host_count, int rank_count)
{
    create_from(&(struct job_request){&spec, host_count, {rank_count}});
}

/* The hosts answer out of order. */
static void probe_two_hosts(int rank_count)
{
    create(2, rank_count);
    RECEIVE(RESOURCES, 1, .resources = {"b", 4, 2000});
    expect("");
    RECEIVE(RESOURCES, 0, .resources = {"a", 2, 1000});
}

/* Ranks 0 and 1 are on a, and rank 2 on b. */
static void start_three_ranks(void)
{
    probe_two_hosts(3);
    RECEIVE(PLAN, 0, .text = "");
    expect("RANKMAP a:2 b:1 at a:1000;");
    RECEIVE(PLAN, 1, .text = "");
    expect("START;");
}

static void finish_both_hosts(void)
{
    RECEIVE(DONE, .host = 0);
    ck_assert_ptr_null(job_outcome(job));
    RECEIVE(DONE, .host = 1);
}

START_TEST(success_takes_every_rank_and_every_host)
{
    start_three_ranks();
    for (int rank = 0; rank < 3; rank++)
        RECEIVE(EXIT, rank / 2, .exit = {.world_rank = rank});
    finish_both_hosts();
    job_host_lost(job, 0, "it has left");
    expect("");
    expect_end(0, "");
}
END_TEST

START_TEST(the_wait_after_a_success_begins_with_the_last_rank_and_ends_with_the_last_work)
{
    start_three_ranks();
    RECEIVE(EXIT, 1, .exit = {.world_rank = 2});
    RECEIVE(BACKGROUND, 1, .background = {"", "tmux"});
    RECEIVE(EXIT, 0, .exit = {.world_rank = 0});
    expect("");
    RECEIVE(EXIT, 0, .exit = {.world_rank = 1});
    RECEIVE(BACKGROUND, 0, .background = {"cp", "ssh", true});
    job_notice_due(job);
    expect("linger;warn waiting for background work on a: cp;"
           "warn waiting up to --grace for detached processes on a: ssh;");
    RECEIVE(BACKGROUND, 0, .background = {"", "ssh", true});
    expect("grace;");
    job_grace_ended(job);
    expect("warn ending detached processes with the job on a: ssh;"
           "warn leaving detached processes running on b: tmux;FINISH 15;grace;");
    job_grace_ended(job);
    expect("FINISH 9;");
    finish_both_hosts();
    expect_end(0, "");
}
END_TEST

START_TEST(a_limit_fails_the_job_only_if_it_cuts_work_off)
{
    for (int has_work = 0; has_work < 2; has_work++) {
        start_three_ranks();
        for (int rank = 0; rank < 3; rank++)
            RECEIVE(EXIT, rank / 2, .exit = {.world_rank = rank});
        job_time_out(job, 5);
        RECEIVE(BACKGROUND, 0, .background = {has_work ? "cp" : "", has_work ? "" : "ssh"});
        expect("linger;");
        RECEIVE(DONE, .host = 1);
        expect(has_work ? "warn ending background work on a: cp;FINISH 15;grace;"
                        : "warn leaving detached processes running on a: ssh;FINISH 15;grace;");
        RECEIVE(DONE, .host = 0);
        ck_assert(!job_outcome(job)->may_restart);
        expect_end(
            has_work ? 124 : 0,
            has_work ? "every rank succeeded, but their background work was cut off at --timeout 5"
                     : "");
    }
}
END_TEST

START_TEST(a_dry_run_reports_in_host_order_and_starts_nothing)
{
    spec = (struct jobspec){.dry_run = true, .report_form = REPORT_TABLE};
    probe_two_hosts(0);
    RECEIVE(WARNING, 1, .text = "alike");
    RECEIVE(PLAN, 1, .text = "plan b");
    RECEIVE(WARNING, 0, .text = "alike");
    RECEIVE(PLAN, 0, .text = "plan a");
    expect("RANKMAP a:2 b:4 at a:1000;warn on b: alike;plan a;plan b;");
    expect_end(0, "");
}
END_TEST

START_TEST(a_refusal_comes_before_anything_runs)
{
    probe_two_hosts(2);
    RECEIVE(FAILURE, 1, .failure = {127, "no program"});
    RECEIVE(PLAN, 0, .text = "");
    ck_assert_ptr_null(strstr(transcript.text, "START"));
    expect_end(127, "on b: no program");

    probe_two_hosts(2 * LIMIT_LOCAL_RANKS + 1);
    expect_end(125, "4097 ranks on a are past the limit of 4096 on one host");
}
END_TEST

START_TEST(the_first_failure_stands_and_the_grace_is_not_cut_short)
{
    start_three_ranks();
    RECEIVE(EXIT, 1, .exit = {2, .signal = SIGSEGV});
    expect("STOP 15;grace;");
    RECEIVE(EXIT, 0, .exit = {0, .code = 3});
    expect("");
    job_grace_ended(job);
    expect("STOP 9;");
    ck_assert(!job_may_drop_output(job));
    finish_both_hosts();
    expect_end(139, "rank 2 on b was killed by SIGSEGV");
}
END_TEST

START_TEST(an_abort_never_looks_like_success_by_overflow)
{
    start_three_ranks();
    RECEIVE(ABORT, 0, .abort = {1, 256, "why"});
    finish_both_hosts();
    expect_end(1, "rank 1 on a aborted the job with code 256: why");
}
END_TEST

START_TEST(signals_are_passed_on_once_and_a_second_interrupt_kills)
{
    start_three_ranks();
    job_signal(job, SIGUSR1);
    expect("SIGNAL 10;");
    job_signal(job, SIGINT);
    job_signal(job, SIGTERM);
    expect("STOP 2;grace;");
    job_signal(job, SIGINT);
    expect("STOP 9;");
    ck_assert(job_may_drop_output(job));
    finish_both_hosts();
    expect_end(130, "the job was stopped by SIGINT");
}
END_TEST

START_TEST(a_rank_is_not_the_cause_of_a_signal_that_all_got)
{
    start_three_ranks();
    RECEIVE(EXIT, 0, .exit = {0, .signal = SIGTERM});
    job_signal(job, SIGTERM);
    finish_both_hosts();
    expect_end(143, "the job was stopped by SIGTERM");
}
END_TEST

START_TEST(a_lost_host_is_not_waited_for)
{
    start_three_ranks();
    job_host_lost(job, 1, "cut off");
    job_host_lost(job, 1, "again");
    expect("STOP 15;grace;");
    ck_assert_ptr_null(job_outcome(job));
    RECEIVE(DONE, .host = 0);
    expect_end(125, "lost the agent on b: cut off");
}
END_TEST

START_TEST(credit_returns_only_for_what_was_written)
{
    start_three_ranks();
    RECEIVE(OUTPUT, 1, .output = {2, STREAM_OUT, "abc", 3});
    RECEIVE(OUTPUT, 1, .output = {2, STREAM_ERR, "de", 2});
    expect("output of 2;output of 2;");
    job_output_written(job);
    job_output_written(job);
    expect("CREDIT 5 for 1;");
    job_fail(job, 141, "");
    finish_both_hosts();
    expect_end(141, "");
}
END_TEST

START_TEST(an_agent_that_breaks_the_protocol_fails_the_job)
{
    static const struct rank_range OF_A[] = {{0, 1}}, TOO_MANY[] = {{0, 3}};
    static const struct message lies[] = {
        {MESSAGE_EXIT, 1, .exit = {.world_rank = 0}},
        {MESSAGE_OUTPUT, 1, .output = {3, STREAM_OUT, "x", 1}},
        {MESSAGE_OUTPUT, 1, .output = {2, STREAM_OUT, "", OUTPUT_WINDOW_BYTES + 1}},
        {MESSAGE_DONE, .host = 1},
        {MESSAGE_RESOURCES, 1, .resources = {"b", 1, 1}},
        {MESSAGE_START, .host = 1},
        {MESSAGE_STATUS, .host = 1},
        {MESSAGE_FENCE, 1, .fence.members = {.ranges = OF_A, 1}},
        {MESSAGE_FENCE, 1, .fence.members = {.ranges = TOO_MANY, 1}},
        {MESSAGE_EARLY_EXIT, 1, .abort = {0, 1, "while it runs"}},
        {MESSAGE_FETCH, 1, .fetch.world_rank = 3},
        {MESSAGE_FETCHED, 1, .fetch.world_rank = 2},
    };

    for (size_t i = 0; i < sizeof lies / sizeof lies[0]; i++) {
        struct error cause;

        start_three_ranks();
        job_receive(job, &lies[i]);
        expect("STOP 15;grace;");
        RECEIVE(DONE, .host = 0);
        error_format(&cause, "lost the agent on b: its %s message breaks the protocol",
                     message_name(lies[i].type));
        expect_end(125, cause.text);
    }
    create(1, 1);
    RECEIVE(DONE, .host = 1);
    expect_end(125, "a message came from a host that is not in the job");
}
END_TEST

#define SECONDARY(rank, missed) \
    RECEIVE(EXIT, (rank) / 2, .exit = {rank, 1, .has_missed = true, .missed_rank = (missed)})

START_TEST(secondary_failures_lead_to_the_root_cause_in_any_order)
{
    start_three_ranks();
    SECONDARY(1, LOST_UNKNOWN_RANK);
    SECONDARY(0, 1);
    RECEIVE(EXIT, 1, .exit = {2, .was_in_call = true});
    finish_both_hosts();
    expect_end(1, "rank 2 on b exited with status 0 while rank 1 needed it");
}
END_TEST

START_TEST(a_secondary_failure_without_a_peer_is_the_cause_unless_another_is_found)
{
    start_three_ranks();
    RECEIVE(EXIT, 1, .exit = {2});
    SECONDARY(0, 1);
    SECONDARY(1, LOST_UNKNOWN_RANK);
    expect("root cause;");
    job_root_cause_due(job);
    finish_both_hosts();
    expect_end(1, "rank 1 on a exited with status 1");
}
END_TEST

START_TEST(a_secondary_failure_is_not_the_cause)
{
    start_three_ranks();
    SECONDARY(0, 1);
    SECONDARY(1, 2);
    expect("root cause;");
    RECEIVE(EXIT, 1, .exit = {2, 3});
    expect("STOP 15;grace;");
    finish_both_hosts();
    ck_assert(job_outcome(job)->may_restart);
    expect_end(3, "rank 2 on b exited with status 3");
}
END_TEST

START_TEST(a_rank_that_left_early_is_named_whenever_it_exits)
{
    for (int order = 0; order < 3; order++) {
        start_three_ranks();
        if (order == 0)
            RECEIVE(EXIT, 1, .exit = {.world_rank = 2});
        SECONDARY(0, 2);
        if (order == 1)
            RECEIVE(EXIT, 1, .exit = {.world_rank = 2});
        if (order == 2)
            job_root_cause_due(job);
        finish_both_hosts();
        expect_end(1, order == 2 ? "rank 2 on b left the communicator while rank 0 needed it"
                                 : "rank 2 on b exited with status 0 while rank 0 needed it");
    }
}
END_TEST

START_TEST(a_job_that_the_user_stops_is_not_restarted)
{
    start_three_ranks();
    RECEIVE(EXIT, 1, .exit = {2, 3});
    job_time_out(job, 5);
    finish_both_hosts();
    ck_assert(!job_outcome(job)->may_restart);
    expect_end(3, "rank 2 on b exited with status 3");
}
END_TEST

static void reply_status(int host, enum call_state call_state)
{
    const struct rank_status entries[] = {{0, .call_state = call_state},
                                          {1, .call_state = call_state},
                                          {2, .pid = 7, .call_state = call_state}};

    RECEIVE(STATUS, host, .status = {host ? entries + 2 : entries, host ? 1 : 2});
}

START_TEST(an_unresponsive_host_is_named_and_its_late_reply_is_dropped)
{
    start_three_ranks();
    job_query(job);
    job_query(job);
    reply_status(0, CALL_NONE_YET);
    expect("QUERY;query;");
    job_finish_query(job);
    expect("status ranks 0-1: no call of libccl yet\nrank 2 on b: no answer from the host\n;");
    job_query(job);
    reply_status(1, CALL_NONE_YET);
    reply_status(0, CALL_RETURNED);
    expect("QUERY;query;");
    reply_status(1, CALL_RETURNED);
    expect("status ranks 0-2: outside libccl since init\n;");
    job_fail(job, 141, "");
    finish_both_hosts();
    expect_end(141, "");
}
END_TEST

START_TEST(the_time_limit_queries_first_and_reports_only_on_libccl)
{
    for (int call_state = CALL_NONE_YET; call_state <= CALL_RETURNED; call_state++) {
        start_three_ranks();
        job_time_out(job, 5);
        expect("QUERY;query;STOP 15;grace;");
        reply_status(0, CALL_NONE_YET);
        reply_status(1, call_state);
        ck_assert_int_eq(strstr(transcript.text, "warn ranks 0-1") != NULL,
                         call_state != CALL_NONE_YET);
        finish_both_hosts();
        expect_end(124, "the job reached its time limit of 5 s (--timeout)");
    }
}
END_TEST

#define MEMBERS(kind, ...)                                                       \
    {                                                                            \
        kind, (struct rank_range[]){__VA_ARGS__},                                \
            sizeof(struct rank_range[]){__VA_ARGS__} / sizeof(struct rank_range) \
    }
#define ENTER(host, text, ...) \
    RECEIVE(FENCE, host, .fence = {MEMBERS(__VA_ARGS__), .data = (text), strlen(text)})

/* One rank on each. */
static void start_hosts(int count)
{
    create(count, count);
    for (int host = 0; host < count; host++)
        RECEIVE(RESOURCES, host, .resources = {"n", 1});
    for (int host = 0; host < count; host++)
        RECEIVE(PLAN, host, .text = "");
    transcript.text[0] = '\0';
}

static void destroy_job(void)
{
    job_destroy(job);
    transcript.text[0] = '\0';
}

START_TEST(fences_are_matched_by_kind_members_and_order)
{
    start_hosts(3);
    ENTER(0, "a", FENCE_OF_PMIX, {0, 2});
    ENTER(0, "A", FENCE_OF_PMIX, {0, 2});
    ENTER(1, "x", FENCE_OF_PMI1, {0, 2});
    ENTER(2, "s", FENCE_OF_PMIX, {0, 0}, {2, 2});
    ENTER(2, "c", FENCE_OF_PMIX, {0, 2});
    expect("");
    ENTER(1, "b", FENCE_OF_PMIX, {0, 2});
    expect("RELEASE acb for -1;");
    ENTER(0, "t", FENCE_OF_PMIX, {0, 0}, {2, 2});
    expect("RELEASE st for 0;RELEASE st for 2;");
    ENTER(1, "B", FENCE_OF_PMIX, {0, 2});
    ENTER(2, "C", FENCE_OF_PMIX, {0, 2});
    expect("RELEASE ABC for -1;");
    destroy_job();
}
END_TEST

START_TEST(a_large_fence_is_one_broadcast_in_chunks)
{
    enum {
        PARTIES = 40
    };
    static char part[(FENCE_CHUNK_BYTES + PARTIES) / PARTIES + 1];

    memset(part, 'x', sizeof part - 1);
    start_hosts(PARTIES + 1);
    for (int host = 0; host < PARTIES; host++)
        ENTER(host, part, FENCE_OF_PMIX, {0, PARTIES - 1});
    expect("RELEASE 4194304+;RELEASE xxxxxxxxxxxxxxxx for -1;");
    destroy_job();
}
END_TEST

START_TEST(a_rank_that_a_fence_lacks_is_named_whenever_it_left)
{
    for (int leaves_first = 0; leaves_first < 2; leaves_first++) {
        start_three_ranks();
        if (!leaves_first)
            ENTER(0, "", FENCE_OF_PMI1, {0, 2});
        RECEIVE(EXIT, 1, .exit = {.world_rank = 2});
        if (leaves_first)
            ENTER(0, "", FENCE_OF_PMI1, {0, 2});
        finish_both_hosts();
        expect_end(1, "rank 2 on b exited with status 0 while other ranks were waiting for it");
    }
    start_three_ranks();
    RECEIVE(EXIT, 0, .exit = {.world_rank = 0});
    ENTER(1, "", FENCE_OF_PMIX, {1, 2});
    expect("");
    destroy_job();
}
END_TEST

START_TEST(a_finished_host_serves_modex_and_its_loss_counts_only_during_a_fetch)
{
    for (int is_asked = 0; is_asked < 2; is_asked++) {
        start_three_ranks();
        RECEIVE(EXIT, 1, .exit = {.world_rank = 2});
        RECEIVE(DONE, .host = 1);
        RECEIVE(FETCH, 0, .fetch.world_rank = 2);
        if (!is_asked)
            RECEIVE(FETCHED, 1, .fetch = {0, 2, true});
        job_host_lost(job, 1, "cut off");
        RECEIVE(FETCH, 0, .fetch.world_rank = 2);
        expect(is_asked ? "FETCH 2 for 1;STOP 15;grace;FETCHED 2 for 0;"
                        : "FETCH 2 for 1;FETCHED 2 found for 0;FETCHED 2 for 0;");
        ck_assert_ptr_null(job_outcome(job));
        destroy_job();
    }
}
END_TEST

START_TEST(a_lookup_that_waits_is_answered_whenever_its_rank_exits)
{
    start_three_ranks();
    RECEIVE(NAME, 1, .name_request = {NAME_LOOKUP, 2, 1, "key", .waits = true});
    expect("");
    RECEIVE(EXIT, 1, .exit = {.world_rank = 2});
    expect("NAME_REPLY;");
    RECEIVE(NAME, 1, .name_request = {NAME_LOOKUP, 2, 2, "key", .waits = true});
    expect("NAME_REPLY;");
    destroy_job();
}
END_TEST

START_TEST(hosts_go_by_the_users_names_or_else_by_different_ones)
{
    static const struct named_host named[] = {{"10.0.0.1"}, {"b.example"}};
    struct job_request request = {&spec, 2, {.slots = (int[]){1, 3}}, named};

    create_from(&request);
    RECEIVE(RESOURCES, 0, .resources = {"a", 2, 1000, "10.1.0.1", "ib0"});
    RECEIVE(RESOURCES, 1, .resources = {"b", 2});
    expect("RANKMAP 10.0.0.1:1 b.example:3 at 10.1.0.1:1000;");
    destroy_job();

    create(2, 0);
    RECEIVE(RESOURCES, 0, .resources = {"pod", 1, 1000});
    RECEIVE(RESOURCES, 1, .resources = {"pod", 1});
    expect("RANKMAP pod:1 pod-1:1 at pod:1000;");
    destroy_job();
}
END_TEST

START_TEST(a_master_port_outside_the_range_is_worth_a_warning)
{
    static const struct named_host named[] = {{"a"}, {"b"}};

    spec = (struct jobspec){.first_port = 5000, .last_port = 5001};
    for (int port = 5001; port <= 5002; port++) {
        create_from(&(struct job_request){&spec, 2, .hosts = named});
        RECEIVE(RESOURCES, 0, .resources = {"a", 1, port});
        expect(port == 5001
                   ? ""
                   : "warn on a: no port of --port-range is free, so MASTER_PORT is not set;");
        destroy_job();
    }
    spec = (struct jobspec){0};
}
END_TEST

START_TEST(only_the_exited_rank_with_the_lowest_world_count_is_broadcast)
{
    start_hosts(4);
    RECEIVE(EXIT, 3, .exit = {3, .world_count = 2});
    RECEIVE(EXIT, 2, .exit = {2, .world_count = 2});
    expect("RANK_LEFT;");
    RECEIVE(EXIT, 1, .exit = {1, .world_count = 1});
    RECEIVE(EARLY_EXIT, 0, .abort = {1, 1, "too soon"});
    expect("RANK_LEFT;STOP 15;grace;");
    for (int host = 0; host < 4; host++)
        RECEIVE(DONE, .host = host);
    expect_end(1, "rank 1 on n-1 exited with status 0 too soon");
}
END_TEST

SUITE(job, the_wait_after_a_success_begins_with_the_last_rank_and_ends_with_the_last_work,
      a_limit_fails_the_job_only_if_it_cuts_work_off,
      only_the_exited_rank_with_the_lowest_world_count_is_broadcast,
      a_master_port_outside_the_range_is_worth_a_warning,
      fences_are_matched_by_kind_members_and_order, a_large_fence_is_one_broadcast_in_chunks,
      a_rank_that_a_fence_lacks_is_named_whenever_it_left,
      a_finished_host_serves_modex_and_its_loss_counts_only_during_a_fetch,
      a_lookup_that_waits_is_answered_whenever_its_rank_exits,
      hosts_go_by_the_users_names_or_else_by_different_ones,
      an_unresponsive_host_is_named_and_its_late_reply_is_dropped,
      the_time_limit_queries_first_and_reports_only_on_libccl, a_secondary_failure_is_not_the_cause,
      secondary_failures_lead_to_the_root_cause_in_any_order,
      a_secondary_failure_without_a_peer_is_the_cause_unless_another_is_found,
      a_rank_that_left_early_is_named_whenever_it_exits, a_job_that_the_user_stops_is_not_restarted,
      success_takes_every_rank_and_every_host, a_dry_run_reports_in_host_order_and_starts_nothing,
      a_refusal_comes_before_anything_runs, the_first_failure_stands_and_the_grace_is_not_cut_short,
      an_abort_never_looks_like_success_by_overflow,
      signals_are_passed_on_once_and_a_second_interrupt_kills, a_lost_host_is_not_waited_for,
      a_rank_is_not_the_cause_of_a_signal_that_all_got, credit_returns_only_for_what_was_written,
      an_agent_that_breaks_the_protocol_fails_the_job)
