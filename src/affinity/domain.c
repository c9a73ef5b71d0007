#include "affinity/domain.h"

#include <stdlib.h>
#include <string.h>

static int compare_numbers(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;

    return (a > b) - (a < b);
}

int domain_make(const int *os_cpus, int cpu_count, struct numlist *domain, struct error *error)
{
    size_t count = (size_t)cpu_count;
    int *values = calloc(count, sizeof *values);

    if (!values)
        return error_no_memory(error);
    memcpy(values, os_cpus, count * sizeof *values);
    qsort(values, count, sizeof *values, compare_numbers);
    *domain = (struct numlist){values, count};
    return 0;
}

bool domain_starts_core(const struct machine *machine, const struct numlist *domain,
                        size_t position)
{
    int os_cpu = domain->values[position];

    /* A part of a core may lack the core's first thread, but then it is all of the domain. */
    return position == 0 || os_cpu == machine->os_cpus[machine_core_of(machine, os_cpu)->first_cpu];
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
    int *values = calloc(domain->count, sizeof *values);

    if (!values)
        return error_no_memory(error);
    for (size_t i = 0; i < domain->count; i++)
        values[i] = machine->nodes[machine_core_of(machine, domain->values[i])->node_index].os_node;
    qsort(values, domain->count, sizeof *values, compare_numbers);

    size_t count = 0;
    for (size_t i = 0; i < domain->count; i++) {
        if (values[i] >= 0 && (count == 0 || values[i] != values[count - 1]))
            values[count++] = values[i];
    }
    *os_nodes = (struct numlist){values, count};
    return 0;
}
