/* Times many calls that are outstanding at once, and the wait for many late ranks.
 *
 *     growth calls ROUNDS RENDEZVOUS_BYTES COUNT...      on 2 ranks
 *     growth wait SECONDS
 *
 * The first prints "CASE COUNT MILLISECONDS" for each case, count and round: the slower rank's
 * time. In the second the odd ranks sleep before a barrier, and it prints the CPU seconds that all
 * the others spend in it. */
#include <ccl.h>
#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    EAGER_BYTES = 8,
    MARKER_TAG = -1,
};

enum matching {
    UNTAGGED,
    ONE_TAG,
    TAGS,
    TAGS_REVERSED,
    ANY_SOURCE,
};

struct workload {
    const char *name;
    void (*run)(const struct workload *workload, int count);
    enum matching matching;
    bool is_large;
    bool is_late; /* the receives are posted after the messages have come */
};

static onecclComm_t comm;
static int rank;
static size_t rendezvous_bytes;
static char *buffer; /* all messages share it, so that its size does not grow with the count */

static void check(onecclResult_t result)
{
    if (result != onecclSuccess)
        errx(EXIT_FAILURE, "%s", onecclGetLastError(NULL));
}

static void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count, bytes);

    if (!memory)
        err(EXIT_FAILURE, "cannot allocate %zu times %zu bytes", count, bytes);
    return memory;
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Rank 0 sends, and rank 1 receives. */
static void post(enum matching matching, size_t bytes, int tag, cclStream_t stream)
{
    int source = matching == ANY_SOURCE ? CCL_ANY_SOURCE : 0;

    if (matching == UNTAGGED)
        check(rank == 0 ? onecclSend(buffer, bytes, onecclInt8, 1, comm, stream)
                        : onecclRecv(buffer, bytes, onecclInt8, 0, comm, stream));
    else
        check(rank == 0
                  ? cclSendTagged(buffer, bytes, onecclInt8, 1, tag, comm, stream)
                  : cclRecvTagged(buffer, bytes, onecclInt8, source, tag, NULL, comm, stream));
}

/* A late receiver first waits for a marker, which is the group's last send. */
static void send_in_group(const struct workload *workload, int count)
{
    enum matching matching = workload->matching;
    size_t bytes = workload->is_large ? rendezvous_bytes : EAGER_BYTES;

    if (workload->is_late && rank == 1)
        post(TAGS, 1, MARKER_TAG, NULL);
    check(onecclGroupStart());
    for (int i = 0; i < count; i++) {
        int tag = matching == TAGS_REVERSED && rank == 1 ? count - 1 - i : i;

        post(matching, bytes, matching == ONE_TAG ? 0 : tag, NULL);
    }
    /* Eager sends need no receive to end, so the marker can wait for that, and overtakes none. */
    if (workload->is_late && rank == 0 && !workload->is_large) {
        check(onecclGroupEnd());
        check(onecclGroupStart());
    }
    if (workload->is_late && rank == 0)
        post(TAGS, 1, MARKER_TAG, NULL);
    check(onecclGroupEnd());
}

static void allreduce(cclStream_t stream)
{
    check(onecclAllReduce(buffer, buffer, EAGER_BYTES, onecclInt8, onecclMax, comm, stream));
}

static void allreduce_in_group(const struct workload *workload, int count)
{
    (void)workload;
    check(onecclGroupStart());
    for (int i = 0; i < count; i++)
        allreduce(NULL);
    check(onecclGroupEnd());
}

static void use_streams(const struct workload *workload, int count)
{
    cclStream_t *streams = allocate((size_t)count, sizeof(cclStream_t));

    for (int i = 0; i < count; i++)
        check(cclStreamCreate(&streams[i]));
    for (int i = 0; i < count; i++) {
        if (workload->matching == UNTAGGED)
            allreduce(streams[i]);
        else
            post(TAGS, EAGER_BYTES, rank == 1 ? count - 1 - i : i, streams[i]);
    }
    for (int i = 0; i < count; i++)
        check(cclStreamSynchronize(streams[i]));
    for (int i = 0; i < count; i++)
        check(cclStreamDestroy(streams[i]));
    free(streams);
}

/* Rank 1 has a receive from any source on each stream, and gets one message at a time. */
static void serve(const struct workload *workload, int count)
{
    cclStream_t *streams = allocate((size_t)count, sizeof(cclStream_t));

    for (int i = 0; rank == 1 && i < count; i++) {
        check(cclStreamCreate(&streams[i]));
        post(workload->matching, EAGER_BYTES, i, streams[i]);
    }
    for (int i = count - 1; i >= 0; i--) {
        if (rank == 0)
            post(workload->matching, EAGER_BYTES, i, NULL);
        else
            check(cclStreamDestroy(streams[i]));
        check(cclBarrier(comm, NULL));
    }
    free(streams);
}

#define SENDS(size, is_large)                                                                   \
    {size " sends", send_in_group, UNTAGGED, is_large},                                         \
        {size " sends, received late", send_in_group, UNTAGGED, is_large, true},                \
        {size " sends, one tag", send_in_group, ONE_TAG, is_large},                             \
        {size " sends, one tag, received late", send_in_group, ONE_TAG, is_large, true},        \
        {size " sends, tags in order", send_in_group, TAGS, is_large},                          \
        {size " sends, tags in reverse", send_in_group, TAGS_REVERSED, is_large},               \
        {size " sends, tags in reverse, received late", send_in_group, TAGS_REVERSED, is_large, \
         true},                                                                                 \
    {                                                                                           \
        size " sends, tags from any source", send_in_group, ANY_SOURCE, is_large                \
    }

static const struct workload WORKLOADS[] = {
    SENDS("eager", false),
    SENDS("rendezvous", true),
    {"allreduces in a group", allreduce_in_group},
    {"streams with an allreduce", use_streams, UNTAGGED},
    {"streams with a send, tags in reverse", use_streams, TAGS_REVERSED},
    {"streams with a receive from any source, served one by one", serve, ANY_SOURCE},
};

static double time_ms(const struct workload *workload, int count)
{
    check(cclBarrier(comm, NULL));

    double start = seconds_on(CLOCK_MONOTONIC);
    workload->run(workload, count);

    double ms = (seconds_on(CLOCK_MONOTONIC) - start) * 1e3;
    check(onecclAllReduce(&ms, &ms, 1, onecclFloat64, onecclMax, comm, NULL));
    return ms;
}

static int parse(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (*end || number < 1 || number > 1 << 30)
        errx(EXIT_FAILURE, "'%s' is not a whole number from 1 up", text);
    return (int)number;
}

static void time_calls(int rounds, char **counts)
{
    buffer = allocate(1, rendezvous_bytes + EAGER_BYTES);
    for (size_t i = 0; i < sizeof WORKLOADS / sizeof *WORKLOADS; i++) {
        for (int round = 0; round < rounds; round++) {
            for (char **count = counts; *count; count++) {
                double ms = time_ms(&WORKLOADS[i], parse(*count));

                if (rank == 0)
                    printf("%s %s %f\n", WORKLOADS[i].name, *count, ms);
            }
        }
    }
    free(buffer);
}

static void time_wait(int seconds)
{
    check(cclBarrier(comm, NULL));
    if (rank % 2)
        sleep((unsigned)seconds);

    double start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    check(cclBarrier(comm, NULL));

    double spent = rank % 2 ? 0 : seconds_on(CLOCK_PROCESS_CPUTIME_ID) - start;
    check(onecclAllReduce(&spent, &spent, 1, onecclFloat64, onecclSum, comm, NULL));
    if (rank == 0)
        printf("%f\n", spent);
}

int main(int argc, char **argv)
{
    bool waits = argc == 3 && strcmp(argv[1], "wait") == 0;

    if (!waits && (argc < 5 || strcmp(argv[1], "calls") != 0))
        errx(EXIT_FAILURE, "usage: growth calls ROUNDS RENDEZVOUS_BYTES COUNT... | wait SECONDS");
    setlinebuf(stdout);
    check(cclCommInitWorld(&comm));
    check(onecclCommUserRank(comm, &rank));
    if (waits) {
        time_wait(parse(argv[2]));
    } else {
        rendezvous_bytes = (size_t)parse(argv[3]);
        time_calls(parse(argv[2]), argv + 4);
    }
    check(onecclCommDestroy(comm));
    return EXIT_SUCCESS;
}
