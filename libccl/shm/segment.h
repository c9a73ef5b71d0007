/* One rank's mapping of a communicator's shared-memory segment (shm/layout.h), and the file lock by
 * which the others know that it is alive.
 *
 * The memory is a memfd, so it needs no /dev/shm and goes with its last user. Each rank locks one
 * byte of a lock file (shm/lock_file.h). The kernel drops the lock when the process ends, and not
 * when it is stopped; and unlike a process id, a lock means the same in every namespace. */
#ifndef SHM_SEGMENT_H
#define SHM_SEGMENT_H

#include "shm/layout.h"

struct segment {
    struct segment_header *header; /* NULL until mapped */
    size_t bytes;
    char *slots;
    struct p2p_area *p2p_areas;
    char *publications;
    char *pool;
    uint64_t id; /* the same on all its ranks, and on no other communicator's; never 0 */
    int lock_fd; /* borrowed; -1 until attached */
    int rank;
};

#define SEGMENT_NONE ((struct segment){.lock_fd = -1})

/* Returns the descriptor of new memory for `size` ranks, which the caller closes. */
int segment_create(int size, struct error *error);

/* Maps the memory behind `fd`, for however many ranks its header says. */
int segment_map(struct segment *segment, int fd, struct error *error);

/* `lock_file` is the one that the first rank offers. Fails with errno EEXIST if another caller has
 * attached as that rank. The caller then fills in its control block, and marks it present. */
int segment_attach(struct segment *segment, int lock_file, int rank, struct error *error);

/* Whether a rank that has attached has left or ended. Costs a system call. */
bool segment_rank_is_gone(const struct segment *segment, int rank);

/* The same, but a rank that has aborted counts only once it has released its lock. */
bool segment_rank_is_dead(const struct segment *segment, int rank);

/* The lock is the parent's. Safe in a fork handler. */
static inline void segment_disown_lock(struct segment *segment)
{
    segment->lock_fd = -1;
}

void segment_close(struct segment *segment);

static inline struct control_block *segment_control(const struct segment *segment, int rank)
{
    return &segment->header->controls[rank];
}

static inline struct p2p_area *segment_p2p_area(const struct segment *segment, int rank)
{
    return &segment->p2p_areas[rank];
}

static inline char *segment_slot(const struct segment *segment, int rank, uint64_t sequence)
{
    return segment->slots + ((size_t)rank * SLOT_COUNT + sequence % SLOT_COUNT) * SLOT_BYTES;
}

enum {
    PUBLICATION_FIXED_BYTES = 2048,
    PUBLICATION_RANK_BYTES = 40,
};

static inline size_t segment_publication_capacity(int size)
{
    return PUBLICATION_FIXED_BYTES + PUBLICATION_RANK_BYTES * (size_t)size;
}

static inline struct publication_area *segment_publication(const struct segment *segment, int rank)
{
    size_t stride =
        sizeof(struct publication_area) + segment_publication_capacity(segment->header->size);

    return (struct publication_area *)(segment->publications + (size_t)rank * stride);
}

/* For a result that all ranks read. */
static inline char *segment_result_slot(const struct segment *segment, int size)
{
    return segment_slot(segment, size, 0);
}

#endif
