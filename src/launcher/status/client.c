#include "launcher/status/client.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/memfd.h"
#include "launcher/os/proc_stat.h"
#include "launcher/stack/dump.h"
#include "launcher/status/server.h"
#include "runtime/env/exit_status.h"
#include "wire/unix_socket.h"

enum {
    /* Longer than the front waits for its hosts. */
    ANSWER_SECONDS = 5,
    POLLS_PER_SECOND = 10,
};

struct client {
    const struct status_request *request;
    int printed_count;
};

static int await_answer(int socket, pid_t front, int seconds, struct error *error)
{
    for (int i = 0; i < seconds * POLLS_PER_SECOND; i++) {
        if (poll(&(struct pollfd){socket, POLLIN}, 1, 1000 / POLLS_PER_SECOND) > 0)
            return 0;
        if (process_state(front) == PROCESS_STOPPED)
            return error_set(error,
                             "job %d is suspended, and cannot answer\n"
                             "continue it with fg, bg or kill -CONT %d",
                             front, front);
    }
    return error_set(error, "job %d did not answer within %d s", front, seconds);
}

static void begin_json(void)
{
    fputs("{\"schema\": 1, \"jobs\": [", stdout);
}

static int print_reply(struct client *client, int fd, struct error *error)
{
    struct stat file;

    if (fstat(fd, &file) < 0)
        return error_errno(error, "cannot read the job's answer");

    char *text = memfd_file_map(fd, (size_t)file.st_size, error);
    if (!text)
        return -1;
    if (!client->request->as_json) {
        escape_print_lines(text, NULL, stdout);
    } else {
        if (client->printed_count == 0)
            begin_json();
        printf("%s%s", client->printed_count ? "," : "", text + strlen(text) + 1);
    }
    client->printed_count++;
    munmap(text, (size_t)file.st_size);
    return 0;
}

/* Closes the socket. */
static int show_job(struct client *client, int socket, pid_t front, struct error *error)
{
    int seconds = ANSWER_SECONDS + (client->request->with_stacks ? STACK_DUMP_SECONDS : 0);
    int status = await_answer(socket, front, seconds, error), fd = -1;
    char byte;

    if (status == 0 && unix_socket_receive(socket, &byte, 1, &fd) == 0)
        status = error_set(error, "job %d ended before it answered", front);
    else if (status == 0 && fd < 0)
        status = error_set(error,
                           "job %d has sent no report\n"
                           "it may be out of memory, or run by another version of cclrun",
                           front);
    else if (status == 0)
        status = print_reply(client, fd, error);
    if (fd >= 0)
        close(fd);
    close(socket);
    return status;
}

/* Any user can listen at such a name, and never accept. */
static int connect_to(const struct client *client, pid_t front)
{
    return unix_socket_try_connect(status_server_name(front, client->request->with_stacks).text);
}

static int explain_connect_error(pid_t front, struct error *error)
{
    if (errno != ECONNREFUSED && errno != EACCES)
        return error_errno(error, "cannot reach job %d", front);
    if (kill(front, 0) < 0 && errno == ESRCH)
        error_format(error, "there is no process %d", front);
    else
        error_format(error, "process %d is not a cclrun that runs a job of yours", front);
    return error_remedy(error, "without a PID, --status finds your jobs on this host");
}

static int show_all(struct client *client, struct error *error)
{
    DIR *processes = opendir("/proc");
    int status = EXIT_SUCCESS;

    if (!processes)
        return error_errno(error, "cannot list the processes in /proc");
    for (pid_t pid; (pid = process_next(processes));) {
        int socket = connect_to(client, pid);

        if (socket >= 0 && show_job(client, socket, pid, error) < 0) {
            error_print(error, "cclrun", stderr);
            status = EXIT_OWN_ERROR;
        }
        fflush(stdout);
    }
    closedir(processes);
    if (status == EXIT_SUCCESS && client->printed_count == 0 && !client->request->as_json)
        return error_set(error, "you have no job that was started on this host");
    return status;
}

static int show_one(struct client *client, pid_t front, struct error *error)
{
    int socket = connect_to(client, front);

    return socket < 0 ? explain_connect_error(front, error)
                      : show_job(client, socket, front, error);
}

int status_client_show(const struct status_request *request, struct error *error)
{
    struct client client = {request};
    int status =
        request->front ? show_one(&client, request->front, error) : show_all(&client, error);

    if (status >= 0 && request->as_json) {
        if (client.printed_count == 0)
            begin_json();
        puts("]}");
    }
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return error_errno(error, "cannot write to stdout");
    return status;
}
