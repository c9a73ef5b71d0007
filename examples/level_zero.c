/* Adds up a buffer that is on each rank's Intel GPU.
 *
 *     cc level_zero.c $(pkg-config --cflags --libs ccl) -lze_loader -o level_zero
 *     cclrun ./level_zero
 */
#include <ccl.h>
#include <level_zero/ze_api.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COUNT = 1 << 18,
    MAX_DEVICES = 64,
};

static float values[COUNT];

static void check(onecclResult_t result)
{
    if (result != onecclSuccess) {
        fprintf(stderr, "level_zero: %s\n", onecclGetLastError(NULL));
        exit(EXIT_FAILURE);
    }
}

static void check_ze(ze_result_t result)
{
    if (result != ZE_RESULT_SUCCESS) {
        fprintf(stderr, "level_zero: Level Zero gave %#x; run ccl-info --doctor\n", result);
        exit(EXIT_FAILURE);
    }
}

int main(void)
{
    const ze_context_desc_t context_desc = {.stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    const ze_device_mem_alloc_desc_t memory_desc = {.stype =
                                                        ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    const ze_command_queue_desc_t queue_desc = {.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                                .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    uint32_t driver_count = 1, device_count = MAX_DEVICES;
    ze_driver_handle_t driver;
    ze_device_handle_t devices[MAX_DEVICES];
    ze_context_handle_t context;
    ze_command_list_handle_t list;
    onecclComm_t comm;
    cclStream_t stream;
    void *sums;
    int rank, index;

    check(cclCommInitWorld(&comm));
    check(onecclCommUserRank(comm, &rank));
    check(onecclCommDevice(comm, &index)); /* the GPU that cclrun placed this rank near */

    check_ze(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    check_ze(zeDriverGet(&driver_count, &driver));
    check_ze(zeDeviceGet(driver, &device_count, devices));
    if ((uint32_t)index >= device_count) {
        fprintf(stderr, "level_zero: there is no device %d; run ccl-info --devices\n", index);
        return EXIT_FAILURE;
    }
    check_ze(zeContextCreate(driver, &context_desc, &context));
    check_ze(zeCommandListCreateImmediate(context, devices[index], &queue_desc, &list));
    check_ze(zeMemAllocDevice(context, &memory_desc, sizeof values, 64, devices[index], &sums));
    check(cclStreamCreateLevelZero(&stream, context, devices[index], 0));

    /* The list is synchronous, so the input is complete before the call, as it must be. */
    for (int i = 0; i < COUNT; i++)
        values[i] = (float)(rank + 1);
    check_ze(zeCommandListAppendMemoryCopy(list, sums, values, sizeof values, NULL, 0, NULL));
    check(onecclAllReduce(sums, sums, COUNT, onecclFloat32, onecclSum, comm, stream));
    check_ze(zeCommandListAppendMemoryCopy(list, values, sums, sizeof values, NULL, 0, NULL));
    printf("rank %d on device %d: the sum is %g\n", rank, index, values[COUNT - 1]);

    check(cclStreamDestroy(stream));
    check(onecclCommDestroy(comm));
    check_ze(zeMemFree(context, sums));
    check_ze(zeCommandListDestroy(list));
    check_ze(zeContextDestroy(context));
    return EXIT_SUCCESS;
}
