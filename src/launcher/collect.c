#include "launcher/collect.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"

enum {
    PIECE_BYTES = 64 << 10 /* what a pipe holds */
};

struct source {
    int fd; /* -1 if it is not open */
    bool has_spoken;
};

struct collect {
    struct loop *loop;
    /* The pipes have an epoll set of their own, so that one call pauses them all. */
    struct watch pipes;
    void (*emit)(void *context, const struct rank_output *output);
    void *context;
    size_t credit_bytes;
    bool finishing;
    int drained_count;
    int first_world_rank;
    int source_count;
    struct source sources[]; /* by local rank, then stream */
};

static void close_source(struct collect *collect, struct source *source)
{
    /* A child that has not yet finished its exec may share the pipe, and keep it in the set. */
    epoll_ctl(collect->pipes.fd, EPOLL_CTL_DEL, source->fd, NULL);
    close(source->fd);
    source->fd = -1;
}

/* There must be credit. */
static void read_source(struct collect *collect, int index)
{
    struct source *source = &collect->sources[index];
    char data[PIECE_BYTES];
    ssize_t bytes = read(source->fd, data, MIN(sizeof data, collect->credit_bytes));
    struct rank_output output = {
        .world_rank = collect->first_world_rank + index / STREAM_COUNT,
        .stream = index % STREAM_COUNT,
        .data = data,
        .bytes = bytes > 0 ? (size_t)bytes : 0,
    };

    if (bytes < 0 && errno == EAGAIN && !collect->finishing)
        return;
    if (bytes > 0)
        source->has_spoken = true;
    else
        close_source(collect, source);
    collect->credit_bytes -= output.bytes;
    if (source->has_spoken)
        collect->emit(collect->context, &output);
}

static void proceed(struct collect *collect)
{
    while (collect->finishing && collect->drained_count < collect->source_count) {
        if (collect->sources[collect->drained_count].fd < 0)
            collect->drained_count++;
        else if (collect->credit_bytes > 0)
            read_source(collect, collect->drained_count);
        else
            break;
    }
    loop_watch(collect->loop, &collect->pipes, collect->credit_bytes > 0 ? EPOLLIN : 0);
}

/* epoll hands out ready pipes in turn. Asking for no more than can be read keeps that fair. */
static void on_ready(void *context)
{
    struct collect *collect = context;
    struct epoll_event events[OUTPUT_WINDOW_BYTES / PIECE_BYTES];
    size_t wanted = MIN(howmany(collect->credit_bytes, PIECE_BYTES), ARRAY_LENGTH(events));
    int count = epoll_wait(collect->pipes.fd, events, (int)wanted, 0);

    for (int i = 0; i < count; i++)
        read_source(collect, (int)events[i].data.u32);
    proceed(collect);
}

struct collect *collect_create(struct loop *loop, int first_world_rank, int rank_count,
                               void (*emit)(void *context, const struct rank_output *output),
                               void *context, struct error *error)
{
    int source_count = rank_count * STREAM_COUNT;
    struct collect *collect =
        malloc(sizeof *collect + (size_t)source_count * sizeof collect->sources[0]);
    int fd = collect ? epoll_create1(EPOLL_CLOEXEC) : -1;

    if (fd < 0) {
        error_format_errno(error, "cannot collect the ranks' output");
        free(collect);
        return NULL;
    }
    *collect = (struct collect){
        .loop = loop,
        .pipes = {.fd = fd, .ready = on_ready, .context = collect},
        .emit = emit,
        .context = context,
        .credit_bytes = OUTPUT_WINDOW_BYTES,
        .first_world_rank = first_world_rank,
        .source_count = source_count,
    };
    for (int i = 0; i < source_count; i++)
        collect->sources[i] = (struct source){.fd = -1};
    proceed(collect);
    return collect;
}

void collect_destroy(struct collect *collect)
{
    if (!collect)
        return;
    for (int i = 0; i < collect->source_count; i++)
        if (collect->sources[i].fd >= 0)
            close(collect->sources[i].fd);
    loop_watch(collect->loop, &collect->pipes, 0);
    close(collect->pipes.fd);
    free(collect);
}

int collect_open(struct collect *collect, int local_rank, enum stream stream, struct error *error)
{
    int index = local_rank * STREAM_COUNT + (int)stream;
    struct epoll_event event = {.events = EPOLLIN, .data.u32 = (uint32_t)index};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(error, "cannot make a pipe for a rank's output");
    if (fcntl(ends[0], F_SETFL, O_NONBLOCK) < 0 ||
        epoll_ctl(collect->pipes.fd, EPOLL_CTL_ADD, ends[0], &event) < 0) {
        error_format_errno(error, "cannot watch a rank's output");
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    collect->sources[index].fd = ends[0];
    return ends[1];
}

void collect_add_credit(struct collect *collect, int bytes)
{
    collect->credit_bytes += (size_t)bytes;
    proceed(collect);
}

void collect_finish(struct collect *collect)
{
    collect->finishing = true;
    proceed(collect);
}

bool collect_is_finished(const struct collect *collect)
{
    return collect->finishing && collect->drained_count == collect->source_count;
}
