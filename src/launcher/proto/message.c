#include "launcher/proto/message.h"

#include <signal.h>

#include "base/limits.h"

static void code_rank_stdio(struct codec *codec, struct job_stdio *stdio)
{
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        codec_bool(codec, &stdio->is_terminal[stream]);
    codec_int(codec, &stdio->rows, 0, UINT16_MAX);
    codec_int(codec, &stdio->columns, 0, UINT16_MAX);
    codec_bool(codec, &stdio->joined);
    codec_bool(codec, &stdio->relays_input);
    codec_bool(codec, &stdio->is_interactive);
    codec_int(codec, &stdio->interactive_rank, 0, LIMIT_RANKS - 1);
}

static void code_apps(struct codec *codec, struct jobspec *job)
{
    struct job_app *apps = codec_array(codec, job->apps, &job->app_count, LIMIT_APPS, sizeof *apps);

    for (int i = 0; apps && i < job->app_count; i++) {
        codec_texts(codec, &apps[i].arguments);
        codec_texts(codec, &apps[i].variables);
        codec_optional_text(codec, &apps[i].working_directory);
        codec_int(codec, &apps[i].rank_count, 0, LIMIT_RANKS);
    }
    job->apps = apps;
}

static void code_limits(struct codec *codec, struct process_limits *limits)
{
    codec_bool(codec, &limits->are_given);
    codec_int(codec, &limits->umask, 0, 0777);
    for (int i = 0; i < PROCESS_LIMIT_COUNT; i++)
        codec_uint64(codec, &limits->soft[i]);
}

static void code_job(struct codec *codec, struct message *message)
{
    struct jobspec *job = &message->job;

    code_apps(codec, job);
    codec_texts(codec, &job->environment);
    codec_texts(codec, &job->step_environment);
    codec_texts(codec, &job->exports);
    codec_text(codec, &job->run_id);
    codec_text(codec, &job->pmix_namespace);
    codec_bool(codec, &job->dry_run);
    codec_int(codec, &job->report_form, REPORT_NONE, REPORT_JSON);
    codec_optional_text(codec, &job->topology);
    codec_int(codec, &job->placement.worker_count, 0, LIMIT_WORKERS);
    codec_bool(codec, &job->placement.workers_named);
    codec_optional_text(codec, &job->placement.worker_affinity);
    codec_optional_text(codec, &job->placement.worker_affinity_origin);
    codec_int(codec, (int *)&job->placement.binding, 0, BINDING_COUNT - 1);
    codec_optional_text(codec, &job->job_name);
    codec_int(codec, &job->ranks_per_host_rule, 0, ONE_RANK_PER_GPU_OR_CPU);
    codec_optional_text(codec, &job->runtime);
    codec_bool(codec, &job->needs_torch_backend);
    codec_bool(codec, &job->stands_in_for_torch_ccl);
    codec_int(codec, &job->restart_count, 0, INT32_MAX);
    codec_bool(codec, &job->keeps_going);
    codec_bool(codec, &job->times_calls);
    code_rank_stdio(codec, &job->stdio);
    codec_int(codec, &job->placement.cores_per_rank, 0, LIMIT_CPU_NUMBER + 1);
    codec_int(codec, (int *)&job->placement.mapping, 0, MAPPING_COUNT - 1);
    codec_int(codec, &job->placement.ranks_per_object, 0, LIMIT_LOCAL_RANKS);
    codec_optional_text(codec, &job->placement.rank_cpus);
    codec_optional_text(codec, &job->placement.mem_bind);
    codec_optional_text(codec, &job->cpu_list);
    codec_optional_text(codec, &job->placement.worker_mem_affinity);
    codec_bool(codec, &job->masks_gpus);
    codec_bool(codec, &job->reports_in_colour);
    codec_optional_text(codec, &job->library_id);
    codec_optional_text(codec, &job->front_directory);
    codec_int(codec, &job->first_port, 0, UINT16_MAX);
    codec_int(codec, &job->last_port, job->first_port, UINT16_MAX);
    code_limits(codec, &job->limits);
    codec_int(codec, &job->most_threads, 0, LIMIT_CPU_NUMBER);
    codec_optional_text(codec, &job->front_gpu_list);
}

static void code_resources(struct codec *codec, struct message *message)
{
    codec_text(codec, &message->resources.name);
    codec_int(codec, &message->resources.default_rank_count, 1, LIMIT_RANKS);
    codec_int(codec, &message->resources.free_port, 0, UINT16_MAX);
    codec_optional_text(codec, &message->resources.address);
    codec_optional_text(codec, &message->resources.interface);
}

/* A list, if there is one, gives the count. */
static void code_ranks_of(struct codec *codec, struct job_host *host)
{
    bool has_ranks = host->ranks, has_slots = host->rank_slots;
    int *ranks = NULL;

    codec_bool(codec, &has_ranks);
    codec_bool(codec, &has_slots);
    if (has_ranks)
        ranks =
            codec_array(codec, host->ranks, &host->rank_count, LIMIT_LOCAL_RANKS, sizeof *ranks);
    else
        codec_int(codec, &host->rank_count, 1, LIMIT_LOCAL_RANKS);
    for (int i = 0; ranks && i < host->rank_count; i++)
        codec_int(codec, &ranks[i], i ? ranks[i - 1] + 1 : 0, LIMIT_RANKS - 1);
    if (!codec->output)
        host->ranks = ranks;
    if (has_slots)
        codec_texts(codec, &host->rank_slots);
}

static void code_rankmap(struct codec *codec, struct message *message)
{
    struct job_rankmap *rankmap = &message->rankmap;
    struct job_host *hosts =
        codec_array(codec, rankmap->hosts, &rankmap->host_count, LIMIT_HOSTS, sizeof *hosts);

    for (int i = 0; hosts && i < rankmap->host_count; i++) {
        codec_text(codec, &hosts[i].name);

        codec_optional_text(codec, &hosts[i].interface);
        code_ranks_of(codec, &hosts[i]);
    }
    rankmap->hosts = hosts;
    codec_text(codec, &rankmap->master_address);
    codec_int(codec, &rankmap->master_port, 0, UINT16_MAX);
    codec_int(codec, &rankmap->local_host, NO_HOST, LIMIT_HOSTS - 1);
}

static void code_output(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->output.world_rank, 0, LIMIT_RANKS - 1);
    codec_int(codec, &message->output.stream, 0, STREAM_COUNT - 1);
    codec_bytes(codec, &message->output.data, &message->output.bytes);
}

static void code_input(struct codec *codec, struct message *message)
{
    codec_bytes(codec, &message->input.data, &message->input.bytes);
}

static void code_credit(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->credit_bytes, 1, OUTPUT_WINDOW_BYTES);
}

static void code_numlist(struct codec *codec, struct numlist_text *list)
{
    const char *text = list->text;

    codec_text(codec, &text);
    if (text && text != list->text)
        snprintf(list->text, sizeof list->text, "%s", text);
}

static void code_exit(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->exit.world_rank, 0, LIMIT_RANKS - 1);
    codec_int(codec, &message->exit.code, 0, UINT8_MAX);
    codec_int(codec, &message->exit.signal, 0, NSIG - 1);
    codec_bool(codec, &message->exit.out_of_memory);
    codec_bool(codec, &message->exit.has_missed);
    codec_int(codec, &message->exit.missed_rank, LOST_UNKNOWN_RANK, LIMIT_RANKS - 1);
    code_numlist(codec, &message->exit.late_ranks);
    codec_bool(codec, &message->exit.was_in_call);
    codec_int(codec, &message->exit.world_count, 0, INT32_MAX);
    codec_uint64(codec, &message->exit.usage.wall_ns);
    codec_uint64(codec, &message->exit.usage.cpu_ns);
    codec_uint64(codec, &message->exit.usage.peak_kib);
    codec_uint64(codec, &message->exit.usage.call_ns);
    codec_uint64(codec, &message->exit.usage.call_count);
}

static void code_stack(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->stack.world_rank, 0, LIMIT_RANKS - 1);
    codec_text(codec, &message->stack.lines);
}

static void code_ranks(struct codec *codec, struct message *message)
{
    struct world_ranks *ranks = &message->ranks;
    int *values = codec_array(codec, ranks->values, &ranks->count, LIMIT_RANKS, sizeof *values);

    for (int i = 0; values && i < ranks->count; i++)
        codec_int(codec, &values[i], i ? values[i - 1] + 1 : 0, LIMIT_RANKS - 1);
    ranks->values = values;
}

static void code_lost_host(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->lost_host, 0, LIMIT_HOSTS - 1);
}

static void code_abort(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->abort.world_rank, 0, LIMIT_RANKS - 1);
    codec_int(codec, &message->abort.code, INT32_MIN, INT32_MAX);
    codec_text(codec, &message->abort.reason);
}

/* Linux gives signals the same numbers on x86-64 and AArch64. */
static void code_signal(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->signal, 1, NSIG - 1);
}

static void code_lines(struct codec *codec, struct message *message)
{
    codec_text(codec, &message->text);
}

static void code_failure(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->failure.status, 1, UINT8_MAX);
    codec_text(codec, &message->failure.text);
}

static void code_rank_status(struct codec *codec, struct rank_status *entry)
{
    codec_int(codec, &entry->world_rank, 0, LIMIT_RANKS - 1);
    codec_int(codec, &entry->state, RANK_RUNNING, RANK_UNSTARTED);
    codec_int(codec, &entry->pid, 0, INT32_MAX);
    codec_int(codec, &entry->code, 0, UINT8_MAX);
    codec_int(codec, &entry->signal, 0, NSIG - 1);
    codec_int(codec, &entry->call_state, CALL_NONE_YET, CALL_BLOCKED);
    codec_uint64(codec, &entry->form);
    codec_uint64(codec, &entry->count);
    codec_uint64(codec, &entry->sequence);
    codec_uint64(codec, &entry->comm_id);
    codec_int(codec, &entry->comm_size, 0, LIMIT_RANKS);
    codec_int(codec, &entry->waited_seconds, 0, INT32_MAX);
    codec_int(codec, &entry->missing_count, 0, LIMIT_RANKS);
    codec_int(codec, &entry->range_count, 0, STATUS_RANGES);
    for (int i = 0; i < entry->range_count; i++) {
        int *range = entry->missing_ranges[i];

        codec_int(codec, &range[0], 0, LIMIT_RANKS - 1);
        codec_int(codec, &range[1], range[0], LIMIT_RANKS - 1);
    }
}

static void code_status(struct codec *codec, struct message *message)
{
    struct host_status *status = &message->status;
    struct rank_status *entries =
        codec_array(codec, status->entries, &status->count, LIMIT_LOCAL_RANKS * STATUS_COMM_ENTRIES,
                    sizeof *entries);

    for (int i = 0; entries && i < status->count; i++)
        code_rank_status(codec, &entries[i]);
    status->entries = entries;
}

static void code_background(struct codec *codec, struct message *message)
{
    codec_text(codec, &message->background.work);
    codec_text(codec, &message->background.detached);
    codec_bool(codec, &message->background.kills_detached);
}

static void code_fence(struct codec *codec, struct message *message)
{
    struct fence *fence = &message->fence;
    struct fence_members *members = &fence->members;
    struct rank_range *ranges =
        codec_array(codec, members->ranges, &members->range_count, LIMIT_RANKS / 2, sizeof *ranges);

    for (int i = 0; ranges && i < members->range_count; i++) {
        codec_int(codec, &ranges[i].first, i ? ranges[i - 1].last + 2 : 0, LIMIT_RANKS - 1);
        codec_int(codec, &ranges[i].last, ranges[i].first, LIMIT_RANKS - 1);
    }
    members->ranges = ranges;
    codec_int(codec, &members->kind, FENCE_OF_PMIX, FENCE_OF_GROUP_DESTRUCT);
    codec_optional_text(codec, &members->group);
    codec_uint64(codec, &fence->context_id);
    codec_bool(codec, &fence->has_failed);
    codec_bool(codec, &fence->has_more);
    codec_bytes(codec, &fence->data, &fence->bytes);
}

static void code_fetch(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->fetch.requester, 0, LIMIT_HOSTS - 1);
    codec_int(codec, &message->fetch.world_rank, 0, LIMIT_RANKS - 1);
    codec_bool(codec, &message->fetch.is_found);
    codec_bytes(codec, &message->fetch.data, &message->fetch.bytes);
}

static void code_name_request(struct codec *codec, struct message *message)
{
    struct name_request *request = &message->name_request;

    codec_int(codec, &request->operation, NAME_PUBLISH, NAME_CANCEL);
    codec_int(codec, &request->world_rank, 0, LIMIT_RANKS - 1);
    codec_uint64(codec, &request->id);
    codec_text(codec, &request->key);
    codec_bytes(codec, &request->value, &request->bytes);
    codec_int(codec, &request->persistence, NAME_UNTIL_UNPUBLISHED, NAME_UNTIL_READ);
    codec_bool(codec, &request->waits);
}

static void code_name_reply(struct codec *codec, struct message *message)
{
    struct name_reply *reply = &message->name_reply;

    codec_int(codec, &reply->operation, NAME_PUBLISH, NAME_UNPUBLISH);
    codec_int(codec, &reply->world_rank, 0, LIMIT_RANKS - 1);
    codec_uint64(codec, &reply->id);
    codec_int(codec, &reply->result, NAME_SUCCESS, NAME_NO_MEMORY);
    codec_int(codec, &reply->publisher, 0, LIMIT_RANKS - 1);
    codec_bytes(codec, &reply->value, &reply->bytes);
}

static void code_hello(struct codec *codec, struct message *message)
{
    codec_text(codec, &message->hello.name);
    codec_text(codec, &message->hello.job_signature);
}

static void code_route(struct codec *codec, struct message *message)
{
    struct route *route = &message->route;
    const char **names =
        codec_array(codec, route->names, &route->host_count, LIMIT_HOSTS, sizeof *names);

    for (int i = 0; names && i < route->host_count; i++)
        codec_text(codec, &names[i]);
    route->names = names;
    codec_int(codec, &route->tree.fan_out, 2, INT32_MAX);
    codec_text(codec, &route->method);
    codec_optional_text(codec, &route->tree.ssh_command);
    codec_optional_text(codec, &route->tree.ssh_options);
    codec_text(codec, &route->tree.run_id);
    codec_int(codec, &route->tree.grace_seconds, 0, INT32_MAX);
    codec_bool(codec, &route->tree.outlives_hosts);
    codec_bool(codec, &route->is_from_front);
}

static void code_redirect(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->redirect.host, 0, LIMIT_HOSTS - 1);
    codec_text(codec, &message->redirect.name);
    codec_text(codec, &message->redirect.addresses);
    codec_int(codec, &message->redirect.port, 1, UINT16_MAX);
}

static void code_shutdown(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->shutdown.status, 0, UINT8_MAX);
    codec_bool(codec, &message->shutdown.restarts);
    codec_text(codec, &message->shutdown.cause);
}

#define TYPE(name, code) [MESSAGE_##name] = {#name, code}

static const struct {
    const char *name;
    void (*code)(struct codec *codec, struct message *message); /* NULL without fields */
} TYPES[MESSAGE_TYPE_COUNT] = {
    TYPE(JOB, code_job),
    TYPE(RESOURCES, code_resources),
    TYPE(RANKMAP, code_rankmap),
    TYPE(PLAN, code_lines),
    TYPE(START, NULL),
    TYPE(OUTPUT, code_output),
    TYPE(CREDIT, code_credit),
    TYPE(EXIT, code_exit),
    TYPE(ABORT, code_abort),
    TYPE(EARLY_EXIT, code_abort),
    TYPE(SIGNAL, code_signal),
    TYPE(STOP, code_signal),
    TYPE(DONE, NULL),
    TYPE(WARNING, code_lines),
    TYPE(LOAD_ERROR, code_lines),
    TYPE(FAILURE, code_failure),
    TYPE(STDIN_CREDIT, NULL),
    TYPE(INPUT, code_input),
    TYPE(SUSPEND, NULL),
    TYPE(RESUME, NULL),
    TYPE(QUERY, NULL),
    TYPE(STATUS, code_status),
    TYPE(FENCE, code_fence),
    TYPE(RELEASE, code_fence),
    TYPE(FETCH, code_fetch),
    TYPE(FETCHED, code_fetch),
    TYPE(NAME, code_name_request),
    TYPE(NAME_REPLY, code_name_reply),
    TYPE(RANK_LEFT, code_exit),
    TYPE(HELLO, code_hello),
    TYPE(ROUTE, code_route),
    TYPE(LISTEN_ADDR, code_redirect),
    TYPE(REDIRECT, code_redirect),
    TYPE(REDIRECTED, NULL),
    TYPE(LOST, code_lines),
    TYPE(LAUNCH_FAILED, code_lines),
    TYPE(SHUTDOWN, code_shutdown),
    TYPE(BACKGROUND, code_background),
    TYPE(FINISH, code_signal),
    TYPE(LEFT_OUT, code_ranks),
    TYPE(HOST_LOST, code_lost_host),
    TYPE(GET_STACKS, code_ranks),
    TYPE(STACK, code_stack),
};

static void code_message(struct codec *codec, struct message *message)
{
    codec_int(codec, &message->host, ALL_HOSTS, LIMIT_HOSTS - 1);
    if (TYPES[message->type].code)
        TYPES[message->type].code(codec, message);
}

int message_encode(const struct message *message, struct buffer *output, struct error *error)
{
    struct codec codec = codec_begin_write(output);
    struct message fields = *message;

    code_message(&codec, &fields);
    return codec_end_write(&codec, PROTOCOL_VERSION, (uint16_t)message->type, error);
}

ssize_t message_decode(const char *data, size_t bytes, struct message *message, struct error *error)
{
    struct frame frame;
    ssize_t length = frame_parse(data, bytes, PROTOCOL_VERSION, &frame, error);

    if (length <= 0)
        return length;
    if (frame.type >= MESSAGE_TYPE_COUNT)
        return error_set(error, "a message has the unknown type %u", frame.type);

    struct codec codec = codec_begin_read(&frame);
    *message = (struct message){.type = frame.type};
    code_message(&codec, message);
    return codec_end_read(&codec, &message->storage, error) < 0 ? -1 : length;
}

void message_keep(struct message *to, struct message *from)
{
    *to = *from;
    from->storage = NULL;
}

void message_free(struct message *message)
{
    codec_storage_free(message->storage);
    message->storage = NULL;
}

const char *message_name(enum message_type type)
{
    return TYPES[type].name;
}
