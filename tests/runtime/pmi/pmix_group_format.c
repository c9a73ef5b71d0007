#include "runtime/pmi/pmix_group_format.h"

#include <pmix.h>
#include <stdlib.h>

#include "base/limits.h"
#include "support/suite.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__attribute__((weak)) void __lsan_disable(void);

#if PMIX_NUMERIC_VERSION == 0x00040202 || PMIX_NUMERIC_VERSION == 0x00040203
static const pmix_status_t PAST_THE_LIMIT = PMIX_ERR_BAD_PARAM;
#else /* nothing is adapted, so the count is not read */
static const pmix_status_t PAST_THE_LIMIT = PMIX_SUCCESS;
#endif

START_TEST(a_destruct_may_not_list_more_members_than_a_job_has_ranks)
{
    struct rank_range rank = {0, 0};
    struct fence_members group = {FENCE_OF_GROUP_CONSTRUCT, &rank, 1, "group"};
    pmix_data_buffer_t request = {0};
    uint8_t destruct = 28;
    char *name = NULL;
    struct error error;

    pmix_group_format_set_client(0, "5.0.8");
    ck_assert_int_eq(pmix_group_format_add(&group, &error), 0);
    clearenv(); /* with no server to find, the library is a singleton */
    if (__lsan_disable)
        __lsan_disable(); /* the library leaks a string of its own */
    PMIx_Init(&(pmix_proc_t){0}, NULL, 0);
    PMIx_Data_pack(NULL, &request, &destruct, 1, PMIX_COMMAND);
    PMIx_Data_pack(NULL, &request, (void *)&group.group, 1, PMIX_STRING);
    PMIx_Data_pack(NULL, &request, &(size_t){LIMIT_RANKS + 1}, 1, PMIX_SIZE);
    ck_assert_int_eq(PMIx_Data_unpack(NULL, &request, &destruct, &(int32_t){1}, PMIX_COMMAND),
                     PMIX_SUCCESS);
    ck_assert_int_eq(PMIx_Data_unpack(NULL, &request, (void *)&name, &(int32_t){1}, PMIX_STRING),
                     PAST_THE_LIMIT);
    free(name);
    free(request.base_ptr);
    PMIx_Finalize(NULL, 0);
}
END_TEST

SUITE(pmix_group_format, a_destruct_may_not_list_more_members_than_a_job_has_ranks)
