#include "launcher/hosts/rankmap.h"

#include <stdlib.h>

#include "base/array.h"
#include "support/random.h"
#include "support/suite.h"

enum {
    MOST_HOSTS = 8,
    DEFAULT_RANKS = 7,
};

static struct job_host hosts[MOST_HOSTS];
static struct error error;

/* Returns the number of hosts that got ranks. */
static int assign(struct rankmap_request request, int host_count)
{
    int needed = rankmap_hosts_needed(&request, host_count, &error);

    for (int i = 0; i < needed; i++)
        hosts[i] = (struct job_host){"a", DEFAULT_RANKS};
    return needed < 0 || rankmap_assign(hosts, needed, &request, &error) < 0 ? -1 : needed;
}

START_TEST(each_rule_gives_its_counts)
{
    static const int slots[] = {4, 4, 2};
    static const struct {
        struct rankmap_request request;
        int counts[3];
    } cases[] = {
        {{0}, {DEFAULT_RANKS, DEFAULT_RANKS, DEFAULT_RANKS}},
        {{.rank_count = 8}, {3, 3, 2}},
        {{.rank_count = 2}, {1, 1}},
        {{.ranks_per_host = 3, .slots = slots}, {3, 3, 3}},
        {{.rank_count = 4, .ranks_per_host = 3}, {3, 1}},
        {{.slots = slots}, {4, 4, 2}},
        {{.rank_count = 5, .slots = slots}, {4, 1}},
        {{.rank_count = 12, .slots = slots}, {5, 5, 2}},
        {{.rank_count = 5, .slots = slots, .slots_are_tasks = true}, {2, 2, 1}},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        int needed = assign(cases[i].request, 3);

        for (int host = 0; host < 3; host++)
            ck_assert_msg((host < needed ? hosts[host].rank_count : 0) == cases[i].counts[host],
                          "case %zu, host %d", i, host);
    }
}

START_TEST(what_cannot_be_met_is_refused)
{
    ck_assert_int_eq(assign((struct rankmap_request){7, 3}, 2), -1);
    ck_assert_str_eq(error.text, "7 ranks at 3 a host need 3 hosts, but there are 2");
    ck_assert_int_eq(assign((struct rankmap_request){8193}, 2), -1);
    assert_contains(error.text, "4097 ranks on a are past the limit of 4096");
}

static bool is_sound(const struct rankmap_request *request, int needed, int host_count)
{
    int slot_count = 0;

    for (int i = 0; i < host_count; i++)
        slot_count += request->slots[i];
    for (int i = 0; i < needed; i++) {
        int count = hosts[i].rank_count;

        if (count < 1 || (request->rank_count <= slot_count && count > request->slots[i]) ||
            (request->rank_count >= slot_count && count < request->slots[i]))
            return false;
    }
    return needed > 0 && job_hosts_ranks_before(hosts, needed) == request->rank_count;
}

START_TEST(no_host_is_overfull_while_another_has_slot_count)
{
    for (uint64_t seed = 0; seed < 20000; seed++) {
        uint64_t state = seed;
        int slots[MOST_HOSTS];
        int host_count = 1 + (int)random_below(&state, MOST_HOSTS);
        struct rankmap_request request = {1 + (int)random_below(&state, 60), 0, slots, seed % 2};

        for (int i = 0; i < host_count; i++)
            slots[i] = 1 + (int)random_below(&state, 9);
        if (!is_sound(&request, assign(request, host_count), host_count))
            ck_abort_msg("seed %d", (int)seed);
    }
}

SUITE(rankmap, each_rule_gives_its_counts, what_cannot_be_met_is_refused,
      no_host_is_overfull_while_another_has_slot_count)
