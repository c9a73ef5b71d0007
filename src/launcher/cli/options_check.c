#include "launcher/cli/options_check.h"

#include "config.h"
#include "runtime/ldd/libccl_select.h"

static int check_nodes(const struct options *options, struct error *error)
{
    if (!options->node_count)
        return options->node_rank > 0 ||
                       (options->master_address && (options->hosts || options->hostfile))
                   ? error_set(error, "--node-rank and --master-addr need --nnodes")
                   : 0;
    if (options->hosts || options->hostfile || options->rankfile)
        return error_set(error, "give --nnodes or a list of hosts, not both");
    if (options->node_rank >= options->node_count)
        return error_set(error, "--node-rank is %d, but with --nnodes %d the last is %d",
                         options->node_rank, options->node_count, options->node_count - 1);
    if (options->node_count > 1 && !options->topology &&
        ((options->node_rank < 0 && !options->numbers_nodes) || !options->master_address))
        return error_set(error, "--nnodes needs --node-rank and --master-addr");
    return 0;
}

static int check_torch(const char *option, const struct options *options, struct error *error)
{
    if (!HAVE_PYTHON)
        return error_set(error, "%s: this ccl was configured --without-python", option);
    if (runtime_mode_of(options->runtime) == RUNTIME_NONE)
        return error_set(error, "%s needs the bundled runtime, not --runtime none", option);
    return 0;
}

static int check_app(const struct options *options, const struct app_options *app,
                     struct error *error)
{
    if (app->command.count == 0 && options->app_count > 1)
        return error_set(
            error,
            "a ':' has no program beside it; if it is an argument, put -- before the program");
    if (app->command.count == 0 && !options->dry_run)
        return error_set(error, "no program to run; see cclrun --help");
    if (app->command.count > 0 && !*app->command.entries[0])
        return error_set(error, "the program's name is empty");
    if (app->hosts && app->hostfile)
        return error_set(error, "give --hosts or --hostfile, not both");
    if ((app->hosts || app->hostfile) && (options->rankfile || options->node_count))
        return error_set(error, "give a program hosts of its own or %s, not both",
                         options->rankfile ? "--rankfile" : "--nnodes");
    /* A program's first rank must be known before any host's topology is. */
    if (options->ranks_per_object && options->app_count > 1 && !app->rank_count)
        return error_set(error,
                         "with --map-by ppr or --ranks-per-object, give each program its -n");
    return 0;
}

int options_check(const struct options *options, struct error *error)
{
    if (options->hosts && options->hostfile)
        return error_set(error, "give --hosts or --hostfile, not both");
    if ((options->torch_ccl && check_torch("--torch-ccl", options, error) < 0) ||
        (options->torch_backend == TORCH_BACKEND_CCL &&
         check_torch("--torch-backend ccl", options, error) < 0))
        return -1;
    if (options->topology && !options->dry_run)
        return error_set(error, "--topology needs --dry-run: ranks run only on real machines");
    if (options->json && !options->dry_run && !options->report_bindings)
        return error_set(error, "--json needs --dry-run, --report-bindings or --status");
    if (options->stacks)
        return error_set(error, "--stacks needs --status; --timeout shows them by itself");
    if (options->min_hosts && (options->rankfile || options->app_count > 1))
        return error_set(error, "--min-hosts lets the job lose ranks, but %s",
                         options->rankfile ? "the rankfile fixes them"
                                           : "each of several programs has a fixed number");
    for (int i = 0; i < options->app_count; i++)
        if (check_app(options, &options->apps[i], error) < 0)
            return -1;
    return check_nodes(options, error);
}
