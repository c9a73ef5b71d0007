#include "launcher/agent/stack_reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launcher/stack/dump.h"
#include "runtime/env/program.h"

enum {
    READ_BYTES = 16 << 10
};

static void send_stack(struct conn *conn, int world_rank, const char *lines)
{
    conn_send(conn, &(struct message){MESSAGE_STACK, .stack = {world_rank, lines}});
}

void stack_reader_close(struct stack_reader *reader)
{
    if (!reader->reactor)
        return;
    reactor_watch(reader->reactor, &reader->output, 0);
    close(reader->output.fd);
    buffer_free(&reader->text);
    reader->reactor = NULL;
}

static void on_output(void *context)
{
    struct stack_reader *reader = context;
    struct buffer *text = &reader->text;
    char *room = buffer_reserve(text, READ_BYTES), *lines;
    ssize_t bytes = room ? read(reader->output.fd, room, READ_BYTES) : 0;

    if (bytes <= 0) {
        stack_reader_close(reader);
        return;
    }
    text->bytes += (size_t)bytes;
    while (text->bytes > 0 && memchr(text->data, '\0', text->bytes)) {
        int world_rank = (int)strtol(text->data, &lines, 10);

        send_stack(reader->conn, world_rank, lines + (*lines == '\n'));
        buffer_consume(text, strlen(text->data) + 1);
    }
}

/* Returns the end of a pipe that has the stack dump. */
static int spawn_dump(const struct text_list *arguments, struct error *error)
{
    int ends[2];

    if (text_list_check(arguments, error) < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe");

    pid_t pid = program_spawn(text_list_entries(arguments), (const char *const *)environ,
                              (int[]){-1, ends[1], -1}, false, error);
    close(ends[1]);
    if (pid < 0)
        close(ends[0]);
    return pid < 0 ? -1 : ends[0];
}

void stack_reader_start(struct stack_reader *reader, struct reactor *reactor, struct conn *conn,
                        const struct ranks *ranks, struct world_ranks wanted)
{
    struct text_list arguments = {0};
    struct error error;
    char word[48];

    stack_reader_close(reader);
    text_list_append(&arguments, "/proc/self/exe");
    text_list_append(&arguments, STACK_DUMP_OPTION);

    size_t fixed_count = arguments.count;
    for (int i = 0; i < ranks->count; i++) {
        int world_rank = ranks->host->world_ranks[i];

        if (job_ranks_find(wanted.values, wanted.count, world_rank) < 0)
            continue;
        snprintf(word, sizeof word, "%d:%d:%d", world_rank, ranks->pids[i],
                 status_reader_pid(ranks->status, i));
        if (ranks->pids[i])
            text_list_append(&arguments, word);
        else
            send_stack(conn, world_rank, "it has ended");
    }

    int fd = arguments.count > fixed_count ? spawn_dump(&arguments, &error) : -1;
    for (size_t i = fixed_count; fd < 0 && i < arguments.count; i++)
        send_stack(conn, (int)strtol(arguments.entries[i], NULL, 10), error.text);
    text_list_free(&arguments);
    if (fd < 0)
        return;
    *reader = (struct stack_reader){reactor, conn, {fd, on_output, reader}};
    reactor_watch(reactor, &reader->output, EPOLLIN);
}
