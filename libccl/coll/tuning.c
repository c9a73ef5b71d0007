#include "coll/tuning.h"

#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/settings.h"
#include "reduce/kernels.h"

enum {
    KIB = 1 << 10,
    MIB = 1 << 20,
    MASK_BYTES = MASK_CPUS / 8,
};

/* The C library reports no sizes on AArch64. The fallbacks are those of a Neoverse V1. */
static uint32_t cache_bytes(int name, uint32_t fallback)
{
    long bytes = sysconf(name);

    return bytes > 0 ? (uint32_t)MIN(bytes, 1L << 30) : fallback;
}

void resources_discover(struct resources *resources)
{
    struct setting_value local_size;
    struct error ignored;

    resources->core_cache_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, MIB);
    resources->shared_cache_bytes = cache_bytes(_SC_LEVEL3_CACHE_SIZE, 32 * MIB);
    if (sched_getaffinity(0, MASK_BYTES, resources->cpus) < 0)
        memset(resources->cpus, 0xff, MASK_BYTES);
    resources->throttled = setting_read(SETTING_LOCAL_SIZE, &local_size, &ignored) == 0 &&
                           local_size.number > sysconf(_SC_NPROCESSORS_ONLN);
}

static bool is_crowded(const struct seat *seats, int size)
{
    cpu_set_t all[MASK_CPUS / CPU_SETSIZE] = {0};

    for (int rank = 0; rank < size; rank++) {
        if (seats[rank].resources.throttled)
            return true;
        CPU_OR_S(MASK_BYTES, all, all, seats[rank].resources.cpus);
    }
    return CPU_COUNT_S(MASK_BYTES, all) < size;
}

bool tuning_shares_cpu(const struct seat *seats, int size, int rank)
{
    const struct resources *own = &seats[rank].resources;
    int confined = 0; /* ranks that can run nowhere but on our CPUs */

    for (int peer = 0; peer < size; peer++) {
        cpu_set_t both[MASK_CPUS / CPU_SETSIZE];

        CPU_OR_S(MASK_BYTES, both, own->cpus, seats[peer].resources.cpus);
        confined += CPU_EQUAL_S(MASK_BYTES, both, own->cpus);
    }
    return own->throttled || confined > CPU_COUNT_S(MASK_BYTES, own->cpus);
}

static size_t clamp(size_t value, size_t low, size_t high)
{
    return MAX(low, MIN(value, high));
}

#include <stdlib.h>
static size_t knob(const char *name, size_t value)
{
    return getenv(name) ? strtoul(getenv(name), NULL, 0) : value;
}

struct tuning tuning_decide(const struct seat *seats, int size)
{
    size_t ranks = (size_t)size;
    size_t core_cache = SIZE_MAX;
    size_t shared_cache = SIZE_MAX;
    struct tuning tuning = {.crowded = is_crowded(seats, size)};

    for (int rank = 0; rank < size; rank++) {
        core_cache = MIN(core_cache, seats[rank].resources.core_cache_bytes);
        shared_cache = MIN(shared_cache, seats[rank].resources.shared_cache_bytes);
    }

    /* One shot saves a meeting of all ranks and pays with reading every rank's whole input. A
     * meeting costs about as much as reading 4 KiB from other cores; where it takes a round of
     * context switches, as reading 64 KiB. */
    size_t meeting = tuning.crowded ? 64 * KIB : 4 * KIB;
    tuning.one_shot_fold = knob("K_FOLD", clamp(meeting / ranks, POST_DATA_BYTES, SLOT_BYTES));
    tuning.one_shot_copy = knob("K_COPY", MIN(meeting / 2, SLOT_BYTES));

    /* The laps under way, with the input and output that pass by them, fit in a core's cache.
     * Ranks that take turns on a CPU lose that cache anyway, and do better with fewer turns.
     * Either way each pair of ranks needs a cell that is worth its flag. */
    size_t chunk = tuning.crowded ? core_cache / 2 : core_cache / 8;
    tuning.depth = knob("K_DEPTH", 2);
    chunk = MIN(MAX(chunk, ranks * 4 * KIB), POOL_BYTES_PER_RANK / tuning.depth);
    chunk = knob("K_CHUNK", chunk);
    tuning.chunk_bytes = chunk - chunk % (ranks * LINE_BYTES);

    /* Once the ranks' inputs and outputs overflow the shared cache, the output would be evicted
     * before it is read, and fetching its lines only to overwrite them wastes bandwidth. */
    tuning.streaming_bytes = knob("K_STREAM", MAX(shared_cache / ranks, 2 * core_cache));
    return tuning;
}
