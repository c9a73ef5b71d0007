/* Communicators that share a libfabric endpoint. Each fixture is one communicator. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "libccl/ofi/fixture.h"
#include "ofi/shared_endpoint.h"
#include "ofi/wire_tag.h"
#include "ofi/withdrawal.h"

enum {
    MEDIUM = 50000,  /* no eager send, but one message on any provider */
    HUGE = 64 << 20, /* more than the sockets hold */
};

static void pass(struct fixture *fixture, int from, int to, size_t bytes)
{
    struct transfer out = fixture_outgoing(to, 77, bytes), in = fixture_incoming(from, 77, bytes);

    endpoint_receive(fixture->ranks[to], &in);
    endpoint_send(fixture->ranks[from], &out);
    fixture_received(fixture, to, &in, bytes);
    fixture_sent(fixture, from, &out);
}

static void assert_untouched_and_free(struct transfer *transfer)
{
    size_t at = 0;

    while (at < transfer->bytes && transfer->data[at] == '\xff')
        at++;
    ck_assert_uint_eq(at, transfer->bytes);
    free(transfer->data);
}

/* The lengths differ, so a message that matched the other's receive would show. */
static void equal_tags_stay_apart(struct fixture comms[2])
{
    for (int delivers = 0; delivers < 2; delivers++) {
        struct transfer in[2], out[2];

        for (size_t i = 0; i < 2; i++) {
            in[i] = fixture_incoming(0, 1, MEDIUM + i);
            out[i] = fixture_outgoing(1, 1, MEDIUM + i);
            (delivers ? endpoint_expect : endpoint_receive)(comms[i].ranks[1], &in[i]);
        }
        for (size_t i = 2; i-- > 0;) {
            (delivers ? endpoint_deliver : endpoint_send)(comms[i].ranks[0], &out[i]);
            fixture_received(&comms[i], 1, &in[i], MEDIUM + i);
            fixture_sent(&comms[i], 0, &out[i]);
        }
    }
}

/* Where memory is registered, a delivery needs the CTS that follows the posting of its receive. */
static void await_posting(struct endpoint *endpoint)
{
    for (bool waits = true; waits; endpoint_poll(endpoint)) {
        shared_lock(endpoint->shared);
        waits = queue_has_refused(&endpoint->shared->demux.queue);
        shared_unlock(endpoint->shared);
    }
}

/* One delivery comes after the shut, and the other never. */
static void a_shut_endpoint_discards_late_deliveries(struct fixture comms[2])
{
    struct transfer in[] = {fixture_incoming(0, 2, MEDIUM), fixture_incoming(0, 3, MEDIUM)};
    struct transfer out = fixture_outgoing(1, 2, MEDIUM);

    endpoint_expect(comms[0].ranks[1], &in[0]);
    endpoint_expect(comms[0].ranks[1], &in[1]);
    await_posting(comms[0].ranks[1]);
    endpoint_shut(comms[0].ranks[1]);
    ck_assert_int_eq(transfer_state(&in[0]), TRANSFER_BROKEN);
    ck_assert_int_eq(transfer_state(&in[1]), TRANSFER_BROKEN);
    endpoint_deliver(comms[0].ranks[0], &out);
    fixture_sent(&comms[0], 0, &out);
    pass(&comms[1], 0, 1, MEDIUM);
    assert_untouched_and_free(&in[0]);
    assert_untouched_and_free(&in[1]);
}

static void await_no_lingering(const struct endpoint *endpoint)
{
    for (bool lingers = true; lingers; usleep(1000)) {
        shared_lock(endpoint->shared);
        lingers = !LIST_EMPTY(&endpoint->shared->lingering);
        shared_unlock(endpoint->shared);
    }
}

/* Rank 1's new endpoint has the index of its old one, and gets packets before it has its peers. */
static void packets_reach_only_their_own_communicator(struct fixture comms[2], const char *provider)
{
    struct transfer late = fixture_outgoing(1, 4, 10), early = fixture_outgoing(1, 4, 20);
    struct transfer in = fixture_incoming(2, 4, 20);
    struct endpoint_address addresses[FIXTURE_RANKS];
    struct fixture new;
    struct error error;

    endpoint_close(comms[0].ranks[1]);
    comms[0].ranks[1] = NULL;
    await_no_lingering(comms[1].ranks[1]);
    for (int rank = 0; rank < FIXTURE_RANKS; rank++)
        fixture_open_one(&new, provider, rank, &addresses[rank]);
    ck_assert_int_eq(endpoint_add_peers(new.ranks[2], addresses, &error), 0);
    endpoint_send(comms[0].ranks[2], &late);
    endpoint_send(new.ranks[2], &early);
    fixture_sent(&comms[0], 2, &late);
    fixture_sent(&new, 2, &early);
    pass(&comms[1], 2, 1, MEDIUM);
    ck_assert_int_eq(endpoint_add_peers(new.ranks[1], addresses, &error), 0);
    endpoint_receive(new.ranks[1], &in);
    fixture_received(&new, 1, &in, 20);
    fixture_close(&new);
    endpoint_shut(comms[0].ranks[2]);
}

static void a_poll_wakes_the_owner_of_another_communicator(struct fixture comms[2])
{
    struct transfer out = fixture_outgoing(1, 5, 8), in = fixture_incoming(0, 5, 8);

    endpoint_receive(comms[0].ranks[1], &in);
    while (!endpoint_arm_wait(comms[0].ranks[1]) || sem_trywait(&comms[0].woken) == 0)
        continue;
    endpoint_send(comms[0].ranks[0], &out);
    while (sem_trywait(&comms[0].woken) != 0)
        endpoint_poll(comms[1].ranks[1]);
    ck_assert(endpoint_poll(comms[0].ranks[1]));
    ck_assert(!endpoint_arm_wait(comms[0].ranks[1])); /* that poll may have been another call's */
    fixture_received(&comms[0], 1, &in, 8);
    fixture_sent(&comms[0], 0, &out);
}

static void share_on(const char *provider)
{
    struct fixture comms[2];

    fixture_open(&comms[0], provider);
    fixture_open(&comms[1], provider);
    ck_assert_ptr_eq(comms[0].ranks[1]->shared, comms[1].ranks[1]->shared);
    a_poll_wakes_the_owner_of_another_communicator(comms);
    equal_tags_stay_apart(comms);
    a_shut_endpoint_discards_late_deliveries(comms);
    packets_reach_only_their_own_communicator(comms, provider);
    fixture_close(&comms[0]);
    fixture_close(&comms[1]);
    ck_assert(LIST_EMPTY(&shared_endpoints));
}

/* Rank 1 is a child, in which it returns 0. */
static pid_t fork_rank_1(struct fixture comms[2], const char *provider)
{
    struct endpoint_address addresses[FIXTURE_RANKS];
    struct error error;
    int line[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, line), 0);
    pid_t child = check_fork();
    int own = child == 0;

    for (struct fixture *comm = comms; comm < comms + 2; comm++) {
        *comm = (struct fixture){0};
        for (int rank = own; rank < FIXTURE_RANKS; rank += 2)
            fixture_open_one(comm, provider, rank, &addresses[rank]);
        for (int rank = own; rank < FIXTURE_RANKS; rank += 2)
            ck_assert_int_gt(write(line[own], &addresses[rank], sizeof *addresses), 0);
        for (int rank = !own; rank < FIXTURE_RANKS; rank += 2)
            ck_assert_int_gt(read(line[own], &addresses[rank], sizeof *addresses), 0);
        for (int rank = own; rank < FIXTURE_RANKS; rank += 2)
            ck_assert_int_eq(endpoint_add_peers(comm->ranks[rank], addresses, &error), 0);
    }
    close(line[0]);
    close(line[1]);
    return child;
}

static void send_word(struct fixture *comm, int rank)
{
    struct transfer out = fixture_outgoing(!rank, 6, 8);

    endpoint_send(comm->ranks[rank], &out);
    fixture_sent(comm, rank, &out);
}

static void exchange(struct fixture *comm, int rank)
{
    struct transfer in = fixture_incoming(!rank, 6, 8);

    send_word(comm, rank);
    endpoint_receive(comm->ranks[rank], &in);
    fixture_received(comm, rank, &in, 8);
}

static void await_stop(pid_t child)
{
    int status;

    ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
    ck_assert_msg(WIFSTOPPED(status), "the child has ended with %#x", status);
}

/* It stops in the middle of a delivery, behind which the other communicator may have a packet. */
static void deliver_and_stop(struct fixture comms[2], bool loses_packet)
{
    struct transfer out = fixture_outgoing(0, 7, HUGE), behind = fixture_outgoing(0, 6, 8);

    exchange(&comms[1], 1);
    raise(SIGSTOP);
    endpoint_deliver(comms[0].ranks[1], &out);
    if (loses_packet)
        endpoint_send(comms[1].ranks[1], &behind);
    raise(SIGSTOP);
    ck_assert_int_eq(fixture_await(&comms[0], 1, &out), TRANSFER_BROKEN);
    if (!loses_packet)
        exchange(&comms[1], 1);
    for (;;)
        pause();
}

static void shut_during_a_stopped_peers_message(bool loses_packet)
{
    struct fixture comms[2];
    pid_t child = fork_rank_1(comms, fixture_tcp());
    struct error error;

    if (child == 0)
        deliver_and_stop(comms, loses_packet);

    struct transfer in = fixture_incoming(1, 7, HUGE), word = fixture_incoming(1, 6, 8);
    pass(&comms[1], 2, 0, 8);
    exchange(&comms[1], 0);
    await_stop(child);
    endpoint_expect(comms[0].ranks[0], &in);
    shared_lock(comms[0].ranks[0]->shared);
    kill(child, SIGCONT);
    await_stop(child);
    while (*in.data == '\xff')
        shared_work(comms[0].ranks[0]->shared);
    shared_unlock(comms[0].ranks[0]->shared);

    endpoint_shut(comms[0].ranks[0]);
    ck_assert_int_eq(transfer_state(&in), TRANSFER_BROKEN);
    memset(in.data, 0xff, HUGE);
    pass(&comms[1], 2, 0, MEDIUM);
    kill(child, SIGCONT);
    if (loses_packet) {
        endpoint_receive(comms[1].ranks[0], &word);
        ck_assert_int_eq(fixture_await(&comms[1], 0, &word), TRANSFER_BROKEN);
        endpoint_fault(comms[1].ranks[0], &error);
        assert_contains(error.text, "a message from rank 1 was lost");
    } else {
        exchange(&comms[1], 0);
    }
    assert_untouched_and_free(&in);
    free(word.data);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    for (int i = 0; i < 2; i++) {
        endpoint_shut(comms[i].ranks[0]);
        fixture_close(&comms[i]);
    }
}

static void shut_during_a_send_to(int signal_number)
{
    struct fixture comms[2];
    pid_t child = fork_rank_1(comms, fixture_tcp());

    exchange(&comms[0], child == 0);
    if (child == 0)
        for (;;)
            pause();

    struct transfer out = fixture_outgoing(1, 8, HUGE);
    kill(child, SIGSTOP);
    await_stop(child);
    endpoint_deliver(comms[0].ranks[0], &out);
    kill(child, signal_number);
    endpoint_shut(comms[0].ranks[0]);
    ck_assert_int_eq(transfer_state(&out), TRANSFER_BROKEN);
    free(out.data);
    fixture_close(&comms[0]);
    pass(&comms[1], 0, 2, MEDIUM);
    fixture_open(&comms[0], fixture_tcp());
    pass(&comms[0], 2, 0, MEDIUM);
    fixture_close(&comms[0]);
    fixture_close(&comms[1]);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

/* The progress thread competes for each message. A sleep that missed one would outlast the test. */
START_TEST(an_owner_that_sleeps_on_the_provider_misses_no_message)
{
    struct fixture comm;

    fixture_open(&comm, fixture_tcp());
    for (int i = 0; i < 200; i++) {
        struct transfer out = fixture_outgoing(1, 1, 8), in = fixture_incoming(0, 1, 8);

        endpoint_receive(comm.ranks[1], &in);
        endpoint_send(comm.ranks[0], &out);
        while (transfer_state(&in) == TRANSFER_PENDING) {
            ck_assert(endpoint_sleep(comm.ranks[1], 3600 * NS_PER_SECOND));
            endpoint_poll(comm.ranks[1]);
        }
        fixture_received(&comm, 1, &in, 8);
        fixture_sent(&comm, 0, &out);
    }
    fixture_close(&comm);
}
END_TEST

START_TEST(communicators_share_an_endpoint)
{
    share_on(fixture_tcp());
    share_on("tcp;ofi_rxm");
    shut_during_a_send_to(SIGKILL);
    shut_during_a_stopped_peers_message(false);
}
END_TEST

START_TEST(a_reset_connection_fails_only_those_that_lose_a_message)
{
    shut_during_a_stopped_peers_message(true);
}
END_TEST

/* rxm's connections cannot be reset, as those of the RDMA providers cannot. */
START_TEST(a_message_that_never_ends_closes_the_endpoint_for_all)
{
    static const char provider[] = "tcp;ofi_rxm";
    struct fixture comms[2], later;
    pid_t child = fork_rank_1(comms, provider);
    struct error error;

    exchange(&comms[0], child == 0);
    if (child == 0)
        for (;;)
            pause();

    struct transfer out = fixture_outgoing(1, 8, HUGE), other = fixture_incoming(2, 9, MEDIUM);
    kill(child, SIGSTOP);
    await_stop(child);
    endpoint_expect(comms[1].ranks[0], &other);
    endpoint_deliver(comms[0].ranks[0], &out);
    withdrawal_round_ns = 10 * NS_PER_MS;

    int64_t start_ns = clock_now_ns();
    endpoint_shut(comms[0].ranks[0]);
    ck_assert_int_ge(clock_now_ns() - start_ns, 20 * withdrawal_round_ns);
    ck_assert_int_eq(transfer_state(&out), TRANSFER_BROKEN);
    free(out.data);
    ck_assert_int_eq(transfer_state(&other), TRANSFER_BROKEN);
    endpoint_fault(comms[1].ranks[0], &error);
    assert_contains(error.text, "was closed, since another communicator had failed");

    fixture_open(&later, provider);
    ck_assert_ptr_ne(later.ranks[0]->shared, comms[1].ranks[0]->shared);
    pass(&later, 2, 0, MEDIUM);
    assert_untouched_and_free(&other);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    fixture_close(&later);
    fixture_close(&comms[0]);
    fixture_close(&comms[1]);
}
END_TEST

START_TEST(communicators_share_an_endpoint_on_version_2)
{
    fixture_use_version_2();
    share_on(fixture_tcp());
    shut_during_a_send_to(SIGSTOP);
    shut_during_a_stopped_peers_message(false);
}
END_TEST

START_TEST(communicators_share_an_endpoint_where_memory_is_registered)
{
    struct strict *strict = fixture_use_strict("ffffffffffff");

    share_on(fixture_tcp());
    ck_assert_int_eq(strict->regions, 0);
}
END_TEST

START_TEST(deliveries_need_no_handshake_with_48_tag_bits)
{
    setenv("STRICT_PROVIDER", "opx", 1); /* which registers memory itself, as cxi does */

    struct strict *strict = fixture_use_strict("ffffffffffff");
    struct transfer in = fixture_incoming(0, 1, MEDIUM);
    struct fixture comm;

    share_on(fixture_tcp());
    fixture_open(&comm, fixture_tcp());
    strict->tag = UINT64_MAX;
    endpoint_expect(comm.ranks[1], &in);
    ck_assert_uint_ne(strict->tag, UINT64_MAX);
    fixture_close(&comm);
    free(in.data);
}
END_TEST

START_TEST(each_bit_of_a_delivery_has_its_own_in_48)
{
    uint64_t seen = wire_tag_of_fragment(48, 0, 0);

    for (int bit = 0; bit < 46; bit++) {
        uint64_t all = UINT64_C(1) << bit, tag = (all & 0xff) | (all >> 8 & 0xffff) << 32;

        ck_assert(wire_tag_of_delivery(48, 0, all >> 24 & 2047, all >> 35, &tag));
        ck_assert(tag && !(tag & seen));
        seen |= tag;
    }
    ck_assert(!wire_tag_of_delivery(48, 0, 2048, 0, &seen));
    ck_assert(!wire_tag_of_delivery(48, 0, 0, 2048, &seen));
}
END_TEST

/* The strict provider has no descriptor. */
START_TEST(naps_do_not_grow_while_the_provider_has_a_message)
{
    struct transfer in = fixture_incoming(0, 1, MEDIUM);
    struct fixture comm;

    fixture_use_strict("ffffffffffff");
    fixture_open(&comm, fixture_tcp());

    struct shared_endpoint *shared = comm.ranks[1]->shared;
    for (int has_message = 0; has_message < 2; has_message++) {
        if (has_message)
            endpoint_expect(comm.ranks[1], &in);
        await_posting(comm.ranks[1]);
        shared_lock(shared);

        int64_t nap_ns = shared_plan_wait(shared, clock_now_ns() + NS_PER_SECOND).ns;
        shared_unlock(shared);
        ck_assert_int_eq(nap_ns < 100 * NS_PER_US, has_message);
    }
    fixture_close(&comm);
    free(in.data);
}
END_TEST

static void hold_silent_connections(const struct address *listener, int count)
{
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(
            connect(socket(AF_INET, SOCK_STREAM, 0), &listener->any, address_bytes(listener)), 0);
    raise(SIGSTOP);
    _exit(0);
}

static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

START_TEST(silent_connections_take_no_descriptors)
{
    struct fixture comm;
    pid_t children[2];

    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    fixture_open(&comm, fixture_tcp());
    for (int i = 0; i < 2; i++) {
        if ((children[i] = check_fork()) == 0)
            hold_silent_connections(&comm.ranks[0]->protocol.ordered.peers[1].route->ip, 550);
        await_stop(children[i]);
    }
    pass(&comm, 0, 1, MEDIUM);
    ck_assert_int_lt(count_descriptors(), 200);
    for (int i = 0; i < 2; i++) {
        kill(children[i], SIGKILL);
        waitpid(children[i], NULL, 0);
    }
    fixture_close(&comm);
}
END_TEST

SUITE(sharing, an_owner_that_sleeps_on_the_provider_misses_no_message,
      communicators_share_an_endpoint_where_memory_is_registered, communicators_share_an_endpoint,
      a_reset_connection_fails_only_those_that_lose_a_message,
      a_message_that_never_ends_closes_the_endpoint_for_all,
      deliveries_need_no_handshake_with_48_tag_bits, each_bit_of_a_delivery_has_its_own_in_48,
      naps_do_not_grow_while_the_provider_has_a_message, silent_connections_take_no_descriptors)
SUITE_UNLESS(fixture_lacks_version_2(), sharing_2, communicators_share_an_endpoint_on_version_2)
