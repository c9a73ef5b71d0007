/* Finds a program as the shell does. */
#ifndef RUNTIME_PROGRAM_H
#define RUNTIME_PROGRAM_H

#include <limits.h>

#include "base/error.h"

/* Returns 0, or the reason as an errno. `search_path` may be NULL for the system's default. */
int program_find(const char *name, const char *search_path, char path[PATH_MAX],
                 struct error *error);

#endif
