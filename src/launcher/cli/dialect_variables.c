#include "launcher/cli/dialect_variables.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/cli/dialect.h"
#include "launcher/cli/dialect_binding.h"

static const struct options *options_of(const struct translation *translation)
{
    return translation->options;
}

static bool has_hosts(const struct options *options)
{
    return options->hosts || options->hostfile || options->rankfile;
}

static int host_file(const struct option_spec *spec, const char *argument, void *translation,
                     struct error *error)
{
    const struct options *options = options_of(translation);

    if (has_hosts(options) || options->node_count)
        return 0;
    return translate_by_template(spec, argument, translation, error);
}

/* -1 is no limit. */
static int time_limit(const struct option_spec *spec, const char *argument, void *translation,
                      struct error *error)
{
    return strcmp(argument, "-1") ? translate_by_template(spec, argument, translation, error) : 0;
}

/* Alternatives stand between colons. Plain ssh is what runs anyway. */
static int remote_shell(const struct option_spec *spec, const char *argument, void *translation,
                        struct error *error)
{
    size_t length = strcspn(argument, ":");

    while (length > 0 && argument[length - 1] == ' ')
        length--;

    char *command = strndup(argument, length);
    if (!command)
        return error_no_memory(error);
    if (strcmp(command, "ssh") != 0)
        translation_add(translation, spec->translation, command);
    free(command);
    return 0;
}

/* A name without a value is passed on anyway. */
static int variable_list(const struct option_spec *spec, const char *argument, void *translation,
                         struct error *error)
{
    const char *delimiter =
        translation_variable(translation, "OMPI_MCA_mca_base_env_list_delimiter") ?: ";";
    char *copy = strdup(argument), *rest = copy;

    if (!copy)
        return error_no_memory(error);
    for (const char *entry; (entry = strsep(&rest, delimiter));)
        if (strchr(entry, '='))
            translation_add(translation, spec->translation, entry);
    free(copy);
    return 0;
}

/* The default of the option that the row names. A line with -n or hosts is not torchrun's. */
static int torchrun_default(const struct option_spec *spec, const char *argument, void *data,
                            struct error *error)
{
    struct translation *translation = data;
    const char *name = spec->translation;
    const struct option_spec *row = option_find(&DIALECT_OPTIONS, name, strlen(name));

    if (translation->options->rank_count || has_hosts(translation->options) ||
        text_list_contains(translation->typed, name))
        return 0;
    if (row && row->store(row, argument, translation, error) < 0)
        return -1;
    if (row && !translation->is_ours)
        return 0;
    return translation_add(translation, name, NULL) ?: translation_add(translation, "%s", argument);
}

/* clang-format off */
/* Of two that give the same option, the first counts. A row sees what those above it gave. */
static const struct option_spec VARIABLES[] = {
    {{"PET_NPROC_PER_NODE"}, MEANS_BY(TORCHRUN, torchrun_default, "--nproc-per-node")},
    {{"PET_NNODES"}, MEANS_BY(TORCHRUN, torchrun_default, "--nnodes")},
    {{"PET_NODE_RANK"}, MEANS_BY(TORCHRUN, torchrun_default, "--node-rank")},
    {{"PET_RDZV_ENDPOINT"}, MEANS_BY(TORCHRUN, torchrun_default, "--rdzv-endpoint")},
    {{"PET_RDZV_BACKEND"}, MEANS_BY(TORCHRUN, torchrun_default, "--rdzv-backend")},
    {{"PET_RDZV_ID"}, MEANS_BY(TORCHRUN, torchrun_default, "--rdzv-id")},
    {{"PET_MASTER_ADDR"}, MEANS_BY(TORCHRUN, torchrun_default, "--master-addr")},
    {{"PET_MASTER_PORT"}, MEANS_BY(TORCHRUN, torchrun_default, "--master-port")},

    {{"I_MPI_HYDRA_HOST_FILE"}, MEANS_BY(INTEL_MPI, host_file, "-f %s")},
    {{"HYDRA_HOST_FILE"}, MEANS_BY(HYDRA, host_file, "-f %s")},
    {{"OMPI_MCA_orte_default_hostfile"}, MEANS_BY(OPEN_MPI, host_file, "--hostfile %s")},
    {{"I_MPI_PERHOST"}, MEANS(INTEL_MPI, "-ppn %s")},
    {{"MPIEXEC_TIMEOUT"}, MEANS_BY(HYDRA, time_limit, "--timeout %s")},
    {{"I_MPI_JOB_TIMEOUT"}, MEANS_BY(INTEL_MPI, time_limit, "--timeout %s")},
    {{"OMPI_MCA_plm_rsh_agent"}, MEANS_BY(OPEN_MPI, remote_shell, "--ssh %s")},
    {{"OMPI_MCA_plm_rsh_args"}, MEANS(OPEN_MPI, "--ssh-options %s")},
    {{"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"}, MEANS(INTEL_MPI, "--ssh-options %s")},
    {{"OMPI_MCA_mca_base_env_list"}, MEANS_BY(OPEN_MPI, variable_list, "-x %s")},

    {{"I_MPI_PIN"}, MEANS_BY(INTEL_MPI, translate_pin, NULL)},
    {{"I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"}, MEANS_BY(INTEL_MPI, translate_pin_exclusions, NULL)},
    {{"I_MPI_PIN_DOMAIN"}, MEANS_BY(INTEL_MPI, translate_pin_domain, NULL)},
    {{"I_MPI_PIN_PROCESSOR_LIST"}, MEANS_BY(INTEL_MPI, translate_pin_list, NULL)},
    {{"OMPI_MCA_rmaps_base_mapping_policy"}, MEANS_BY(OPEN_MPI, translate_mapping_policy, NULL)},
    {{"PRTE_MCA_rmaps_default_mapping_policy"}, MEANS_BY(OPEN_MPI, translate_mapping_policy, NULL)},
    {{"OMPI_MCA_rmaps_base_ranking_policy"}, MEANS_BY(OPEN_MPI, translate_ranking_policy, NULL)},
    {{"OMPI_MCA_hwloc_base_binding_policy"}, MEANS_BY(OPEN_MPI, translate_binding_policy, NULL)},
    {{"PRTE_MCA_hwloc_default_binding_policy"}, MEANS_BY(OPEN_MPI, translate_binding_policy, NULL)},
    {{"OMPI_MCA_hwloc_base_use_hwthreads_as_cpus"}, MEANS_BY(OPEN_MPI, translate_cpu_unit, "--bind-to hwthread")},
    {{"OMPI_MCA_rmaps_rank_file_physical"}, MEANS_BY(OPEN_MPI, translate_cpu_unit, "")},
    {.names = {NULL}},
};
/* clang-format on */

const struct option_table DIALECT_VARIABLES = {"cclrun", VARIABLES};
