#include "affinity/explain.h"

#include <stdlib.h>

#include "affinity/domain.h"
#include "base/array.h"

static const char *plural(int count)
{
    return count == 1 ? "" : "s";
}

static int summarise(const struct machine *machine, struct plan *plan, struct error *error)
{
    char *summary;

    if (asprintf(&summary, "%d rank%s on %d NUMA node%s, %d core%s, %d hardware thread%s",
                 plan->rank_count, plural(plan->rank_count), machine->node_count,
                 plural(machine->node_count), machine->core_count, plural(machine->core_count),
                 machine->cpu_count, plural(machine->cpu_count)) < 0)
        return error_no_memory(error);
    plan->summary = summary;
    return 0;
}

static int note_limits(const struct allowed *allowed, struct plan *plan, struct error *error)
{
    if (!allowed->limits)
        return 0;
    char *text = allowed_describe(allowed);
    if (!text)
        return error_no_memory(error);
    int result = plan_note(plan, error, "this job may use only CPU%s %s",
                           plural(hwloc_bitmap_weight(allowed->cpus)), text);
    free(text);
    return result;
}

static int note_sizes(const struct machine *machine, struct plan *plan, struct error *error)
{
    int smallest = machine->core_count, largest = 0;

    if (plan->rank_count > machine->core_count)
        return plan_note(plan, error, "%d ranks share %d core%s", plan->rank_count,
                         machine->core_count, plural(machine->core_count));
    for (int local_rank = 0; local_rank < plan->rank_count; local_rank++) {
        int core_count = domain_count_cores(machine, &plan->ranks[local_rank].cpus);

        smallest = MIN(smallest, core_count);
        largest = MAX(largest, core_count);
    }
    if (smallest == largest)
        return 0;
    return plan_note(plan, error, "the ranks are unequal: they have from %d to %d cores", smallest,
                     largest);
}

int explain_domains(const struct machine *machine, const struct allowed *allowed, struct plan *plan,
                    struct error *error)
{
    if (summarise(machine, plan, error) < 0 || note_limits(allowed, plan, error) < 0)
        return -1;
    return note_sizes(machine, plan, error);
}
