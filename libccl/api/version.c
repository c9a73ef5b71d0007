/* The version of the API. */
#include <ccl.h>

#include "api/result.h"

onecclResult_t onecclGetVersion(int *code)
{
    if (!code)
        return result_bad_argument(NULL, __func__, "code is NULL");
    *code = ONECCL_VERSION_CODE;
    return onecclSuccess;
}

onecclResult_t onecclExtractVersionComponents(int code, int *major, int *minor, int *patch)
{
    if (!major || !minor || !patch)
        return result_bad_argument(NULL, __func__, "major, minor or patch is NULL");
    *major = code / 10000;
    *minor = code / 100 % 100;
    *patch = code % 100;
    return onecclSuccess;
}
