#include "base/limits.h"
#include "launcher/front/fixture.h"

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

SUITE(job, success_takes_every_rank_and_every_host,
      the_wait_after_a_success_begins_with_the_last_rank_and_ends_with_the_last_work,
      a_limit_fails_the_job_only_if_it_cuts_work_off,
      a_dry_run_reports_in_host_order_and_starts_nothing, a_refusal_comes_before_anything_runs,
      the_first_failure_stands_and_the_grace_is_not_cut_short,
      an_abort_never_looks_like_success_by_overflow,
      signals_are_passed_on_once_and_a_second_interrupt_kills,
      a_rank_is_not_the_cause_of_a_signal_that_all_got, a_lost_host_is_not_waited_for,
      credit_returns_only_for_what_was_written, an_agent_that_breaks_the_protocol_fails_the_job,
      secondary_failures_lead_to_the_root_cause_in_any_order,
      a_secondary_failure_without_a_peer_is_the_cause_unless_another_is_found,
      a_secondary_failure_is_not_the_cause, a_rank_that_left_early_is_named_whenever_it_exits,
      a_job_that_the_user_stops_is_not_restarted,
      hosts_go_by_the_users_names_or_else_by_different_ones,
      a_master_port_outside_the_range_is_worth_a_warning,
      only_the_exited_rank_with_the_lowest_world_count_is_broadcast)
