#include "launcher/os/proc_stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sysfs.h"

/* As proc(5) numbers them. */
enum {
    FIELD_AFTER_SESSION = 7,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME,
};

pid_t process_next(DIR *proc)
{
    pid_t pid = 0;

    for (struct dirent *entry; pid <= 0 && (entry = readdir(proc));)
        pid = (pid_t)strtol(entry->d_name, NULL, 10);
    return pid;
}

bool process_read(pid_t pid, struct process *process)
{
    char path[32];
    char text[320] = "";

    snprintf(path, sizeof path, "/proc/%d/stat", pid);

    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);

    /* "PID (NAME) STATE PARENT GROUP SESSION ...", where the name may hold anything. */
    const char *name = strchr(text, '(');
    char *rest = strrchr(text, ')');
    if (!name || !rest || strlen(rest) < sizeof ") S")
        return false;
    *process = (struct process){.pid = pid, .state = rest[2]};
    snprintf(process->name, sizeof process->name, "%.*s", (int)(rest - name - 1), name + 1);
    process->parent = (pid_t)strtol(rest + 3, &rest, 10);
    process->group = (pid_t)strtol(rest, &rest, 10);
    process->session = (pid_t)strtol(rest, &rest, 10);
    for (int field = FIELD_AFTER_SESSION; field <= FIELD_SYSTEM_TIME; field++) {
        long value = strtol(rest, &rest, 10);

        process->cpu_ticks += field >= FIELD_USER_TIME ? value : 0;
    }
    return true;
}

bool process_catches(pid_t pid, int signal)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/status", pid);
    return strtoull(sysfs_read(path, "SigCgt:").text, NULL, 16) >> (signal - 1) & 1;
}

char process_state(pid_t pid)
{
    struct process process;

    return (char)(process_read(pid, &process) ? process.state : 0);
}

ino_t process_input_pipe(pid_t pid, bool *is_empty)
{
    struct stat file;
    char path[32];
    int unread_bytes = 0;

    snprintf(path, sizeof path, "/proc/%d/fd/0", pid);
    if (stat(path, &file) < 0 || !S_ISFIFO(file.st_mode))
        return 0;

    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0) {
        ioctl(fd, FIONREAD, &unread_bytes);
        close(fd);
    }
    *is_empty = unread_bytes == 0;
    return file.st_ino;
}

/* The mode of a link in /proc/PID/fd is that with which the file was opened. */
bool process_writes_to_pipe(pid_t pid, ino_t pipe)
{
    struct stat link, file;
    bool is_found = false;
    char path[32];

    snprintf(path, sizeof path, "/proc/%d/fd", pid);

    DIR *fds = opendir(path);
    if (!fds)
        return false;
    for (struct dirent *entry; !is_found && (entry = readdir(fds));)
        is_found = fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
                   link.st_mode & S_IWUSR && fstatat(dirfd(fds), entry->d_name, &file, 0) == 0 &&
                   S_ISFIFO(file.st_mode) && file.st_ino == pipe;
    closedir(fds);
    return is_found;
}
