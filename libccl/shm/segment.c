#include "shm/segment.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/memfd.h"
#include "shm/lock_file.h"

enum {
    AREA_ALIGNMENT = 64 << 10 /* the largest page of either architecture */
};

static size_t slots_offset(int size)
{
    return roundup(sizeof(struct segment_header) + (size_t)size * sizeof(struct control_block),
                   AREA_ALIGNMENT);
}

static size_t p2p_areas_offset(int size)
{
    return slots_offset(size) + ((size_t)size * SLOT_COUNT + 1) * SLOT_BYTES;
}

static size_t publications_offset(int size)
{
    return p2p_areas_offset(size) + (size_t)size * sizeof(struct p2p_area);
}

static size_t pool_offset(int size)
{
    size_t stride = sizeof(struct publication_area) + segment_publication_capacity(size);

    return roundup(publications_offset(size) + (size_t)size * stride, AREA_ALIGNMENT);
}

static size_t total_bytes(int size)
{
    return pool_offset(size) + (size_t)size * POOL_BYTES_PER_RANK;
}

int segment_create(int size, struct error *error)
{
    struct segment_header header = {
        .version = LAYOUT_VERSION, .size = size, .first_error.first_failed = UINT64_MAX};
    int fd = memfd_file_create(total_bytes(size), error);

    if (fd >= 0 && pwrite(fd, &header, sizeof header, 0) < 0) {
        error_format_errno(error, "cannot write to shared memory");
        close(fd);
        return -1;
    }
    return fd;
}

int segment_map(struct segment *segment, int fd, struct error *error)
{
    struct segment_header header;
    struct stat file;

    if (pread(fd, &header, offsetof(struct segment_header, first_error), 0) < 0 ||
        fstat(fd, &file) < 0)
        return error_errno(error, "cannot read shared memory");
    if (header.version != LAYOUT_VERSION)
        return error_set(error, "another rank runs a different version of libccl\n"
                                "give all ranks the same library");

    size_t bytes = total_bytes(header.size);
    char *memory = memfd_file_map(fd, bytes, error);
    if (!memory)
        return -1;
    segment->header = (struct segment_header *)memory;
    segment->bytes = bytes;
    segment->id = file.st_ino;
    segment->slots = memory + slots_offset(header.size);
    segment->p2p_areas = (struct p2p_area *)(memory + p2p_areas_offset(header.size));
    segment->publications = memory + publications_offset(header.size);
    segment->pool = memory + pool_offset(header.size);
    /* A core dump would touch, and so allocate, every page. */
    madvise(segment->slots, bytes - slots_offset(header.size), MADV_DONTDUMP);
    return 0;
}

static int64_t lock_byte(const struct segment *segment, int rank)
{
    return (int64_t)rank << 40 | (int64_t)(segment->id & ((UINT64_C(1) << 40) - 1));
}

static void release_lock(struct segment *segment)
{
    if (segment->lock_fd >= 0)
        lock_file_release(segment->lock_fd, lock_byte(segment, segment->rank));
    segment->lock_fd = -1;
}

int segment_attach(struct segment *segment, int lock_file, int rank, struct error *error)
{
    segment->rank = rank;
    segment->lock_fd = lock_file_acquire(lock_file, lock_byte(segment, rank), error);
    if (segment->lock_fd < 0 && errno != EEXIST)
        return -1;
    if (segment->lock_fd < 0 || segment_control(segment, rank)->presence != RANK_ABSENT) {
        release_lock(segment);
        errno = EEXIST;
        return error_set(error, "two callers say that they are rank %d", rank);
    }
    return 0;
}

bool segment_rank_is_dead(const struct segment *segment, int rank)
{
    return lock_file_is_free(segment->lock_fd, lock_byte(segment, rank));
}

bool segment_rank_is_gone(const struct segment *segment, int rank)
{
    enum presence presence = segment_control(segment, rank)->presence;

    return presence == RANK_PRESENT ? segment_rank_is_dead(segment, rank) : presence == RANK_LEFT;
}

void segment_close(struct segment *segment)
{
    release_lock(segment);
    if (segment->header)
        munmap(segment->header, segment->bytes);
    *segment = SEGMENT_NONE;
}
