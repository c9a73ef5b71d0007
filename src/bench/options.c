#include "bench/options.h"

#include <string.h>

#include "base/array.h"
#include "base/limits.h"
#include "base/option_parser.h"
#include "bench/collective.h"

enum {
    MAX_CALLS = 1000000000,
    MAX_FACTOR = 1024,
};

/* The names from which a set is chosen. */
struct choices {
    const char *noun;
    int count;
    const char *(*name)(int index);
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

static struct error list_choices(const struct choices *choices)
{
    struct error names = {""};

    for (int i = 0; i < choices->count; i++)
        error_append(&names, "%s, ", choices->name(i));
    error_append(&names, "all");
    return names;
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

        for (int i = 0; i < choices->count; i++)
            if (is_name(list, length, choices->name(i)) || is_name(list, length, "all"))
                named |= 1U << i;
        if (!named)
            return error_set(error, "'%.*s' is not %s; choose from %s", (int)MIN(length, 64), list,
                             choices->noun, list_choices(choices).text);
        *set |= named;
        list += length;
    } while (*list++ == ',');
    return 0;
}

static int store_collectives(const struct option_spec *spec, const char *argument, void *options,
                             struct error *error)
{
    (void)spec;
    return add_choices(&COLLECTIVE_CHOICES, argument, &((struct options *)options)->collectives,
                       error);
}

static int store_set(const struct option_spec *spec, const char *argument, void *options,
                     struct error *error)
{
    struct options *own = options;

    if (spec->member == offsetof(struct options, types))
        return add_choices(&TYPE_CHOICES, argument, &own->types, error);
    return add_choices(&OP_CHOICES, argument, &own->ops, error);
}

static int store_device(const struct option_spec *spec, const char *argument, void *options,
                        struct error *error)
{
    struct options *own = options;

    (void)spec;
    own->on_device = true;
    return device_parse(argument, &own->device, error);
}

static bool names_collectives(const char *word)
{
    return add_choices(&COLLECTIVE_CHOICES, word, &(unsigned){0}, &(struct error){""}) == 0;
}

#define OPTION_STRUCT struct options

/* clang-format off */
static const struct option_spec SPECS[] = {
    {{"-s", "--sizes"}, "LIST", "sizes and ranges in bytes, such as 1000,4K:1M (default 8:64M)",
     OPTION_TEXT(size_list)},
    {{"-f", "--factor"}, "N", "from one size of a range to the next (default 2)",
     OPTION_NUMBER(factor, 2, MAX_FACTOR)},
    {{"-d", "--type"}, "TYPES", "data types (default float32)", OPTION_MEMBER(store_set, types)},
    {{"-o", "--op"}, "OPERATIONS", "how to reduce (default sum)", OPTION_MEMBER(store_set, ops)},
    {{"-r", "--root"}, "RANK", "of reduce, broadcast, gather and scatter (default 0)",
     OPTION_NUMBER(root, 0, LIMIT_RANKS - 1)},
    {{"-n", "--iters"}, "N", "timed calls (default 1000, falling to 10 for large sizes)",
     OPTION_NUMBER(iterations, 1, MAX_CALLS)},
    {{"-w", "--warmup"}, "N", "calls before those (default a tenth as many)",
     OPTION_NUMBER(warmup, 0, MAX_CALLS)},
    {{"--shared"}, NULL, "take the buffers from onecclMemAlloc", OPTION_FLAG(shared)},
    {{"--device"}, "[RUNTIME[:INDEX]]", "put the buffers on a GPU (default the rank's own)",
     .store = store_device},
    {{"--unregistered"}, NULL, "do not register the buffers on the GPU", OPTION_FLAG(unregistered)},
    {{"--tune"}, NULL, "time the algorithms, and print a value for CCL_TUNING", OPTION_FLAG(tune)},
    {{"--json"}, NULL, "print JSON instead of a table", OPTION_FLAG(json)},
    {{"-h", "--help"}, NULL, "print this help", OPTION_FLAG(help)},
    {{"--version"}, NULL, "print the version", OPTION_FLAG(version)},
    {.names = {NULL}},
};
/* clang-format on */

static const struct option_table TABLE = {"ccl-bench", SPECS, .is_like_getopt = true,
                                          .is_operand = names_collectives};

int options_parse(const char *const *words, struct options *options, struct error *error)
{
    *options = (struct options){
        .size_list = "8:64M", .factor = 2, .iterations = AUTOMATIC, .warmup = AUTOMATIC};
    if (option_parse_all(&TABLE, words, store_collectives, options, error) < 0)
        return -1;
    /* Sizes are expanded last, as the factor may follow them. */
    if (sizes_parse(options->size_list, (size_t)options->factor, &options->sizes, error) < 0)
        return error_prefix(error, "--sizes");
    if (options->on_device && options->shared)
        return error_set(error, "--shared and --device exclude each other");
    if (options->unregistered && !options->on_device)
        return error_set(error, "--unregistered needs --device");
    if (options->tune &&
        (__builtin_popcount(options->types) > 1 || __builtin_popcount(options->ops) > 1))
        return error_set(error, "--tune takes one type and one operation, since CCL_TUNING does "
                                "not tell them apart");
    for (int i = 0; options->tune && i < COLLECTIVE_COUNT; i++)
        if (options->collectives & 1U << i && strcmp(COLLECTIVES[i].name, "sendrecv") == 0)
            return error_set(error, "--tune does not take sendrecv, whose algorithm follows from "
                                    "where the peer is");

    options->collectives = options->collectives
                               ?: options->tune ? (1U << COLLECTIVE_COUNT) - 1
                                                : 1U;
    options->types = options->types ?: 1U << onecclFloat32;
    options->ops = options->ops ?: 1U << onecclSum;
    return 0;
}

void options_print_help(FILE *stream)
{
    fputs("Usage: cclrun -n RANKS ccl-bench [COLLECTIVE...] [OPTION...]\n"
          "Times collectives (by default allreduce) and verifies their results.\n\n",
          stream);
    option_print_help(&TABLE, stream);
    fprintf(stream, "\nCollectives: %s\nTypes:       %s\nOperations:  %s\nRuntimes:    %s\n",
            list_choices(&COLLECTIVE_CHOICES).text, list_choices(&TYPE_CHOICES).text,
            list_choices(&OP_CHOICES).text, device_runtime_names().text);
}
