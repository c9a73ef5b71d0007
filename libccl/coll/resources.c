#include "coll/resources.h"

#include <stdlib.h>
#include <string.h>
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

/* Indices 2 and 3 are the levels of those numbers, after the two halves of level 1. This is not
 * left to sysconf(), which knows nothing on AArch64, and on AMD adds up all the L3 caches. */
static bool read_cache_file(int index, const char *name, char *line, int capacity)
{
    char path[96];

    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/cache/index%d/%s",
             MAX(sched_getcpu(), 0), index, name);

    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = fgets(line, capacity, file);
    fclose(file);
    return found;
}

static uint32_t cache_bytes(int index, uint32_t usual)
{
    char line[32];
    long kib = read_cache_file(index, "size", line, sizeof line) ? strtol(line, NULL, 10) : 0;

    return kib > 0 ? (uint32_t)MIN(kib, 1 << 20) << 10 : usual;
}

static uint32_t count_shared_caches(long online_cpus)
{
    struct numlist sharers;
    struct error ignored;
    char line[1024];

    if (!read_cache_file(3, "shared_cpu_list", line, sizeof line) ||
        numlist_parse(line, LIMIT_CPU_NUMBER, &sharers, &ignored) < 0)
        return 1;

    uint32_t count = (uint32_t)howmany((size_t)online_cpus, sharers.count);
    numlist_free(&sharers);
    return count;
}

void resources_discover(struct resources *resources)
{
    long online_cpus = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
    struct setting_value local_size;
    struct error ignored;

    resources->core_cache_bytes = cache_bytes(2, USUAL_CORE_CACHE_BYTES);
    resources->shared_cache_bytes = cache_bytes(3, USUAL_SHARED_CACHE_BYTES);
    resources->shared_cache_count = count_shared_caches(online_cpus);
    if (sched_getaffinity(0, sizeof resources->cpus, resources->cpus) < 0)
        memset(resources->cpus, 0xff, sizeof resources->cpus);
    resources->quota = cgroup_cpu_quota();
    resources->outnumbered = setting_read(SETTING_LOCAL_SIZE, &local_size, &ignored) == 0 &&
                             local_size.number > online_cpus;
}
