#include "coll/core/tuning.h"

#include "base/array.h"
#include "reduce/kernels.h"

enum {
    KIB = 1 << 10,
    MASK_BYTES = MASK_CPUS / 8,
};

static bool is_throttled(const struct control_block *controls, int size, int rank)
{
    const struct cpu_quota *own = &controls[rank].cpu_info.quota;
    int sharers = 0;

    for (int peer = 0; peer < size; peer++)
        sharers += controls[peer].cpu_info.quota.group_id == own->group_id;
    return own->cpus > 0 && own->cpus < sharers;
}

static int count_cpus(const struct control_block *controls, int size)
{
    cpu_set_t all[MASK_CPUS / CPU_SETSIZE] = {0};

    for (int rank = 0; rank < size; rank++)
        CPU_OR_S(MASK_BYTES, all, all, controls[rank].cpu_info.cpus);
    return CPU_COUNT_S(MASK_BYTES, all);
}

static bool is_oversubscribed(const struct control_block *controls, int size, int cpu_count)
{
    for (int rank = 0; rank < size; rank++)
        if (controls[rank].cpu_info.outnumbered)
            return true;
    return cpu_count < size || is_throttled(controls, size, 0);
}

static bool shares_cpu(const struct control_block *controls, int size, int rank)
{
    const struct cpu_info *own = &controls[rank].cpu_info;
    int confined = 0; /* ranks that can run nowhere but on our CPUs */

    for (int peer = 0; peer < size; peer++) {
        cpu_set_t both[MASK_CPUS / CPU_SETSIZE];

        CPU_OR_S(MASK_BYTES, both, own->cpus, controls[peer].cpu_info.cpus);
        confined += CPU_EQUAL_S(MASK_BYTES, both, own->cpus);
    }
    return own->outnumbered || confined > CPU_COUNT_S(MASK_BYTES, own->cpus);
}

enum wait_style tuning_wait_style(const struct control_block *controls, int size, int rank)
{
    if (is_throttled(controls, size, rank))
        return WAIT_BY_SLEEPING;
    return shares_cpu(controls, size, rank) ? WAIT_BY_YIELDING : WAIT_BY_SPINNING;
}

static int leaf_key(const struct cpu_info *cpu_info, bool is_by_cpu)
{
    int os_cpu = 0;

    if (!is_by_cpu || CPU_COUNT_S(MASK_BYTES, cpu_info->cpus) != 1)
        return (int)cpu_info->domain;
    while (!CPU_ISSET_S((size_t)os_cpu, MASK_BYTES, cpu_info->cpus))
        os_cpu++;
    return -1 - os_cpu;
}

void tuning_plan_tree(const struct control_block *controls, int size, struct tree_place *places)
{
    /* A leaf for each CPU must not leave the root with more arrivals than a CPU has ranks. */
    int cpu_count = count_cpus(controls, size);
    bool is_by_cpu = cpu_count * cpu_count <= size;

    for (int rank = 0; rank < size; rank++) {
        struct tree_place *place = &places[rank];
        int key = leaf_key(&controls[rank].cpu_info, is_by_cpu);
        int before = key ? rank - 1 : -1;

        while (before >= 0 && places[before].key != key)
            before--;
        *place = (struct tree_place){.first = rank, .next = -1, .key = key};
        if (before >= 0 && places[before].index + 1 < TREE_MAX_LEAF_RANKS) {
            place->first = places[before].first;
            place->index = places[before].index + 1;
            places[before].next = rank;
        }
        places[place->first].rank_count++;
        places[0].leaf_count += place->first == rank;
    }
}

/* Ranks with CPUs of their own gain only if the leaves keep most arrivals within a cache. */
static bool has_shared_domains(const struct control_block *controls, int size)
{
    cpu_set_t domains[MASK_CPUS / CPU_SETSIZE] = {0};
    int unbound = 0;

    for (int rank = 0; rank < size; rank++) {
        if (controls[rank].cpu_info.domain)
            CPU_SET_S(controls[rank].cpu_info.domain - 1, MASK_BYTES, domains);
        else
            unbound++;
    }

    int count = CPU_COUNT_S(MASK_BYTES, domains) + unbound;
    return count > 1 && count <= size / 3;
}

static size_t clamp(size_t value, size_t low, size_t high)
{
    return MAX(low, MIN(value, high));
}

struct tuning tuning_decide(const struct control_block *controls, int size, bool is_inter_host)
{
    size_t ranks = (size_t)size;
    size_t core_cache = SIZE_MAX;
    size_t shared_cache = SIZE_MAX; /* a rank's share, with the ranks spread over the caches */
    int cpu_count = count_cpus(controls, size);
    struct tuning tuning = {.is_oversubscribed = is_oversubscribed(controls, size, cpu_count),
                            .depth = 2,
                            .staging_chunk_bytes = STAGING_MAX_CHUNK_BYTES,
                            .pinned_bytes = STAGING_MAX_PINNED_BYTES,
                            .ipc_bounce_bytes = IPC_BOUNCE_BYTES};

    for (int rank = 0; rank < size; rank++) {
        const struct cpu_info *each = &controls[rank].cpu_info;

        core_cache = MIN(core_cache, each->core_cache_bytes);
        shared_cache =
            MIN(shared_cache, each->shared_cache_bytes / howmany(ranks, each->shared_cache_count));
    }

    /* Oneshot saves a barrier, and pays with reading every rank's whole input. A barrier costs
     * about as much as reading this many bytes from other cores; much more where it takes a round
     * of context switches. A copy has no barrier to save, only the pipeline's counters and its wait
     * for all ranks. */
    size_t barrier = tuning.is_oversubscribed ? 128 * KIB : 8 * KIB;
    tuning.oneshot_reduce_bytes = clamp(barrier / ranks, CALL_HEADER_DATA_BYTES, SLOT_BYTES);
    tuning.oneshot_copy_bytes = MIN(barrier / 2, SLOT_BYTES);

    /* Slices cost a second round of the tree. That takes about as long as one rank needs to read
     * 32 KiB, or where ranks share CPUs, 64 KiB for each context switch on a CPU. */
    size_t round =
        tuning.is_oversubscribed ? 64 * KIB * howmany(ranks, (size_t)cpu_count) : 32 * KIB;
    tuning.unsliced_reduce_bytes = clamp(round / ranks, CALL_HEADER_DATA_BYTES, SLOT_BYTES);
    tuning.prefers_tree = tuning.is_oversubscribed
                              ? size >= TREE_MIN_RANKS_OVERSUBSCRIBED
                              : size >= TREE_MIN_RANKS && has_shared_domains(controls, size);

    /* The steps in flight, with the input and output that pass by them, fit in a core's cache.
     * Ranks that share a CPU lose that cache anyway, and do better with fewer context switches.
     * Either way each pair of ranks needs a peer slot that is worth its counter. */
    size_t chunk = tuning.is_oversubscribed ? core_cache / 2 : core_cache / 4;
    size_t pool = POOL_BYTES_PER_RANK / (is_inter_host ? PIPELINE_COUNT : 1);
    chunk = MIN(MAX(chunk, ranks * 4 * KIB), pool / tuning.depth);
    tuning.chunk_bytes = chunk - chunk % (ranks * LINE_BYTES);

    /* They also do better with more steps in flight, while those fit in the shared cache: a rank
     * then has work left when another has lost its CPU. */
    if (tuning.is_oversubscribed)
        tuning.depth = (unsigned)MAX(MIN(shared_cache / 4, pool / 2) / chunk, tuning.depth);

    /* Once input and output overflow the rank's share of the cache, the output would be evicted
     * before it is read, and fetching its lines only to overwrite them wastes bandwidth. */
    tuning.nontemporal_bytes = MAX(shared_cache / 2, 2 * core_cache);
    return tuning;
}
