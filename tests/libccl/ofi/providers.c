/* What RDMA providers read from the environment, and how their errors reach the user. */
#include <rdma/fi_errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/resource.h>

#include "libccl/ofi/fixture.h"

static const char TAGS[] = "7fffffffffffffff";

/* The strict provider aborts without the variables. */
START_TEST(fork_support_is_turned_on_for_an_old_kernel)
{
    ck_assert_int_ge(personality(UNAME26), 0);
    fixture_use_strict(TAGS);
    fixture_tcp();
    ck_assert(!getenv("RDMAV_FORK_SAFE") && !getenv("CXI_FORK_SAFE"));
}
END_TEST

static int universe_for(const char *world_size)
{
    setenv("WORLD_SIZE", world_size, 1);
    return fixture_use_strict(TAGS)->universe;
}

START_TEST(the_universe_is_the_job)
{
    ck_assert_int_eq(universe_for("3000"), 3000);
    ck_assert_ptr_null(getenv("FI_UNIVERSE_SIZE"));
}
END_TEST

START_TEST(the_universe_of_a_small_job_has_room_for_more)
{
    ck_assert_int_eq(universe_for("2"), 64);
}
END_TEST

START_TEST(the_users_universe_is_kept)
{
    setenv("FI_UNIVERSE_SIZE", "16", 1);
    ck_assert_int_eq(universe_for("3000"), 16);
    ck_assert_str_eq(getenv("FI_UNIVERSE_SIZE"), "16");
}
END_TEST

START_TEST(the_registration_cache_is_off)
{
    ck_assert_int_eq(fixture_use_strict(TAGS)->cache_count, 0);
    ck_assert_ptr_null(getenv("FI_MR_CACHE_MAX_COUNT"));
}
END_TEST

START_TEST(a_user_who_chooses_a_monitor_keeps_the_cache)
{
    struct fixture fixture;

    setenv("FI_MR_CACHE_MONITOR", "userfaultfd", 1);
    setenv("STRICT_PROVIDER", "efa", 1);

    struct strict *strict = fixture_use_strict(TAGS);
    fixture_open(&fixture, "efa");
    ck_assert_int_eq(strict->cache_count, -1);
    ck_assert_int_eq(strict->regions, 0);
    fixture_close(&fixture);
}
END_TEST

START_TEST(the_calling_thread_keeps_its_cpus)
{
    cpu_set_t before, after;
    struct fixture fixture;

    setenv("STRICT_PROVIDER", "psm3", 1);
    fixture_use_strict(TAGS);
    ck_assert_int_eq(sched_getaffinity(0, sizeof before, &before), 0);
    fixture_open(&fixture, fixture_tcp());
    ck_assert_int_eq(sched_getaffinity(0, sizeof after, &after), 0);
    ck_assert(CPU_EQUAL(&before, &after));
    fixture_close(&fixture);
}
END_TEST

START_TEST(an_error_without_text_gives_its_number)
{
    setenv("STRICT_PROVIDER", "opx", 1);

    struct strict *strict = fixture_use_strict(TAGS);
    struct transfer send = fixture_outgoing(1, 1, 50000), receive = fixture_incoming(0, 1, 50000);
    struct fixture fixture;

    fixture_open(&fixture, fixture_tcp());
    strict->fail_tagged = true;
    endpoint_send(fixture.ranks[0], &send);
    endpoint_receive(fixture.ranks[1], &receive);
    fixture_broken(&fixture, 1, &receive, "Input/output error (provider error 12)");
    fixture_sent(&fixture, 0, &send);
    fixture_close(&fixture);
}
END_TEST

/* One endpoint, which sends to itself, so that no other takes the event. */
START_TEST(an_event_breaks_all_transfers_unless_it_is_of_a_lost_peer)
{
    setenv("STRICT_PROVIDER", "efa", 1);

    struct strict *strict = fixture_use_strict(TAGS);
    struct transfer send = fixture_outgoing(0, 1, 100), receive = fixture_incoming(0, 1, 100);
    struct transfer posted = fixture_incoming(0, 2, 50000), unposted = fixture_incoming(0, 3, 100);
    struct endpoint_address addresses[FIXTURE_RANKS] = {0};
    struct fixture fixture = {0};
    struct endpoint *endpoint = fixture_open_one(&fixture, "efa", 0, &addresses[0]);
    struct error error;

    ck_assert_int_eq(endpoint_add_peers(endpoint, addresses, &error), 0);
    endpoint_expect(endpoint, &posted);
    endpoint_receive(endpoint, &unposted);
    endpoint_receive(endpoint, &receive);
    for (strict->event = FI_ECONNABORTED; strict->event;)
        endpoint_poll(endpoint);
    endpoint_send(endpoint, &send);
    fixture_received(&fixture, 0, &receive, 100);
    fixture_sent(&fixture, 0, &send);

    strict->event = FI_ENOBUFS;
    fixture_broken(&fixture, 0, &posted, "No buffer space available (the text of its number)");
    fixture_broken(&fixture, 0, &unposted, "No buffer space available");
    send = fixture_outgoing(0, 4, 100);
    endpoint_send(endpoint, &send);
    fixture_broken(&fixture, 0, &send, "No buffer space available");
    endpoint_shut(endpoint);
    fixture_close(&fixture);
}
END_TEST

START_TEST(a_memlock_limit_that_leaves_no_bounce_buffers_is_named)
{
    struct strict *strict = fixture_use_strict(TAGS);
    struct endpoint_options options = {fixture_tcp(), "127.0.0.1", .size = 1};
    struct endpoint_address address;
    struct error error;

    strict->lock_limit = 64 << 10;
    ck_assert_int_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 << 10, 64 << 10}), 0);
    ck_assert_ptr_null(endpoint_open(&options, &address, &error));
    assert_contains(error.text, "raise the limit on locked memory (ulimit -l), which is 64 KiB");
}
END_TEST

SUITE(providers, fork_support_is_turned_on_for_an_old_kernel, the_universe_is_the_job,
      the_universe_of_a_small_job_has_room_for_more, the_users_universe_is_kept,
      the_registration_cache_is_off, a_user_who_chooses_a_monitor_keeps_the_cache,
      the_calling_thread_keeps_its_cpus, an_error_without_text_gives_its_number,
      an_event_breaks_all_transfers_unless_it_is_of_a_lost_peer,
      a_memlock_limit_that_leaves_no_bounce_buffers_is_named)
