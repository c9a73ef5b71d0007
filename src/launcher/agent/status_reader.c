#include "launcher/agent/status_reader.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/memfd.h"
#include "launcher/agent/call_mismatch.h"
#include "launcher/os/random_id.h"
#include "wire/status_shm.h"
#include "wire/unix_socket.h"

static void on_connection(void *context)
{
    const struct status_reader *reader = context;
    int connection = unix_socket_accept(reader->listener.fd);

    if (connection >= 0) {
        unix_socket_send(connection, "", 1, reader->memory);
        close(connection);
    }
}

int status_reader_open(struct status_reader *reader, struct reactor *reactor,
                       const struct jobspec *job, const int *world_ranks, int rank_count,
                       int world_size, struct error *error)
{
    struct random_id id;
    char digits[16];

    *reader = (struct status_reader){
        .reactor = reactor,
        .listener = {-1, on_connection, reader},
        .world_ranks = world_ranks,
        .rank_count = rank_count,
        .world_size = world_size,
        .memory = -1,
        .bytes = status_region_bytes(rank_count, world_size),
    };
    if (random_id_make(&id, error) < 0)
        return -1;
    snprintf(reader->socket_name, sizeof reader->socket_name, "cclrun-agent-%s", id.text);
    if ((reader->listener.fd = unix_socket_listen(reader->socket_name)) < 0)
        return error_errno(error, "cannot make the ranks' status region");
    if ((reader->memory = memfd_file_create(reader->bytes, error)) < 0 ||
        !(reader->shared = memfd_file_map(reader->memory, reader->bytes, error)))
        return error_prefix(error, "cannot make the ranks' status region");
    snprintf(digits, sizeof digits, "%s", job->pmix_namespace);
    *reader->shared = (struct status_region){STATUS_VERSION, rank_count, world_size,
                                             strtoull(digits, NULL, 16) + 1, job->times_calls};
    for (int i = 0; i < rank_count; i++)
        reader->shared->records[i].world_rank = world_ranks[i];
    reactor_watch(reactor, &reader->listener, EPOLLIN);
    return 0;
}

void status_reader_close(struct status_reader *reader)
{
    if (!reader->reactor)
        return;
    reactor_watch(reader->reactor, &reader->listener, 0);
    if (reader->listener.fd >= 0)
        close(reader->listener.fd);
    if (reader->memory >= 0)
        close(reader->memory);
    if (reader->shared)
        munmap(reader->shared, reader->bytes);
}

void status_reader_export(const struct status_reader *reader, int local_rank,
                          struct text_list *variables)
{
    environment_set(variables, STATUS_VARIABLE, "%d:%s", local_rank, reader->socket_name);
}

static int clamp(int64_t value, int min, int max)
{
    return (int)MAX(min, MIN(value, max));
}

pid_t status_reader_pid(const struct status_reader *reader, int local_rank)
{
    return clamp(reader->shared->records[local_rank].pid, 0, INT32_MAX);
}

int status_reader_world_count(const struct status_reader *reader, int local_rank)
{
    return clamp(reader->shared->records[local_rank].world_count, 0, INT32_MAX);
}

/* The pages of the others may never have been touched. */
static int used_comm_entry_count(const struct status_record *record)
{
    return clamp(record->next_comm_entry, 0, STATUS_COMM_ENTRIES);
}

void status_reader_rank_ended(struct status_reader *reader, int local_rank, struct rank_exit *exit)
{
    struct status_record *record = &reader->shared->records[local_rank];

    record->has_ended = true;
    exit->missed_rank =
        clamp((int64_t)record->lost_rank_plus_one - 1, LOST_UNKNOWN_RANK, LIMIT_RANKS - 1);
    exit->has_missed = exit->missed_rank != LOST_NO_RANK;
    exit->late_ranks = record->late_ranks;
    exit->late_ranks.text[sizeof exit->late_ranks.text - 1] = '\0';
    exit->world_count = status_reader_world_count(reader, local_rank);
    exit->was_in_call = exit->world_count % 2;
    exit->usage.call_count = record->timed_call_count + (record->open_call_count != 0);
    exit->usage.call_ns =
        record->call_ns + (record->open_call_count ? (uint64_t)clock_now_ns() : 0);
    exit->usage.call_ns = MIN(exit->usage.call_ns, exit->usage.wall_ns);
    for (int i = 0, count = used_comm_entry_count(record); i < count; i++)
        exit->was_in_call |= record->comm_entries[i].begun != record->comm_entries[i].ended;
}

void status_reader_set_lost(struct status_reader *reader, int world_rank)
{
    if (world_rank < reader->world_size)
        status_world_ranks_of(reader->shared, reader->rank_count)[world_rank].is_lost = true;
}

void status_reader_set_left_out(struct status_reader *reader, int world_rank)
{
    if (world_rank < reader->world_size)
        status_world_ranks_of(reader->shared, reader->rank_count)[world_rank].is_left_out = true;
}

void status_reader_list_left_out(const struct status_reader *reader, struct buffer *ranks)
{
    struct status_world_rank *all = status_world_ranks_of(reader->shared, reader->rank_count);

    for (int rank = 0; rank < reader->world_size; rank++)
        if (all[rank].is_left_out)
            buffer_append(ranks, &rank, sizeof rank);
}

static int read_comm_collectives(const struct status_comm_entry *entry, int world_rank,
                                 struct buffer *calls)
{
    bool is_idle = entry->begun == entry->ended;
    struct last_call next = {entry->segment_id, 0, world_rank, .state = LAST_CALL_NEVER};
    bool knows_next = is_idle && !entry->is_aborted;

    for (int i = 0; i < STATUS_COLLECTIVES; i++) {
        const struct status_call *call = &entry->calls[i];
        struct last_call last = {entry->segment_id,
                                 call->sequence,
                                 world_rank,
                                 {call->form, call->count},
                                 is_idle ? LAST_CALL_DONE : LAST_CALL_UNFINISHED};

        if (last.sequence == STATUS_HALF_WRITTEN)
            knows_next = false;
        else if (last.sequence > 0 && /* 0 is the init, or an unused entry */
                 buffer_append(calls, &last, sizeof last) < 0)
            return -1;
        next.sequence = MAX(next.sequence, last.sequence + 1);
    }
    return knows_next ? buffer_append(calls, &next, sizeof next) : 0;
}

static int read_collectives(const struct status_reader *reader, int local_rank,
                            struct buffer *calls)
{
    const struct status_record *record = &reader->shared->records[local_rank];
    int world_rank = reader->world_ranks[local_rank];

    for (int i = 0, count = used_comm_entry_count(record); i < count; i++)
        if (record->comm_entries[i].segment_id &&
            read_comm_collectives(&record->comm_entries[i], world_rank, calls) < 0)
            return -1;
    return 0;
}

int status_reader_compare_collectives(const struct status_reader *reader, struct error *error)
{
    struct buffer calls = {0};
    int status = 0;

    for (int rank = 0; status == 0 && rank < reader->rank_count; rank++)
        status = read_collectives(reader, rank, &calls);
    status = status < 0 ? error_no_memory(error)
                        : call_mismatch_find((struct last_call *)calls.data,
                                             calls.bytes / sizeof(struct last_call), error);
    buffer_free(&calls);
    for (int rank = 0; status == 0 && rank < reader->rank_count; rank++)
        if (reader->shared->records[rank].has_late_mismatch)
            status =
                error_set(error, "the ranks disagree in their last calls, as rank %d has logged",
                          reader->world_ranks[rank]);
    return status;
}

static void read_call(const struct status_call *call, struct rank_status *entry)
{
    entry->form = call->form;
    entry->count = call->count;
    entry->sequence = call->sequence;
}

static void read_wait(const struct status_comm_entry *comm_entry, int64_t since_ns,
                      struct rank_status *entry)
{
    int missing_count = comm_entry->missing_count;
    int range_count = comm_entry->range_count;

    entry->call_state = CALL_BLOCKED;
    read_call(&comm_entry->blocked, entry);
    entry->waited_seconds = clamp((clock_now_ns() - since_ns) / NS_PER_SECOND, 0, INT32_MAX);
    entry->missing_count = clamp(missing_count, 0, LIMIT_RANKS);
    entry->range_count = clamp(range_count, 0, STATUS_RANGES);
    for (int i = 0; i < entry->range_count; i++) {
        int *range = entry->missing_ranges[i];

        range[0] = clamp(comm_entry->missing_ranges[i][0], 0, LIMIT_RANKS - 1);
        range[1] = clamp(comm_entry->missing_ranges[i][1], range[0], LIMIT_RANKS - 1);
    }
}

/* A rank that outruns every try is not hanging, so a call that is slightly off does no harm. */
static struct rank_status read_comm_entry(const struct status_comm_entry *comm_entry)
{
    enum {
        TRIES = 8
    };
    struct rank_status entry;

    for (int try = 0; try < TRIES; try++) {
        uint64_t begun = comm_entry->begun;
        int64_t since_ns = comm_entry->blocked_since_ns;

        entry = (struct rank_status){.call_state = CALL_NONE_YET};
        if (begun == 0)
            break;
        entry.comm_id = comm_entry->comm_id;
        entry.comm_size = clamp(comm_entry->comm_size, 0, LIMIT_RANKS);
        entry.call_state = comm_entry->ended == begun ? CALL_RETURNED : CALL_IN_PROGRESS;
        if (entry.call_state == CALL_IN_PROGRESS && since_ns > 0)
            read_wait(comm_entry, since_ns, &entry);
        else
            read_call(&comm_entry->calls[comm_entry->newest_call % STATUS_CALLS], &entry);
        if (comm_entry->begun == begun && comm_entry->blocked_since_ns == since_ns)
            break;
    }
    return entry;
}

int status_reader_read(const struct status_reader *reader, int local_rank,
                       struct rank_status entries[STATUS_COMM_ENTRIES])
{
    const struct status_record *record = &reader->shared->records[local_rank];
    int count = 0;

    for (int i = 0; i < STATUS_COMM_ENTRIES; i++) {
        entries[count] = read_comm_entry(&record->comm_entries[i]);
        count += entries[count].call_state >= CALL_IN_PROGRESS && entries[count].comm_id;
    }
    if (count == 0)
        entries[count++] = read_comm_entry(
            &record->comm_entries[clamp(record->newest_comm_entry, 0, STATUS_COMM_ENTRIES - 1)]);
    return count;
}
