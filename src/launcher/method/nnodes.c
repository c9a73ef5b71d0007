/* --nnodes, as in torchrun: the user or an orchestrator starts cclrun on every node. Node 0 is the
 * front, and the others run as daemons that connect to it at --master-addr. */
#include <stdlib.h>

#include "base/array.h"
#include "base/number.h"
#include "base/settings.h"
#include "config.h"
#include "launcher/hosts/localhost.h"
#include "launcher/method/method.h"

enum {
    CONNECT_TIMEOUT_SECONDS = 600, /* a pod may have to fetch its image first */
    MASTER_PORT = 29450,
};

/* The hosts are known only by their numbers, and the front is on the first. */
static int read_allocation(struct allocation *allocation, const struct options *options,
                           const char *const *environment, struct error *error)
{
    char name[32];

    (void)environment;
    for (int i = 0; i < options->node_count; i++) {
        allocation->own_name = "node-0";
        snprintf(name, sizeof name, NODE_NAME_FORMAT, i);
        if (hosts_add(&allocation->hosts, name, (struct host_details){0}, error) < 0)
            return -1;
    }
    return 0;
}

static bool suits(const struct options *options, const struct host_selection *selection)
{
    (void)selection;
    return options->node_count > 0;
}

/* HOST, HOST:PORT, an IPv6 address, or one in brackets with or without a port. */
static int read_master(struct launch *launch, struct launch_storage *storage, const char *text,
                       struct error *error)
{
    const char *colon = strrchr(text, ':');
    bool has_port = colon && (text[0] == '[' ? colon[-1] == ']' : colon == strchr(text, ':'));
    size_t length = has_port ? (size_t)(colon - text) : strlen(text);
    bool has_brackets = text[0] == '[' && text[length - 1] == ']';
    long port = launch->tcp.first_port ?: MASTER_PORT;

    if (has_port && number_parse(colon + 1, 1, UINT16_MAX, &port, error) < 0)
        return error_prefix(error, "--master-addr: the port");
    storage->master_host = has_brackets ? strndup(text + 1, length - 2) : strndup(text, length);
    if (!storage->master_host)
        return error_no_memory(error);
    launch->master_host = storage->master_host;
    launch->master_port = (int)port;
    return *storage->master_host ? 0 : error_set(error, "--master-addr names no host");
}

/* One to a line: the version, the job's shape, and each word of the command. */
static int write_job_signature(struct launch *launch, struct launch_storage *storage,
                               const struct options *options, struct error *error)
{
    char shape[128];
    int length =
        snprintf(shape, sizeof shape, "cclrun %s\n--nnodes %d\n-n %d\n-ppn %d", PACKAGE_VERSION,
                 options->node_count, options->rank_count, options->ranks_per_host);
    int result = buffer_append(&storage->job_signature, shape, (size_t)length);

    for (const char *const *word = options->command; *word && result == 0; word++)
        result = buffer_append(&storage->job_signature, "\n", 1)
                     ?: buffer_append(&storage->job_signature, *word, strlen(*word));
    if (result < 0 || buffer_append(&storage->job_signature, "", 1) < 0)
        return error_no_memory(error);
    launch->job_signature = storage->job_signature.data;
    return 0;
}

static int prepare(struct launch *launch, struct launch_storage *storage,
                   const struct options *options, const struct host_selection *selection,
                   struct error *error)
{
    struct setting_value secret;

    if (options->connect_timeout_seconds < 0)
        launch->connect_timeout = CONNECT_TIMEOUT_SECONDS;
    if (options->node_count == 1)
        return 0;
    if (selection->count < options->node_count)
        return error_set(error, "only %d of the %d nodes would get a rank", selection->count,
                         options->node_count);
    if (setting_read(SETTING_JOB_SECRET, &secret, error) < 0)
        return -1;
    if (!secret.given) {
        error_format(error, "--nnodes needs CCL_JOB_SECRET, with the same value on every node");
        return error_remedy(error, "make one with: head -c 24 /dev/urandom | base64");
    }
    launch->secret = secret.text;
    if (read_master(launch, storage, options->master_address, error) < 0)
        return -1;
    return write_job_signature(launch, storage, options, error);
}

/* The name of a pod may not resolve before the pod is ready. */
static bool is_master(const struct launch *launch)
{
    struct address_list addresses;
    struct localhost self;
    struct error ignored;

    localhost_open(&self, true);

    bool is_here = localhost_is(&self, launch->master_host);
    if (!is_here && address_list_resolve(launch->master_host, &addresses, &ignored) == 0)
        for (int i = 0; i < addresses.count; i++)
            is_here |= localhost_is(&self, address_format(&addresses.entries[i]).text);
    localhost_close(&self);
    return is_here;
}

int method_own_node(const struct options *options, const struct launch *launch)
{
    if (options->node_rank >= 0 || !launch->master_host)
        return MAX(options->node_rank, 0);
    return is_master(launch) ? 0 : NO_HOST;
}

const struct launch_method METHOD_NNODES = {
    .name = "--nnodes",
    .read_allocation = read_allocation,
    .suits = suits,
    .prepare = prepare,
};
