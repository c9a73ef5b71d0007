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
    struct sizes sizes;
    long root;
    long iterations;
    long warmup;
    struct device_choice device;
    bool on_device;
    bool shared;
    bool json;
    bool help;
    bool version;
};

int options_parse(int argc, char **argv, struct options *options, struct error *error);
void options_print_help(FILE *stream);

#endif
