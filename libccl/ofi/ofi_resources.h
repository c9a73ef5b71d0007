/* The libfabric objects behind an endpoint (fabric, domain, CQ, EQ, AV, EP), and their provider's
 * modes. Nothing here locks. */
#ifndef OFI_OFI_RESOURCES_H
#define OFI_OFI_RESOURCES_H

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "driver/ofi/loader.h"
#include "ofi/endpoint.h"
#include "ofi/registration.h"

struct ofi_resources {
    const struct fabric *library;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_wait *wait_set; /* or NULL */
    struct fid_cq *cq;
    struct fid_eq *eq; /* or NULL */
    struct fid_av *av;
    struct fid_ep *ep;
    int wait_fd;              /* readable when the provider has work; or -1 */
    bool wait_fd_is_complete; /* it has no work, such as a timer, that wait_fd does not show */
    bool registers;           /* local memory must be registered */
    bool is_stream;           /* the provider puts its messages into a TCP stream as they are */
    struct registry registry; /* open if `registers` */
    char description[160];
};

struct ofi_choice {
    const struct fabric *library;
    const struct fabric_domain *domain; /* lasts as long as the process; NULL after an error */
    const char *address;                /* to which a provider on sockets is bound; or NULL */
};

/* What ofi_resources_open() would take. */
struct ofi_choice ofi_resources_choose(const struct endpoint_options *options, struct error *error);

/* Whether it succeeds or not, ofi_resources_close() follows. */
int ofi_resources_open(struct ofi_resources *resources, const struct endpoint_options *options,
                       struct error *error);

/* `bytes` is the room, and becomes the length. */
int ofi_resources_name(struct ofi_resources *resources, void *name, size_t *bytes,
                       struct error *error);
int ofi_resources_insert(struct ofi_resources *resources, const void *name, fi_addr_t *address,
                         struct error *error);

/* Adds a line that names the limit on locked memory, if the provider is subject to one, and either
 * `is_refused` says that it got no memory or the limit is nearly reached. */
void ofi_resources_explain_memlock(const struct ofi_resources *resources, bool is_refused,
                                   struct error *error);

/* How many of a tag's low bits the provider matches. */
int ofi_resources_tag_bits(const struct ofi_resources *resources);

/* Whether the caller may now sleep until wait_fd is readable. */
bool ofi_resources_may_sleep(struct ofi_resources *resources);

/* Ends all operations, with no completions. Some providers refuse while regions are registered,
 * and ofi_resources_close() then does it. */
void ofi_resources_stop(struct ofi_resources *resources);
void ofi_resources_close(struct ofi_resources *resources);

#endif
