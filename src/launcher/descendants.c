#include "launcher/descendants.h"

#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"

void descendants_adopt(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

bool descendants_exist(void)
{
    siginfo_t info;

    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static bool is_child(pid_t pid)
{
    siginfo_t info;

    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Returns how many it killed. A child's id cannot be reused before we reap it. */
static size_t kill_children(void)
{
    DIR *processes = opendir("/proc");
    pid_t killed[1024];
    size_t count = 0;

    if (!processes)
        return 0;
    for (struct dirent *entry; count < ARRAY_LENGTH(killed) && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid > 0 && is_child(pid) && getpgid(pid) != getpgrp() && kill(pid, SIGKILL) == 0)
            killed[count++] = pid;
    }
    closedir(processes);
    for (size_t i = 0; i < count; i++)
        waitpid(killed[i], NULL, 0);
    return count;
}

void descendants_kill(void)
{
    while (descendants_exist() && kill_children() > 0)
        continue;
}
