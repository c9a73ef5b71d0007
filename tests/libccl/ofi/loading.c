/* Finding libfabric, and the settings that reach it. */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "driver/ofi/loader.h"
#include "libccl/ofi/fixture.h"
#include "ofi/ep_address.h"

static void assert_probe_fails(const char *cause)
{
    struct provider_list providers;
    char chosen[PROVIDER_NAME_BYTES];
    struct error error;

    provider_probe(&providers);
    ck_assert_int_eq(provider_choose(&providers, (const char *[]){"a"}, 1, chosen, &error), -1);
    assert_contains(error.text, cause);
}

START_TEST(a_root_without_libfabric_is_named)
{
    setenv("LIBFABRIC_ROOT", "/dev", 1);
    assert_probe_fails("a: LIBFABRIC_ROOT is /dev, which has no libfabric.so.1");
}
END_TEST

START_TEST(a_missing_provider_lists_those_there_are)
{
    setenv("FI_PROVIDER", "carrier-pigeon", 1);
    assert_probe_fails("a: FI_PROVIDER=carrier-pigeon names no provider that finds a network");
    assert_probe_fails("choose a libfabric with LIBFABRIC_ROOT");
    assert_probe_fails(" tcp");
}
END_TEST

START_TEST(a_provider_for_one_host_is_refused)
{
    setenv("FI_PROVIDER", "shm", 1);
    assert_probe_fails("a: only shm, which cannot reach another host");
}
END_TEST

START_TEST(the_copy_that_the_process_has_loaded_comes_first)
{
    struct error error;

    ck_assert_ptr_nonnull(dlopen("libfabric.so.1", RTLD_LAZY));
    setenv("LIBFABRIC_ROOT", "/dev", 1);
    ck_assert_ptr_nonnull(fabric_load(&error));
}
END_TEST

static size_t measure_environment(void)
{
    size_t bytes = 0;

    for (char **variable = environ; *variable; variable++)
        bytes += strlen(*variable);
    return bytes;
}

static void loading_leaves_no_trace(void)
{
    struct sigaction before[SIGSYS], after;
    size_t bytes = measure_environment();
    struct provider_list providers;

    for (int number = 1; number < SIGSYS; number++)
        sigaction(number, NULL, &before[number]);
    provider_probe(&providers);
    assert_contains(providers.text, fixture_tcp());
    ck_assert_ptr_null(strstr(providers.text, "sockets"));
    ck_assert_uint_eq(measure_environment(), bytes);
    for (int number = 1; number < SIGSYS; number++) {
        sigaction(number, NULL, &after);
        ck_assert_msg(after.sa_handler == before[number].sa_handler, "signal %d", number);
    }
}

static void exit_with_42(int number)
{
    (void)number;
    exit(42); // NOLINT(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c): as programs do
}

static void *survey(void *is_done)
{
    provider_probe(&(struct provider_list){0});
    *(atomic_bool *)is_done = true;
    return NULL;
}

/* libfabric's constructors run with our variables set, so that shows that the loading has begun. */
START_TEST(the_programs_handlers_stay_while_another_thread_loads)
{
    atomic_bool is_done = false;
    struct sigaction action;
    pthread_t loader;

    signal(SIGTERM, exit_with_42);
    signal(SIGINT, SIG_DFL);
    ck_assert_int_eq(pthread_create(&loader, NULL, survey, &is_done), 0);
    while (!getenv("FI_TCP_MAX_RX_SIZE") && !is_done)
        sched_yield();
    signal(SIGINT, exit_with_42);
    for (bool is_last = false; !is_last; usleep(1000)) {
        is_last = is_done;
        ck_assert(sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == exit_with_42);
        ck_assert(sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler == exit_with_42);
    }
    pthread_join(loader, NULL);
}
END_TEST

static void *open_and_pause(void *unused)
{
    static struct fixture fixture;

    fixture_open_one(&fixture, fixture_tcp(), 0, &(struct endpoint_address){0});
    pause();
    return unused;
}

/* The signal goes to the main thread. */
static void load_until_signal(long delay_us, bool loads_in_main_thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGTERM};
    pthread_t loader;
    timer_t timer;

    signal(SIGTERM, exit_with_42);
    signal(SIGALRM, SIG_DFL);
    alarm(20);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000 * delay_us}, NULL);
    if (loads_in_main_thread)
        open_and_pause(NULL);
    pthread_create(&loader, NULL, open_and_pause, NULL);
    pthread_join(loader, NULL);
}

/* Debian's libfabric takes about 0.4 s to load. */
START_TEST(a_handler_may_exit_at_any_moment_of_the_loading)
{
    pid_t children[10];
    int status;

    for (int i = 0; i < 10; i++)
        if ((children[i] = check_fork()) == 0)
            load_until_signal(50000 + 110000 * (i / 2), i % 2);
    for (int i = 0; i < 10; i++) {
        ck_assert_int_eq(waitpid(children[i], &status, 0), children[i]);
        ck_assert_msg(status == W_EXITCODE(42, 0), "run %d ended with %#x", i, status);
    }
}
END_TEST

static void assert_open_fails(const char *provider, const char *cause)
{
    struct endpoint_options options = {provider, "127.0.0.1", .size = 1};
    struct endpoint_address address;
    struct error error;

    ck_assert_ptr_null(endpoint_open(&options, &address, &error));
    assert_contains(error.text, cause);
}

/* A socket that is bound but does not listen keeps the kernel from giving the port away, and with
 * SO_REUSEADDR lets the provider have it. */
static void the_port_range_is_kept(const char *provider)
{
    struct sockaddr_in place = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int holder = socket(AF_INET, SOCK_STREAM, 0);
    struct endpoint_address address;
    struct fixture fixture = {0};
    char range[32];

    setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    ck_assert_int_eq(bind(holder, (struct sockaddr *)&place, sizeof place), 0);
    getsockname(holder, (struct sockaddr *)&place, &(socklen_t){sizeof place});
    snprintf(range, sizeof range, "%d-%d", ntohs(place.sin_port), ntohs(place.sin_port));
    setenv("CCL_PORT_RANGE", range, 1);
    fixture_open_one(&fixture, provider, 0, &address);
    ck_assert_ptr_nonnull(memmem(address.data, address.bytes, &place, 8));
    assert_open_fails(provider, "no port of --port-range");
    fixture_close(&fixture);
    unsetenv("CCL_PORT_RANGE");
    close(holder);
}

static int open_and_close(void)
{
    struct endpoint_address address;
    struct fixture fixture = {0};
    struct address name = {0};

    fixture_open_one(&fixture, fixture_tcp(), 0, &address);
    memcpy(&name, address.data + sizeof(struct ep_address), sizeof(struct sockaddr_in));
    fixture_close(&fixture); /* it has no detector, so the libfabric endpoint closes too */
    return address_port(&name);
}

static void a_new_endpoint_avoids_the_former_port_and_its_neighbours(void)
{
    setenv("CCL_PORT_RANGE", "21000-21099", 1);

    int64_t start_ns = clock_now_ns();
    for (int i = 0, former = open_and_close(), port; i < 3; i++, former = port) {
        port = open_and_close();
        ck_assert(port >= 21000 && port <= 21099);
        ck_assert_int_gt(abs(port - former), 8);
    }
    ck_assert_int_gt(clock_now_ns() - start_ns, 290 * NS_PER_MS); /* it waits after each close */
    unsetenv("CCL_PORT_RANGE");
}

static void a_malformed_address_is_refused(void)
{
    struct endpoint_address addresses[FIXTURE_RANKS] = {[2].bytes = 1000};
    struct fixture fixture = {0};
    struct error error;

    fixture_open_one(&fixture, fixture_tcp(), 0, &addresses[0]);
    ck_assert_int_eq(endpoint_add_peers(fixture.ranks[0], addresses, &error), -1);
    ck_assert_str_eq(error.text, "libfabric: rank 2's address: it is malformed");
    fixture_close(&fixture);
}

static void open_with_settings(void)
{
    the_port_range_is_kept(fixture_tcp());
    the_port_range_is_kept("sockets");
    the_port_range_is_kept("udp;ofi_rxd");
    a_new_endpoint_avoids_the_former_port_and_its_neighbours();
    a_malformed_address_is_refused();
    setenv("FI_TCP_IFACE", "nowhere0", 1);
    assert_open_fails(fixture_tcp(), "has no interface nowhere0");
}

START_TEST(the_system_library_loads_cleanly_and_applies_settings)
{
    loading_leaves_no_trace();
    open_with_settings();
}
END_TEST

START_TEST(version_2_applies_settings)
{
    fixture_use_version_2();
    open_with_settings();
}
END_TEST

SUITE(loading, a_root_without_libfabric_is_named, a_missing_provider_lists_those_there_are,
      a_provider_for_one_host_is_refused, the_copy_that_the_process_has_loaded_comes_first,
      the_programs_handlers_stay_while_another_thread_loads,
      a_handler_may_exit_at_any_moment_of_the_loading,
      the_system_library_loads_cleanly_and_applies_settings)
SUITE_UNLESS(fixture_lacks_version_2(), loading_2, version_2_applies_settings)
