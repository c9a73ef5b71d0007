#include "launcher/host.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/array.h"
#include "launcher/layout.h"
#include "runtime/rank_variables.h"

/* The port is let go again, for rank 0 to bind in whatever way it likes. */
static int find_free_port(struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t length = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int port;

    if (probe < 0 || bind(probe, (struct sockaddr *)&address, length) < 0 ||
        getsockname(probe, (struct sockaddr *)&address, &length) < 0)
        port = error_errno(error, "cannot find a free port for MASTER_PORT");
    else
        port = ntohs(address.sin_port);
    if (probe >= 0)
        close(probe);
    return port;
}

int host_survey(struct host *host, const struct job_description *job, struct host_offer *offer,
                struct error *error)
{
    host->job = job;
    if (gethostname(host->name, sizeof host->name) < 0)
        return error_errno(error, "cannot get the host's name");
    if (installation_find(&host->installation, error) < 0 ||
        topology_load(job->topology, &host->topology, error) < 0 ||
        allowed_find(&host->topology, &host->allowed, error) < 0)
        return -1;

    offer->name = host->name;
    offer->default_rank_count = placement_default_ranks(&host->topology, &host->allowed,
                                                        &(struct placement_request){0}, error);
    if (offer->default_rank_count < 0)
        return -1;
    offer->free_port = job->dry_run ? 0 : find_free_port(error);
    return offer->free_port < 0 ? -1 : 0;
}

int host_plan(struct host *host, const struct job_layout *layout, int index, struct error *error)
{
    if (index >= layout->host_count)
        return error_set(error, "the job's layout leaves out %s", host->name);

    struct placement_request request = {
        .rank_count = layout->hosts[index].rank_count,
        .binding = host->job->binding,
        .worker_count = host->job->worker_count,
        .workers_named = host->job->workers_named,
        .worker_affinity = host->job->worker_affinity,
        .worker_affinity_origin = host->job->worker_affinity_origin,
    };
    for (int i = 0; i < layout->host_count; i++)
        if (layout->hosts[i].rank_count > MAX(request.rank_count, request.fullest_rank_count))
            request.fullest_rank_count = layout->hosts[i].rank_count;

    host->layout = layout;
    host->index = index;
    host->first_rank = layout_first_rank(layout, index);
    host->world_size = layout_first_rank(layout, layout->host_count);
    return placement_plan(&host->topology, &host->allowed, &request, &host->plan, error);
}

void host_rank_variables(const struct host *host, int local_rank, struct environment *variables)
{
    struct rank_facts facts = {
        .world_rank = host->first_rank + local_rank,
        .world_size = host->world_size,
        .local_rank = local_rank,
        .local_size = host->plan.rank_count,
        .host_index = host->index,
        .thread_count = host->plan.ranks[local_rank].thread_count,
        .worker_count = host->job->worker_count,
        .worker_affinity = host->plan.worker_affinity,
        .master_address = host->layout->master_address,
        .installation = host->job->bundles_runtime ? &host->installation : NULL,
    };

    rank_variables_of_plan(&facts, host->job->environment, variables);
}

void host_free(struct host *host)
{
    plan_free(&host->plan);
    allowed_free(&host->allowed);
    if (!host->topology_is_lent)
        topology_free(&host->topology);
}
