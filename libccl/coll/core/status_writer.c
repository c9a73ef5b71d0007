#include "coll/core/status_writer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "wire/unix_socket.h"

static struct status_region *region;
static struct status_world_rank *world_ranks;
static unsigned world_size; /* 0 without a region */
static int local_rank;

static int fetch_region(const char *socket_name)
{
    int connection = unix_socket_connect(socket_name);
    int memory = -1;
    char byte;

    if (connection >= 0) {
        unix_socket_receive(connection, &byte, 1, &memory);
        close(connection);
    }
    return memory;
}

/* The library works without a status region, so no failure here is reported. */
static void attach(void)
{
    const char *value = getenv(STATUS_VARIABLE);
    struct status_region head;
    char *name = NULL;
    long index = value ? strtol(value, &name, 10) : -1;
    int memory = index >= 0 && *name == ':' ? fetch_region(name + 1) : -1;

    if (memory < 0)
        return;
    if (pread(memory, &head, sizeof head, 0) == sizeof head && head.version == STATUS_VERSION &&
        index < head.rank_count) {
        void *mapped = mmap(NULL, status_region_bytes(head.rank_count, head.world_size),
                            PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

        if (mapped != MAP_FAILED) {
            region = mapped;
            world_ranks = status_world_ranks_of(region, head.rank_count);
            world_size = (unsigned)head.world_size;
            local_rank = (int)index;
            region->records[local_rank].pid = getpid();
        }
    }
    close(memory);
}

void status_attach(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, attach);
}

void status_take_comm_entry(struct status_writer *writer, uint64_t comm_id, int comm_size)
{
    status_attach();
    *writer = (struct status_writer){0};
    for (int i = 0; region && !writer->comm_entry && i < STATUS_COMM_ENTRIES; i++) {
        struct status_record *record = &region->records[local_rank];
        int index = (int)(record->next_comm_entry++ % STATUS_COMM_ENTRIES);
        struct status_comm_entry *comm_entry = &record->comm_entries[index];

        if (atomic_compare_exchange_strong(&comm_entry->comm_id, &(uint64_t){0}, comm_id ?: 1)) {
            comm_entry->comm_size = comm_size;
            comm_entry->segment_id = 0;
            comm_entry->is_aborted = false;
            memset(comm_entry->calls, 0, sizeof comm_entry->calls);
            *writer = (struct status_writer){comm_entry, &record->newest_comm_entry, index};
        }
    }
}

void status_free_comm_entry(struct status_writer *writer)
{
    if (writer->comm_entry)
        writer->comm_entry->comm_id = 0;
}

void status_block(struct status_writer *writer, struct signature signature, uint64_t sequence,
                  int64_t since_ns, const int *missing_ranks, int missing_count)
{
    struct status_comm_entry *comm_entry = writer->comm_entry;
    int ranges = 0;

    if (!comm_entry || (comm_entry->blocked_since_ns && comm_entry->blocked_since_ns < since_ns))
        return;
    for (int i = 0; i < missing_count; i++) {
        int rank = missing_ranks[i];

        if (ranges > 0 && rank == comm_entry->missing_ranges[ranges - 1][1] + 1) {
            comm_entry->missing_ranges[ranges - 1][1] = rank;
        } else if (rank >= 0 && ranges < STATUS_RANGES) {
            comm_entry->missing_ranges[ranges][0] = comm_entry->missing_ranges[ranges][1] = rank;
            ranges++;
        }
    }
    comm_entry->range_count = ranges;
    comm_entry->missing_count = missing_count;
    status_write_call(&comm_entry->blocked, signature, sequence);
    comm_entry->blocked_since_ns = since_ns;
}

void status_unblock(struct status_writer *writer)
{
    if (writer->comm_entry)
        writer->comm_entry->blocked_since_ns = 0;
}

bool status_times_calls(void)
{
    return region && region->times_calls;
}

void status_open_call(int64_t now_ns)
{
    if (status_times_calls() && region->records[local_rank].open_call_count++ == 0)
        region->records[local_rank].call_ns -= (uint64_t)now_ns;
}

void status_close_call(int64_t now_ns)
{
    if (!status_times_calls())
        return;
    region->records[local_rank].timed_call_count++;
    if (--region->records[local_rank].open_call_count == 0)
        region->records[local_rank].call_ns += (uint64_t)now_ns;
}

uint64_t status_job_id(void)
{
    return region ? region->job_id : 0;
}

int status_world_rank(void)
{
    return region ? region->records[local_rank].world_rank : -1;
}

void status_blame(int world_rank)
{
    if (region)
        region->records[local_rank].lost_rank_plus_one = world_rank + 1;
}

void status_report_timeout(struct numlist_text late_ranks)
{
    if (region)
        region->records[local_rank].late_ranks = late_ranks;
}

void status_report_late_mismatch(void)
{
    if (region)
        region->records[local_rank].has_late_mismatch = true;
}

void status_count_world(void)
{
    status_attach();
    if (region)
        region->records[local_rank].world_count++;
}

bool status_is_lost(int world_rank)
{
    return (unsigned)world_rank < world_size && world_ranks[world_rank].is_lost;
}

bool status_is_left_out(int world_rank)
{
    return (unsigned)world_rank < world_size && world_ranks[world_rank].is_left_out;
}

void status_report_left_out(int world_rank)
{
    if ((unsigned)world_rank < world_size)
        world_ranks[world_rank].is_left_out = true;
}

bool status_has_ended(int world_rank)
{
    for (int i = 0; region && i < region->rank_count; i++)
        if (region->records[i].world_rank == world_rank)
            return region->records[i].has_ended;
    return false;
}
