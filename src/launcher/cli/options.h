/* cclrun's command line, and the CCLRUN_* variables that give its defaults. */
#ifndef LAUNCHER_CLI_OPTIONS_H
#define LAUNCHER_CLI_OPTIONS_H

#include <stdbool.h>

#include "runtime/env/environment.h"

enum launcher_choice {
    LAUNCHER_AUTO,
    LAUNCHER_SSH,
    LAUNCHER_SLURM,
};

enum torch_backend_choice {
    TORCH_BACKEND_NOT_GIVEN = -1,
    TORCH_BACKEND_GLOO,
    TORCH_BACKEND_CCL,
};

enum rank_order_choice {
    RANK_ORDER_NOT_GIVEN = -1,
    RANK_ORDER_BLOCK,
    RANK_ORDER_CYCLIC,
};

/* A program, with the options that stand before it. Those of the only one are the job's instead. */
struct app_options {
    struct text_list command; /* the program and its arguments */
    bool is_module;
    int rank_count; /* 0 if not given */
    const char *hosts, *hostfile;
    struct text_list exports;
    const char *working_directory;
};

/* The texts are borrowed from the command line, the environment or `translated`. */
struct options {
    int rank_count, ranks_per_host; /* 0 if not given */
    int one_rank_per;               /* -1 if not given */
    const char *hosts, *hostfile;
    bool keeps_file_order; /* the hostfile was given by one of Hydra's names */
    const char *rankfile;
    int rank_order;
    bool is_module;
    const char *job_name;
    struct text_list exports; /* each NAME or NAME=VALUE, in the order given */
    const char *working_directory;
    const char *runtime; /* NULL if not given */
    int torch_backend;
    bool torch_ccl;

    int launcher;
    const char *ssh_command, *ssh_options;
    int fan_out;               /* 0 if not given */
    int node_count, node_rank; /* 0 and -1 if not given */
    bool numbers_nodes;
    const char *master_address;
    const char *interface, *port_range, *host_timeout; /* as their settings take them */
    double connect_timeout_seconds;                    /* -1 if not given */

    int worker_count; /* -1 if not given */
    const char *worker_affinity;
    int binding;
    int mapping;
    int ranks_per_object, cores_per_rank; /* 0 if not given */
    const char *rank_cpus, *cpu_list, *mem_bind, *nic_list;
    bool gpu_mask;

    bool tag_output, timestamps;
    const char *output_directory;
    int interactive_rank; /* -1 if not given */

    double timeout_seconds; /* 0 for none */
    double grace_seconds;
    double linger_seconds; /* -1 for no limit */
    int max_restarts;
    int min_hosts; /* 0 if not given */
    bool keeps_going;

    bool report_bindings, dry_run, json;
    const char *topology;
    bool status, stacks, summary;
    int status_pid; /* 0 for all jobs */
    bool print_env;
    int shell;
    bool help, version;
    const char *const *command; /* all words from the first program on; ends with NULL */
    struct app_options *apps;
    int app_count;

    struct text_list translated;   /* our words for other launchers' */
    struct text_list translations; /* a line for each of those */
};

/* `words` follow the program's name, and end with NULL. The caller frees the options, after an
 * error too. */
int options_parse(struct options *options, const char *const *words, const char *const *environment,
                  struct error *error);
void options_free(struct options *options);

#endif
