/* Other launchers' variables. Each is a row that translates it into words of our own options, once
 * the command line and our own defaults, which win over it, have been read. */
#ifndef LAUNCHER_CLI_DIALECT_VARIABLES_H
#define LAUNCHER_CLI_DIALECT_VARIABLES_H

#include "base/option_parser.h"

/* The rows' names are variables. */
extern const struct option_table DIALECT_VARIABLES;

#endif
