#include "launcher/spec/jobspec.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/settings.h"
#include "launcher/iof/console.h"
#include "launcher/method/method.h"
#include "runtime/env/batch_job.h"
#include "runtime/env/inheritance.h"
#include "runtime/env/path.h"
#include "runtime/ldd/libccl_select.h"

static int read_setting(const struct text_list *inherited, enum setting_id id,
                        struct setting_value *value, struct error *error)
{
    return setting_parse(id, environment_get(inherited, SETTINGS[id].name), value, error);
}

static int choose_worker_count(struct jobspec_storage *storage, const struct options *options,
                               struct error *error)
{
    struct placement_request *placement = &storage->job.placement;
    struct setting_value count;
    struct setting_value offload;

    if (options->worker_count >= 0) {
        placement->worker_count = options->worker_count;
        placement->workers_named = true;
        environment_unset(&storage->inherited, SETTINGS[SETTING_WORKER_OFFLOAD].name);
        return 0;
    }
    if (read_setting(&storage->inherited, SETTING_WORKER_COUNT, &count, error) < 0 ||
        read_setting(&storage->inherited, SETTING_WORKER_OFFLOAD, &offload, error) < 0)
        return -1;
    placement->worker_count = offload.number ? (int)count.number : 0;
    placement->workers_named = count.given;
    return 0;
}

static int choose_worker_affinity(struct jobspec_storage *storage, const struct options *options,
                                  struct error *error)
{
    struct placement_request *placement = &storage->job.placement;
    struct setting_value affinity;

    if (options->worker_affinity) {
        placement->worker_affinity = options->worker_affinity;
        placement->worker_affinity_origin = "--worker-affinity";
        placement->workers_named = true;
        return 0;
    }
    if (read_setting(&storage->inherited, SETTING_WORKER_AFFINITY, &affinity, error) < 0)
        return -1;
    placement->workers_named |= affinity.given;
    if (affinity.text && !(storage->worker_affinity = strdup(affinity.text)))
        return error_no_memory(error);
    placement->worker_affinity = storage->worker_affinity;
    return 0;
}

static int choose_torch_backend(struct jobspec_storage *storage, const struct options *options,
                                struct error *error)
{
    const char *autoload = environment_get(&storage->inherited, "TORCH_DEVICE_BACKEND_AUTOLOAD");
    bool is_ours = options->torch_backend == TORCH_BACKEND_CCL;

    if (is_ours && autoload && strcmp(autoload, "1") != 0)
        return error_set(error, "--torch-backend ccl: PyTorch would not load the backend\n"
                                "unset TORCH_DEVICE_BACKEND_AUTOLOAD");
    if (options->torch_backend != TORCH_BACKEND_NOT_GIVEN)
        environment_set(&storage->inherited, SETTINGS[SETTING_TORCH_BACKEND].name, "%s",
                        is_ours ? "ccl" : "gloo");
    storage->job.needs_torch_backend = is_ours || options->torch_ccl;
    return 0;
}

static enum report_form choose_report_form(const struct options *options)
{
    if (!options->dry_run && !options->report_bindings)
        return REPORT_NONE;
    return options->json ? REPORT_JSON : REPORT_TABLE;
}

static bool wants_colour(const struct options *options, const char *const *environment)
{
    const char *no_color = environment_find(environment, "NO_COLOR");
    const char *terminal = environment_find(environment, "TERM");

    return !(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           isatty(options->dry_run ? STDOUT_FILENO : STDERR_FILENO);
}

static int choose_apps(struct jobspec_storage *storage, const struct options *options,
                       const char *const *environment, struct error *error)
{
    /* One that has been removed has no name, and serves only local ranks. */
    storage->job.front_directory = storage->working_directory = get_current_dir_name();
    if (apps_make(&storage->apps, options, &storage->selection, environment, &storage->inherited,
                  error) < 0)
        return -1;
    storage->job.apps = storage->apps.list;
    storage->job.app_count = storage->apps.count;
    return 0;
}

/* Each host looks at its own files, so only the name is resolved here. */
static int resolve_runtime(struct jobspec_storage *storage, const char *word, struct error *error)
{
    storage->job.runtime = word;
    if (runtime_mode_of(word) != RUNTIME_DIRECTORY)
        return 0;

    char *directory = path_make_absolute(word);
    if (!directory)
        return error_errno(error, "--runtime: %.512s", word);
    for (size_t length = strlen(directory); length > 1 && directory[length - 1] == '/'; length--)
        directory[length - 1] = '\0';
    storage->job.runtime = storage->runtime_directory = directory;
    return 0;
}

/* A rank in the terminal's session but not in its foreground would be stopped when it reads. */
static void choose_rank_stdio(struct job_stdio *stdio, const struct options *options)
{
    console_describe(stdio, options->output_directory);
    stdio->is_interactive = options->interactive_rank >= 0;
    stdio->interactive_rank = MAX(options->interactive_rank, 0);
    stdio->relays_input = !stdio->is_interactive && isatty(STDIN_FILENO);
}

static int make_attempt_ids(struct jobspec_storage *storage, struct error *error)
{
    if (random_id_make(&storage->pmix_namespace, error) < 0)
        return -1;
    return random_id_make(&storage->library_id, error);
}

int jobspec_make(struct jobspec_storage *storage, const struct options *options,
                 const char *const *environment, struct error *error)
{
    struct text_list *inherited = &storage->inherited;
    struct setting_value memory;

    *storage = (struct jobspec_storage){
        .job.job_name = options->job_name,
        .job.ranks_per_host_rule = options->one_rank_per + 1,
        .job.run_id = storage->run_id.text,
        .job.pmix_namespace = storage->pmix_namespace.text,
        .job.library_id = storage->library_id.text,
        .job.keeps_going = options->keeps_going,
        .job.times_calls = options->summary,
        .job.dry_run = options->dry_run,
        .job.report_form = (int)choose_report_form(options),
        .job.topology = options->topology,
        .job.placement.binding = options->binding,
        .job.placement.cores_per_rank = options->cores_per_rank,
        .job.placement.mapping = options->mapping,
        .job.placement.ranks_per_object = options->ranks_per_object,
        .job.placement.rank_cpus = options->rank_cpus,
        .job.placement.mem_bind = options->mem_bind,
        .job.cpu_list = options->cpu_list,
        .job.masks_gpus = options->gpu_mask,
        .job.reports_in_colour = wants_colour(options, environment),
        .job.stands_in_for_torch_ccl = options->torch_ccl,
    };
    choose_rank_stdio(&storage->job.stdio, options);
    inheritance_select(environment, inherited);
    if ((storage->job.most_threads = batch_job_thread_count(environment)))
        environment_unset(inherited, "OMP_NUM_THREADS");
    apps_apply_exports(inherited, &options->exports, environment);
    storage->job.exports = text_list_entries(&options->exports);
    if (method_select_hosts(&storage->selection, options, environment, error) < 0 ||
        choose_apps(storage, options, environment, error) < 0 ||
        resolve_runtime(storage, options->runtime, error) < 0 ||
        choose_torch_backend(storage, options, error) < 0 ||
        choose_worker_count(storage, options, error) < 0 ||
        choose_worker_affinity(storage, options, error) < 0)
        return -1;
    /* With workers the plan replaces these; without, they would contradict it. */
    if (storage->job.placement.worker_count == 0) {
        environment_unset(inherited, SETTINGS[SETTING_WORKER_COUNT].name);
        environment_unset(inherited, SETTINGS[SETTING_WORKER_AFFINITY].name);
        environment_unset(inherited, SETTINGS[SETTING_WORKER_MEM_AFFINITY].name);
    }
    if (read_setting(inherited, SETTING_WORKER_MEM_AFFINITY, &memory, error) < 0)
        return -1;
    storage->job.placement.worker_mem_affinity = memory.text;
    storage->job.environment = text_list_entries(inherited);
    if (random_id_make(&storage->run_id, error) < 0 || make_attempt_ids(storage, error) < 0)
        return -1;
    return text_list_check(inherited, error);
}

int jobspec_renew(struct jobspec_storage *storage, struct error *error)
{
    storage->job.restart_count++;
    storage->job.report_form = REPORT_NONE;
    return make_attempt_ids(storage, error);
}

void jobspec_free(struct jobspec_storage *storage)
{
    host_selection_free(&storage->selection);
    apps_free(&storage->apps);
    free(storage->working_directory);
    free(storage->runtime_directory);
    text_list_free(&storage->inherited);
    free(storage->worker_affinity);
}
