#include "launcher/status/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum {
    SHOWN_GROUPS = 8
};

struct group {
    const int *ranks;
    int count;
};

static int compare_ranks(const void *left, const void *right, void *stacks)
{
    int a = *(const int *)left, b = *(const int *)right;

    return strcmp(((char **)stacks)[a], ((char **)stacks)[b]) ?: COMPARE(a, b);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;

    return COMPARE(a->count, b->count) ?: COMPARE(*a->ranks, *b->ranks);
}

static void print_group(const struct status_report *report, const struct group *group, FILE *stream)
{
    fputs("stack of ", stream);
    job_hosts_print_ranks(report->hosts, report->host_count, group->ranks, group->count, stream);
    fputs(":\n", stream);
    for (const char *line = report->stacks[*group->ranks]; *line;) {
        int length = (int)strcspn(line, "\n");

        fprintf(stream, "  %.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}

void status_print_stacks(const struct status_report *report, FILE *stream)
{
    int rank_count = job_hosts_ranks_before(report->hosts, report->host_count);
    int *ranks = calloc((size_t)rank_count, sizeof *ranks), count = 0, group_count = 0;
    struct group *groups = calloc((size_t)rank_count, sizeof *groups);

    for (int rank = 0; ranks && groups && rank < rank_count; rank++)
        if (report->stacks[rank])
            ranks[count++] = rank;
    if (count > 0)
        qsort_r(ranks, (size_t)count, sizeof *ranks, compare_ranks, (void *)report->stacks);
    for (int i = 0; i < count; i++) {
        if (i == 0 || strcmp(report->stacks[ranks[i - 1]], report->stacks[ranks[i]]) != 0)
            groups[group_count++].ranks = &ranks[i];
        groups[group_count - 1].count++;
    }
    if (count > 0)
        qsort(groups, (size_t)group_count, sizeof *groups, compare_groups);
    for (int i = 0; i < MIN(group_count, SHOWN_GROUPS); i++) {
        print_group(report, &groups[i], stream);
        count -= groups[i].count;
    }
    if (count > 0)
        fprintf(stream, "and the stacks of %d more; --status --stacks --json has all\n", count);
    free(ranks);
    free(groups);
}
