/* src/driver/ze, with the real loader and the test driver. Each test is a new process,
 * so it can choose its devices before the driver starts. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/ze/level_zero.h"
#include "driver/ze/loader.h"
#include "support/suite.h"

enum {
    THREADS = 4,
    PIECES = 100,
    PIECE_BYTES = 64,
    SHARE_BYTES = PIECES * PIECE_BYTES
};

static const struct accel_runtime *const RUNTIME = &LEVEL_ZERO_RUNTIME;

static void use_driver(const char *name, const char *value)
{
    const char *driver = getenv("CCLTEST_ZE_DRIVER");

    ck_assert_msg(driver, "CCLTEST_ZE_DRIVER must name the test driver");
    setenv("ZE_ENABLE_ALT_DRIVERS", driver, 1);
    unsetenv("ZE_AFFINITY_MASK");
    unsetenv("ZE_FLAT_DEVICE_HIERARCHY");
    setenv(name, value, 1);
}

static struct accel *open_device(int index)
{
    struct error error;
    struct accel *accel = RUNTIME->open(index, &error);

    ck_assert_msg(accel, "%s", error.text);
    return accel;
}

START_TEST(the_gpus_of_every_driver_are_listed_and_nothing_else)
{
    struct accel_facts facts;
    struct error error;

    use_driver("CCLTEST_ZE_DEVICES", "fpga,0//fpga,4");
    ck_assert_int_eq(RUNTIME->start(&error), 2);
    ck_assert_int_eq(RUNTIME->describe(1, &facts, &error), 0);
    ck_assert_str_eq(facts.name, "Test GPU 1");
    ck_assert_str_eq(facts.pci, "0000:e1:00.0");
    ck_assert_str_eq(facts.driver_version, "1.3.12345");
    ck_assert_uint_eq(facts.memory_bytes, UINT64_C(64) << 30);
    ck_assert_int_eq(facts.tile_count, 4);
    RUNTIME->close(open_device(1));
    ck_assert_ptr_null(RUNTIME->open(2, &error));
    ck_assert_str_eq(error.text, "Level Zero: there is no device 2; this process sees 2");
}
END_TEST

START_TEST(a_mask_that_hides_every_gpu_is_named)
{
    struct error error;

    use_driver("ZE_AFFINITY_MASK", "7");
    ck_assert_int_eq(RUNTIME->start(&error), -1);
    assert_contains(error.text, "ZE_AFFINITY_MASK=7");
}
END_TEST

START_TEST(after_a_failed_start_everything_gives_that_error)
{
    struct error first, later;

    use_driver("CCLTEST_ZE_FAULT", "no-driver");
    ck_assert_int_eq(RUNTIME->load(&first), 0);
    ck_assert_int_eq(RUNTIME->start(&first), -1);
    assert_contains(first.text, "zeInit failed: ZE_RESULT_ERROR_UNINITIALIZED\n");
    ck_assert_ptr_null(RUNTIME->open(0, &later));
    ck_assert_str_eq(later.text, first.text);
}
END_TEST

START_TEST(a_result_is_named_even_if_it_is_newer_than_the_headers)
{
    struct error error;

    level_zero_explain("zeCall", (ze_result_t)0x78000021, &error);
    ck_assert_str_eq(error.text, "Level Zero: zeCall failed: ZE_RESULT_ERROR_ADDRESS_NOT_FOUND");
    level_zero_explain("zeCall", (ze_result_t)0x7abcdef0, &error);
    ck_assert_str_eq(error.text, "Level Zero: zeCall failed: result 0x7abcdef0");
}
END_TEST

struct share {
    struct accel *accel;
    char *source, *device, *result;
    pthread_t thread;
};

/* All the pieces are in flight at once, which takes more than one pool of events. */
static void copy_in_pieces(struct accel *accel, enum accel_direction direction, char *to,
                           const char *from)
{
    struct error error;
    uint64_t copy_id;
    int status = 0;

    for (size_t at = 0; status == 0 && at < SHARE_BYTES; at += PIECE_BYTES)
        status = RUNTIME->copy(accel, direction, to + at, from + at, PIECE_BYTES, &copy_id, &error);
    while (status == 0)
        status = RUNTIME->query_copy(accel, direction, copy_id, &error);
    ck_assert_msg(status == 1, "%s", error.text);
}

static void *copy_round_trip(void *argument)
{
    struct share *share = argument;

    for (int round = 0; round < 20; round++) {
        memset(share->source, round + 1, SHARE_BYTES);
        copy_in_pieces(share->accel, ACCEL_TO_DEVICE, share->device, share->source);
        copy_in_pieces(share->accel, ACCEL_TO_HOST, share->result, share->device);
        ck_assert_mem_eq(share->result, share->source, SHARE_BYTES);
    }
    return NULL;
}

START_TEST(threads_share_the_lists)
{
    struct share shares[THREADS];
    struct error error;

    use_driver("CCLTEST_ZE_DEVICES", "0");

    struct accel *accel = open_device(0);
    for (struct share *share = shares; share < shares + THREADS; share++) {
        *share = (struct share){
            accel,
            RUNTIME->allocate_pinned(accel, SHARE_BYTES, &error),
            RUNTIME->allocate(accel, SHARE_BYTES, &error),
            RUNTIME->allocate_pinned(accel, SHARE_BYTES, &error),
        };
        ck_assert_int_eq(pthread_create(&share->thread, NULL, copy_round_trip, share), 0);
    }
    for (struct share *share = shares; share < shares + THREADS; share++) {
        pthread_join(share->thread, NULL);
        RUNTIME->free_pinned(accel, share->source);
        RUNTIME->free(accel, share->device);
        RUNTIME->free_pinned(accel, share->result);
    }
    RUNTIME->close(accel);
}
END_TEST

static ze_memory_type_t type_of(struct accel *accel, const void *address)
{
    ze_memory_allocation_properties_t facts = {ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};

    level_zero.zeMemGetAllocProperties(accel->handles.context, address, &facts, NULL);
    return facts.type;
}

/* The driver aborts if anything that the copy uses is destroyed. */
START_TEST(a_hung_copy_keeps_its_memory_and_blocks_no_caller)
{
    struct error error;
    uint64_t copy_id;

    use_driver("CCLTEST_ZE_FAULT", "stall");

    struct accel *accel = open_device(0);
    char *device = RUNTIME->allocate(accel, 64, &error);
    char *used = RUNTIME->allocate_pinned(accel, 64, &error);
    char *unused = RUNTIME->allocate_pinned(accel, 64, &error);

    ck_assert_int_eq(RUNTIME->copy(accel, ACCEL_TO_HOST, used + 8, device, 8, &copy_id, &error), 0);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(RUNTIME->query_copy(accel, ACCEL_TO_HOST, copy_id, &error), 0);
    RUNTIME->free(accel, device);
    RUNTIME->free_pinned(accel, used);
    RUNTIME->free_pinned(accel, unused);
    ck_assert_int_eq(type_of(accel, used), ZE_MEMORY_TYPE_HOST);
    ck_assert_int_eq(type_of(accel, unused), ZE_MEMORY_TYPE_UNKNOWN);
    RUNTIME->close(accel);
}
END_TEST

static void expect_loss(const char *fault, const char *text)
{
    struct error error;
    uint64_t done_id, copy_id;
    int state;

    use_driver("CCLTEST_ZE_FAULT", fault);

    struct accel *accel = open_device(0);
    char *device = RUNTIME->allocate(accel, 8, &error);
    char *pinned = RUNTIME->allocate_pinned(accel, 8, &error);

    ck_assert_int_eq(RUNTIME->copy(accel, ACCEL_TO_HOST, pinned, device, 8, &done_id, &error), 0);
    ck_assert_int_eq(RUNTIME->copy(accel, ACCEL_TO_HOST, pinned, device, 8, &copy_id, &error), 0);
    while ((state = RUNTIME->query_copy(accel, ACCEL_TO_HOST, copy_id, &error)) == 0)
        usleep(1000);
    ck_assert_int_eq(state, -1);
    assert_contains(error.text, text);
    ck_assert_int_eq(RUNTIME->query_copy(accel, ACCEL_TO_HOST, done_id, &error), 1);
    ck_assert_int_eq(RUNTIME->query_copy(accel, ACCEL_TO_HOST, copy_id, &error), -1);
    ck_assert_int_eq(RUNTIME->copy(accel, ACCEL_TO_HOST, pinned, device, 8, &copy_id, &error), -1);
    RUNTIME->free_pinned(accel, pinned);
    RUNTIME->close(accel);
}

START_TEST(a_reset_is_an_error_though_no_event_reports_it)
{
    expect_loss("lost,after=1", "zeDeviceGetStatus failed: ZE_RESULT_ERROR_DEVICE_LOST");
}
END_TEST

START_TEST(a_reset_is_an_error_where_only_a_long_wait_reports_it)
{
    expect_loss("lost-old-driver,after=1",
                "zeEventHostSynchronize failed: ZE_RESULT_ERROR_DEVICE_LOST");
}
END_TEST

START_TEST(one_pinned_allocation_is_less_than_4_gib)
{
    struct error error;

    use_driver("CCLTEST_ZE_DEVICES", "0");

    struct accel *accel = open_device(0);
    ck_assert_ptr_null(RUNTIME->allocate_pinned(accel, (size_t)4 << 30, &error));
    assert_contains(error.text, "zeMemAllocHost failed: ZE_RESULT_ERROR_UNSUPPORTED_SIZE\n");
    RUNTIME->close(accel);
}
END_TEST

/* The installed loader may lack zeInitDrivers, so these stand in front of it. */
static __typeof__(zeDriverGet) *loaders_get;
static uint32_t drivers_with_init; /* the first so many */
static int get_count;

static ze_result_t counting_get(uint32_t *count, ze_driver_handle_t *drivers)
{
    get_count++;
    return loaders_get(count, drivers);
}

static ze_result_t init_drivers(uint32_t *count, ze_driver_handle_t *drivers,
                                struct level_zero_driver_types *types)
{
    ck_assert(types->stype == 0x20021 && !types->next && types->flags == 1);
    if (drivers_with_init == 0)
        return ZE_RESULT_ERROR_UNINITIALIZED;
    *count = drivers_with_init;
    return level_zero.zeInit(0) ?: drivers ? loaders_get(count, drivers) : ZE_RESULT_SUCCESS;
}

/* Two drivers, with a GPU each. */
static void give_init_drivers_to(uint32_t driver_count)
{
    use_driver("CCLTEST_ZE_DEVICES", "0/0");
    ck_assert_int_eq(RUNTIME->load(&(struct error){""}), 0);
    drivers_with_init = driver_count;
    loaders_get = level_zero.zeDriverGet;
    level_zero.zeDriverGet = counting_get;
    level_zero.zeInitDrivers = init_drivers;
}

START_TEST(driver_get_is_not_called_beside_init_drivers)
{
    give_init_drivers_to(2);
    RUNTIME->close(open_device(1));
    ck_assert_int_eq(get_count, 0);
}
END_TEST

START_TEST(an_old_driver_is_found_under_a_new_loader)
{
    give_init_drivers_to(0);
    ck_assert_int_eq(RUNTIME->start(&(struct error){""}), 2);
    RUNTIME->close(open_device(1));
}
END_TEST

START_TEST(a_device_of_an_old_driver_is_adopted_beside_a_new_one)
{
    const ze_context_desc_t wanted = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_driver_handle_t drivers[2];
    ze_context_handle_t context;
    ze_device_handle_t device;
    struct error error;

    give_init_drivers_to(1);
    ck_assert_int_eq(RUNTIME->start(&error), 1);
    ck_assert_int_eq(loaders_get(&(uint32_t){2}, drivers), 0);
    ck_assert_int_eq(level_zero.zeDeviceGet(drivers[1], &(uint32_t){1}, &device), 0);
    ck_assert_int_eq(level_zero.zeContextCreate(drivers[1], &wanted, &context), 0);

    struct accel *accel = RUNTIME->adopt((struct accel_handles){NULL, context, device}, &error);
    ck_assert_msg(accel, "%s", error.text);
    ck_assert_int_eq(accel->index, 1);
    RUNTIME->close(accel);
}
END_TEST

SUITE(level_zero, the_gpus_of_every_driver_are_listed_and_nothing_else,
      a_mask_that_hides_every_gpu_is_named, after_a_failed_start_everything_gives_that_error,
      a_result_is_named_even_if_it_is_newer_than_the_headers, threads_share_the_lists,
      a_hung_copy_keeps_its_memory_and_blocks_no_caller,
      a_reset_is_an_error_though_no_event_reports_it,
      a_reset_is_an_error_where_only_a_long_wait_reports_it,
      one_pinned_allocation_is_less_than_4_gib, driver_get_is_not_called_beside_init_drivers,
      an_old_driver_is_found_under_a_new_loader,
      a_device_of_an_old_driver_is_adopted_beside_a_new_one)
