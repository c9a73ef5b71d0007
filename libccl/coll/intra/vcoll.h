/* Allgatherv and alltoallv: copy-in, copy-out for blocks of different lengths. The ranks first
 * compare their counts and learn the longest block. Then the blocks pass through the pipeline side
 * by side, and the shorter ones end early. So it costs one synchronisation more than the uniform
 * forms. Across hosts the same steps move the blocks that stay within a host.
 *
 * All of these need blocks_build() first. */
#ifndef COLL_INTRA_VCOLL_H
#define COLL_INTRA_VCOLL_H

#include "coll/core/op.h"

/* Writes what this rank sends to each local rank into its slot, before the header is posted. */
void vcoll_write_counts(const struct op *op);

/* The same on one host, for a V form that has not built its blocks. */
void vcoll_write_own_counts(const struct op *op);

/* Once all headers are posted: checks the counts of a V form, and starts the main pipeline.
 * Returns false if the communicator has failed. */
bool vcoll_start(struct op *op);

/* Whether this rank expects as many elements as `from` sends it. If not, the communicator fails. */
bool vcoll_count_agrees(const struct op *op, int from, size_t sent);

#endif
