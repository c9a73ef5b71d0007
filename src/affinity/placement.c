#include "affinity/placement.h"

#include <stdlib.h>

#include "affinity/domains/domain.h"
#include "affinity/domains/domains_mapped.h"
#include "affinity/nics.h"
#include "affinity/plan/rank_sets.h"
#include "affinity/plan_notes.h"
#include "affinity/rank_domains.h"
#include "affinity/rank_memory.h"
#include "affinity/workers.h"
#include "base/array.h"
#include "base/limits.h"
#include "base/plural.h"

/* Launch scripts often pair --cpus-per-rank with --bind-to core, to mean whole cores. */
static int check_size(const struct placement_request *request, struct error *error)
{
    static const char *const CONFLICTS[BINDING_COUNT] = {
        [BIND_L3] = "l3",
        [BIND_NUMA] = "numa",
        [BIND_PACKAGE] = "package",
        [BIND_NONE] = "none",
    };

    if (request->cores_per_rank < 0)
        return error_set(error, "--cpus-per-rank %d is not a number of cores",
                         request->cores_per_rank);
    if (request->cores_per_rank > 0 && !request->mapping && CONFLICTS[request->binding])
        return error_set(error,
                         "--cpus-per-rank %d and --bind-to %s both say which CPUs a rank "
                         "gets\nleave one out, or use --bind-to auto, core or gpu",
                         request->cores_per_rank, CONFLICTS[request->binding]);
    return 0;
}

static int check_request(const struct placement_request *request, struct error *error)
{
    if (request->rank_count < 1 || request->rank_count > LIMIT_LOCAL_RANKS)
        return error_set(error, "%d ranks on one host is outside the limit of 1 to %d",
                         request->rank_count, LIMIT_LOCAL_RANKS);
    if (request->worker_count < 0 || request->worker_count > LIMIT_WORKERS)
        return error_set(error, "%d workers for one rank is outside the limit of 0 to %d",
                         request->worker_count, LIMIT_WORKERS);
    if (request->ranks_per_object && !request->mapping)
        return error_set(error, "--ranks-per-object needs --map-to, which names the object");
    if (request->mapping && request->binding == BIND_GPU)
        return error_set(error, "--map-to and --bind-to gpu both say where a rank runs\n"
                                "leave one out");
    return check_size(request, error);
}

/* Resolves the options that override or imply others. */
static struct placement_request simplify(struct placement_request request)
{
    if (request.binding != BIND_NONE && (request.rank_cpus || request.rank_slots)) {
        request.binding = BIND_AUTO;
        request.mapping = MAP_AUTO;
        request.ranks_per_object = request.cores_per_rank = 0;
    }
    if (request.binding == BIND_NONE && request.mapping)
        request.cores_per_rank = 0;
    if (request.binding == BIND_HWTHREAD && request.cores_per_rank && !request.ranks_per_object &&
        (!request.mapping || request.mapping == MAP_CORE))
        request.mapping = MAP_HWTHREAD;
    return request;
}

/* Every rank may run anywhere. Its nodes, workers and threads are left unset. */
static int leave_unbound(const struct machine *machine, struct plan *plan, struct error *error)
{
    int result = domain_make(machine->os_cpus, machine->cpu_count, &plan->ranks[0].cpus, error);

    for (int local_rank = 1; result == 0 && local_rank < plan->rank_count; local_rank++)
        result = domain_copy(&plan->ranks[0].cpus, &plan->ranks[local_rank].cpus, error);
    return result;
}

/* A share of the quota is rounded down: threads beyond it would only get the job throttled. */
static int count_threads(const struct machine *machine, double quota, struct plan *plan,
                         struct error *error)
{
    double share = quota > 0 ? MAX(quota / plan->rank_count, 1) : machine->core_count;
    int most = (int)MIN(share, machine->core_count);
    bool is_capped = false;

    for (struct rank_plan *rank = plan->ranks; rank < plan->ranks + plan->rank_count; rank++) {
        int core_count = domain_count_cores(machine, &rank->cpus);

        rank->thread_count = MIN(core_count, most);
        is_capped = is_capped || core_count > most;
    }
    if (!is_capped)
        return 0;
    return plan_note(plan, error, "a cgroup quota of %g CPU%s limits each rank to %d thread%s",
                     quota, quota == 1 ? "" : "s", most, plural(most));
}

static int fill_plan(const struct placement_inputs *inputs, struct plan *plan, struct error *error)
{
    const struct placement_request *request = inputs->request;
    const struct machine *machine = &inputs->machine;
    bool is_bound = request->binding != BIND_NONE;

    plan->ranks = calloc((size_t)request->rank_count, sizeof *plan->ranks);
    if (!plan->ranks)
        return error_no_memory(error);
    plan->rank_count = request->rank_count;
    for (int local_rank = 0; local_rank < plan->rank_count; local_rank++)
        plan->ranks[local_rank] =
            (struct rank_plan){.gpu = gpus_of_rank(&inputs->gpus, local_rank), .nic = -1};

    if (workers_take_listed(inputs->allowed, request, plan, error) < 0 ||
        (is_bound ? rank_domains_assign(inputs, plan, error)
                  : leave_unbound(machine, plan, error)) < 0 ||
        nics_assign(machine, request, plan, error) < 0 ||
        plan_notes_on_domains(machine, inputs->allowed, &inputs->gpus, request, plan, error) < 0 ||
        workers_place(machine, request, plan, error) < 0 ||
        rank_memory_place(inputs->hwloc, machine, request->mem_bind, plan, error) < 0 ||
        worker_memory_place(inputs->hwloc, machine, request, plan, error) < 0)
        return -1;
    if (is_bound && count_threads(machine, inputs->allowed->quota, plan, error) < 0)
        return -1;
    return plan_notes_on_cores(machine, plan, error);
}

int placement_plan(const struct topology *topology, const struct allowed *allowed,
                   const struct placement_request *request, struct plan *plan, struct error *error)
{
    struct placement_request simplified = simplify(*request);
    struct placement_inputs inputs = {topology->hwloc, allowed, &simplified};

    *plan = (struct plan){0};
    if (check_request(&simplified, error) < 0)
        return -1;
    int result =
        placement_inputs_build(&inputs, allowed->cpus, error) ?: fill_plan(&inputs, plan, error);
    if (result < 0)
        plan_free(plan);
    placement_inputs_free(&inputs);
    return result;
}

int placement_default_ranks(const struct topology *topology, const struct allowed *allowed,
                            const struct placement_request *request, struct error *error)
{
    struct placement_inputs inputs = {topology->hwloc, allowed, request};
    int count = placement_inputs_build(&inputs, allowed->cpus, error);

    if (count == 0 && request->mapping && request->ranks_per_object)
        count = domains_mapped_capacity(&inputs.machine, request, error);
    else if (count == 0 && request->rank_cpus)
        count = rank_sets_count(request->rank_cpus);
    else if (count == 0)
        count = inputs.gpus.visible_count ?: inputs.machine.node_count;
    placement_inputs_free(&inputs);
    return MIN(count, LIMIT_RANKS);
}
