#include "affinity/worker_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/limits.h"
#include "base/plural.h"
#include "base/settings.h"

/* execve() refuses a longer NAME=VALUE, its NUL included, where pages have their smallest size. */
enum {
    VARIABLE_LIMIT_KIB = 128
};

static const char *variable_name(void)
{
    return SETTINGS[SETTING_WORKER_AFFINITY].name;
}

static const char *origin(const struct placement_request *request)
{
    return request->worker_affinity_origin ? request->worker_affinity_origin : variable_name();
}

bool worker_list_is_given(const struct placement_request *request)
{
    return request->worker_affinity && strcmp(request->worker_affinity, "auto") != 0;
}

static int refuse_cpu(const struct placement_request *request, int os_cpu, const char *allowed_text,
                      struct error *error)
{
    return error_set(error,
                     "%s names CPU %d, but this job may use only %.800s\n"
                     "choose from those, or set %s=auto",
                     origin(request), os_cpu, allowed_text, origin(request));
}

static int refuse_length(const struct placement_request *request, size_t count, size_t rank_count,
                         const char *allowed_text, struct error *error)
{
    size_t worker_count = (size_t)request->worker_count;

    error_format(error, "%s lists %zu CPU%s, but needs %zu for %zu rank%s with %zu worker%s%s",
                 origin(request), count, plural((int)count), rank_count * worker_count, rank_count,
                 plural((int)rank_count), worker_count, plural((int)worker_count),
                 rank_count == 1 ? "" : " each");
    return error_remedy(error, "list one for each worker, from %.700s, or set %s=auto",
                        allowed_text, origin(request));
}

static int check(const struct numlist *list, const struct placement_request *request,
                 const struct allowed *allowed, struct error *error)
{
    size_t worker_count = (size_t)request->worker_count;
    size_t listed_ranks = (size_t)MAX(request->rank_count, request->fullest_rank_count);
    size_t used_count = MIN(list->count, (size_t)request->rank_count * worker_count);
    size_t good_count = 0;

    while (good_count < used_count &&
           hwloc_bitmap_isset(allowed->cpus, (unsigned)list->values[good_count]))
        good_count++;
    if (good_count == used_count &&
        (list->count == worker_count || list->count == listed_ranks * worker_count))
        return 0;

    char *allowed_text = allowed_describe(allowed);
    if (!allowed_text)
        return error_no_memory(error);
    int result = good_count < used_count
                     ? refuse_cpu(request, list->values[good_count], allowed_text, error)
                     : refuse_length(request, list->count, listed_ranks, allowed_text, error);
    free(allowed_text);
    return result;
}

static int hand_out(const struct numlist *list, const struct placement_request *request,
                    struct plan *plan, struct error *error)
{
    size_t worker_count = (size_t)request->worker_count;
    bool is_shared = list->count == worker_count;

    for (int local_rank = 0; local_rank < plan->rank_count; local_rank++)
        memcpy(plan->ranks[local_rank].worker_cpus.values,
               &list->values[is_shared ? 0 : (size_t)local_rank * worker_count],
               worker_count * sizeof *list->values);
    if (!is_shared || plan->rank_count == 1)
        return 0;
    return plan_warn(plan, error,
                     "%s lists %zu CPU%s, which the workers of all %d ranks will share; "
                     "list %zu to give each its own",
                     origin(request), worker_count, plural((int)worker_count), plan->rank_count,
                     (size_t)plan->rank_count * worker_count);
}

int worker_list_read(const struct placement_request *request, const struct allowed *allowed,
                     struct plan *plan, struct error *error)
{
    struct numlist list;

    if (numlist_parse(request->worker_affinity, LIMIT_CPU_NUMBER, &list, error) < 0)
        return error_prefix(error, "%s", origin(request));
    int result = check(&list, request, allowed, error);
    if (result == 0)
        result = hand_out(&list, request, plan, error);
    numlist_free(&list);
    return result;
}

/* Without ranges, so that a script can split it at the commas. */
int worker_list_format(const char *name, const struct numlist *entries, int rank_count, char **text,
                       struct error *error)
{
    size_t length;
    FILE *stream = open_memstream(text, &length);

    if (!stream)
        return error_no_memory(error);
    for (size_t i = 0; i < entries->count; i++)
        fprintf(stream, "%s%d", i ? "," : "", entries->values[i]);
    if (fclose(stream) != 0)
        return error_no_memory(error);
    if (strlen(name) + length + sizeof "=" > (size_t)VARIABLE_LIMIT_KIB << 10)
        return error_set(error,
                         "%s for %d ranks with %zu workers each is longer than the limit of %d KiB "
                         "on a variable\nuse fewer workers",
                         name, rank_count, entries->count / (size_t)rank_count, VARIABLE_LIMIT_KIB);
    return 0;
}

int worker_list_write(struct plan *plan, struct error *error)
{
    size_t worker_count = plan->ranks[0].worker_cpus.count;
    struct numlist entries = {.count = (size_t)plan->rank_count * worker_count};

    entries.values = calloc(entries.count, sizeof *entries.values);
    if (!entries.values)
        return error_no_memory(error);
    for (size_t i = 0; i < entries.count; i++)
        entries.values[i] = plan->ranks[i / worker_count].worker_cpus.values[i % worker_count];
    int result = worker_list_format(variable_name(), &entries, plan->rank_count,
                                    &plan->worker_affinity, error);
    numlist_free(&entries);
    return result;
}
