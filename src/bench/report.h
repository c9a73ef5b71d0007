/* Writes rows as they are measured: as a table with the columns of nccl-tests, or as JSON. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "base/json.h"
#include "bench/measure.h"

struct report {
    FILE *stream; /* NULL on the ranks that only keep the totals */
    bool as_json;
    const struct device *device; /* NULL for the host */
    struct json json;
    const struct collective *heading; /* of the table that is being written */
    int64_t wrong;
    double bus_gbs_sum;
    long measurements;
};

void report_begin(struct report *report, FILE *stream, bool as_json, int ranks,
                  const struct device *device);
void report_row(struct report *report, const struct row *row);
void report_end(struct report *report);

#endif
