#include "launcher/agent/host_plan.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "affinity/hardware/cuda_order.h"
#include "affinity/hardware/visibility.h"
#include "base/array.h"
#include "base/cgroup.h"
#include "base/settings.h"
#include "runtime/env/batch_job.h"
#include "runtime/env/inheritance.h"
#include "runtime/env/slurm_step.h"
#include "runtime/rank_variables.h"

/* Returns the port, which the kernel chooses for 0, or -1 with errno. It is released again, for
 * rank 0 to bind in whatever way it likes. */
static int try_port(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    socklen_t length = sizeof address;
    int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (probe < 0)
        return -1;
    /* As PyTorch does: a range may be full of the last job's closed connections. */
    if (port > 0)
        setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));

    bool is_free = bind(probe, (struct sockaddr *)&address, length) == 0 &&
                   getsockname(probe, (struct sockaddr *)&address, &length) == 0;
    int failure = errno;
    close(probe);
    errno = failure;
    return is_free ? ntohs(address.sin_port) : -1;
}

/* Jobs that start together in one range begin to look at different ports. Most jobs never use the
 * port, so a full range is only worth a warning, which the front gives. */
static int find_free_port(const struct jobspec *job, struct error *error)
{
    int count = job->last_port > 0 ? job->last_port - job->first_port + 1 : 0;
    int port = -1;

    for (int i = 0; port < 0 && i < count; i++)
        port = try_port(job->first_port + (getpid() + i) % count);
    if (port < 0)
        port = try_port(0);
    return port < 0 ? error_errno(error, "cannot find a free port for MASTER_PORT") : port;
}

static int copy_jobspec(struct host *host, const struct jobspec *job, struct error *error)
{
    const char *const *own = (const char *const *)environ;

    for (const char *const *entry = job->environment; entry && *entry; entry++)
        text_list_append(&host->environment, *entry);
    if (job->step_environment && *job->step_environment)
        slurm_step_pass_on(job->step_environment, own, &host->environment);
    /* -x wins over the step, also where it only repeats the value that srun was given. */
    for (const char *const *entry = job->exports; entry && *entry; entry++) {
        const char *value = environment_find(job->environment, *entry);

        if (value)
            environment_set(&host->environment, *entry, "%s", value);
    }
    inheritance_add_host(own, &host->environment);
    batch_job_add_pbs_gpus(&host->environment);
    host->own_job = *job;
    host->own_job.placement.devices = &host->devices;
    if (host->environment.count > 0)
        host->own_job.environment = text_list_entries(&host->environment);
    host->job = &host->own_job;
    return text_list_check(&host->environment, error);
}

/* Without CUDA's order, ranks still get the user's GPUs, though perhaps not the nearest CPUs. */
static void follow_cuda_order(struct host *host)
{
    struct error why = {"a topology file does not give it"};

    if (cuda_order_matters(&host->devices, host->job->environment) &&
        (!host->topology.is_local ||
         cuda_order_apply(&host->devices, host->job->environment, &why) < 0))
        host->cuda_order_failure = why;
}

static int discover(struct host *host, struct error *error)
{
    const struct jobspec *job = host->job;

    if (topology_load(job->topology, &host->topology, error) < 0 ||
        allowed_find(&host->topology, &host->allowed, error) < 0 ||
        (job->cpu_list && allowed_apply_list(&host->allowed, job->cpu_list, error) < 0))
        return -1;
    if (host->topology.is_local)
        host->allowed.quota = cgroup_cpu_quota().cpus;
    if (devices_find(&host->topology, job->environment, &host->devices, error) < 0)
        return -1;
    follow_cuda_order(host);
    return 0;
}

static int open_app(struct host *host, int number, struct error *error)
{
    const struct jobspec *job = host->job;
    const struct job_app *given = &job->apps[number];
    struct host_app *app = host->apps[number] = calloc(1, sizeof *app);
    struct text_list variables = {(char **)given->variables};

    while (variables.entries && variables.entries[variables.count])
        variables.count++;
    if (!app || !(app->environment = environment_overlay(job->environment, &variables)))
        return error_no_memory(error);
    app->arguments = given->arguments;
    app->working_directory = given->working_directory ?: job->front_directory;

    struct runtime_request request = {
        .word = job->runtime,
        .command = {app->arguments, app->environment, app->working_directory},
        .needs_torch_backend = job->needs_torch_backend,
        .stands_in_for_torch_ccl = job->stands_in_for_torch_ccl,
    };
    return runtime_choose(&request, &host->installation, &app->runtime, error);
}

static int assign_apps(struct host *host, int rank_count, struct error *error)
{
    const struct jobspec *job = host->job;

    if (job->app_count == 0)
        return error_set(error, "the job has no program");
    for (int i = 0; i < job->app_count; i++)
        host->app_rank_counts[i] = job->apps[i].rank_count ?: host->world_size;
    for (int i = 0, number = 0, end = host->app_rank_counts[0]; i < rank_count; i++) {
        while (host->world_ranks[i] >= end && number + 1 < job->app_count)
            end += host->app_rank_counts[++number];
        host->rank_apps[i] = number;
        if (!host->apps[number] && open_app(host, number, error) < 0)
            return -1;
    }
    return 0;
}

static int count_default_ranks(const struct host *host, struct error *error)
{
    int rule = host->job->ranks_per_host_rule, gpu_count = 0;

    if (rule == ONE_RANK_PER_DEFAULT)
        return placement_default_ranks(&host->topology, &host->allowed, &host->job->placement,
                                       error);
    for (int i = 0; i < host->devices.gpu_count; i++)
        gpu_count += host->devices.gpus[i].visible_index >= 0;
    if (rule == ONE_RANK_PER_GPU && gpu_count == 0)
        return error_set(
            error, "one rank for each GPU was asked for, but %s has none that the job may use",
            host->name);
    return rule != ONE_RANK_PER_CPU && gpu_count > 0 ? gpu_count
                                                     : hwloc_bitmap_weight(host->allowed.cpus);
}

int host_probe(struct host *host, const struct jobspec *job, int index,
               struct host_resources *resources, struct error *error)
{
    host->index = index;
    if (copy_jobspec(host, job, error) < 0)
        return -1;
    if (gethostname(host->name, sizeof host->name) < 0)
        return error_errno(error, "cannot get the host's name");
    if (installation_find(&host->installation, error) < 0 || discover(host, error) < 0)
        return -1;

    const char *users_port = environment_find(host->job->environment, "MASTER_PORT");
    *resources = (struct host_resources){host->name};
    resources->default_rank_count = count_default_ranks(host, error);
    if (resources->default_rank_count < 0)
        return -1;
    if (host->index == 0 && !job->dry_run && !(users_port && *users_port))
        resources->free_port = find_free_port(job, error);
    return resources->free_port < 0 ? -1 : 0;
}

/* A dry run sees the other jobs' reservations, and makes none. */
static int plan_among_others(struct host *host, struct placement_request *request,
                             struct error *error)
{
    hwloc_bitmap_t claimed = hwloc_bitmap_alloc();

    if (!claimed)
        return error_no_memory(error);
    cpu_reserve_find_taken(&host->cpu_reserve, claimed);
    request->claimed_cpus = claimed;

    int result = placement_plan(&host->topology, &host->allowed, request, &host->plan, error);
    cpu_reserve_take(&host->cpu_reserve, result == 0 && !host->job->dry_run ? &host->plan : NULL);
    hwloc_bitmap_free(claimed);
    return result;
}

/* The variable sizes the allocation. Jobs often ask for one task and run many ranks in it. */
static int note_cpus_per_task(struct host *host, struct error *error)
{
    const char *asked = environment_find(host->job->environment, "SLURM_CPUS_PER_TASK");
    char planned[24];

    snprintf(planned, sizeof planned, "%zu", host->plan.ranks[0].domain.count);
    if (!asked || !*asked || strcmp(asked, planned) == 0)
        return 0;
    return plan_note(&host->plan, error,
                     "SLURM_CPUS_PER_TASK=%.16s does not size the ranks; "
                     "--bind-to hwthread --cpus-per-rank %.16s does",
                     asked, asked);
}

static int add_notes(struct host *host, struct error *error)
{
    const char *threads = environment_find(host->job->environment, "OMP_NUM_THREADS");
    const char *why = host->cuda_order_failure.text;
    const struct other_libccl *other = &host_app_of(host, 0)->runtime.other;
    struct plan *plan = &host->plan;

    /* The table shows the plan's thread counts, which the user's own number overrides. */
    if (threads && *threads &&
        plan_note(plan, error, "OMP_NUM_THREADS is set, so each rank gets %.16s instead", threads) <
            0)
        return -1;
    if (*why &&
        plan_note(plan, error,
                  "CUDA's order of the GPUs is unknown, so the plan assumes PCI order (%.*s)",
                  (int)strcspn(why, "\n"), why) < 0)
        return -1;
    if (note_cpus_per_task(host, error) < 0)
        return -1;
    if (!other->source)
        return 0;
    return plan_note(plan, error, "%s leads to %s, so cclrun adds no libccl", other->source,
                     other->path);
}

/* PBS's count may be the user's ompthreads, or all the CPUs that a host's ranks are to share. */
static void limit_threads(struct plan *plan, int most_threads)
{
    for (int i = 0; most_threads && i < plan->rank_count; i++)
        plan->ranks[i].thread_count =
            MIN(plan->ranks[i].thread_count ?: most_threads, most_threads);
}

/* The front's list cannot stand in: a scheduler chooses other GPUs on each host. */
static int check_gpu_list(struct host *host, struct error *error)
{
    const char *list = host->job->front_gpu_list;

    if (!list || environment_find(host->job->environment, list))
        return 0;

    bool is_intels = environment_same_name(list, GPU_VENDORS[GPU_INTEL].visibility_variables);
    int visible = 0;
    for (int i = 0; i < host->devices.gpu_count; i++)
        visible += host->devices.gpus[i].visible_index >= 0 &&
                   (host->devices.gpus[i].vendor == GPU_INTEL) == is_intels;
    if (visible <= batch_job_count_gpus(list))
        return 0;
    return plan_warn(
        &host->plan, error,
        "the job's %.*s is not set here, so ranks see all %d GPUs, perhaps other jobs' "
        "too; start the agents through the scheduler (--ssh), or give the list with -x",
        (int)strcspn(list, "="), list, visible);
}

/* One host stands for each in turn under --topology, and then goes on from the last. */
static void apply_rankmap(struct host *host, const struct job_rankmap *rankmap)
{
    host->is_remote = host->index != rankmap->local_host;
    if (host->rankmap == rankmap) {
        host->ranks_before += rankmap->hosts[host->index - 1].rank_count;
        return;
    }
    host->rankmap = rankmap;
    host->ranks_before = job_hosts_ranks_before(rankmap->hosts, host->index);
    host->world_size = job_hosts_ranks_before(rankmap->hosts, rankmap->host_count);
    for (int i = 0; i < rankmap->host_count; i++)
        host->fullest_rank_count = MAX(host->fullest_rank_count, rankmap->hosts[i].rank_count);
}

int host_plan(struct host *host, const struct job_rankmap *rankmap, struct error *error)
{
    int index = host->index;

    if (index >= rankmap->host_count)
        return error_set(error, "the job's rank map leaves out %s", host->name);

    const char *nic_list = environment_find(host->job->environment, SETTINGS[SETTING_NICS].name);
    struct placement_request request = host->job->placement;
    request.nic_list = nic_list && *nic_list ? nic_list : NULL;
    apply_rankmap(host, rankmap);
    request.rank_count = rankmap->hosts[index].rank_count;
    request.rank_slots = rankmap->hosts[index].rank_slots;
    job_host_list_ranks(&rankmap->hosts[index], host->ranks_before, host->world_ranks);
    if (assign_apps(host, request.rank_count, error) < 0)
        return -1;
    if (host->fullest_rank_count > request.rank_count)
        request.fullest_rank_count = host->fullest_rank_count;

    int result =
        request.cores_per_rank && host->topology.is_local
            ? plan_among_others(host, &request, error)
            : placement_plan(&host->topology, &host->allowed, &request, &host->plan, error);
    if (result < 0)
        return -1;
    limit_threads(&host->plan, host->job->most_threads);
    return check_gpu_list(host, error) ?: add_notes(host, error);
}

static void set_variable(void *variables, const char *name, const char *value)
{
    environment_set(variables, name, "%s", value);
}

/* The plan numbers the GPUs as the whole job sees them, which is no use under another list. */
static bool names_gpus(const char *const *variables)
{
    static const char *const LISTS[] = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                        "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", NULL};

    while (variables && *variables && !environment_matches(LISTS, *variables))
        variables++;
    return variables && *variables;
}

void host_rank_variables(const struct host *host, int local_rank, struct text_list *variables)
{
    const struct host_app *app = host_app_of(host, local_rank);
    int number = host->rank_apps[local_rank];
    int gpu = names_gpus(host->job->apps[number].variables) ? -1 : host->plan.ranks[local_rank].gpu;
    int nic = host->plan.ranks[local_rank].nic;
    bool masks = gpu >= 0 && host->job->masks_gpus;
    struct rank_facts facts = {
        .world_rank = host->world_ranks[local_rank],
        .world_size = host->world_size,
        .local_rank = local_rank,
        .local_size = host->plan.rank_count,
        .host_index = host->index,
        .thread_count = host->plan.ranks[local_rank].thread_count,
        .worker_count = host->job->placement.worker_count,
        .worker_affinity = host->plan.worker_affinity,
        .worker_mem_affinity = host->plan.worker_mem_affinity,
        .has_gpu = gpu >= 0,
        .gpu_index = gpu < 0 || masks ? 0 : host->devices.gpus[gpu].visible_index,
        .nic = nic < 0 ? NULL : host->devices.nics[nic].name,
        .interface =
            host->rankmap->host_count > 1 ? host->rankmap->hosts[host->index].interface : NULL,
        .master_address = host->rankmap->master_address,
        .runtime = &app->runtime,
        .host_count = host->rankmap->host_count,
        .app = number,
    };

    rank_variables_of_plan(&facts, app->environment, variables);
    if (masks)
        visibility_mask(&host->devices, gpu, host->job->environment, set_variable, variables);
}

void host_free(struct host *host)
{
    for (int i = 0; host->job && i < host->job->app_count; i++) {
        if (host->apps[i])
            free((void *)host->apps[i]->environment);
        free(host->apps[i]);
    }
    text_list_free(&host->environment);
    cpu_reserve_release(&host->cpu_reserve);
    plan_free(&host->plan);
    devices_free(&host->devices);
    allowed_free(&host->allowed);
    if (!host->pmix_owns_topology)
        topology_free(&host->topology);
}
