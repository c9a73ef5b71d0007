#include "driver/ofi/variables.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/array.h"
#include "base/launcher_detect.h"

/* rxm gives its completion queue 256 entries for each peer of the universe, in locked memory. Too
 * few overrun it, and the default of 1,024 peers is more than some devices have. The least leaves
 * room for ranks of other jobs, and the most keeps within mlx5's limit of 2^22 - 1 entries. */
enum {
    LEAST_UNIVERSE = 64,
    MOST_UNIVERSE = 8192,
};

static struct {
    const char *name;
    char *assignment;
} added[8];
static size_t added_count;

static void add(const char *name, char *assignment)
{
    if (getenv(name))
        return;
    added[added_count].name = name;
    added[added_count++].assignment = assignment;
}

/* Before 5.13 a write after fork() can give the parent new pages while the NIC keeps the old. */
static bool kernel_needs_fork_support(void)
{
    struct utsname system;

    return uname(&system) == 0 && strverscmp(system.release, "5.13") < 0;
}

static void add_fork_support(void)
{
    /* verbs and efa. efa refuses to start if this meets either of the user's. */
    if (!getenv("FI_EFA_USE_HUGE_PAGE") && !getenv("RDMAV_HUGEPAGES_SAFE"))
        add("RDMAV_FORK_SAFE", "RDMAV_FORK_SAFE=1");
    add("CXI_FORK_SAFE", "CXI_FORK_SAFE=1");
    add("CXI_FORK_SAFE_HP", "CXI_FORK_SAFE_HP=1");
}

/* Only its devices have this file. Their completion queues hold 32,767 entries at most. */
static bool has_soft_roce(void)
{
    glob_t found;
    bool has_any = glob("/sys/class/infiniband/*/parent", GLOB_NOSORT, NULL, &found) == 0;

    globfree(&found);
    return has_any;
}

/* Without a launcher the default stays where it fits. The first communicator's size would not do:
 * libfabric reads this once, and larger ones may follow on the same endpoint. */
static void add_universe(void)
{
    static char assignment[32];
    long size = launcher_job_size(NULL);

    if (size == 0 && !has_soft_roce())
        return;
    if (!assignment[0])
        snprintf(assignment, sizeof assignment, "FI_UNIVERSE_SIZE=%ld",
                 MIN(MAX(size, (long)LEAST_UNIVERSE), (long)MOST_UNIVERSE));
    add("FI_UNIVERSE_SIZE", assignment);
}

/* setenv() could free the array under another thread's getenv(). Ours are never freed, for the same
 * reason, and have room for all that is added. Their unused entries are NULL. */
static void publish(void)
{
    static struct environment {
        struct environment *older;
        char *variables[];
    } * newest;
    size_t count = 0;

    while (environ && environ[count])
        count++;
    if (!newest || environ != newest->variables) {
        struct environment *copy =
            calloc(1, sizeof *copy + (count + ARRAY_LENGTH(added) + 1) * sizeof(char *));

        if (!copy)
            return;
        for (size_t i = 0; i < count; i++)
            copy->variables[i] = environ[i];
        copy->older = newest;
        newest = copy;
        __atomic_store_n(&environ, copy->variables, __ATOMIC_RELEASE);
    }
    for (size_t i = 0; i < added_count; i++)
        __atomic_store_n(&environ[count + i], added[i].assignment, __ATOMIC_RELEASE);
}

void fabric_set_variables(bool is_own_copy)
{
    if (is_own_copy) {
        /* Or libinfinipath, which some builds link, replaces the handlers of SIGINT, SIGTERM and
         * four more as it is loaded. To put them back afterwards would be too late for a signal. */
        add("IPATH_NO_BACKTRACE", "IPATH_NO_BACKTRACE=1");
        /* In 2.x, each domain of tcp's clears 1,024 buffers for unexpected messages, and only a
         * variable sets their size. libccl needs none. */
        add("FI_TCP_MAX_RX_SIZE", "FI_TCP_MAX_RX_SIZE=512");
        /* Below its default of 1 MiB efa's receiver copies, and the segments of a collective are
         * smaller. This is where it would begin a handshake anyway. */
        add("FI_EFA_INTER_MIN_READ_MESSAGE_SIZE", "FI_EFA_INTER_MIN_READ_MESSAGE_SIZE=65536");
    }
    if (kernel_needs_fork_support())
        add_fork_support();
    add_universe();
    /* The cache's default monitor, memhooks, misses the pages that mremap() replaces. userfaultfd
     * sees them, but where it is denied or not built in, efa cannot open a domain. */
    if (!getenv("FI_MR_CACHE_MONITOR"))
        add("FI_MR_CACHE_MAX_COUNT", "FI_MR_CACHE_MAX_COUNT=0");
    if (added_count > 0)
        publish();
}

void fabric_set_srx_variable(void)
{
    add("FI_OFI_RXM_USE_SRX", "FI_OFI_RXM_USE_SRX=1");
    if (added_count > 0)
        publish();
}

void fabric_unset_variables(void)
{
    while (added_count > 0)
        unsetenv(added[--added_count].name);
}
