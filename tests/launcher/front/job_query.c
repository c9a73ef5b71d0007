#include "launcher/front/fixture.h"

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
    job_query(job, false);
    job_query(job, false);
    reply_status(0, CALL_NONE_YET);
    expect("QUERY;query;");
    job_query_due(job);
    expect("status ranks 0-1: no call of libccl yet\nrank 2 on b: no answer from the host\n;");
    job_query(job, false);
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

START_TEST(the_time_limit_takes_stacks_first_and_reports_calls_only_of_libccl)
{
    for (int call_state = CALL_NONE_YET; call_state <= CALL_RETURNED; call_state++) {
        start_three_ranks();
        job_time_out(job, 5);
        expect("QUERY;query;");
        reply_status(0, CALL_NONE_YET);
        reply_status(1, call_state);
        assert_contains(transcript.text, ";GET_STACKS 0 1 2;stack timer;");
        transcript.text[0] = '\0';
        RECEIVE(STACK, 0, .stack = {0, "poll\nmain\n"});
        RECEIVE(STACK, 0, .stack = {1, "poll\nmain\n"});
        expect("");
        job_query_due(job);
        assert_contains(transcript.text, "stack of rank 2 on b:\n  no answer in time\n"
                                         "stack of ranks 0-1:\n  poll\n  main\n;status ");
        assert_contains(transcript.text, ";STOP 15;grace;");
        ck_assert_int_eq(strstr(transcript.text, "warn ranks 0-1") != NULL,
                         call_state != CALL_NONE_YET);
        finish_both_hosts();
        expect_end(124, "the job reached its time limit of 5 s (--timeout)");
    }
}
END_TEST

START_TEST(a_signal_does_not_wait_for_the_stacks)
{
    start_three_ranks();
    job_time_out(job, 5);
    job_signal(job, SIGINT);
    assert_contains(transcript.text, ";STOP 15;grace;");
    finish_both_hosts();
    expect_end(124, "the job reached its time limit of 5 s (--timeout)");
}
END_TEST

START_TEST(only_the_rank_at_the_end_of_a_chain_of_waits_is_asked_for_its_stack)
{
    struct rank_status entries[] = {{0}, {1}, {2}};

    for (int rank = 0; rank < 2; rank++)
        entries[rank] = (struct rank_status){rank,
                                             .call_state = CALL_BLOCKED,
                                             .missing_count = 1,
                                             .range_count = 1,
                                             {{rank + 1, rank + 1}}};
    start_three_ranks();
    job_query(job, true);
    RECEIVE(STATUS, 0, .status = {entries, 2});
    RECEIVE(STATUS, 1, .status = {entries + 2, 1});
    assert_contains(transcript.text, ";GET_STACKS 2;");
    RECEIVE(STACK, 1, .stack = {2, "main\n"});
    assert_contains(transcript.text, "stack of rank 2 on b:\n  main\n;");
    destroy_job();
}
END_TEST

START_TEST(a_silent_host_has_its_own_ranks_in_any_order_of_ranks)
{
    const struct rank_status entries[] = {{0}, {2}};

    create_from(&(struct job_request){&spec, 2, {4, .is_cyclic = true}});
    for (int host = 0; host < 2; host++)
        RECEIVE(RESOURCES, host, .resources = {"n", 1});
    for (int host = 0; host < 2; host++)
        RECEIVE(PLAN, host, .text = "");
    job_query(job, false);
    RECEIVE(STATUS, 0, .status = {entries, 2});
    job_query_due(job);
    assert_contains(transcript.text, "ranks 1,3: no answer from the host");
    destroy_job();
}
END_TEST

SUITE(job_query, an_unresponsive_host_is_named_and_its_late_reply_is_dropped,
      the_time_limit_takes_stacks_first_and_reports_calls_only_of_libccl,
      a_signal_does_not_wait_for_the_stacks,
      only_the_rank_at_the_end_of_a_chain_of_waits_is_asked_for_its_stack,
      a_silent_host_has_its_own_ranks_in_any_order_of_ranks)
