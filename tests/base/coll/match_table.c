#include "base/coll/match_table.h"

#include "support/suite.h"

enum {
    PEERS = 3,
    TAGS = 100,
    KEYS = PEERS * TAGS,
    COPIES = 3,
};

static struct match_table table;
static struct match entries[COPIES][KEYS];

static void fill(void)
{
    for (int copy = 0; copy < COPIES; copy++)
        for (int key = 0; key < KEYS; key++)
            ck_assert_ptr_eq(
                match_put(&table, &entries[copy][key], key % PEERS, (uint64_t)key / PEERS),
                &entries[0][key]);
}

static struct match *take(int key)
{
    return match_take(&table, key % PEERS, (uint64_t)key / PEERS);
}

START_TEST(each_key_is_a_queue_through_any_growth)
{
    fill();
    for (int key = KEYS; key-- > 0;) {
        for (int copy = 0; copy < COPIES; copy++)
            ck_assert_ptr_eq(take(key), &entries[copy][key]);
        ck_assert_ptr_null(take(key));
    }
    ck_assert_uint_eq(table.count, 0);
    match_clear(&table);
}
END_TEST

START_TEST(only_removing_the_oldest_names_a_successor)
{
    fill();
    for (int key = 0; key < KEYS; key++) {
        int gone = 1 + key % 2, kept = COPIES - gone;

        ck_assert_ptr_null(match_remove(&table, &entries[gone][key]));
        ck_assert_ptr_eq(match_remove(&table, &entries[0][key]), &entries[kept][key]);
        ck_assert_ptr_null(match_remove(&table, &entries[kept][key]));
        ck_assert_ptr_null(take(key));
    }
    match_clear(&table);
}
END_TEST

START_TEST(draining_lists_every_entry_once)
{
    int count = 0;

    fill();
    for (struct match *entry = match_drain(&table); entry; entry = entry->next, count++) {
        ck_assert_int_ge(entry->peer, 0);
        entry->peer = -1;
    }
    ck_assert_int_eq(count, (int)(COPIES * KEYS));
    ck_assert_ptr_null(match_drain(&table));
}
END_TEST

START_TEST(the_peers_with_a_tag_are_found_round_robin)
{
    match_put(&table, &entries[0][0], 0, 7);
    match_put(&table, &entries[0][1], 2, 7);
    match_put(&table, &entries[0][2], 3, 8);
    ck_assert_int_eq(match_find_peer(&table, 7, 0, 4), 2);
    ck_assert_int_eq(match_find_peer(&table, 7, 2, 4), 0);
    ck_assert_int_eq(match_find_peer(&table, 8, 3, 4), 3);
    ck_assert_int_eq(match_find_peer(&table, 9, 0, 4), -1);
    match_clear(&table);
}
END_TEST

SUITE(match_table, each_key_is_a_queue_through_any_growth,
      only_removing_the_oldest_names_a_successor, draining_lists_every_entry_once,
      the_peers_with_a_tag_are_found_round_robin)
