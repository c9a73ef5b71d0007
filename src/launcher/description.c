#include "launcher/description.h"

#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "runtime/inheritance.h"

static void pass_on(struct environment *inherited, const char *text, const char *const *outer,
                    void (*warn)(const char *text))
{
    const char *equals = strchr(text, '=');
    const char *value = equals ? equals + 1 : environment_find(outer, text);
    int length = (int)strcspn(text, "=");
    struct error warning;

    if (inheritance_is_identity(text)) {
        error_format(&warning, "-x %.*s is ignored: that variable is the launcher's to set", length,
                     text);
        warn(warning.text);
    } else if (value) {
        environment_set(inherited, text, "%s", value);
    } else if (!environment_get(inherited, text)) {
        error_format(&warning, "-x %s is ignored: that variable is not set", text);
        warn(warning.text);
    }
}

static int read_setting(const struct environment *inherited, enum setting_id id,
                        struct setting_value *value, struct error *error)
{
    return setting_parse(id, environment_get(inherited, SETTINGS[id].name), value, error);
}

static int choose_worker_count(struct description *description, const struct options *options,
                               struct error *error)
{
    struct job_description *job = &description->job;
    struct setting_value count;
    struct setting_value offload;

    if (options->worker_count >= 0) {
        job->worker_count = options->worker_count;
        job->workers_named = true;
        environment_unset(&description->inherited, SETTINGS[SETTING_WORKER_OFFLOAD].name);
        return 0;
    }
    if (read_setting(&description->inherited, SETTING_WORKER_COUNT, &count, error) < 0 ||
        read_setting(&description->inherited, SETTING_WORKER_OFFLOAD, &offload, error) < 0)
        return -1;
    job->worker_count = offload.number ? (int)count.number : 0;
    job->workers_named = count.given;
    return 0;
}

static int choose_worker_affinity(struct description *description, const struct options *options,
                                  struct error *error)
{
    struct job_description *job = &description->job;
    struct setting_value affinity;

    if (options->worker_affinity) {
        job->worker_affinity = options->worker_affinity;
        job->worker_affinity_origin = "--worker-affinity";
        job->workers_named = true;
        return 0;
    }
    if (read_setting(&description->inherited, SETTING_WORKER_AFFINITY, &affinity, error) < 0)
        return -1;
    job->workers_named |= affinity.given;
    if (affinity.text && !(description->worker_affinity = strdup(affinity.text)))
        return error_no_memory(error);
    job->worker_affinity = description->worker_affinity;
    return 0;
}

static enum report_form choose_report_form(const struct options *options)
{
    if (!options->dry_run && !options->report_bindings)
        return REPORT_NONE;
    return options->json ? REPORT_JSON : REPORT_TABLE;
}

int description_make(struct description *description, const struct options *options,
                     const char *const *environment, void (*warn)(const char *text),
                     struct error *error)
{
    struct environment *inherited = &description->inherited;

    *description = (struct description){
        .job.arguments = options->command,
        .job.run_id = description->run_id.text,
        .job.pmix_namespace = description->pmix_namespace.text,
        .job.dry_run = options->dry_run,
        .job.report_form = (int)choose_report_form(options),
        .job.topology = options->topology,
    };
    inheritance_select(environment, inherited);
    for (size_t i = 0; i < options->export_count; i++)
        pass_on(inherited, options->exports[i], environment, warn);
    if (choose_worker_count(description, options, error) < 0 ||
        choose_worker_affinity(description, options, error) < 0)
        return -1;
    /* With workers the plan replaces these; without, they would contradict it. */
    if (description->job.worker_count == 0) {
        environment_unset(inherited, SETTINGS[SETTING_WORKER_COUNT].name);
        environment_unset(inherited, SETTINGS[SETTING_WORKER_AFFINITY].name);
    }
    description->job.environment = environment_list(inherited);
    if (token_make(&description->run_id, error) < 0 ||
        token_make(&description->pmix_namespace, error) < 0)
        return -1;
    return environment_check(inherited, error);
}

void description_free(struct description *description)
{
    environment_free(&description->inherited);
    free(description->worker_affinity);
}
