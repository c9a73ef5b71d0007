#include "runtime/choice.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/settings.h"
#include "config.h"
#include "runtime/environment.h"

/* Version 1 is oneCCL's C++ interface. Ours cannot hide it, but it finds its kernels by
 * CCL_ROOT. */
static const char *const LIBRARY_NAMES[] = {"libccl.so.2", "libccl.so.1", "libccl.so"};

/* Where a root keeps its libccl. The last three are those of older oneCCLs. */
static const char *const LIBRARY_FOLDERS[] = {"lib",
                                              "lib64",
#if defined(__x86_64__)
                                              "lib/x86_64-linux-gnu",
#elif defined(__aarch64__)
                                              "lib/aarch64-linux-gnu",
#endif
                                              "lib/cpu_gpu_dpcpp",
                                              "lib/cpu",
                                              "lib/cpu_icc"};

/* A path that is too long comes out empty, and so names no file. */
static char *join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, *folder ? "/" : "", name) >= PATH_MAX)
        *path = '\0';
    return path;
}

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Leaves `path` empty if there is no such folder. */
static bool find_folder(char path[PATH_MAX], const char *parent, const char *name)
{
    if (!is_folder(join(path, parent, name)))
        *path = '\0';
    return *path;
}

/* Finds a libccl in `folder` that is not the file `except`, under whatever link. */
static bool find_library(char path[PATH_MAX], const char *folder, const struct stat *except)
{
    struct stat file;

    for (size_t i = 0; *folder && i < ARRAY_LENGTH(LIBRARY_NAMES); i++)
        if (stat(join(path, folder, LIBRARY_NAMES[i]), &file) == 0 && S_ISREG(file.st_mode) &&
            !(except && file.st_dev == except->st_dev && file.st_ino == except->st_ino))
            return true;
    *path = '\0';
    return false;
}

/* The same, below a root. */
static bool find_installed(char path[PATH_MAX], const char *root, const struct stat *except)
{
    char folder[PATH_MAX];

    for (size_t i = 0; *root && i < ARRAY_LENGTH(LIBRARY_FOLDERS); i++)
        if (find_library(path, join(folder, root, LIBRARY_FOLDERS[i]), except))
            return true;
    return false;
}

/* The first `length` bytes of `text` as a rank would take them: an empty path is its folder. */
static char *seen_by_rank(char path[PATH_MAX], const struct runtime_request *request,
                          const char *text, size_t length)
{
    const char *start = *text == '/' ? "" : request->working_folder ?: ".";

    if (snprintf(path, PATH_MAX, "%s%s%.*s", start, *start && length ? "/" : "", (int)length,
                 text) >= PATH_MAX)
        *path = '\0';
    return path;
}

static bool find_on_library_path(char path[PATH_MAX], const struct runtime_request *request,
                                 const struct stat *except)
{
    const char *list = environment_find(request->environment, "LD_LIBRARY_PATH");
    char folder[PATH_MAX];

    if (!list || !*list)
        return false;
    for (;;) {
        size_t length = strcspn(list, ":;");

        if (find_library(path, seen_by_rank(folder, request, list, length), except))
            return true;
        if (!list[length])
            return false;
        list += length + 1;
    }
}

/* Returns the variable that leads to a libccl other than our own, or NULL. */
static const char *find_rival(char path[PATH_MAX], const struct runtime_request *request,
                              const struct installation *own)
{
    const char *const roots[] = {SETTINGS[SETTING_ROOT].name, "CONDA_PREFIX", "VIRTUAL_ENV"};
    char folder[PATH_MAX];
    struct stat file;
    const struct stat *ours =
        stat(join(folder, own->runtime_folder, LIBRARY_NAMES[0]), &file) == 0 ? &file : NULL;

    if (find_on_library_path(path, request, ours))
        return "LD_LIBRARY_PATH";
    for (size_t i = 0; i < ARRAY_LENGTH(roots); i++) {
        const char *root = environment_find(request->environment, roots[i]);

        if (root && *root &&
            find_installed(path, seen_by_rank(folder, request, root, strlen(root)), ours))
            return roots[i];
    }
    return NULL;
}

static void add_to_library_path(struct runtime_choice *choice, const char *folder)
{
    size_t used = strlen(choice->library_path);

    snprintf(choice->library_path + used, sizeof choice->library_path - used, "%s%s",
             used ? ":" : "", folder);
}

/* What oneCCL's vars.sh sets for running a program, but for the PATH to its mpirun. */
static void adopt_intels(struct runtime_choice *choice, const char *libdir,
                         const char *const *environment)
{
    const char *configuration = environment_find(environment, "CCL_CONFIGURATION");
    const char *users_mpi = environment_find(environment, "I_MPI_ROOT");
    char folder[PATH_MAX];

    if (configuration && strcmp(configuration, "cpu") == 0 &&
        find_folder(folder, libdir, "ccl/cpu/lib"))
        add_to_library_path(choice, folder);
    add_to_library_path(choice, libdir);
    if (!(users_mpi && *users_mpi) && find_folder(choice->mpi_root, choice->root, "opt/mpi") &&
        find_folder(folder, choice->mpi_root, "lib"))
        add_to_library_path(choice, folder);
}

static int find_libdir(char libdir[PATH_MAX], const char *root, struct error *error)
{
    struct stat status;

    if (stat(root, &status) < 0) {
        error_format_errno(error, "%.512s", root);
        return error_remedy(error, "give auto, bundled, none, or the root of an installation");
    }
    if (installation_check_root(root, error) < 0)
        return -1;
    if (!find_installed(libdir, root, NULL)) {
        error_format(error, "%.512s holds no libccl in lib or lib64", root);
        return error_remedy(error, "give the root of an installation of ccl or of Intel's oneCCL, "
                                   "the folder that has env/vars.sh");
    }
    *strrchr(libdir, '/') = '\0';
    return 0;
}

static int adopt_folder(struct runtime_choice *choice, const struct runtime_request *request,
                        struct error *error)
{
    char libdir[PATH_MAX];
    char folder[PATH_MAX];
    char library[PATH_MAX];

    if (find_libdir(libdir, request->word, error) < 0)
        return -1;
    join(choice->root, "", request->word);
    if (find_library(library, join(folder, libdir, "ccl/runtime"), NULL)) {
        add_to_library_path(choice, folder);
        find_folder(choice->python_folder, libdir, "ccl/python");
    } else {
        adopt_intels(choice, libdir, request->environment);
    }
    if (request->stands_in_for_torch_ccl &&
        !find_folder(choice->stand_in_folder, libdir, "ccl/torch-ccl-stand-in"))
        return error_set(error, "%.512s lacks this project's PyTorch backend, for --torch-ccl",
                         request->word);
    return 0;
}

enum runtime_mode runtime_mode_of(const char *word)
{
    if (!word || strcasecmp(word, "auto") == 0)
        return RUNTIME_AUTO;
    if (strcasecmp(word, "bundled") == 0)
        return RUNTIME_BUNDLED;
    return strcasecmp(word, "none") == 0 ? RUNTIME_NONE : RUNTIME_FOLDER;
}

int runtime_choose(const struct runtime_request *request, const struct installation *own,
                   struct runtime_choice *choice, struct error *error)
{
    *choice = (struct runtime_choice){.mode = runtime_mode_of(request->word)};
    if (choice->mode == RUNTIME_FOLDER)
        return adopt_folder(choice, request, error) < 0 ? error_prefix(error, "--runtime") : 0;
    if (choice->mode == RUNTIME_AUTO) {
        choice->rival_variable = find_rival(choice->rival_library, request, own);
        choice->mode = choice->rival_variable ? RUNTIME_NONE : RUNTIME_BUNDLED;
    }
    if (choice->mode == RUNTIME_BUNDLED) {
        if (installation_check_root(own->root, error) < 0)
            return error_remedy(error, "move the installation, or give --runtime none");
        join(choice->root, "", own->root);
        add_to_library_path(choice, own->runtime_folder);
    }
    /* The backend loads the libccl beside it, so it needs no path that would hide another. */
    if (HAVE_PYTHON && (choice->mode == RUNTIME_BUNDLED || request->stands_in_for_torch_ccl))
        join(choice->python_folder, "", own->python_folder);
    if (request->stands_in_for_torch_ccl)
        join(choice->stand_in_folder, "", own->stand_in_folder);
    return 0;
}
