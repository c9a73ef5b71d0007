/* Derives the front's launch (method/launch.h) from the options: the method, the tree and the
 * network's settings. */
#ifndef LAUNCHER_SPEC_LAUNCH_PLAN_H
#define LAUNCHER_SPEC_LAUNCH_PLAN_H

#include "launcher/method/method.h"
#include "launcher/spec/jobspec.h"

/* The launch, and what it points to. */
struct launch_plan {
    struct launch launch;
    struct text_list names;
    struct random_id secret;
    struct launch_storage of_method;
};

/* Also gives the ranks the network's settings, and keeps the job's secret from them. The caller
 * frees the plan, after an error too. */
int launch_plan_make(struct launch_plan *plan, const struct options *options,
                     struct jobspec_storage *storage, struct error *error);
void launch_plan_free(struct launch_plan *plan);

/* See host_selection_drop(). */
int launch_plan_drop_hosts(struct launch_plan *plan, const struct options *options,
                           struct host_selection *selection, const bool *is_lost,
                           struct error *error);

#endif
