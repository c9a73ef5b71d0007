/* Compares what the hosts have installed. */
#ifndef DOCTOR_VERSIONS_H
#define DOCTOR_VERSIONS_H

#include "info/doctor/link.h"

/* Adds a finding for each component that some host has. A host that lacks one is not compared: its
 * own checks have said so. */
void check_versions(const struct host_card *cards, int count, struct findings *findings);

#endif
