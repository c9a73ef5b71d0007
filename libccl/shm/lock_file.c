#include "shm/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memfd.h"

struct lock_file {
    int fd;
    ino_t inode;
    unsigned lock_count;
    LIST_ENTRY(lock_file) link;
};

static LIST_HEAD(, lock_file) files;
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_files(void)
{
    pthread_mutex_lock(&files_lock);
}

static void unlock_files(void)
{
    pthread_mutex_unlock(&files_lock);
}

static void close_file(struct lock_file *file)
{
    LIST_REMOVE(file, link);
    close(file->fd);
    free(file);
}

/* A child that kept the locks would make a dead parent look alive. */
static void close_in_child(void)
{
    for (struct lock_file *file = LIST_FIRST(&files), *next; file; file = next) {
        next = LIST_NEXT(file, link);
        close_file(file);
    }
    unlock_files();
}

static void watch_forks(void)
{
    pthread_atfork(lock_files, unlock_files, close_in_child);
}

static void enter(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, watch_forks);
    lock_files();
}

/* Not the descriptor that has our locks, which would then last as long as the receiver's copy. */
int lock_file_offer(struct error *error)
{
    enter();

    const struct lock_file *file = LIST_FIRST(&files);
    int fd = file ? memfd_file_reopen(file->fd, error) : memfd_file_create(0, error);
    unlock_files();
    return fd;
}

static struct lock_file *find_or_open(int offered_fd, struct error *error)
{
    struct lock_file *file = LIST_FIRST(&files);
    struct stat status = {0};

    fstat(offered_fd, &status);
    while (file && file->inode != status.st_ino)
        file = LIST_NEXT(file, link);
    if (file)
        return file;
    if (!(file = malloc(sizeof *file))) {
        error_format(error, "out of memory");
        return NULL;
    }
    *file = (struct lock_file){memfd_file_reopen(offered_fd, error), status.st_ino};
    if (file->fd < 0) {
        free(file);
        return NULL;
    }
    LIST_INSERT_HEAD(&files, file, link);
    return file;
}

static struct flock lock_of(short type, int64_t byte)
{
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

/* Unlike F_OFD_GETLK, this sees the locks of the descriptor itself. */
bool lock_file_is_free(int fd, int64_t byte)
{
    struct flock lock = lock_of(F_WRLCK, byte);

    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

static int lock_byte(int fd, int64_t byte, struct error *error)
{
    struct flock lock = lock_of(F_WRLCK, byte);

    errno = EAGAIN;
    if (lock_file_is_free(fd, byte) && fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return 0;
    if (errno == EAGAIN || errno == EACCES)
        errno = EEXIST;
    return error_errno(error, "cannot lock shared memory");
}

int lock_file_acquire(int offered_fd, int64_t byte, struct error *error)
{
    enter();

    struct lock_file *file = find_or_open(offered_fd, error);
    int fd = file && lock_byte(file->fd, byte, error) == 0 ? file->fd : -1;
    int cause = errno;

    if (file && (file->lock_count += fd >= 0) == 0)
        close_file(file);
    unlock_files();
    errno = cause;
    return fd;
}

void lock_file_release(int fd, int64_t byte)
{
    struct flock lock = lock_of(F_UNLCK, byte);

    enter();

    struct lock_file *file = LIST_FIRST(&files);
    while (file && file->fd != fd)
        file = LIST_NEXT(file, link);
    fcntl(fd, F_OFD_SETLK, &lock);
    if (file && --file->lock_count == 0)
        close_file(file);
    unlock_files();
}
