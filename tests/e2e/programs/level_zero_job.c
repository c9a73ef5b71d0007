/* Usage: level_zero_job collectives|detached|devices|repeat|other-driver|other-device PLACES...
 *
 * A program that uses Level Zero itself. PLACES is a word for each rank, whose two letters say
 * where its input and its output are: on the device (d), in shared (s), pinned (p) or plain host
 * memory (h). A rank with "--" never calls Level Zero. Even ranks take a tile of the first device,
 * and odd ones the last device. */
#include <ccl.h>
#include <level_zero/ze_api.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MUST(call) ((call) == 0 ? (void)0 : fail(#call))

enum {
    MAX_RANKS = 8
};

enum collective {
    ALLREDUCE,
    IN_PLACE,
    PREMULTIPLIED,
    REDUCE,
    BROADCAST,
    REDUCE_SCATTER,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    GATHER,
    SCATTER,
    RING,
    COLLECTIVE_COUNT,
};

struct buffer {
    char place;
    float *start;
};

static onecclComm_t comm;
static cclStream_t stream;
static int rank, size;
static ze_driver_handle_t driver;
static ze_device_handle_t devices[2], device;
static ze_context_handle_t context;
static ze_command_list_handle_t list;

static const ze_context_desc_t CONTEXT = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
static const ze_device_mem_alloc_desc_t ON_DEVICE = {.stype =
                                                         ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
static const ze_host_mem_alloc_desc_t ON_HOST = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};

static _Noreturn void fail(const char *what)
{
    fprintf(stderr, "rank %d: %s failed: %s\n", rank, what, onecclGetLastError(NULL));
    exit(EXIT_FAILURE);
}

static void report(onecclResult_t result)
{
    char *text = strdupa(result == onecclSuccess ? "" : onecclGetLastError(NULL));

    for (char *end = text; (end = strchr(end, '\n'));)
        *end = '|';
    printf("%d %d %s\n", rank, result, text);
    fflush(stdout);
}

static onecclResult_t open_device(unsigned flags)
{
    const ze_command_queue_desc_t queue = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                           .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    uint32_t one = 1, two = 2;

    /* The handles do not matter: libccl must find for itself that there is no driver. */
    if (zeInit(0) != ZE_RESULT_SUCCESS)
        return cclStreamCreateLevelZero(&stream, &one, &two, flags);
    MUST(zeDriverGet(&one, &driver));
    MUST(zeDeviceGet(driver, &two, devices));
    device = devices[1];
    if (rank % 2 == 0)
        MUST(zeDeviceGetSubDevices(devices[0], &one, &device));
    MUST(zeContextCreate(driver, &CONTEXT, &context));
    MUST(zeCommandListCreateImmediate(context, device, &queue, &list));
    return cclStreamCreateLevelZero(&stream, context, device, flags);
}

static struct buffer allocate(char place, size_t count)
{
    size_t bytes = (count + 1) * sizeof(float);
    void *start;

    if (place == 'd')
        MUST(zeMemAllocDevice(context, &ON_DEVICE, bytes, 64, device, &start));
    else if (place == 's')
        MUST(zeMemAllocShared(context, &ON_DEVICE, &ON_HOST, bytes, 64, device, &start));
    else if (place == 'p')
        MUST(zeMemAllocHost(context, &ON_HOST, bytes, 64, &start));
    else
        MUST(!(start = calloc(1, bytes)));
    /* Like a tensor, it begins somewhere within its allocation. */
    return (struct buffer){place, (float *)start + 1};
}

static void release(struct buffer buffer)
{
    if (strchr("dsp", buffer.place))
        MUST(zeMemFree(context, buffer.start - 1));
    else
        free(buffer.start - 1);
}

static void copy(struct buffer to, struct buffer from, size_t count)
{
    size_t bytes = count * sizeof(float);

    if (to.place == 'd' || from.place == 'd')
        MUST(zeCommandListAppendMemoryCopy(list, to.start, from.start, bytes, NULL, 0, NULL));
    else
        memcpy(to.start, from.start, bytes);
}

static onecclResult_t premultiplied(float *in, float *out, size_t count, cclStream_t on)
{
    onecclRedOp_t op;

    MUST(onecclRedOpCreatePreMulSum(&op, in + count, onecclFloat32, onecclScalarDevice, comm));
    MUST(onecclAllReduce(in, out, count, onecclFloat32, op, comm, on));
    return onecclRedOpDestroy(op, comm);
}

static onecclResult_t call(enum collective which, float *in, float *out, size_t count,
                           cclStream_t on)
{
    const onecclDataType_t type = onecclFloat32;
    size_t counts[MAX_RANKS];
    int root = (int)which % size;

    for (int peer = 0; peer < size; peer++)
        counts[peer] = count / 2 * ((peer + (which == ALLTOALLV ? rank : 1)) % 3);
    switch (which) {
    case ALLREDUCE:
        return onecclAllReduce(in, out, count, type, onecclSum, comm, on);
    case IN_PLACE:
        return onecclAllReduce(out, out, count, type, onecclAvg, comm, on);
    case PREMULTIPLIED:
        return premultiplied(in, out, count, on);
    case REDUCE:
        return onecclReduce(in, out, count, type, onecclMax, root, comm, on);
    case BROADCAST:
        return onecclBroadcast(in, out, count, type, root, comm, on);
    case REDUCE_SCATTER:
        return onecclReduceScatter(in, out, count, type, onecclSum, comm, on);
    case ALLGATHER:
        return onecclAllGather(in, out, count, type, comm, on);
    case ALLGATHERV:
        return cclAllGatherV(in, out, counts, type, comm, on);
    case ALLTOALL:
        return onecclAllToAll(in, out, count, type, comm, on);
    case ALLTOALLV:
        return onecclAllToAllV(in, counts, out, counts, type, comm, on);
    case GATHER:
        return cclGather(in, out, count, type, root, comm, on);
    case SCATTER:
        return onecclScatter(in, out, count, type, root, comm, on);
    default:
        MUST(onecclGroupStart());
        MUST(onecclSend(in, count, type, (rank + 1) % size, comm, on));
        MUST(onecclRecv(out, count, type, (rank + size - 1) % size, comm, on));
        return onecclGroupEnd();
    }
}

/* Each must leave the bits that it leaves in host memory, also where it should write nothing. */
static void compare_with_host(const char *places, size_t count, bool is_detached)
{
    size_t all = count * size + 1;
    struct buffer in = allocate(places[0], all), out = allocate(places[1], all);
    struct buffer input = allocate('h', all), wanted = allocate('h', all);
    struct buffer got = allocate('h', all);

    for (size_t i = 0; i < all; i++)
        input.start[i] = (float)((i * 7919 + (size_t)rank * 104729) % 1000003) / 7 + 1;
    copy(in, input, all);
    for (enum collective which = 0; which < COLLECTIVE_COUNT; which++) {
        memset(wanted.start, 0x30 + rank, all * sizeof(float));
        copy(out, wanted, all);
        MUST(call(which, input.start, wanted.start, count, NULL));
        MUST(call(which, in.start, out.start, count, stream));
        if (is_detached && stream)
            MUST(cclStreamSynchronize(stream));
        copy(got, out, all);
        if (memcmp((char *)got.start, (char *)wanted.start, all * sizeof(float)) != 0) {
            fprintf(stderr, "rank %d: collective %d differs at a count of %zu\n", rank, which,
                    count);
            exit(EXIT_FAILURE);
        }
    }
    release(in), release(out), release(input), release(wanted), release(got);
}

static onecclResult_t choose_devices(void)
{
    onecclComm_t later;
    int planned, chosen, kept;

    MUST(onecclCommDevice(comm, &planned));
    MUST(onecclSetDevice(1 - planned));
    MUST(cclCommInitWorld(&later));
    MUST(onecclCommDevice(later, &chosen));
    MUST(onecclCommDevice(comm, &kept));
    MUST(onecclCommDestroy(later));
    printf("%d planned %d, chosen %d, kept %d\n", rank, planned, chosen, kept);
    return onecclSetDevice(2);
}

/* The buffer is never freed, since a copy that hangs may still use it. */
static onecclResult_t repeat_until_failure(const char *mode, char place)
{
    enum {
        COUNT = 1 << 20,
        ROUNDS = 20
    };
    static struct buffer buffer;
    onecclResult_t result = onecclSuccess;

    if (rank == 1 && strcmp(mode, "other-driver") == 0) {
        ze_driver_handle_t drivers[2];

        MUST(zeDriverGet(&(uint32_t){2}, drivers));
        MUST(zeDeviceGet(drivers[1], &(uint32_t){1}, &device));
        MUST(zeContextCreate(drivers[1], &CONTEXT, &context));
    }
    if (rank == 1 && strcmp(mode, "other-device") == 0)
        device = devices[0];
    buffer = allocate(place, COUNT);
    for (int round = 0; round < ROUNDS && result == onecclSuccess; round++)
        result = call(IN_PLACE, NULL, buffer.start, COUNT, stream);
    return result;
}

int main(int argc, char **argv)
{
    MUST(cclCommInitWorld(&comm));
    MUST(onecclCommUserRank(comm, &rank));
    MUST(onecclCommCount(comm, &size));
    MUST(argc != 2 + size || size > MAX_RANKS);

    const char *mode = argv[1], *places = argv[2 + rank];
    bool is_detached = strcmp(mode, "detached") == 0;
    bool compares = is_detached || strcmp(mode, "collectives") == 0;
    onecclResult_t result = onecclSuccess;

    if (*places != '-')
        result = open_device(is_detached ? CCL_STREAM_DETACHED : 0);
    if (result == onecclSuccess && compares) {
        /* Nothing, one shot, one copy, and enough copies that a ring of pinned memory wraps. */
        const size_t counts[] = {0, 3, 9001, 400009};

        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
            compare_with_host(places, counts[i], is_detached);
    } else if (result == onecclSuccess) {
        result =
            strcmp(mode, "devices") == 0 ? choose_devices() : repeat_until_failure(mode, *places);
    }
    report(result);
    if (stream)
        cclStreamDestroy(stream);
    onecclCommDestroy(comm);
    /* The driver aborts if libccl has left a list or a pool in the context. */
    if (compares && context) {
        MUST(zeCommandListDestroy(list));
        MUST(zeContextDestroy(context));
    }
    return EXIT_SUCCESS;
}
