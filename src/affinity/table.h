/* A plan as a table for people, as --dry-run and --report-bindings show it. */
#ifndef AFFINITY_TABLE_H
#define AFFINITY_TABLE_H

#include "affinity/plan.h"

/* Writes the host's summary, a row for each rank, numbered from `first_world_rank`, and the notes.
 * It fails only without memory: write errors stay in the stream. */
int table_print(const struct plan *plan, const char *host, int first_world_rank, FILE *stream,
                struct error *error);

#endif
