#include "launcher/folder.h"

#include <errno.h>
#include <ftw.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "launcher/token.h"
#include "runtime/rank_variables.h"

/* Leaves room for our name, and for those of the files in the folder. */
static bool is_usable(const char *parent, char resolved[PATH_MAX])
{
    struct stat status;

    return parent && realpath(parent, resolved) && strlen(resolved) < PATH_MAX / 2 &&
           stat(resolved, &status) == 0 && S_ISDIR(status.st_mode) &&
           access(resolved, W_OK | X_OK) == 0;
}

int folder_choose(struct folder *folder, struct error *error)
{
    const char *parents[] = {getenv(JOB_FOLDER_VARIABLE), getenv("TMPDIR"), "/tmp", "/dev/shm"};
    struct token token;
    size_t i = 0;

    if (token_make(&token, error) < 0)
        return -1;
    while (i < ARRAY_LENGTH(parents) && !is_usable(parents[i], folder->path))
        i++;
    /* A dry run needs no folder, so the error is left to folder_make(). */
    if (i == ARRAY_LENGTH(parents))
        snprintf(folder->path, sizeof folder->path, "/tmp");

    size_t used = strlen(folder->path);
    snprintf(folder->path + used, sizeof folder->path - used, "/cclrun.%.16s", token.text);
    return 0;
}

int folder_make(const struct folder *folder, struct error *error)
{
    /* The mode must not depend on the umask. */
    if (mkdir(folder->path, S_IRWXU) == 0 && chmod(folder->path, S_IRWXU) == 0)
        return 0;
    error_format_errno(error, "cannot make the job's folder %s", folder->path);
    return error_remedy(error, "set TMPDIR to a folder that you may write to");
}

/* A rank may have left a folder that even its owner cannot enter or change. */
static int unlock_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    bool is_locked = (kind == FTW_D || kind == FTW_DNR) && (status->st_mode & S_IRWXU) != S_IRWXU;

    (void)walk;
    /* The walk has passed over what it could not read, so it must start again. */
    return is_locked && chmod(path, S_IRWXU) == 0 && kind == FTW_DNR;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

void folder_remove(const struct folder *folder)
{
    enum {
        OPEN_FOLDERS = 8
    };

    if (rmdir(folder->path) == 0 || errno == ENOENT)
        return;
    while (nftw(folder->path, unlock_entry, OPEN_FOLDERS, FTW_PHYS | FTW_MOUNT) > 0)
        continue;
    nftw(folder->path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
