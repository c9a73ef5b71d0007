#include <stdbool.h>
#include <stdlib.h>

#include "base/array.h"
#include "config.h"
#include "libccl/team.h"

enum {
    LARGE = 100003,
    MESSAGES = 12,
};

static const char *const LAYOUTS[] = {"aaa", "aab", "abc"};

static void run_on_each_layout(void (*body)(onecclComm_t comm, int rank, void *context))
{
    for (size_t i = 0; i < (HAVE_LIBFABRIC ? ARRAY_LENGTH(LAYOUTS) : 1); i++)
        team_run(team_spread(LAYOUTS[i]), body, NULL);
}

static size_t count_of(int message)
{
    return message % 3 ? (size_t)message : LARGE;
}

/* Each tag has several messages, small and large. The receives take the tags backwards. */
static void reverse_tags(onecclComm_t comm, int rank, void *context)
{
    int *sent[MESSAGES], *received[MESSAGES];

    (void)context;
    expect_success(onecclGroupStart());
    for (int i = 0; i < MESSAGES; i++) {
        sent[i] = pattern_create(count_of(i), i);
        expect_success(cclSendTagged(sent[i], count_of(i), onecclInt32, (rank + 1) % 3, i / 4 - 1,
                                     comm, NULL));
    }
    for (int place = 0; place < MESSAGES; place++) {
        int i = MESSAGES - 4 - place / 4 * 4 + place % 4;

        received[i] = calloc(count_of(i), sizeof(int));
        expect_success(cclRecvTagged(received[i], count_of(i), onecclInt32, (rank + 2) % 3,
                                     i / 4 - 1, NULL, comm, NULL));
    }
    expect_success(onecclGroupEnd());
    for (int i = 0; i < MESSAGES; i++) {
        pattern_expect(received[i], count_of(i), i);
        free(sent[i]);
        free(received[i]);
    }
}

START_TEST(tags_match_in_any_order_and_each_keeps_its_own)
{
    run_on_each_layout(reverse_tags);
}
END_TEST

static void mix_with_untagged(onecclComm_t comm, int rank, void *context)
{
    int values[] = {1, 2};

    (void)context;
    for (int peer = 1; rank == 0 && peer < 3; peer++) {
        expect_success(cclSendTagged(&values[0], 1, onecclInt32, peer, 0, comm, NULL));
        expect_success(onecclSend(&values[1], 1, onecclInt32, peer, comm, NULL));
    }
    if (rank == 0)
        return;
    expect_success(onecclRecv(&values[0], 1, onecclInt32, 0, comm, NULL));
    expect_success(cclRecvTagged(&values[1], 1, onecclInt32, 0, 0, NULL, comm, NULL));
    ck_assert_int_eq(values[0] * 10 + values[1], 21);
}

START_TEST(they_pass_messages_without_a_tag)
{
    run_on_each_layout(mix_with_untagged);
}
END_TEST

/* All receives are posted at once. */
static void collect(onecclComm_t comm, int rank, void *context)
{
    int sources[4], seen[3] = {0}, *values[4];

    (void)context;
    for (int i = 0; rank > 0 && i < 2; i++) {
        values[i] = pattern_create(LARGE, rank * 2 + i);
        expect_success(cclSendTagged(values[i], LARGE, onecclInt32, 0, 7, comm, NULL));
        free(values[i]);
    }
    if (rank > 0)
        return;
    expect_success(onecclGroupStart());
    for (int i = 0; i < 4; i++) {
        values[i] = calloc(LARGE, sizeof(int));
        expect_success(cclRecvTagged(values[i], LARGE, onecclInt32, CCL_ANY_SOURCE, 7, &sources[i],
                                     comm, NULL));
    }
    expect_success(onecclGroupEnd());
    for (int i = 0; i < 4; i++) {
        pattern_expect(values[i], LARGE, sources[i] * 2 + seen[sources[i]]++);
        free(values[i]);
    }
    expect_failure(cclRecvTagged(seen, 1, onecclInt32, CCL_ANY_SOURCE, 8, NULL, comm, NULL),
                   onecclError,
                   "all other ranks are gone, but one is needed for receive with tag 8 (1 x int32, "
                   "from any rank)");
}

START_TEST(any_source_takes_each_senders_messages_in_order_until_all_are_gone)
{
    run_on_each_layout(collect);
}
END_TEST

struct held_call {
    int rank;       /* that has it */
    int sources[2]; /* of rank 2's receives */
};

static void pass_value(onecclComm_t comm, int rank, int *value, int source, cclStream_t stream)
{
    expect_success(rank == 0 ? cclSendTagged(value, 1, onecclInt32, 2, 7, comm, stream)
                             : cclRecvTagged(value, 1, onecclInt32, source, 7, NULL, comm, stream));
}

/* The first of two calls is behind a receive from rank 1, until the second has had its chance. */
static void hold_first_call(onecclComm_t comm, int rank, const struct held_call *test)
{
    int values[] = {rank == 0, 2 * (rank == 0)}, token = 0;
    cclStream_t streams[2] = {0};
    bool holds = rank == test->rank;

    if (rank == 1) {
        expect_success(onecclRecv(&token, 1, onecclInt32, test->rank, comm, NULL));
        expect_success(onecclSend(&token, 1, onecclInt32, test->rank, comm, NULL));
        return;
    }
    for (int i = 0; holds && i < 2; i++)
        expect_success(cclStreamCreate(&streams[i]));
    if (holds)
        expect_success(onecclRecv(&token, 1, onecclInt32, 1, comm, streams[0]));
    for (int i = 0; i < 2; i++)
        pass_value(comm, rank, &values[i], test->sources[i], streams[i]);
    if (holds) {
        expect_result(cclStreamWait(streams[1], CCL_TICKET_ALL, 20), onecclInProgress);
        expect_success(onecclSend(&rank, 1, onecclInt32, 1, comm, NULL));
    }
    for (int i = 0; holds && i < 2; i++)
        expect_success(cclStreamDestroy(streams[i]));
    ck_assert_int_eq(values[0] * 10 + values[1], 12);
}

static void hold_each_kind_of_call(onecclComm_t comm, int rank, void *context)
{
    static const struct held_call cases[] = {
        {0}, {2}, {2, {0, CCL_ANY_SOURCE}}, {2, {CCL_ANY_SOURCE, CCL_ANY_SOURCE}}};

    (void)context;
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        hold_first_call(comm, rank, &cases[i]);
        expect_success(cclBarrier(comm, NULL));
    }
}

START_TEST(one_peer_and_tag_keep_their_order_across_streams)
{
    run_on_each_layout(hold_each_kind_of_call);
}
END_TEST

START_TEST(any_source_does_not_wait_for_a_receive_behind_it)
{
    int values[2] = {0};
    onecclComm_t comms[3];
    cclStream_t stream;

    expect_success(onecclCommInitAll(comms, 3, NULL));
    expect_success(cclStreamCreate(&stream));
    pass_value(comms[2], 2, &values[0], CCL_ANY_SOURCE, stream);
    pass_value(comms[2], 2, &values[1], 0, stream);
    for (int value = 1; value <= 2; value++)
        pass_value(comms[0], 0, &value, 0, NULL);
    expect_success(cclStreamDestroy(stream));
    ck_assert_int_eq(values[0] * 10 + values[1], 12);
    for (int rank = 0; rank < 3; rank++)
        expect_success(onecclCommDestroy(comms[rank]));
}
END_TEST

/* Rank 0 has two sends to rank 2, and the second expires. Before them it has a receive from rank 1:
 * on a third stream; or on that of the first send, with the same or another communicator. */
START_TEST(an_expired_call_that_has_not_begun_names_what_it_waits_for)
{
    static const char *const causes[] = {"waiting for rank 2\n", "waiting for rank 1\n",
                                         "from 1) on another communicator"};
    static int values[LARGE];

    for (int i = 0; i < 3; i++) {
        onecclComm_t comms[2][3];
        cclStream_t streams[3];

        for (int each = 0; each < 2; each++)
            expect_success(onecclCommInitAll(comms[each], 3, NULL));
        for (int each = 0; each < 3; each++)
            expect_success(cclStreamCreate(&streams[each]));
        expect_success(onecclRecv(values, 1, onecclInt32, 1, comms[i == 2][0], streams[i ? 0 : 2]));
        for (int each = 0; each < 2; each++)
            expect_success(
                cclSendTagged(values, LARGE, onecclInt32, 2, 7, comms[0][0], streams[each]));
        expect_success(cclStreamExpire(streams[1]));
        expect_failure(cclStreamSynchronize(streams[1]), onecclError, causes[i]);
        expect_success(onecclCommGetAsyncError(comms[1][0]));
        for (int each = 0; each < 6; each++)
            expect_success(onecclCommAbort(comms[each / 3][each % 3]));
        for (int each = 0; each < 3; each++)
            cclStreamDestroy(streams[each]);
    }
}
END_TEST

static void name_no_rank(onecclComm_t comm, int rank, void *context)
{
    (void)context;
    expect_refusal(cclSendTagged(&rank, 1, onecclInt32, CCL_ANY_SOURCE, 0, comm, NULL),
                   "peer is -1");
    expect_refusal(onecclRecv(&rank, 1, onecclInt32, CCL_ANY_SOURCE, comm, NULL), "peer is -1");
}

START_TEST(only_a_tagged_receive_takes_any_source)
{
    team_run(1, name_no_rank, NULL);
}
END_TEST

SUITE(tagged, tags_match_in_any_order_and_each_keeps_its_own, they_pass_messages_without_a_tag,
      any_source_takes_each_senders_messages_in_order_until_all_are_gone,
      one_peer_and_tag_keep_their_order_across_streams,
      any_source_does_not_wait_for_a_receive_behind_it,
      an_expired_call_that_has_not_begun_names_what_it_waits_for,
      only_a_tagged_receive_takes_any_source)
