/* The state, link layer and speed of a fast NIC, and the rule by which cclrun and libccl prefer one
 * to another. They come from sysfs, since libfabric 1.17 reports a speed of 0 for HDR and faster.
 */
#ifndef DRIVER_NIC_LINK_H
#define DRIVER_NIC_LINK_H

#include <stdbool.h>
#include <stdint.h>

enum {
    NIC_PORT_ACTIVE = 4,      /* a port's state, in sysfs and in hwloc's records */
    NIC_LIST_NAME_BYTES = 80, /* more than any NIC's name, so a truncated one matches none */
};

/* From the worst to the best, as their providers are ranked. */
enum link_layer {
    LINK_LAYER_UNKNOWN,
    LINK_LAYER_ETHERNET,
    LINK_LAYER_INFINIBAND, /* and Omni-Path, which the kernel does not tell from it */
    LINK_LAYER_EFA,
    LINK_LAYER_SLINGSHOT,
};

/* A zeroed one is of a NIC about which nothing is known, and which may be used. */
struct nic_link {
    bool is_inactive;
    enum link_layer layer;
    uint64_t bits_per_second; /* 0 if unknown */
};

/* `name` is as in /sys/class/infiniband or /sys/class/cxi. It honours HWLOC_FSROOT. */
struct nic_link nic_link_read(const char *name);

/* Positive if `link` is the better: by being active, then by its layer, then by its speed. */
int nic_link_compare(struct nic_link link, struct nic_link other);

struct nic_link_text {
    char text[48];
};

/* "Ethernet, 25 Gb/s" or "not active". */
struct nic_link_text nic_link_describe(struct nic_link link);

/* Takes the first name off a list with commas, as in CCL_NICS. NULL is the empty list. */
bool nic_list_next(const char **list, char name[NIC_LIST_NAME_BYTES]);

bool nic_list_has(const char *list, const char *name);

#endif
