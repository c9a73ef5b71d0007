#include "launcher/cli/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "launcher/cli/dialect.h"
#include "launcher/cli/dialect_variables.h"
#include "launcher/cli/option_table.h"
#include "launcher/cli/options_check.h"
#include "runtime/env/inheritance.h"

enum {
    DEFAULT_GRACE_SECONDS = 30
};

struct parser {
    struct options *options;
    const char *const *environment;
    /* By the option's index in the table: its last word, if it has been given. */
    const char *given[CCLRUN_MAX_OPTIONS];
    int given_count;
    struct text_list job_exports, app_exports; /* of -genv, and of -x since the last program */
    struct text_list typed;                    /* the options on the line, by their first names */
};

struct variable {
    char name[48];
};

static struct variable variable_of(const struct option_spec *spec)
{
    const char *name =
        strlen(spec->names[0]) == 2 && spec->names[1] ? spec->names[1] : spec->names[0];
    struct variable variable;

    snprintf(variable.name, sizeof variable.name, "CCLRUN_%s", name + strspn(name, "-"));
    for (char *letter = variable.name; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper(*letter));
    return variable;
}

static const struct option_spec *spec_named(const char *name)
{
    return option_find(&CCLRUN_OPTIONS, name, strlen(name));
}

static bool is_overridden(const struct parser *parser, const struct option_spec *spec)
{
    const char *overrider = spec->default_yields_to;

    if (parser->given[spec - CCLRUN_OPTIONS.specs])
        return true;
    if (overrider && *overrider == '-')
        return parser->given[spec_named(overrider) - CCLRUN_OPTIONS.specs];

    const char *value = overrider ? environment_find(parser->environment, overrider) : NULL;
    return value && *value;
}

static bool is_of_one_app(const struct option_spec *spec)
{
    static const char *const NAMES[] = {"-n", "-H", "-f", "-x", "-genv", "-wdir", "-m", NULL};

    return environment_matches(NAMES, spec->names[0]);
}

/* Parses one of our own options. Returns how many words that was. */
static int parse_own(struct parser *parser, const char *const *words, struct error *error)
{
    struct options *options = parser->options;
    const struct option_spec *spec;
    int used = option_parse(&CCLRUN_OPTIONS, words, options, &spec, error);

    if (used < 0)
        return -1;

    const char **given = &parser->given[spec - CCLRUN_OPTIONS.specs];
    if (options->app_count > 0 && *given && spec->argument && !is_of_one_app(spec) &&
        strcmp(*given, words[used - 1]) != 0)
        return error_set(error, "%s holds for all programs of the job, so they cannot differ in it",
                         words[0]);
    parser->given_count += !*given;
    *given = words[used - 1];
    if (spec == spec_named("-genv") || spec == spec_named("-x"))
        text_list_append(spec == spec_named("-x") ? &parser->app_exports : &parser->job_exports,
                         options->exports.entries[options->exports.count - 1]);
    if (spec == spec_named("-f"))
        options->keeps_file_order = !strstr(words[0], "-hostfile");
    return used;
}

static void write_words(FILE *stream, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? " " : "", words[i]);
}

static void note_translation(struct options *options, const char *const *theirs, int count,
                             const char *owner, const struct text_list *ours)
{
    char *line = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&line, &bytes);

    if (stream) {
        write_words(stream, theirs, (size_t)count);
        fprintf(stream, " (%s) %s", owner, ours->count ? "is read as " : "holds anyway");
        write_words(stream, text_list_entries(ours), ours->count);
        fclose(stream);
    }
    text_list_adopt(&options->translations, line);
}

/* Parses the words, which then live on in the options. */
static int apply_translation(struct parser *parser, struct text_list *words, struct error *error)
{
    struct text_list *kept = &parser->options->translated;
    size_t next = kept->count;

    for (size_t i = 0; i < words->count; i++)
        text_list_append(kept, words->entries[i]);
    if (text_list_check(words, error) < 0 || text_list_check(kept, error) < 0)
        return -1;
    for (int used; next < kept->count; next += (size_t)used)
        if ((used = parse_own(parser, text_list_entries(kept) + next, error)) < 0)
            return -1;
    return 0;
}

static int parse_option(struct parser *parser, const char *const *words, struct error *error)
{
    struct translation translation = {parser->options, parser->environment, &parser->typed};
    size_t length;
    const struct option_spec *spec = option_match(&DIALECT_OPTIONS, words[0], &length);
    const struct option_spec *typed = spec ?: option_match(&CCLRUN_OPTIONS, words[0], &length);

    if (typed)
        text_list_append(&parser->typed, typed->names[0]);
    if (!spec)
        return parse_own(parser, words, error);

    int used = option_parse(&DIALECT_OPTIONS, words, &translation, &spec, error);
    if (used > 0 && translation.is_ours)
        used = parse_own(parser, words, error);
    else if (used > 0 && apply_translation(parser, &translation.words, error) < 0)
        used = error_prefix(error, "%.*s", (int)length, words[0]);
    else if (used > 0)
        note_translation(parser->options, words, used, spec->owner, &translation.words);
    text_list_free(&translation.words);
    return used;
}

/* An option or its default wins over another launcher's variable that would give it. */
static bool is_any_overridden(const struct parser *parser, const struct text_list *words)
{
    for (size_t i = 0; i < words->count; i++) {
        const struct option_spec *spec =
            option_is_option(words->entries[i]) ? spec_named(words->entries[i]) : NULL;

        if (spec && spec != spec_named("-x") && parser->given[spec - CCLRUN_OPTIONS.specs])
            return true;
    }
    return false;
}

/* A cclrun that a rank has started must not take the outer job's for its own. */
static int translate_variables(struct parser *parser, struct error *error)
{
    bool is_nested = environment_find(parser->environment, SET_BY_CCLRUN);
    int result = 0;

    for (const struct option_spec *spec = DIALECT_VARIABLES.specs; result == 0 && spec->names[0];
         spec++) {
        struct translation translation = {parser->options, is_nested ? NULL : parser->environment,
                                          &parser->typed};
        const char *value = translation_variable(&translation, spec->names[0]);

        if (!value)
            continue;
        result = spec->store(spec, value, &translation, error);
        if (result == 0 && translation.words.count > 0 &&
            !is_any_overridden(parser, &translation.words)) {
            result = apply_translation(parser, &translation.words, error);
            note_translation(parser->options, spec->names, 1, spec->owner, &translation.words);
        }
        if (result < 0)
            error_format_prefix(error, "%s", spec->names[0]);
        text_list_free(&translation.words);
    }
    return result;
}

static int apply_defaults(struct parser *parser, struct error *error)
{
    const struct parser line = *parser; /* one default does not override another */

    for (const struct option_spec *spec = CCLRUN_OPTIONS.specs; spec->names[0]; spec++) {
        struct variable variable = variable_of(spec);
        const char *value = environment_find(parser->environment, variable.name);

        if (!value || !*value || spec->has_no_default || is_overridden(&line, spec))
            continue;
        parser->given[spec - CCLRUN_OPTIONS.specs] = value;
        if (spec->store(spec, value, parser->options, error) < 0)
            return error_prefix(error, "%s", variable.name);
    }
    return 0;
}

/* Moves what has been given since the last program to this one. */
static void move_to_app(struct parser *parser, struct app_options *app)
{
    struct options *options = parser->options;

    app->rank_count = options->rank_count;
    app->hosts = options->hosts;
    app->hostfile = options->hostfile;
    app->working_directory = options->working_directory;
    app->exports = parser->app_exports;
    parser->app_exports = (struct text_list){0};
    options->rank_count = 0;
    options->hosts = options->hostfile = options->working_directory = NULL;
    text_list_free(&options->exports);
}

/* Parses options and a program, and moves `words` to the ':' after it or to their end. */
static int parse_app(struct parser *parser, const char *const **words, struct error *error)
{
    struct options *options = parser->options;
    size_t earlier_count = parser->typed.count;

    for (int used; option_is_option(**words) && !options->help && !options->version; *words += used)
        if ((used = parse_option(parser, *words, error)) < 0)
            return -1;
    if (text_list_check(&parser->typed, error) < 0 ||
        dialect_check_shared_words(&parser->typed, earlier_count, error) < 0)
        return -1;
    if (options->app_count == LIMIT_APPS)
        return error_set(error, "there are more than the limit of %d programs", LIMIT_APPS);

    struct app_options *apps =
        reallocarray(options->apps, (size_t)options->app_count + 1, sizeof *apps);
    if (!apps)
        return error_no_memory(error);
    options->apps = apps;

    struct app_options *app = &apps[options->app_count++];
    bool is_verbatim = **words && strcmp(**words, "--") == 0;
    *app = (struct app_options){.is_module = options->is_module};
    options->is_module = false;
    *words += is_verbatim;
    /* torchrun passes a ':' on, and has no -n. */
    is_verbatim |=
        options->app_count == 1 && !options->rank_count && dialect_is_torchruns(&parser->typed);
    options->command = options->command ?: *words;
    for (; **words && (is_verbatim || strcmp(**words, ":") != 0); ++*words)
        text_list_append(&app->command, **words);
    if (**words || options->app_count > 1)
        move_to_app(parser, app);
    return text_list_check(&app->command, error) ?: text_list_check(&app->exports, error);
}

/* Hydra takes the hosts before the first program for the job's, unless that is a single one. */
static int join_apps(struct parser *parser, struct error *error)
{
    struct options *options = parser->options;
    struct app_options *first = options->apps;
    bool others_have_hosts = false;
    long rank_count = 0;

    for (int i = 0; i < options->app_count; i++) {
        others_have_hosts |= i > 0 && (options->apps[i].hosts || options->apps[i].hostfile);
        rank_count += options->apps[i].rank_count ?: 1;
    }
    if (rank_count > LIMIT_RANKS)
        return error_set(error, "%ld ranks are past the limit of %d", rank_count, LIMIT_RANKS);
    if (!others_have_hosts && (first->hostfile || (first->hosts && strpbrk(first->hosts, ", [")))) {
        options->hosts = first->hosts;
        options->hostfile = first->hostfile;
        first->hosts = first->hostfile = NULL;
    }
    options->rank_count = (int)rank_count;
    parser->given[spec_named("-n") - CCLRUN_OPTIONS.specs] = "";
    options->exports = parser->job_exports;
    parser->job_exports = (struct text_list){0};
    return text_list_check(&options->exports, error);
}

/* The PID may also follow --json or --stacks. */
static int check_status(const struct parser *parser, struct error *error)
{
    struct options *options = parser->options;
    const struct option_spec *spec = spec_named("--status");
    const char *const *rest = options->command;

    if (*rest && !options->status_pid && spec->store(spec, *rest++, options, error) < 0)
        return error_prefix(error, "--status");
    if (*rest || parser->given_count > 1 + options->json + options->stacks)
        return error_set(error,
                         "--status takes a PID at most, and no option but --json and --stacks");
    return 0;
}

static int parse_all(struct parser *parser, const char *const *words, struct error *error)
{
    struct options *options = parser->options;

    do {
        if (parse_app(parser, &words, error) < 0)
            return -1;
        if (options->help || options->version)
            return 0;
    } while (*words++);
    if (options->print_env)
        return options->command[0] || parser->given_count > 1
                   ? error_set(error, "--print-env takes a shell's name, and no other option")
                   : 0;
    if (options->status)
        return check_status(parser, error);
    if ((options->app_count > 1 && join_apps(parser, error) < 0) ||
        apply_defaults(parser, error) < 0 || translate_variables(parser, error) < 0)
        return -1;
    return text_list_check(&options->translations, error) ?: options_check(options, error);
}

int options_parse(struct options *options, const char *const *words, const char *const *environment,
                  struct error *error)
{
    struct parser parser = {options, environment};

    *options = (struct options){.worker_count = -1,
                                .interactive_rank = -1,
                                .node_rank = -1,
                                .one_rank_per = -1,
                                .rank_order = RANK_ORDER_NOT_GIVEN,
                                .torch_backend = TORCH_BACKEND_NOT_GIVEN,
                                .connect_timeout_seconds = -1,
                                .linger_seconds = -1,
                                .grace_seconds = DEFAULT_GRACE_SECONDS};

    int result = parse_all(&parser, words, error);
    text_list_free(&parser.job_exports);
    text_list_free(&parser.app_exports);
    text_list_free(&parser.typed);
    return result;
}

void options_free(struct options *options)
{
    for (int i = 0; i < options->app_count; i++) {
        text_list_free(&options->apps[i].command);
        text_list_free(&options->apps[i].exports);
    }
    free(options->apps);
    text_list_free(&options->exports);
    text_list_free(&options->translated);
    text_list_free(&options->translations);
}
