/* Memory that the other ranks of the host can map. */
#include <ccl.h>

#include "api/result.h"
#include "shm/heap.h"

onecclResult_t onecclMemAlloc(void **buffer, size_t size)
{
    struct error error;

    if (!buffer)
        return result_bad_argument(NULL, __func__, "buffer is NULL");
    *buffer = heap_allocate(size, &error);
    return *buffer ? onecclSuccess : result_report(NULL, onecclAllocFailureCPU, &error);
}

onecclResult_t onecclMemFree(void *buffer)
{
    if (buffer && !heap_free(buffer))
        return result_bad_argument(NULL, __func__, "%p is not from onecclMemAlloc", buffer);
    return onecclSuccess;
}
