/* A PMIx client that takes its arguments as steps, in order:
 *
 *     init, fence, finalize
 *     enter   enters a fence without waiting for its end
 *     say     prints a line
 *     read    waits for a line, or for the end of its input
 *     pause
 *     group   makes and dissolves a group of all ranks, and prints its context id
 *     lookup  waits a second for a name that nobody publishes
 *     alone   the same as group, with a group of this rank alone
 *     publish, find, unpublish, unpublish-all  do that with one name, and print the status
 *     await   looks that name up with PMIX_WAIT, without waiting for the answer
 *     key     prints the job's credential
 *     put=N      commits a value of N bytes that tell the rank
 *     collect=N  a fence with data, among the ranks whose number is ours modulo N
 *     get=RANK   checks that rank's value, and prints its size
 *     have=RANK  the same, if it is on this host already
 */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void on_fenced(pmix_status_t status, void *data)
{
    (void)data;
    fprintf(stderr, "the fence has ended: %s\n", PMIx_Error_string(status));
}

static pmix_proc_t self;
static const pmix_key_t KEY = "test.value";

/* They do not compress. */
static char next_byte(unsigned *state)
{
    return (char)(rand_r(state) >> 8);
}

static pmix_status_t put(size_t bytes)
{
    char *data = malloc(bytes);
    pmix_value_t value = {PMIX_BYTE_OBJECT, .data.bo = {data, bytes}};
    unsigned state = self.rank;

    for (size_t i = 0; i < bytes; i++)
        data[i] = next_byte(&state);

    pmix_status_t status = PMIx_Put(PMIX_GLOBAL, KEY, &value);
    free(data);
    return status == PMIX_SUCCESS ? PMIx_Commit() : status;
}

static pmix_status_t collect(pmix_rank_t stride)
{
    pmix_info_t with_data = {.key = PMIX_COLLECT_DATA, .value = {PMIX_BOOL, .data.flag = true}};
    pmix_rank_t size = (pmix_rank_t)strtoul(getenv("WORLD_SIZE") ?: "1", NULL, 10);
    pmix_proc_t members[64];
    size_t count = 0;

    for (pmix_rank_t rank = self.rank % stride; stride > 1 && rank < size; rank += stride) {
        members[count] = self;
        members[count++].rank = rank;
    }
    return PMIx_Fence(count ? members : NULL, count, &with_data, 1);
}

static pmix_status_t get(pmix_rank_t rank, bool is_here)
{
    pmix_info_t at_once = {.key = PMIX_IMMEDIATE, .value = {PMIX_BOOL, .data.flag = true}};
    pmix_proc_t owner = self;
    pmix_value_t *value;
    unsigned state = rank;

    owner.rank = rank;

    pmix_status_t status = PMIx_Get(&owner, KEY, is_here ? &at_once : NULL, is_here, &value);
    if (status != PMIX_SUCCESS)
        return status;
    for (size_t i = 0; i < value->data.bo.size; i++)
        if (value->data.bo.bytes[i] != next_byte(&state))
            status = PMIX_ERROR;
    printf("%u got %zu from %u\n", self.rank, value->data.bo.size, rank);
    PMIX_VALUE_RELEASE(value);
    return status;
}

static pmix_status_t use_group(pmix_rank_t members)
{
    pmix_info_t with_id = {PMIX_GROUP_ASSIGN_CONTEXT_ID, .value = {PMIX_BOOL, .data.flag = true}};
    pmix_proc_t job = self;
    pmix_info_t *results = NULL;
    size_t count = 0;
    pmix_nspace_t name;

    job.rank = members;
    snprintf(name, sizeof name, "group-%u", members);

    pmix_status_t status = PMIx_Group_construct(name, &job, 1, &with_id, 1, &results, &count);
    for (size_t i = 0; status == PMIX_SUCCESS && i < count; i++)
        if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
            printf("%zu\n", results[i].value.data.size);
    PMIX_INFO_FREE(results, count);
    return status ?: PMIx_Group_destruct(name, NULL, 0);
}

static pmix_status_t look_up_in_vain(void)
{
    pmix_info_t info[] = {{PMIX_WAIT, .value = {PMIX_BOOL, .data.flag = true}},
                          {PMIX_TIMEOUT, .value = {PMIX_INT, .data.integer = 1}}};
    pmix_status_t status = PMIx_Lookup(&(pmix_pdata_t){.key = "nothing"}, 1, info, 2);

    puts(status == PMIX_ERR_TIMEOUT ? "timed out" : PMIx_Error_string(status));
    return PMIX_SUCCESS;
}

static pmix_status_t print_key(void)
{
    static const pmix_key_t key = PMIX_CREDENTIAL;
    pmix_proc_t job = self;
    pmix_value_t *value;

    job.rank = PMIX_RANK_WILDCARD;

    pmix_status_t status = PMIx_Get(&job, key, NULL, 0, &value);
    if (status != PMIX_SUCCESS)
        return status;
    puts(value->data.string);
    PMIX_VALUE_RELEASE(value);
    return status;
}

static void on_found(pmix_status_t status, pmix_pdata_t found[], size_t count, void *data)
{
    (void)status, (void)found, (void)count, (void)data;
}

static pmix_status_t take_with_name(const char *step)
{
    static char name[] = "name", *keys[] = {name, NULL};
    pmix_info_t value = {"name", .value = {PMIX_INT, .data.integer = 1}};
    pmix_info_t waits = {PMIX_WAIT, .value = {PMIX_BOOL, .data.flag = true}};
    pmix_status_t status;

    if (strcmp(step, "await") == 0)
        return PMIx_Lookup_nb(keys, &waits, 1, on_found, NULL);
    if (strcmp(step, "publish") == 0)
        status = PMIx_Publish(&value, 1);
    else if (strcmp(step, "find") == 0)
        status = PMIx_Lookup(&(pmix_pdata_t){.key = "name"}, 1, NULL, 0);
    else if (strcmp(step, "unpublish") == 0)
        status = PMIx_Unpublish(keys, NULL, 0);
    else if (strcmp(step, "unpublish-all") == 0)
        status = PMIx_Unpublish(NULL, NULL, 0);
    else
        return PMIX_ERR_BAD_PARAM;
    printf("%u %s: %s\n", self.rank, step, status == PMIX_SUCCESS ? "ok" : "failed");
    return PMIX_SUCCESS;
}

static pmix_status_t take_with_number(const char *step, unsigned number)
{
    if (strncmp(step, "put=", 4) == 0)
        return put(number);
    if (strncmp(step, "collect=", 8) == 0)
        return collect(number);
    return get(number, strncmp(step, "have=", 5) == 0);
}

static pmix_status_t take(const char *step)
{
    const char *equals = strchr(step, '=');

    if (equals)
        return take_with_number(step, (unsigned)strtoul(equals + 1, NULL, 10));
    if (strcmp(step, "init") == 0)
        return PMIx_Init(&self, NULL, 0);
    if (strcmp(step, "fence") == 0)
        return PMIx_Fence(NULL, 0, NULL, 0);
    if (strcmp(step, "finalize") == 0)
        return PMIx_Finalize(NULL, 0);
    if (strcmp(step, "enter") == 0) {
        pmix_status_t status = PMIx_Fence_nb(NULL, 0, NULL, 0, on_fenced, NULL);

        /* The server takes requests in order, and this waits for its reply. */
        return status == PMIX_SUCCESS ? PMIx_Commit() : status;
    }
    if (strcmp(step, "say") == 0)
        return puts("here") < 0 || fflush(stdout) ? PMIX_ERROR : PMIX_SUCCESS;
    if (strcmp(step, "read") == 0)
        return getchar() == EOF && ferror(stdin) ? PMIX_ERROR : PMIX_SUCCESS;
    if (strcmp(step, "group") == 0)
        return use_group(PMIX_RANK_WILDCARD);
    if (strcmp(step, "alone") == 0)
        return use_group(self.rank);
    if (strcmp(step, "lookup") == 0)
        return look_up_in_vain();
    if (strcmp(step, "key") == 0)
        return print_key();
    if (strcmp(step, "pause") == 0)
        pause();
    return take_with_name(step);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        pmix_status_t status = take(argv[i]);

        if (status != PMIX_SUCCESS) {
            fprintf(stderr, "%s: %s\n", argv[i], PMIx_Error_string(status));
            return 1;
        }
    }
    return 0;
}
