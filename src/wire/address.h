/* IPv4 and IPv6 addresses with a port: those of this host, of a name, and of a connection. */
#ifndef WIRE_ADDRESS_H
#define WIRE_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "base/error.h"

enum {
    ADDRESS_LIST_MAX = 32
};

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* The ways to reach one host. What does not fit is left out. */
struct address_list {
    struct address entries[ADDRESS_LIST_MAX];
    int count;
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

struct address_list_text {
    char text[ADDRESS_LIST_MAX * INET6_ADDRSTRLEN];
};

/* Our end of a connection. */
struct address_origin {
    struct address_text address;
    char interface[IF_NAMESIZE]; /* empty if none has the address */
};

socklen_t address_bytes(const struct address *address);
int address_port(const struct address *address);
void address_set_port(struct address *address, int port);
bool address_is_loopback(const struct address *address);
bool address_equal(const struct address *left, const struct address *right); /* ports aside */

/* Without the port. */
struct address_text address_format(const struct address *address);

/* Of the interfaces that are up, or of the one named (NULL for all), IPv4 first. Loopback counts
 * only where there is nothing else, and link-local IPv6 never. The list is not empty. */
int address_list_local(const char *interface, struct address_list *list, struct error *error);

/* Of a name or a number. It may wait for a name server. */
int address_list_resolve(const char *name, struct address_list *list, struct error *error);

/* Numbers with commas between them, and no ports. */
struct address_list_text address_list_format(const struct address_list *list);
int address_list_parse(const char *text, struct address_list *list, struct error *error);

/* The two ends of a socket. IPv4 on an IPv6 socket comes back as IPv4. */
int address_of_socket(int socket, struct address *address);
int address_of_peer(int socket, struct address *address);

/* The address and interface by which a connection reached its peer. */
int address_find_origin(int socket, struct address_origin *origin, struct error *error);

#endif
