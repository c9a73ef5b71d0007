/* What a rank has of its machine: CPUs and caches. libccl does not load hwloc for this little. */
#ifndef COLL_RESOURCES_H
#define COLL_RESOURCES_H

#include "shm/layout.h"

/* Reads what the calling thread has. */
void resources_discover(struct resources *resources);

#endif
