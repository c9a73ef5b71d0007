#include "coll/inter/cost_model.h"

#include "base/array.h"

struct link {
    double latency_ns;  /* of a step */
    double overhead_ns; /* of the CPUs, for a message out and one in */
    double byte_ns;
};

/* Typical of TCP over 25 Gb/s Ethernet, and of RDMA at 200 Gb/s. */
static const struct link OVER_SOCKETS = {25000, 10000, 0.4};
static const struct link OVER_RDMA = {2000, 400, 0.04};
static const double COPIED_BYTE_NS = 0.1;

double cost_of_traffic(const struct op *op, struct traffic traffic)
{
    const struct link *link = op->comm->host_map->route.uses_sockets ? &OVER_SOCKETS : &OVER_RDMA;

    return traffic.steps * link->latency_ns + traffic.messages * link->overhead_ns +
           traffic.bytes * link->byte_ns;
}

double cost_of_copy(double bytes)
{
    return bytes * COPIED_BYTE_NS;
}

double cost_of_acks(const struct op *op, double count)
{
    return op_larger_bytes(op) > UNACKNOWLEDGED_MAX_BYTES
               ? cost_of_traffic(op, (struct traffic){1, count})
               : 0;
}

double cost_of_direct_sends(const struct op *op, double count, size_t message_bytes, double bytes)
{
    struct traffic traffic = {1, count, bytes};

    if (message_bytes > ENDPOINT_EAGER_BYTES)
        traffic = (struct traffic){3 * MAX(count / MAX_PEERS_AT_ONCE, 1), 3 * count, bytes};
    return cost_of_traffic(op, traffic) + cost_of_acks(op, count);
}
