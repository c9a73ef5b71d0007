#include "ofi/ep_address.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "driver/ofi/select.h"
#include "ofi/packet.h"

enum {
    MAX_FRAGMENT_BYTES = 64 << 20,
    MAX_SLOW_FRAGMENT_BYTES = 256 << 10,
    MAX_TAG_BITS = 63, /* tcp uses the last one itself, whatever it claims */
    MIN_TAG_BITS = 16,
    NAME_BYTES = sizeof((struct endpoint_address){0}.data) - sizeof(struct ep_address),
};

/* The completion of a fragment may be the only sign that the fabric works (ofi/probe.h), and the
 * slow providers on sockets do not show their sockets. */
static size_t choose_fragment_bytes(const struct fi_info *info)
{
    const char *provider = info->fabric_attr->prov_name;
    bool is_slow = fabric_uses_sockets(provider) && fabric_grade(provider) == FABRIC_ON_REQUEST;

    return MIN(info->ep_attr->max_msg_size,
               (size_t)(is_slow ? MAX_SLOW_FRAGMENT_BYTES : MAX_FRAGMENT_BYTES));
}

int ep_address_make(struct ofi_resources *resources, struct ep_address *header,
                    struct endpoint_address *own, struct error *error)
{
    _Alignas(8) char name[NAME_BYTES];
    size_t name_bytes = sizeof name;

    if (ofi_resources_name(resources, name, &name_bytes, error) < 0)
        return -1;
    header->fragment_bytes = (uint32_t)choose_fragment_bytes(resources->info);
    header->format = (uint16_t)resources->info->addr_format;
    header->tag_bits = (uint8_t)MIN(ofi_resources_tag_bits(resources), MAX_TAG_BITS);
    snprintf(header->nic, sizeof header->nic, "%s", resources->info->domain_attr->name ?: "?");
    *own = (struct endpoint_address){.bytes = (uint32_t)(sizeof *header + name_bytes)};
    memcpy(own->data, header, sizeof *header);
    memcpy(own->data + sizeof *header, name, name_bytes);
    return 0;
}

/* FNV-1a. */
static uint64_t hash_name(const struct endpoint_address *name)
{
    uint64_t hash = 0xcbf29ce484222325U;

    for (uint32_t i = 0; i < name->bytes; i++)
        hash = (hash ^ (uint8_t)name->data[i]) * 0x100000001b3U;
    return hash;
}

static struct route *add_route(struct queue *queue, const struct ep_address *header,
                               const struct endpoint_address *name, struct error *error)
{
    _Alignas(8) char aligned[NAME_BYTES + 1] = "";
    struct route *route = calloc(1, sizeof *route);

    if (!route) {
        error_format(error, "out of memory");
        return NULL;
    }
    memcpy(aligned, name->data, name->bytes);
    if (ofi_resources_insert(queue->resources, aligned, &route->address, error) < 0) {
        free(route);
        return NULL;
    }
    route->name = *name;
    TAILQ_INIT(&route->refused);
    snprintf(route->nic, sizeof route->nic, "%.*s", NIC_NAME_BYTES - 1, header->nic);
    if (header->format == FI_SOCKADDR || header->format == FI_SOCKADDR_IN ||
        header->format == FI_SOCKADDR_IN6)
        memcpy(&route->ip, aligned, sizeof route->ip);
    match_put(&queue->routes, &route->match, 0, hash_name(name));
    return route;
}

struct route *ep_address_read(struct queue *queue, const struct endpoint_address *address,
                              struct ep_address *header, struct error *error)
{
    memcpy(header, address->data, sizeof *header);
    if (address->bytes <= sizeof *header || address->bytes > sizeof address->data ||
        header->fragment_bytes < PACKET_MAX_BYTES || header->tag_bits < MIN_TAG_BITS) {
        error_format(error, "it is malformed");
        return NULL;
    }
    if (header->format != queue->resources->info->addr_format) {
        error_format(error, "it is of another family than that of %s, as IPv6 is to IPv4",
                     queue->resources->description);
        return NULL;
    }

    struct endpoint_address name = {.bytes = address->bytes - (uint32_t)sizeof *header};
    memcpy(name.data, address->data + sizeof *header, name.bytes);

    struct route *route = (struct route *)match_find(&queue->routes, 0, hash_name(&name));
    return route && memcmp(&route->name, &name, sizeof name) == 0
               ? route
               : add_route(queue, header, &name, error);
}
