#include "launcher/status/server.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memfd.h"
#include "launcher/status/json.h"
#include "launcher/status/stacks.h"
#include "launcher/status/text.h"
#include "wire/unix_socket.h"

/* Containers may share the network, and so these names, while each numbers its own processes. */
struct status_server_name status_server_name(pid_t front, bool for_stacks)
{
    struct stat numbering;
    struct status_server_name name;

    if (stat("/proc/self/ns/pid", &numbering) < 0)
        numbering.st_ino = 0;
    snprintf(name.text, sizeof name.text, "cclrun-%s-%u-%ju-%d", for_stacks ? "stacks" : "front",
             geteuid(), (uintmax_t)numbering.st_ino, front);
    return name;
}

static void on_client(void *context)
{
    struct status_server *server = context;
    int client = unix_socket_accept(server->listener.fd);

    if (client < 0) {
        /* Without descriptors or memory the listener would stay ready, and the reactor would
         * spin. */
        if (errno != EAGAIN && errno != EACCES && errno != ECONNABORTED)
            reactor_watch(server->reactor, &server->listener, 0);
        return;
    }
    server->clients[server->client_count++] = client;
    if (server->client_count == STATUS_MAX_CLIENTS)
        reactor_watch(server->reactor, &server->listener, 0);
    server->on_query(server->context);
}

void status_server_open(struct status_server *server, struct reactor *reactor, int listen_fd,
                        void (*on_query)(void *context), void *context)
{
    *server = (struct status_server){
        reactor, {listen_fd, on_client, server}, .on_query = on_query, .context = context};
    if (listen_fd >= 0)
        reactor_watch(reactor, &server->listener, EPOLLIN);
}

static void print_reply(const char *program, int restart_count, const struct status_report *report,
                        FILE *stream)
{
    struct json json = {stream, .depth = 2}; /* within the client's object and its array */

    fprintf(stream, "job %d (%.256s", getpid(), program);
    if (restart_count > 0)
        fprintf(stream, ", restart %d", restart_count);
    fputs(")\n", stream);
    status_print_ranks(report, stream);
    if (report->stacks)
        status_print_stacks(report, stream);
    fputc('\0', stream);
    json_begin_object(&json, NULL);
    json_integer(&json, "pid", getpid());
    json_string(&json, "program", program);
    json_integer(&json, "restart_count", restart_count);
    status_write_ranks(report, &json);
    json_end_object(&json);
}

/* Returns the memfd, or -1. */
static int make_reply(const char *program, int restart_count, const struct status_report *report)
{
    char *reply = NULL;
    size_t bytes;
    struct error ignored;
    FILE *stream = open_memstream(&reply, &bytes);

    if (!stream)
        return -1;
    print_reply(program, restart_count, report, stream);

    int fd = fclose(stream) == 0 ? memfd_file_create(bytes + 1, &ignored) : -1;
    if (fd >= 0 && pwrite(fd, reply, bytes, 0) != (ssize_t)bytes) {
        close(fd);
        fd = -1;
    }
    free(reply);
    return fd;
}

/* It is a connection's first message, so the send does not block. */
void status_server_reply(struct status_server *server, const char *program, int restart_count,
                         const struct status_report *report)
{
    if (server->client_count == 0)
        return;

    int reply = make_reply(program, restart_count, report);
    for (int i = 0; i < server->client_count; i++) {
        unix_socket_send(server->clients[i], "", 1, reply);
        close(server->clients[i]);
    }
    if (reply >= 0)
        close(reply);
    server->client_count = 0;
    reactor_watch(server->reactor, &server->listener, EPOLLIN);
}

void status_server_close(struct status_server *server)
{
    for (int i = 0; i < server->client_count; i++)
        close(server->clients[i]);
    reactor_watch(server->reactor, &server->listener, 0);
}
