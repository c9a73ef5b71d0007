#include "launcher/status/text.h"

#include <signal.h>
#include <stdlib.h>

#include "support/suite.h"
#include "wire/signature.h"

enum {
    FLOAT32 = 7,
    MANY = 1000,
};

static struct rank_status entries[MANY];

static struct rank_status in_call(int rank, int size, enum call_kind kind, int root)
{
    return (struct rank_status){rank,
                                RANK_RUNNING,
                                809 + rank,
                                .call_state = CALL_IN_PROGRESS,
                                .form = signature_make(kind, FLOAT32, 0, root, 0).form,
                                .count = 1048576,
                                .sequence = 1042,
                                .comm_id = 0xa,
                                .comm_size = size};
}

static void wait_for(struct rank_status *entry, int first, int last)
{
    entry->call_state = CALL_BLOCKED;
    entry->missing_count += last - first + 1;
    entry->missing_ranges[entry->range_count][0] = first;
    entry->missing_ranges[entry->range_count++][1] = last;
}

static char *summary_of(int count)
{
    char *text;
    FILE *stream = open_memstream(&text, &(size_t){0});

    status_print_ranks(
        &(struct status_report){NULL, entries, (size_t)count, &(struct job_host){"a", count}, 1},
        stream);
    fclose(stream);
    return text;
}

static void expect(int count, const char *expected)
{
    char *text = summary_of(count);

    ck_assert_str_eq(text, expected);
    free(text);
}

START_TEST(equal_ranks_share_a_line_and_waiting_ranks_come_first)
{
    for (int rank = 0; rank < 8; rank++) {
        entries[rank] = in_call(rank, 8, CALL_ALLREDUCE, 0);
        wait_for(&entries[rank], 3, 3);
        entries[rank].waited_seconds = 30 + (rank == 5);
    }
    entries[3].call_state = CALL_RETURNED;
    entries[3].sequence--;
    expect(8, "ranks 0-2,4-7: in allreduce #1042 (1048576 x float32, sum) for 31 s, "
              "waiting for rank 3\n"
              "rank 3 (pid 812): outside libccl since allreduce #1041\n");
}
END_TEST

START_TEST(ranks_that_do_not_run_wait_for_nobody)
{
    for (int rank = 0; rank < 3; rank++) {
        entries[rank] = in_call(rank, 6, CALL_BARRIER, 0);
        wait_for(&entries[rank], 4, 5);
        entries[rank].state = rank ? RANK_ENDED : RANK_STOPPED;
    }
    entries[1].signal = SIGKILL;
    entries[2].call_state = CALL_RETURNED;
    entries[3] = (struct rank_status){3, RANK_ENDED, .code = 2};
    entries[4] = (struct rank_status){4, RANK_RUNNING, 5};
    entries[5] = (struct rank_status){5, RANK_UNSTARTED};
    expect(6, "rank 0 (pid 809): stopped, in barrier #1042\n"
              "rank 1: killed by SIGKILL, in barrier #1042\n"
              "rank 2: exited with status 0, after barrier #1042\n"
              "rank 3: exited with status 2, never called libccl\n"
              "rank 4 (pid 5): no call of libccl yet\n"
              "rank 5: not started\n");
}
END_TEST

START_TEST(communicators_are_named_where_they_differ)
{
    for (int rank = 0; rank < 2; rank++) {
        entries[rank] = in_call(rank, 2, CALL_BARRIER, 0);
        entries[rank].comm_id += (uint64_t)rank;
    }
    wait_for(&entries[0], 1, 1);
    entries[1].call_state = CALL_BLOCKED;
    entries[1].missing_count = 1;
    expect(2, "rank 0 (pid 809): in barrier #1042 on communicator 0000000a of 2 ranks for 0 s, "
              "waiting for rank 1\n"
              "rank 1 (pid 810): in barrier #1042 on communicator 0000000b of 2 ranks for 0 s, "
              "waiting for 1 rank\n");
}
END_TEST

START_TEST(long_lists_of_ranks_are_cut_and_counted)
{
    for (int rank = 0; rank < MANY; rank += 2) {
        entries[rank] = in_call(rank, MANY, CALL_BARRIER, 0);
        wait_for(&entries[rank], 1, 1);
        wait_for(&entries[rank], 3, 3);
        entries[rank].missing_count = MANY / 2;
        entries[rank + 1] = (struct rank_status){.world_rank = rank + 1};
    }
    expect(MANY, "ranks 0,2,4,6,8,10,12,14 and 492 more: in barrier #1042 for 0 s, "
                 "waiting for ranks 1,3 and 498 more\n"
                 "ranks 1,3,5,7,9,11,13,15 and 492 more: no call of libccl yet\n");
}
END_TEST

START_TEST(a_thousand_different_ranks_are_few_lines_that_show_the_awaited_rank)
{
    int line_count = 0;

    for (int rank = 0; rank < MANY; rank++) {
        entries[rank] = in_call(rank, MANY, CALL_RECV, rank + 1);
        if (rank < 500)
            wait_for(&entries[rank], 900, 900);
    }

    char *text = summary_of(MANY);
    for (const char *letter = text; *letter; letter++)
        line_count += *letter == '\n';
    ck_assert_int_eq(line_count, 18);
    assert_contains(text, "\nand 492 more waiting\nrank 900 (pid 1709): in receive");
    assert_contains(text, "\nand 492 more not waiting\n");
    free(text);
}
END_TEST

SUITE(status_text, equal_ranks_share_a_line_and_waiting_ranks_come_first,
      ranks_that_do_not_run_wait_for_nobody, communicators_are_named_where_they_differ,
      long_lists_of_ranks_are_cut_and_counted,
      a_thousand_different_ranks_are_few_lines_that_show_the_awaited_rank)
