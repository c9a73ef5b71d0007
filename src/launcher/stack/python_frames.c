#include "launcher/stack/python_frames.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text_list.h"
#include "launcher/os/proc_stat.h"

enum {
    POLL_MS = 50,
    ANSWER_POLLS = 20,
    MAIN_FRAMES = 40,
    OTHER_FRAMES = 6,
};

static const char LINK_PREFIX[] = "/memfd:ccl-python-frames:";
static const char OWN_FRAME[] = "ccl_torch/stacks.py\"";

struct dump {
    int fd, pipe_fd;
    int signal;
    pid_t thread;
};

static int open_dump(pid_t pid, struct dump *dump)
{
    char path[32], link[128], *rest;

    snprintf(path, sizeof path, "/proc/%d/fd", pid);

    DIR *fds = opendir(path);
    dump->fd = -1;
    for (struct dirent *entry; fds && dump->fd < 0 && (entry = readdir(fds));) {
        memset(link, 0, sizeof link);
        if (readlinkat(dirfd(fds), entry->d_name, link, sizeof link - 1) < 0 ||
            strncmp(link, LINK_PREFIX, strlen(LINK_PREFIX)) != 0)
            continue;
        snprintf(path, sizeof path, "%ld", strtol(link + strlen(LINK_PREFIX), &rest, 10));
        dump->signal = (int)strtol(rest + 1, &rest, 10);
        dump->thread = (pid_t)strtol(rest + 1, NULL, 10);
        dump->fd = openat(dirfd(fds), entry->d_name, O_RDWR | O_CLOEXEC);
        dump->pipe_fd = openat(dirfd(fds), path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    }
    if (fds)
        closedir(fds);
    return dump->fd;
}

/* faulthandler writes piece by piece, and marks no end. */
static bool await_dump(int fd)
{
    off_t bytes = 0;
    struct stat file;

    for (int i = 0; i < ANSWER_POLLS; i++, bytes = file.st_size) {
        poll(NULL, 0, POLL_MS);
        if (fstat(fd, &file) < 0 || (bytes > 0 && file.st_size == bytes))
            break;
    }
    return bytes > 0;
}

/* A stopped process would answer only when it goes on. The program may have closed the pipe, and
 * opened a file in its place. */
static bool request_dump(pid_t pid, const struct dump *dump)
{
    char state = process_state(pid);
    struct stat file;

    if (state == PROCESS_STOPPED || state == PROCESS_TRACED || ftruncate(dump->fd, 0) < 0)
        return false;
    if (fstat(dump->pipe_fd, &file) == 0 && S_ISFIFO(file.st_mode) &&
        write(dump->pipe_fd, "", 1) == 1 && await_dump(dump->fd))
        return true;
    return dump->signal > 0 && process_catches(pid, dump->signal) &&
           syscall(SYS_tgkill, pid, dump->thread, dump->signal) == 0 && await_dump(dump->fd);
}

static void print_thread(char *const *frames, size_t count, bool is_main, FILE *stream)
{
    size_t most = is_main ? MAIN_FRAMES : OTHER_FRAMES;

    if (count == 0 || strstr(frames[0], OWN_FRAME))
        return;
    fprintf(stream, "Python frames%s:\n", is_main ? "" : " of another thread");
    for (size_t i = 0; i < count && i <= most; i++)
        fprintf(stream, "%.300s\n", i < most ? frames[i] : "  ...");
}

/* A thread is a heading and indented frames, and the oldest comes last. */
static void print_dump(FILE *dump, FILE *stream)
{
    struct text_list lines = {0};
    char *line = NULL;
    size_t capacity = 0;

    while (getline(&line, &capacity, dump) > 0) {
        line[strcspn(line, "\n")] = '\0';
        /* The thread has got the GIL after all, and a second dump begins. */
        if (lines.count > 0 && strcmp(line, lines.entries[0]) == 0)
            break;
        if (*line)
            text_list_append(&lines, line);
    }
    for (size_t end = lines.count, i = end; i-- > 0;) {
        if (*lines.entries[i] == ' ')
            continue;
        print_thread(lines.entries + i + 1, end - i - 1, end == lines.count, stream);
        end = i;
    }
    free(line);
    text_list_free(&lines);
}

bool python_frames_print(pid_t pid, FILE *stream)
{
    struct dump dump;

    if (open_dump(pid, &dump) < 0)
        return false;

    FILE *frames = request_dump(pid, &dump) ? fdopen(dump.fd, "r") : NULL;
    if (frames) {
        print_dump(frames, stream);
        fclose(frames);
    } else {
        fputs("no Python frames: the process does not answer\n", stream);
        close(dump.fd);
    }
    if (dump.pipe_fd >= 0)
        close(dump.pipe_fd);
    return true;
}
