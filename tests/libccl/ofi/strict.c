/* It asks for FI_CONTEXT2; has small messages and no wait object; refuses one operation in four;
 * and gives completions in reverse. STRICT_TAGS is its mem_tag_format, and STRICT_MESSAGE_BYTES
 * another max_msg_size. STRICT_PROVIDER adds the demands of one provider:
 *
 *     verbs  The default. FI_MR_LOCAL, with cxi's FI_MR_ENDPOINT and one buffer a send. Memory is
 *            registered for writing, whatever the access that is asked for.
 *     efa    It takes that name. FI_REMOTE_COMM alone, no FI_MR_LOCAL, interface 1.18
 *            and an event queue. It takes its threshold for RDMA from the environment.
 *     psm3   It binds the thread that opens an endpoint.
 *     opx    FI_ASYNC_IOV, no event queue, and no text for its errors. */
#include "libccl/ofi/strict.h"

#include <config.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "support/random.h"

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name, version) ((__typeof__(&(name)))find(#name, version))
#define DEMAND(condition) ((condition) ? (void)0 : violate(#condition))

enum {
    INJECT_BYTES = 64,
    SCRIBBLE = 0xc5,
    PROVIDER_ERRNO = 12,
};

struct region {
    struct fid_mr mr;
    const char *start, *end;
    uint64_t access;
    struct fid *ep;
    bool is_enabled;
};

EXPORTED struct strict strict;

/* The real tables, and ours. All objects are of one provider. */
static struct fi_ops_fabric real_fabric, our_fabric;
static struct fi_ops_domain real_domain, our_domain;
static struct fi_ops_cq real_cq, our_cq;
static struct fi_ops_msg real_msg, our_msg;
static struct fi_ops_tagged real_tagged, our_tagged;
static struct fi_ops real_ep, our_ep;
static uint64_t tag_format;
static size_t message_bytes;
static char real_name[64];
static _Thread_local bool has_eq; /* the endpoint that this thread is opening */
static _Thread_local void *failed_context;

static void violate(const char *demand)
{
    fprintf(stderr, "strict libfabric: it is not so that %s\n", demand);
    abort();
}

static void *find(const char *name, const char *version)
{
    void *library = dlopen(LIBFABRIC_LIBRARY_DIR "/libfabric.so.1", RTLD_LAZY);

    DEMAND(library);
    return dlvsym(library, name, version);
}

static bool acts_as(const char *provider)
{
    return strcmp(getenv("STRICT_PROVIDER") ?: "verbs", provider) == 0;
}

/* efa's cache, which registers otherwise, is only for a user who has chosen its monitor. */
static bool needs_regions(void)
{
    return acts_as("verbs") || (acts_as("efa") && !getenv("FI_MR_CACHE_MONITOR"));
}

static bool refuses(void)
{
    static _Thread_local uint64_t state;
    bool is_refused = random_below(&state, 4) == 0;

    strict.refusals += is_refused;
    return is_refused;
}

static void check(struct fid_ep *ep, const char *data, size_t bytes, const struct region *region,
                  uint64_t access, void *context)
{
    DEMAND(bytes <= message_bytes);
    DEMAND(context);
    memset(context, SCRIBBLE, sizeof(struct fi_context2));
    if (bytes == 0 || !needs_regions())
        return;
    DEMAND(region && (acts_as("efa") || (region->is_enabled && region->ep == &ep->fid)));
    DEMAND(region->start <= data && data + bytes <= region->end && (region->access & access));
}

static ssize_t post_recv(struct fid_ep *ep, void *data, size_t bytes, void *region, fi_addr_t peer,
                         void *context)
{
    const struct region *pages = region;

    check(ep, data, bytes, region, FI_RECV, context);
    /* With fork support a child lacks these pages, and whatever else lies in them. */
    DEMAND(!pages || (uintptr_t)pages->start % (uintptr_t)getpagesize() == 0);
    return refuses() ? -FI_EAGAIN : real_msg.recv(ep, data, bytes, NULL, peer, context);
}

static ssize_t post_send(struct fid_ep *ep, const void *data, size_t bytes, void *region,
                         fi_addr_t peer, void *context)
{
    check(ep, data, bytes, region, FI_SEND, context);
    return refuses() ? -FI_EAGAIN : real_msg.send(ep, data, bytes, NULL, peer, context);
}

/* An array on the caller's stack would not last until the completion. */
static ssize_t post_sendv(struct fid_ep *ep, const struct iovec *parts, void **regions,
                          size_t count, fi_addr_t peer, void *context)
{
    uintptr_t above_frame = (uintptr_t)parts - (uintptr_t)__builtin_frame_address(0);

    DEMAND(!needs_regions() && (!acts_as("opx") || above_frame > 1 << 16));
    check(ep, NULL, 0, NULL, FI_SEND, context);
    return refuses() ? -FI_EAGAIN : real_msg.sendv(ep, parts, regions, count, peer, context);
}

static ssize_t post_inject(struct fid_ep *ep, const void *data, size_t bytes, fi_addr_t peer)
{
    DEMAND(bytes <= INJECT_BYTES);
    return refuses() ? -FI_EAGAIN : real_msg.inject(ep, data, bytes, peer);
}

static ssize_t post_trecv(struct fid_ep *ep, void *data, size_t bytes, void *region, fi_addr_t peer,
                          uint64_t tag, uint64_t ignore, void *context)
{
    check(ep, data, bytes, region, FI_RECV, context);
    DEMAND(!(tag & ~tag_format));
    strict.tag = tag;
    return refuses() ? -FI_EAGAIN
                     : real_tagged.recv(ep, data, bytes, NULL, peer, tag, ignore, context);
}

static ssize_t post_tsend(struct fid_ep *ep, const void *data, size_t bytes, void *region,
                          fi_addr_t peer, uint64_t tag, void *context)
{
    check(ep, data, bytes, region, FI_SEND, context);
    DEMAND(!(tag & ~tag_format));
    return refuses() ? -FI_EAGAIN : real_tagged.send(ep, data, bytes, NULL, peer, tag, context);
}

static ssize_t read_cq(struct fid_cq *cq, void *buffer, size_t room)
{
    struct fi_cq_msg_entry *entries = buffer;
    bool fails = strict.fail_tagged;
    ssize_t count = real_cq.read(cq, buffer, fails ? 1 : room);
    int receives = 0;

    for (ssize_t i = 0; i < count; i++) {
        const unsigned char *context = entries[i].op_context;

        for (size_t at = 0; at < sizeof(struct fi_context2); at++)
            DEMAND(context[at] == SCRIBBLE);
        receives += !!(entries[i].flags & FI_RECV);
    }
    for (ssize_t i = 0; i < count / 2; i++) {
        struct fi_cq_msg_entry entry = entries[i];

        entries[i] = entries[count - 1 - i];
        entries[count - 1 - i] = entry;
    }
    strict.reversals += receives > 1;
    if (!fails || count != 1 || !receives || !(entries[0].flags & FI_TAGGED))
        return count;
    strict.fail_tagged = false;
    failed_context = entries[0].op_context;
    return -FI_EAVAIL;
}

static ssize_t read_failure(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
    static char text[] = "the text of its data";

    if (!failed_context)
        return real_cq.readerr(cq, entry, flags);
    *entry = (struct fi_cq_err_entry){.op_context = failed_context,
                                      .err = FI_EIO,
                                      .prov_errno = PROVIDER_ERRNO,
                                      .err_data = text,
                                      .err_data_size = sizeof text};
    failed_context = NULL;
    return 1;
}

static const char *explain_failure(struct fid_cq *cq, int number, const void *data, char *buffer,
                                   size_t room)
{
    if (number != PROVIDER_ERRNO)
        return real_cq.strerror(cq, number, data, buffer, room);
    return acts_as("opx") ? NULL : data ?: "the text of its number";
}

static ssize_t read_event(struct fid_eq *eq, struct fi_eq_err_entry *entry, uint64_t flags)
{
    int failure = atomic_exchange(&strict.event, 0);

    DEMAND(eq && flags == 0);
    *entry = (struct fi_eq_err_entry){.err = failure, .prov_errno = PROVIDER_ERRNO};
    return failure ? (ssize_t)sizeof *entry : -FI_EAGAIN;
}

static int close_eq(struct fid *fid)
{
    free(fid);
    return 0;
}

static int open_eq(struct fid_fabric *fabric, struct fi_eq_attr *attributes, struct fid_eq **eq,
                   void *context)
{
    static struct fi_ops operations = {sizeof operations, close_eq};
    static struct fi_ops_eq reading = {sizeof reading, .readerr = read_event};

    DEMAND(fabric && attributes);
    *eq = acts_as("efa") ? malloc(sizeof **eq) : NULL;
    if (!*eq)
        return -FI_ENOSYS;
    **eq = (struct fid_eq){{FI_CLASS_EQ, context, &operations}, &reading};
    return 0;
}

static int bind_ep(struct fid *ep, struct fid *object, uint64_t flags)
{
    has_eq |= object->fclass == FI_CLASS_EQ;
    return object->fclass == FI_CLASS_EQ ? 0 : real_ep.bind(ep, object, flags);
}

static int control_ep(struct fid *ep, int command, void *argument)
{
    DEMAND(command != FI_ENABLE || has_eq || !acts_as("efa"));
    has_eq = false;
    return real_ep.control(ep, command, argument);
}

/* Adds 0 to a word, which disturbs no other thread. */
static bool is_writable(const char *data)
{
    uint32_t nobody = 0;

    return syscall(SYS_futex, &nobody, FUTEX_WAKE_OP_PRIVATE, 0, NULL, data - (uintptr_t)data % 4,
                   FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0)) >= 0 ||
           errno != EFAULT;
}

static int close_region(struct fid *fid)
{
    const struct region *region = (struct region *)fid;
    size_t bytes = (size_t)(region->end - region->start);

    strict.regions--;
    strict.locked_bytes -= bytes;
    strict.large_bytes -= bytes >= STRICT_LARGE_BYTES ? bytes : 0;
    free(fid);
    return 0;
}

static int bind_region(struct fid *fid, struct fid *ep, uint64_t flags)
{
    DEMAND(ep->fclass == FI_CLASS_EP && flags == 0);
    ((struct region *)fid)->ep = ep;
    return 0;
}

static int control_region(struct fid *fid, int command, void *argument)
{
    struct region *region = (struct region *)fid;

    DEMAND(command == FI_ENABLE && !argument && region->ep);
    region->is_enabled = true;
    return 0;
}

static int register_region(struct fid *domain, const void *data, size_t bytes, uint64_t access,
                           uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **mr,
                           void *context)
{
    static struct fi_ops operations = {sizeof operations, close_region, bind_region,
                                       control_region};
    bool fits = !strict.lock_limit || strict.locked_bytes + bytes <= strict.lock_limit;

    DEMAND(needs_regions() && domain && bytes > 0 && offset == 0 && flags == 0);
    bool may_write = is_writable(data) && is_writable((const char *)data + bytes - 1);
    struct region *region = fits && may_write ? malloc(sizeof *region) : NULL;
    strict.large_registrations += bytes >= STRICT_LARGE_BYTES;
    strict.failed_registrations += !region;
    if (!region)
        return may_write ? -FI_ENOMEM : -FI_EFAULT;
    *region = (struct region){
        .mr = {.fid = {FI_CLASS_MR, context, &operations}, .mem_desc = region, .key = key},
        .start = data,
        .end = (const char *)data + bytes,
        .access = access,
    };
    strict.regions++;
    strict.locked_bytes += bytes;
    strict.large_bytes += bytes >= STRICT_LARGE_BYTES ? bytes : 0;
    *mr = &region->mr;
    return 0;
}

static int open_cq(struct fid_domain *domain, struct fi_cq_attr *attributes, struct fid_cq **cq,
                   void *context)
{
    if (attributes->wait_obj != FI_WAIT_NONE)
        return -FI_ENOSYS;
    DEMAND(real_domain.cq_open(domain, attributes, cq, context) == 0);
    if (!our_cq.size) {
        our_cq = real_cq = *(*cq)->ops;
        our_cq.read = read_cq;
        our_cq.readerr = read_failure;
        our_cq.strerror = explain_failure;
    }
    (*cq)->ops = &our_cq;
    return 0;
}

/* A copy that the real libfabric accepts. */
static struct fi_info with_real_name(const struct fi_info *info, struct fi_fabric_attr *attributes)
{
    struct fi_info copy = *info;

    *attributes = *info->fabric_attr;
    if (acts_as("efa"))
        attributes->prov_name = real_name;
    copy.fabric_attr = attributes;
    return copy;
}

static void bind_thread(void)
{
    cpu_set_t cpus = {0};

    CPU_SET(sched_getcpu(), &cpus);
    DEMAND(sched_setaffinity(0, sizeof cpus, &cpus) == 0);
}

/* Calls that are not checked are left NULL. */
static int open_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
                   void *context)
{
    /* The provider opens others for itself. */
    if (info->ep_attr->type != FI_EP_RDM)
        return real_domain.endpoint(domain, info, ep, context);

    struct fi_fabric_attr attributes;
    struct fi_info real = with_real_name(info, &attributes);
    DEMAND(real_domain.endpoint(domain, &real, ep, context) == 0);
    if (acts_as("psm3"))
        bind_thread();
    if (!our_msg.size) {
        our_ep = real_ep = *(*ep)->fid.ops;
        our_ep.bind = bind_ep;
        our_ep.control = control_ep;
        real_msg = *(*ep)->msg;
        real_tagged = *(*ep)->tagged;
        our_msg = (struct fi_ops_msg){sizeof our_msg, .recv = post_recv, .send = post_send,
                                      .sendv = post_sendv, .inject = post_inject};
        our_tagged =
            (struct fi_ops_tagged){sizeof our_tagged, .recv = post_trecv, .send = post_tsend};
    }
    (*ep)->fid.ops = &our_ep;
    (*ep)->msg = &our_msg;
    (*ep)->tagged = &our_tagged;
    return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
                       void *context)
{
    static struct fi_ops_mr regions = {sizeof regions, .reg = register_region};
    struct fi_fabric_attr attributes;
    struct fi_info real = with_real_name(info, &attributes);

    DEMAND(!acts_as("efa") || !(info->caps & FI_LOCAL_COMM));
    DEMAND(!acts_as("efa") || getenv("FI_EFA_INTER_MIN_READ_MESSAGE_SIZE"));
    DEMAND(real_fabric.domain(fabric, &real, domain, context) == 0);
    if (!our_domain.size) {
        our_domain = real_domain = *(*domain)->ops;
        our_domain.cq_open = open_cq;
        our_domain.endpoint = open_ep;
    }
    (*domain)->ops = &our_domain;
    (*domain)->mr = &regions;
    return 0;
}

EXPORTED int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    struct fi_fabric_attr real;

    with_real_name(&(struct fi_info){.fabric_attr = attr}, &real);
    DEMAND(!acts_as("efa") || attr->api_version == FI_VERSION(1, 18));
    real.api_version = FI_VERSION(1, 11);
    DEMAND(REAL(fi_fabric, "FABRIC_1.1")(&real, fabric, context) == 0);
    if (!our_fabric.size) {
        our_fabric = real_fabric = *(*fabric)->ops;
        our_fabric.domain = open_domain;
        our_fabric.eq_open = open_eq;
    }
    (*fabric)->ops = &our_fabric;
    return 0;
}

/* Providers read these as they are loaded, or when they are first asked. */
static void read_variables(void)
{
    static bool has_started;
    struct utsname system;

    DEMAND(uname(&system) == 0);
    if (strverscmp(system.release, "5.13") < 0)
        DEMAND(getenv("RDMAV_FORK_SAFE") && getenv("CXI_FORK_SAFE"));
    if (!has_started) {
        strict.universe = (int)strtol(getenv("FI_UNIVERSE_SIZE") ?: "0", NULL, 10);
        strict.cache_count = (int)strtol(getenv("FI_MR_CACHE_MAX_COUNT") ?: "-1", NULL, 10);
    }
    has_started = true;
}

/* It has one NIC, which is loopback. As the real one, it answers hints that suit it badly. */
static void become_efa(struct fi_info *info, uint32_t version, const struct fi_info *hints)
{
    const char *name = info->fabric_attr->prov_name;

    if (strcmp(info->domain_attr->name, "lo") != 0 || info->addr_format != FI_SOCKADDR_IN ||
        real_name[0] || (strcmp(name, "net") != 0 && strcmp(name, "tcp") != 0))
        return;
    snprintf(real_name, sizeof real_name, "%s", name);
    strcpy(info->fabric_attr->prov_name, "efa"); // NOLINT: as long as the old name
    info->fabric_attr->api_version = version;
    info->caps |= FI_LOCAL_COMM;
    if ((hints->caps & (FI_LOCAL_COMM | FI_REMOTE_COMM)) == FI_REMOTE_COMM)
        info->caps &= ~FI_LOCAL_COMM;
    info->domain_attr->mr_mode |= hints->domain_attr->mr_mode & FI_MR_LOCAL;
}

static void add_demands(struct fi_info *info, const struct fi_info *hints)
{
    const int modes = FI_MR_LOCAL | FI_MR_ENDPOINT | FI_MR_ALLOCATED | FI_MR_PROV_KEY;

    info->mode |= FI_CONTEXT2 | (acts_as("opx") ? FI_ASYNC_IOV : 0);
    DEMAND(!(info->mode & ~hints->mode));
    info->ep_attr->max_msg_size = message_bytes;
    info->ep_attr->mem_tag_format = tag_format;
    info->tx_attr->inject_size = INJECT_BYTES;
    info->tx_attr->iov_limit = acts_as("verbs") ? 1 : 2;
    if (acts_as("verbs")) {
        DEMAND((hints->domain_attr->mr_mode & modes) == modes);
        info->domain_attr->mr_mode |= modes;
    }
}

EXPORTED int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                        const struct fi_info *hints, struct fi_info **info)
{
    __typeof__(&fi_getinfo) getinfo = REAL(fi_getinfo, "FABRIC_1.3");
    const char *tags = getenv("STRICT_TAGS"), *bytes = getenv("STRICT_MESSAGE_BYTES");

    read_variables();
    if (!hints)
        return getinfo(version, node, service, flags, hints, info);

    struct fi_info real = *hints;
    real.caps &= ~FI_REMOTE_COMM; /* which would leave loopback out */
    real.fabric_attr = &(struct fi_fabric_attr){.prov_name = "^verbs"};
    DEMAND(getinfo(FI_VERSION(1, 11), node, service, flags, &real, info) == 0 && tags);
    tag_format = strtoull(tags, NULL, 16);
    message_bytes = bytes ? strtoull(bytes, NULL, 10) : STRICT_MESSAGE_BYTES;
    real_name[0] = '\0';
    for (struct fi_info *each = *info; each; each = each->next) {
        add_demands(each, hints);
        if (acts_as("efa"))
            become_efa(each, version, hints);
    }
    return 0;
}

EXPORTED struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo, "FABRIC_1.3")(info);
}

EXPORTED void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo, "FABRIC_1.3")(info);
}

EXPORTED const char *fi_strerror(int errnum)
{
    return REAL(fi_strerror, "FABRIC_1.0")(errnum);
}

EXPORTED uint32_t fi_version(void)
{
    return acts_as("efa") ? FI_VERSION(2, 6) : REAL(fi_version, "FABRIC_1.0")();
}
