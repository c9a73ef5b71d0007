/* NIC affinity: each rank gets the closest eligible NIC, and of equally close ones the least
 * loaded. Eligible are those that the user lists, or else the active ones of the best link layer
 * and speed.
 *
 * Locality to the GPU counts first, because its data goes straight to the NIC: shared PCI
 * bridges, then shared CPUs. Then comes locality to the domain: the NUMA node, then the package. */
#ifndef AFFINITY_NICS_H
#define AFFINITY_NICS_H

#include "affinity/hardware/devices.h"
#include "affinity/hardware/machine.h"
#include "affinity/plan/plan.h"
#include "affinity/plan/request.h"

/* The ranks have their GPUs and domains. */
int nics_assign(const struct machine *machine, const struct placement_request *request,
                struct plan *plan, struct error *error);

#endif
