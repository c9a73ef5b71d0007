/* Ranks libfabric's providers, and picks one of a provider's domains. */
#ifndef DRIVER_OFI_SELECT_H
#define DRIVER_OFI_SELECT_H

#include <stdbool.h>

#include "driver/ofi/domains.h"

enum fabric_grade {
    FABRIC_FAST,       /* it drives a NIC of its own */
    FABRIC_PLAIN,      /* TCP */
    FABRIC_ON_REQUEST, /* slow or unknown: only if FI_PROVIDER names it */
    FABRIC_LOCAL,      /* it cannot reach another host */
};

enum fabric_grade fabric_grade(const char *provider);

/* Lower is better. */
int fabric_priority(const char *provider);

/* Whether they can talk to each other: 1.17's "net" was later renamed "tcp". */
bool fabric_is_same(const char *provider, const char *other);

/* Whether it may be chosen, given its grade and FI_PROVIDER. */
bool fabric_is_eligible(const char *provider);

struct nic_name {
    char text[NIC_LIST_NAME_BYTES];
};

/* "mlx5_0" for the domains "mlx5_0" and "mlx5_0-xrc". */
struct nic_name fabric_nic_of(const struct fabric_domain *domain);

struct fabric_request {
    const char *provider;
    const char *interface; /* for a provider on sockets, before `address`; or NULL */
    const char *address;   /* numeric; or NULL */
    const char *nic;       /* for any other, before the links and `cpus`; or NULL */
    const char *nic_list;  /* the only NICs that may be used, whatever their links; or NULL */
    cpu_set_t cpus;
    int turn; /* selects round-robin among equally near domains */
};

/* From the provider's FI_*_IFACE, CCLRUN_NIC, CCL_NICS and the caller's CPU mask. */
struct fabric_request fabric_request(const char *provider, const char *address, int turn);

/* Whether it runs on the kernel's sockets, and so can be bound to any local address and port. */
bool fabric_uses_sockets(const char *provider);

/* Pure. */
const struct fabric_domain *fabric_choose(const struct fabric_list *list,
                                          const struct fabric_request *request,
                                          struct error *error);

#endif
