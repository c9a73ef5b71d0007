#include "affinity/nics.h"

#include <stdlib.h>

#include "affinity/domains/domain.h"

/* Each outweighs all that come before it. */
enum {
    IN_DOMAINS_PACKAGE = 1,
    IN_DOMAINS_NODE = 2,
    BY_GPUS_CPUS = 4,
    PER_SHARED_BRIDGE = 8,
};

struct candidate {
    hwloc_bitmap_t nodes, package_nodes; /* the machine's node indices */
    int rank_count;
    bool is_eligible;
};

static int check_list(const struct devices *devices, const char *list, struct error *error)
{
    for (char name[NIC_LIST_NAME_BYTES]; nic_list_next(&list, name);) {
        const struct nic *nic = devices_find_nic(devices, name);
        int active_count = 0;

        if (nic && !nic->link.is_inactive)
            continue;
        error_format(error, "--nic or CCL_NICS names '%s', %s\n", name,
                     nic ? "whose link is not active" : "but this host has no such NIC");
        for (int i = 0; i < devices->nic_count; i++)
            if (!devices->nics[i].link.is_inactive)
                error_append(error, "%s%s", active_count++ ? "," : "choose from ",
                             devices->nics[i].name);
        if (active_count == 0)
            error_append(error, "it has no active RDMA or Slingshot NIC");
        if (!nic)
            error_append(error, "; for a network interface, use --iface");
        return -1;
    }
    return 0;
}

static bool is_eligible(const struct devices *devices, const struct nic *nic, const char *list)
{
    if (list)
        return nic_list_has(list, nic->name);
    for (int i = 0; i < devices->nic_count; i++)
        if (nic_link_compare(devices->nics[i].link, nic->link) > 0)
            return false;
    return !nic->link.is_inactive;
}

static int note_ineligible(const struct devices *devices, const struct candidate *candidates,
                           struct plan *plan, struct error *error)
{
    struct error names = {""};

    for (int i = 0; i < devices->nic_count; i++)
        if (!candidates[i].is_eligible)
            error_append(&names, "%s%s (%s)", *names.text ? ", " : "", devices->nics[i].name,
                         nic_link_describe(devices->nics[i].link).text);
    return *names.text ? plan_note(plan, error, "no rank gets %s", names.text) : 0;
}

static int find_locality(const struct machine *machine, hwloc_const_bitmap_t cpus,
                         struct candidate *candidate)
{
    candidate->nodes = machine_nodes_near(machine, cpus);
    candidate->package_nodes = hwloc_bitmap_alloc();
    if (!candidate->nodes || !candidate->package_nodes)
        return -1;
    for (int near = hwloc_bitmap_first(candidate->nodes); near >= 0;
         near = hwloc_bitmap_next(candidate->nodes, near)) {
        for (int node = 0; node < machine->node_count; node++) {
            if (machine->nodes[node].package_index == machine->nodes[near].package_index &&
                hwloc_bitmap_set(candidate->package_nodes, (unsigned)node) < 0)
                return -1;
        }
    }
    return 0;
}

static int locality_to_gpu(const struct nic *nic, const struct gpu *gpu)
{
    int shared = 0;

    while (shared < nic->path.count && shared < gpu->path.count &&
           nic->path.bridges[shared] == gpu->path.bridges[shared])
        shared++;
    return shared * PER_SHARED_BRIDGE +
           hwloc_bitmap_intersects(nic->cpus, gpu->cpus) * BY_GPUS_CPUS;
}

/* -1 if none is eligible. */
static int choose(const struct devices *devices, const struct candidate *candidates, int gpu,
                  hwloc_const_bitmap_t nodes)
{
    int best = -1, best_locality = -1;

    for (int i = 0; i < devices->nic_count; i++) {
        if (!candidates[i].is_eligible)
            continue;

        int locality =
            hwloc_bitmap_intersects(candidates[i].nodes, nodes) * IN_DOMAINS_NODE +
            hwloc_bitmap_intersects(candidates[i].package_nodes, nodes) * IN_DOMAINS_PACKAGE;

        if (gpu >= 0)
            locality += locality_to_gpu(&devices->nics[i], &devices->gpus[gpu]);
        if (locality > best_locality ||
            (locality == best_locality && candidates[i].rank_count < candidates[best].rank_count)) {
            best = i;
            best_locality = locality;
        }
    }
    return best;
}

static int assign_to_ranks(const struct machine *machine, const struct devices *devices,
                           struct candidate *candidates, struct plan *plan)
{
    for (int i = 0; i < devices->nic_count; i++) {
        if (find_locality(machine, devices->nics[i].cpus, &candidates[i]) < 0)
            return -1;
    }
    for (struct rank_plan *rank = plan->ranks; rank < plan->ranks + plan->rank_count; rank++) {
        hwloc_bitmap_t nodes = domain_node_indices(machine, &rank->domain);

        if (!nodes)
            return -1;
        rank->nic = choose(devices, candidates, rank->gpu, nodes);
        if (rank->nic >= 0)
            candidates[rank->nic].rank_count++;
        hwloc_bitmap_free(nodes);
    }
    return 0;
}

int nics_assign(const struct machine *machine, const struct placement_request *request,
                struct plan *plan, struct error *error)
{
    static const struct devices NONE;
    const struct devices *devices = request->devices ?: &NONE;

    if (check_list(devices, request->nic_list, error) < 0)
        return -1;
    if (devices->nic_count == 0)
        return 0;
    struct candidate *candidates = calloc((size_t)devices->nic_count, sizeof *candidates);
    if (!candidates)
        return error_no_memory(error);
    for (int i = 0; i < devices->nic_count; i++)
        candidates[i].is_eligible = is_eligible(devices, &devices->nics[i], request->nic_list);

    int result =
        assign_to_ranks(machine, devices, candidates, plan) < 0 ? error_no_memory(error) : 0;
    if (result == 0 && !request->nic_list)
        result = note_ineligible(devices, candidates, plan, error);
    for (int i = 0; i < devices->nic_count; i++) {
        hwloc_bitmap_free(candidates[i].nodes);
        hwloc_bitmap_free(candidates[i].package_nodes);
    }
    free(candidates);
    return result;
}
