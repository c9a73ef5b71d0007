#include "launcher/spec/launch_plan.h"

#include <netdb.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/limits.h"
#include "base/plural.h"
#include "base/settings.h"
#include "launcher/spec/stale_network.h"
#include "runtime/env/batch_job.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 30
};

/* A flag overrides its variable, for us and for the ranks. */
static int read_setting(struct text_list *variables, enum setting_id id, const char *flag,
                        struct setting_value *value, struct error *error)
{
    const char *name = SETTINGS[id].name;

    if (flag)
        environment_set(variables, name, "%s", flag);
    return setting_parse(id, environment_get(variables, name), value, error);
}

static int choose_network(struct launch *launch, const struct options *options,
                          struct jobspec_storage *storage, struct error *error)
{
    struct text_list *variables = &storage->inherited;
    struct setting_value interface;
    struct setting_value nics; /* each agent checks them against its own host */
    struct setting_value ports;
    struct setting_value timeout;

    if (read_setting(variables, SETTING_KVS_IFACE, options->interface, &interface, error) < 0 ||
        read_setting(variables, SETTING_NICS, options->nic_list, &nics, error) < 0 ||
        read_setting(variables, SETTING_PORT_RANGE, options->port_range, &ports, error) < 0 ||
        read_setting(variables, SETTING_HOST_TIMEOUT, options->host_timeout, &timeout, error) < 0)
        return -1;
    launch->tcp =
        (struct tcp_settings){interface.text, (int)ports.number, (int)ports.last, timeout.seconds};
    launch->tree.grace_seconds =
        (int)howmany(clock_seconds_to_ns(options->grace_seconds), NS_PER_SECOND);
    launch->connect_timeout = options->connect_timeout_seconds;
    if (launch->connect_timeout < 0)
        launch->connect_timeout = CONNECT_TIMEOUT_SECONDS;
    storage->job.first_port = launch->tcp.first_port;
    storage->job.last_port = launch->tcp.last_port;
    return 0;
}

static int list_names(struct launch_plan *plan, const struct host_selection *selection,
                      struct error *error)
{
    for (const struct named_host *host = selection->hosts;
         host < selection->hosts + selection->count; host++) {
        bool has_user = host->user && plan->launch.method->takes_user && !host->is_local;
        char name[2 * NI_MAXHOST];

        snprintf(name, sizeof name, "%s%s%s", has_user ? host->user : "", has_user ? "@" : "",
                 host->name);
        text_list_append(&plan->names, name);
    }
    plan->launch.names = text_list_entries(&plan->names);
    return text_list_check(&plan->names, error);
}

/* In a step the scheduler starts this host's agent too, since we may be bound to less than the job
 * has here. Only a rank that is to have the terminal needs our own fork. */
static int find_own_host(const struct launch_method *method, const struct options *options,
                         const struct host_selection *selection)
{
    if (method->runs_step && options->interactive_rank < 0)
        return NO_HOST;
    for (int i = 0; i < selection->count; i++)
        if (selection->hosts[i].is_local)
            return i;
    return NO_HOST;
}

/* A daemon that is lost takes with it what was on its way, and the hosts below it. So in a job that
 * is to outlive a host, no host routes for another. */
static int choose_fan_out(const struct options *options, int host_count)
{
    struct error note;

    if (!options->keeps_going && !options->min_hosts)
        return options->fan_out ?: ROUTING_FAN_OUT;
    error_format(&note, "--fan-out has no effect with %s: every host connects to cclrun itself",
                 options->keeps_going ? "--keep-going" : "--min-hosts");
    if (options->fan_out && options->fan_out < host_count)
        error_print(&note, "cclrun", stderr);
    return LIMIT_HOSTS;
}

int launch_plan_make(struct launch_plan *plan, const struct options *options,
                     struct jobspec_storage *storage, struct error *error)
{
    const struct host_selection *selection = &storage->selection;
    const struct launch_method *method = method_choose(options, selection);
    struct launch *launch = &plan->launch;

    *plan = (struct launch_plan){0};
    *launch = (struct launch){
        .method = method,
        .subtree = {0, selection->count},
        .own_host = find_own_host(method, options, selection),
        .tree = {choose_fan_out(options, selection->count), options->ssh_command,
                 options->ssh_options, storage->job.run_id,
                 .outlives_hosts = options->keeps_going || options->min_hosts},
        .is_front = true,
        .min_hosts = options->min_hosts,
        .secret = plan->secret.text,
    };
    if (options->min_hosts > selection->count)
        return error_set(error,
                         "the job has ranks on %d host%s, but is to keep %d\n"
                         "lower --min-hosts, CCLRUN_MIN_HOSTS, or the MIN of --nnodes MIN:MAX",
                         selection->count, plural(selection->count), options->min_hosts);
    if (choose_network(launch, options, storage, error) < 0 ||
        list_names(plan, selection, error) < 0 || random_id_make(&plan->secret, error) < 0 ||
        (method->prepare &&
         method->prepare(launch, &plan->of_method, options, selection, error) < 0))
        return -1;
    if (method->needs_limits)
        storage->job.limits = process_limits_get();
    /* A step has its own list on each host, and so has a node that the user started. */
    if (method->spawns_tree)
        storage->job.front_gpu_list = batch_job_find_gpu_list((const char *const *)environ);
    stale_network_drop(&storage->inherited, options, selection);
    /* The ranks' environment crosses the network in the clear. */
    if (selection->count > 1 || launch->own_host == NO_HOST)
        environment_unset(&storage->inherited, SETTINGS[SETTING_JOB_SECRET].name);
    storage->job.environment = text_list_entries(&storage->inherited);
    storage->job.step_environment = text_list_entries(&plan->of_method.step_environment);
    return text_list_check(&storage->inherited, error);
}

int launch_plan_drop_hosts(struct launch_plan *plan, const struct options *options,
                           struct host_selection *selection, const bool *is_lost,
                           struct error *error)
{
    if (host_selection_drop(selection, is_lost, error) < 0)
        return -1;
    plan->launch.subtree.count = selection->count;
    plan->launch.own_host = find_own_host(plan->launch.method, options, selection);
    text_list_free(&plan->names);
    return list_names(plan, selection, error);
}

void launch_plan_free(struct launch_plan *plan)
{
    text_list_free(&plan->names);
    text_list_free(&plan->of_method.step_environment);
    free(plan->of_method.master_host);
    buffer_free(&plan->of_method.job_signature);
}
