/* The LogGP model by which an algorithm is chosen across hosts. A cost is the time in nanoseconds
 * that a call takes beyond the comparison of signatures, with which every algorithm begins.
 *
 * It depends on the hosts, the call and the kind of provider, and on no measurement, so that all
 * ranks choose alike. */
#ifndef COLL_INTER_COST_MODEL_H
#define COLL_INTER_COST_MODEL_H

#include "coll/core/op.h"
#include "coll/inter/schedule.h"

double cost_of_traffic(const struct op *op, struct traffic traffic);

/* Of a rank's copying or reducing that many bytes. */
double cost_of_copy(double bytes);

/* Of the last step, if the call is large enough to have it. */
double cost_of_acks(const struct op *op, double count);

/* Of a rank's sends, each to another peer, that may need a rendezvous; with their acks. `bytes` are
 * those of its whole host. */
double cost_of_direct_sends(const struct op *op, double count, size_t message_bytes, double bytes);

#endif
