#include "launcher/proto/message.h"

#include "base/array.h"
#include "support/random.h"
#include "support/suite.h"

static const char *const ARGUMENTS[] = {"./app", "", "it's \"one\" $word\n", NULL};
static const char *const ENVIRONMENT[] = {"A=b c", NULL};
static const struct job_host HOSTS[] = {{"a", 2, .ranks = (const int[]){0, 2}},
                                        {"b", 1, NULL, (const int[]){1}, ENVIRONMENT}};
static const struct job_app APPS[] = {{ENVIRONMENT, .rank_count = 1},
                                      {ARGUMENTS, ENVIRONMENT, "/tmp", 2}};
static const struct rank_range RANGES[] = {{0, 0}, {2, 5}};

static const struct rank_status ENTRIES[] = {
    {2, RANK_RUNNING, 812, .call_state = CALL_BLOCKED, 2, UINT64_MAX, 7, 9, 3, 31, 2, 1, {{0, 1}}},
    {3, RANK_ENDED, .signal = 9},
};

static const int LEFT_OUT[] = {0, 7};

static const struct message SAMPLES[MESSAGE_TYPE_COUNT] = {
    {MESSAGE_JOB, ALL_HOSTS,
     .job = {APPS,
             2,
             ENVIRONMENT,
             "run",
             "space",
             true,
             REPORT_JSON,
             NULL,
             {0, 2, true, "1,2", "-a"}}},
    {MESSAGE_RESOURCES, 1, .resources = {"b", 2, 4000}},
    {MESSAGE_RANKMAP, ALL_HOSTS, .rankmap = {HOSTS, 2, "a", 4000}},
    {MESSAGE_PLAN, 1, .text = "table"},
    {MESSAGE_START, .host = ALL_HOSTS},
    {MESSAGE_OUTPUT, 1, .output = {2, STREAM_ERR, "a\0b", 3}},
    {MESSAGE_CREDIT, 1, .credit_bytes = 3},
    {MESSAGE_EXIT, 1, .exit = {2, 0, 9}},
    {MESSAGE_ABORT, 1, .abort = {2, -1, "why"}},
    {MESSAGE_EARLY_EXIT, 1, .abort = {2, 1, "too soon"}},
    {MESSAGE_SIGNAL, ALL_HOSTS, .signal = 10},
    {MESSAGE_STOP, ALL_HOSTS, .signal = 15},
    {MESSAGE_DONE, .host = 1},
    {MESSAGE_WARNING, 1, .text = "careful"},
    {MESSAGE_FAILURE, 1, .failure = {127, "no such program"}},
    {MESSAGE_STDIN_CREDIT, .host = 0},
    {MESSAGE_INPUT, 0, .input = {"a\0b", 3}},
    {MESSAGE_SUSPEND, .host = ALL_HOSTS},
    {MESSAGE_RESUME, .host = ALL_HOSTS},
    {MESSAGE_QUERY, .host = ALL_HOSTS},
    {MESSAGE_STATUS, 1, .status = {ENTRIES, 2}},
    {MESSAGE_FENCE, 1, .fence = {{FENCE_OF_GROUP_CONSTRUCT, RANGES, 2, "odd"}, .data = "a\0b", 3}},
    {MESSAGE_RELEASE, ALL_HOSTS, .fence = {{FENCE_OF_PMI1, RANGES, 1}, true, true}},
    {MESSAGE_FETCH, 1, .fetch = {0, 2}},
    {MESSAGE_FETCHED, 0, .fetch = {0, 2, true, "a\0b", 3}},
    {MESSAGE_NAME, 1, .name_request = {NAME_PUBLISH, 2, 7, "key", "a\0b", 3, NAME_UNTIL_READ}},
    {MESSAGE_NAME_REPLY, 1, .name_reply = {NAME_LOOKUP, 2, 7, NAME_SUCCESS, 0, "a\0b", 3}},
    {MESSAGE_RANK_LEFT, ALL_HOSTS, .exit = {2, .world_count = 1}},
    {MESSAGE_HELLO, NO_HOST, .hello = {"b", "-n 2"}},
    {MESSAGE_ROUTE, 1, .route = {ARGUMENTS, 1, "ssh", {2, "ssh -p 22", "run"}}},
    {MESSAGE_LOST, 1, .text = "it closed its connection"},
    {MESSAGE_LAUNCH_FAILED, 1, .text = "no route"},
    {MESSAGE_SHUTDOWN, .shutdown = {1, true, "why"}},
    {MESSAGE_LOAD_ERROR, 1, .text = "libx.so.1 is missing"},
    {MESSAGE_LISTEN_ADDR, 1, .redirect = {1, "b", "10.0.0.2,fd00::2", 41000}},
    {MESSAGE_REDIRECT, 2, .redirect = {1, "b", "10.0.0.2", 41000}},
    {MESSAGE_REDIRECTED, 2},
    {MESSAGE_BACKGROUND, 1, .background = {"cp (pid 7)", "", true}},
    {MESSAGE_FINISH, ALL_HOSTS, .signal = 15},
    {MESSAGE_LEFT_OUT, 1, .ranks = {LEFT_OUT, 2}},
    {MESSAGE_HOST_LOST, ALL_HOSTS, .lost_host = 1},
    {MESSAGE_GET_STACKS, ALL_HOSTS, .ranks = {LEFT_OUT, 1}},
    {MESSAGE_STACK, 1, .stack = {2, "main\n"}},
};

static struct error error;

/* Whatever is accepted must encode to the same bytes again. Returns whether it was accepted. */
static bool decodes_faithfully(const struct buffer *frame)
{
    struct message message;
    struct buffer again = {0};
    ssize_t length = message_decode(frame->data, frame->bytes, &message, &error);

    if (length <= 0)
        return false;
    ck_assert_int_eq(message_encode(&message, &again, &error), 0);
    ck_assert_int_eq((ssize_t)again.bytes, length);
    ck_assert_mem_eq(again.data, frame->data, again.bytes);
    message_free(&message);
    buffer_free(&again);
    return true;
}

START_TEST(every_type_survives_a_round_trip)
{
    for (int type = 0; type < MESSAGE_TYPE_COUNT; type++) {
        struct buffer frame = {0};

        ck_assert_int_eq(SAMPLES[type].type, type);
        ck_assert_int_eq(message_encode(&SAMPLES[type], &frame, &error), 0);
        ck_assert(decodes_faithfully(&frame));
        buffer_free(&frame);
    }
}
END_TEST

START_TEST(a_job_arrives_as_typed_and_outlives_its_frame)
{
    struct buffer frame = {0};
    struct message message;

    ck_assert_int_eq(message_encode(&SAMPLES[MESSAGE_JOB], &frame, &error), 0);
    ck_assert_int_gt(message_decode(frame.data, frame.bytes, &message, &error), 0);
    memset(frame.data, 0, frame.bytes);
    for (size_t i = 0; i < ARRAY_LENGTH(ARGUMENTS); i++)
        ck_assert_pstr_eq(message.job.apps[1].arguments[i], ARGUMENTS[i]);
    ck_assert_str_eq(message.job.environment[0], "A=b c");
    ck_assert_ptr_null(message.job.topology);
    ck_assert_str_eq(message.job.placement.worker_affinity, "1,2");
    message_free(&message);
    buffer_free(&frame);
}
END_TEST

START_TEST(damaged_frames_are_refused_or_read_faithfully)
{
    enum {
        ROUNDS = 10000
    };
    uint64_t seed = 2;
    int accepted = 0;

    for (int round = 0; round < ROUNDS; round++) {
        struct buffer frame = {0};

        message_encode(&SAMPLES[random_below(&seed, MESSAGE_TYPE_COUNT)], &frame, &error);
        for (uint64_t i = random_below(&seed, 3) + 1; i > 0; i--)
            frame.data[random_below(&seed, frame.bytes)] =
                (char)random_below(&seed, round % 2 ? 256 : 16);
        accepted += decodes_faithfully(&frame);
        buffer_free(&frame);
    }
    ck_assert(accepted > 0 && accepted < ROUNDS);
}
END_TEST

SUITE(message, every_type_survives_a_round_trip, a_job_arrives_as_typed_and_outlives_its_frame,
      damaged_frames_are_refused_or_read_faithfully)
