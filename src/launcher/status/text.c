#include "launcher/status/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/plural.h"
#include "base/signal_name.h"
#include "wire/signature.h"

enum {
    SHOWN_GROUPS = 8, /* of those that wait, and again of the others */
    SHOWN_RANGES = 8,
};

/* In the order of the report. */
enum role {
    ROLE_WAITING,
    ROLE_AWAITED,
    ROLE_OTHER,
};

struct group {
    const struct rank_status *members; /* by rank */
    int count;
    enum role role;
};

struct printer {
    const struct job_host *hosts;
    int host_count;
    int rank_count;
    bool has_several_comms;
    FILE *stream;
};

/* Clears what is not shown, so that it does not separate ranks that are otherwise equal. */
static void simplify(struct rank_status *entry)
{
    if (!status_is_waiting(entry)) {
        entry->call_state = MIN(entry->call_state, CALL_IN_PROGRESS);
        entry->missing_count = entry->range_count = 0;
    }
    if (entry->call_state == CALL_RETURNED) {
        entry->form = signature_kind((struct signature){(uint32_t)entry->form});
        entry->count = entry->comm_id = 0;
    }
}

static int compare_states(const struct rank_status *a, const struct rank_status *b)
{
    const int orders[] = {
        COMPARE(a->state, b->state),
        COMPARE(a->code, b->code),
        COMPARE(a->signal, b->signal),
        COMPARE(a->call_state, b->call_state),
        COMPARE(a->form, b->form),
        COMPARE(a->count, b->count),
        COMPARE(a->sequence, b->sequence),
        COMPARE(a->comm_id, b->comm_id),
        COMPARE(a->missing_count, b->missing_count),
        COMPARE(a->range_count, b->range_count),
    };

    for (size_t i = 0; i < ARRAY_LENGTH(orders); i++)
        if (orders[i])
            return orders[i];
    return memcmp(a->missing_ranges, b->missing_ranges,
                  (size_t)a->range_count * sizeof a->missing_ranges[0]);
}

static int compare_entries(const void *left, const void *right)
{
    const struct rank_status *a = left, *b = right;

    return compare_states(a, b) ?: COMPARE(a->world_rank, b->world_rank);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;

    return COMPARE(a->role, b->role)
               ?: COMPARE(a->members->world_rank, b->members->world_rank)
               ?: compare_states(a->members, b->members);
}

/* Returns how many there are. */
static size_t form_groups(struct rank_status *entries, size_t count, struct group *groups)
{
    size_t group_count = 0;

    for (size_t i = 0; i < count; i++)
        simplify(&entries[i]);
    qsort(entries, count, sizeof *entries, compare_entries);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || compare_states(&entries[i - 1], &entries[i]) != 0)
            groups[group_count++] = (struct group){
                &entries[i], 0, status_is_waiting(&entries[i]) ? ROLE_WAITING : ROLE_OTHER};
        groups[group_count - 1].count++;
    }
    return group_count;
}

static void find_awaited(struct group *groups, size_t group_count, const int *waiters)
{
    for (size_t i = 0; i < group_count; i++)
        for (int j = 0; j < groups[i].count && groups[i].role == ROLE_OTHER; j++)
            if (waiters[groups[i].members[j].world_rank] > 0)
                groups[i].role = ROLE_AWAITED;
}

static bool has_several_comms(const struct rank_status *entries, size_t count)
{
    uint64_t seen = 0;

    for (size_t i = 0; i < count; i++) {
        if (seen && entries[i].comm_id && entries[i].comm_id != seen)
            return true;
        seen = seen ?: entries[i].comm_id;
    }
    return false;
}

static void print_range(FILE *stream, int index, int first, int last)
{
    fprintf(stream, "%s%d", index ? "," : "", first);
    if (last > first)
        fprintf(stream, "-%d", last);
}

static void print_rank(const struct printer *printer, const struct rank_status *entry)
{
    job_hosts_print_ranks(printer->hosts, printer->host_count, &entry->world_rank, 1,
                          printer->stream);
    if (entry->state == RANK_RUNNING || entry->state == RANK_STOPPED)
        fprintf(printer->stream, " (pid %d)", entry->pid);
}

static void print_ranks(FILE *stream, const struct group *group)
{
    const struct rank_status *members = group->members;
    int next = 0;

    fputs("ranks ", stream);
    for (int range = 0; range < SHOWN_RANGES && next < group->count; range++) {
        int first = next++;

        while (next < group->count && members[next].world_rank <= members[next - 1].world_rank + 1)
            next++;
        print_range(stream, range, members[first].world_rank, members[next - 1].world_rank);
    }
    if (next < group->count)
        fprintf(stream, " and %d more", group->count - next);
}

static void print_state(FILE *stream, const struct rank_status *entry)
{
    if (entry->state == RANK_STOPPED)
        fputs("stopped, ", stream);
    else if (entry->state == RANK_ENDED && entry->signal)
        fprintf(stream, "killed by %s, ", signal_name(entry->signal).text);
    else if (entry->state == RANK_ENDED)
        fprintf(stream, "exited with status %d, ", entry->code);
}

static void print_call(const struct printer *printer, const struct rank_status *entry)
{
    struct call_text call = signature_describe(
        (struct signature){(uint32_t)entry->form, entry->count}, entry->sequence);
    bool has_ended = entry->state == RANK_ENDED;

    if (entry->call_state == CALL_NONE_YET) {
        fputs(has_ended ? "never called libccl" : "no call of libccl yet", printer->stream);
    } else if (entry->call_state == CALL_RETURNED) {
        fprintf(printer->stream, "%s %.*s", has_ended ? "after" : "outside libccl since",
                call.name_length, call.text);
    } else {
        fprintf(printer->stream, "in %s", call.text);
        if (entry->comm_id &&
            (printer->has_several_comms || entry->comm_size != printer->rank_count))
            fprintf(printer->stream, " on communicator %08" PRIx32 " of %d rank%s",
                    rank_status_comm_name(entry), entry->comm_size, plural(entry->comm_size));
    }
}

static void print_wait(FILE *stream, const struct group *group)
{
    const struct rank_status *entry = group->members;
    int seconds = 0;
    int named = 0;

    for (int i = 0; i < group->count; i++)
        seconds = MAX(seconds, group->members[i].waited_seconds);
    fprintf(stream, " for %d s", seconds);
    for (int i = 0; i < entry->range_count; i++)
        named += entry->missing_ranges[i][1] - entry->missing_ranges[i][0] + 1;
    if (named > 0)
        fprintf(stream, ", waiting for rank%s ", plural(named));
    for (int i = 0; i < entry->range_count; i++)
        print_range(stream, i, entry->missing_ranges[i][0], entry->missing_ranges[i][1]);
    if (named > 0 && entry->missing_count > named)
        fprintf(stream, " and %d more", entry->missing_count - named);
    else if (entry->missing_count > named)
        fprintf(stream, ", waiting for %d rank%s", entry->missing_count,
                plural(entry->missing_count));
}

static void print_group(const struct printer *printer, const struct group *group)
{
    const struct rank_status *entry = group->members;

    if (group->count == 1)
        print_rank(printer, entry);
    else
        print_ranks(printer->stream, group);
    fputs(": ", printer->stream);
    if (entry->state == RANK_UNKNOWN) {
        fputs("no answer from the host", printer->stream);
    } else if (entry->state == RANK_LOST) {
        fputs("lost with the host", printer->stream);
    } else if (entry->state == RANK_UNSTARTED) {
        fputs("not started", printer->stream);
    } else {
        print_state(printer->stream, entry);
        print_call(printer, entry);
    }
    if (group->role == ROLE_WAITING)
        print_wait(printer->stream, group);
    fputc('\n', printer->stream);
}

/* Returns how many members it has left out. */
static int print_some(const struct printer *printer, const struct group *groups, size_t count)
{
    int left_out = 0;

    for (size_t i = 0; i < count; i++) {
        if (i < SHOWN_GROUPS)
            print_group(printer, &groups[i]);
        else
            left_out += groups[i].count;
    }
    return left_out;
}

static void print_groups(const struct printer *printer, const struct group *groups, size_t count)
{
    size_t waiting = 0;

    while (waiting < count && groups[waiting].role == ROLE_WAITING)
        waiting++;

    int left_out = print_some(printer, groups, waiting);
    if (left_out)
        fprintf(printer->stream, "and %d more waiting\n", left_out);
    left_out = print_some(printer, groups + waiting, count - waiting);
    if (left_out)
        fprintf(printer->stream, "and %d more not waiting\n", left_out);
}

void status_print_ranks(const struct status_report *report, FILE *stream)
{
    size_t count = report->count;
    struct printer printer = {report->hosts, report->host_count,
                              job_hosts_ranks_before(report->hosts, report->host_count),
                              .stream = stream};
    struct rank_status *entries = calloc(count + 1, sizeof *entries);
    struct group *groups = calloc(count + 1, sizeof *groups);
    int *waiters = status_count_waiters(report);

    if (count > 0 && entries && groups && waiters) {
        size_t group_count =
            form_groups(memcpy(entries, report->entries, count * sizeof *entries), count, groups);

        find_awaited(groups, group_count, waiters);
        qsort(groups, group_count, sizeof *groups, compare_groups);
        printer.has_several_comms = has_several_comms(entries, count);
        print_groups(&printer, groups, group_count);
    } else {
        fprintf(stream, "%s\n", report->absence ?: "no report: out of memory");
    }
    free(entries);
    free(groups);
    free(waiters);
}
