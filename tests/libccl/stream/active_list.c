/* More requests than an active list polls, so that most of them are suspended. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "config.h"
#include "libccl/team.h"

enum {
    MANY = 150,
    RENDEZVOUS = 20011, /* elements, on either transport */
    STRIDE = 67,        /* it has no factor in common with MANY */
};

static const char *const LAYOUTS[] = {"aaa", "aab"};

static void run_on_each_layout(void (*body)(onecclComm_t comm, int rank, void *context),
                               void *context)
{
    setenv("CCL_TIMEOUT", "30", 1); /* only there to name a hang */
    for (size_t i = 0; i < (HAVE_LIBFABRIC ? ARRAY_LENGTH(LAYOUTS) : 1); i++)
        team_run(team_spread(LAYOUTS[i]), body, context);
}

static size_t count_of(int message)
{
    return message % 4 ? (size_t)message : RENDEZVOUS;
}

static int shuffled(int place)
{
    return place * STRIDE % MANY;
}

static void create_streams(cclStream_t streams[MANY])
{
    for (int i = 0; i < MANY; i++)
        expect_success(cclStreamCreate(&streams[i]));
}

static void destroy_streams(cclStream_t streams[MANY], onecclResult_t result)
{
    for (int i = 0; i < MANY; i++)
        expect_result(cclStreamDestroy(streams[i]), result);
}

struct matching {
    int tag_count; /* 0 for no tags */
    bool is_from_any;
};

static void send_message(onecclComm_t comm, int peer, int *values, int message, int tag_count)
{
    size_t count = count_of(message);

    expect_success(
        tag_count ? cclSendTagged(values, count, onecclInt32, peer, message % tag_count, comm, NULL)
                  : onecclSend(values, count, onecclInt32, peer, comm, NULL));
}

static void receive_message(onecclComm_t comm, int peer, int *values, int message, int tag_count)
{
    size_t count = count_of(message);

    expect_success(tag_count ? cclRecvTagged(values, count, onecclInt32, peer, message % tag_count,
                                             NULL, comm, NULL)
                             : onecclRecv(values, count, onecclInt32, peer, comm, NULL));
}

static void pass_round_a_ring(onecclComm_t comm, int rank, void *context)
{
    const struct matching *test = context;
    int *sent[MANY], *received[MANY], sums[MANY];

    expect_success(onecclGroupStart());
    for (int i = 0; i < MANY; i++) {
        sent[i] = pattern_create(count_of(i), i);
        send_message(comm, (rank + 1) % 3, sent[i], i, test->tag_count);
        sums[i] = i;
        expect_success(onecclAllReduce(&sums[i], &sums[i], 1, onecclInt32, onecclSum, comm, NULL));
    }
    for (int place = 0; place < MANY; place++) {
        int i = test->tag_count == MANY ? shuffled(place) : place;

        received[i] = calloc(count_of(i), sizeof(int));
        receive_message(comm, test->is_from_any ? CCL_ANY_SOURCE : (rank + 2) % 3, received[i], i,
                        test->tag_count);
    }
    expect_success(onecclGroupEnd());
    for (int i = 0; i < MANY; i++) {
        pattern_expect(received[i], count_of(i), i);
        ck_assert_int_eq(sums[i], i + i + i);
        free(sent[i]);
        free(received[i]);
    }
}

START_TEST(a_large_group_matches_by_number_by_tag_and_from_any_source)
{
    static struct matching cases[] = {{0}, {1}, {7}, {MANY}, {7, true}, {MANY, true}};

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        run_on_each_layout(pass_round_a_ring, &cases[i]);
}
END_TEST

struct one_by_one {
    int queuing_rank, source;
};

/* One side queues all its calls. The other makes them one by one in another order, and goes on only
 * when the first has seen that call end. */
static void end_one_by_one(onecclComm_t comm, int rank, void *context)
{
    const struct one_by_one *test = context;
    bool queues = rank == test->queuing_rank;
    cclStream_t streams[MANY] = {0};
    int *values[MANY];

    if (rank == 1)
        return;
    for (int i = 0; i < MANY; i++)
        values[i] = pattern_create(count_of(i), rank == 0 ? i : -1);
    if (queues)
        create_streams(streams);
    for (int place = 0; place < MANY; place++) {
        int i = queues ? place : shuffled(place);

        expect_success(
            rank == 0 ? cclSendTagged(values[i], count_of(i), onecclInt32, 2, i, comm, streams[i])
                      : cclRecvTagged(values[i], count_of(i), onecclInt32, test->source, i, NULL,
                                      comm, streams[i]));
        if (!queues)
            expect_success(onecclRecv(&i, 1, onecclInt32, 2 - rank, comm, NULL));
    }
    for (int place = 0; queues && place < MANY; place++) {
        expect_success(cclStreamSynchronize(streams[shuffled(place)]));
        expect_success(onecclSend(&place, 1, onecclInt32, 2 - rank, comm, NULL));
    }
    if (queues)
        destroy_streams(streams, onecclSuccess);
    for (int i = 0; i < MANY; i++) {
        pattern_expect(values[i], count_of(i), i);
        free(values[i]);
    }
}

START_TEST(a_suspended_send_or_receive_ends_before_those_ahead_of_it)
{
    run_on_each_layout(end_one_by_one, &(struct one_by_one){0, 0});
    run_on_each_layout(end_one_by_one, &(struct one_by_one){2, 0});
    run_on_each_layout(end_one_by_one, &(struct one_by_one){2, CCL_ANY_SOURCE});
}
END_TEST

/* Each sum reads the one before. The first half is held until the second has been admitted. */
START_TEST(collectives_that_are_admitted_out_of_order_run_in_order)
{
    cclStream_t streams[MANY], gate;
    onecclComm_t comms[2], gates[2];
    int sums[MANY + 1] = {0}, one = 1, ignored;

    expect_success(onecclCommInitAll(comms, 2, NULL));
    expect_success(onecclCommInitAll(gates, 2, NULL));
    create_streams(streams);
    expect_success(cclStreamCreate(&gate));
    expect_success(cclBarrier(gates[0], gate));
    for (int i = 0; i < MANY; i++) {
        if (i < MANY / 2)
            expect_success(cclStreamDependOn(streams[i], gate, CCL_TICKET_ALL));
        expect_success(onecclAllReduce(&sums[i], &sums[i + 1], 1, onecclInt32, onecclSum, comms[0],
                                       streams[i]));
    }
    expect_success(cclBarrier(gates[1], NULL));
    for (int i = 0; i < MANY; i++)
        expect_success(onecclAllReduce(&one, &ignored, 1, onecclInt32, onecclSum, comms[1], NULL));
    destroy_streams(streams, onecclSuccess);
    ck_assert_int_eq(sums[MANY], MANY);
    expect_success(cclStreamDestroy(gate));
    for (int i = 0; i < 2; i++) {
        expect_success(onecclCommDestroy(comms[i]));
        expect_success(onecclCommDestroy(gates[i]));
    }
}
END_TEST

START_TEST(dependencies_in_any_order_are_met_each_at_its_own_ticket)
{
    cclStream_t streams[MANY], other;
    onecclComm_t comms[2], alone;
    uint64_t tickets[MANY];
    int values[MANY], copies[MANY];

    expect_success(onecclCommInitAll(comms, 2, NULL));
    expect_success(onecclCommInitAll(&alone, 1, NULL));
    create_streams(streams);
    expect_success(cclStreamCreate(&other));
    for (int i = 0; i < MANY; i++) {
        expect_success(onecclRecv(&values[i], 1, onecclInt32, 1, comms[0], other));
        expect_success(cclStreamRecord(other, &tickets[i]));
    }
    for (int place = 0; place < MANY; place++) {
        int i = shuffled(MANY - 1 - place);

        expect_success(cclStreamDependOn(streams[i], other, tickets[i]));
    }
    for (int i = 0; i < MANY; i++)
        expect_success(
            onecclAllReduce(&values[i], &copies[i], 1, onecclInt32, onecclSum, alone, streams[i]));
    for (int i = 0; i < MANY; i++) {
        expect_result(cclStreamWait(streams[i], CCL_TICKET_ALL, 0), onecclInProgress);
        expect_success(onecclSend(&i, 1, onecclInt32, 0, comms[1], NULL));
        expect_success(cclStreamDestroy(streams[i]));
        ck_assert_int_eq(copies[i], i);
    }
    expect_success(cclStreamDestroy(other));
    expect_success(onecclCommDestroy(alone));
    for (int i = 0; i < 2; i++)
        expect_success(onecclCommDestroy(comms[i]));
}
END_TEST

/* Receives, large sends and barriers, none of which rank 2 answers. */
static void queue_unanswered(onecclComm_t comm, cclStream_t streams[MANY])
{
    static int values[RENDEZVOUS];

    create_streams(streams);
    for (int i = 0; i < MANY; i += 3) {
        expect_success(cclSendTagged(values, RENDEZVOUS, onecclInt32, 2, i % 4, comm, streams[i]));
        expect_success(cclBarrier(comm, streams[i + 1]));
        expect_success(onecclRecv(values, 1, onecclInt32, 2, comm, streams[i + 2]));
    }
}

/* Rank 0 may not be failed by the others' leaving before it has queued all. */
static void lose_the_peer(onecclComm_t comm, int rank, void *context)
{
    cclStream_t streams[MANY], gate;

    (void)context;
    if (rank > 0) {
        expect_success(cclRecvTagged(&rank, 1, onecclInt32, 0, MANY, NULL, comm, NULL));
        return;
    }
    expect_success(cclStreamCreate(&gate));
    queue_unanswered(comm, streams);
    expect_success(onecclGroupStart());
    for (int peer = 1; peer < 3; peer++)
        expect_success(cclSendTagged(&rank, 1, onecclInt32, peer, MANY, comm, gate));
    expect_success(onecclGroupEnd());
    destroy_streams(streams, onecclError);
    assert_contains(onecclGetLastError(NULL), "has aborted or destroyed the communicator");
    cclStreamDestroy(gate);
}

START_TEST(suspended_requests_fail_with_their_peer)
{
    run_on_each_layout(lose_the_peer, NULL);
}
END_TEST

START_TEST(a_suspended_request_can_be_expired_or_aborted)
{
    for (int expires = 0; expires < 2; expires++) {
        cclStream_t streams[MANY];
        onecclComm_t comms[3];

        expect_success(onecclCommInitAll(comms, 3, NULL));
        queue_unanswered(comms[0], streams);
        expect_result(cclStreamWait(streams[MANY - 1], CCL_TICKET_ALL, 5), onecclInProgress);
        if (expires) {
            expect_success(cclStreamExpire(streams[MANY - 1]));
            expect_failure(cclStreamWait(streams[MANY - 1], CCL_TICKET_ALL, -1), onecclError,
                           "waiting for rank 2");
        }
        for (int rank = 0; rank < 3; rank++)
            expect_success(onecclCommAbort(comms[rank]));
        destroy_streams(streams, onecclError);
    }
}
END_TEST

/* The time that an error states. */
static double seconds_in(const char *text)
{
    assert_contains(text, ") for ");
    return strtod(strstr(text, ") for ") + strlen(") for "), NULL);
}

START_TEST(a_suspended_request_has_waited_since_it_was_blocked)
{
    cclStream_t streams[MANY];
    onecclComm_t comms[3];

    expect_success(onecclCommInitAll(comms, 3, NULL));
    queue_unanswered(comms[0], streams);
    expect_result(cclStreamWait(streams[MANY - 1], CCL_TICKET_ALL, 300), onecclInProgress);
    expect_success(cclStreamExpire(streams[MANY - 1]));
    expect_result(cclStreamWait(streams[MANY - 1], CCL_TICKET_ALL, -1), onecclError);
    ck_assert_double_ge(seconds_in(onecclGetLastError(NULL)), 0.15);
    for (int rank = 0; rank < 3; rank++)
        expect_success(onecclCommAbort(comms[rank]));
    destroy_streams(streams, onecclError);
}
END_TEST

/* All the messages together take longer than the timeout. Rank 0 has them in a group, and
 * rank 1 takes them from the last. `source` is that of the receives, whichever rank has those. */
static void exchange_slowly(onecclComm_t comm, int rank, void *context)
{
    int values[RENDEZVOUS] = {0};
    int source = *(int *)context;
    bool sends = source == 0 ? rank == 0 : rank == 1;

    if (rank == 0)
        expect_success(onecclGroupStart());
    for (int i = 0; i < MANY; i++) {
        int tag = rank == 0 ? i : MANY - 1 - i;

        if (rank == 1)
            usleep(5000);
        expect_success(
            sends ? cclSendTagged(values, RENDEZVOUS, onecclInt32, 1 - rank, tag, comm, NULL)
                  : cclRecvTagged(values, RENDEZVOUS, onecclInt32, source, tag, NULL, comm, NULL));
    }
    if (rank == 0)
        expect_success(onecclGroupEnd());
}

static void exchange_slowly_with(int index, void *context)
{
    (void)context;
    team_run(2, exchange_slowly, &(int){CCL_ANY_SOURCE + index});
}

START_TEST(progress_with_its_peer_keeps_a_call_from_timing_out)
{
    setenv("CCL_TIMEOUT", "0.5", 1);
    threads_run(3, exchange_slowly_with, NULL);
}
END_TEST

static int count_warnings(FILE *log)
{
    static char text[1 << 16];
    ssize_t bytes = pread(fileno(log), text, sizeof text - 1, 0);
    int count = 0;

    ck_assert_int_ge(bytes, 0);
    text[bytes] = '\0';
    for (const char *rest = text; (rest = strstr(rest, "in receive")); rest++)
        count++;
    return count;
}

START_TEST(receives_from_one_source_share_a_warning)
{
    FILE *log = tmpfile();
    cclStream_t streams[MANY];
    onecclComm_t comms[2];
    int value;

    setenv("CCL_WARN_AFTER", "0.005", 1);
    ck_assert_int_eq(dup2(fileno(log), STDERR_FILENO), STDERR_FILENO);
    expect_success(onecclCommInitAll(comms, 2, NULL));
    create_streams(streams);
    expect_success(onecclGroupStart());
    for (int i = 0; i < MANY; i++)
        expect_success(cclRecvTagged(&value, 1, onecclInt32, i % 2 ? 1 : CCL_ANY_SOURCE, i, NULL,
                                     comms[0], streams[i]));
    expect_success(onecclGroupEnd());
    do
        expect_result(cclStreamWait(streams[0], CCL_TICKET_ALL, 150), onecclInProgress);
    while (count_warnings(log) < 2);
    ck_assert_int_eq(count_warnings(log), 2);
    for (int rank = 0; rank < 2; rank++)
        expect_success(onecclCommAbort(comms[rank]));
    destroy_streams(streams, onecclError);
    fclose(log);
}
END_TEST

SUITE(active_list, a_large_group_matches_by_number_by_tag_and_from_any_source,
      a_suspended_send_or_receive_ends_before_those_ahead_of_it,
      collectives_that_are_admitted_out_of_order_run_in_order,
      dependencies_in_any_order_are_met_each_at_its_own_ticket,
      suspended_requests_fail_with_their_peer, a_suspended_request_can_be_expired_or_aborted,
      a_suspended_request_has_waited_since_it_was_blocked,
      progress_with_its_peer_keeps_a_call_from_timing_out, receives_from_one_source_share_a_warning)
