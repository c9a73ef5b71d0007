#include "driver/ofi/loader.h"

#include <config.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/thread.h"
#include "driver/library.h"
#include "driver/ofi/variables.h"

static const char SONAME[] = "libfabric.so.1";

static pthread_mutex_t setup_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static struct fabric fabric;
static struct error failure;
static bool is_loaded;

static void *open_under(const char *root, struct error *error)
{
    static const char *const DIRECTORIES[] = {"/lib", "/lib64", ""};

    for (size_t i = 0; i < ARRAY_LENGTH(DIRECTORIES); i++) {
        char path[PATH_MAX];
        void *library;

        if (snprintf(path, sizeof path, "%s%s/%s", root, DIRECTORIES[i], SONAME) >=
                (int)sizeof path ||
            access(path, F_OK) < 0)
            continue;
        library = dlopen(path, RTLD_LAZY);
        if (!library)
            error_format(error, "cannot load LIBFABRIC_ROOT's %s", dlerror());
        return library;
    }
    error_format(error, "LIBFABRIC_ROOT is %s, which has no %s in lib or lib64", root, SONAME);
    return NULL;
}

static void *open_library(struct error *error)
{
    const char *root = getenv("LIBFABRIC_ROOT");
    void *library;

    if (root && *root)
        return open_under(root, error);
    library = library_open(SONAME, LIBFABRIC_LIBRARY_DIR, error);
    if (!library)
        error_append(error, "; install libfabric, or set LIBFABRIC_ROOT");
    return library;
}

/* dlsym() would give the newest version, whose structures may be unknown to these headers. */
static int find_functions(void *library, struct error *error)
{
    uint32_t (*version)(void);
    struct link_map *map;
    const struct {
        const char *name, *version;
        void *pointer;
    } symbols[] = {
        {"fi_version", "FABRIC_1.0", &version},
        {"fi_strerror", "FABRIC_1.0", &fabric.strerror},
        {"fi_fabric", "FABRIC_1.1", &fabric.open},
        {"fi_getinfo", "FABRIC_1.3", &fabric.getinfo},
        {"fi_dupinfo", "FABRIC_1.3", &fabric.dupinfo},
        {"fi_freeinfo", "FABRIC_1.3", &fabric.freeinfo},
    };

    snprintf(fabric.path, sizeof fabric.path, "%s",
             dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : SONAME);
    for (size_t i = 0; i < ARRAY_LENGTH(symbols); i++) {
        void *function = dlvsym(library, symbols[i].name, symbols[i].version);

        if (!function)
            return error_set(error, "%s is not libfabric 1.11 or later: it lacks %s@%s",
                             fabric.path, symbols[i].name, symbols[i].version);
        memcpy(symbols[i].pointer, &function, sizeof function);
    }
    fabric.major = FI_MAJOR(version());
    fabric.minor = FI_MINOR(version());
    fabric.interface = FI_VERSION(1, 11);
    if (version() < fabric.interface)
        return error_set(error, "%s is libfabric %u.%u, and 1.11 or later is needed", fabric.path,
                         fabric.major, fabric.minor);
    return 0;
}

/* Providers, which may be libraries of their own, are loaded by the first fi_getinfo(). */
static void load_providers(void)
{
    struct fi_info *providers;

    if (fabric.getinfo(fabric.interface, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &providers) == 0)
        fabric.freeinfo(providers);
}

static void load(void)
{
    void *library = dlopen(SONAME, RTLD_LAZY | RTLD_NOLOAD);

    fabric.is_own_copy = !library;
    fabric_set_variables(fabric.is_own_copy);
    if (!library)
        library = open_library(&failure);
    is_loaded = library && find_functions(library, &failure) == 0;
    if (is_loaded)
        load_providers();
    fabric_unset_variables();
}

/* It is kept until the process has ended. The exiting thread can still take it. A provider that
 * hangs in its set-up must not keep the process from ending. */
static void lock_for_exit(void)
{
    struct timespec deadline = clock_timespec(clock_now_ns() + 5 * NS_PER_SECOND);

    pthread_mutex_clocklock(&setup_lock, CLOCK_MONOTONIC, &deadline);
}

static void unlock_in_child(void)
{
    setup_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

static void install_handlers(void)
{
    pthread_atfork(NULL, NULL, unlock_in_child);
    atexit(lock_for_exit);
}

void fabric_begin_setup(sigset_t *former)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    *former = thread_block_signals();
    pthread_once(&once, install_handlers);
    pthread_mutex_lock(&setup_lock);
}

void fabric_end_setup(const sigset_t *former)
{
    pthread_mutex_unlock(&setup_lock);
    pthread_sigmask(SIG_SETMASK, former, NULL);
}

const struct fabric *fabric_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    sigset_t former;

    fabric_begin_setup(&former);
    pthread_once(&once, load);
    fabric_end_setup(&former);
    if (is_loaded)
        return &fabric;
    *error = failure;
    return NULL;
}
