#include "launcher/cli/dialect_binding.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "affinity/plan/request.h"
#include "base/limits.h"
#include "base/numlist.h"
#include "launcher/cli/dialect_sets.h"

/* Their words, between bars, and ours. A table ends with an empty row. */
struct meaning {
    const char *theirs, *ours;
};

static const struct meaning OBJECTS[] = {
    {"hwthread", "hwthread"}, {"core|l1cache|cache1", "core"},    {"l3|l3cache|cache3|cache", "l3"},
    {"numa", "numa"},         {"package|socket|sock", "package"}, {NULL},
};

static bool is_one_of(const char *words, const char *word)
{
    long index;
    struct error ignored;

    return setting_choose(words, word, &index, &ignored) == 0;
}

static const char *meaning_of(const struct meaning *table, const char *word)
{
    while (table->theirs && !is_one_of(table->theirs, word))
        table++;
    return table->ours;
}

/* What follows the prefix, or NULL. */
static const char *after(const char *prefix, const char *text)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static int refuse(const struct option_spec *spec, const char *word, const char *advice,
                  struct error *error)
{
    return error_set(error, "'%.64s' has no translation from %s\n%s", word, spec->owner, advice);
}

/* Translates a text that it may cut up. */
typedef int translate_copy(const struct option_spec *spec, char *text,
                           struct translation *translation, struct error *error);

static int with_copy(translate_copy *translate, const struct option_spec *spec,
                     const char *argument, struct translation *translation, struct error *error)
{
    char *copy = strdup(argument);
    int result = copy ? translate(spec, copy, translation, error) : error_no_memory(error);

    free(copy);
    return result;
}

/* `count` cores or hardware threads in a row, within any object that the ranks are mapped to. */
static int add_cpu_count(struct translation *translation, const char *unit, const char *count)
{
    if (!translation->options->mapping)
        translation_add(translation, "--map-to %s", unit);
    return translation_add(translation, "--cpus-per-rank %s", count);
}

int translate_cpu_count(const struct option_spec *spec, const char *argument, void *translation,
                        struct error *error)
{
    (void)error;
    return add_cpu_count(translation, spec->translation, argument);
}

static const char MAP_BY_ADVICE[] =
    "write slot, node, an OBJECT or ppr:N:OBJECT, and perhaps :PE=N; an OBJECT is hwthread, core, "
    "l3cache, numa or package";

static int map_by_modifiers(const struct option_spec *spec, char *modifiers, bool has_object,
                            struct translation *translation, struct error *error)
{
    for (const char *modifier, *count; (modifier = strsep(&modifiers, ":,"));) {
        if ((count = after("pe=", modifier))) {
            translation_add(translation, has_object ? "" : "--map-to core", NULL);
            translation_add(translation, "--cpus-per-rank %s", count);
        } else if (is_one_of("hwtcpus", modifier)) {
            translation_add(translation, translation->options->binding ? "" : "--bind-to hwthread",
                            NULL);
        } else if (!is_one_of("oversubscribe|corecpus", modifier)) {
            return refuse(spec, modifier, MAP_BY_ADVICE, error);
        }
    }
    return 0;
}

static int map_by(const struct option_spec *spec, char *text, struct translation *translation,
                  struct error *error)
{
    const char *file = after("rankfile:file=", text), *count = NULL;

    if (file)
        return translation_add(translation, "--rankfile %s", file);

    const char *word = strsep(&text, ":");
    if (is_one_of("ppr", word)) {
        count = strsep(&text, ":");
        if (!(word = strsep(&text, ":,")))
            return error_set(error, "ppr needs a count and an object, as in ppr:2:package");
    }

    const char *object = meaning_of(OBJECTS, word);
    if (object) {
        translation_add(translation, "--map-to %s", object);
        translation_add(translation, count ? "--ranks-per-object %s" : "", count);
    } else if (is_one_of("node", word)) {
        translation_add(translation, count ? "-ppn %s" : "--rank-order cyclic", count);
    } else if (count || (*word && !is_one_of("slot|board|machine", word))) {
        return refuse(spec, word, MAP_BY_ADVICE, error);
    }
    return map_by_modifiers(spec, text, object, translation, error);
}

int translate_map_by(const struct option_spec *spec, const char *argument, void *translation,
                     struct error *error)
{
    return with_copy(map_by, spec, argument, translation, error);
}

/* Open MPI puts qualifiers after the object, and Hydra a count. */
static int bind_to(const struct option_spec *spec, char *text, struct translation *translation,
                   struct error *error)
{
    static const char ADVICE[] = "write auto, hwthread, core, l3, numa, package, gpu or none";
    const char *sets = after("user:", text);

    if (sets)
        return translation_add_sets(translation, "--rank-cpus %s", sets, SET_OF_NUMBERS, error);
    if (is_one_of("rr", text))
        return translation_add(translation, "--map-to os-cpu", NULL);

    const char *word = strsep(&text, ":");
    const char *object = is_one_of("none|board|machine", word) ? "none" : meaning_of(OBJECTS, word);
    if (!object)
        return error_set(error, "'%.64s' is not an object that ranks are bound to here\n%s", word,
                         ADVICE);
    translation_add(translation, "--bind-to %s", object);
    for (const char *qualifier; (qualifier = strsep(&text, ":,"));) {
        if (isdigit((unsigned char)*qualifier) && is_one_of("core|hwthread", word))
            add_cpu_count(translation, object, qualifier);
        else if (is_one_of("report", qualifier))
            translation_add(translation, "--report-bindings", NULL);
        else if (!is_one_of("1|overload-allowed|overload|if-supported", qualifier))
            return refuse(spec, qualifier, "leave it out, or write --rank-cpus", error);
    }
    return 0;
}

int translate_bind_to(const struct option_spec *spec, const char *argument, void *translation,
                      struct error *error)
{
    if (!is_one_of("auto|hwthread|core|l3|numa|package|socket|gpu|none", argument))
        return with_copy(bind_to, spec, argument, translation, error);
    ((struct translation *)translation)->is_ours = true;
    return 0;
}

static bool take_verbosity(const char *word, struct translation *translation)
{
    if (is_one_of("verbose|v", word))
        translation_add(translation, "--report-bindings", NULL);
    return is_one_of("verbose|v|quiet|q", word);
}

/* srun and PALS take "verbose" or "quiet" at either end. Returns what is between. */
static const char *strip_verbosity(char *text, struct translation *translation)
{
    char *last = strrchr(text, ',');

    if (last && take_verbosity(last + 1, translation))
        *last = '\0';

    char *rest = text;
    if (take_verbosity(strsep(&rest, ","), translation))
        return rest ?: "";
    if (rest)
        rest[-1] = ',';
    return text;
}

/* The singular nouns are PALS's, where --depth counts cores after "core". The plural ones are
 * srun's, where --cpus-per-task always counts hardware threads. */
static int cpu_bind(const struct option_spec *spec, char *text, struct translation *translation,
                    struct error *error)
{
    static const struct meaning TYPES[] = {
        {"none|no", "--bind-to none"},
        {"depth|thread|rank", "--map-to os-cpu"},
        {"threads", "--bind-to hwthread"},
        {"core", "--map-to core"},
        {"cores", "--bind-to core"},
        {"numa|ldoms|rank_ldom", "--map-to numa --bind-to numa"},
        {"socket|sockets", "--map-to package --bind-to package"},
        {NULL},
    };
    const char *type = strip_verbosity(text, translation), *rest;

    if ((rest = after("list:", type)))
        return translation_add(translation, "--rank-cpus %s", rest);
    if ((rest = after("map_cpu:", type)))
        return translation_add_sets(translation, "--rank-cpus %s", rest, SET_OF_NUMBERS, error);
    if ((rest = after("mask_cpu:", type) ?: after("mask:", type)))
        return translation_add_sets(translation, "--rank-cpus %s", rest, SET_AS_MASK, error);
    if ((rest = *type ? meaning_of(TYPES, type) : ""))
        return translation_add(translation, rest, NULL);
    return refuse(spec, type, "write --bind-to OBJECT, or --rank-cpus LIST:LIST", error);
}

int translate_cpu_bind(const struct option_spec *spec, const char *argument, void *translation,
                       struct error *error)
{
    return with_copy(cpu_bind, spec, argument, translation, error);
}

static int mem_bind(const struct option_spec *spec, char *text, struct translation *translation,
                    struct error *error)
{
    size_t length = strlen(text);
    const char *type = strip_verbosity(text, translation), *rest;

    if (is_one_of("none|local|interleave|hbm", type) || after("list:", type)) {
        translation->is_ours = strlen(type) == length;
        return translation_add(translation, "--mem-bind %s", type);
    }
    if ((rest = after("map_mem:", type)))
        return translation_add_sets(translation, "--mem-bind list:%s", rest, SET_OF_NUMBERS, error);
    if ((rest = after("mask_mem:", type) ?: after("mask:", type)))
        return translation_add_sets(translation, "--mem-bind list:%s", rest, SET_AS_MASK, error);
    if (!*type || is_one_of("no", type))
        return translation_add(translation, *type ? "--mem-bind none" : "", NULL);
    return refuse(spec, type, "write none, local, interleave, hbm or list:N:N...", error);
}

int translate_mem_bind(const struct option_spec *spec, const char *argument, void *translation,
                       struct error *error)
{
    return with_copy(mem_bind, spec, argument, translation, error);
}

static bool is_sized_or_listed(const struct options *options)
{
    return options->cores_per_rank || options->rank_cpus || options->rankfile;
}

static bool is_placed(const struct translation *translation)
{
    const struct options *options = translation->options;

    return is_sized_or_listed(options) || options->binding || options->mapping;
}

int translate_mapping_policy(const struct option_spec *spec, const char *argument, void *data,
                             struct error *error)
{
    struct translation *translation = data;
    const struct options *options = translation->options;

    if (options->mapping || is_sized_or_listed(options) || options->binding == BIND_GPU ||
        text_list_contains(translation->typed, "--map-by"))
        return 0;
    return with_copy(map_by, spec, argument, translation, error);
}

/* Ranking renumbers the ranks where they have been mapped, whereas --rank-order also spreads them
 * over the hosts. The two agree once each host's count is fixed. */
int translate_ranking_policy(const struct option_spec *spec, const char *argument,
                             void *translation, struct error *error)
{
    const struct options *options = ((struct translation *)translation)->options;
    bool is_cyclic = options->rank_order == RANK_ORDER_CYCLIC;
    bool are_counts_fixed =
        options->ranks_per_host || options->ranks_per_object || !options->rank_count;
    bool alternates_objects = options->mapping > MAP_CORE && !options->ranks_per_object;

    if (is_one_of("node", argument) &&
        (is_cyclic || (are_counts_fixed && options->rank_order == RANK_ORDER_NOT_GIVEN)))
        return translation_add(translation, "--rank-order cyclic", NULL);
    if (!is_cyclic && is_one_of(alternates_objects ? "slot" : "slot|core|hwthread|fill", argument))
        return translation_add(translation, "--rank-order block", NULL);
    return refuse(spec, argument,
                  "--rank-by slot, core and node have one beside --map-by ppr:N:OBJECT", error);
}

/* Parameters that change what a rankfile's numbers or PE=N count. */
int translate_cpu_unit(const struct option_spec *spec, const char *argument, void *translation,
                       struct error *error)
{
    const struct options *options = ((struct translation *)translation)->options;

    if (is_one_of("0|false|no|disabled", argument))
        return 0;
    if (options->rankfile)
        return refuse(spec, argument, "a rankfile counts cores; for CPUs, write --rank-cpus",
                      error);
    return options->cores_per_rank ? translation_add(translation, spec->translation, NULL) : 0;
}

int translate_binding_policy(const struct option_spec *spec, const char *argument,
                             void *translation, struct error *error)
{
    const struct options *options = ((struct translation *)translation)->options;

    if (options->binding || (is_sized_or_listed(options) && !options->mapping))
        return 0;
    return with_copy(bind_to, spec, argument, translation, error);
}

int translate_pin(const struct option_spec *spec, const char *argument, void *translation,
                  struct error *error)
{
    if (is_placed(translation) || is_one_of("1|on|yes|enable|true", argument))
        return 0;
    if (is_one_of("0|off|no|disable|false", argument))
        return translation_add(translation, "--bind-to none", NULL);
    return refuse(spec, argument, "set it to 0 or 1", error);
}

int translate_pin_exclusions(const struct option_spec *spec, const char *argument,
                             void *translation, struct error *error)
{
    if (is_placed(translation) || ((struct translation *)translation)->options->cpu_list)
        return 0;
    return refuse(spec, argument, "write --cpu-list with the CPUs that the job may use", error);
}

static int pin_domain(const struct option_spec *spec, char *text, struct translation *translation,
                      struct error *error)
{
    static const char ADVICE[] =
        "unset it, or give --bind-to or --cpus-per-rank, which win over it";
    char *last = text + strlen(text) - 1;

    if (*text == '[' && *last == ']') {
        *last = '\0';
        return translation_add_sets(translation, "--rank-cpus %s", text + 1, SET_AS_MASK, error);
    }

    const char *size = strsep(&text, ":"), *layout = text ?: "compact";
    const char *object = is_one_of("node", size) ? "none" : meaning_of(OBJECTS, size);
    if (!is_one_of("compact|platform", layout))
        return refuse(spec, layout, ADVICE, error);
    if (object)
        return translation_add(translation, "--bind-to %s", object);
    if (is_one_of("omp", size))
        size = translation_variable(translation, "OMP_NUM_THREADS") ?: "auto";
    if (is_one_of("auto", size))
        return translation_add(translation, "--bind-to auto", NULL);
    if (!isdigit((unsigned char)*size))
        return refuse(spec, size, ADVICE, error);
    return add_cpu_count(translation, is_one_of("platform", layout) ? "os-cpu" : "hwthread", size);
}

int translate_pin_domain(const struct option_spec *spec, const char *argument, void *translation,
                         struct error *error)
{
    return is_placed(translation) ? 0 : with_copy(pin_domain, spec, argument, translation, error);
}

/* One CPU for each rank, where a range gives several ranks theirs. */
int translate_pin_list(const struct option_spec *spec, const char *argument, void *translation,
                       struct error *error)
{
    static const struct meaning SUBSETS[] = {
        {"all", "os-cpu"}, {"allcores", "core"}, {"allsocks", "package"}, {NULL}};
    const char *object = meaning_of(SUBSETS, argument);
    struct numlist cpus;
    char *sets = NULL;
    size_t bytes;

    if (is_placed(translation) || translation_variable(translation, "I_MPI_PIN_DOMAIN"))
        return 0;
    if (object)
        return translation_add(translation, "--map-to %s", object);
    if (numlist_parse(argument, LIMIT_CPU_NUMBER, &cpus, error) < 0)
        return refuse(spec, argument, "unset it, or list the CPUs", error);

    FILE *stream = open_memstream(&sets, &bytes);
    for (size_t i = 0; stream && i < cpus.count; i++)
        fprintf(stream, "%s%d", i ? ":" : "", cpus.values[i]);
    int result = stream && fclose(stream) == 0
                     ? translation_add(translation, "--rank-cpus %s", sets)
                     : error_no_memory(error);
    numlist_free(&cpus);
    free(sets);
    return result;
}
