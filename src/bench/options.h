/* ccl-bench's command line. Parsing prints nothing and allocates nothing. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <stdbool.h>

#include "bench/device.h"
#include "bench/sizes.h"

enum {
    AUTOMATIC = -1 /* a number of calls that follows from the size */
};

struct options {
    /* Sets, in which bit i stands for COLLECTIVES[i], or for the type or operation i. */
    unsigned collectives, types, ops;
    const char *size_list; /* as typed */
    int factor;
    struct sizes sizes;
    int root, iterations, warmup;
    struct device_choice device;
    bool on_device;
    bool unregistered;
    bool shared;
    bool tune;
    bool json;
    bool help;
    bool version;
};

/* `words` follow the program's name, and end with NULL. */
int options_parse(const char *const *words, struct options *options, struct error *error);
void options_print_help(FILE *stream);

#endif
