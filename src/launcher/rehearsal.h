/* --topology for many hosts: the plan of a job in which every host is the given machine. It takes
 * the agents' steps in this process, and contacts nobody. */
#ifndef LAUNCHER_REHEARSAL_H
#define LAUNCHER_REHEARSAL_H

#include "launcher/description.h"

/* Prints the plan on stdout. */
int rehearsal_run(const struct description *description, struct error *error);

#endif
