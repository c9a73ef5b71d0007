#include "launcher/front/fixture.h"

#define MEMBERS(kind, ...)                                                       \
    {                                                                            \
        kind, (struct rank_range[]){__VA_ARGS__},                                \
            sizeof(struct rank_range[]){__VA_ARGS__} / sizeof(struct rank_range) \
    }
#define ENTER(host, text, ...) \
    RECEIVE(FENCE, host, .fence = {MEMBERS(__VA_ARGS__), .data = (text), strlen(text)})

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

SUITE(job_fence, fences_are_matched_by_kind_members_and_order,
      a_large_fence_is_one_broadcast_in_chunks, a_rank_that_a_fence_lacks_is_named_whenever_it_left,
      a_finished_host_serves_modex_and_its_loss_counts_only_during_a_fetch,
      a_lookup_that_waits_is_answered_whenever_its_rank_exits)
