/* The endpoint's contract, on every provider that needs no hardware. Only one endpoint is polled at
 * a time, so the others' threads do their part. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "driver/ofi/select.h"
#include "libccl/ofi/fixture.h"
#include "ofi/credit.h"

static const size_t SIZES[] = {
    0,      1, 60, 500, 9000, ENDPOINT_EAGER_BYTES, ENDPOINT_EAGER_BYTES + 1, STRICT_MESSAGE_BYTES,
    300001,
};
static const uint64_t HIGH_TAG = UINT64_C(0xff) << 40;

static void sends_and_receives_match_in_either_order(struct fixture *fixture)
{
    for (size_t i = 0; i < 2 * ARRAY_LENGTH(SIZES); i++) {
        size_t bytes = SIZES[i / 2];
        struct transfer send = fixture_outgoing(1, HIGH_TAG + i, bytes);
        struct transfer receive = fixture_incoming(0, HIGH_TAG + i, bytes + 5);

        if (i % 2)
            endpoint_receive(fixture->ranks[1], &receive);
        endpoint_send(fixture->ranks[0], &send);
        if (bytes <= ENDPOINT_EAGER_BYTES)
            ck_assert_int_eq(fixture_await(fixture, 0, &send), TRANSFER_DONE);
        if (i % 2 == 0)
            endpoint_receive(fixture->ranks[1], &receive);
        fixture_received(fixture, 1, &receive, bytes);
        fixture_sent(fixture, 0, &send);
        ck_assert(signature_equal(receive.label, send.label));
    }
}

static void a_send_that_does_not_fit_writes_nothing(struct fixture *fixture)
{
    for (size_t bytes = 100; bytes <= 100000; bytes *= 1000) {
        struct transfer send = fixture_outgoing(0, 1, bytes),
                        receive = fixture_incoming(1, 1, bytes - 1);

        endpoint_send(fixture->ranks[1], &send);
        endpoint_receive(fixture->ranks[0], &receive);
        ck_assert_int_eq(fixture_await(fixture, 0, &receive), TRANSFER_DONE);
        ck_assert_uint_eq(receive.bytes, bytes);
        ck_assert_int_eq((unsigned char)receive.data[0], 0xff);
        fixture_sent(fixture, 1, &send);
        free(receive.data);
    }
}

/* A send, and another peer's delivery, bear the same tag, and are each a byte longer. */
static void deliveries_match_only_their_own(struct fixture *fixture)
{
    for (size_t i = 0; i < ARRAY_LENGTH(SIZES); i++) {
        uint64_t tag = HIGH_TAG + i;
        struct transfer in[3], out[3];

        for (int k = 0; k < 3; k++) {
            in[k] = fixture_incoming(k == 1 ? 2 : 1, tag, SIZES[i] + (size_t)k);
            out[k] = fixture_outgoing(0, tag, SIZES[i] + (size_t)k);
            (k < 2 ? endpoint_expect : endpoint_receive)(fixture->ranks[0], &in[k]);
        }
        for (int k = 2; k >= 0; k--) {
            (k < 2 ? endpoint_deliver : endpoint_send)(fixture->ranks[in[k].peer], &out[k]);
            fixture_received(fixture, 0, &in[k], SIZES[i] + (size_t)k);
            fixture_sent(fixture, in[k].peer, &out[k]);
        }
    }
}

/* More than any provider's queue, or the buffers that are posted. */
static void a_flood_is_received_backwards(struct fixture *fixture)
{
    static struct transfer sends[600];

    for (size_t i = 0; i < ARRAY_LENGTH(sends); i++) {
        sends[i] = fixture_outgoing(1, i, i % 100 ? i : 40000);
        endpoint_send(fixture->ranks[2], &sends[i]);
    }
    for (size_t i = ARRAY_LENGTH(sends); i-- > 0;) {
        struct transfer receive = fixture_incoming(2, i, 40000);

        endpoint_receive(fixture->ranks[1], &receive);
        fixture_received(fixture, 1, &receive, sends[i].bytes);
        fixture_sent(fixture, 2, &sends[i]);
    }
}

static void a_tag_that_is_used_again_keeps_its_order(struct fixture *fixture)
{
    for (size_t bytes = 0; bytes < 40; bytes++) {
        struct transfer send = fixture_outgoing(2, 9, bytes);

        endpoint_send(fixture->ranks[0], &send);
        fixture_sent(fixture, 0, &send);
    }
    for (size_t bytes = 0; bytes < 40; bytes++) {
        struct transfer receive = fixture_incoming(0, 9, 40);

        endpoint_receive(fixture->ranks[2], &receive);
        fixture_received(fixture, 2, &receive, bytes);
    }
}

static void run_all(struct fixture *fixture)
{
    sends_and_receives_match_in_either_order(fixture);
    a_send_that_does_not_fit_writes_nothing(fixture);
    deliveries_match_only_their_own(fixture);
    a_flood_is_received_backwards(fixture);
    a_tag_that_is_used_again_keeps_its_order(fixture);
    fixture_close(fixture);
}

static void run_on(const char *provider)
{
    struct fixture fixture;

    fixture_open(&fixture, provider);
    assert_contains(endpoint_describe(fixture.ranks[0]), provider);
    run_all(&fixture);
}

static void run_on_every_provider(void)
{
    struct error error;
    const struct fabric_list *list = fabric_list(&error);
    const char *last = "";
    int count = 0;

    ck_assert_msg(list, "%s", error.text);
    for (size_t i = 0; i < list->count; i++) {
        const char *provider = list->domains[i].provider;
        /* No job gets shm, but it is one more to run on. 2.6's crashes when a peer that it has
         * connected to first sends it more than can be injected. */
        bool is_sound_shm = strcmp(provider, "shm") == 0 && list->fabric->major < 2;

        if (strcmp(provider, last) != 0 && (fabric_uses_sockets(provider) || is_sound_shm)) {
            run_on(provider);
            count++;
        }
        last = provider;
    }
    ck_assert_int_ge(count, 2);
}

START_TEST(every_provider_of_the_system_keeps_the_contract)
{
    run_on_every_provider();
}
END_TEST

START_TEST(every_provider_of_version_2_keeps_the_contract)
{
    fixture_use_version_2();
    run_on_every_provider();
}
END_TEST

START_TEST(the_demands_of_rdma_providers_are_met)
{
    struct strict *strict = fixture_use_strict("1ffffffffffff");

    run_on(fixture_tcp());
    ck_assert_int_gt(strict->refusals, 0);
    ck_assert_int_gt(strict->reversals, 0);
    ck_assert_int_eq(strict->regions, 0);
}
END_TEST

START_TEST(the_contract_holds_when_no_more_memory_can_be_registered)
{
    setenv("STRICT_MESSAGE_BYTES", "1000000", 1);

    struct strict *strict = fixture_use_strict("ffffffffffff");
    struct fixture fixture;

    fixture_open(&fixture, fixture_tcp());
    strict->lock_limit = 1;
    run_all(&fixture);
    ck_assert_int_eq(strict->regions, 0);
}
END_TEST

START_TEST(the_demands_of_efa_are_met)
{
    setenv("STRICT_PROVIDER", "efa", 1);
    fixture_use_strict("7fffffffffffffff");
    run_on("efa");
    ck_assert_ptr_null(getenv("FI_EFA_INTER_MIN_READ_MESSAGE_SIZE"));
}
END_TEST

START_TEST(the_demands_of_opx_are_met)
{
    setenv("STRICT_PROVIDER", "opx", 1);
    fixture_use_strict("7fffffffffffffff");
    run_on(fixture_tcp());
}
END_TEST

/* The same transfers on new endpoints. By chance, fewer than 6 of 63 bits differ once in 10^12. */
START_TEST(the_tags_of_large_messages_are_random)
{
    struct strict *strict = fixture_use_strict("7fffffffffffffff");
    uint64_t differences[2] = {0};

    for (int turn = 0; turn < 2; turn++) {
        struct fixture fixture;

        fixture_open(&fixture, fixture_tcp());
        for (int delivers = 0; delivers < 2; delivers++) {
            struct transfer out = fixture_outgoing(1, 1, 50000), in = fixture_incoming(0, 1, 50000);

            (delivers ? endpoint_expect : endpoint_receive)(fixture.ranks[1], &in);
            (delivers ? endpoint_deliver : endpoint_send)(fixture.ranks[0], &out);
            fixture_received(&fixture, 1, &in, 50000);
            fixture_sent(&fixture, 0, &out);
            differences[delivers] ^= strict->tag;
        }
        fixture_close(&fixture);
    }
    ck_assert_int_ge(__builtin_popcountll(differences[0]), 6);
    ck_assert_int_ge(__builtin_popcountll(differences[1]), 6);
}
END_TEST

START_TEST(narrow_tags_work_and_failures_break_transfers)
{
    struct strict *strict = fixture_use_strict("ffffff");
    struct transfer send = fixture_outgoing(1, 1, 50000), receive = fixture_incoming(0, 1, 50000);
    struct fixture fixture;

    run_on(fixture_tcp());
    fixture_open(&fixture, fixture_tcp());
    strict->fail_tagged = true;
    endpoint_send(fixture.ranks[0], &send);
    endpoint_receive(fixture.ranks[1], &receive);
    fixture_broken(&fixture, 1, &receive,
                   "a transfer with rank 0 failed: Input/output error (the text of its data)");
    fixture_sent(&fixture, 0, &send);

    receive = fixture_incoming(1, 3, 10);
    endpoint_receive(fixture.ranks[0], &receive);
    for (int i = 0; i < 2 * FIXTURE_RANKS; i++)
        endpoint_shut(fixture.ranks[i / 2]);
    fixture_broken(&fixture, 0, &receive, "Operation canceled");
    send = fixture_outgoing(1, 4, 10);
    endpoint_send(fixture.ranks[0], &send);
    fixture_broken(&fixture, 0, &send, "Operation canceled");
    fixture_close(&fixture);
    ck_assert_int_eq(strict->regions, 0);
}
END_TEST

enum {
    ALLOWANCE = CREDIT_LIMIT / CREDIT_MAX_COST /* in the largest small sends */
};

/* Whatever one of ranks 0 and 1 has sent, the other has then taken. */
static void ping_pong(struct fixture *fixture)
{
    for (int turn = 0; turn < 3; turn++) {
        int from = turn % 2;
        struct transfer send = fixture_outgoing(!from, HIGH_TAG, 1);
        struct transfer receive = fixture_incoming(from, HIGH_TAG, 1);

        endpoint_send(fixture->ranks[from], &send);
        endpoint_receive(fixture->ranks[!from], &receive);
        fixture_received(fixture, !from, &receive, 1);
        fixture_sent(fixture, from, &send);
    }
}

static void assert_ended(struct fixture *fixture, const struct transfer *sends, int count)
{
    for (int i = 0; i < count; i++)
        ck_assert_int_eq(fixture_await(fixture, 0, &sends[i]), TRANSFER_DONE);
    ping_pong(fixture);
    ck_assert_int_eq(transfer_state(&sends[count]), TRANSFER_PENDING);
}

static void receive_some(struct fixture *fixture, uint64_t first, uint64_t end)
{
    for (uint64_t tag = first; tag < end; tag++) {
        struct transfer receive = fixture_incoming(0, tag, ENDPOINT_EAGER_BYTES);

        endpoint_receive(fixture->ranks[1], &receive);
        fixture_received(fixture, 1, &receive, ENDPOINT_EAGER_BYTES);
    }
}

START_TEST(a_sender_runs_ahead_only_by_its_credit_and_what_is_granted)
{
    static struct transfer sends[4 * ALLOWANCE];
    struct fixture fixture;

    fixture_open(&fixture, fixture_tcp());
    endpoint_grant_credit(fixture.ranks[1]); /* to nobody, since none has run out */
    for (size_t i = 0; i < ARRAY_LENGTH(sends); i++) {
        sends[i] = fixture_outgoing(1, i, ENDPOINT_EAGER_BYTES);
        sends[i].is_on_credit = true;
        endpoint_send(fixture.ranks[0], &sends[i]);
    }
    assert_ended(&fixture, sends, ALLOWANCE);
    receive_some(&fixture, 0, 1);
    ping_pong(&fixture);
    assert_ended(&fixture, sends, ALLOWANCE + 1);
    endpoint_grant_credit(fixture.ranks[1]); /* nor to one that is being received from */
    assert_ended(&fixture, sends, ALLOWANCE + 1);
    endpoint_grant_credit(fixture.ranks[1]);

    int with_grant = 2 * CREDIT_LIMIT / CREDIT_MAX_COST + 1;
    assert_ended(&fixture, sends, with_grant);
    receive_some(&fixture, 1, ALLOWANCE);
    assert_ended(&fixture, sends, with_grant);
    receive_some(&fixture, ALLOWANCE, ARRAY_LENGTH(sends));
    for (size_t i = 0; i < ARRAY_LENGTH(sends); i++)
        fixture_sent(&fixture, 0, &sends[i]);
    fixture_close(&fixture);
}
END_TEST

/* All of it but the last window is one small file, again and again. */
static char *map_windows(size_t window, size_t count)
{
    char *start = mmap(NULL, window * count, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int file = memfd_create("window", MFD_CLOEXEC);

    ck_assert(start != MAP_FAILED && ftruncate(file, 2 * (off_t)window) == 0);
    for (size_t i = 0; i < count; i++)
        ck_assert(mmap(start + i * window, window, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED | MAP_POPULATE, file,
                       i + 1 == count ? (off_t)window : 0) != MAP_FAILED);
    close(file);
    return start;
}

START_TEST(a_send_may_exceed_two_gibibytes)
{
    size_t window = 8 << 20, count = 257, bytes = window * count;
    struct transfer send = {.peer = 1, .data = map_windows(window, count), .bytes = bytes};
    struct transfer receive = {.data = map_windows(window, count), .bytes = bytes};
    struct fixture fixture;

    send.data[0] = 'a';
    send.data[bytes - 1] = 'z';
    fixture_open(&fixture, fixture_tcp());
    endpoint_send(fixture.ranks[0], &send);
    endpoint_receive(fixture.ranks[1], &receive);
    ck_assert_int_eq(fixture_await(&fixture, 1, &receive), TRANSFER_DONE);
    ck_assert_int_eq(fixture_await(&fixture, 0, &send), TRANSFER_DONE);
    ck_assert(receive.bytes == bytes && receive.data[0] == 'a' && receive.data[bytes - 1] == 'z');
    fixture_close(&fixture);
}
END_TEST

SUITE(transfers, every_provider_of_the_system_keeps_the_contract,
      the_demands_of_rdma_providers_are_met, the_demands_of_efa_are_met, the_demands_of_opx_are_met,
      the_contract_holds_when_no_more_memory_can_be_registered,
      narrow_tags_work_and_failures_break_transfers, the_tags_of_large_messages_are_random,
      a_sender_runs_ahead_only_by_its_credit_and_what_is_granted, a_send_may_exceed_two_gibibytes)
SUITE_UNLESS(fixture_lacks_version_2(), transfers_2, every_provider_of_version_2_keeps_the_contract)
