/* Translates PMIx's publish, lookup and unpublish into requests of the name service, and the
 * replies back. Each call may have one key, as those of MPI do, and an unpublish with none is of
 * all the caller's names. The range is always the job. */
#ifndef RUNTIME_PMI_PMIX_NAMES_H
#define RUNTIME_PMI_PMIX_NAMES_H

#include <pmix_server.h>

#include "runtime/pmi/name_service.h"

/* It is made on the library's thread, and belongs to whoever takes its event. */
struct pmix_name_call {
    struct name_request request;
    int timeout_seconds; /* 0 for none */
    pmix_proc_t caller;
    pmix_key_t key;
    pmix_data_buffer_t value;
    pmix_op_cbfunc_t done;
    pmix_lookup_cbfunc_t lookup_done; /* in place of `done` */
    void *done_data;
};

/* `keys` is NULL for a publish, whose key is among `info`. The caller sets the callback. */
pmix_status_t pmix_name_call_create(enum name_operation operation, const pmix_proc_t *caller,
                                    char *const *keys, const pmix_info_t info[], size_t info_count,
                                    struct pmix_name_call **call);

void pmix_name_call_answer(const struct pmix_name_call *call, const struct name_reply *reply);

void pmix_name_call_destroy(struct pmix_name_call *call);

#endif
