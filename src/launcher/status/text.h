/* Prints the status of a job's ranks, with a line for each group of equal ranks. No other I/O.
 *
 *     ranks 0-2,4-7: in allreduce #1042 (1048576 x float32, sum) for 31 s, waiting for rank 3
 *     rank 3 (pid 812): outside libccl since allreduce #1041
 *
 * Those that wait come first. However many ranks there are, the text stays short, and what is left
 * out is first of all the ranks that nobody waits for. */
#ifndef LAUNCHER_STATUS_TEXT_H
#define LAUNCHER_STATUS_TEXT_H

#include <stdio.h>

#include "launcher/status/report.h"

void status_print_ranks(const struct status_report *report, FILE *stream);

#endif
