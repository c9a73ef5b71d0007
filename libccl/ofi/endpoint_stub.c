/* Replaces the endpoint in a build without libfabric. None can be opened, so the other functions
 * are never called. */
#include <stdlib.h>

#include "driver/ofi/loader.h"
#include "ofi/endpoint.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

// NOLINTBEGIN(misc-unused-parameters)
struct endpoint *endpoint_open(const struct endpoint_options *options, struct endpoint_address *own,
                               struct error *error)
{
    fabric_load(error);
    error_format_prefix(error, "libfabric");
    return NULL;
}

void endpoint_close(struct endpoint *endpoint)
{
}

int endpoint_add_peers(struct endpoint *endpoint, const struct endpoint_address *addresses,
                       struct error *error)
{
    abort();
}

const char *endpoint_describe(const struct endpoint *endpoint)
{
    abort();
}

void endpoint_send(struct endpoint *endpoint, struct transfer *transfer)
{
    abort();
}

void endpoint_receive(struct endpoint *endpoint, struct transfer *transfer)
{
    abort();
}

void endpoint_expect(struct endpoint *endpoint, struct transfer *transfer)
{
    abort();
}

void endpoint_deliver(struct endpoint *endpoint, struct transfer *transfer)
{
    abort();
}

void endpoint_flush(struct endpoint *endpoint, struct transfer *transfer)
{
    abort();
}

void endpoint_deregister(struct endpoint *endpoint, struct call_buffer *buffer)
{
    abort();
}

int endpoint_find_unexpected(struct endpoint *endpoint, uint64_t tag)
{
    abort();
}

bool endpoint_take_arrival(struct endpoint *endpoint, uint64_t *tag)
{
    abort();
}

int endpoint_find_unflushed(struct endpoint *endpoint, int first)
{
    abort();
}

void endpoint_cancel_acks(struct endpoint *endpoint, int rank)
{
    abort();
}

bool endpoint_probe(struct endpoint *endpoint, int rank, int64_t since_ns)
{
    abort();
}

void endpoint_abandon(struct endpoint *endpoint)
{
    abort();
}

void endpoint_grant_credit(struct endpoint *endpoint)
{
    abort();
}

bool endpoint_poll(struct endpoint *endpoint)
{
    abort();
}

bool endpoint_arm_wait(struct endpoint *endpoint)
{
    abort();
}

bool endpoint_sleep(struct endpoint *endpoint, int64_t longest_ns)
{
    abort();
}

void endpoint_fault(struct endpoint *endpoint, struct error *error)
{
    abort();
}

void endpoint_shut(struct endpoint *endpoint)
{
    abort();
}
// NOLINTEND(misc-unused-parameters)
