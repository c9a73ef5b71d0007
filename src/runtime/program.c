#include "runtime/program.h"

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char DEFAULT_SEARCH_PATH[] = "/usr/local/bin:/usr/bin:/bin";

/* Returns 0, or the reason as an errno. */
static int check_executable(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return access(path, X_OK) < 0 ? errno : 0;
}

static int search(const char *name, const char *folders, char path[PATH_MAX])
{
    int reason = ENOENT;

    for (const char *folder = folders;; folder++) {
        int length = (int)strcspn(folder, ":");

        if (snprintf(path, PATH_MAX, "%.*s%s/%s", length, folder, length ? "" : ".", name) <
            PATH_MAX) {
            int found = check_executable(path);

            if (found == 0)
                return 0;
            /* A folder that we may not search is no sign that the program is there. */
            if (found == EACCES && access(path, F_OK) == 0)
                reason = EACCES;
        }
        folder += length;
        if (!*folder)
            return reason;
    }
}

int program_find(const char *name, const char *search_path, char path[PATH_MAX],
                 struct error *error)
{
    bool is_path = strchr(name, '/');
    int reason;

    if (is_path)
        reason =
            snprintf(path, PATH_MAX, "%s", name) < PATH_MAX ? check_executable(path) : ENAMETOOLONG;
    else
        reason = search(name, search_path ? search_path : DEFAULT_SEARCH_PATH, path);
    if (reason == 0)
        return 0;
    if (is_path || reason != ENOENT)
        error_format(error, "cannot run %.512s: %s", name, strerror(reason));
    else if (check_executable(name) == 0)
        error_format(error, "cannot run %s: it is not in PATH; did you mean ./%s?", name, name);
    else
        error_format(error, "cannot run %.512s: it is not in PATH", name);
    return reason;
}
