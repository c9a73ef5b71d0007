#include "affinity/rules.h"

#include <limits.h>
#include <stdlib.h>

#include "base/array.h"
#include "support/random.h"
#include "support/suite.h"

enum {
    MAX_CPUS = 1024,
    MAX_WORKERS = 5,
};

/* Check's own assertions write to a pipe even when they hold, which is too slow for millions. */
#define REQUIRE(condition) ((condition) ? (void)0 : fail_rule(#condition, __LINE__))

/* What is known of the machine. A core or a node goes by the lowest allowed CPU in it, and every
 * array is indexed by CPU. */
static struct facts {
    const char *name;
    struct placement_request request;
    int cpu_end, cpu_count, core_count, node_count;
    bool is_allowed[MAX_CPUS];
    int core[MAX_CPUS], node[MAX_CPUS], cache[MAX_CPUS];
    int os_node[MAX_CPUS];       /* or -1 */
    int node_position[MAX_CPUS]; /* of a node, among those that count, in hwloc's order */
    int core_threads[MAX_CPUS], node_cores[MAX_CPUS], cache_cores[MAX_CPUS];
} facts;

static void fail_rule(const char *condition, int line)
{
    ck_abort_msg("%s, %d ranks, %d workers: rules.c:%d: %s", facts.name, facts.request.rank_count,
                 facts.request.worker_count, line, condition);
}

static int find_os_node(hwloc_topology_t hwloc, int cpu)
{
    int best_weight = INT_MAX, best = -1;

    for (int i = 0; i < hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_NUMANODE); i++) {
        hwloc_obj_t numa = hwloc_get_obj_by_type(hwloc, HWLOC_OBJ_NUMANODE, (unsigned)i);
        int weight = hwloc_bitmap_weight(numa->cpuset);

        if (hwloc_bitmap_isset(numa->cpuset, (unsigned)cpu) &&
            (weight < best_weight || (weight == best_weight && (int)numa->os_index < best))) {
            best_weight = weight;
            best = (int)numa->os_index;
        }
    }
    return best;
}

static hwloc_obj_t holder(hwloc_topology_t hwloc, hwloc_obj_type_t type, int cpu)
{
    return hwloc_get_ancestor_obj_by_type(hwloc, type,
                                          hwloc_get_pu_obj_by_os_index(hwloc, (unsigned)cpu));
}

static void learn_cpu(hwloc_topology_t hwloc, int cpu)
{
    static hwloc_obj_t cores[MAX_CPUS], caches[MAX_CPUS], packages[MAX_CPUS];

    cores[cpu] = holder(hwloc, HWLOC_OBJ_CORE, cpu);
    caches[cpu] = holder(hwloc, HWLOC_OBJ_L3CACHE, cpu);
    packages[cpu] = holder(hwloc, HWLOC_OBJ_PACKAGE, cpu);
    facts.os_node[cpu] = find_os_node(hwloc, cpu);
    for (int other = cpu; other >= 0; other--) {
        bool same_package = packages[other] == packages[cpu];

        if (!facts.is_allowed[other])
            continue;
        if (other == cpu || (cores[cpu] && cores[other] == cores[cpu]))
            facts.core[cpu] = other;
        if (facts.os_node[other] != facts.os_node[cpu] || (facts.os_node[cpu] < 0 && !same_package))
            continue;
        facts.node[cpu] = other;
        if (caches[other] == caches[cpu] && same_package)
            facts.cache[cpu] = other;
    }
    facts.cpu_count++;
    facts.core_threads[facts.core[cpu]]++;
    if (facts.core[cpu] == cpu) {
        facts.core_count++;
        facts.node_cores[facts.node[cpu]]++;
        facts.cache_cores[facts.cache[cpu]]++;
    }
}

static void learn(const struct scene *scene, const char *name)
{
    hwloc_topology_t hwloc = scene->topology.hwloc;

    facts = (struct facts){.name = name, .cpu_end = hwloc_bitmap_last(scene->allowed.cpus) + 1};
    REQUIRE(facts.cpu_end <= MAX_CPUS);
    for (int cpu = 0; cpu < facts.cpu_end; cpu++) {
        facts.is_allowed[cpu] = hwloc_bitmap_isset(scene->allowed.cpus, (unsigned)cpu);
        if (facts.is_allowed[cpu])
            learn_cpu(hwloc, cpu);
    }
    for (int i = 0; i < hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_PU); i++) {
        unsigned cpu = hwloc_get_obj_by_type(hwloc, HWLOC_OBJ_PU, (unsigned)i)->os_index;

        if (cpu < MAX_CPUS && facts.is_allowed[cpu] && !facts.node_position[facts.node[cpu]])
            facts.node_position[facts.node[cpu]] = ++facts.node_count;
    }
}

static bool has(const struct numlist *list, int value)
{
    for (size_t i = 0; i < list->count; i++) {
        if (list->values[i] == value)
            return true;
    }
    return false;
}

/* The lowest CPU that the list has of each core, ascending. */
static int list_cores(const struct numlist *cpus, int *firsts)
{
    int count = 0;

    for (size_t i = 0; i < cpus->count; i++) {
        int seen = 0;

        while (seen < count && facts.core[firsts[seen]] != facts.core[cpus->values[i]])
            seen++;
        if (seen == count)
            firsts[count++] = cpus->values[i];
    }
    return count;
}

static int count_cores(const struct numlist *cpus)
{
    int firsts[MAX_CPUS];

    return list_cores(cpus, firsts);
}

/* What holds for any rank: allowed CPUs, their nodes, and a thread for each core. */
static void check_rank(const struct rank_plan *rank)
{
    REQUIRE(rank->cpus.count > 0);
    for (size_t i = 0; i < rank->cpus.count; i++) {
        int cpu = rank->cpus.values[i];

        REQUIRE(cpu >= 0 && cpu < facts.cpu_end && facts.is_allowed[cpu]);
        REQUIRE(i == 0 || cpu > rank->cpus.values[i - 1]);
        REQUIRE(facts.os_node[cpu] < 0 || has(&rank->numa_nodes, facts.os_node[cpu]));
    }
    for (size_t i = 0; i < rank->numa_nodes.count; i++) {
        size_t in_node = 0;

        for (size_t j = 0; j < rank->cpus.count; j++)
            in_node += facts.os_node[rank->cpus.values[j]] == rank->numa_nodes.values[i];
        REQUIRE(in_node > 0 && rank->numa_nodes.values[i] >= 0);
        REQUIRE(i == 0 || rank->numa_nodes.values[i] > rank->numa_nodes.values[i - 1]);
    }
    REQUIRE(rank->thread_count == count_cores(&rank->cpus));
}

/* Every CPU is used, by one rank while there are enough, and then by an even share of them. */
static void check_sharing(const struct plan *plan)
{
    int users[MAX_CPUS] = {0};
    int fewest = MAX(plan->rank_count / facts.cpu_count, 1);
    int most = howmany(plan->rank_count, facts.cpu_count);

    for (int r = 0; r < plan->rank_count; r++) {
        for (size_t i = 0; i < plan->ranks[r].cpus.count; i++)
            users[plan->ranks[r].cpus.values[i]]++;
    }
    for (int cpu = 0; cpu < facts.cpu_end; cpu++)
        REQUIRE(!facts.is_allowed[cpu] || (users[cpu] >= fewest && users[cpu] <= most));
}

/* With disjoint domains: that all the CPUs of a group, such as a core, are in the same one. */
static void check_whole(const struct plan *plan, const int *group)
{
    for (int r = 0; r < plan->rank_count; r++) {
        const struct numlist *cpus = &plan->ranks[r].cpus;

        for (size_t i = 0; i < cpus->count; i++)
            REQUIRE(has(cpus, group[cpus->values[i]]));
    }
}

static bool lies_in_one(const struct numlist *cpus, const int *group)
{
    for (size_t i = 1; i < cpus->count; i++) {
        if (group[cpus->values[i]] != group[cpus->values[0]])
            return false;
    }
    return true;
}

/* Whether the groups could hold every rank if each rank had `size` of their units. */
static bool all_could_have(int size, const int *group_sizes, int rank_count)
{
    int room = 0;

    for (int group = 0; group < facts.cpu_end; group++) {
        if (group_sizes[group] > 0 && group_sizes[group] < size)
            return false;
        room += group_sizes[group] / size;
    }
    return room >= rank_count;
}

static void check_neighbours(const struct plan *plan)
{
    for (int r = 0; r < plan->rank_count; r++) {
        const struct numlist *cpus = &plan->ranks[r].cpus;
        int first = INT_MAX, last = 0, node_count = 0;

        for (size_t i = 0; i < cpus->count; i++) {
            int position = facts.node_position[facts.node[cpus->values[i]]];

            first = MIN(first, position);
            last = MAX(last, position);
            node_count += facts.node[cpus->values[i]] == cpus->values[i];
        }
        REQUIRE(last - first + 1 == node_count);
        REQUIRE(node_count == facts.node_count / plan->rank_count ||
                node_count == howmany(facts.node_count, plan->rank_count));
    }
}

/* Whether each of the node's caches divides into domains of `size` or one more, `rank_count` in
 * all. Their sizes then add up by themselves. */
static bool caches_divide(int node, int size, int rank_count)
{
    int fewest = 0, most = 0;

    for (int cache = 0; cache < facts.cpu_end; cache++) {
        int cores = facts.cache_cores[cache];

        if (!cores || facts.node[cache] != node)
            continue;
        if (howmany(cores, size + 1) > cores / size)
            return false;
        fewest += howmany(cores, size + 1);
        most += cores / size;
    }
    return fewest <= rank_count && rank_count <= most;
}

/* Returns the node's smallest domain, in cores. */
static int check_node(const struct plan *plan, int node)
{
    int smallest = INT_MAX, largest = 0, rank_count = 0;
    bool follows_caches = true;

    for (int r = 0; r < plan->rank_count; r++) {
        const struct numlist *cpus = &plan->ranks[r].cpus;

        if (facts.node[cpus->values[0]] != node)
            continue;
        int core_count = count_cores(cpus);
        REQUIRE(lies_in_one(cpus, facts.node));
        smallest = MIN(smallest, core_count);
        largest = MAX(largest, core_count);
        follows_caches = follows_caches && lies_in_one(cpus, facts.cache);
        rank_count++;
    }
    REQUIRE(rank_count > 0 && largest - smallest <= 1);
    REQUIRE(follows_caches || !caches_divide(node, smallest, rank_count));
    return smallest;
}

static void check_domains(const struct plan *plan)
{
    int smallest = INT_MAX;

    for (int r = 0; r < plan->rank_count; r++)
        check_rank(&plan->ranks[r]);
    check_sharing(plan);
    if (plan->rank_count < facts.node_count) {
        check_whole(plan, facts.node);
        check_neighbours(plan);
    } else if (plan->rank_count <= facts.core_count) {
        check_whole(plan, facts.core);
        for (int node = 0; node < facts.cpu_end; node++) {
            int size = facts.node_cores[node] ? check_node(plan, node) : INT_MAX;

            smallest = MIN(smallest, size);
        }
        REQUIRE(!all_could_have(smallest + 1, facts.node_cores, plan->rank_count));
    } else {
        for (int r = 0; r < plan->rank_count; r++) {
            REQUIRE(lies_in_one(&plan->ranks[r].cpus, facts.core));
            REQUIRE(plan->rank_count < facts.cpu_count || plan->ranks[r].cpus.count == 1);
            smallest = MIN(smallest, (int)plan->ranks[r].cpus.count);
        }
        REQUIRE(!all_could_have(smallest + 1, facts.core_threads, plan->rank_count));
    }
}

static void check_workers(const struct rank_plan *rank, const struct numlist *domain)
{
    int firsts[MAX_CPUS];
    int worker_count = facts.request.worker_count, core_count = list_cores(domain, firsts);
    int used = MIN(worker_count, core_count);
    bool are_reserved = facts.request.workers_named && used < core_count;
    size_t kept = 0;

    REQUIRE(rank->worker_cpus.count == (size_t)worker_count && used > 0);
    for (int worker = 0; worker < worker_count; worker++)
        REQUIRE(rank->worker_cpus.values[worker] == firsts[core_count - used + worker % used]);
    for (size_t i = 0; i < domain->count; i++) {
        int cpu = domain->values[i];

        if (!are_reserved || !has(&rank->worker_cpus, facts.core[cpu]))
            REQUIRE(kept < rank->cpus.count && rank->cpus.values[kept++] == cpu);
    }
    REQUIRE(kept == rank->cpus.count);
    REQUIRE(rank->thread_count == core_count - (are_reserved ? used : 0));
}

static void check_exported_list(const struct plan *plan)
{
    char *cursor = plan->worker_affinity;

    for (int r = 0; r < plan->rank_count; r++) {
        for (int worker = 0; worker < facts.request.worker_count; worker++) {
            REQUIRE((r == 0 && worker == 0) || *cursor++ == ',');
            REQUIRE(strtol(cursor, &cursor, 10) == plan->ranks[r].worker_cpus.values[worker]);
        }
    }
    REQUIRE(*cursor == '\0');
}

static struct plan make_plan(const struct scene *scene, struct placement_request request)
{
    struct plan plan;
    struct error error;

    facts.request = request;
    REQUIRE(placement_plan(&scene->topology, &scene->allowed, &request, &plan, &error) == 0);
    REQUIRE(plan.rank_count == request.rank_count && !plan.warnings);
    return plan;
}

void rules_check(const struct scene *scene, const char *name, uint64_t seed)
{
    struct error error;

    learn(scene, name);
    REQUIRE(placement_default_ranks(&scene->topology, &scene->allowed,
                                    &(struct placement_request){0}, &error) == facts.node_count);
    for (int rank_count = 1; rank_count <= 2 * facts.cpu_count; rank_count++) {
        /* Without workers, a mask is the whole domain. */
        struct placement_request request = {.rank_count = rank_count};
        struct plan domains = make_plan(scene, request);

        REQUIRE(!domains.worker_affinity);
        check_domains(&domains);

        request.worker_count = 1 + (int)random_below(&seed, MAX_WORKERS);
        request.workers_named = random_below(&seed, 2);
        struct plan plan = make_plan(scene, request);
        for (int r = 0; r < rank_count; r++)
            check_workers(&plan.ranks[r], &domains.ranks[r].cpus);
        check_exported_list(&plan);
        plan_free(&plan);
        plan_free(&domains);
    }
}
