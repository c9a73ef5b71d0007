#include "launcher/front/usage_summary.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"

enum {
    MOST_GROUPS = 12,
    /* Ranks are alike within this part of a figure, or a multiple if that leaves too many groups.
     */
    TOLERANCE_DIVISOR = 10,
    /* A straggler accounts for at least this part of the others' time in collectives. */
    STRAGGLER_DIVISOR = 4,
};

static const int64_t LEAST_NS = 50 * NS_PER_MS; /* that counts as a difference */
static const int64_t LEAST_KIB = 4 << 10;

enum figure {
    WALL,
    CPU,
    MEMORY,
    IN_CALLS,
    GROUPED_FIGURES,
    OUTSIDE_CALLS = GROUPED_FIGURES,
};

struct summary {
    const struct rank_usage *usages;
    const struct job_host *hosts;
    int host_count, rank_count;
    int *groups;       /* by rank; -1 for a rank without a report */
    int *ranks;        /* room for a list */
    enum figure order; /* of the sort in progress */
    FILE *stream;
};

static int64_t figure_of(const struct summary *self, int rank, enum figure figure)
{
    const struct rank_usage *usage = &self->usages[rank];
    const uint64_t figures[] = {usage->wall_ns, usage->cpu_ns, usage->peak_kib, usage->call_ns,
                                usage->wall_ns - MIN(usage->call_ns, usage->wall_ns)};

    return (int64_t)MIN(figures[figure], (uint64_t)INT64_MAX);
}

static int compare_figures(const void *left, const void *right, void *context)
{
    const struct summary *self = context;
    int64_t a = figure_of(self, *(const int *)left, self->order);
    int64_t b = figure_of(self, *(const int *)right, self->order);

    return COMPARE(a, b);
}

/* It sorts the ranks by that figure. */
static int64_t median(struct summary *self, int *ranks, int count, enum figure figure)
{
    self->order = figure;
    qsort_r(ranks, (size_t)count, sizeof *ranks, compare_figures, self);
    return figure_of(self, ranks[count / 2], figure);
}

static bool are_alike(const struct summary *self, int one, int other, double tolerance)
{
    for (enum figure figure = 0; figure < GROUPED_FIGURES; figure++) {
        int64_t a = figure_of(self, one, figure), b = figure_of(self, other, figure);

        if (llabs(a - b) > (figure == MEMORY ? LEAST_KIB : LEAST_NS) &&
            (double)llabs(a - b) > tolerance * (double)MAX(a, b))
            return false;
    }
    return true;
}

/* A rank joins the first group whose first rank is like it. Returns their number, or -1 if there
 * are too many. */
static int form_groups(struct summary *self, double tolerance)
{
    int firsts[MOST_GROUPS], count = 0;

    for (int rank = 0; rank < self->rank_count; rank++) {
        int group = 0;

        self->groups[rank] = -1;
        if (self->usages[rank].wall_ns == 0)
            continue;
        while (group < count && !are_alike(self, firsts[group], rank, tolerance))
            group++;
        if (group == MOST_GROUPS)
            return -1;
        if (group == count)
            firsts[count++] = rank;
        self->groups[rank] = group;
    }
    return count;
}

static void print_ranks(const struct summary *self, int *ranks, int count)
{
    qsort(ranks, (size_t)count, sizeof *ranks, compare_ints);
    job_hosts_print_ranks(self->hosts, self->host_count, ranks, count, self->stream);
}

static void print_seconds(const struct summary *self, const char *before, int64_t ns)
{
    double seconds = (double)ns / (double)NS_PER_SECOND;

    fprintf(self->stream, "%s %.*f s", before, (seconds < 100) + (seconds < 10), seconds);
}

static void print_group(struct summary *self, int group)
{
    int *ranks = self->ranks, count = 0;
    bool has_calls = false;

    for (int rank = 0; rank < self->rank_count; rank++)
        if (self->groups[rank] == group) {
            ranks[count++] = rank;
            has_calls |= self->usages[rank].call_count > 0;
        }
    if (count == 0)
        return;
    print_ranks(self, ranks, count);
    if (group < 0) {
        fputs(": no report\n", self->stream);
        return;
    }
    print_seconds(self, ": wall", median(self, ranks, count, WALL));
    print_seconds(self, ", CPU", median(self, ranks, count, CPU));
    fprintf(self->stream, ", peak memory %.0f MiB",
            (double)median(self, ranks, count, MEMORY) / 1024);
    if (has_calls)
        print_seconds(self, ", in collectives", median(self, ranks, count, IN_CALLS));
    fputc('\n', self->stream);
}

/* Sorts the ranks by their times in calls, and returns how many are below the widest gap. */
static int part_at_widest_gap(struct summary *self, int count, int64_t *widest_ns)
{
    int *ranks = self->ranks, below = 0;

    median(self, ranks, count, IN_CALLS);
    *widest_ns = -1;
    for (int i = 1; i < count; i++) {
        int64_t gap_ns =
            figure_of(self, ranks[i], IN_CALLS) - figure_of(self, ranks[i - 1], IN_CALLS);

        below = gap_ns > *widest_ns ? i : below;
        *widest_ns = MAX(*widest_ns, gap_ns);
    }
    return below;
}

/* The late rank is the one that need not wait, and has spent that much longer outside the calls.
 * One that has not has merely ended early, so the rest are compared without it. */
static void print_stragglers(struct summary *self, int count)
{
    int64_t widest_ns;
    int *ranks = self->ranks, late_count = part_at_widest_gap(self, count, &widest_ns), kept = 0;
    int *others = ranks + late_count, other_count = count - late_count;
    int64_t in_calls_ns = median(self, others, other_count, IN_CALLS);
    int64_t outside_ns = median(self, others, other_count, OUTSIDE_CALLS);
    int64_t least_ns = MAX(LEAST_NS, in_calls_ns / STRAGGLER_DIVISOR);

    if (widest_ns < least_ns) {
        fputs("no rank kept the others waiting\n", self->stream);
        return;
    }
    for (int i = 0; i < count; i++)
        if (i >= late_count || figure_of(self, ranks[i], OUTSIDE_CALLS) - outside_ns >= least_ns)
            ranks[kept++] = ranks[i];
    if (kept < count) {
        print_stragglers(self, kept);
        return;
    }

    int64_t waited_ns = in_calls_ns - median(self, ranks, late_count, IN_CALLS);
    int64_t late_ns = median(self, ranks, late_count, OUTSIDE_CALLS) - outside_ns;
    print_seconds(self, "the others waited", MIN(waited_ns, late_ns));
    fputs(" for ", self->stream);
    print_ranks(self, ranks, late_count);
    fputc('\n', self->stream);
}

static void compare_callers(struct summary *self)
{
    int count = 0;

    for (int rank = 0; rank < self->rank_count; rank++)
        if (self->usages[rank].call_count > 0)
            self->ranks[count++] = rank;
    if (count > 1)
        print_stragglers(self, count);
}

char *usage_summarize(const struct rank_usage *usages, const struct job_host *hosts, int host_count)
{
    int rank_count = job_hosts_ranks_before(hosts, host_count), group_count = -1;
    struct summary self = {usages,
                           hosts,
                           host_count,
                           rank_count,
                           calloc((size_t)rank_count, sizeof(int)),
                           calloc((size_t)rank_count, sizeof(int))};
    char *text = NULL;
    size_t bytes;

    self.stream = self.groups && self.ranks ? open_memstream(&text, &bytes) : NULL;
    if (self.stream) {
        for (int parts = 1; group_count < 0; parts++)
            group_count = form_groups(&self, (double)parts / TOLERANCE_DIVISOR);
        for (int group = 0; group < group_count; group++)
            print_group(&self, group);
        print_group(&self, -1);
        compare_callers(&self);
        fclose(self.stream);
    }
    free(self.groups);
    free(self.ranks);
    return text;
}
