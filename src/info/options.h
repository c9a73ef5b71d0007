/* ccl-info's command line. One table describes the options, for the parser and for --help. */
#ifndef INFO_OPTIONS_H
#define INFO_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum info_status {
    INFO_OK = 0,
    INFO_FAILED = 1,
    INFO_USAGE = 2,
};

struct info_options {
    bool devices, fabrics, settings; /* the parts to show in full; none means the overview */
    bool doctor;
    const char *check; /* the file, or NULL */
    bool json;
    bool help;
    bool version;
    double timeout; /* in seconds, for each child process */
};

enum info_option_type {
    INFO_OPTION_FLAG,
    INFO_OPTION_SECONDS,
    INFO_OPTION_FILE,
};

struct info_option {
    const char *name;  /* without its dashes */
    char letter;       /* or 0 */
    const char *value; /* as --help calls it; NULL for a flag */
    enum info_option_type type;
    size_t offset; /* in struct info_options */
    const char *meaning;
};

/* Ends with an entry that has no name. */
extern const struct info_option INFO_OPTIONS[];

int info_options_parse(int argc, char **argv, struct info_options *options, struct error *error);
void info_options_print_help(FILE *stream);

#endif
