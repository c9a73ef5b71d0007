/* --summary: what the ranks have used, with like ranks grouped, and the stragglers. No other I/O.
 *
 *     ranks 0-1,3: wall 62.0 s, CPU 58.1 s, peak memory 310 MiB, in collectives 43.2 s
 *     rank 2: wall 62.0 s, CPU 61.7 s, peak memory 312 MiB, in collectives 2.10 s
 *     the others waited 41.1 s for rank 2 */
#ifndef LAUNCHER_FRONT_USAGE_SUMMARY_H
#define LAUNCHER_FRONT_USAGE_SUMMARY_H

#include "launcher/proto/message.h"

/* `usages` is by rank, and zeroed for a rank whose end was not reported. Returns lines for the
 * caller to free, or NULL without memory. */
char *usage_summarize(const struct rank_usage *usages, const struct job_host *hosts,
                      int host_count);

#endif
