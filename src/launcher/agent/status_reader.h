/* The agent's side of the status region (wire/status_shm.h): it creates it, passes it to the ranks
 * that connect, and reads it. */
#ifndef LAUNCHER_AGENT_STATUS_READER_H
#define LAUNCHER_AGENT_STATUS_READER_H

#include "base/reactor.h"
#include "launcher/proto/message.h"
#include "runtime/env/environment.h"

struct status_reader {
    struct reactor *reactor;
    struct watch listener;
    char socket_name[64];
    const int *world_ranks; /* borrowed */
    int rank_count, world_size;
    int memory;
    size_t bytes;
    struct status_region *shared; /* ranks can write to all of it, so none of it is trusted */
};

/* The caller closes the reader, after an error too; a zeroed one can be closed. */
int status_reader_open(struct status_reader *reader, struct reactor *reactor,
                       const struct jobspec *job, const int *world_ranks, int rank_count,
                       int world_size, struct error *error);
void status_reader_close(struct status_reader *reader);

/* Adds the variable through which a rank finds the status region. */
void status_reader_export(const struct status_reader *reader, int local_rank,
                          struct text_list *variables);

/* Notes a rank's end, and fills in what libccl has recorded there. */
void status_reader_rank_ended(struct status_reader *reader, int local_rank, struct rank_exit *exit);

/* See `struct status_world_rank` in wire/status_shm.h. */
void status_reader_set_lost(struct status_reader *reader, int world_rank);
void status_reader_set_left_out(struct status_reader *reader, int world_rank);

/* Appends the ranks that shrinks have left out, as ints. */
void status_reader_list_left_out(const struct status_reader *reader, struct buffer *ranks);

/* For when all ranks have ended: fails if two of them made different calls (call_mismatch.h). */
int status_reader_compare_collectives(const struct status_reader *reader, struct error *error);

/* Of the process that last attached as that rank, or 0. */
pid_t status_reader_pid(const struct status_reader *reader, int local_rank);

/* See `world_count` in wire/status_shm.h. */
int status_reader_world_count(const struct status_reader *reader, int local_rank);

/* Fills in the call of each entry, and zeroes the rest. Returns how many there are: at least 1. */
int status_reader_read(const struct status_reader *reader, int local_rank,
                       struct rank_status entries[STATUS_COMM_ENTRIES]);

#endif
