/* All of ccl-info but --doctor: gathers the parts that were asked for, and prints them. */
#ifndef INFO_LISTING_H
#define INFO_LISTING_H

#include "info/options.h"

/* A layer that is absent or broken is part of the listing, and no failure. */
int listing_print(const struct info_options *options, FILE *stream, struct error *error);

#endif
