/* Learns from the launcher which rank of which job this process is. */
#ifndef BOOTSTRAP_WORLD_H
#define BOOTSTRAP_WORLD_H

#include "bootstrap/id.h"

struct world {
    int rank;
    int size;
    struct id id;
};

/* Collective over the job. The launcher is asked once; each later call gives a new id. */
int world_discover(struct world *world, struct error *error);

/* Its name, once it has been asked. */
const char *world_launcher(void);

#endif
