#include "launcher/cli/dialect.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "launcher/cli/dialect_binding.h"

int translation_add(struct translation *translation, const char *template, const char *argument)
{
    for (size_t length; *template; template += length + (template[length] == ' ')) {
        const char *place = memmem(template, length = strcspn(template, " "), "%s", 2);
        int before = (int)(place ? (size_t)(place - template) : length);
        char *word;

        if (asprintf(&word, "%.*s%s%.*s", before, template, place ? argument : "",
                     place ? (int)length - before - 2 : 0, place ? place + 2 : "") < 0)
            word = NULL;
        text_list_adopt(&translation->words, word);
    }
    return 0;
}

const char *translation_variable(const struct translation *translation, const char *name)
{
    const struct text_list *exports = &translation->options->exports;
    const char *value = environment_find(translation->environment, name);

    for (size_t i = 0; i < exports->count; i++)
        if (environment_same_name(exports->entries[i], name) && strchr(exports->entries[i], '='))
            value = strchr(exports->entries[i], '=') + 1;
    return value && *value ? value : NULL;
}

int translate_by_template(const struct option_spec *spec, const char *argument, void *translation,
                          struct error *error)
{
    (void)error;
    return translation_add(translation, spec->translation, argument);
}

static int keep_as_ours(void *translation)
{
    ((struct translation *)translation)->is_ours = true;
    return 0;
}

static int by_choice(const struct option_spec *spec, const char *argument, void *translation,
                     struct error *error)
{
    long index;

    if (setting_choose(spec->argument, argument, &index, error) < 0)
        return error_remedy(error, "its other values in %s have no translation", spec->owner);
    return translate_by_template(spec, argument, translation, error);
}

/* mpirun would lack the slots for more ranks than Slurm has given tasks, so srun's -N is meant. */
static int ranks_per_node(const struct option_spec *spec, const char *argument, void *translation,
                          struct error *error)
{
    const char *tasks = translation_variable(translation, "SLURM_TASKS_PER_NODE");

    if (tasks && strtol(argument, NULL, 10) > strtol(tasks, NULL, 10))
        return error_set(error,
                         "mpirun's counts the ranks of a node, but SLURM_TASKS_PER_NODE is %.64s\n"
                         "leave out srun's count of nodes; for more ranks than tasks, write -ppn N",
                         tasks);
    return translate_by_template(spec, argument, translation, error);
}

static int processes_per_node(const struct option_spec *spec, const char *argument,
                              void *translation, struct error *error)
{
    (void)spec, (void)error;
    if (strcmp(argument, "cpu") == 0 || strcmp(argument, "gpu") == 0 ||
        strcmp(argument, "xpu") == 0)
        return translation_add(translation, "--one-rank-per %s", *argument == 'c' ? "cpu" : "gpu");
    if (strcmp(argument, "auto") == 0)
        return translation_add(translation, "--one-rank-per gpu-or-cpu", NULL);
    return keep_as_ours(translation);
}

static int node_range(const struct option_spec *spec, const char *argument, void *translation,
                      struct error *error)
{
    const char *colon = strchr(argument, ':');

    (void)spec;
    if (!colon)
        return keep_as_ours(translation);

    char *least = strndup(argument, (size_t)(colon - argument));
    if (!least)
        return error_no_memory(error);
    translation_add(translation, "--nnodes %s", colon + 1);
    if (strcmp(least, colon + 1) != 0)
        translation_add(translation, "--min-hosts %s", least);
    free(least);
    return 0;
}

/* With the backend c10d, torchrun numbers the nodes itself. */
static int rendezvous_backend(const struct option_spec *spec, const char *argument,
                              void *translation, struct error *error)
{
    return by_choice(spec, argument, translation, error)
               ?: translation_add(translation, strcasecmp(argument, "c10d") ? "" : "--number-nodes",
                                  NULL);
}

#define HOLDS_ANYWAY(whose) MEANS(whose, "")
#define REFUSED(whose, advice) .owner = (whose), .refusal = (advice)

/* clang-format off */
static const struct option_spec OPTIONS[] = {
    {{"-N"}, "N", MEANS_BY(OPEN_MPI, ranks_per_node, "-ppn %s")},
    {{"-c"}, "N", MEANS(OPEN_MPI, "-n %s")},
    {{"--n"}, "N", MEANS(OPEN_MPI, "-n %s")},
    {{"--pernode"}, MEANS(OPEN_MPI, "-ppn 1")},
    {{"--bynode"}, MEANS(OPEN_MPI, "--rank-order cyclic")},
    {{"--rank-by"}, "POLICY", MEANS(OPEN_MPI, "-genv OMPI_MCA_rmaps_base_ranking_policy=%s")},
    {{"-rf"}, "FILE", MEANS(OPEN_MPI, "--rankfile %s")},
    {{"--mca", "--gmca", "--omca", "--prtemca"}, "NAME VALUE", .takes_pair = true,
     MEANS(OPEN_MPI, "-genv OMPI_MCA_%s")},
    {{"--pmixmca", "--gpmixmca"}, "NAME VALUE", .takes_pair = true,
     MEANS(OPEN_MPI, "-genv PMIX_MCA_%s")},
    {{"--wd"}, "DIR", MEANS(OPEN_MPI, "-wdir %s")},
    {{"--timestamp-output"}, MEANS(OPEN_MPI, "--timestamp")},
    {{"--display-map"}, MEANS(OPEN_MPI, "--report-bindings")},
    {{"--oversubscribe", "--allow-run-as-root", "-q", "--quiet"}, HOLDS_ANYWAY(OPEN_MPI)},
    {{"--nooversubscribe", "--nolocal"}, REFUSED(OPEN_MPI, "name the hosts and slots with --hosts")},
    {{"--prefix"}, REFUSED(OPEN_MPI, "leave it out: all hosts get your PATH and LD_LIBRARY_PATH")},
    {{"--app"}, REFUSED(OPEN_MPI, "write the programs on the command line, between ' : '")},
    {{"--output-filename"}, REFUSED(OPEN_MPI, "write --output-dir DIR")},
    {{"--merge-stderr-to-stdout"}, REFUSED(OPEN_MPI, "write 2>&1")},
    {{"--stdin", "--xterm"}, REFUSED(OPEN_MPI, "rank 0 gets the input; or write --interactive RANK")},
    {{"--tune", "--am"}, REFUSED(OPEN_MPI, "write -x OMPI_MCA_mca_base_param_files=FILE")},

    {{"-env"}, "NAME VALUE", .takes_pair = true, MEANS(HYDRA, "-x %s")},
    {{"-genvall", "-envall"}, HOLDS_ANYWAY(HYDRA)},
    {{"-perhost", "-grr"}, "N", MEANS(INTEL_MPI, "-ppn %s")},
    {{"-rr"}, MEANS(INTEL_MPI, "--rank-order cyclic")},
    {{"-prepend-rank"}, MEANS(HYDRA, "--tag-output")},
    {{"-print-rank-map"}, MEANS(INTEL_MPI, "--report-bindings")},
    {{"-bootstrap"}, "ssh|slurm", MEANS_BY(HYDRA, by_choice, "--launcher %s")},
    {{"-bootstrap-exec", "-launcher-exec"}, "COMMAND", MEANS(HYDRA, "--ssh %s")},
    {{"-gwdir"}, REFUSED(INTEL_MPI, "write -wdir DIR for each program")},
    {{"-genvnone", "-envnone", "-genvlist", "-envlist", "-genvexcl"},
     REFUSED(HYDRA, "ranks get all your variables; start cclrun under env -i to give them fewer")},
    {{"-configfile"}, REFUSED(HYDRA, "write the programs on the command line, between ' : '")},
    {{"-outfile-pattern", "-errfile-pattern", "-prepend-pattern"},
     REFUSED(HYDRA, "write --output-dir DIR, or --tag-output")},
    {{"-gtool", "-aps", "-trace"}, REFUSED(INTEL_MPI, "put the tool before the program")},

    {{"--label"}, MEANS(PALS, "--tag-output")},
    {{"--line-buffer", "--no-transfer", "--no-vni"}, HOLDS_ANYWAY(PALS)},
    {{"--pmi"}, "pmix", MEANS_BY(PALS, by_choice, "")},

    {{"--ntasks"}, "N", MEANS(SRUN, "-n %s")},
    {{"--ntasks-per-node"}, "N", MEANS(SRUN, "-ppn %s")},
    {{"--nodelist"}, "LIST", MEANS(SRUN, "--hosts %s")},
    {{"--distribution"}, "block|cyclic", MEANS_BY(SRUN, by_choice, "--rank-order %s")},
    {{"--chdir"}, "DIR", MEANS(SRUN, "-wdir %s")},
    {{"--mpi"}, "pmix|pmix_v3|pmix_v4|pmix_v5|pmi2", MEANS_BY(SRUN, by_choice, "")},
    {{"--kill-on-bad-exit", "-K"}, "[1]", HOLDS_ANYWAY(SRUN)},
    {{"--unbuffered", "-u"}, HOLDS_ANYWAY(SRUN)},
    {{"--nodes"}, REFUSED(SRUN, "write -n N and -ppn N, which together decide the hosts")},
    {{"--gpus", "--gpus-per-node", "--gpus-per-task", "--gpu-bind", "--gres"},
     REFUSED(SRUN, "give it to sbatch; --gpu-mask lets each rank see only its own GPU")},
    {{"--export"}, "ALL", MEANS_BY(SRUN, by_choice, "")},
    {{"--time", "-t"}, REFUSED(SRUN, "write --timeout SECONDS")},

    {{"--nproc-per-node"}, "N|auto|cpu|gpu", MEANS_BY(TORCHRUN, processes_per_node, NULL)},
    {{"--nnodes"}, "N|MIN:MAX", MEANS_BY(TORCHRUN, node_range, NULL)},
    {{"--standalone"}, MEANS(TORCHRUN, "--nnodes 1")},
    {{"--master-port"}, "PORT", MEANS(TORCHRUN, "-genv MASTER_PORT=%s")},
    {{"--rdzv-endpoint"}, "HOST[:PORT]", MEANS(TORCHRUN, "--master-addr %s")},
    {{"--rdzv-backend"}, "c10d|static", MEANS_BY(TORCHRUN, rendezvous_backend, "")},
    {{"--rdzv-id"}, "ID", MEANS(TORCHRUN, "--job-name %s")},
    {{"--log-dir"}, "DIR", MEANS(TORCHRUN, "--output-dir %s")},
    {{"--no-python", "--use-env"}, HOLDS_ANYWAY(TORCHRUN)},
    {{"--monitor-interval", "--start-method"}, "VALUE", HOLDS_ANYWAY(TORCHRUN)},
    {{"--tee", "--redirects", "-r", "--local-ranks-filter"},
     REFUSED(TORCHRUN, "write --tag-output, or --output-dir DIR")},
    {{"--rdzv-conf"}, REFUSED(TORCHRUN, "write --connect-timeout SECONDS, or leave it out")},
    {{"--local-addr"}, REFUSED(TORCHRUN, "write --iface NAME, or leave it out")},
    {{"--role", "--run-path"}, REFUSED(TORCHRUN, "leave it out")},

    /* Mapping and binding. */
    {{"--map-by"}, "POLICY", MEANS_BY(OPEN_MPI, translate_map_by, NULL)},
    {{"--bind-to"}, "OBJECT", MEANS_BY(OPEN_MPI " or " HYDRA, translate_bind_to, NULL)},
    {{"--npersocket"}, "N", MEANS(OPEN_MPI, "--map-to package --ranks-per-object %s")},
    {{"--cpus-per-proc"}, "N", MEANS_BY(OPEN_MPI, translate_cpu_count, "core")},
    {{"--bind-to-core"}, MEANS(OPEN_MPI, "--bind-to core")},
    {{"--bind-to-socket"}, MEANS(OPEN_MPI, "--bind-to package")},
    {{"--bycore"}, MEANS(OPEN_MPI, "--map-to core")},
    {{"--byslot"}, HOLDS_ANYWAY(OPEN_MPI)},
    {{"--use-hwthread-cpus"}, MEANS(OPEN_MPI, "-genv OMPI_MCA_hwloc_base_use_hwthreads_as_cpus=1")},
    {{"--cpu-set"}, REFUSED(OPEN_MPI, "write --cpu-list with the operating system's CPU numbers")},
    {{"-binding"}, REFUSED(INTEL_MPI, "set I_MPI_PIN_DOMAIN, or write --bind-to OBJECT")},
    {{"-membind"}, REFUSED(HYDRA, "write --mem-bind local, interleave or list:N:N...")},
    {{"-d", "--depth"}, "N", MEANS_BY(PALS, translate_cpu_count, "os-cpu")},
    {{"--cpus-per-task"}, "N", MEANS_BY(SRUN, translate_cpu_count, "hwthread")},
    {{"--ntasks-per-socket"}, REFUSED(SRUN, "write --map-to package --ranks-per-object N")},
    {{"--hint", "--threads-per-core"}, REFUSED(SRUN, "leave it out: ranks get whole cores")},
    {{"--cpu-bind"}, "TYPE", MEANS_BY(PALS " or " SRUN, translate_cpu_bind, NULL)},
    {{"--mem-bind"}, "TYPE", MEANS_BY(PALS " or " SRUN, translate_mem_bind, NULL)},
    {.names = {NULL}},
};
/* clang-format on */

const struct option_table DIALECT_OPTIONS = {"cclrun", OPTIONS};

static bool is_owned_by(const char *name, const char *owner)
{
    const struct option_spec *row = option_find(&DIALECT_OPTIONS, name, strlen(name));

    return row && strstr(row->owner, owner);
}

bool dialect_is_torchruns(const struct text_list *typed)
{
    for (size_t i = 0; i < typed->count; i++)
        if (is_owned_by(typed->entries[i], TORCHRUN))
            return true;
    return false;
}

/* Beside a word of srun's, or one that says what mpirun's meaning would, srun's is meant. */
int dialect_check_shared_words(const struct text_list *typed, size_t first, struct error *error)
{
    static const struct shared_word {
        const char *name, *ours, *advice;
    } SHARED[] = {
        {"-N", "-ppn", "for srun's count of nodes, write -n N and -ppn N"},
        {"-c", "-n", "for srun's CPUs of each task, write --cpus-per-task N"},
    };

    for (const struct shared_word *word = SHARED; word < SHARED + ARRAY_LENGTH(SHARED); word++) {
        const char *rival = NULL;
        bool is_given = false;

        for (size_t i = first; i < typed->count; i++) {
            const char *name = typed->entries[i];

            is_given |= strcmp(name, word->name) == 0;
            if (strcmp(name, word->ours) == 0 || is_owned_by(name, SRUN))
                rival = name;
        }
        if (is_given && rival)
            return error_set(error, "%s has mpirun's meaning, %s, so it cannot stand beside %s\n%s",
                             word->name, word->ours, rival, word->advice);
    }
    return 0;
}
