#include "runtime/pmi/pmix_request.h"

#include <pmix.h>
#include <stdlib.h>

#include "base/array.h"
#include "runtime/pmi/pmix_group_format.h"

static int compare_ranges(const void *left, const void *right)
{
    return ((const struct rank_range *)left)->first - ((const struct rank_range *)right)->first;
}

/* Returns how many are left. */
static int merge(struct rank_range *ranges, size_t count)
{
    int kept = 0;

    qsort(ranges, count, sizeof *ranges, compare_ranges);
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && ranges[i].first <= ranges[kept - 1].last + 1)
            ranges[kept - 1].last = MAX(ranges[kept - 1].last, ranges[i].last);
        else
            ranges[kept++] = ranges[i];
    }
    return kept;
}

struct pmix_request *pmix_request_of_fence(const pmix_proc_t members[], size_t member_count,
                                           struct rank_range job)
{
    struct pmix_request *request =
        calloc(1, sizeof *request + member_count * sizeof request->ranges[0]);
    size_t count = 0;

    if (!request)
        return NULL;
    for (size_t i = 0; i < member_count; i++) {
        pmix_rank_t rank = members[i].rank;

        if (rank == PMIX_RANK_WILDCARD)
            request->ranges[count++] = job;
        else if (rank <= (pmix_rank_t)job.last)
            request->ranges[count++] = (struct rank_range){(int)rank, (int)rank};
        else
            request->has_failed = true;
    }
    request->members =
        (struct fence_members){FENCE_OF_PMIX, request->ranges, merge(request->ranges, count)};
    return request;
}

void pmix_request_set_group(struct pmix_request *request, enum fence_kind kind, const char *name,
                            const pmix_proc_t members[], size_t member_count,
                            const pmix_value_t *collected)
{
    request->members.kind = kind;
    request->members.group = strdup(name);
    request->procs = calloc(member_count, sizeof *members);
    if (request->procs) {
        memcpy(request->procs, members, member_count * sizeof *members);
        request->proc_count = member_count;
    }
    request->has_failed |= !request->members.group || !request->procs ||
                           (collected && buffer_append(&request->data, collected->data.bo.bytes,
                                                       collected->data.bo.size) < 0);
}

/* What a new group's members are told. The library takes it on its own thread, later. */
struct group_results {
    pmix_info_t info[3];
    struct group_reply reply;
};

static void on_results_used(void *context)
{
    struct group_results *results = context;

    pmix_group_format_end(&results->reply);
    for (size_t i = 0; i < ARRAY_LENGTH(results->info); i++)
        PMIX_INFO_DESTRUCT(&results->info[i]);
    free(results);
}

static void answer_construct(const struct pmix_request *request)
{
    static const pmix_key_t keys[] = {PMIX_GROUP_CONTEXT_ID, PMIX_GROUP_MEMBERSHIP,
                                      PMIX_GROUP_ENDPT_DATA};
    size_t context_id = request->context_id;
    pmix_data_array_t members = {PMIX_PROC, request->proc_count, request->procs};
    pmix_byte_object_t data = {request->data.data, request->data.bytes};
    struct group_results *results = request->has_failed ? NULL : calloc(1, sizeof *results);

    if (!results) {
        request->group_done(PMIX_ERR_UNREACH, NULL, 0, request->done_data, NULL, NULL);
        return;
    }
    PMIX_INFO_LOAD(&results->info[0], keys[0], &context_id, PMIX_SIZE);
    PMIX_INFO_LOAD(&results->info[1], keys[1], &members, PMIX_DATA_ARRAY);
    if (data.size > 0)
        PMIX_INFO_LOAD(&results->info[2], keys[2], &data, PMIX_BYTE_OBJECT);
    results->reply = (struct group_reply){NULL, context_id, results->info[1].value.data.darray};
    pmix_group_format_begin(&results->reply, request->members.group);
    request->group_done(PMIX_SUCCESS, results->info, data.size > 0 ? 3 : 2, request->done_data,
                        on_results_used, results);
}

static void on_used(void *request)
{
    pmix_request_destroy(request);
}

void pmix_request_answer(struct pmix_request *request)
{
    pmix_status_t status = request->has_failed ? PMIX_ERR_UNREACH : PMIX_SUCCESS;

    if (request->members.kind == FENCE_OF_CONNECT) {
        request->connect_done(status, request->done_data);
    } else if (request->members.kind == FENCE_OF_GROUP_CONSTRUCT) {
        answer_construct(request);
    } else if (request->members.kind == FENCE_OF_GROUP_DESTRUCT) {
        request->group_done(status, NULL, 0, request->done_data, NULL, NULL);
    } else if (request->has_failed || request->data.bytes == 0) {
        request->done(status, NULL, 0, request->done_data, NULL, NULL);
    } else {
        request->done(PMIX_SUCCESS, request->data.data, request->data.bytes, request->done_data,
                      on_used, request);
        return;
    }
    pmix_request_destroy(request);
}

void pmix_request_destroy(struct pmix_request *request)
{
    if (!request)
        return;
    buffer_free(&request->data);
    free((char *)request->members.group);
    free(request->procs);
    free(request);
}
