/* ROCm's numbering of AMD GPUs. It follows the nodes of KFD, the kernel's compute driver, and not
 * PCI addresses. A partitioned card has a node for each partition, and an integrated GPU has one.
 */
#ifndef AFFINITY_HARDWARE_KFD_ORDER_H
#define AFFINITY_HARDWARE_KFD_ORDER_H

#include "affinity/hardware/devices.h"

/* Replaces each AMD card, once all have been added, by a GPU for each of its nodes on this host,
 * and appends the integrated GPUs. Without nodes it changes nothing. False without memory; the
 * devices can then only be freed. */
bool kfd_order_apply(struct devices *devices);

#endif
