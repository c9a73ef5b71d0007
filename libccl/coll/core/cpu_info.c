#include "coll/core/cpu_info.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/limits.h"
#include "base/numlist.h"
#include "base/settings.h"

/* For where sysfs is silent, as in some sandboxes: a server processor of recent years. */
enum {
    USUAL_CORE_CACHE_BYTES = 1 << 20,
    USUAL_SHARED_CACHE_BYTES = 32 << 20,
};

static bool read_cpu_file(int os_cpu, const char *name, char *line, int capacity)
{
    char path[128];

    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/%s", os_cpu, name);

    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(line, capacity, file);
    fclose(file);
    return found;
}

static bool read_cpu_list(int os_cpu, const char *name, struct numlist *list)
{
    struct error ignored;
    char line[1024];

    if (read_cpu_file(os_cpu, name, line, sizeof line) &&
        numlist_parse(line, LIMIT_CPU_NUMBER, list, &ignored) == 0)
        return true;
    *list = (struct numlist){0};
    return false;
}

/* This is not left to sysconf(), which knows nothing on AArch64, and on AMD adds up all the L3
 * caches. Indices 2 and 3 are the levels of those numbers, after the two halves of level 1. */
static uint32_t cache_bytes(const char *name, uint32_t usual)
{
    char line[32];
    long kib =
        read_cpu_file(MAX(sched_getcpu(), 0), name, line, sizeof line) ? strtol(line, NULL, 10) : 0;

    return kib > 0 ? (uint32_t)MIN(kib, 1 << 20) << 10 : usual;
}

static bool has_cpu(const struct cpu_info *cpu_info, int os_cpu)
{
    return CPU_ISSET_S((size_t)os_cpu, sizeof cpu_info->cpus, cpu_info->cpus);
}

static bool is_within(const struct numlist *list, int os_cpu)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->values[i] == os_cpu)
            return true;
    return list->count == 0;
}

uint32_t cpu_info_find_domain(const struct cpu_info *cpu_info, const struct numlist *cache,
                              const struct numlist *numa_node)
{
    const struct numlist *known = cache->count ? cache : numa_node;
    int lowest = MASK_CPUS;
    int outside = CPU_COUNT_S(sizeof cpu_info->cpus, cpu_info->cpus);

    for (size_t i = 0; i < known->count; i++) {
        if (is_within(numa_node, known->values[i])) {
            lowest = MIN(lowest, known->values[i]);
            outside -= has_cpu(cpu_info, known->values[i]);
        }
    }
    return outside == 0 ? (uint32_t)lowest + 1 : 0;
}

static void discover_sharing(struct cpu_info *cpu_info, long online_cpus)
{
    struct numlist cache = {0}, numa_node = {0};
    unsigned os_cpu = 0, os_node = 0;
    char name[32];

    syscall(SYS_getcpu, &os_cpu, &os_node, NULL);
    snprintf(name, sizeof name, "node%u/cpulist", os_node);
    read_cpu_list((int)os_cpu, "cache/index3/shared_cpu_list", &cache);
    read_cpu_list((int)os_cpu, name, &numa_node);
    cpu_info->shared_cache_count =
        cache.count ? (uint32_t)howmany((size_t)online_cpus, cache.count) : 1;
    cpu_info->domain = cpu_info_find_domain(cpu_info, &cache, &numa_node);
    numlist_free(&cache);
    numlist_free(&numa_node);
}

void cpu_info_discover(struct cpu_info *cpu_info)
{
    long online_cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    struct setting_value local_size;
    struct error ignored;

    cpu_info->core_cache_bytes = cache_bytes("cache/index2/size", USUAL_CORE_CACHE_BYTES);
    cpu_info->shared_cache_bytes = cache_bytes("cache/index3/size", USUAL_SHARED_CACHE_BYTES);
    if (sched_getaffinity(0, sizeof cpu_info->cpus, cpu_info->cpus) < 0)
        memset(cpu_info->cpus, 0xff, sizeof cpu_info->cpus);
    discover_sharing(cpu_info, online_cpus);
    cpu_info->quota = cgroup_cpu_quota();
    cpu_info->outnumbered = setting_read(SETTING_LOCAL_SIZE, &local_size, &ignored) == 0 &&
                            local_size.number > online_cpus;
}

static bool has_lower_sibling(const struct cpu_info *cpu_info, int os_cpu)
{
    struct numlist siblings;
    bool found = false;

    if (!read_cpu_list(os_cpu, "topology/thread_siblings_list", &siblings))
        return false;
    for (size_t i = 0; i < siblings.count; i++)
        found |= siblings.values[i] < os_cpu && has_cpu(cpu_info, siblings.values[i]);
    numlist_free(&siblings);
    return found;
}

int cpu_info_list_cores(const struct cpu_info *cpu_info, int os_cpus[MASK_CPUS])
{
    int count = 0;

    os_cpus[0] = 0;
    for (int os_cpu = 0; os_cpu < MASK_CPUS; os_cpu++)
        if (has_cpu(cpu_info, os_cpu) && !has_lower_sibling(cpu_info, os_cpu))
            os_cpus[count++] = os_cpu;
    return MAX(count, 1);
}

char *cpu_info_describe_cpus(const struct cpu_info *cpu_info)
{
    int *os_cpus = malloc(MASK_CPUS * sizeof *os_cpus);
    size_t count = 0;

    for (int os_cpu = 0; os_cpus && os_cpu < MASK_CPUS; os_cpu++)
        if (has_cpu(cpu_info, os_cpu))
            os_cpus[count++] = os_cpu;

    char *text = os_cpus ? numlist_format(os_cpus, count) : NULL;
    free(os_cpus);
    return text;
}
