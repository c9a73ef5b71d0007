#include "info/options.h"

#include <string.h>

#include "base/number.h"

#define DEFAULT_TIMEOUT 20
#define QUOTED(number) #number
#define TEXT_OF(macro) QUOTED(macro)
#define FIELD(name) offsetof(struct info_options, name)

const struct info_option INFO_OPTIONS[] = {
    {"devices", .offset = FIELD(devices), .meaning = "show GPUs and other accelerators in full"},
    {"fabrics", .offset = FIELD(fabrics), .meaning = "show libfabric's providers in full"},
    {"settings", .offset = FIELD(settings), .meaning = "show every setting, with its meaning"},
    {"doctor", .offset = FIELD(doctor), .meaning = "test each layer, and name what is broken"},
    {"check", .value = "FILE", .type = INFO_OPTION_FILE, .offset = FIELD(check),
     .meaning = "say which libccl a program would load, and what it lacks"},
    {"json", .offset = FIELD(json), .meaning = "print JSON"},
    {"timeout", .value = "SECONDS", .type = INFO_OPTION_SECONDS, .offset = FIELD(timeout),
     .meaning = "how long a driver or a test may take (default " TEXT_OF(DEFAULT_TIMEOUT) ")"},
    {"help", 'h', .offset = FIELD(help), .meaning = "print this"},
    {"version", .offset = FIELD(version), .meaning = "print the version"},
    {0},
};

static const struct info_option *find_option(const char *word)
{
    size_t length = strcspn(word, "=");

    for (const struct info_option *option = INFO_OPTIONS; option->name; option++) {
        if (option->letter && strcmp(word, (char[]){'-', option->letter, '\0'}) == 0)
            return option;
        if (length == 2 + strlen(option->name) && strncmp(word, "--", 2) == 0 &&
            strncmp(word + 2, option->name, length - 2) == 0)
            return option;
    }
    return NULL;
}

static int take_option(const struct info_option *option, const char *value,
                       struct info_options *options, struct error *error)
{
    void *field = (char *)options + option->offset;

    if (option->type == INFO_OPTION_FLAG) {
        *(bool *)field = true;
        return value ? error_set(error, "--%s takes no value", option->name) : 0;
    }
    if (!value || (option->type == INFO_OPTION_FILE && !*value))
        return error_set(error, "--%s needs a value", option->name);
    if (option->type == INFO_OPTION_FILE) {
        *(const char **)field = value;
        return 0;
    }
    if (number_parse_seconds(value, field, error) < 0)
        return error_prefix(error, "--%s", option->name);
    if (*(double *)field <= 0)
        return error_set(error, "--%s must be more than 0", option->name);
    return 0;
}

int info_options_parse(int argc, char **argv, struct info_options *options, struct error *error)
{
    *options = (struct info_options){.timeout = DEFAULT_TIMEOUT};
    for (int i = 1; i < argc; i++) {
        const struct info_option *option = find_option(argv[i]);
        const char *equals = strchr(argv[i], '=');
        const char *value = equals ? equals + 1 : NULL;

        if (!option) {
            error_format(error, "'%.64s' is not an option; see ccl-info --help", argv[i]);
            return error_escape(error);
        }
        if (option->value && !value && i + 1 < argc)
            value = argv[++i];
        if (take_option(option, value, options, error) < 0)
            return -1;
    }
    if (options->check &&
        (options->doctor || options->devices || options->fabrics || options->settings))
        return error_set(error, "--check goes only with --json and --timeout");
    if (options->doctor && (options->devices || options->fabrics || options->settings))
        return error_set(error, "--doctor tests every layer, and does not go with --devices, "
                                "--fabrics or --settings");
    return 0;
}

void info_options_print_help(FILE *stream)
{
    fputs("Usage: ccl-info [OPTION...]\n"
          "Lists this host's CPUs, devices and fabrics, and the settings in force.\n"
          "\n",
          stream);
    for (const struct info_option *option = INFO_OPTIONS; option->name; option++) {
        char form[32];

        snprintf(form, sizeof form, "--%s %s", option->name, option->value ?: "");
        if (option->letter)
            fprintf(stream, "  -%c, %-19s%s\n", option->letter, form, option->meaning);
        else
            fprintf(stream, "      %-19s%s\n", form, option->meaning);
    }
}
