#include "affinity/scene.h"

#include "support/suite.h"

hwloc_bitmap_t bitmap_from(const char *list)
{
    hwloc_bitmap_t bitmap = hwloc_bitmap_alloc();

    ck_assert_int_eq(hwloc_bitmap_list_sscanf(bitmap, list), 0);
    return bitmap;
}

static void find_allowed(struct scene *scene)
{
    struct error error;

    allowed_free(&scene->allowed);
    ck_assert_msg(allowed_find(&scene->topology, &scene->allowed, &error) == 0, "%s", error.text);
}

struct scene scene_load(const char *source, const char *mask)
{
    struct scene scene = {0};
    struct error error;

    ck_assert_msg(topology_load(source, &scene.topology, &error) == 0, "%s", error.text);
    find_allowed(&scene);
    if (mask) {
        hwloc_bitmap_t cpus = bitmap_from(mask);

        ck_assert_int_eq(allowed_narrow(&scene.allowed, cpus, ALLOWED_BY_MASK, &error), 0);
        hwloc_bitmap_free(cpus);
    }
    return scene;
}

void scene_free(struct scene *scene)
{
    allowed_free(&scene->allowed);
    topology_free(&scene->topology);
}

void scene_keep_cpus(struct scene *scene, hwloc_const_bitmap_t cpus)
{
    ck_assert_int_eq(hwloc_topology_restrict(scene->topology.hwloc, cpus, 0), 0);
    find_allowed(scene);
}

void scene_keep_nodes(struct scene *scene, hwloc_const_bitmap_t nodes)
{
    ck_assert_int_eq(
        hwloc_topology_restrict(scene->topology.hwloc, nodes, HWLOC_RESTRICT_FLAG_BYNODESET), 0);
    find_allowed(scene);
}

void scene_set_cpuset(struct scene *scene, hwloc_const_bitmap_t cpus)
{
    ck_assert_int_eq(
        hwloc_topology_allow(scene->topology.hwloc, cpus, NULL, HWLOC_ALLOW_FLAG_CUSTOM), 0);
    find_allowed(scene);
}

struct plan scene_plan(const struct scene *scene, struct placement_request request)
{
    struct plan plan;
    struct error error;

    ck_assert_msg(placement_plan(&scene->topology, &scene->allowed, &request, &plan, &error) == 0,
                  "%s", error.text);
    return plan;
}
