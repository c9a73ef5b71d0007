/* --output-dir: a copy of each rank's output, as the rank wrote it, in DIR/rank.N.out and .err.
 * A file is open only while it is written to, so any number of ranks needs one descriptor. */
#ifndef LAUNCHER_ARCHIVE_H
#define LAUNCHER_ARCHIVE_H

#include "launcher/message.h"

/* Makes the folder, with its parents, and an empty file for each stream of each rank. */
int archive_begin(const char *folder, int rank_count, struct error *error);

int archive_add(const char *folder, const struct rank_output *output, struct error *error);

#endif
