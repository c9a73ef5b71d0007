#include "runtime/pmi/pmix_events.h"

#include <pmix.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/buffer.h"
#include "runtime/pmi/job_hosts.h"
#include "runtime/pmi/pmix_group_format.h"
#include "runtime/pmi/pmix_probe.h"
#include "runtime/pmi/spawn_refusal.h"

static struct {
    pthread_mutex_t lock;
    struct buffer events;
    int event_fd; /* readable exactly while there are events */
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct rank_range job_ranks;
static struct numlist host_ranks;

#ifndef PMIX_LOCAL_COLLECTIVE_STATUS /* the first releases of version 4 never give it */
#define PMIX_LOCAL_COLLECTIVE_STATUS "pmix.loc.col.st"
#endif

static pmix_status_t post(const struct client_event *event)
{
    pthread_mutex_lock(&queue.lock);
    int result = buffer_append(&queue.events, event, sizeof *event);
    if (result == 0 && queue.events.bytes == sizeof *event)
        eventfd_write(queue.event_fd, 1);
    pthread_mutex_unlock(&queue.lock);
    return result < 0 ? PMIX_ERR_NOMEM : PMIX_SUCCESS;
}

bool pmix_events_take(struct client_event *event)
{
    pthread_mutex_lock(&queue.lock);
    bool found = queue.events.bytes > 0;
    if (found) {
        memcpy(event, queue.events.data, sizeof *event);
        buffer_consume(&queue.events, sizeof *event);
        if (queue.events.bytes == 0)
            eventfd_read(queue.event_fd, &(eventfd_t){0});
    }
    pthread_mutex_unlock(&queue.lock);
    if (found && event->answer)
        event->answer(PMIX_SUCCESS, event->answer_data);
    return found;
}

static pmix_status_t post_and_answer(const struct client_event *event, pmix_op_cbfunc_t done,
                                     void *done_data)
{
    pmix_status_t status = post(event);

    if (status == PMIX_SUCCESS && done)
        done(PMIX_SUCCESS, done_data);
    return status;
}

static pmix_status_t on_connected(const pmix_proc_t *caller, void *server_object,
                                  pmix_op_cbfunc_t done, void *done_data)
{
    (void)server_object;
    return post_and_answer(&(struct client_event){CLIENT_CONNECTED, (int)caller->rank}, done,
                           done_data);
}

static pmix_status_t on_finalized(const pmix_proc_t *caller, void *server_object,
                                  pmix_op_cbfunc_t done, void *done_data)
{
    (void)server_object;
    return post_and_answer(&(struct client_event){CLIENT_FINALIZED, (int)caller->rank}, done,
                           done_data);
}

static pmix_status_t on_abort(const pmix_proc_t *caller, void *server_object, int status,
                              const char reason[], pmix_proc_t targets[], size_t target_count,
                              pmix_op_cbfunc_t done, void *done_data)
{
    struct client_event event = {CLIENT_ABORTED, (int)caller->rank, status};

    (void)server_object, (void)targets, (void)target_count;
    snprintf(event.reason, sizeof event.reason, "%s", reason ? reason : "");
    return post_and_answer(&event, done, done_data);
}

/* It gets no answer: a rank that goes on after the error may wait for ever for its children. */
static pmix_status_t on_spawn(const pmix_proc_t *caller, const pmix_info_t info[],
                              size_t info_count, const pmix_app_t apps[], size_t app_count,
                              pmix_spawn_cbfunc_t done, void *done_data)
{
    (void)info, (void)info_count, (void)apps, (void)app_count, (void)done, (void)done_data;
    return post(&(struct client_event){CLIENT_ABORTED, (int)caller->rank, 1, SPAWN_REFUSAL});
}

static pmix_status_t post_name_call(struct pmix_name_call *call, pmix_op_cbfunc_t done,
                                    pmix_lookup_cbfunc_t lookup_done, void *done_data)
{
    call->done = done;
    call->lookup_done = lookup_done;
    call->done_data = done_data;

    pmix_status_t status = post(&(struct client_event){CLIENT_NAME_CALL, .name_call = call});
    if (status != PMIX_SUCCESS)
        pmix_name_call_destroy(call);
    return status;
}

static pmix_status_t on_publish(const pmix_proc_t *caller, const pmix_info_t info[],
                                size_t info_count, pmix_op_cbfunc_t done, void *done_data)
{
    struct pmix_name_call *call;

    return pmix_name_call_create(NAME_PUBLISH, caller, NULL, info, info_count, &call)
               ?: post_name_call(call, done, NULL, done_data);
}

static pmix_status_t on_lookup(const pmix_proc_t *caller, char **keys, const pmix_info_t info[],
                               size_t info_count, pmix_lookup_cbfunc_t done, void *done_data)
{
    struct pmix_name_call *call;

    return pmix_name_call_create(NAME_LOOKUP, caller, keys, info, info_count, &call)
               ?: post_name_call(call, NULL, done, done_data);
}

static pmix_status_t on_unpublish(const pmix_proc_t *caller, char **keys, const pmix_info_t info[],
                                  size_t info_count, pmix_op_cbfunc_t done, void *done_data)
{
    struct pmix_name_call *call;

    return pmix_name_call_create(NAME_UNPUBLISH, caller, keys, info, info_count, &call)
               ?: post_name_call(call, done, NULL, done_data);
}

static const pmix_value_t *find(const pmix_info_t info[], size_t info_count, const char *key)
{
    for (size_t i = 0; i < info_count; i++)
        if (strcmp(info[i].key, key) == 0)
            return &info[i].value;
    return NULL;
}

/* Open MPI 5 sends its error messages here, and prints nothing itself. */
static void on_log(const pmix_proc_t *caller, const pmix_info_t data[], size_t data_count,
                   const pmix_info_t directives[], size_t directive_count, pmix_op_cbfunc_t done,
                   void *done_data)
{
    const pmix_value_t *text = find(data, data_count, PMIX_LOG_STDERR);

    (void)caller, (void)directives, (void)directive_count;
    if (text && text->type == PMIX_STRING && text->data.string)
        dprintf(STDERR_FILENO, "%s", text->data.string);
    /* Version 4.2 holds a lock now that the reply needs, so the reply comes from our thread. */
    post(&(struct client_event){CLIENT_LOGGED, .answer = done, .answer_data = done_data});
}

static pmix_status_t post_request(enum client_event_kind kind, struct pmix_request *request)
{
    pmix_status_t status = post(&(struct client_event){kind, .request = request});

    if (status != PMIX_SUCCESS)
        pmix_request_destroy(request);
    return status;
}

static bool is_on_this_host(const struct fence_members *members)
{
    for (int i = 0; i < members->range_count; i++)
        for (int rank = members->ranges[i].first; rank <= members->ranges[i].last; rank++)
            if (job_ranks_find(host_ranks.values, (int)host_ranks.count, rank) < 0)
                return false;
    return true;
}

/* Takes the request over. The library has the data of this host's members already. */
static pmix_status_t pass_fence_on(struct pmix_request *request, pmix_status_t local_status,
                                   const char *data, size_t bytes)
{
    if (!is_on_this_host(&request->members)) {
        if (local_status != PMIX_SUCCESS || buffer_append(&request->data, data, bytes) < 0)
            request->has_failed = true;
        return post_request(CLIENT_FENCED, request);
    }
    request->done(request->has_failed ? PMIX_ERR_BAD_PARAM : local_status, NULL, 0,
                  request->done_data, NULL, NULL);
    pmix_request_destroy(request);
    return PMIX_SUCCESS;
}

static pmix_status_t on_fence(const pmix_proc_t members[], size_t member_count,
                              const pmix_info_t info[], size_t info_count, char *data, size_t bytes,
                              pmix_modex_cbfunc_t done, void *done_data)
{
    bool of_whole_job = member_count > 0 && members[0].rank == PMIX_RANK_WILDCARD;
    const pmix_value_t *local = find(info, info_count, PMIX_LOCAL_COLLECTIVE_STATUS);
    pmix_status_t status = PMIX_ERR_NOMEM;
    struct pmix_request *request;

    if (of_whole_job && pmix_probe_has_started()) {
        /* Ranks stay in a refused fence: an error of theirs would compete with the root cause. */
        status = PMIX_SUCCESS;
        if (find(info, info_count, PROBE_FENCE_KEY))
            pmix_probe_end_fence(done, done_data);
        else
            status = post(&(struct client_event){CLIENT_FENCE_REFUSED});
    } else if ((request = pmix_request_of_fence(members, member_count, job_ranks))) {
        request->done = done;
        request->done_data = done_data;
        status = pass_fence_on(request, local ? local->data.status : PMIX_SUCCESS, data, bytes);
    }
    free(data); /* unlike the other arguments, it is ours */
    return status;
}

static pmix_status_t post_collective(struct pmix_request *request, const pmix_info_t info[],
                                     size_t info_count, void *done_data)
{
    const pmix_value_t *local = find(info, info_count, PMIX_LOCAL_COLLECTIVE_STATUS);

    request->has_failed |= local && local->data.status != PMIX_SUCCESS;
    request->done_data = done_data;
    return post_request(CLIENT_FENCED, request);
}

/* Within one job there is nothing to connect, so it and a disconnect only synchronise. */
static pmix_status_t on_connect(const pmix_proc_t members[], size_t member_count,
                                const pmix_info_t info[], size_t info_count, pmix_op_cbfunc_t done,
                                void *done_data)
{
    struct pmix_request *request = pmix_request_of_fence(members, member_count, job_ranks);

    if (!request)
        return PMIX_ERR_NOMEM;
    request->members.kind = FENCE_OF_CONNECT;
    request->connect_done = done;
    return post_collective(request, info, info_count, done_data);
}

/* Even a group of this host's ranks goes to the front, for a context id that no other has. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the library's type */
static pmix_status_t on_group(pmix_group_operation_t operation, char name[],
                              const pmix_proc_t members[], size_t member_count,
                              const pmix_info_t info[], size_t info_count, pmix_info_cbfunc_t done,
                              void *done_data)
{
    if (member_count == 0)
        return PMIX_ERR_NOT_SUPPORTED;

    struct pmix_request *request = pmix_request_of_fence(members, member_count, job_ranks);
    if (!request)
        return PMIX_ERR_NOMEM;
    pmix_request_set_group(
        request,
        operation == PMIX_GROUP_CONSTRUCT ? FENCE_OF_GROUP_CONSTRUCT : FENCE_OF_GROUP_DESTRUCT,
        name, members, member_count, find(info, info_count, PMIX_GROUP_ENDPT_DATA));
    request->group_done = done;

    struct error error;
    if (operation != PMIX_GROUP_CONSTRUCT) {
        pmix_group_format_remove(name);
    } else if (!request->has_failed && pmix_group_format_add(&request->members, &error) < 0) {
        dprintf(STDERR_FILENO, "cclrun: %s\n", error.text);
        request->has_failed = true;
    }
    return post_collective(request, info, info_count, done_data);
}

static pmix_status_t on_fetch(const pmix_proc_t *owner, const pmix_info_t info[], size_t info_count,
                              pmix_modex_cbfunc_t done, void *done_data)
{
    (void)info, (void)info_count;
    /* Every host has all that is known of the job itself. */
    if (owner->rank > (pmix_rank_t)job_ranks.last ||
        job_ranks_find(host_ranks.values, (int)host_ranks.count, (int)owner->rank) >= 0)
        return PMIX_ERR_NOT_FOUND;

    struct pmix_request *request = malloc(sizeof *request);
    if (!request)
        return PMIX_ERR_NOMEM;
    *request =
        (struct pmix_request){.done = done, .done_data = done_data, .world_rank = (int)owner->rank};
    return post_request(CLIENT_DMODEX_NEEDED, request);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the library's type */
static void on_dmodex_ready(pmix_status_t status, char *data, size_t bytes, void *context)
{
    struct pmix_request *request = context;

    request->has_failed = status != PMIX_SUCCESS || buffer_append(&request->data, data, bytes) < 0;
    post_request(CLIENT_DMODEX_READY, request);
}

int pmix_events_request_dmodex(const char *job_name, int world_rank, int requester,
                               struct error *error)
{
    struct pmix_request *request = malloc(sizeof *request);
    pmix_proc_t owner;

    if (!request)
        return error_no_memory(error);
    *request = (struct pmix_request){.world_rank = world_rank, .requester = requester};
    PMIX_LOAD_PROCID(&owner, job_name, (pmix_rank_t)world_rank);

    pmix_status_t status = PMIx_server_dmodex_request(&owner, on_dmodex_ready, request);
    if (status == PMIX_SUCCESS)
        return 0;
    free(request);
    return error_set(error, "cannot ask PMIx for the rank's data: %s", PMIx_Error_string(status));
}

/* The library's thread takes calls in order, and this one waits for its turn. */
void pmix_events_sync(const char *job_name)
{
    pmix_key_t key = "ccl.settled";
    pmix_proc_t job;

    PMIX_LOAD_PROCID(&job, job_name, PMIX_RANK_WILDCARD);
    PMIx_Store_internal(&job, key, &(pmix_value_t){PMIX_BOOL, .data.flag = true});
}

int pmix_events_open(pmix_server_module_t *callbacks, struct rank_range of_job,
                     struct numlist of_host, struct error *error)
{
    job_ranks = of_job;
    host_ranks = of_host;
    *callbacks = (pmix_server_module_t){
        .client_connected = on_connected,
        .client_finalized = on_finalized,
        .abort = on_abort,
        .fence_nb = on_fence,
        .direct_modex = on_fetch,
        .publish = on_publish,
        .lookup = on_lookup,
        .unpublish = on_unpublish,
        .spawn = on_spawn,
        .connect = on_connect,
        .disconnect = on_connect,
        .log = on_log,
        .group = on_group,
    };
    queue.event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return queue.event_fd < 0 ? error_errno(error, "cannot start the PMIx server") : queue.event_fd;
}
