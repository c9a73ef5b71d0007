/* Times and verifies one collective at one size: a row of the table. All ranks do so together. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench/buffers.h"

struct measurement {
    double time_us;       /* of one call: the slowest rank's mean */
    double algorithm_gbs; /* in 10^9 bytes a second */
    double bus_gbs;
    int64_t wrong; /* elements, on all ranks together */
};

struct row {
    const struct collective *collective;
    struct call call;
    size_t bytes;
    long warmup;
    long iterations;
    struct measurement out_of_place, in_place;
};

/* Fills in the row's measurements. A wrong result is counted there, and is not an error. */
int measure_row(const struct buffers *buffers, struct row *row, struct error *error);

#endif
