#include "bench/options.h"

#include <getopt.h>
#include <string.h>

#include "base/array.h"
#include "base/limits.h"
#include "base/number.h"
#include "bench/collective.h"

enum {
    MAX_CALLS = 1000000000,
    MAX_FACTOR = 1024,
    OPTION_DEVICE = 256,
    OPTION_JSON,
    OPTION_SHARED,
    OPTION_VERSION,
};

static const char SHORT_OPTIONS[] = "-:s:f:d:o:r:n:w:h";
static const struct option LONG_OPTIONS[] = {
    {"sizes", required_argument, NULL, 's'},
    {"factor", required_argument, NULL, 'f'},
    {"type", required_argument, NULL, 'd'},
    {"op", required_argument, NULL, 'o'},
    {"root", required_argument, NULL, 'r'},
    {"iters", required_argument, NULL, 'n'},
    {"warmup", required_argument, NULL, 'w'},
    {"shared", no_argument, NULL, OPTION_SHARED},
    {"json", no_argument, NULL, OPTION_JSON},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {"device", optional_argument, NULL, OPTION_DEVICE},
    {0},
};

/* The names from which a set is chosen. */
struct choices {
    const char *noun;
    int count;
    const char *(*name)(int index);
};

/* Sizes are expanded last, as the factor may follow them. */
struct parser {
    struct options *options;
    char **argv;
    const char *sizes;
    long factor;
};

static const char *nth_collective(int index)
{
    return COLLECTIVES[index].name;
}

static const char *nth_type(int index)
{
    return type_name((onecclDataType_t)index);
}

static const char *nth_op(int index)
{
    return op_name((onecclRedOp_t)index);
}

static const struct choices COLLECTIVE_CHOICES = {"a collective", COLLECTIVE_COUNT, nth_collective};
static const struct choices TYPE_CHOICES = {"a type", TYPE_COUNT, nth_type};
static const struct choices OP_CHOICES = {"an operation", OP_COUNT, nth_op};

static void list_choices(const struct choices *choices, char *text, size_t size)
{
    size_t length = 0;

    for (int i = 0; i < choices->count && length < size; i++)
        length += (size_t)snprintf(text + length, size - length, "%s, ", choices->name(i));
    if (length < size)
        snprintf(text + length, size - length, "all");
}

/* '-' and '_' do not count, so nccl-tests' all_reduce is allreduce. */
static bool is_name(const char *word, size_t length, const char *name)
{
    for (size_t i = 0; i < length; i++) {
        name += *name == '-';
        if (word[i] != '-' && word[i] != '_' && word[i] != *name++)
            return false;
    }
    return *name == '\0';
}

static int add_choices(const struct choices *choices, const char *list, unsigned *set,
                       struct error *error)
{
    do {
        size_t length = strcspn(list, ",");
        unsigned named = 0;
        char names[256];

        for (int i = 0; i < choices->count; i++)
            if (is_name(list, length, choices->name(i)) || is_name(list, length, "all"))
                named |= 1U << i;
        if (!named) {
            list_choices(choices, names, sizeof names);
            return error_set(error, "'%.*s' is not %s; choose from %s", (int)MIN(length, 64), list,
                             choices->noun, names);
        }
        *set |= named;
        list += length;
    } while (*list++ == ',');
    return 0;
}

static int read_number(const char *option, long min, long max, long *value, struct error *error)
{
    if (number_parse(optarg, min, max, value, error) < 0)
        return error_prefix(error, "%s", option);
    return 0;
}

/* getopt takes an optional value only after '='. The next word is one too, unless it has a meaning
 * of its own. */
static const char *take_optional_value(const struct parser *parser)
{
    const char *next = parser->argv[optind];

    if (optarg || !next || *next == '-' ||
        add_choices(&COLLECTIVE_CHOICES, next, &(unsigned){0}, &(struct error){""}) == 0)
        return optarg;
    optind++;
    return next;
}

/* `word` is the argument in which getopt found the option. */
static int take_option(struct parser *parser, int option, const char *word, struct error *error)
{
    struct options *options = parser->options;

    switch (option) {
    case 1:
        return add_choices(&COLLECTIVE_CHOICES, optarg, &options->collectives, error);
    case 'd':
        return add_choices(&TYPE_CHOICES, optarg, &options->types, error);
    case 'o':
        return add_choices(&OP_CHOICES, optarg, &options->ops, error);
    case 'f':
        return read_number("--factor", 2, MAX_FACTOR, &parser->factor, error);
    case 'r':
        return read_number("--root", 0, LIMIT_RANKS - 1, &options->root, error);
    case 'n':
        return read_number("--iters", 1, MAX_CALLS, &options->iterations, error);
    case 'w':
        return read_number("--warmup", 0, MAX_CALLS, &options->warmup, error);
    case 's':
        parser->sizes = optarg;
        return 0;
    case OPTION_DEVICE:
        options->on_device = true;
        if (device_parse(take_optional_value(parser), &options->device, error) < 0)
            return error_prefix(error, "--device");
        return 0;
    case OPTION_SHARED:
        options->shared = true;
        return 0;
    case OPTION_JSON:
        options->json = true;
        return 0;
    case 'h':
        options->help = true;
        return 0;
    case OPTION_VERSION:
        options->version = true;
        return 0;
    case ':':
        return error_set(error, "%.64s needs a value", word);
    default:
        return error_set(error, "'%.64s' is not an option; see ccl-bench --help", word);
    }
}

int options_parse(int argc, char **argv, struct options *options, struct error *error)
{
    struct parser parser = {options, argv, .sizes = "8:64M", .factor = 2};

    *options = (struct options){.iterations = AUTOMATIC, .warmup = AUTOMATIC};
    optind = 0;
    for (int next = 1, option;
         (option = getopt_long(argc, argv, SHORT_OPTIONS, LONG_OPTIONS, NULL)) != -1; next = optind)
        if (take_option(&parser, option, argv[next], error) < 0)
            return -1;
    for (int i = optind; i < argc; i++)
        if (add_choices(&COLLECTIVE_CHOICES, argv[i], &options->collectives, error) < 0)
            return -1;
    if (sizes_parse(parser.sizes, (size_t)parser.factor, &options->sizes, error) < 0)
        return error_prefix(error, "--sizes");
    if (options->on_device && options->shared)
        return error_set(error, "--shared and --device exclude each other");

    options->collectives = options->collectives ?: 1U;
    options->types = options->types ?: 1U << onecclFloat32;
    options->ops = options->ops ?: 1U << onecclSum;
    return 0;
}

static void print_choices(FILE *stream, const char *title, const struct choices *choices)
{
    char names[256];

    list_choices(choices, names, sizeof names);
    fprintf(stream, "%-13s%s\n", title, names);
}

void options_print_help(FILE *stream)
{
    fputs("Usage: cclrun -n RANKS ccl-bench [COLLECTIVE...] [OPTION...]\n"
          "Times collectives (by default allreduce) and verifies their results.\n"
          "\n"
          "  -s, --sizes LIST  sizes and ranges in bytes, such as 1000,4K:1M (default 8:64M)\n"
          "  -f, --factor N    from one size of a range to the next (default 2)\n"
          "  -d, --type TYPES  data types (default float32)\n"
          "  -o, --op OPERATIONS\n"
          "                    how to reduce (default sum)\n"
          "  -r, --root RANK   of reduce, broadcast, gather and scatter (default 0)\n"
          "  -n, --iters N     timed calls (default 1000, falling to 10 for large sizes)\n"
          "  -w, --warmup N    calls before those (default a tenth as many)\n"
          "      --shared      take the buffers from onecclMemAlloc\n"
          "      --device [RUNTIME[:INDEX]]\n"
          "                    put them on a GPU of cuda or level-zero (default the rank's own)\n"
          "      --json        print JSON instead of a table\n"
          "  -h, --help        print this\n"
          "      --version     print the version\n"
          "\n",
          stream);
    print_choices(stream, "Collectives:", &COLLECTIVE_CHOICES);
    print_choices(stream, "Types:", &TYPE_CHOICES);
    print_choices(stream, "Operations:", &OP_CHOICES);
}
