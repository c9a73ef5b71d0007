#include "launcher/options.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/number.h"
#include "base/spelling.h"

enum {
    DEFAULT_GRACE_SECONDS = 30
};

static void *member_of(const struct option_spec *spec, struct options *options)
{
    return (char *)options + spec->member;
}

static int store_flag(const struct option_spec *spec, const char *argument, struct options *options,
                      struct error *error)
{
    (void)argument, (void)error;
    *(bool *)member_of(spec, options) = true;
    return 0;
}

static int store_number(const struct option_spec *spec, const char *argument,
                        struct options *options, struct error *error)
{
    long number;

    if (number_parse(argument, spec->min, spec->max, &number, error) < 0)
        return -1;
    *(int *)member_of(spec, options) = (int)number;
    return 0;
}

static int store_text(const struct option_spec *spec, const char *argument, struct options *options,
                      struct error *error)
{
    if (!*argument)
        return error_set(error, "the argument is empty");
    *(const char **)member_of(spec, options) = argument;
    return 0;
}

static int store_export(const struct option_spec *spec, const char *argument,
                        struct options *options, struct error *error)
{
    (void)spec;
    if (strcspn(argument, "=") == 0)
        return error_set(error, "'%.64s' names no variable", argument);

    const char **exports =
        reallocarray(options->exports, options->export_count + 1, sizeof *exports);
    if (!exports)
        return error_no_memory(error);
    exports[options->export_count++] = argument;
    options->exports = exports;
    return 0;
}

#define FLAG(name) .store = store_flag, .member = offsetof(struct options, name)
#define TEXT(name) .store = store_text, .member = offsetof(struct options, name)
#define NUMBER(name, low, high) \
    .store = store_number, .member = offsetof(struct options, name), .min = (low), .max = (high)

/* clang-format off */
const struct option_spec OPTIONS[] = {
    {{"-n", "-np"}, "N", "start N ranks (default: one for each NUMA node)",
     NUMBER(rank_count, 1, LIMIT_RANKS)},
    {{"-x"}, "NAME[=VALUE]", "set a variable for the ranks, or pass it on",
     .store = store_export},
    {{"-w", "--workers"}, "N", "worker threads of each rank (default: 1)",
     NUMBER(worker_count, 0, LIMIT_WORKERS)},
    {{"--worker-affinity"}, "auto|LIST", "the workers' CPUs (default: auto)",
     TEXT(worker_affinity)},
    {{"--report-bindings"}, NULL, "print the plan to stderr, then run",
     FLAG(report_bindings)},
    {{"--dry-run"}, NULL, "print the plan and start nothing",
     FLAG(dry_run)},
    {{"--json"}, NULL, "print the plan as JSON",
     FLAG(json)},
    {{"--topology"}, "FILE", "plan for another machine: hwloc XML or synthetic",
     TEXT(topology)},
    {{"-h", "--help"}, NULL, "print this help",
     FLAG(help)},
    {{"-V", "--version"}, NULL, "print the version",
     FLAG(version)},
    {.names = {NULL}},
};
/* clang-format on */

/* Launchers differ on one dash or two, so a name of more than one letter may have either. */
static bool is_named(const char *name, const char *word, size_t length)
{
    size_t name_dashes = strspn(name, "-");
    size_t dashes = strspn(word, "-");

    if (dashes > 2 || strlen(name) - name_dashes != length - dashes)
        return false;
    return (dashes == name_dashes || length - dashes > 1) &&
           strncmp(name + name_dashes, word + dashes, length - dashes) == 0;
}

static const struct option_spec *find(const char *word, size_t length)
{
    for (const struct option_spec *spec = OPTIONS; spec->names[0]; spec++)
        for (int i = 0; i < OPTION_MAX_NAMES && spec->names[i]; i++)
            if (is_named(spec->names[i], word, length))
                return spec;
    return NULL;
}

static int refuse_unknown(const char *word, size_t length, struct error *error)
{
    char typed[64];
    struct spelling spelling = {.typed = typed};

    snprintf(typed, sizeof typed, "%.*s", (int)length, word);
    for (const struct option_spec *spec = OPTIONS; spec->names[0]; spec++)
        for (int i = 0; i < OPTION_MAX_NAMES && spec->names[i]; i++)
            spelling_offer(&spelling, spec->names[i]);
    if ((size_t)spelling.distance * 2 > strlen(typed + strspn(typed, "-")))
        return error_set(error, "unknown option %s; see cclrun --help", typed);
    return error_set(error, "unknown option %s; did you mean %s?", typed, spelling.nearest);
}

/* Takes "-n 4", "-n=4" and "-n4". Returns how many words that was. */
static int parse_option(struct options *options, const char *const *words, struct error *error)
{
    const char *word = words[0];
    size_t length = strcspn(word, "=");
    const char *argument = word[length] ? word + length + 1 : NULL;
    const struct option_spec *spec = find(word, length);
    int used = 1;

    if (!spec && length > 2 && strchr("0123456789", word[2]) && (spec = find(word, 2))) {
        length = 2;
        argument = word + 2;
    }
    if (!spec)
        return refuse_unknown(word, length, error);
    if (argument && !spec->argument)
        return error_set(error, "%.*s takes no argument", (int)length, word);
    if (!argument && spec->argument && !(argument = words[used++]))
        return error_set(error, "%s needs an argument: %s", word, spec->argument);
    if (spec->store(spec, argument, options, error) < 0)
        return error_prefix(error, "%.*s", (int)length, word);
    return used;
}

static int check_together(const struct options *options, struct error *error)
{
    if (options->topology && !options->dry_run)
        return error_set(error, "--topology needs --dry-run: ranks run only on real machines");
    if (options->json && !options->dry_run && !options->report_bindings)
        return error_set(error, "--json needs --dry-run or --report-bindings");
    if (!options->command[0] && !options->dry_run)
        return error_set(error, "no program to run; see cclrun --help");
    if (options->command[0] && !*options->command[0])
        return error_set(error, "the program's name is empty");
    return 0;
}

/* To mpirun a lone ':' starts another program; passing it on would silently run only the first. */
static int refuse_colon(const char *const *command, struct error *error)
{
    for (; *command; command++)
        if (strcmp(*command, ":") == 0)
            return error_set(error, "all ranks run one program; if ':' is an argument of it, "
                                    "put -- before the program");
    return 0;
}

int options_parse(struct options *options, const char *const *words, struct error *error)
{
    *options = (struct options){.worker_count = -1, .grace_seconds = DEFAULT_GRACE_SECONDS};
    while (*words && (*words)[0] == '-' && (*words)[1] && strcmp(*words, "--") != 0) {
        int used = parse_option(options, words, error);

        if (used < 0)
            return -1;
        if (options->help || options->version)
            return 0;
        words += used;
    }

    bool verbatim = *words && strcmp(*words, "--") == 0;
    options->command = words + verbatim;
    if (!verbatim && refuse_colon(options->command, error) < 0)
        return -1;
    return check_together(options, error);
}

void options_free(struct options *options)
{
    free(options->exports);
}

void options_print_help(FILE *stream)
{
    enum {
        HELP_COLUMN = 31
    };

    fputs("Usage: cclrun [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
          "Start the ranks of a parallel job, each pinned to CPUs of its own.\n\n",
          stream);
    for (const struct option_spec *spec = OPTIONS; spec->names[0]; spec++) {
        int width = 0;

        for (int i = 0; i < OPTION_MAX_NAMES && spec->names[i]; i++)
            width += fprintf(stream, "%s%s", i ? ", " : "  ", spec->names[i]);
        if (spec->argument)
            width += fprintf(stream, " %s", spec->argument);
        if (width > HELP_COLUMN - 2) {
            fputc('\n', stream);
            width = 0;
        }
        fprintf(stream, "%*s%s\n", HELP_COLUMN - width, "", spec->help);
    }
    fputs("\nSee cclrun(1) for the ranks' environment and the exit status.\n", stream);
}
