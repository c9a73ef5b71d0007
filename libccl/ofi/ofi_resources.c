#include "ofi/ofi_resources.h"

#include <netdb.h>
#include <netinet/in.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/settings.h"
#include "base/sysfs.h"
#include "driver/ofi/select.h"
#include "driver/ofi/variables.h"
#include "wire/address.h"

/* Wait sets are deprecated in 2.x, and used only with 1.17. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define CLOSE(object)                 \
    do {                              \
        if (object)                   \
            fi_close(&(object)->fid); \
        (object) = NULL;              \
    } while (0)

static const char VERBS[] = "verbs;ofi_rxm";

static bool is_provider(const struct ofi_resources *resources, const char *name)
{
    return strcmp(resources->info->fabric_attr->prov_name, name) == 0;
}

void ofi_resources_explain_memlock(const struct ofi_resources *resources, bool is_refused,
                                   struct error *error)
{
    enum {
        POOL_KIB = 32 << 10 /* rxm pins its buffers 17 MiB at a time, and may fail silently */
    };
    struct rlimit limit;

    if ((!resources->registers && !is_provider(resources, "efa")) ||
        getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
        return;

    long long limit_kib = (long long)(limit.rlim_cur >> 10);
    if (is_refused || sysfs_read_number("/proc/self/status", "VmPin:") + POOL_KIB > limit_kib)
        error_format_line(error, "raise the limit on locked memory (ulimit -l), which is %lld KiB",
                          limit_kib);
}

static int fail(const struct ofi_resources *resources, const char *call, int result,
                struct error *error)
{
    error_format(error, "%s: %s failed: %s", resources->description, call,
                 resources->library->strerror(-result));
    if (result == -FI_ENOMEM)
        ofi_resources_explain_memlock(resources, true, error);
    if (result == -FI_EINVAL && is_provider(resources, VERBS) && strcmp(call, "fi_endpoint") == 0)
        error_format_line(error, "the completion queue may be too large for the NIC: "
                                 "set a lower FI_UNIVERSE_SIZE");
    return -1;
}

static int open_cq_with(struct ofi_resources *resources, enum fi_wait_obj wait_object)
{
    struct fi_cq_attr attributes = {
        .format = FI_CQ_FORMAT_MSG,
        .wait_obj = wait_object,
        .wait_set = resources->wait_set,
    };
    int result = fi_cq_open(resources->domain, &attributes, &resources->cq, NULL);

    if (result < 0)
        resources->cq = NULL;
    return result;
}

/* 1.17's net never clears its descriptor in fi_trywait(), but does in fi_wait() on a set. */
static int open_cq(struct ofi_resources *resources)
{
    struct fi_wait_attr set = {.wait_obj = FI_WAIT_FD};

    if (is_provider(resources, "net") &&
        fi_wait_open(resources->fabric, &set, &resources->wait_set) < 0)
        resources->wait_set = NULL;
    if (open_cq_with(resources, resources->wait_set ? FI_WAIT_SET : FI_WAIT_FD) < 0) {
        CLOSE(resources->wait_set);
        return open_cq_with(resources, FI_WAIT_NONE);
    }
    if (fi_control(&resources->cq->fid, FI_GETWAIT, &resources->wait_fd) < 0)
        resources->wait_fd = -1;
    resources->wait_fd_is_complete =
        resources->wait_fd >= 0 && (resources->wait_set || is_provider(resources, "tcp"));
    return 0;
}

/* Without one, efa aborts on an error that belongs to no operation. opx has none. */
static int open_eq(struct ofi_resources *resources)
{
    struct fi_eq_attr attributes = {.wait_obj = FI_WAIT_NONE};

    return is_provider(resources, "efa")
               ? fi_eq_open(resources->fabric, &attributes, &resources->eq, NULL)
               : 0;
}

static int open_registry(struct ofi_resources *resources, struct error *error)
{
    bool binds = resources->info->domain_attr->mr_mode & FI_MR_ENDPOINT;
    int result =
        registry_open(&resources->registry, resources->domain, binds ? resources->ep : NULL);

    return result < 0 ? fail(resources, "fi_mr_reg", result, error) : 0;
}

/* psm3 binds the calling thread, which is the program's, to the CPUs near its NIC. */
static int create_ep(struct ofi_resources *resources)
{
    cpu_set_t before, after;
    bool is_known = sched_getaffinity(0, sizeof before, &before) == 0;
    int result = fi_endpoint(resources->domain, resources->info, &resources->ep, NULL);

    if (is_known && sched_getaffinity(0, sizeof after, &after) == 0 && !CPU_EQUAL(&before, &after))
        sched_setaffinity(0, sizeof before, &before);
    return result;
}

static int open_ep(struct ofi_resources *resources)
{
    int result = create_ep(resources);

    if (result < 0) {
        resources->ep = NULL;
        return result;
    }
    result = fi_ep_bind(resources->ep, &resources->av->fid, 0);
    if (result == 0)
        result = fi_ep_bind(resources->ep, &resources->cq->fid, FI_TRANSMIT | FI_RECV);
    if (result == 0 && resources->eq)
        result = fi_ep_bind(resources->ep, &resources->eq->fid, 0);
    if (result == 0)
        result = fi_enable(resources->ep);
    /* 2.6's rxm has then freed a part of it, which fi_close() would free again. */
    if (result == -FI_ENOMEM && is_provider(resources, VERBS))
        resources->ep = NULL;
    if (result < 0)
        CLOSE(resources->ep);
    return result;
}

/* The ranks of a host begin at different ports. A peer may still have a connection to an endpoint
 * that has just closed, and would send into it what is meant for a new one on that port. So the
 * former port comes last, and the search begins far from it, where no neighbour has been either. */
static int port_to_try(const struct setting_value *range, int rank, int former, long attempt)
{
    long count = range->last - range->number + 1, old = former - range->number;

    if (old < 0 || old >= count)
        return (int)(range->number + (rank + attempt) % count);
    if (attempt == count - 1)
        return former;
    return (int)(range->number + (old + 1 + (count / 3 + attempt) % (count - 1)) % count);
}

static _Atomic int64_t last_close_ns;

/* A narrow range has no other ports than those just closed. So the peers get twice the longest
 * sleep of a progress thread to see their connections end. */
static void await_peers_after_close(void)
{
    int64_t left_ns = last_close_ns + 100 * NS_PER_MS - clock_now_ns();

    if (last_close_ns && left_ns > 0)
        usleep((useconds_t)(left_ns / NS_PER_US));
}

/* The providers' own variables for this would also bind the program's MPI. */
static int open_ep_in_range(struct ofi_resources *resources, int rank, struct error *error)
{
    static int former_port; /* under the loader's set-up lock */
    struct setting_value range;
    int result = -FI_EADDRINUSE, port = 0;

    if (setting_read(SETTING_PORT_RANGE, &range, error) < 0)
        return -1;
    if (!range.given || !resources->info->src_addr ||
        !fabric_uses_sockets(resources->info->fabric_attr->prov_name)) {
        result = open_ep(resources);
        return result < 0 ? fail(resources, "fi_endpoint", result, error) : 0;
    }
    await_peers_after_close();
    for (long i = 0, count = range.last - range.number + 1; i < count && result < 0; i++) {
        port = port_to_try(&range, rank, former_port, i);
        address_set_port(resources->info->src_addr, port);
        result = open_ep(resources);
        if (result < 0 && result != -FI_EADDRINUSE && result != -FI_EACCES)
            return fail(resources, "fi_endpoint", result, error);
    }
    if (result < 0)
        return error_set(error,
                         "%s: no port of --port-range or CCL_PORT_RANGE, %s, is free\n"
                         "widen it: each rank needs two",
                         resources->description, range.text);
    former_port = port;
    return 0;
}

/* libfabric lists only some of an interface's addresses. */
static void bind_to(struct fi_info *info, const char *address)
{
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST}, *found;

    if (getaddrinfo(address, NULL, &hints, &found) != 0)
        return;
    if (info->src_addr && found->ai_addrlen == info->src_addrlen)
        memcpy(info->src_addr, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
}

struct ofi_choice ofi_resources_choose(const struct endpoint_options *options, struct error *error)
{
    const struct fabric_list *list = fabric_list(error);
    struct fabric_request request =
        fabric_request(options->provider, options->local_address, options->rank);

    if (!list)
        return (struct ofi_choice){0};
    return (struct ofi_choice){list->fabric, fabric_choose(list, &request, error),
                               request.interface ? NULL : request.address};
}

static int choose_domain(struct ofi_resources *resources, const struct endpoint_options *options,
                         struct error *error)
{
    struct ofi_choice choice = ofi_resources_choose(options, error);
    const struct fabric_domain *domain = choice.domain;

    if (!domain)
        return -1;
    resources->library = choice.library;
    resources->info = resources->library->dupinfo(domain->info);
    if (!resources->info)
        return error_no_memory(error);
    if (fabric_uses_sockets(domain->provider) && choice.address)
        bind_to(resources->info, choice.address);
    resources->registers = resources->info->domain_attr->mr_mode & FI_MR_LOCAL;
    resources->is_stream =
        (is_provider(resources, "net") || is_provider(resources, "tcp")) && !resources->registers &&
        resources->info->domain_attr->cq_data_size > 0 && resources->info->tx_attr->iov_limit >= 3;
    snprintf(resources->description, sizeof resources->description, "%s on %s (libfabric %u.%u)",
             domain->provider, domain->name, resources->library->major, resources->library->minor);
    return 0;
}

/* Until it is enabled, an endpoint pins no memory. 1.17's rxm cannot close one that has no AV. */
static bool can_create_ep(const struct ofi_resources *resources)
{
    struct fi_av_attr attributes = {.type = resources->info->domain_attr->av_type, .count = 1};
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_ep *ep;
    bool can = false;

    if (fi_domain(resources->fabric, resources->info, &domain, NULL) < 0)
        return false;
    if (fi_av_open(domain, &attributes, &av, NULL) == 0) {
        can = fi_endpoint(domain, resources->info, &ep, NULL) == 0;
        if (can && fi_ep_bind(ep, &av->fid, 0) == 0)
            fi_close(&ep->fid);
        fi_close(&av->fid);
    }
    fi_close(&domain->fid);
    return can;
}

/* Those that are read again for each domain: efa's thresholds before 2.0, and the limit of cxi's
 * cache. Without a shared receive context, rxm may post a receive on a connection that it has just
 * closed, and crash. It takes no hint for one, and only a trial shows whether the NIC has any. */
static void set_variables(const struct ofi_resources *resources)
{
    if (is_provider(resources, "efa") || is_provider(resources, "cxi")) {
        fabric_set_variables(resources->library->is_own_copy);
    } else if (is_provider(resources, VERBS)) {
        fabric_set_srx_variable();
        if (!can_create_ep(resources))
            fabric_unset_variables();
    }
}

static int open_objects(struct ofi_resources *resources, const struct endpoint_options *options,
                        struct error *error)
{
    struct fi_av_attr av = {.count = (size_t)options->size};
    int result = fi_domain(resources->fabric, resources->info, &resources->domain, NULL);

    if (result < 0)
        return fail(resources, "fi_domain", result, error);
    result = open_cq(resources);
    if (result < 0)
        return fail(resources, "fi_cq_open", result, error);
    result = open_eq(resources);
    if (result < 0)
        return fail(resources, "fi_eq_open", result, error);
    av.type = resources->info->domain_attr->av_type;
    result = fi_av_open(resources->domain, &av, &resources->av, NULL);
    if (result < 0)
        return fail(resources, "fi_av_open", result, error);
    if (open_ep_in_range(resources, options->rank, error) < 0)
        return -1;
    return resources->registers ? open_registry(resources, error) : 0;
}

int ofi_resources_open(struct ofi_resources *resources, const struct endpoint_options *options,
                       struct error *error)
{
    *resources = (struct ofi_resources){.wait_fd = -1};
    if (choose_domain(resources, options, error) < 0)
        return -1;

    int result = resources->library->open(resources->info->fabric_attr, &resources->fabric, NULL);
    if (result < 0)
        return fail(resources, "fi_fabric", result, error);
    set_variables(resources);
    result = open_objects(resources, options, error);
    fabric_unset_variables();
    return result;
}

int ofi_resources_name(struct ofi_resources *resources, void *name, size_t *bytes,
                       struct error *error)
{
    int result = fi_getname(&resources->ep->fid, name, bytes);

    return result < 0 ? fail(resources, "fi_getname", result, error) : 0;
}

int ofi_resources_insert(struct ofi_resources *resources, const void *name, fi_addr_t *address,
                         struct error *error)
{
    int result = fi_av_insert(resources->av, name, 1, address, 0, NULL);

    return result == 1 ? 0
                       : fail(resources, "fi_av_insert", result < 0 ? result : -FI_EINVAL, error);
}

int ofi_resources_tag_bits(const struct ofi_resources *resources)
{
    uint64_t format = resources->info->ep_attr->mem_tag_format;

    return format ? 64 - __builtin_clzll(format) : 64;
}

bool ofi_resources_may_sleep(struct ofi_resources *resources)
{
    struct fid *cq = &resources->cq->fid;
    int result;

    if (resources->wait_fd < 0)
        return true;
    if (resources->wait_set)
        return fi_wait(resources->wait_set, 0) != 0;
    result = fi_trywait(resources->fabric, &cq, 1);
    if (result < 0 && result != -FI_EAGAIN) {
        resources->wait_fd = -1;
        resources->wait_fd_is_complete = false;
    }
    return result != -FI_EAGAIN;
}

void ofi_resources_stop(struct ofi_resources *resources)
{
    if (resources->ep && fi_close(&resources->ep->fid) != -FI_EBUSY)
        resources->ep = NULL;
}

void ofi_resources_close(struct ofi_resources *resources)
{
    registry_stop(&resources->registry);
    CLOSE(resources->ep);
    last_close_ns = clock_now_ns();
    registry_close(&resources->registry);
    CLOSE(resources->av);
    CLOSE(resources->eq);
    CLOSE(resources->cq);
    CLOSE(resources->wait_set);
    CLOSE(resources->domain);
    CLOSE(resources->fabric);
    if (resources->info)
        resources->library->freeinfo(resources->info);
    resources->info = NULL;
    resources->wait_fd = -1;
}
