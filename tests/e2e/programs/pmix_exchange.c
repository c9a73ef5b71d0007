/* A PMIx client. Each rank prints what the server tells it, and a value that the next rank put.
 * With an argument, the last rank aborts the job with that code instead. */
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void check(pmix_status_t status, const char *what)
{
    if (status == PMIX_SUCCESS)
        return;
    fprintf(stderr, "%s: %s\n", what, PMIx_Error_string(status));
    _exit(EXIT_FAILURE);
}

static unsigned get(pmix_proc_t process, pmix_rank_t rank, const char *key)
{
    pmix_value_t *value;

    process.rank = rank;
    check(PMIx_Get(&process, key, NULL, 0, &value), key);

    unsigned number = value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
    PMIX_VALUE_RELEASE(value);
    return number;
}

int main(int argc, char **argv)
{
    pmix_proc_t self;
    pmix_info_t collect = {0};
    pmix_key_t key = "test.value";

    check(PMIx_Init(&self, NULL, 0), "init");

    unsigned size = get(self, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    if (argc > 1) {
        if (self.rank == size - 1)
            check(PMIx_Abort((int)strtol(argv[1], NULL, 10), "on purpose", NULL, 0), "abort");
        pause();
    }

    pmix_value_t value = {.type = PMIX_UINT32, .data.uint32 = 100 + self.rank};
    check(PMIx_Put(PMIX_GLOBAL, key, &value), "put");
    check(PMIx_Commit(), "commit");
    PMIx_Info_load(&collect, PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
    check(PMIx_Fence(NULL, 0, &collect, 1), "fence");
    printf("rank %u of %u, local %u of %u, got %u\n", self.rank, size,
           get(self, self.rank, PMIX_LOCAL_RANK), get(self, PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE),
           get(self, (self.rank + 1) % size, key));
    check(PMIx_Finalize(NULL, 0), "finalize");
    return 0;
}
