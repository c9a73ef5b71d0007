/* One-shot collectives on one host, for small messages. Each rank copies its input into its call
 * header or its slot, and then takes what it needs straight from the others', reducing as it reads.
 *
 * It costs one synchronisation, which for up to 48 bytes is one cache line from each peer, and a
 * rank's work grows with the number of ranks. A rank that needs nothing does not wait at all.
 *
 * The parts here also serve intra/two_level.c. */
#ifndef COLL_INTRA_ONESHOT_H
#define COLL_INTRA_ONESHOT_H

#include "coll/core/algorithm.h"

/* What a rank with input posts for the others, and where. */
size_t oneshot_posted_bytes(const struct op *op);
char *oneshot_input_of(const struct op *op, int rank);

/* Posts the header and the input, unless it must wait for room. `uses_slot` reserves the slots even
 * if the input needs none. */
bool oneshot_post(struct op *op, bool uses_slot);

/* Whether the ranks whose input this one needs have posted it. */
bool oneshot_await_inputs(struct op *op);

/* Makes the output. `input_of` says where another rank's input is. */
void oneshot_read(const struct op *op, char *(*input_of)(const struct op *op, int rank));

bool oneshot_can_serve(const struct op *op);

#endif
