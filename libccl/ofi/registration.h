/* Memory registration, for providers that require it (FI_MR_LOCAL), and the bounce buffers through
 * which data goes whose memory cannot be registered. Nothing is cached, since the program may unmap
 * or remap its memory between calls. Nothing here locks. */
#ifndef OFI_REGISTRATION_H
#define OFI_REGISTRATION_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdbool.h>
#include <sys/queue.h>

enum {
    BOUNCE_BYTES = 256 << 10,
    BOUNCE_COUNT = 4, /* for sends, and as many for receives */
};

/* An attempt to register a range. It is shared by counting its users, and may outlive the registry.
 */
struct region {
    struct fid_mr *mr; /* NULL if the attempt failed, or the registry has ended it */
    int failure;       /* the attempt's libfabric error, negative; or 0 */
    unsigned users;
    LIST_ENTRY(region) link; /* while it has `mr` */
};

/* Zeroed, it is closed. */
struct registry {
    struct fid_domain *domain;
    struct fid_ep *ep; /* to which regions are bound (FI_MR_ENDPOINT); or NULL */
    uint64_t next_key;
    LIST_HEAD(, region) regions;
    char *bounces;
    struct region *bounce_region;
    bool is_taken[2 * BOUNCE_COUNT + 1]; /* the last is never taken: it is for discards */
};

/* Registers the bounce buffers, which could not be done once the memlock limit has been reached.
 * Returns 0 or a libfabric error; registry_close() follows either. */
int registry_open(struct registry *registry, struct fid_domain *domain, struct fid_ep *ep);

/* Ends all registrations. */
void registry_stop(struct registry *registry);

/* After the provider has ended all operations. */
void registry_close(struct registry *registry);

/* With one user. NULL if there is no memory. */
struct region *region_create(struct registry *registry, void *data, size_t bytes, uint64_t access);

/* These take NULL. */
struct region *region_share(struct region *region);
void region_release(struct region **region);

static inline bool region_is_registered(const struct region *region)
{
    return region && region->mr;
}

static inline void *region_descriptor(const struct region *region)
{
    return region_is_registered(region) ? fi_mr_desc(region->mr) : NULL;
}

/* Whole pages, for free(). Where fork support is on, a child lacks the pages that are registered,
 * so nothing else may lie in them. */
void *registry_allocate(size_t bytes);

/* NULL while all are taken. Receives cannot take those of sends, for which the peers' receives may
 * be waiting. */
char *registry_take_bounce(struct registry *registry, bool sends);
bool registry_has_bounce(const struct registry *registry, bool sends);

/* One buffer for all receives whose data nobody reads, since they may stay posted for long. */
char *registry_discard_bounce(const struct registry *registry);

void registry_return_bounce(struct registry *registry, const char *bounce);

#endif
