#include "bootstrap/wireup.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "bootstrap/host_id.h"
#include "bootstrap/rdv_client.h"
#include "driver/ofi/select.h"

/* A rank's entry in the first round. */
struct identity {
    uint64_t job_id;
    int64_t world_rank;
};

struct exchange {
    const struct comm_init *comm_init;
    struct rdv_client client;
    bool is_out_of_memory;

    /* Until the host map is made, hosts are numbered in their order of arrival. */
    struct buffer names; /* of struct host_name */
    int *hosts, *world_ranks;
    struct address_text address;

    struct host_map *host_map;
    struct provider_list *providers; /* by host */
    struct locator *locators;        /* borrowed */
};

static const struct error NO_MEMORY = {"bootstrap: out of memory"};

/* Replaces the hosts, of which there are `count`, by numbers in the order of their lowest ranks.
 * Returns the old number of each new one, for the caller to free. */
static int *renumber(int *hosts, int size, int count)
{
    int *old = calloc(2 * (size_t)count, sizeof *old);
    int seen = 0;

    for (int rank = 0; old && rank < size; rank++) {
        int *new_plus_one = &old[count + hosts[rank]];

        if (!*new_plus_one) {
            old[seen] = hosts[rank];
            *new_plus_one = ++seen;
        }
        hosts[rank] = *new_plus_one - 1;
    }
    return old;
}

struct host_map *wireup_select(const struct host_map *parent, const int *parent_ranks, int rank,
                               int size)
{
    int *hosts = calloc((size_t)size, sizeof *hosts);

    for (int each = 0; hosts && each < size; each++)
        hosts[each] = parent->members[parent_ranks[each]].host;

    int *old = hosts ? renumber(hosts, size, parent->host_count) : NULL;
    struct host_map *host_map = old ? host_map_create(rank, size, hosts) : NULL;
    if (host_map) {
        for (int host = 0; host < host_map->host_count; host++)
            memcpy(host_map->hosts[host].name, parent->hosts[old[host]].name,
                   sizeof host_map->hosts->name);
        for (int each = 0; each < size; each++)
            host_map->members[each].world_rank = parent->members[parent_ranks[each]].world_rank;
        host_map->route = parent->route;
    }
    free(hosts);
    free(old);
    return host_map;
}

static int open_transport(struct host_map *host_map, int rank, int size, struct locator *own,
                          struct error *error)
{
    const char *address = host_map->route.local_address.text;
    struct endpoint_options options = {
        host_map->route.provider, address, rank, size, host_map_wake, host_map};

    memset(own, 0, sizeof *own);
    host_map->detector =
        detector_open(address, size, host_map_wake, host_map, &own->detector, error);
    options.detector = host_map->detector;
    options.host_key = host_map->route.host_key;
    host_map->endpoint = host_map->detector ? endpoint_open(&options, &own->endpoint, error) : NULL;
    if (host_map->detector && !host_map->endpoint)
        return error_remedy(error, "`ccl-info --doctor` tests libfabric");
    return host_map->endpoint ? 0 : -1;
}

static int add_peers(struct host_map *host_map, const struct locator *locators, int size,
                     struct error *error)
{
    struct endpoint_address *addresses = calloc((size_t)size, sizeof *addresses);

    if (!addresses)
        return error_set(error, "%s", NO_MEMORY.text);
    for (int rank = 0; rank < size; rank++) {
        detector_add_peer(host_map->detector, rank, &locators[rank].detector);
        addresses[rank] = locators[rank].endpoint;
    }

    int status = endpoint_add_peers(host_map->endpoint, addresses, error);
    free(addresses);
    return status;
}

onecclResult_t wireup_connect(struct host_map *host_map, int rank, int size,
                              const struct bootstrap *bootstrap, struct error *error)
{
    struct locator own, *all = calloc((size_t)size, sizeof *all);
    struct error cause = NO_MEMORY;
    bool is_open = all && host_map && open_transport(host_map, rank, size, &own, &cause) == 0;
    onecclResult_t result =
        bootstrap->allgather(bootstrap->context, &own, is_open ? NULL : &cause, all);

    if (result)
        host_map_destroy(host_map);
    else if (is_open && add_peers(host_map, all, size, error) < 0)
        result = comm_init_abandon(host_map, bootstrap->log_rank, onecclSystemError, error);
    free(all);
    return result;
}

static bool is_entry(const struct exchange *exchange, const struct rdv_message *message)
{
    return message->type == RDV_ENTRY && message->size == exchange->comm_init->size;
}

/* An entry omits its trailing zeros. */
static void unpack(const struct rdv_message *entry, void *data, size_t bytes)
{
    memset(data, 0, bytes);
    memcpy(data, entry->data, MIN(bytes, entry->bytes));
}

static int host_count(const struct exchange *exchange)
{
    return (int)(exchange->names.bytes / sizeof(struct host_name));
}

static void on_identity(const struct rdv_message *message, void *context)
{
    struct exchange *exchange = context;
    size_t size = (size_t)exchange->comm_init->size;
    struct host_name name = {""};
    struct identity identity;

    if (message->type == RDV_HELLO) {
        rdv_message_text(message, name.text, sizeof name.text);
        exchange->hosts = exchange->hosts ?: calloc(size, sizeof(int));
        exchange->world_ranks = exchange->world_ranks ?: calloc(size, sizeof(int));
        exchange->is_out_of_memory |= !exchange->hosts || !exchange->world_ranks ||
                                      buffer_append(&exchange->names, &name, sizeof name) < 0;
    } else if (message->type == RDV_END) {
        rdv_message_text(message, exchange->address.text, sizeof exchange->address.text);
    } else if (is_entry(exchange, message) && !exchange->is_out_of_memory &&
               message->host < host_count(exchange)) {
        unpack(message, &identity, sizeof identity);
        exchange->hosts[message->rank] = message->host;
        exchange->world_ranks[message->rank] =
            identity.job_id == status_job_id() ? (int)identity.world_rank : -1;
    }
}

static int make_host_map(struct exchange *exchange)
{
    const struct comm_init *comm_init = exchange->comm_init;
    const struct host_name *names = (const struct host_name *)exchange->names.data;
    int *old = renumber(exchange->hosts, comm_init->size, host_count(exchange));
    struct host_map *host_map =
        old ? host_map_create(comm_init->rank, comm_init->size, exchange->hosts) : NULL;

    if (host_map) {
        for (int host = 0; host < host_map->host_count; host++)
            snprintf(host_map->hosts[host].name, sizeof host_map->hosts->name, "%s",
                     names[old[host]].text);
        for (int rank = 0; rank < comm_init->size; rank++)
            host_map->members[rank].world_rank = exchange->world_ranks[rank];
        host_map->route.local_address =
            *exchange->address.text ? exchange->address : (struct address_text){"127.0.0.1"};
        host_map->route.host_key = host_key(comm_init->host_tag);
        exchange->host_map = host_map;
        exchange->providers = calloc((size_t)host_map->host_count, sizeof *exchange->providers);
    }
    free(old);
    return exchange->providers ? 0 : -1;
}

static void on_providers(const struct rdv_message *message, void *context)
{
    struct exchange *exchange = context;

    if (is_entry(exchange, message) && exchange->host_map->members[message->rank].local_rank == 0)
        unpack(message, exchange->providers[exchange->host_map->members[message->rank].host].text,
               sizeof exchange->providers->text - 1);
}

/* Every rank loads libfabric at once, but only each host's leader sends its list. */
static onecclResult_t choose_provider(struct exchange *exchange)
{
    struct host_map *host_map = exchange->host_map;
    bool is_leader = host_map->members[exchange->comm_init->rank].local_rank == 0;
    struct provider_list own = {""};
    struct error error = NO_MEMORY;

    provider_probe(&own);
    if (rdv_client_round(&exchange->client, &own,
                         is_leader ? strnlen(own.text, sizeof own.text) : 0, on_providers,
                         exchange))
        return exchange->client.result;

    const char **names = (const char **)calloc((size_t)host_map->host_count, sizeof *names);
    for (int host = 0; names && host < host_map->host_count; host++)
        names[host] = host_map->hosts[host].name;

    bool is_chosen = names && provider_choose(exchange->providers, names, host_map->host_count,
                                              host_map->route.provider, &error) == 0;
    host_map->route.uses_sockets = is_chosen && fabric_uses_sockets(host_map->route.provider);
    free((void *)names);
    return is_chosen ? onecclSuccess
                     : rdv_client_fail(&exchange->client, onecclSystemError, &error);
}

static void on_locator(const struct rdv_message *message, void *context)
{
    struct exchange *exchange = context;

    if (is_entry(exchange, message))
        unpack(message, &exchange->locators[message->rank], sizeof *exchange->locators);
}

static onecclResult_t allgather(void *context, const struct locator *own,
                                const struct error *failure, struct locator *all)
{
    struct exchange *exchange = context;

    if (failure)
        return rdv_client_fail(&exchange->client, onecclSystemError, failure);
    exchange->locators = all;
    return rdv_client_round(&exchange->client, own,
                            offsetof(struct locator, endpoint.data) + own->endpoint.bytes,
                            on_locator, exchange);
}

/* The first two rounds. There is no host map after a success if all ranks are on this host. */
static onecclResult_t gather(struct exchange *exchange)
{
    struct identity identity = {status_job_id(), status_world_rank()};
    struct rdv_client *client = &exchange->client;

    if (rdv_client_round(client, &identity, sizeof identity, on_identity, exchange) ||
        (host_count(exchange) == 0 && !exchange->is_out_of_memory))
        return client->result;
    if (exchange->is_out_of_memory || make_host_map(exchange) < 0)
        return rdv_client_fail(client, onecclAllocFailureCPU, &NO_MEMORY);
    return choose_provider(exchange);
}

onecclResult_t wireup_rendezvous(const struct comm_init *comm_init,
                                 const struct comm_settings *settings, struct host_map **host_map,
                                 struct error *error)
{
    struct exchange exchange = {comm_init};
    onecclResult_t result = rdv_client_open(&exchange.client, comm_init, settings);

    result = result ?: gather(&exchange);
    if (result)
        host_map_destroy(exchange.host_map);
    else if (exchange.host_map)
        result = wireup_connect(exchange.host_map, comm_init->rank, comm_init->size,
                                &(struct bootstrap){allgather, &exchange, comm_init->rank}, error);
    if (exchange.client.result)
        *error = exchange.client.error;
    rdv_client_close(&exchange.client);
    *host_map = result ? NULL : exchange.host_map;
    buffer_free(&exchange.names);
    free(exchange.hosts);
    free(exchange.world_ranks);
    free(exchange.providers);
    return result;
}

onecclResult_t wireup_fail(const struct comm_init *comm_init, onecclResult_t result,
                           struct error *error)
{
    static const struct comm_settings no_timeout = {0};
    struct rdv_client client;

    rdv_client_open(&client, comm_init, &no_timeout);
    result = rdv_client_fail(&client, result, error);
    *error = client.error;
    rdv_client_close(&client);
    return result;
}
