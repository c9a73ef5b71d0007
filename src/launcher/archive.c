#include "launcher/archive.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int make_folders(const char *folder, struct error *error)
{
    char path[PATH_MAX];

    for (size_t end = 0; folder[end];) {
        end += strspn(folder + end, "/");
        end += strcspn(folder + end, "/");
        snprintf(path, sizeof path, "%.*s", (int)end, folder);
        if (mkdir(path, 0777) < 0 && errno != EEXIST)
            return error_errno(error, "--output-dir: cannot make %.512s", path);
    }
    return 0;
}

static int write_all(int fd, const char *data, size_t bytes)
{
    while (bytes > 0) {
        ssize_t written = write(fd, data, bytes);

        if (written < 0)
            return -1;
        data += written;
        bytes -= (size_t)written;
    }
    return 0;
}

static int write_file(const char *folder, const struct rank_output *output, int mode,
                      struct error *error)
{
    char path[PATH_MAX + 32];

    snprintf(path, sizeof path, "%.*s/rank.%d.%s", PATH_MAX, folder, output->world_rank,
             output->stream == STREAM_OUT ? "out" : "err");

    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
    int result = fd < 0 ? -1 : write_all(fd, output->data, output->bytes);
    /* A network file system may tell of a full disk only now. */
    if (fd >= 0 && close(fd) < 0)
        result = -1;
    return result < 0 ? error_errno(error, "cannot write to %.512s", path) : 0;
}

int archive_begin(const char *folder, int rank_count, struct error *error)
{
    if (make_folders(folder, error) < 0)
        return -1;
    for (int rank = 0; rank < rank_count; rank++)
        for (int stream = 0; stream < STREAM_COUNT; stream++)
            if (write_file(folder, &(struct rank_output){rank, stream}, O_TRUNC, error) < 0)
                return -1;
    return 0;
}

int archive_add(const char *folder, const struct rank_output *output, struct error *error)
{
    return output->bytes ? write_file(folder, output, O_APPEND, error) : 0;
}
