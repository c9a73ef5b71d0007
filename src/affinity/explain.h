/* Puts into words what the table's rows do not show, while the machine is still at hand. */
#ifndef AFFINITY_EXPLAIN_H
#define AFFINITY_EXPLAIN_H

#include "affinity/allowed.h"
#include "affinity/machine.h"
#include "affinity/plan.h"

/* Sets the summary, and adds notes. Each rank's `cpus` is still its domain. */
int explain_domains(const struct machine *machine, const struct allowed *allowed, struct plan *plan,
                    struct error *error);

#endif
