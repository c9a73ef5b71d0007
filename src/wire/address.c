#include "wire/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <string.h>

static bool is_v4(const struct address *address)
{
    return address->any.sa_family == AF_INET;
}

socklen_t address_bytes(const struct address *address)
{
    return is_v4(address) ? sizeof address->v4 : sizeof address->v6;
}

int address_port(const struct address *address)
{
    return ntohs(is_v4(address) ? address->v4.sin_port : address->v6.sin6_port);
}

void address_set_port(struct address *address, int port)
{
    *(is_v4(address) ? &address->v4.sin_port : &address->v6.sin6_port) = htons((uint16_t)port);
}

bool address_is_loopback(const struct address *address)
{
    return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                          : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

bool address_equal(const struct address *left, const struct address *right)
{
    if (is_v4(left) != is_v4(right))
        return false;
    return is_v4(left) ? left->v4.sin_addr.s_addr == right->v4.sin_addr.s_addr
                       : IN6_ARE_ADDR_EQUAL(&left->v6.sin6_addr, &right->v6.sin6_addr);
}

struct address_text address_format(const struct address *address)
{
    const void *number = is_v4(address) ? (void *)&address->v4.sin_addr : &address->v6.sin6_addr;
    struct address_text text = {""};

    inet_ntop(address->any.sa_family, number, text.text, sizeof text.text);
    return text;
}

/* Returns false for another family. */
static bool take(const struct sockaddr *raw, struct address *address)
{
    *address = (struct address){0};
    if (!raw || (raw->sa_family != AF_INET && raw->sa_family != AF_INET6))
        return false;
    memcpy(address, raw, raw->sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6);
    if (!is_v4(address) && IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr)) {
        struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = address->v6.sin6_port};

        memcpy(&v4.sin_addr, &address->v6.sin6_addr.s6_addr[12], sizeof v4.sin_addr);
        address->v4 = v4;
    }
    return true;
}

static void add(struct address_list *list, const struct address *address)
{
    for (int i = 0; i < list->count; i++)
        if (address_equal(&list->entries[i], address))
            return;
    if (list->count < ADDRESS_LIST_MAX)
        list->entries[list->count++] = *address;
}

static void add_local(struct address_list *list, const struct ifaddrs *entry, const char *interface,
                      int family, bool loopback)
{
    struct address address;

    for (; entry; entry = entry->ifa_next)
        if (take(entry->ifa_addr, &address) && address.any.sa_family == family &&
            entry->ifa_flags & IFF_UP && address_is_loopback(&address) == loopback &&
            (is_v4(&address) || !IN6_IS_ADDR_LINKLOCAL(&address.v6.sin6_addr)) &&
            (!interface || strcmp(interface, entry->ifa_name) == 0))
            add(list, &address);
}

int address_list_local(const char *interface, struct address_list *list, struct error *error)
{
    struct ifaddrs *entries;

    list->count = 0;
    if (getifaddrs(&entries) < 0)
        return error_errno(error, "cannot list the network interfaces");
    for (int loopback = 0; loopback <= 1 && list->count == 0; loopback++) {
        add_local(list, entries, interface, AF_INET, loopback);
        add_local(list, entries, interface, AF_INET6, loopback);
    }
    freeifaddrs(entries);
    if (list->count > 0)
        return 0;
    if (!interface)
        return error_set(error, "no network interface is up");
    return error_set(error, "the network interface %.64s %s", interface,
                     if_nametoindex(interface) ? "is down or has no address" : "does not exist");
}

int address_list_resolve(const char *name, struct address_list *list, struct error *error)
{
    struct addrinfo *entries;
    struct address address;
    int code = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &entries);

    list->count = 0;
    if (code != 0)
        return error_set(error, "cannot resolve %.256s: %s", name, gai_strerror(code));
    for (const struct addrinfo *entry = entries; entry; entry = entry->ai_next)
        if (take(entry->ai_addr, &address))
            add(list, &address);
    freeaddrinfo(entries);
    return 0;
}

struct address_list_text address_list_format(const struct address_list *list)
{
    struct address_list_text text = {""};
    char *end = text.text;

    for (int i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), address_format(&list->entries[i]).text);
    return text;
}

int address_list_parse(const char *text, struct address_list *list, struct error *error)
{
    list->count = 0;
    do {
        size_t length = strcspn(text, ",");
        struct address address = {0};
        char word[2 * INET6_ADDRSTRLEN];

        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (inet_pton(AF_INET, word, &address.v4.sin_addr) == 1)
            address.any.sa_family = AF_INET;
        else if (inet_pton(AF_INET6, word, &address.v6.sin6_addr) == 1)
            address.any.sa_family = AF_INET6;
        else
            return error_set(error, "'%s' is not an IP address", word);
        add(list, &address);
        text += length;
    } while (*text++);
    return 0;
}

int address_of_socket(int socket, struct address *address)
{
    struct address raw = {0};
    socklen_t bytes = sizeof raw;

    return getsockname(socket, &raw.any, &bytes) == 0 && take(&raw.any, address) ? 0 : -1;
}

int address_of_peer(int socket, struct address *address)
{
    struct address raw = {0};
    socklen_t bytes = sizeof raw;

    return getpeername(socket, &raw.any, &bytes) == 0 && take(&raw.any, address) ? 0 : -1;
}

int address_find_origin(int socket, struct address_origin *origin, struct error *error)
{
    struct address own;
    struct address address;
    struct ifaddrs *entries;

    if (address_of_socket(socket, &own) < 0 || getifaddrs(&entries) < 0)
        return error_errno(error, "cannot find the address of a connection");
    *origin = (struct address_origin){.address = address_format(&own)};
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next)
        if (take(entry->ifa_addr, &address) && address_equal(&address, &own))
            snprintf(origin->interface, sizeof origin->interface, "%s", entry->ifa_name);
    freeifaddrs(entries);
    return 0;
}
