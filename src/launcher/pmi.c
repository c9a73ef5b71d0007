#include "launcher/pmi.h"

#include <stdlib.h>

struct pmi {
    struct loop *loop;
    const struct host *host;
    struct pmi_handler handler;
    struct watch aborts;
};

static void on_aborts(void *context)
{
    const struct pmi *pmi = context;
    struct pmix_service_abort request;

    while (pmix_service_take_abort(&request))
        pmi->handler.aborted(
            pmi->handler.context,
            &(struct rank_abort){request.world_rank, request.status, request.reason});
}

struct pmi *pmi_create(struct loop *loop, struct host *host, const char *folder,
                       struct pmi_handler handler, struct error *error)
{
    struct pmix_service_job job = {
        .name = host->job->pmix_namespace,
        .hosts = host->layout->hosts,
        .host_count = host->layout->host_count,
        .host_index = host->index,
        .oversubscribed = host->plan.rank_count > hwloc_bitmap_weight(host->allowed.cpus),
        .folder = folder,
    };

    host->topology_is_lent = true;
    int fd = pmix_service_start(host->topology.hwloc, host->name, folder, error);
    if (fd < 0 || pmix_service_add_job(&job, error) < 0)
        return NULL;

    struct pmi *pmi = malloc(sizeof *pmi);
    if (!pmi) {
        error_format(error, "out of memory");
        return NULL;
    }
    *pmi = (struct pmi){loop, host, handler, {.fd = fd, .ready = on_aborts, .context = pmi}};
    loop_watch(loop, &pmi->aborts, EPOLLIN);
    return pmi;
}

void pmi_destroy(struct pmi *pmi)
{
    if (pmi)
        loop_watch(pmi->loop, &pmi->aborts, 0);
    free(pmi);
}

int pmi_admit(struct pmi *pmi, int local_rank, int rank_fd, struct environment *variables, int *fd,
              struct error *error)
{
    (void)rank_fd;
    *fd = -1;
    return pmix_service_variables(pmi->host->job->pmix_namespace,
                                  pmi->host->first_rank + local_rank, variables, error);
}

void pmi_rank_ended(struct pmi *pmi, int local_rank, bool succeeded)
{
    (void)local_rank, (void)succeeded;
    on_aborts(pmi);
}
