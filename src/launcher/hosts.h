/* The hosts that the user names, by --hosts or in a hostfile. Parsing does no I/O.
 *
 * An entry is [USER@]HOST, with its slots as HOST:N or, in a file, as `slots=N` after it. A host
 * that is named again gets the sum, in which an entry without slots counts as one. */
#ifndef LAUNCHER_HOSTS_H
#define LAUNCHER_HOSTS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct named_host {
    char *name;
    int slots; /* 0 if none were given */
};

/* In the order of the entries, repeats included. A zeroed list is empty. */
struct host_list {
    struct named_host *entries;
    size_t count;
    size_t capacity;
};

/* Each adds to the list, which the caller frees after an error too. */
int hosts_parse_list(const char *text, struct host_list *list, struct error *error);
int hosts_read_file(const char *path, struct host_list *list, struct error *error);
void hosts_free(struct host_list *list);

/* Returns this machine's slots, 0 if none were given. It is an error to name another machine. */
int hosts_local_slots(const struct host_list *list, struct error *error);

#endif
