/* What kind of file a program or library is, told from its first bytes and its ELF headers. */
#ifndef RUNTIME_BINARY_H
#define RUNTIME_BINARY_H

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

enum binary_kind {
    BINARY_UNUSABLE,
    BINARY_PROGRAM,
    BINARY_LIBRARY,
    BINARY_STATIC,
    BINARY_SCRIPT,
};

struct binary {
    enum binary_kind kind;
    char interpreter[PATH_MAX]; /* a program's loader, or what follows a script's "#!" */
    bool has_auditor;           /* a library that the loader runs even when it only traces */
};

/* Fails for a file that this host cannot load. The error names the file. */
int binary_read(const char *path, struct binary *binary, struct error *error);

#endif
