#include "affinity/table.h"

#include <stdlib.h>

#include "affinity/scene.h"
#include "support/suite.h"

static void expect_table(const char *machine, const char *mask, struct placement_request request,
                         const char *expected)
{
    struct scene scene = scene_load(machine, mask);
    struct plan plan = scene_plan(&scene, request);
    struct error error;
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);

    scene_free(&scene);
    ck_assert_int_eq(table_print(&plan, "n02", 9, stream, &error), 0);
    ck_assert_int_eq(fclose(stream), 0);
    ck_assert_str_eq(text, expected);
    free(text);
    plan_free(&plan);
}

START_TEST(each_rank_has_a_row)
{
    expect_table(
        "numa:2 core:4 pu:2", NULL,
        (struct placement_request){.rank_count = 2, .worker_count = 2, .workers_named = true},
        "n02: 2 ranks on 2 NUMA nodes, 8 cores, 16 hardware threads\n"
        "  rank  cpus  workers  node  threads\n"
        "  9     0-3   4,6      0     2\n"
        "  10    8-11  12,14    1     2\n");
}
END_TEST

START_TEST(what_is_unusual_gets_a_note)
{
    expect_table(
        "core:4 pu:1", "1-2",
        (struct placement_request){.rank_count = 3, .worker_count = 1, .workers_named = true},
        "n02: 3 ranks on 1 NUMA node, 2 cores, 2 hardware threads\n"
        "  rank  cpus  workers  node  threads\n"
        "  9     1     1        0     1\n"
        "  10    1     1        0     1\n"
        "  11    2     2        0     1\n"
        "  note: this job may use only CPUs 1-2 (inherited CPU mask)\n"
        "  note: 3 ranks share 2 cores\n"
        "  note: 3 ranks have no core to spare, so workers share the application's\n");
}
END_TEST

START_TEST(long_lists_go_on_in_the_next_line)
{
    expect_table("package:2 core:20 pu:1(indexes=20*2:1*20)", NULL,
                 (struct placement_request){.rank_count = 2},
                 "n02: 2 ranks on 1 NUMA node, 40 cores, 40 hardware threads\n"
                 "  rank  cpus                                      workers  node  threads\n"
                 "  9     0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,  -        0     20\n"
                 "        30,32,34,36,38\n"
                 "  10    1,3,5,7,9,11,13,15,17,19,21,23,25,27,29,  -        0     20\n"
                 "        31,33,35,37,39\n");
}
END_TEST

SUITE(table, each_rank_has_a_row, what_is_unusual_gets_a_note, long_lists_go_on_in_the_next_line)
