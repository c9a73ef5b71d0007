/* Discovery of a host's GPUs and fast NICs, as plain data that a test can also fill in.
 *
 * A `struct devices` owns its two arrays, from malloc(), and each bitmap in them. It does not
 * point into the topology. A zeroed one has no devices. */
#ifndef AFFINITY_HARDWARE_DEVICES_H
#define AFFINITY_HARDWARE_DEVICES_H

#include "affinity/hardware/topology.h"
#include "driver/gpu/runtimes.h"
#include "driver/nic_link.h"

enum {
    PCI_ADDRESS_BYTES = 20,
    PCI_PATH_LIMIT = 16,
    GPU_UUID_BYTES = 48,
    NIC_NAME_BYTES = 64,
};

extern const struct gpu_vendor_info {
    const char *name;
    const char *kernel_modules;
    const char *node_prefix;  /* of a card's device node, which ends in a number */
    const char *control_node; /* that all cards need too, or NULL */
    const char *visibility_variables;
    const char *docker_option; /* that gives a container the GPUs */
} GPU_VENDORS[GPU_VENDOR_COUNT];

/* The bridges above a device, from its host bridge down, each as a number that no other bridge
 * has. The longer the start that two paths have in common, the nearer their devices are. */
struct pci_path {
    int bridges[PCI_PATH_LIMIT];
    int count;
};

/* A card, one tile of an Intel card that has several, or one partition of an AMD card. */
struct gpu {
    char pci[PCI_ADDRESS_BYTES]; /* "0000:3b:00.0"; the parts of a card have the same */
    enum gpu_vendor vendor;
    int model;           /* its PCI device id */
    hwloc_bitmap_t cpus; /* those near it, allowed or not; all, where the machine does not say */
    struct pci_path path;

    /* Its number among its vendor's GPUs, as a program sees it under the user's variables; -1 if
     * they hide it or the user may not open it. */
    int visible_index;

    /* How the vendor's variables name it. */
    int card_index;            /* among the cards or partitions that the user may open, or -1 */
    int tile;                  /* within the card */
    int tile_count;            /* of the card; 0 where it is not made of tiles */
    char uuid[GPU_UUID_BYTES]; /* "GPU-...", or empty where it is not known */
    bool has_kfd_node;         /* scratch for kfd_order_apply() */
    int list_position;         /* scratch for visibility_apply() */
};

struct nic {
    char name[NIC_NAME_BYTES]; /* "mlx5_0", "cxi0" */
    hwloc_bitmap_t cpus;       /* as a GPU's */
    struct pci_path path;
    struct nic_link link;
};

struct devices {
    struct gpu *gpus; /* in PCI order, hidden ones too */
    int gpu_count;
    struct nic *nics; /* in PCI order, then those that are not on PCI */
    int nic_count;
    bool has_cuda_order; /* NVIDIA's card indices are the driver's, and not in PCI order */

    /* Integrated GPUs get no ranks, but their runtimes number them. */
    int integrated_amd_count; /* these follow in `gpus`, past `gpu_count`, and have no `cpus` */
    bool has_integrated_intel;
};

/* `environment` holds the user's "NAME=VALUE" entries and ends with NULL; NULL is an empty one.
 * After a failure there is nothing to free. */
int devices_find(const struct topology *topology, const char *const *environment,
                 struct devices *devices, struct error *error);

/* Appends a card, or each of its tiles, and sets `card_index`. `device` gives the nearby CPUs, and
 * may be NULL. False without memory. */
bool devices_add_card(struct devices *devices, struct gpu card, bool is_accessible,
                      const struct hwloc_obj *device);

/* NULL if there is none of that name. */
const struct nic *devices_find_nic(const struct devices *devices, const char *name);

/* False for all but a discrete GPU. */
bool devices_identify_gpu(const struct hwloc_pcidev_attr_s *pci, enum gpu_vendor *vendor);

/* Also takes devices that are zeroed, and leaves them zeroed. */
void devices_free(struct devices *devices);

#endif
