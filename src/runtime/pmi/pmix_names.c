#include "runtime/pmi/pmix_names.h"

#include <pmix.h>
#include <stdlib.h>
#include <string.h>

static pmix_status_t set_key(struct pmix_name_call *call, const char *key)
{
    if (call->request.key)
        return PMIX_ERR_NOT_SUPPORTED;
    snprintf(call->key, sizeof call->key, "%s", key);
    call->request.key = call->key;
    return PMIX_SUCCESS;
}

static pmix_status_t take_info(struct pmix_name_call *call, const pmix_info_t *info)
{
    const pmix_value_t *value = &info->value;
    pmix_status_t status = PMIX_SUCCESS;

    if (strcmp(info->key, PMIX_PERSISTENCE) == 0) {
        if (value->data.persist == PMIX_PERSIST_FIRST_READ)
            call->request.persistence = NAME_UNTIL_READ;
        else if (value->data.persist == PMIX_PERSIST_PROC)
            call->request.persistence = NAME_UNTIL_EXIT;
    } else if (strcmp(info->key, PMIX_WAIT) == 0) {
        call->request.waits = value->type != PMIX_BOOL || value->data.flag;
    } else if (strcmp(info->key, PMIX_TIMEOUT) == 0) {
        call->timeout_seconds = value->data.integer;
    } else if (call->request.operation == NAME_PUBLISH && strncmp(info->key, "pmix.", 5) != 0) {
        status = set_key(call, info->key)
                     ?: PMIx_Data_pack(NULL, &call->value, (void *)value, 1, PMIX_VALUE);
    }
    return status;
}

pmix_status_t pmix_name_call_create(enum name_operation operation, const pmix_proc_t *caller,
                                    char *const *keys, const pmix_info_t info[], size_t info_count,
                                    struct pmix_name_call **call)
{
    struct pmix_name_call *made = malloc(sizeof *made);
    pmix_status_t status = PMIX_SUCCESS;

    if (!made)
        return PMIX_ERR_NOMEM;
    *made = (struct pmix_name_call){{operation, (int)caller->rank}, .caller = *caller};
    if (operation == NAME_UNPUBLISH && !(keys && *keys)) {
        made->request.operation = NAME_UNPUBLISH_ALL;
        made->request.key = "";
    }
    for (; keys && *keys && status == PMIX_SUCCESS; keys++)
        status = set_key(made, *keys);
    for (size_t i = 0; i < info_count && status == PMIX_SUCCESS; i++)
        status = take_info(made, &info[i]);
    if (status != PMIX_SUCCESS || !made->request.key) {
        pmix_name_call_destroy(made);
        return status ?: PMIX_ERR_NOT_SUPPORTED;
    }
    made->request.value = made->value.base_ptr;
    made->request.bytes = made->value.bytes_used;
    *call = made;
    return PMIX_SUCCESS;
}

static void answer_lookup(const struct pmix_name_call *call, const struct name_reply *reply)
{
    char *packed = (char *)reply->value;
    pmix_data_buffer_t buffer = {packed, packed + reply->bytes, packed, reply->bytes, reply->bytes};
    pmix_pdata_t found = {.proc = call->caller};
    pmix_status_t status = PMIx_Data_unpack(NULL, &buffer, &found.value, &(int32_t){1}, PMIX_VALUE);

    found.proc.rank = (pmix_rank_t)reply->publisher;
    memcpy(found.key, call->key, sizeof found.key);
    call->lookup_done(status, &found, status == PMIX_SUCCESS, call->done_data);
    PMIX_VALUE_DESTRUCT(&found.value);
}

void pmix_name_call_answer(const struct pmix_name_call *call, const struct name_reply *reply)
{
    static const pmix_status_t statuses[] = {
        [NAME_SUCCESS] = PMIX_SUCCESS,
        [NAME_NOT_FOUND] = PMIX_ERR_NOT_FOUND,
        [NAME_DUPLICATE] = PMIX_ERR_DUPLICATE_KEY,
        [NAME_TIMED_OUT] = PMIX_ERR_TIMEOUT,
        [NAME_NO_MEMORY] = PMIX_ERR_NOMEM,
    };

    if (!call->lookup_done)
        call->done(statuses[reply->result], call->done_data);
    else if (reply->result == NAME_SUCCESS)
        answer_lookup(call, reply);
    else
        call->lookup_done(statuses[reply->result], NULL, 0, call->done_data);
}

void pmix_name_call_destroy(struct pmix_name_call *call)
{
    free(call->value.base_ptr);
    free(call);
}
