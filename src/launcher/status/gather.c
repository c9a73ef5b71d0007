#include "launcher/status/gather.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/limits.h"

enum {
    LOST = -1
};

int status_gather_open(struct status_gather *gather, const struct job_host *hosts, int host_count)
{
    if (!gather->reply_counts)
        gather->reply_counts = calloc((size_t)host_count, sizeof *gather->reply_counts);
    if (!gather->reply_counts)
        return -1;
    gather->stage = GATHER_STATUS;
    gather->hosts = hosts;
    gather->host_count = host_count;
    gather->rank_count = job_hosts_ranks_before(hosts, host_count);
    gather->awaited_count = 0;
    for (int host = 0; host < host_count; host++)
        gather->awaited_count += gather->reply_counts[host] != LOST;
    gather->round_count++;
    gather->has_seen_libccl = false;
    return 0;
}

void status_gather_close(struct status_gather *gather)
{
    for (int rank = 0; gather->stacks && rank < gather->rank_count; rank++)
        free(gather->stacks[rank]);
    free((void *)gather->stacks);
    free(gather->is_stack_awaited);
    buffer_free(&gather->entries);
    gather->stacks = NULL;
    gather->is_stack_awaited = NULL;
    gather->stage = GATHER_CLOSED;
}

void status_gather_free(struct status_gather *gather)
{
    status_gather_close(gather);
    free(gather->reply_counts);
}

bool status_gather_add(struct status_gather *gather, int host_index,
                       const struct host_status *status)
{
    if (!gather->reply_counts || gather->reply_counts[host_index] == gather->round_count)
        return false;
    if (gather->reply_counts[host_index] == LOST ||
        ++gather->reply_counts[host_index] < gather->round_count || gather->stage != GATHER_STATUS)
        return true;
    gather->awaited_count--;
    for (int i = 0; i < status->count; i++) {
        /* Without memory a rank is missing from the report, which is no reason to end the job. */
        buffer_append(&gather->entries, &status->entries[i], sizeof status->entries[i]);
        gather->has_seen_libccl |= status->entries[i].call_state != CALL_NONE_YET;
    }
    return true;
}

/* One that has replied in this round is marked in the next. */
void status_gather_lose(struct status_gather *gather, int host_index)
{
    int *reply_count = &gather->reply_counts[host_index];

    if (gather->stage != GATHER_STATUS || *reply_count == LOST ||
        *reply_count == gather->round_count)
        return;
    *reply_count = LOST;
    gather->awaited_count--;
}

static int compare_entries(const void *left, const void *right)
{
    const struct rank_status *a = left, *b = right;

    return COMPARE(a->world_rank, b->world_rank) ?: COMPARE(a->comm_id, b->comm_id);
}

void status_gather_complete(struct status_gather *gather)
{
    int world_ranks[LIMIT_LOCAL_RANKS];

    for (int host = 0, before = 0; host < gather->host_count;
         before += gather->hosts[host++].rank_count) {
        struct rank_status entry = {.state = gather->reply_counts[host] == LOST ? RANK_LOST
                                                                                : RANK_UNKNOWN};

        if (gather->reply_counts[host] == gather->round_count)
            continue;
        job_host_list_ranks(&gather->hosts[host], before, world_ranks);
        for (int i = 0; i < gather->hosts[host].rank_count; i++) {
            entry.world_rank = world_ranks[i];
            buffer_append(&gather->entries, &entry, sizeof entry);
        }
    }
    if (gather->entries.bytes > 0)
        qsort(gather->entries.data, gather->entries.bytes / sizeof(struct rank_status),
              sizeof(struct rank_status), compare_entries);
}

static void await_stack(struct status_gather *gather, const struct rank_status *entry,
                        struct buffer *ranks)
{
    int rank = entry->world_rank;

    if ((entry->state != RANK_RUNNING && entry->state != RANK_STOPPED) ||
        gather->is_stack_awaited[rank] || buffer_append(ranks, &rank, sizeof rank) < 0)
        return;
    gather->is_stack_awaited[rank] = true;
    gather->stacks[rank] = strdup("no answer in time");
    gather->awaited_count++;
}

void status_gather_await_stacks(struct status_gather *gather, struct buffer *ranks)
{
    struct status_report report = status_gather_report(gather);
    const struct rank_status *end = report.entries + report.count;
    int *waiters = status_count_waiters(&report);

    gather->stage = GATHER_STACKS;
    gather->awaited_count = 0;
    gather->is_stack_awaited = calloc((size_t)gather->rank_count, sizeof(bool));
    gather->stacks = (char **)calloc((size_t)gather->rank_count, sizeof(char *));
    if (waiters && gather->is_stack_awaited && gather->stacks) {
        for (const struct rank_status *entry = report.entries; entry < end; entry++)
            if (status_is_waiting(entry))
                waiters[entry->world_rank] = 0;
        for (const struct rank_status *entry = report.entries; entry < end; entry++)
            if (waiters[entry->world_rank] > 0)
                await_stack(gather, entry, ranks);
        if (ranks->bytes == 0)
            for (const struct rank_status *entry = report.entries; entry < end; entry++)
                await_stack(gather, entry, ranks);
    }
    free(waiters);
}

void status_gather_add_stack(struct status_gather *gather, int world_rank, const char *lines)
{
    if (!gather->is_stack_awaited || !gather->is_stack_awaited[world_rank])
        return;
    gather->is_stack_awaited[world_rank] = false;
    gather->awaited_count--;
    free(gather->stacks[world_rank]);
    gather->stacks[world_rank] = strdup(lines);
}

struct status_report status_gather_report(const struct status_gather *gather)
{
    return (struct status_report){
        .entries = (const struct rank_status *)gather->entries.data,
        .count = gather->entries.bytes / sizeof(struct rank_status),
        .hosts = gather->hosts,
        .host_count = gather->host_count,
        .stacks = gather->stacks,
    };
}
