#include "libccl/ofi/fixture.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver/ofi/select.h"

enum {
    UNAVAILABLE = 77
};

static char conda_answer[PATH_MAX];

/* MPICH's environment brings libfabric 2.x. Any other failure than "unavailable" fails the tests.
 */
const char *fixture_lacks_version_2(void)
{
    static int status = -1;

    if (status < 0) {
        // NOLINTNEXTLINE(cert-env33-c): a fixed command
        FILE *script = popen("\"$CCLTEST_SOURCE_DIR/scripts/conda-env\" mpich 2>&1", "re");

        if (!script)
            abort();
        while (fgets(conda_answer, sizeof conda_answer, script))
            conda_answer[strcspn(conda_answer, "\n")] = '\0';
        status = pclose(script);
    }
    return WEXITSTATUS(status) == UNAVAILABLE ? conda_answer : NULL;
}

static const struct fabric *load_from(const char *root)
{
    struct error error;

    setenv("LIBFABRIC_ROOT", root, 1);
    const struct fabric *fabric = fabric_load(&error);

    ck_assert_msg(fabric, "%s", error.text);
    assert_contains(fabric->path, root);
    return fabric;
}

void fixture_use_version_2(void)
{
    ck_assert_uint_ge(load_from(conda_answer)->major, 2);
}

struct strict *fixture_use_strict(const char *tag_format)
{
    char program[PATH_MAX];

    ck_assert_ptr_nonnull(realpath("/proc/self/exe", program));
    setenv("STRICT_TAGS", tag_format, 1);
    return dlsym(dlopen(load_from(dirname(program))->path, RTLD_LAZY), "strict");
}

const char *fixture_tcp(void)
{
    struct error error;
    const struct fabric_list *list = fabric_list(&error);

    ck_assert_msg(list, "%s", error.text);
    for (size_t i = 0; i < list->count; i++)
        if (fabric_grade(list->domains[i].provider) == FABRIC_PLAIN)
            return list->domains[i].provider;
    ck_abort_msg("libfabric has no provider on TCP");
    return NULL;
}

static void wake(void *context)
{
    sem_post(context);
}

struct endpoint *fixture_open_one(struct fixture *fixture, const char *provider, int rank,
                                  struct endpoint_address *own)
{
    struct endpoint_options options = {provider,      "127.0.0.1", rank,
                                       FIXTURE_RANKS, wake,        &fixture->woken};
    struct error error;

    options.host_key = 1 + (uint64_t)rank;
    sem_init(&fixture->woken, 0, 0);
    fixture->ranks[rank] = endpoint_open(&options, own, &error);
    ck_assert_msg(fixture->ranks[rank], "%s", error.text);
    return fixture->ranks[rank];
}

void fixture_open(struct fixture *fixture, const char *provider)
{
    struct endpoint_address addresses[FIXTURE_RANKS];
    struct error error;

    for (int rank = 0; rank < FIXTURE_RANKS; rank++)
        fixture_open_one(fixture, provider, rank, &addresses[rank]);
    for (int rank = 0; rank < FIXTURE_RANKS; rank++)
        ck_assert_msg(endpoint_add_peers(fixture->ranks[rank], addresses, &error) == 0, "%s",
                      error.text);
}

void fixture_close(struct fixture *fixture)
{
    for (int rank = 0; rank < FIXTURE_RANKS; rank++)
        endpoint_close(fixture->ranks[rank]);
}

static char pattern(uint64_t tag, size_t at)
{
    return (char)((tag + (tag >> 40) + at) % 251);
}

struct transfer fixture_incoming(int peer, uint64_t tag, size_t bytes)
{
    char *data = malloc(bytes + 1);

    if (!data)
        abort();
    memset(data, 0xff, bytes);
    return (struct transfer){.peer = peer, .tag = tag, .data = data, .bytes = bytes};
}

struct transfer fixture_outgoing(int peer, uint64_t tag, size_t bytes)
{
    struct transfer transfer = fixture_incoming(peer, tag, bytes);

    transfer.label = (struct signature){7, tag};
    for (size_t at = 0; at < bytes; at++)
        transfer.data[at] = pattern(tag, at);
    return transfer;
}

enum transfer_state fixture_await(struct fixture *fixture, int rank,
                                  const struct transfer *transfer)
{
    while (transfer_state(transfer) == TRANSFER_PENDING)
        if (!endpoint_poll(fixture->ranks[rank]) && transfer_state(transfer) == TRANSFER_PENDING &&
            endpoint_arm_wait(fixture->ranks[rank]))
            sem_wait(&fixture->woken);
    return transfer_state(transfer);
}

static void await_success(struct fixture *fixture, int rank, const struct transfer *transfer)
{
    struct error error;

    if (fixture_await(fixture, rank, transfer) == TRANSFER_DONE)
        return;
    endpoint_fault(fixture->ranks[rank], &error);
    ck_abort_msg("%s", error.text);
}

void fixture_sent(struct fixture *fixture, int rank, struct transfer *transfer)
{
    await_success(fixture, rank, transfer);
    free(transfer->data);
}

void fixture_received(struct fixture *fixture, int rank, struct transfer *transfer, size_t bytes)
{
    size_t at = 0;

    await_success(fixture, rank, transfer);
    while (at < bytes && transfer->data[at] == pattern(transfer->tag, at))
        at++;
    ck_assert_msg(transfer->bytes == bytes && at == bytes, "%s: %zu bytes of %zu, right up to %zu",
                  endpoint_describe(fixture->ranks[rank]), transfer->bytes, bytes, at);
    free(transfer->data);
}

void fixture_broken(struct fixture *fixture, int rank, struct transfer *transfer, const char *cause)
{
    struct error error;

    ck_assert_int_eq(fixture_await(fixture, rank, transfer), TRANSFER_BROKEN);
    endpoint_fault(fixture->ranks[rank], &error);
    assert_contains(error.text, cause);
    free(transfer->data);
}
