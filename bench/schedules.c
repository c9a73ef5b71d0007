/* Counts what the schedules between hosts make the busiest host do, and prints Markdown.
 *
 *     schedules [HOSTS...]
 *
 * Bytes are in units of the larger buffer, with one rank on each host. The lower bounds are for a
 * host that sends and receives one message at a time: log2(H) steps, messages and peers. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/number.h"
#include "coll/inter/schedule.h"

static const struct row {
    const char *collective, *algorithm;
    const struct schedule *schedule;
    int passes;       /* 2 if it runs forwards and then backwards */
    int bound_passes; /* the least bytes are this many times (H-1)/H */
} ROWS[] = {
    {"allreduce", "recursive-doubling", &SCHEDULE_DOUBLING, 1, 2},
    {"allreduce", "halving-doubling", &SCHEDULE_HALVING, 2, 2},
    {"allreduce", "rsag", &SCHEDULE_PAIRWISE, 2, 2},
    {"allgather", "bruck", &SCHEDULE_BRUCK_ALLGATHER, 1, 1},
    {"alltoall", "bruck", &SCHEDULE_BRUCK_ALLTOALL, 1, 1},
    {"gather", "binomial-tree", &SCHEDULE_GATHER, 1, 1},
    {"scatter", "binomial-tree", &SCHEDULE_SCATTER, 1, 1},
};

static int count_peers(const struct schedule *schedule, int place, int hosts, int *last_seen_by)
{
    struct exchange exchange;
    int count = 0;

    for (int index = 0; schedule->exchange(place, hosts, index, &exchange); index++) {
        for (int side = 0; side < 2; side++) {
            int peer = side ? exchange.to : exchange.from;

            if (peer >= 0 && last_seen_by[peer] != place + 1) {
                last_seen_by[peer] = place + 1;
                count++;
            }
        }
    }
    return count;
}

static void print_row(const struct row *row, int hosts)
{
    int *last_seen_by = calloc((size_t)hosts, sizeof *last_seen_by);
    struct traffic most = {0};
    int peers = 0;

    if (!last_seen_by)
        err(EXIT_FAILURE, "cannot allocate %d hosts", hosts);
    for (int place = 0; place < hosts; place++) {
        struct traffic traffic = schedule_traffic(row->schedule, place, hosts, 1);
        int own_peers = count_peers(row->schedule, place, hosts, last_seen_by);

        most =
            (struct traffic){MAX(most.steps, traffic.steps), MAX(most.messages, traffic.messages),
                             MAX(most.bytes, traffic.bytes)};
        peers = MAX(peers, own_peers);
    }
    printf("| %s | %s | %d | %.0f | %.0f | %d | %d | %.2f | %.2f |\n", row->collective,
           row->algorithm, hosts, row->passes * most.steps, row->passes * most.messages, peers,
           32 - __builtin_clz((unsigned)hosts - 1), row->passes * most.bytes,
           row->bound_passes * (hosts - 1.0) / hosts);
    free(last_seen_by);
}

int main(int argc, char **argv)
{
    static const char *const USUAL[] = {"64", "1024", "16384", NULL};
    const char *const *counts = argc > 1 ? (const char *const *)argv + 1 : USUAL;

    puts("| collective | algorithm | hosts | steps | messages | peers | bound | bytes | bound |\n"
         "| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    for (const struct row *row = ROWS; row < ROWS + ARRAY_LENGTH(ROWS); row++) {
        for (const char *const *count = counts; *count; count++) {
            struct error error;
            long hosts;

            if (number_parse(*count, 2, 1 << 16, &hosts, &error) < 0)
                errx(EXIT_FAILURE, "%s", error.text);
            print_row(row, (int)hosts);
        }
    }
    return EXIT_SUCCESS;
}
