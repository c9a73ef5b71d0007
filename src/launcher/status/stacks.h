/* Prints the stacks of a report, once for each group of ranks that have the same. No other I/O.
 *
 *     stack of rank 3 on b:
 *       load_batch (data.c:41)
 *       main (train.c:88) */
#ifndef LAUNCHER_STATUS_STACKS_H
#define LAUNCHER_STATUS_STACKS_H

#include <stdio.h>

#include "launcher/status/report.h"

/* The smallest groups come first, since a rank that is unlike the others is the likely cause. */
void status_print_stacks(const struct status_report *report, FILE *stream);

#endif
