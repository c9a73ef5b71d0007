/* The tables that loaders ask every driver for, and that this one leaves empty. */
#include <level_zero/ze_api.h>

#define EMPTY_TABLE(getter)                                                               \
    ZE_DLLEXPORT ze_result_t getter##ProcAddrTable(ze_api_version_t version, void *table) \
        __attribute__((alias("leave_empty")))

static ze_result_t leave_empty(ze_api_version_t version, void *table)
{
    (void)version, (void)table;
    return ZE_RESULT_SUCCESS;
}

EMPTY_TABLE(zeGetCommandQueue);
EMPTY_TABLE(zeGetDeviceExp);
EMPTY_TABLE(zeGetEventExp);
EMPTY_TABLE(zeGetFabricEdgeExp);
EMPTY_TABLE(zeGetFabricVertexExp);
EMPTY_TABLE(zeGetFence);
EMPTY_TABLE(zeGetImage);
EMPTY_TABLE(zeGetImageExp);
EMPTY_TABLE(zeGetKernel);
EMPTY_TABLE(zeGetKernelExp);
EMPTY_TABLE(zeGetModule);
EMPTY_TABLE(zeGetModuleBuildLog);
EMPTY_TABLE(zeGetPhysicalMem);
EMPTY_TABLE(zeGetSampler);
EMPTY_TABLE(zeGetVirtualMem);
EMPTY_TABLE(zesGetDevice);
EMPTY_TABLE(zesGetDiagnostics);
EMPTY_TABLE(zesGetDriver);
EMPTY_TABLE(zesGetEngine);
EMPTY_TABLE(zesGetFabricPort);
EMPTY_TABLE(zesGetFan);
EMPTY_TABLE(zesGetFirmware);
EMPTY_TABLE(zesGetFrequency);
EMPTY_TABLE(zesGetLed);
EMPTY_TABLE(zesGetMemory);
EMPTY_TABLE(zesGetPerformanceFactor);
EMPTY_TABLE(zesGetPower);
EMPTY_TABLE(zesGetPsu);
EMPTY_TABLE(zesGetRas);
EMPTY_TABLE(zesGetScheduler);
EMPTY_TABLE(zesGetStandby);
EMPTY_TABLE(zesGetTemperature);
EMPTY_TABLE(zetGetCommandList);
EMPTY_TABLE(zetGetContext);
EMPTY_TABLE(zetGetDebug);
EMPTY_TABLE(zetGetDevice);
EMPTY_TABLE(zetGetKernel);
EMPTY_TABLE(zetGetMetric);
EMPTY_TABLE(zetGetMetricGroup);
EMPTY_TABLE(zetGetMetricGroupExp);
EMPTY_TABLE(zetGetMetricQuery);
EMPTY_TABLE(zetGetMetricQueryPool);
EMPTY_TABLE(zetGetMetricStreamer);
EMPTY_TABLE(zetGetModule);
EMPTY_TABLE(zetGetTracerExp);
