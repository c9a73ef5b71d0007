/* Endpoints on loopback, and the libfabrics to run them on. A process loads only one, so a test
 * that wants another than the system's says so first. */
#ifndef TESTS_LIBCCL_OFI_FIXTURE_H
#define TESTS_LIBCCL_OFI_FIXTURE_H

#include <semaphore.h>

#include "libccl/ofi/strict.h"
#include "ofi/endpoint.h"
#include "support/suite.h"

enum {
    FIXTURE_RANKS = 3
};

struct fixture {
    struct endpoint *ranks[FIXTURE_RANKS];
    sem_t woken;
};

/* Why there is no libfabric 2.x, or NULL. */
const char *fixture_lacks_version_2(void);
void fixture_use_version_2(void);
struct strict *fixture_use_strict(const char *tag_format);

/* The system's best provider on TCP. */
const char *fixture_tcp(void);

struct endpoint *fixture_open_one(struct fixture *fixture, const char *provider, int rank,
                                  struct endpoint_address *own);
void fixture_open(struct fixture *fixture, const char *provider);
void fixture_close(struct fixture *fixture);

/* With room for `bytes`, filled from the tag for a send and with 0xff for a receive. */
struct transfer fixture_outgoing(int peer, uint64_t tag, size_t bytes);
struct transfer fixture_incoming(int peer, uint64_t tag, size_t bytes);

/* Polls this endpoint alone, and sleeps until it is woken. */
enum transfer_state fixture_await(struct fixture *fixture, int rank,
                                  const struct transfer *transfer);

/* Each waits for success, and frees the data; the second checks it. */
void fixture_sent(struct fixture *fixture, int rank, struct transfer *transfer);
void fixture_received(struct fixture *fixture, int rank, struct transfer *transfer, size_t bytes);

/* The same for a transfer that is to break, with this in the cause. */
void fixture_broken(struct fixture *fixture, int rank, struct transfer *transfer,
                    const char *cause);

#endif
