/* The job's name service, behind MPI_Publish_name(), MPI_Lookup_name() and MPI_Comm_connect(). The
 * front has the only one, and the agents forward their ranks' requests to it. It does no I/O, and
 * values are opaque to it.
 *
 * A service starts zeroed but for its callback, and owns copies of what it is given. */
#ifndef RUNTIME_PMI_NAME_SERVICE_H
#define RUNTIME_PMI_NAME_SERVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NAME_SERVICE_LIMIT_BYTES = 16 << 20 /* of the names and the lookups that wait */
};

enum name_operation {
    NAME_PUBLISH,
    NAME_LOOKUP,
    NAME_UNPUBLISH_ANY, /* the key, whoever has published it, as PMI-1 does under Hydra */
    NAME_UNPUBLISH_ALL, /* all that the requester has published; the key is not used */
    NAME_UNPUBLISH,     /* the requester's own values of the key, as PMIx specifies */
    NAME_CANCEL,        /* fails the lookup of the same rank and id, if it still waits */
};

enum name_persistence {
    NAME_UNTIL_UNPUBLISHED,
    NAME_UNTIL_EXIT, /* of its publisher */
    NAME_UNTIL_READ, /* a key may have several of these, which are read oldest first */
};

enum name_result {
    NAME_SUCCESS,
    NAME_NOT_FOUND,
    NAME_DUPLICATE,
    NAME_TIMED_OUT,
    NAME_NO_MEMORY,
};

struct name_request {
    int operation;
    int world_rank;
    uint64_t id; /* the requester's; the reply has it too */
    const char *key;
    const char *value;
    size_t bytes;
    int persistence;
    bool waits; /* a lookup, until the key is published */
};

struct name_reply {
    int operation;
    int world_rank;
    uint64_t id;
    int result;
    int publisher; /* these three are of a lookup that has succeeded */
    const char *value;
    size_t bytes;
};

struct name_service {
    void (*reply)(void *context, const struct name_reply *reply);
    void *context;
    struct name_entry *names, *lookups; /* the oldest first */
    size_t bytes;
};

/* Each request but NAME_CANCEL gets one reply: during this call, unless it waits. */
void name_service_serve(struct name_service *service, const struct name_request *request);

/* Drops the rank's NAME_UNTIL_EXIT names, and fails its lookups that wait. */
void name_service_rank_exited(struct name_service *service, int world_rank);

void name_service_free(struct name_service *service);

#endif
