#include "driver/pmix_client.h"

#include <dlfcn.h>
#include <pmix.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "config.h"
#include "driver/library.h"

/* PMIx's macros call into the library, which we do not link, so its structures are filled and
 * freed by hand. Their layout is fixed by the PMIx ABI. */
static struct {
    __typeof__(PMIx_Init) *init;
    __typeof__(PMIx_Finalize) *finalize;
    __typeof__(PMIx_Put) *put;
    __typeof__(PMIx_Commit) *commit;
    __typeof__(PMIx_Fence) *fence;
    __typeof__(PMIx_Get) *get;
    __typeof__(PMIx_Error_string) *error_string;
} pmix;

static pmix_proc_t self;
static pid_t finalizer; /* the process that is to finalise when it exits */

static int load(struct error *error)
{
    static const struct symbol symbols[] = {
        {"PMIx_Init", &pmix.init},
        {"PMIx_Finalize", &pmix.finalize},
        {"PMIx_Put", &pmix.put},
        {"PMIx_Commit", &pmix.commit},
        {"PMIx_Fence", &pmix.fence},
        {"PMIx_Get", &pmix.get},
        {"PMIx_Error_string", &pmix.error_string},
    };

    if (library_load("libpmix.so.2", PMIX_LIBRARY_DIR, symbols, ARRAY_LENGTH(symbols), error) < 0)
        return error_remedy(error, "install OpenPMIx's library where the ranks run");
    return 0;
}

static int check(pmix_status_t status, const char *what, struct error *error)
{
    if (status == PMIX_SUCCESS)
        return 0;
    return error_set(error, "PMIx: %s failed: %s", what, pmix.error_string(status));
}

static int get(pmix_rank_t rank, const char *key, pmix_value_t **value, struct error *error)
{
    pmix_proc_t owner = self;
    pmix_key_t padded = "";

    owner.rank = rank;
    snprintf(padded, sizeof padded, "%s", key);
    return check(pmix.get(&owner, padded, NULL, 0, value), key, error);
}

static int get_job_number(const char *key, int *number, struct error *error)
{
    pmix_value_t *value;

    if (get(PMIX_RANK_WILDCARD, key, &value, error) < 0)
        return -1;
    bool valid = value->type == PMIX_UINT32;
    *number = (int)value->data.uint32;
    free(value);
    return valid ? 0 : error_set(error, "PMIx: the launcher's %s is not a number", key);
}

int pmix_client_open(struct pmix_job *job, struct error *error)
{
    if (load(error) < 0)
        return -1;
    if (check(pmix.init(&self, NULL, 0), "connecting to the launcher", error) < 0)
        return error_remedy(error, "the rank must share the launcher's network namespace; if no "
                                   "launcher started it, unset PMIX_NAMESPACE");
    job->rank = (int)self.rank;
    if (get_job_number(PMIX_JOB_SIZE, &job->size, error) < 0 ||
        get_job_number(PMIX_LOCAL_SIZE, &job->local_size, error) < 0) {
        pmix_client_close();
        return -1;
    }
    return 0;
}

static int receive(const char *key, void *data, size_t bytes, struct error *error)
{
    pmix_value_t *value;

    if (get(0, key, &value, error) < 0)
        return -1;
    bool is_bytes = value->type == PMIX_BYTE_OBJECT;
    bool valid = is_bytes && value->data.bo.size == bytes;
    if (valid)
        memcpy(data, value->data.bo.bytes, bytes);
    if (is_bytes)
        free(value->data.bo.bytes);
    free(value);
    return valid ? 0 : error_set(error, "PMIx: rank 0 runs a different version of libccl");
}

int pmix_client_broadcast(const char *key, void *data, size_t bytes, struct error *error)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {data, bytes}};
    pmix_info_t collect = {.key = PMIX_COLLECT_DATA, .value = {PMIX_BOOL, .data.flag = true}};
    pmix_key_t padded = "";

    snprintf(padded, sizeof padded, "%s", key);
    if (self.rank == 0 && (check(pmix.put(PMIX_GLOBAL, padded, &value), "put", error) < 0 ||
                           check(pmix.commit(), "commit", error) < 0))
        return -1;
    if (check(pmix.fence(NULL, 0, &collect, 1), "waiting for the other ranks", error) < 0)
        return -1;
    return self.rank == 0 ? 0 : receive(key, data, bytes, error);
}

static void finalize_at_exit(void)
{
    if (finalizer == getpid())
        pmix.finalize(NULL, 0);
}

/* The library counts its users, so our finalising never ends a connection that MPI holds. But it
 * does not reliably start again after its last user has gone. */
void pmix_client_close(void)
{
    if (!dlsym(RTLD_DEFAULT, "MPI_Init")) {
        pmix.finalize(NULL, 0);
    } else if (!finalizer) {
        finalizer = getpid();
        atexit(finalize_at_exit);
    }
}
