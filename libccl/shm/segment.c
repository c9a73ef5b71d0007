#include "shm/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/array.h"

enum {
    AREA_ALIGNMENT = 64 << 10 /* the largest page of either architecture */
};

static size_t slots_offset(int size)
{
    return roundup(sizeof(struct header) + (size_t)size * sizeof(struct seat), AREA_ALIGNMENT);
}

static size_t mailboxes_offset(int size)
{
    return slots_offset(size) + (size_t)size * SLOT_COUNT * SLOT_BYTES;
}

static size_t pool_offset(int size)
{
    return roundup(mailboxes_offset(size) + (size_t)size * sizeof(struct mailbox), AREA_ALIGNMENT);
}

static size_t total_bytes(int size)
{
    return pool_offset(size) + (size_t)size * POOL_BYTES_PER_RANK;
}

int segment_create(int size, struct error *error)
{
    struct header header = {
        .version = LAYOUT_VERSION, .size = size, .verdict.first_doomed = UINT64_MAX};
    size_t bytes = total_bytes(size);
    struct rlimit limit;

    /* Past this limit the kernel would not fail the call, but kill the process. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes)
        return error_set(error,
                         "shared memory of %zu KiB is above the limit on file size\n"
                         "raise it with `ulimit -f`",
                         bytes >> 10);

    int fd = memfd_create("ccl", MFD_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot create shared memory");
    if (ftruncate(fd, (off_t)bytes) < 0 || pwrite(fd, &header, sizeof header, 0) < 0) {
        error_format_errno(error, "cannot make %zu KiB of shared memory", bytes >> 10);
        close(fd);
        return -1;
    }
    return fd;
}

int segment_map(struct segment *segment, int fd, struct error *error)
{
    struct header header;

    if (pread(fd, &header, offsetof(struct header, verdict), 0) < 0)
        return error_errno(error, "cannot read shared memory");
    if (header.version != LAYOUT_VERSION)
        return error_set(error, "another rank runs a different version of libccl\n"
                                "give all ranks the same library");

    size_t bytes = total_bytes(header.size);
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return error_errno(error, "cannot map %zu KiB of shared memory", bytes >> 10);
    segment->header = (struct header *)memory;
    segment->bytes = bytes;
    segment->slots = memory + slots_offset(header.size);
    segment->mailboxes = (struct mailbox *)(memory + mailboxes_offset(header.size));
    segment->pool = memory + pool_offset(header.size);
    /* A core dump would touch, and so allocate, every page. */
    madvise(segment->slots, bytes - slots_offset(header.size), MADV_DONTDUMP);
    return 0;
}

static struct flock lock_of(int rank)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

/* The lock belongs to an open file description, which ranks that are threads of one process need.
 * All ranks share the description behind `fd`, so each opens one of its own. */
int segment_take_seat(struct segment *segment, int fd, int rank, struct error *error)
{
    struct seat *seat = segment_seat(segment, rank);
    struct flock lock = lock_of(rank);
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    segment->lock_fd = open(path, O_RDWR | O_CLOEXEC);
    if (segment->lock_fd < 0)
        return error_errno(error, "cannot open %s", path);

    bool locked = fcntl(segment->lock_fd, F_OFD_SETLK, &lock) == 0;
    if (!locked && errno != EAGAIN && errno != EACCES)
        return error_errno(error, "cannot lock shared memory");
    if (!locked || seat->presence != RANK_ABSENT) {
        segment_drop_lock(segment);
        errno = EEXIST;
        return error_set(error, "two callers say that they are rank %d", rank);
    }
    return 0;
}

bool segment_rank_is_dead(const struct segment *segment, int rank)
{
    struct flock lock = lock_of(rank);

    return fcntl(segment->lock_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

bool segment_rank_is_gone(const struct segment *segment, int rank)
{
    enum presence presence = segment_seat(segment, rank)->presence;

    return presence == RANK_PRESENT ? segment_rank_is_dead(segment, rank) : presence == RANK_LEFT;
}

void segment_drop_lock(struct segment *segment)
{
    if (segment->lock_fd >= 0)
        close(segment->lock_fd);
    segment->lock_fd = -1;
}

void segment_close(struct segment *segment)
{
    segment_drop_lock(segment);
    if (segment->header)
        munmap(segment->header, segment->bytes);
    *segment = SEGMENT_NONE;
}
