/* CPU affinity and cache sizes of this rank, from sysfs. libccl does not load hwloc for this
 * little. */
#ifndef COLL_CORE_CPU_INFO_H
#define COLL_CORE_CPU_INFO_H

#include "shm/layout.h"

/* For the calling thread. */
void cpu_info_discover(struct cpu_info *cpu_info);

/* One more than the lowest CPU that is in both lists, if the whole mask is; else 0. They are the
 * CPUs of an L3 cache and of a NUMA node, or empty if not known. */
uint32_t cpu_info_find_domain(const struct cpu_info *cpu_info, const struct numlist *cache,
                              const struct numlist *numa_node);

/* Lists one CPU of each core in the mask, ascending, and returns how many: at least one. */
int cpu_info_list_cores(const struct cpu_info *cpu_info, int os_cpus[MASK_CPUS]);

/* The mask as a list, for the caller to free; NULL without memory. */
char *cpu_info_describe_cpus(const struct cpu_info *cpu_info);

#endif
