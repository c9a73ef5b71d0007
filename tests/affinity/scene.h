/* A machine with its allowed CPUs, to make plans on. Whatever goes wrong fails the test. */
#ifndef TESTS_AFFINITY_SCENE_H
#define TESTS_AFFINITY_SCENE_H

#include "affinity/placement.h"

struct scene {
    struct topology topology;
    struct allowed allowed;
};

/* `mask` is a list of CPUs that stands for the inherited mask, or NULL for none. */
struct scene scene_load(const char *source, const char *mask);
void scene_free(struct scene *scene);

/* Take objects out of the topology, as when CPUs are offline or nodes have no memory. */
void scene_keep_cpus(struct scene *scene, hwloc_const_bitmap_t cpus);
void scene_keep_nodes(struct scene *scene, hwloc_const_bitmap_t nodes);

/* Leaves the other CPUs in the topology, but outside its cpuset. */
void scene_set_cpuset(struct scene *scene, hwloc_const_bitmap_t cpus);

struct plan scene_plan(const struct scene *scene, struct placement_request request);

/* For the caller to free. */
hwloc_bitmap_t bitmap_from(const char *list);

#endif
