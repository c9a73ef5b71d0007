/* Loads libfabric with dlopen() on first use. These are its functions that are not inline in
 * its headers. One binary serves libfabric 1.11 to 2.x, whichever headers it was built with. */
#ifndef DRIVER_OFI_LOADER_H
#define DRIVER_OFI_LOADER_H

#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct fi_fabric_attr;
struct fi_info;
struct fid_fabric;

/* An fi_info may be of an older libfabric: it must come from these, and only the fields of 1.11
 * may be used. */
struct fabric {
    char path[PATH_MAX];
    unsigned major, minor;
    bool is_own_copy;   /* the program had not loaded it */
    uint32_t interface; /* the version to ask getinfo for */
    int (*getinfo)(uint32_t version, const char *node, const char *service, uint64_t flags,
                   const struct fi_info *hints, struct fi_info **info);
    struct fi_info *(*dupinfo)(const struct fi_info *info);
    void (*freeinfo)(struct fi_info *info);
    int (*open)(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context);
    const char *(*strerror)(int number);
};

/* Takes the copy that the process has loaded, else the one under LIBFABRIC_ROOT if that is set,
 * else the one that the loader finds. Signal handlers and the environment are left as found. From
 * any thread; the first outcome is kept. */
const struct fabric *fabric_load(struct error *error);

/* Around calls that load libfabric or make its objects; they may nest. libfabric's destructor takes
 * a lock that those calls hold, and frees what they use. So in between this thread has all signals
 * blocked, so that no handler calls exit(), and exit() in another thread waits. Threads that a
 * provider starts inherit the mask. */
void fabric_begin_setup(sigset_t *former);
void fabric_end_setup(const sigset_t *former);

#endif
