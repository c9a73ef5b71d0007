/* Each rank of a communicator has one publication: bytes that only it replaces, and that the others
 * can read after the communicator has failed. On one host they are in its shared memory, and across
 * hosts the failure detectors carry them. Nothing here blocks. */
#ifndef BOOTSTRAP_PUBLICATION_H
#define BOOTSTRAP_PUBLICATION_H

#include "base/buffer.h"
#include "bootstrap/agreement.h"
#include "coll/core/comm.h"

/* On one host at most segment_publication_capacity(). Returns -1 without memory. */
int publication_write(struct onecclComm *comm, const void *data, size_t bytes);

/* Replaces `copy` with the rank's publication as far as it is known, which may be nothing. */
enum contact publication_read(struct onecclComm *comm, int rank, struct buffer *copy);

/* Closes the connections that reading has opened. */
void publication_end_reading(struct onecclComm *comm);

#endif
