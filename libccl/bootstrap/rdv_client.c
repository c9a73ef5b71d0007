#include "bootstrap/rdv_client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/log.h"
#include "base/memfd.h"
#include "base/timeout.h"
#include "bootstrap/host_id.h"
#include "bootstrap/local_socket.h"
#include "coll/core/peer_state.h"
#include "coll/unexpected.h"
#include "wire/unix_socket.h"

enum {
    READ_BYTES = 64 << 10
};

/* How long the proxy has to answer a rank that times out. It may have been stopped. */
static const int64_t ANSWER_NS = 5 * NS_PER_SECOND;

struct wait_timer {
    int64_t since_ns;
    bool has_warned;
    int64_t gave_up_ns;
};

static onecclResult_t fail_locally(struct rdv_client *client, onecclResult_t result)
{
    status_blame(LOST_UNKNOWN_RANK);
    error_format_prefix(&client->error, "bootstrap");
    error_locate(&client->error, client->comm_init->rank);
    log_write(LOG_ERROR, "%s", client->error.text);
    return client->result = result;
}

static int connect_to_proxy(struct rdv_client *client, struct error *error)
{
    const struct comm_init *comm_init = client->comm_init;
    int *fds = client->fds;
    int listener;

    if (local_socket_open(&comm_init->id, "proxy", comm_init->host_tag, &listener, fds,
                          RDV_FD_COUNT, error) < 0)
        return -1;
    if (listener >= 0 &&
        !(client->proxy = rdv_proxy_start(listener, &comm_init->id, comm_init->rank,
                                          comm_init->host_tag, fds, error)))
        return -1;
    /* If another holds the lock, the proxy reports the duplicate rank. */
    if ((client->memory = memfd_file_reopen(fds[RDV_FD_MEMORY], error)) < 0 ||
        memfd_file_lock(client->memory, comm_init->rank, error) < 0)
        return -1;
    client->shm = memfd_file_map(fds[RDV_FD_MEMORY], sizeof *client->shm, error);
    return client->shm ? 0 : -1;
}

onecclResult_t rdv_client_open(struct rdv_client *client, const struct comm_init *comm_init,
                               const struct comm_settings *settings)
{
    *client = (struct rdv_client){comm_init, settings, .fds = {-1, -1}, .memory = -1,
                                  .bytes_read = sizeof(struct rdv_shm)};
    status_take_comm_entry(&client->status, id_number(&comm_init->id), comm_init->size);
    status_begin_call(&client->status, signature_make(CALL_INIT, 0, 0, 0, 0), 0);
    if (connect_to_proxy(client, &client->error) < 0)
        return fail_locally(client, onecclSystemError);
    return onecclSuccess;
}

void rdv_client_close(struct rdv_client *client)
{
    if (client->shm)
        munmap(client->shm, sizeof *client->shm);
    if (client->memory >= 0)
        close(client->memory);
    for (int i = 0; i < RDV_FD_COUNT; i++)
        if (client->fds[i] >= 0)
            close(client->fds[i]);
    rdv_proxy_finish(client->proxy, client->result == onecclSuccess ? NULL : &client->error);
    buffer_free(&client->input);
    status_unblock(&client->status);
    status_end_call(&client->status);
    status_free_comm_entry(&client->status);
}

/* If the proxy is gone, the shared memory has the cause, or else the wait detects it. */
static int send_to_proxy(struct rdv_client *client, const struct rdv_message *message)
{
    struct buffer frame = {0};
    int status = rdv_message_write(message, &frame, &client->error);

    if (status == 0 &&
        unix_socket_send(client->fds[RDV_FD_SOCKET], frame.data, frame.bytes, -1) < 0 &&
        errno != EPIPE && errno != ECONNRESET)
        status = error_errno(&client->error, "cannot reach the first rank of this host");
    buffer_free(&frame);
    return status;
}

static bool has_input(const struct rdv_client *client)
{
    return client->shm->bytes > client->bytes_read;
}

static onecclResult_t check_timeout(struct rdv_client *client, struct wait_timer *wait)
{
    int64_t waited_ns = clock_now_ns() - wait->since_ns;
    enum timeout_action action =
        timeout_check(client->settings->timeout, waited_ns, &wait->has_warned);
    struct rdv_message message = {RDV_TIMEOUT_QUERY, .rank = client->comm_init->rank,
                                  .waited_ms = (int)MIN(waited_ns / NS_PER_MS, INT32_MAX),
                                  .gives_up = action == TIMEOUT_FAIL};

    status_block(&client->status, signature_make(CALL_INIT, 0, 0, 0, 0), 0, wait->since_ns, NULL,
                 0);
    if (wait->gave_up_ns && clock_now_ns() - wait->gave_up_ns >= ANSWER_NS) {
        error_format(&client->error, "CCL_TIMEOUT: the first rank of this host does not answer");
        return fail_locally(client, onecclError);
    }
    if (action == TIMEOUT_WAIT || wait->gave_up_ns)
        return onecclSuccess;
    if (action == TIMEOUT_FAIL)
        wait->gave_up_ns = clock_now_ns();
    return send_to_proxy(client, &message) < 0 ? fail_locally(client, onecclSystemError)
                                               : onecclSuccess;
}

static onecclResult_t await_input(struct rdv_client *client, struct wait_timer *wait)
{
    for (int64_t sleep_ns = TIMEOUT_FIRST_CHECK_NS; !client->result; sleep_ns = TIMEOUT_CHECK_NS) {
        uint32_t armed = futex_arm(&client->shm->futex);

        if (!has_input(client))
            futex_sleep(&client->shm->futex, armed, sleep_ns);

        bool is_gone =
            !has_input(client) && poll(&(struct pollfd){client->fds[RDV_FD_SOCKET]}, 1, 0) > 0;
        if (has_input(client))
            break;
        if (is_gone) {
            struct error who;

            error_format(&who, "rank %d on this host", client->shm->first_rank);
            peer_state_explain_as(who.text, false, "init", &client->error);
            return fail_locally(client, onecclError);
        }
        unexpected_accept_all(wait->since_ns, clock_now_ns());
        check_timeout(client, wait);
    }
    return client->result;
}

static onecclResult_t read_input(struct rdv_client *client)
{
    size_t wanted = MIN(client->shm->bytes - client->bytes_read, READ_BYTES);
    char *room = buffer_reserve(&client->input, wanted);
    ssize_t bytes = room ? pread(client->memory, room, wanted, (off_t)client->bytes_read) : -1;

    if (bytes <= 0) {
        error_format_errno(&client->error, "cannot read shared memory");
        return fail_locally(client, onecclSystemError);
    }
    client->input.bytes += (size_t)bytes;
    client->bytes_read += (uint64_t)bytes;
    return onecclSuccess;
}

/* The proxy has logged it. */
static void adopt_failure(struct rdv_client *client, const struct rdv_message *failure)
{
    client->error = rdv_message_error(failure);
    error_locate(&client->error, client->comm_init->rank);
    client->result = failure->result;
    if (failure->rank != client->comm_init->rank)
        status_blame(LOST_UNKNOWN_RANK);
}

static onecclResult_t next_message(struct rdv_client *client, struct wait_timer *wait,
                                   struct rdv_message *message)
{
    struct buffer *input = &client->input;
    ssize_t length;

    while ((length = rdv_message_parse(input->data, input->bytes, message, &client->error)) == 0)
        if (await_input(client, wait) || read_input(client))
            return client->result;
    if (length < 0)
        return fail_locally(client, onecclSystemError);
    buffer_consume(input, (size_t)length);
    if (message->type == RDV_FAILURE)
        adopt_failure(client, message);
    return client->result;
}

onecclResult_t rdv_client_round(struct rdv_client *client, const void *data, size_t bytes,
                                void (*on_message)(const struct rdv_message *message,
                                                   void *context),
                                void *context)
{
    const struct comm_init *comm_init = client->comm_init;
    struct rdv_message message = {RDV_ENTRY, .rank = comm_init->rank, .size = comm_init->size,
                                  .data = data, .bytes = bytes};
    struct wait_timer wait = {clock_now_ns()};

    if (client->result)
        return client->result;
    if (send_to_proxy(client, &message) < 0)
        return fail_locally(client, onecclSystemError);
    while (message.type != RDV_END && next_message(client, &wait, &message) == onecclSuccess)
        on_message(&message, context);
    status_unblock(&client->status);
    return client->result;
}

/* It waits for the proxy to publish a failure, by which time the other hosts have it. */
onecclResult_t rdv_client_fail(struct rdv_client *client, onecclResult_t result,
                               const struct error *cause)
{
    struct error text = *cause;
    struct wait_timer wait = {clock_now_ns()};

    error_format_prefix(&text, "rank %d on %s", client->comm_init->rank,
                        host_name(client->comm_init->host_tag).text);
    text.is_located = true;

    struct rdv_message message = rdv_failure(client->comm_init->rank, result, &text);
    if (!client->result && send_to_proxy(client, &message) < 0)
        return fail_locally(client, onecclSystemError);
    while (!client->result)
        next_message(client, &wait, &message);
    return client->result;
}
