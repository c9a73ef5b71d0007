/* Decides how many ranks each host gets. It is pure. */
#ifndef LAUNCHER_LAYOUT_H
#define LAUNCHER_LAYOUT_H

#include "launcher/message.h"

/* On entry each host has its default number of ranks. A `rank_count` other than 0 replaces those
 * with even blocks, the larger ones first. A layout past a limit is refused. */
int layout_deal(struct job_host *hosts, int host_count, int rank_count, struct error *error);

/* The first rank of a host; for the index after the last host, the number of ranks. */
int layout_first_rank(const struct job_layout *layout, int host_index);

#endif
