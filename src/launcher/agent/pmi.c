#include "launcher/agent/pmi.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "launcher/agent/pmi_modex.h"
#include "launcher/agent/pmi_names.h"
#include "launcher/agent/pmi_placement.h"
#include "runtime/pmi/mpi_files.h"
#include "runtime/pmi/pmi1_server.h"
#include "runtime/pmi/pmix_events.h"
#include "runtime/pmi/pmix_probe.h"
#include "runtime/rank_variables.h"
#include "wire/pmi1_line.h"

/* Ranks finalise PMIx at nearly the same time, so a job that ends well seldom needs the probe. */
static const int64_t PROBE_DELAY_NS = 50 * NS_PER_MS;

enum {
    NO_RANK = -1
};

struct client {
    struct pmi *pmi;
    struct watch socket; /* of PMI-1; its descriptor is -1 unless it is open */
    bool uses_pmix;      /* has connected, and not finalised since */
    bool has_exited;     /* with status 0 */
    int fetch_count;     /* other hosts' requests for its data, not yet answered */
};

struct pmi {
    struct reactor *reactor;
    const struct host *host;
    struct mpi_facts facts;
    struct modex modex;
    struct name_calls name_calls;
    struct pmi1_server *pmi1;
    struct mpi_files mpi_files;
    struct watch pmix_events;
    int running_count;
    int pmix_user_count;
    int exited_rank; /* the first local rank that has ended without ending the job */
    bool has_probe;  /* it is due, or has started */
    struct timer probe_timer;
    bool failed; /* the job has its cause of failure */
    struct client clients[];
};

static bool spans_hosts(const struct pmi *pmi)
{
    return pmi->host->rankmap->host_count > 1;
}

static void report(struct pmi *pmi, enum message_type type, struct rank_abort abort)
{
    if (!pmi->failed)
        conn_send(pmi->modex.conn, &(struct message){type, .abort = abort});
    pmi->failed = true;
}

static void abort_job(void *context, int local_rank, int code, const char *reason)
{
    struct pmi *pmi = context;

    report(pmi, MESSAGE_ABORT,
           (struct rank_abort){pmi->host->world_ranks[local_rank], code, reason});
}

static void report_early_exit(struct pmi *pmi, int local_rank, const char *how)
{
    report(pmi, MESSAGE_EARLY_EXIT,
           (struct rank_abort){pmi->host->world_ranks[local_rank], 1, how});
}

static bool may_be_awaited_in_pmix(const struct pmi *pmi)
{
    return !pmi->failed && pmi->exited_rank != NO_RANK && pmi->pmix_user_count > 0;
}

static void start_probe(void *context)
{
    struct pmi *pmi = context;
    const struct host *host = pmi->host;
    struct error error;

    pmi->has_probe = may_be_awaited_in_pmix(pmi);
    if (pmi->has_probe &&
        pmix_probe_start(host->job->pmix_namespace, host->world_ranks[pmi->exited_rank],
                         host->installation.pmix_probe, &error) < 0) {
        /* To go on would be to risk a hang. */
        error_format_prefix(&error, "while other ranks may be waiting for it");
        report_early_exit(pmi, pmi->exited_rank, error.text);
    }
}

/* Called whenever a rank has exited, or may have begun to wait. */
static void check_early_exit(struct pmi *pmi)
{
    if (pmi->exited_rank != NO_RANK && pmi1_server_awaits(pmi->pmi1, pmi->exited_rank))
        report_early_exit(pmi, pmi->exited_rank, EARLY_EXIT_WHILE_AWAITED);
    if (!pmi->has_probe && may_be_awaited_in_pmix(pmi)) {
        pmi->has_probe = true;
        reactor_start_timer(pmi->reactor, &pmi->probe_timer, PROBE_DELAY_NS);
    }
}

static void set_uses_pmix(struct pmi *pmi, int local_rank, bool uses)
{
    pmi->pmix_user_count += uses - pmi->clients[local_rank].uses_pmix;
    pmi->clients[local_rank].uses_pmix = uses;
}

static void on_pmix_event(struct pmi *pmi, const struct client_event *event)
{
    int local_rank = host_local_rank(pmi->host, event->world_rank);

    switch (event->kind) {
    case CLIENT_CONNECTED:
        set_uses_pmix(pmi, local_rank, true);
        break;
    case CLIENT_FINALIZED:
        set_uses_pmix(pmi, local_rank, false);
        if (pmix_probe_found_fence(event->world_rank))
            report_early_exit(pmi, pmi->exited_rank, EARLY_EXIT_WHILE_AWAITED);
        break;
    case CLIENT_ABORTED:
        abort_job(pmi, local_rank, event->status, event->reason);
        break;
    case CLIENT_LOGGED:
        break;
    case CLIENT_NAME_CALL:
        name_calls_forward(&pmi->name_calls, event->name_call);
        break;
    case CLIENT_FENCE_REFUSED:
        report_early_exit(pmi, pmi->exited_rank, EARLY_EXIT_WHILE_AWAITED);
        break;
    case CLIENT_FENCED:
        modex_enter_fence(&pmi->modex, event->request);
        break;
    case CLIENT_DMODEX_NEEDED:
        modex_fetch(&pmi->modex, event->request);
        break;
    case CLIENT_DMODEX_READY:
        pmi->clients[host_local_rank(pmi->host, event->request->world_rank)].fetch_count--;
        modex_reply(&pmi->modex, event->request);
        break;
    }
}

static void on_pmix_events(void *context)
{
    struct pmi *pmi = context;
    struct client_event event;

    while (pmix_events_take(&event))
        on_pmix_event(pmi, &event);
    check_early_exit(pmi);
}

/* A rank that has exited commits nothing more, so what the library cannot give now never comes. */
static void check_fetches(struct pmi *pmi, int local_rank)
{
    const struct client *client = &pmi->clients[local_rank];

    if (!client->has_exited || client->fetch_count == 0)
        return;
    pmix_events_sync(pmi->host->job->pmix_namespace);
    on_pmix_events(pmi);
    if (client->fetch_count > 0)
        report_early_exit(pmi, local_rank, EARLY_EXIT_WHILE_AWAITED);
}

static void on_fetch(struct pmi *pmi, const struct fetch *fetch)
{
    const struct host *host = pmi->host;
    int local_rank = host_local_rank(host, fetch->world_rank);
    struct error error;

    if (local_rank < 0)
        return;
    if (pmix_events_request_dmodex(host->job->pmix_namespace, fetch->world_rank, fetch->requester,
                                   &error) < 0) {
        abort_job(pmi, local_rank, 1, error.text);
        return;
    }
    pmi->clients[local_rank].fetch_count++;
    check_fetches(pmi, local_rank);
}

static void close_pmi1(struct client *client)
{
    if (client->socket.fd < 0)
        return;
    reactor_watch(client->pmi->reactor, &client->socket, 0);
    close(client->socket.fd);
    client->socket.fd = -1;
}

/* The socket stays open, so that the rank has no failure of its own to add. */
static void refuse(struct pmi *pmi, int local_rank, struct error *error)
{
    reactor_watch(pmi->reactor, &pmi->clients[local_rank].socket, 0);
    error_format_prefix(error, "PMI-1");
    abort_job(pmi, local_rank, 1, error->text);
}

/* A client reads each reply before it sends again, so the socket's buffer is all the queue
 * needed. */
static void on_pmi1_reply(void *context, int local_rank, const char *line, size_t bytes)
{
    struct pmi *pmi = context;
    const struct watch *socket = &pmi->clients[local_rank].socket;

    if (!socket->events)
        return;

    ssize_t sent = send(socket->fd, line, bytes, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 ? errno == EAGAIN : (size_t)sent < bytes)
        refuse(pmi, local_rank, &(struct error){"it does not read the replies to its requests"});
}

static void on_pmi1_put(void *context, const char *key, const char *value)
{
    struct pmi *pmi = context;

    mpi_files_notice(&pmi->mpi_files, value);
    if (spans_hosts(pmi))
        modex_put(&pmi->modex, key, value);
}

static void on_pmi1_barrier(void *context)
{
    struct pmi *pmi = context;
    struct error error;

    if (!spans_hosts(pmi))
        pmi1_server_release(pmi->pmi1);
    else if (modex_enter_barrier(&pmi->modex, pmi->host->world_size, &error) < 0)
        refuse(pmi, 0, &error);
}

static void on_pmi1_name(void *context, int local_rank, const struct name_request *request)
{
    struct pmi *pmi = context;
    struct message message = {MESSAGE_NAME, .name_request = *request};

    message.name_request.world_rank = pmi->host->world_ranks[local_rank];
    conn_send(pmi->modex.conn, &message);
}

static void on_name_reply(struct pmi *pmi, const struct name_reply *reply)
{
    int local_rank = host_local_rank(pmi->host, reply->world_rank);

    if (reply->id != 0)
        name_calls_answer(&pmi->name_calls, reply);
    else if (local_rank >= 0)
        pmi1_server_answer_name(pmi->pmi1, local_rank, reply);
}

void pmi_receive(struct pmi *pmi, const struct message *message)
{
    struct error error;

    if (message->type == MESSAGE_FETCH)
        on_fetch(pmi, &message->fetch);
    else if (message->type == MESSAGE_FETCHED)
        modex_on_fetched(&pmi->modex, &message->fetch);
    else if (message->type == MESSAGE_NAME_REPLY)
        on_name_reply(pmi, &message->name_reply);
    else if (message->fence.members.kind != FENCE_OF_PMI1)
        modex_leave_fence(&pmi->modex, &message->fence);
    else if (modex_leave_barrier(&pmi->modex, &message->fence, pmi->pmi1, &error) < 0)
        refuse(pmi, 0, &error);
}

/* Returns how many bytes it has served: few, so that a flood holds nothing else up. */
static ssize_t serve_pmi1(struct client *client)
{
    struct pmi *pmi = client->pmi;
    int local_rank = (int)(client - pmi->clients);
    char data[PMI1_MAX_LINE];
    struct error error;
    ssize_t bytes = recv(client->socket.fd, data, sizeof data, MSG_DONTWAIT);

    if (bytes == 0 || (bytes < 0 && errno != EAGAIN && errno != EINTR))
        close_pmi1(client);
    else if (bytes > 0 && pmi1_server_feed(pmi->pmi1, local_rank, data, (size_t)bytes, &error) < 0)
        refuse(pmi, local_rank, &error);
    return bytes;
}

static void on_pmi1_socket(void *context)
{
    struct client *client = context;

    serve_pmi1(client);
    check_early_exit(client->pmi);
}

/* Only what is there now: a child of the rank could go on writing for ever. */
static void drain_pmi1(struct client *client)
{
    int left = 0;

    if (client->socket.events)
        ioctl(client->socket.fd, FIONREAD, &left);
    for (ssize_t bytes = 1; left > 0 && bytes > 0 && client->socket.events; left -= (int)bytes)
        bytes = serve_pmi1(client);
    close_pmi1(client);
}

static void remove_mpi_files(const struct pmi *pmi)
{
    mpi_files_remove_noticed(&pmi->mpi_files);
    mpi_files_remove_of_job(pmi->host->job->run_id, pmi->host->index);
}

static int start_servers(struct pmi *pmi, struct host *host, const char *directory,
                         struct error *error)
{
    const struct job_rankmap *rankmap = host->rankmap;
    struct pmi1_job pmi1_job = {host->job->run_id, rankmap->hosts, rankmap->host_count, host->index,
                                host->rank_apps};
    struct pmi1_handler handler = {
        .reply = on_pmi1_reply,
        .aborted = abort_job,
        .put = on_pmi1_put,
        .barrier = on_pmi1_barrier,
        .name = on_pmi1_name,
        .context = pmi,
    };
    struct pmix_service_job pmix_job = {
        .name = host->job->pmix_namespace,
        .hosts = rankmap->hosts,
        .host_count = rankmap->host_count,
        .host_index = host->index,
        .world_ranks = host->world_ranks,
        .apps = host->rank_apps,
        .app_count = host->job->app_count,
        .oversubscribed = pmi->facts.is_oversubscribed,
        .directory = directory,
        .library_id = host->job->library_id,
        .transport_key =
            rank_variables_transport_key(&pmi->facts, host_app_of(host, 0)->environment),
    };

    pmi->pmi1 = pmi1_server_create(&pmi1_job, handler, error);
    if (!pmi->pmi1)
        return -1;
    host->pmix_owns_topology = true;
    pmix_probe_configure();
    pmi->pmix_events.fd = pmix_service_start(&pmix_job, host->topology.hwloc, error);
    if (pmi->pmix_events.fd < 0)
        return -1;
    reactor_watch(pmi->reactor, &pmi->pmix_events, EPOLLIN);
    return pmi_placement_publish(host, error);
}

struct pmi *pmi_create(struct reactor *reactor, struct host *host,
                       const struct session_dir *directory, struct conn *conn, struct error *error)
{
    struct pmi *pmi = malloc(sizeof *pmi + (size_t)host->plan.rank_count * sizeof pmi->clients[0]);

    if (!pmi) {
        error_format(error, "out of memory");
        return NULL;
    }
    *pmi = (struct pmi){
        .reactor = reactor,
        .host = host,
        .facts = mpi_facts_make(host->job->run_id, directory->shm_path,
                                pmi_placement_is_oversubscribed(host)),
        .modex.conn = conn,
        .name_calls = {reactor, conn},
        .pmix_events = {.ready = on_pmix_events, .context = pmi},
        .exited_rank = NO_RANK,
        .probe_timer = {.due = start_probe, .context = pmi},
    };
    for (int i = 0; i < host->plan.rank_count; i++)
        pmi->clients[i] = (struct client){pmi, {-1, on_pmi1_socket, &pmi->clients[i]}};
    if (start_servers(pmi, host, directory->path, error) < 0) {
        pmi_destroy(pmi);
        return NULL;
    }
    return pmi;
}

void pmi_destroy(struct pmi *pmi)
{
    if (!pmi)
        return;
    /* No error can be reported any more, but a rank may just have put a file's name. */
    pmi->failed = true;
    for (int i = 0; i < pmi->host->plan.rank_count; i++)
        drain_pmi1(&pmi->clients[i]);
    reactor_stop_timer(pmi->reactor, &pmi->probe_timer);
    reactor_watch(pmi->reactor, &pmi->pmix_events, 0);
    if (pmi->running_count > 0)
        remove_mpi_files(pmi);
    modex_free(&pmi->modex);
    name_calls_free(&pmi->name_calls);
    pmi1_server_destroy(pmi->pmi1);
    free(pmi);
}

int pmi_add_rank(struct pmi *pmi, int local_rank, int rank_fd, struct text_list *variables, int *fd,
                 struct error *error)
{
    const struct host *host = pmi->host;
    int world_rank = host->world_ranks[local_rank];
    int ends[2];

    *fd = -1;
    if (pmix_service_variables(host->job->pmix_namespace, world_rank, variables, error) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(error, "cannot make a socket for PMI-1");
    pmi->clients[local_rank].socket.fd = ends[0];
    reactor_watch(pmi->reactor, &pmi->clients[local_rank].socket, EPOLLIN);
    *fd = ends[1];
    pmi->running_count++;
    rank_variables_of_mpi(&pmi->facts, host_app_of(host, local_rank)->environment, variables);
    environment_set(variables, "PMI_FD", "%d", rank_fd);
    environment_set(variables, "PMI_RANK", "%d", world_rank);
    environment_set(variables, "PMI_SIZE", "%d", host->world_size);
    return 0;
}

void pmi_rank_ended(struct pmi *pmi, int local_rank, bool succeeded)
{
    struct client *client = &pmi->clients[local_rank];

    drain_pmi1(client);
    on_pmix_events(pmi);
    if (--pmi->running_count == 0)
        remove_mpi_files(pmi);
    client->has_exited = succeeded || pmi->host->job->keeps_going;
    if (!client->has_exited)
        pmi->failed = true;
    else if (succeeded && (client->uses_pmix || pmi1_server_is_in_use(pmi->pmi1, local_rank)))
        report_early_exit(pmi, local_rank, "without calling MPI_Finalize");
    else if (pmi->exited_rank == NO_RANK)
        pmi->exited_rank = local_rank;
    set_uses_pmix(pmi, local_rank, false);
}

void pmi_check_waiters(struct pmi *pmi, int local_rank)
{
    check_fetches(pmi, local_rank);
    check_early_exit(pmi);
}
