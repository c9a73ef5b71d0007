#include "runtime/pmi/name_service.h"

#include <stdlib.h>
#include <string.h>

/* A request that is kept: a published name, or a lookup that waits. */
struct name_entry {
    struct name_entry *next;
    struct name_request request;
    char text[]; /* the key with its null, then the value */
};

static size_t cost(const struct name_request *request)
{
    return sizeof(struct name_entry) + strlen(request->key) + 1 + request->bytes;
}

static bool append(struct name_service *service, struct name_entry **slot,
                   const struct name_request *request)
{
    size_t bytes = cost(request);
    struct name_entry *entry =
        service->bytes + bytes > NAME_SERVICE_LIMIT_BYTES ? NULL : malloc(bytes);

    if (!entry)
        return false;
    *entry = (struct name_entry){.request = *request};

    char *value = stpcpy(entry->text, request->key) + 1;
    if (request->bytes > 0)
        memcpy(value, request->value, request->bytes);
    entry->request.key = entry->text;
    entry->request.value = value;
    while (*slot)
        slot = &(*slot)->next;
    *slot = entry;
    service->bytes += bytes;
    return true;
}

static void drop(struct name_service *service, struct name_entry **slot)
{
    struct name_entry *entry = *slot;

    *slot = entry->next;
    service->bytes -= cost(&entry->request);
    free(entry);
}

/* The slot of the oldest entry with that key, or the empty one at the end. */
static struct name_entry **find(struct name_entry **slot, const char *key)
{
    while (*slot && strcmp((*slot)->request.key, key) != 0)
        slot = &(*slot)->next;
    return slot;
}

static void reply(const struct name_service *service, const struct name_request *request,
                  enum name_result result)
{
    service->reply(service->context, &(struct name_reply){request->operation, request->world_rank,
                                                          request->id, result});
}

static void read_name(struct name_service *service, const struct name_request *lookup,
                      struct name_entry **slot)
{
    const struct name_request *name = &(*slot)->request;

    service->reply(service->context,
                   &(struct name_reply){NAME_LOOKUP, lookup->world_rank, lookup->id, NAME_SUCCESS,
                                        name->world_rank, name->value, name->bytes});
    if (name->persistence == NAME_UNTIL_READ)
        drop(service, slot);
}

static void publish(struct name_service *service, const struct name_request *request)
{
    const struct name_entry *old = *find(&service->names, request->key);
    struct name_entry **lookup, **name;

    /* Open MPI publishes under one key for every MPI_Comm_connect() to a port. */
    if (old &&
        (old->request.persistence != NAME_UNTIL_READ || request->persistence != NAME_UNTIL_READ)) {
        reply(service, request, NAME_DUPLICATE);
        return;
    }
    reply(service, request,
          append(service, &service->names, request) ? NAME_SUCCESS : NAME_NO_MEMORY);
    while (*(lookup = find(&service->lookups, request->key)) &&
           *(name = find(&service->names, request->key))) {
        read_name(service, &(*lookup)->request, name);
        drop(service, lookup);
    }
}

static void look_up(struct name_service *service, const struct name_request *request)
{
    struct name_entry **name = find(&service->names, request->key);

    if (*name)
        read_name(service, request, name);
    else if (!request->waits)
        reply(service, request, NAME_NOT_FOUND);
    else if (!append(service, &service->lookups, request))
        reply(service, request, NAME_NO_MEMORY);
}

static bool is_unpublished_by(const struct name_request *name, const struct name_request *request)
{
    return (request->operation == NAME_UNPUBLISH_ANY || name->world_rank == request->world_rank) &&
           (request->operation == NAME_UNPUBLISH_ALL || strcmp(name->key, request->key) == 0);
}

static void unpublish(struct name_service *service, const struct name_request *request)
{
    bool succeeds = request->operation == NAME_UNPUBLISH_ALL;

    for (struct name_entry **slot = &service->names; *slot;) {
        if (is_unpublished_by(&(*slot)->request, request)) {
            drop(service, slot);
            succeeds = true;
        } else {
            slot = &(*slot)->next;
        }
    }
    reply(service, request, succeeds ? NAME_SUCCESS : NAME_NOT_FOUND);
}

static void cancel(struct name_service *service, const struct name_request *request)
{
    for (struct name_entry **slot = &service->lookups; *slot; slot = &(*slot)->next) {
        const struct name_request *lookup = &(*slot)->request;

        if (lookup->world_rank == request->world_rank && lookup->id == request->id) {
            reply(service, lookup, NAME_TIMED_OUT);
            drop(service, slot);
            return;
        }
    }
}

void name_service_serve(struct name_service *service, const struct name_request *request)
{
    static void (*const operations[])(struct name_service *, const struct name_request *) = {
        [NAME_PUBLISH] = publish,         [NAME_LOOKUP] = look_up,
        [NAME_UNPUBLISH_ANY] = unpublish, [NAME_UNPUBLISH_ALL] = unpublish,
        [NAME_UNPUBLISH] = unpublish,     [NAME_CANCEL] = cancel,
    };

    operations[request->operation](service, request);
}

void name_service_rank_exited(struct name_service *service, int world_rank)
{
    for (struct name_entry **slot = &service->names; *slot;) {
        const struct name_request *name = &(*slot)->request;

        if (name->world_rank == world_rank && name->persistence == NAME_UNTIL_EXIT)
            drop(service, slot);
        else
            slot = &(*slot)->next;
    }
    /* One that stayed would take a value that can be read once. The reply frees the agent's copy.
     */
    for (struct name_entry **slot = &service->lookups; *slot;) {
        if ((*slot)->request.world_rank == world_rank) {
            reply(service, &(*slot)->request, NAME_NOT_FOUND);
            drop(service, slot);
        } else {
            slot = &(*slot)->next;
        }
    }
}

void name_service_free(struct name_service *service)
{
    while (service->names)
        drop(service, &service->names);
    while (service->lookups)
        drop(service, &service->lookups);
}
