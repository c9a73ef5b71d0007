#include "launcher/front/fixture.h"

#define LEFT_OUT(host, rank) RECEIVE(LEFT_OUT, host, .ranks = {(int[]){rank}, 1})

static void start_to_keep_going(void)
{
    spec.keeps_going = true;
    start_three_ranks();
}

START_TEST(a_failure_that_a_shrink_has_left_out_is_a_success)
{
    start_to_keep_going();
    RECEIVE(EXIT, 0, .exit = {1, .signal = SIGSEGV});
    expect("warn rank 1 on a was killed by SIGSEGV;");
    LEFT_OUT(1, 1);
    RECEIVE(EXIT, 1, .exit = {2});
    RECEIVE(EXIT, 0, .exit = {0});
    expect("warn the job has finished without rank 1;");
    finish_both_hosts();
    expect_end(0, "");
}
END_TEST

START_TEST(any_other_gives_the_status_of_the_first_even_if_its_report_is_late)
{
    start_to_keep_going();
    RECEIVE(EXIT, 1, .exit = {2, 1, .has_missed = true, 1});
    RECEIVE(EXIT, 0, .exit = {1, 7});
    LEFT_OUT(0, 1);
    expect("warn rank 2 on b exited with status 1;warn rank 1 on a exited with status 7;");
    RECEIVE(EXIT, 0, .exit = {0});
    finish_both_hosts();
    ck_assert(job_outcome(job)->may_restart);
    expect_end(7, "the job has failed: rank 2 failed, and no shrink has left it out\n"
                  "the first failure: rank 1 on a exited with status 7");
}
END_TEST

START_TEST(a_lost_host_is_announced_and_no_longer_asked)
{
    start_to_keep_going();
    job_host_lost(job, 1, "it is gone");
    expect("HOST_LOST;warn lost the agent on b: it is gone;");
    job_query(job, false);
    RECEIVE(STATUS, 0, .status = {(struct rank_status[]){{0}, {1}}, 2});
    assert_contains(transcript.text, "rank 2 on b: lost with the host");
    LEFT_OUT(0, 2);
    RECEIVE(EXIT, 0, .exit = {0});
    RECEIVE(EXIT, 0, .exit = {1});
    RECEIVE(DONE, .host = 0);
    ck_assert(job_must_drop_host(job, 1) && !job_must_drop_host(job, 0));
    expect_end(0, "");
}
END_TEST

START_TEST(the_loss_of_our_own_host_ends_the_job)
{
    start_to_keep_going();
    job_host_lost(job, 0, "it is gone");
    expect("HOST_LOST;STOP 15;grace;");
    RECEIVE(DONE, .host = 1);
    expect_end(125, "lost the agent on a: it is gone");
}
END_TEST

START_TEST(such_a_loss_leaves_the_status_of_an_earlier_failure)
{
    start_to_keep_going();
    RECEIVE(EXIT, 0, .exit = {1, 7});
    job_host_lost(job, 0, "it is gone");
    RECEIVE(DONE, .host = 1);
    expect_end(7, "lost the agent on a: it is gone");
}
END_TEST

START_TEST(a_host_whose_ranks_have_ended_is_announced_too)
{
    start_to_keep_going();
    RECEIVE(EXIT, 1, .exit = {2, 9});
    RECEIVE(DONE, .host = 1);
    expect("warn rank 2 on b exited with status 9;");
    job_host_lost(job, 1, "it is gone");
    expect("HOST_LOST;");
    destroy_job();
}
END_TEST

START_TEST(a_rank_that_was_left_out_excuses_no_failure)
{
    start_to_keep_going();
    LEFT_OUT(0, 2);
    RECEIVE(EXIT, 0, .exit = {0, 3});
    RECEIVE(EXIT, 0, .exit = {1});
    LEFT_OUT(1, 0);
    RECEIVE(EXIT, 1, .exit = {2});
    finish_both_hosts();
    expect_end(3, "the job has failed: rank 0 failed, and no shrink has left it out\n"
                  "the first failure: rank 0 on a exited with status 3");
}
END_TEST

START_TEST(a_wait_for_ranks_that_were_left_out_is_not_silent)
{
    start_to_keep_going();
    LEFT_OUT(0, 2);
    RECEIVE(EXIT, 0, .exit = {0});
    expect("LEFT_OUT;");
    RECEIVE(EXIT, 0, .exit = {1});
    job_notice_due(job);
    expect("linger;warn waiting for rank 2, which a shrink has left out; --linger limits this;");
    destroy_job();
}
END_TEST

START_TEST(a_fence_that_needs_a_failed_rank_ends_the_job)
{
    start_to_keep_going();
    RECEIVE(EXIT, 1, .exit = {2, 9});
    RECEIVE(FENCE, 0, .fence = {{FENCE_OF_PMIX, &(struct rank_range){0, 2}, 1}, .data = "x", 1});
    finish_both_hosts();
    expect_end(9, "rank 2 on b failed while other ranks were waiting for it");
}
END_TEST

SUITE(job_keep_going, a_failure_that_a_shrink_has_left_out_is_a_success,
      any_other_gives_the_status_of_the_first_even_if_its_report_is_late,
      a_lost_host_is_announced_and_no_longer_asked, the_loss_of_our_own_host_ends_the_job,
      such_a_loss_leaves_the_status_of_an_earlier_failure,
      a_host_whose_ranks_have_ended_is_announced_too, a_rank_that_was_left_out_excuses_no_failure,
      a_wait_for_ranks_that_were_left_out_is_not_silent,
      a_fence_that_needs_a_failed_rank_ends_the_job)
