/* cclrun's command line. One table describes the options, for parsing and for --help. */
#ifndef LAUNCHER_OPTIONS_H
#define LAUNCHER_OPTIONS_H

#include <stdbool.h>

#include "base/error.h"

/* The texts are borrowed from the command line. */
struct options {
    int rank_count;   /* 0 if it is not given */
    int worker_count; /* -1 if it is not given */
    const char *worker_affinity;
    const char **exports; /* each NAME or NAME=VALUE */
    size_t export_count;
    double grace_seconds;
    bool report_bindings, dry_run, json;
    const char *topology;
    bool help, version;
    const char *const *command; /* the program and its arguments; ends with NULL */
};

enum {
    OPTION_MAX_NAMES = 5
};

struct option_spec {
    const char *names[OPTION_MAX_NAMES]; /* with their dashes */
    const char *argument;                /* its name in --help; NULL if there is none */
    const char *help;

    /* Stores the argument in the member of struct options at the offset `member`. */
    int (*store)(const struct option_spec *spec, const char *argument, struct options *options,
                 struct error *error);
    size_t member;
    long min, max; /* of a number */
};

/* Ends with an entry that has no name. */
extern const struct option_spec OPTIONS[];

/* `words` follow the program's name, and end with NULL. The caller frees the options, after an
 * error too. */
int options_parse(struct options *options, const char *const *words, struct error *error);
void options_free(struct options *options);

void options_print_help(FILE *stream);

#endif
