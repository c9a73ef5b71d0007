#include "launcher/cli/option_table.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "base/limits.h"

static int store_export(const struct option_spec *spec, const char *argument, void *options,
                        struct error *error)
{
    struct text_list *exports = &((struct options *)options)->exports;

    (void)spec;
    if (strcspn(argument, "=") == 0)
        return error_set(error, "'%.64s' names no variable", argument);
    text_list_append(exports, argument);
    return text_list_check(exports, error);
}

static int store_binding(const struct option_spec *spec, const char *argument, void *options,
                         struct error *error)
{
    return option_store_choice(spec, strcasecmp(argument, "socket") == 0 ? "package" : argument,
                               options, error);
}

static int store_status(const struct option_spec *spec, const char *argument, void *options,
                        struct error *error)
{
    ((struct options *)options)->status = true;
    return argument ? option_store_number(spec, argument, options, error) : 0;
}

static int store_print_env(const struct option_spec *spec, const char *argument, void *options,
                           struct error *error)
{
    ((struct options *)options)->print_env = true;
    return option_store_choice(spec, argument, options, error);
}

/* The text is kept, for the variable of the setting that the option sets. */
static int store_setting(const struct option_spec *spec, const char *argument, void *options,
                         struct error *error)
{
    struct setting_value value;

    return option_store_text(spec, argument, options, error)
               ?: setting_parse(spec->setting, argument, &value, error);
}

#define OPTION_STRUCT struct options
#define OPTION_SETTING(name, id) OPTION_MEMBER(store_setting, name), .setting = (id)

/* clang-format off */
static const struct option_spec SPECS[] = {
    {{"-n", "-np"}, "N", "start N ranks (default: one per GPU, else per NUMA node)",
     OPTION_NUMBER(rank_count, 1, LIMIT_RANKS), .default_yields_to = "-ppn"},
    {{"-ppn", "--npernode", "--nproc-per-node"}, "N", "start N ranks on each host",
     OPTION_NUMBER(ranks_per_host, 1, LIMIT_LOCAL_RANKS), .default_yields_to = "-n"},
    {{"-H", "--hosts", "--host"}, "LIST", "the hosts, as in a,b:4,n[01-04]",
     OPTION_TEXT(hosts), .default_yields_to = "-f"},
    {{"-f", "--hostfile", "-machinefile"}, "FILE", "the same, from a file",
     OPTION_TEXT(hostfile), .default_yields_to = "-H"},
    {{"--rankfile"}, "FILE", "the host and the cores of each rank",
     OPTION_TEXT(rankfile), .has_no_default = true},
    {{"--rank-order"}, "block|cyclic", "number ranks host by host, or round-robin",
     OPTION_CHOICE(rank_order)},
    {{"--one-rank-per"}, "cpu|gpu|gpu-or-cpu", "what decides a host's ranks without -n and -ppn",
     OPTION_CHOICE(one_rank_per)},
    {{"-x"}, "NAME[=VALUE]", "set a variable for the ranks, or pass it on",
     .store = store_export},
    {{"-genv"}, "NAME VALUE", "set a variable for the ranks of all programs",
     .store = store_export, .takes_pair = true},
    {{"-wdir"}, "DIR", "the ranks' working directory",
     OPTION_TEXT(working_directory)},
    {{"-m", "--module"}, NULL, "the program is a Python module",
     OPTION_FLAG(is_module), .has_no_default = true},
    {{"--job-name"}, "NAME", "the ranks' TORCHELASTIC_RUN_ID",
     OPTION_TEXT(job_name)},
    {{"--runtime"}, "auto|bundled|none|DIR", "the libccl that ranks load (default: auto)",
     OPTION_TEXT(runtime)},
    {{"--torch-backend"}, "gloo|ccl", "what runs where a PyTorch script asks for Gloo",
     OPTION_CHOICE(torch_backend)},
    {{"--torch-ccl"}, NULL, "run scripts written for torch-ccl on our backend",
     OPTION_FLAG(torch_ccl)},

    {{"--launcher"}, "auto|ssh|slurm", "what starts the agents on other hosts",
     OPTION_CHOICE(launcher)},
    {{"--ssh"}, "COMMAND", "use this in place of ssh",
     OPTION_TEXT(ssh_command)},
    {{"--ssh-options"}, "WORDS", "more options for ssh, where it is used",
     OPTION_TEXT(ssh_options)},
    {{"--fan-out"}, "N", "children per host in the tree (default: 32)",
     OPTION_NUMBER(fan_out, 2, LIMIT_HOSTS)},
    {{"--nnodes"}, "N", "join N cclruns that something else has started",
     OPTION_NUMBER(node_count, 1, LIMIT_HOSTS)},
    {{"--node-rank"}, "I", "which of them this is, from 0",
     OPTION_NUMBER(node_rank, 0, LIMIT_HOSTS - 1)},
    {{"--number-nodes"}, NULL, "without --node-rank, number them as they join",
     OPTION_FLAG(numbers_nodes)},
    {{"--master-addr"}, "HOST[:PORT]", "the host of node rank 0 (default port: 29450)",
     OPTION_TEXT(master_address)},
    {{"--iface"}, "NAME", "the network interface of our own connections",
     OPTION_SETTING(interface, SETTING_KVS_IFACE), .default_yields_to = "CCL_KVS_IFACE"},
    {{"--port-range"}, "A-B", "the ports on which we may listen",
     OPTION_SETTING(port_range, SETTING_PORT_RANGE), .default_yields_to = "CCL_PORT_RANGE"},
    {{"--connect-timeout"}, "SECONDS", "time for a host to join (default: 30; --nnodes: 600)",
     OPTION_SECONDS(connect_timeout_seconds)},
    {{"--host-timeout"}, "SECONDS", "silence after which a host is lost (default: 20)",
     OPTION_SETTING(host_timeout, SETTING_HOST_TIMEOUT), .default_yields_to = "CCL_HOST_TIMEOUT"},

    {{"-w", "--workers"}, "N", "worker threads of each rank (default: 1)",
     OPTION_NUMBER(worker_count, 0, LIMIT_WORKERS), .default_yields_to = "CCL_WORKER_COUNT"},
    {{"--worker-affinity"}, "auto|LIST", "the workers' CPUs (default: auto)",
     OPTION_TEXT(worker_affinity), .default_yields_to = "CCL_WORKER_AFFINITY"},
    {{"--bind-to"}, "auto|hwthread|core|l3|numa|package|gpu|none", "what each rank's domain is",
     OPTION_MEMBER(store_binding, binding)},
    {{"--map-to"}, "auto|os-cpu|hwthread|core|l3|numa|package", "place the ranks round-robin on these",
     OPTION_CHOICE(mapping)},
    {{"--ranks-per-object"}, "N", "instead, place N ranks on each of them",
     OPTION_NUMBER(ranks_per_object, 1, LIMIT_LOCAL_RANKS)},
    {{"--rank-cpus"}, "LIST:LIST...", "the CPUs of each local rank",
     OPTION_TEXT(rank_cpus)},
    {{"--cpus-per-rank"}, "N", "cores in each domain, apart from other such jobs",
     OPTION_NUMBER(cores_per_rank, 1, LIMIT_CPU_NUMBER + 1)},
    {{"--cpu-list"}, "LIST", "the CPUs that the job may use",
     OPTION_TEXT(cpu_list)},
    {{"--mem-bind"}, "none|local|interleave|hbm|list:N:N...", "each rank's memory policy (default: none)",
     OPTION_TEXT(mem_bind)},
    {{"--gpu-mask"}, NULL, "let each rank see only its own GPU",
     OPTION_FLAG(gpu_mask)},
    /* CCLRUN_NIC is what a rank gets, so CCL_NICS alone is the default. */
    {{"--nic"}, "NIC,...", "the NICs that ranks may get (default: the best active)",
     OPTION_SETTING(nic_list, SETTING_NICS), .has_no_default = true},
    {{"--report-bindings"}, NULL, "print the plan to stderr, then run",
     OPTION_FLAG(report_bindings)},
    {{"--dry-run"}, NULL, "print the plan and start nothing",
     OPTION_FLAG(dry_run)},
    {{"--json"}, NULL, "print the plan, or the status, as JSON",
     OPTION_FLAG(json)},
    {{"--topology"}, "FILE", "plan for another machine: hwloc XML or synthetic",
     OPTION_TEXT(topology)},

    {{"-l", "--tag-output"}, NULL, "begin each line with [RANK]",
     OPTION_FLAG(tag_output)},
    {{"--timestamp"}, NULL, "begin each line with the time",
     OPTION_FLAG(timestamps)},
    {{"--output-dir"}, "DIR", "also write DIR/rank.N.out and .err",
     OPTION_TEXT(output_directory)},
    {{"--interactive"}, "RANK", "give that rank the terminal, for a debugger",
     OPTION_NUMBER(interactive_rank, 0, LIMIT_RANKS - 1)},

    {{"--timeout"}, "SECONDS", "end the job after this time",
     OPTION_SECONDS(timeout_seconds)},
    {{"--grace"}, "SECONDS", "time from SIGTERM to SIGKILL (default: 30)",
     OPTION_SECONDS(grace_seconds)},
    {{"--linger"}, "SECONDS", "limit the wait for background work after a success",
     OPTION_SECONDS(linger_seconds)},
    {{"--max-restarts"}, "N", "start the job again after a rank fails",
     OPTION_NUMBER(max_restarts, 0, 1000000)},
    {{"--min-hosts"}, "N", "start, and restart, without lost hosts while N remain",
     OPTION_NUMBER(min_hosts, 1, LIMIT_HOSTS)},
    {{"--keep-going"}, NULL, "let the other ranks run on when a rank or a host fails",
     OPTION_FLAG(keeps_going)},

    {{"--status"}, "[PID]", "say what the ranks of your running jobs are doing",
     OPTION_MEMBER(store_status, status_pid), .min = 1, .max = INT_MAX, .has_no_default = true},
    {{"--stacks"}, NULL, "with --status: also show where the awaited ranks are",
     OPTION_FLAG(stacks), .has_no_default = true},
    {{"--summary"}, NULL, "at the end, print times, memory and the straggler",
     OPTION_FLAG(summary)},
    {{"--print-env"}, "sh|csh|fish", "print commands that set up a shell, for eval",
     OPTION_MEMBER(store_print_env, shell), .has_no_default = true},
    {{"-h", "--help"}, NULL, "print this help",
     OPTION_FLAG(help), .has_no_default = true},
    {{"-V", "--version"}, NULL, "print the version",
     OPTION_FLAG(version), .has_no_default = true},
    {.names = {NULL}},
};
/* clang-format on */

_Static_assert(ARRAY_LENGTH(SPECS) <= CCLRUN_MAX_OPTIONS, "raise the limit");

const struct option_table CCLRUN_OPTIONS = {"cclrun", SPECS};

void option_table_print_help(FILE *stream)
{
    fputs("Usage: cclrun [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
          "  or:  cclrun [OPTION...] PROGRAM [ARGUMENT...] : [OPTION...] PROGRAM ...\n"
          "Start the ranks of a parallel job, each pinned to CPUs of its own.\n\n",
          stream);
    option_print_help(&CCLRUN_OPTIONS, stream);
    fputs(
        "\nA variable such as CCLRUN_NP or CCLRUN_TAG_OUTPUT sets an option's default. Its name "
        "is\n"
        "that of the option's first form with more than one letter.\n"
        "See cclrun(1) for other launchers' options, the ranks' environment and the exit status.\n",
        stream);
}
