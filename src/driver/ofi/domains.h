/* Discovery with fi_getinfo(): the providers and domains of this host that have what libccl needs.
 */
#ifndef DRIVER_OFI_DOMAINS_H
#define DRIVER_OFI_DOMAINS_H

#include <sched.h>
#include <stddef.h>

#include "driver/nic_link.h"
#include "driver/ofi/loader.h"

enum {
    FABRIC_LEAST_MESSAGE = 64 << 10 /* the smallest max_msg_size that will do */
};

struct fabric_domain {
    const char *provider;     /* "verbs;ofi_rxm" */
    const char *name;         /* "mlx5_0", "eth0" */
    char address[48];         /* numeric, if it is an IP address; else empty */
    uint64_t bits_per_second; /* 0 if unknown */
    int numa_node;            /* -1 if unknown */
    cpu_set_t near_cpus;      /* empty if unknown */
    struct nic_link link;     /* zeroed for a network interface */
    struct fi_info *info;
};

struct fabric_list {
    const struct fabric *fabric;
    struct fabric_domain *domains; /* the best provider's first */
    size_t count;                  /* at least 1 */
};

/* Made once, and kept for the life of the process. libfabric leaves out what FI_PROVIDER does not
 * name; if nothing is left, the error names the providers that there are. */
const struct fabric_list *fabric_list(struct error *error);

#endif
