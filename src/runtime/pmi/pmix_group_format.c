#include "runtime/pmi/pmix_group_format.h"

#include <dlfcn.h>
#include <limits.h>
#include <pmix.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/limits.h"

/* A group whose members on this host have the newer format. */
struct newer_group {
    struct newer_group *next;
    char name[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint8_t is_client[LIMIT_RANKS / CHAR_BIT], is_newer[LIMIT_RANKS / CHAR_BIT]; /* by rank */
static struct newer_group *newer_groups;
static struct group_reply *replies;

/* The library may have been upgraded since we were built. Its version follows its name. */
static bool has_newer_format(const char *client)
{
    const char *server = strpbrk(PMIx_Get_version(), "0123456789");

    return server && strverscmp(server, "4.2.4") < 0 && strverscmp(client, "4.2.4") >= 0 &&
           strverscmp(client, "6") < 0;
}

void pmix_group_format_set_client(pmix_rank_t world_rank, const char *version)
{
    if (world_rank >= LIMIT_RANKS)
        return;
    pthread_mutex_lock(&lock);
    setbit(is_client, world_rank);
    if (has_newer_format(version))
        setbit(is_newer, world_rank);
    else
        clrbit(is_newer, world_rank);
    pthread_mutex_unlock(&lock);
}

/* The first member on this host that has the newer format, or that has not; else -1. */
static int find_member(const struct fence_members *group, bool newer)
{
    for (int i = 0; i < group->range_count; i++)
        for (int rank = group->ranges[i].first; rank <= group->ranges[i].last; rank++)
            if (isset(is_client, rank) && (isset(is_newer, rank) != 0) == newer)
                return rank;
    return -1;
}

/* Its slot, or the empty one at the end. */
static struct newer_group **find_group(const char *name)
{
    struct newer_group **slot = &newer_groups;

    while (*slot && strcmp((*slot)->name, name) != 0)
        slot = &(*slot)->next;
    return slot;
}

static int add_group(const struct fence_members *group, struct error *error)
{
    int newer_rank = find_member(group, true);
    if (newer_rank < 0)
        return 0;

    int older_rank = find_member(group, false);
    if (older_rank >= 0)
        return error_set(error,
                         "ranks %d and %d cannot be in one PMIx group, since their versions of "
                         "OpenPMIx are on different sides of 4.2.4 or 6",
                         MIN(older_rank, newer_rank), MAX(older_rank, newer_rank));

    size_t name_bytes = strlen(group->group) + 1;
    struct newer_group *added = malloc(sizeof *added + name_bytes);
    if (!added)
        return error_no_memory(error);
    memcpy(added->name, group->group, name_bytes);
    added->next = newer_groups;
    newer_groups = added;
    return 0;
}

int pmix_group_format_add(const struct fence_members *group, struct error *error)
{
    pmix_group_format_remove(group->group); /* a construct that failed had no destruct */
    pthread_mutex_lock(&lock);
    int result = add_group(group, error);
    pthread_mutex_unlock(&lock);
    return result;
}

void pmix_group_format_remove(const char *group)
{
    pthread_mutex_lock(&lock);
    struct newer_group **slot = find_group(group), *removed = *slot;
    if (removed)
        *slot = removed->next;
    pthread_mutex_unlock(&lock);
    free(removed);
}

static bool is_newer_group(const char *name)
{
    pthread_mutex_lock(&lock);
    bool found = name && *find_group(name);
    pthread_mutex_unlock(&lock);
    return found;
}

void pmix_group_format_begin(struct group_reply *reply, const char *group)
{
    if (!is_newer_group(group))
        reply->members = NULL;
    pthread_mutex_lock(&lock);
    reply->next = replies;
    replies = reply;
    pthread_mutex_unlock(&lock);
}

void pmix_group_format_end(const struct group_reply *reply)
{
    struct group_reply **slot = &replies;

    pthread_mutex_lock(&lock);
    while (*slot != reply)
        slot = &(*slot)->next;
    *slot = reply->next;
    pthread_mutex_unlock(&lock);
}

#if PMIX_NUMERIC_VERSION == 0x00040202 || PMIX_NUMERIC_VERSION == 0x00040203

enum {
    GROUP_DESTRUCT_COMMAND = 28
};

typedef pmix_status_t pack_function(void *types, void *buffer, const void *values, int count,
                                    pmix_data_type_t type);
typedef pmix_status_t unpack_function(void *types, void *buffer, void *values, int32_t *count,
                                      pmix_data_type_t type);

__attribute__((visibility("default"))) pack_function pmix_bfrops_base_pack;
__attribute__((visibility("default"))) unpack_function pmix_bfrops_base_unpack;

static pack_function *pack;
static unpack_function *unpack;

__attribute__((constructor)) static void find_library_functions(void)
{
    *(void **)&pack = dlsym(RTLD_NEXT, "pmix_bfrops_base_pack");
    *(void **)&unpack = dlsym(RTLD_NEXT, "pmix_bfrops_base_unpack");
}

/* Context ids are larger than any size that is packed. */
static const pmix_data_array_t *members_of(size_t context_id)
{
    const pmix_data_array_t *members = NULL;

    pthread_mutex_lock(&lock);
    for (const struct group_reply *reply = replies; reply; reply = reply->next)
        if (reply->context_id == context_id)
            members = reply->members;
    pthread_mutex_unlock(&lock);
    return members;
}

/* The members come before the context id. */
pmix_status_t pmix_bfrops_base_pack(void *types, void *buffer, const void *values, int count,
                                    pmix_data_type_t type)
{
    const pmix_data_array_t *members =
        type == PMIX_SIZE && count == 1 ? members_of(*(const size_t *)values) : NULL;
    pmix_status_t status = PMIX_SUCCESS;

    if (members)
        status = pack(types, buffer, &members->size, 1, PMIX_SIZE)
                     ?: pack(types, buffer, members->array, (int)members->size, PMIX_PROC);
    return status ?: pack(types, buffer, values, count, type);
}

static pmix_status_t skip_members(void *types, void *buffer)
{
    size_t count = 0;
    pmix_status_t status = unpack(types, buffer, &count, &(int32_t){1}, PMIX_SIZE);

    if (status != PMIX_SUCCESS || count > LIMIT_RANKS)
        return status ?: PMIX_ERR_BAD_PARAM;

    pmix_proc_t *members = calloc(count + 1, sizeof *members);
    if (!members)
        return PMIX_ERR_NOMEM;
    status = unpack(types, buffer, members, &(int32_t){(int32_t)count}, PMIX_PROC);
    free(members);
    return status;
}

/* The members come after the command and the group's name. */
pmix_status_t pmix_bfrops_base_unpack(void *types, void *buffer, void *values, int32_t *count,
                                      pmix_data_type_t type)
{
    static _Thread_local bool follows_destruct;
    bool is_name = follows_destruct && type == PMIX_STRING;
    pmix_status_t status = unpack(types, buffer, values, count, type);

    follows_destruct = status == PMIX_SUCCESS && type == PMIX_COMMAND &&
                       *(const uint8_t *)values == GROUP_DESTRUCT_COMMAND;
    if (status == PMIX_SUCCESS && is_name && is_newer_group(*(const char **)values))
        return skip_members(types, buffer);
    return status;
}

#endif
