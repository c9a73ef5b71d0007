#include "affinity/placement.h"

#include <stdlib.h>
#include <string.h>

#include "affinity/cut.h"
#include "affinity/domain.h"
#include "affinity/explain.h"
#include "affinity/machine.h"
#include "affinity/workers.h"
#include "base/array.h"
#include "base/limits.h"

static int check_request(const struct placement_request *request, struct error *error)
{
    if (request->rank_count < 1 || request->rank_count > LIMIT_LOCAL_RANKS)
        return error_set(error, "%d ranks on one host is outside the limit of 1 to %d",
                         request->rank_count, LIMIT_LOCAL_RANKS);
    if (request->worker_count < 0 || request->worker_count > LIMIT_WORKERS)
        return error_set(error, "%d workers for one rank is outside the limit of 0 to %d",
                         request->worker_count, LIMIT_WORKERS);
    return 0;
}

/* Moves each domain to its rank. Nothing sets ranks apart, so they take them in order. */
static void assign_domains(struct numlist *domains, struct plan *plan)
{
    for (int local_rank = 0; local_rank < plan->rank_count; local_rank++)
        plan->ranks[local_rank] =
            (struct rank_plan){.cpus = domains[local_rank], .gpu = -1, .nic = -1};
}

/* Makes the ranks, each with its domain as its `cpus`. */
static int place_ranks(const struct machine *machine, int rank_count, struct plan *plan,
                       struct error *error)
{
    struct numlist *domains = calloc((size_t)rank_count, sizeof *domains);
    int result;

    plan->ranks = calloc((size_t)rank_count, sizeof *plan->ranks);
    if (domains && plan->ranks) {
        plan->rank_count = rank_count;
        result = cut_domains(machine, rank_count, domains, error);
        assign_domains(domains, plan); /* after an error too, for plan_free() to find them */
    } else {
        result = error_no_memory(error);
    }
    free(domains);
    return result;
}

/* Every rank may run anywhere. Its nodes, workers and threads are left to itself. */
static int leave_unbound(const struct allowed *allowed, int rank_count, struct plan *plan,
                         struct error *error)
{
    char *cpus = NULL;
    int result = 0;

    plan->ranks = calloc((size_t)rank_count, sizeof *plan->ranks);
    plan->summary = strdup("not bound");
    if (!plan->ranks || !plan->summary || hwloc_bitmap_list_asprintf(&cpus, allowed->cpus) < 0)
        return error_no_memory(error);
    plan->rank_count = rank_count;
    for (int i = 0; result == 0 && i < rank_count; i++)
        result = numlist_parse(cpus, LIMIT_CPU_NUMBER, &plan->ranks[i].cpus, error);
    free(cpus);
    return result;
}

static int fill_plan(const struct machine *machine, const struct allowed *allowed,
                     const struct placement_request *request, struct plan *plan,
                     struct error *error)
{
    if (request->binding == BIND_NONE)
        return leave_unbound(allowed, request->rank_count, plan, error);
    if (place_ranks(machine, request->rank_count, plan, error) < 0)
        return -1;
    for (struct rank_plan *rank = plan->ranks; rank < plan->ranks + plan->rank_count; rank++) {
        if (domain_find_nodes(machine, &rank->cpus, &rank->numa_nodes, error) < 0)
            return -1;
    }
    if (explain_domains(machine, allowed, plan, error) < 0 ||
        workers_place(machine, allowed, request, plan, error) < 0)
        return -1;
    for (struct rank_plan *rank = plan->ranks; rank < plan->ranks + plan->rank_count; rank++)
        rank->thread_count = domain_count_cores(machine, &rank->cpus);
    return 0;
}

int placement_plan(const struct topology *topology, const struct allowed *allowed,
                   const struct placement_request *request, struct plan *plan, struct error *error)
{
    struct machine machine;

    *plan = (struct plan){0};
    if (check_request(request, error) < 0)
        return -1;
    int result = machine_build(topology->hwloc, allowed->cpus, &machine, error);
    if (result == 0)
        result = fill_plan(&machine, allowed, request, plan, error);
    if (result < 0)
        plan_free(plan);
    machine_free(&machine);
    return result;
}

int placement_default_ranks(const struct topology *topology, const struct allowed *allowed,
                            const struct placement_request *request, struct error *error)
{
    struct machine machine;
    int result = machine_build(topology->hwloc, allowed->cpus, &machine, error);

    if (result == 0)
        result = request->cores_per_rank
                     ? MAX(MIN(machine.node_count, machine.core_count / request->cores_per_rank), 1)
                     : machine.node_count;
    machine_free(&machine);
    return result;
}
