#include "runtime/pmi/pmi1_server.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/number.h"
#include "runtime/pmi/pmi1_store.h"
#include "runtime/pmi/spawn_refusal.h"
#include "wire/pmi1_line.h"

static const char PROCESS_MAPPING[] = "PMI_process_mapping";

struct client {
    struct buffer partial; /* the start of a line */
    uint64_t round;        /* how often it has sent init: a script may run several programs */
    bool initialized;
    bool waiting;
    bool awaits_name_service;
};

struct pmi1_server {
    const char *name;
    const int *apps;
    struct pmi1_handler handler;
    struct pmi1_store store;
    uint64_t mpi_round; /* the latest in which a rank has called MPI_Init() */
    int world_size;
    int waiting_count;
    int client_count;
    struct client clients[];
};

struct request {
    struct pmi1_server *server;
    int local_rank;
    struct pmi1_line line;
};

/* No reply is cut: all that goes into one has been checked against its limit. */
PRINTF_LIKE(2, 3) static int reply(const struct request *request, const char *format, ...)
{
    const struct pmi1_handler *handler = &request->server->handler;
    char line[PMI1_MAX_LINE];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    handler->reply(handler->context, request->local_rank, line, (size_t)length);
    return 0;
}

static struct client *client_of(const struct request *request)
{
    return &request->server->clients[request->local_rank];
}

static const char *require(const struct request *request, const char *name, struct error *error)
{
    const char *value = pmi1_line_get(&request->line, name);

    if (!value)
        error_format(error, "%s has no %s", pmi1_line_get(&request->line, "cmd"), name);
    return value;
}

static int on_init(const struct request *request, struct error *error)
{
    const char *version = require(request, "pmi_version", error);

    if (!version)
        return -1;
    if (strcmp(version, "1") != 0)
        return error_set(error, "the program asks for version %.8s, and cclrun has PMI-1 and PMIx",
                         version);
    client_of(request)->round += !client_of(request)->initialized;
    client_of(request)->initialized = true;
    return reply(request, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\n");
}

static int on_finalize(const struct request *request, struct error *error)
{
    (void)error;
    client_of(request)->initialized = false;
    return reply(request, "cmd=finalize_ack\n");
}

static int on_get_maxes(const struct request *request, struct error *error)
{
    (void)error;
    return reply(request, "cmd=maxes kvsname_max=%d keylen_max=%d vallen_max=%d\n", PMI1_MAX_NAME,
                 PMI1_MAX_KEY, PMI1_MAX_VALUE);
}

static int on_get_my_kvsname(const struct request *request, struct error *error)
{
    (void)error;
    return reply(request, "cmd=my_kvsname kvsname=%.*s\n", PMI1_MAX_NAME - 1,
                 request->server->name);
}

static int on_get_universe_size(const struct request *request, struct error *error)
{
    (void)error;
    return reply(request, "cmd=universe_size size=%d\n", request->server->world_size);
}

static int on_get_appnum(const struct request *request, struct error *error)
{
    const int *apps = request->server->apps;

    (void)error;
    return reply(request, "cmd=appnum appnum=%d\n", apps ? apps[request->local_rank] : 0);
}

static int on_put(const struct request *request, struct error *error)
{
    const struct pmi1_handler *handler = &request->server->handler;
    const char *key = require(request, "key", error);
    const char *value = key ? require(request, "value", error) : NULL;

    if (!value || pmi1_server_store(request->server, key, value, error) < 0)
        return -1;
    if (handler->put)
        handler->put(handler->context, key, value);
    return reply(request, "cmd=put_result rc=0 msg=success\n");
}

static int on_get(const struct request *request, struct error *error)
{
    const char *key = require(request, "key", error);

    if (!key)
        return -1;
    /* Every MPI_Init() asks for this. */
    if (strcmp(key, PROCESS_MAPPING) == 0)
        request->server->mpi_round = MAX(request->server->mpi_round, client_of(request)->round);

    /* MPIs ask for keys that only their own launcher has, so an unknown one is never waited for. */
    const char *value = pmi1_store_get(&request->server->store, key);
    if (!value)
        return reply(request, "cmd=get_result rc=-1 msg=key_not_found value=unknown\n");
    return reply(request, "cmd=get_result rc=0 msg=success value=%s\n", value);
}

static int on_barrier_in(const struct request *request, struct error *error)
{
    struct pmi1_server *server = request->server;

    if (client_of(request)->waiting)
        return error_set(error, "barrier_in came twice");
    client_of(request)->waiting = true;
    if (++server->waiting_count == server->client_count)
        server->handler.barrier(server->handler.context);
    return 0;
}

static int call_name_service(const struct request *request, enum name_operation operation,
                             const char *port, struct error *error)
{
    const struct pmi1_handler *handler = &request->server->handler;
    struct name_request call = {operation, .key = require(request, "service", error), .value = port,
                                .bytes = strlen(port)};

    if (!call.key)
        return -1;
    if (call.bytes > PMI1_MAX_VALUE)
        return error_set(error, "a port is longer than %d bytes", PMI1_MAX_VALUE);
    if (client_of(request)->awaits_name_service)
        return error_set(error, "a request for the name service came before the last one's reply");
    client_of(request)->awaits_name_service = true;
    handler->name(handler->context, request->local_rank, &call);
    return 0;
}

static int on_publish_name(const struct request *request, struct error *error)
{
    const char *port = require(request, "port", error);

    return port ? call_name_service(request, NAME_PUBLISH, port, error) : -1;
}

static int on_lookup_name(const struct request *request, struct error *error)
{
    return call_name_service(request, NAME_LOOKUP, "", error);
}

static int on_unpublish_name(const struct request *request, struct error *error)
{
    return call_name_service(request, NAME_UNPUBLISH_ANY, "", error);
}

/* What a rank has published through PMIx is not. */
static bool is_port(const char *value, size_t bytes)
{
    return bytes > 0 && bytes <= PMI1_MAX_VALUE && !memchr(value, '\0', bytes) &&
           !memchr(value, '\n', bytes);
}

void pmi1_server_answer_name(struct pmi1_server *server, int local_rank,
                             const struct name_reply *answer)
{
    struct request request = {server, local_rank};
    const char *command = answer->operation == NAME_PUBLISH  ? "publish_result"
                          : answer->operation == NAME_LOOKUP ? "lookup_result"
                                                             : "unpublish_result";

    if (!client_of(&request)->awaits_name_service)
        return;
    client_of(&request)->awaits_name_service = false;
    if (answer->result == NAME_SUCCESS && answer->operation != NAME_LOOKUP)
        reply(&request, "cmd=%s info=ok rc=0 msg=success\n", command);
    else if (answer->result == NAME_SUCCESS && is_port(answer->value, answer->bytes))
        reply(&request, "cmd=%s port=%.*s info=ok rc=0 msg=success\n", command, (int)answer->bytes,
              answer->value);
    else
        reply(&request, "cmd=%s rc=1 msg=%s\n", command,
              answer->result == NAME_DUPLICATE   ? "key_already_present"
              : answer->result == NAME_NO_MEMORY ? "out_of_memory"
                                                 : "service_not_found");
}

static int on_abort(const struct request *request, struct error *error)
{
    const struct pmi1_handler *handler = &request->server->handler;
    const char *code_text = pmi1_line_get(&request->line, "exitcode");
    const char *reason = pmi1_line_get(&request->line, "message");
    long code = 1;

    if (code_text && number_parse(code_text, INT_MIN, INT_MAX, &code, error) < 0)
        return error_prefix(error, "the exitcode of abort");
    if (!reason)
        reason = pmi1_line_get(&request->line, "error_msg");
    handler->aborted(handler->context, request->local_rank, (int)code, reason ? reason : "");
    return 0;
}

static const struct command {
    const char *name;
    int (*handle)(const struct request *request, struct error *error);
    bool needs_no_init;
} COMMANDS[] = {
    {"init", on_init, .needs_no_init = true},
    {"abort", on_abort, .needs_no_init = true},
    {"finalize", on_finalize},
    {"get_maxes", on_get_maxes},
    {"get_my_kvsname", on_get_my_kvsname},
    {"get_universe_size", on_get_universe_size},
    {"put", on_put},
    {"get", on_get},
    {"barrier_in", on_barrier_in},
    {"get_appnum", on_get_appnum},
    {"publish_name", on_publish_name},
    {"unpublish_name", on_unpublish_name},
    {"lookup_name", on_lookup_name},
};

static int serve(const struct request *request, struct error *error)
{
    const char *name = pmi1_line_get(&request->line, "cmd");

    if (!name && pmi1_line_get(&request->line, "mcmd"))
        return error_set(error, SPAWN_REFUSAL);
    if (!name)
        return error_set(error, "a line has no cmd");
    for (const struct command *command = COMMANDS; command < COMMANDS + ARRAY_LENGTH(COMMANDS);
         command++) {
        if (strcmp(command->name, name) != 0)
            continue;
        if (!command->needs_no_init && !client_of(request)->initialized)
            return error_set(error, "%s came before init", name);
        return command->handle(request, error);
    }
    return error_set(error, "the command '%.64s' is unknown", name);
}

int pmi1_server_feed(struct pmi1_server *server, int local_rank, const char *data, size_t bytes,
                     struct error *error)
{
    struct buffer *partial = &server->clients[local_rank].partial;
    struct request request = {server, local_rank};

    while (bytes > 0) {
        size_t taken = MIN(bytes, PMI1_MAX_LINE - partial->bytes);
        ssize_t length;

        if (buffer_append(partial, data, taken) < 0)
            return error_no_memory(error);
        data += taken;
        bytes -= taken;
        while ((length = pmi1_line_parse(partial->data, partial->bytes, &request.line, error))) {
            if (length < 0 || serve(&request, error) < 0)
                return -1;
            buffer_consume(partial, (size_t)length);
        }
    }
    if (partial->bytes == 0)
        buffer_free(partial);
    return 0;
}

int pmi1_server_store(struct pmi1_server *server, const char *key, const char *value,
                      struct error *error)
{
    if (strlen(key) > PMI1_MAX_KEY)
        return error_set(error, "a key is longer than %d bytes", PMI1_MAX_KEY);
    if (strlen(value) > PMI1_MAX_VALUE)
        return error_set(error, "a value is longer than %d bytes", PMI1_MAX_VALUE);
    return pmi1_store_put(&server->store, key, value, error);
}

void pmi1_server_release(struct pmi1_server *server)
{
    static const char line[] = "cmd=barrier_out\n";

    server->waiting_count = 0;
    for (int i = 0; i < server->client_count; i++) {
        if (server->clients[i].waiting)
            server->handler.reply(server->handler.context, i, line, strlen(line));
        server->clients[i].waiting = false;
    }
}

bool pmi1_server_awaits(const struct pmi1_server *server, int local_rank)
{
    const struct client *client = &server->clients[local_rank];

    return (server->waiting_count > 0 && !client->waiting) || client->round < server->mpi_round;
}

bool pmi1_server_is_in_use(const struct pmi1_server *server, int local_rank)
{
    return server->clients[local_rank].initialized;
}

/* The length of the shortest pattern that gives all the hosts when it is repeated, if that is the
 * part before the first host's second turn; or else `count`. */
static int find_period(const int *hosts, int count)
{
    int period = 1;

    while (period < count && (hosts[period] != hosts[0] || hosts[period - 1] == hosts[0]))
        period++;
    return memcmp(hosts, hosts + period, (size_t)(count - period) * sizeof *hosts) ? count : period;
}

static int run_length(const int *hosts, int count)
{
    int length = 0;

    while (length < count && hosts[length] == hosts[0])
        length++;
    return length;
}

/* "(vector,(0,2,4),(2,1,3))": from host 0, two with four ranks each; from host 2, one with three.
 * Ranks past its end begin it again. One that does not fit in a value is left out, and the ranks
 * then compare host names. */
static int put_process_mapping(struct pmi1_server *server, const struct pmi1_job *job,
                               struct error *error)
{
    char mapping[PMI1_MAX_VALUE] = "(vector";
    size_t used = strlen(mapping);
    int *hosts = job_hosts_invert(job->hosts, job->host_count);

    if (!hosts)
        return error_no_memory(error);
    for (int rank = 0, end = find_period(hosts, server->world_size);
         rank < end && used < sizeof mapping;) {
        int first = hosts[rank], each = run_length(hosts + rank, end - rank), count = 0;

        for (; rank < end && hosts[rank] == first + count &&
               run_length(hosts + rank, end - rank) == each;
             count++)
            rank += each;
        used += (size_t)snprintf(mapping + used, sizeof mapping - used, ",(%d,%d,%d)%s", first,
                                 count, each, rank == end ? ")" : "");
    }
    free(hosts);
    return used < sizeof mapping ? pmi1_server_store(server, PROCESS_MAPPING, mapping, error) : 0;
}

struct pmi1_server *pmi1_server_create(const struct pmi1_job *job, struct pmi1_handler handler,
                                       struct error *error)
{
    int client_count = job->hosts[job->host_index].rank_count;
    int world_size = job_hosts_ranks_before(job->hosts, job->host_count);
    struct pmi1_server *server =
        calloc(1, sizeof *server + (size_t)client_count * sizeof server->clients[0]);

    if (!server) {
        error_format(error, "out of memory");
        return NULL;
    }
    *server = (struct pmi1_server){
        .name = job->name,
        .apps = job->apps,
        .handler = handler,
        .store.limit_bytes = PMI1_STORE_BYTES + (size_t)world_size * PMI1_STORE_BYTES_PER_RANK,
        .world_size = world_size,
        .client_count = client_count,
    };
    if (put_process_mapping(server, job, error) < 0) {
        pmi1_server_destroy(server);
        return NULL;
    }
    return server;
}

void pmi1_server_destroy(struct pmi1_server *server)
{
    if (!server)
        return;
    for (int i = 0; i < server->client_count; i++)
        buffer_free(&server->clients[i].partial);
    pmi1_store_free(&server->store);
    free(server);
}
