#include "ofi/registration.h"

#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"

static int register_range(struct registry *registry, void *data, size_t bytes, uint64_t access,
                          struct fid_mr **mr)
{
    int result =
        fi_mr_reg(registry->domain, data, bytes, access, 0, registry->next_key++, 0, mr, NULL);

    if (result < 0 || !registry->ep)
        return result;
    result = fi_mr_bind(*mr, &registry->ep->fid, 0);
    if (result == 0)
        result = fi_mr_enable(*mr);
    if (result < 0)
        fi_close(&(*mr)->fid);
    return result;
}

struct region *region_create(struct registry *registry, void *data, size_t bytes, uint64_t access)
{
    struct region *region = calloc(1, sizeof *region);

    if (!region)
        return NULL;
    region->users = 1;
    region->failure = register_range(registry, data, bytes, access, &region->mr);
    if (region->failure < 0)
        region->mr = NULL;
    else
        LIST_INSERT_HEAD(&registry->regions, region, link);
    return region;
}

static void deregister(struct region *region)
{
    if (!region->mr)
        return;
    fi_close(&region->mr->fid);
    region->mr = NULL;
    LIST_REMOVE(region, link);
}

struct region *region_share(struct region *region)
{
    if (region)
        region->users++;
    return region;
}

void region_release(struct region **region)
{
    if (*region && --(*region)->users == 0) {
        deregister(*region);
        free(*region);
    }
    *region = NULL;
}

void *registry_allocate(size_t bytes)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);

    return aligned_alloc(page, roundup(bytes, page));
}

int registry_open(struct registry *registry, struct fid_domain *domain, struct fid_ep *ep)
{
    size_t bytes = ARRAY_LENGTH(registry->is_taken) * BOUNCE_BYTES;

    *registry = (struct registry){.domain = domain, .ep = ep, .bounces = registry_allocate(bytes)};
    if (registry->bounces)
        registry->bounce_region =
            region_create(registry, registry->bounces, bytes, FI_SEND | FI_RECV);
    return registry->bounce_region ? registry->bounce_region->failure : -FI_ENOMEM;
}

void registry_stop(struct registry *registry)
{
    while (!LIST_EMPTY(&registry->regions))
        deregister(LIST_FIRST(&registry->regions));
}

void registry_close(struct registry *registry)
{
    registry_stop(registry);
    region_release(&registry->bounce_region);
    free(registry->bounces);
    *registry = (struct registry){0};
}

static int find_bounce(const struct registry *registry, bool sends)
{
    int first = sends ? 0 : BOUNCE_COUNT;

    for (int i = first; i < first + BOUNCE_COUNT; i++)
        if (!registry->is_taken[i])
            return i;
    return -1;
}

char *registry_take_bounce(struct registry *registry, bool sends)
{
    int index = find_bounce(registry, sends);

    if (index < 0)
        return NULL;
    registry->is_taken[index] = true;
    return registry->bounces + (size_t)index * BOUNCE_BYTES;
}

bool registry_has_bounce(const struct registry *registry, bool sends)
{
    return find_bounce(registry, sends) >= 0;
}

char *registry_discard_bounce(const struct registry *registry)
{
    return registry->bounces + (ARRAY_LENGTH(registry->is_taken) - 1) * BOUNCE_BYTES;
}

void registry_return_bounce(struct registry *registry, const char *bounce)
{
    registry->is_taken[(bounce - registry->bounces) / BOUNCE_BYTES] = false;
}
