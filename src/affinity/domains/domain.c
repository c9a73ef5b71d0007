#include "affinity/domains/domain.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

int domain_make(const int *os_cpus, int cpu_count, struct numlist *domain, struct error *error)
{
    size_t count = (size_t)cpu_count;
    int *values = calloc(count, sizeof *values);

    if (!values)
        return error_no_memory(error);
    memcpy(values, os_cpus, count * sizeof *values);
    qsort(values, count, sizeof *values, compare_ints);
    *domain = (struct numlist){values, count};
    return 0;
}

int domain_of_cores(const struct machine *machine, const int *cores, int core_count,
                    struct numlist *domain, struct error *error)
{
    size_t count = 0;

    for (int i = 0; i < core_count; i++)
        count += (size_t)machine->cores[cores[i]].cpu_count;
    int *values = calloc(MAX(count, 1), sizeof *values), *next = values;
    if (!values)
        return error_no_memory(error);
    for (int i = 0; i < core_count; i++) {
        const struct machine_core *core = &machine->cores[cores[i]];

        memcpy(next, &machine->os_cpus[core->first_cpu], (size_t)core->cpu_count * sizeof *next);
        next += core->cpu_count;
    }
    qsort(values, count, sizeof *values, compare_ints);
    *domain = (struct numlist){values, count};
    return 0;
}

int domain_copy(const struct numlist *original, struct numlist *domain, struct error *error)
{
    int *values = malloc(original->count * sizeof *values);

    if (!values)
        return error_no_memory(error);
    memcpy(values, original->values, original->count * sizeof *values);
    *domain = (struct numlist){values, original->count};
    return 0;
}

bool domain_has(const struct numlist *domain, int os_cpu)
{
    return bsearch(&os_cpu, domain->values, domain->count, sizeof os_cpu, compare_ints);
}

int domain_as_machine(hwloc_topology_t hwloc, const struct numlist *domain, struct machine *machine,
                      struct error *error)
{
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();
    int result = cpus ? 0 : -1;

    *machine = (struct machine){0};
    for (size_t i = 0; result == 0 && i < domain->count; i++)
        result = hwloc_bitmap_set(cpus, (unsigned)domain->values[i]);
    result = result == 0 ? machine_build(hwloc, cpus, machine, error) : error_no_memory(error);
    hwloc_bitmap_free(cpus);
    return result;
}

void domains_free(struct numlist *domains, size_t count)
{
    for (size_t i = 0; domains && i < count; i++)
        numlist_free(&domains[i]);
    free(domains);
}

hwloc_bitmap_t domain_node_indices(const struct machine *machine, const struct numlist *domain)
{
    hwloc_bitmap_t nodes = hwloc_bitmap_alloc();
    int previous = -1;

    for (size_t i = 0; nodes && i < domain->count; i++) {
        int node_index = machine_core_of(machine, domain->values[i])->node_index;

        if (node_index != previous && hwloc_bitmap_set(nodes, (unsigned)node_index) < 0) {
            hwloc_bitmap_free(nodes);
            return NULL;
        }
        previous = node_index;
    }
    return nodes;
}

bool domain_starts_core(const struct machine *machine, const struct numlist *domain,
                        size_t position)
{
    int os_cpu = domain->values[position];

    for (const int *sibling = &machine->os_cpus[machine_core_of(machine, os_cpu)->first_cpu];
         *sibling != os_cpu; sibling++)
        if (domain_has(domain, *sibling))
            return false;
    return true;
}

int domain_count_cores(const struct machine *machine, const struct numlist *domain)
{
    int core_count = 0;

    for (size_t i = 0; i < domain->count; i++)
        core_count += domain_starts_core(machine, domain, i);
    return core_count;
}

int domain_find_nodes(const struct machine *machine, const struct numlist *domain,
                      struct numlist *os_nodes, struct error *error)
{
    hwloc_bitmap_t nodes = domain_node_indices(machine, domain);
    int *values = nodes ? calloc((size_t)hwloc_bitmap_weight(nodes), sizeof *values) : NULL;
    size_t count = 0;

    if (values) {
        for (int i = hwloc_bitmap_first(nodes); i >= 0; i = hwloc_bitmap_next(nodes, i)) {
            if (machine->nodes[i].os_node >= 0)
                values[count++] = machine->nodes[i].os_node;
        }
        qsort(values, count, sizeof *values, compare_ints);
        *os_nodes = (struct numlist){values, count};
    }
    hwloc_bitmap_free(nodes);
    return values ? 0 : error_no_memory(error);
}
