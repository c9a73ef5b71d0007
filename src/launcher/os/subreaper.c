#include "launcher/os/subreaper.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "launcher/os/proc_stat.h"

void subreaper_enable(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static bool has_child(idtype_t kind, pid_t id)
{
    return waitid(kind, (id_t)id, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

bool subreaper_has_children(void)
{
    return has_child(P_ALL, 0);
}

bool subreaper_has_child_in(pid_t group)
{
    return group > 0 && has_child(P_PGID, group);
}

bool subreaper_child_handles(int signal, const pid_t *groups, int group_count)
{
    DIR *processes = subreaper_has_children() ? opendir("/proc") : NULL;
    bool found = false;

    if (!processes)
        return false;
    for (pid_t pid; !found && (pid = process_next(processes));) {
        pid_t group = has_child(P_PID, pid) ? getpgid(pid) : -1;

        for (int i = 0; i < group_count && !found; i++)
            found = groups[i] == group && process_catches(pid, signal);
    }
    closedir(processes);
    return found;
}

/* Returns how many it killed. A child's id cannot be reused before we reap it. */
static size_t kill_children(void)
{
    DIR *processes = opendir("/proc");
    pid_t killed[1024];
    size_t count = 0;

    if (!processes)
        return 0;
    for (pid_t pid; count < ARRAY_LENGTH(killed) && (pid = process_next(processes));)
        if (has_child(P_PID, pid) && getpgid(pid) != getpgrp() && kill(pid, SIGKILL) == 0)
            killed[count++] = pid;
    closedir(processes);
    for (size_t i = 0; i < count; i++)
        waitpid(killed[i], NULL, 0);
    return count;
}

void subreaper_kill(void)
{
    while (subreaper_has_children() && kill_children() > 0)
        continue;
}
