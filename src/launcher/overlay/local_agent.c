#include "launcher/overlay/local_agent.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/rlimit.h"
#include "base/signal_name.h"
#include "launcher/agent/agent.h"
#include "launcher/os/subreaper.h"
#include "runtime/pmi/mpi_files.h"

int local_agent_start(struct local_agent *agent, const char *run_id, int host_index,
                      int parent_socket, struct error *error)
{
    int sockets[2];

    *agent = (struct local_agent){.directory_fd = -1, .run_id = run_id, .host_index = host_index};
    if (session_dir_choose(&agent->directory, error) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
        return error_errno(error, "cannot make a socket for the agent");
    subreaper_enable();
    fflush(NULL);
    agent->pid = fork();
    if (agent->pid == 0) {
        close(sockets[0]);
        if (parent_socket >= 0)
            close(parent_socket);
        setpgid(0, 0);
        prctl(PR_SET_NAME, "cclrun-agent");
        exit(agent_run(sockets[1], host_index, &agent->directory));
    }
    if (agent->pid < 0) {
        error_format_errno(error, "cannot start the agent");
        close(sockets[0]);
        sockets[0] = -1;
    }
    close(sockets[1]);
    return sockets[0];
}

/* A removed directory is freed by its last close, which may wait for the disk. With a descriptor
 * here, that overlaps with the agent's exit. The agent has the directory from PLAN until DONE. */
void local_agent_note(struct local_agent *agent, enum message_type type)
{
    agent->is_done |= type == MESSAGE_DONE;
    if (type == MESSAGE_PLAN && agent->directory_fd < 0)
        agent->directory_fd = open(agent->directory.path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

int local_agent_finish(struct local_agent *agent, struct error *error)
{
    int status = 0;

    if (agent->pid <= 0)
        return 0;
    if (agent->directory_fd >= 0)
        close(agent->directory_fd);
    waitpid(agent->pid, &status, 0);
    agent->pid = 0;
    if (status == 0)
        return 0;
    subreaper_kill();
    session_dir_remove(&agent->directory);
    mpi_files_remove_of_job(agent->run_id, agent->host_index);
    /* Without memory, libpmix and libevent exit or crash. */
    if (WIFSIGNALED(status))
        return error_set(error, "it was killed by %s%s", signal_name(WTERMSIG(status)).text,
                         WTERMSIG(status) == SIGKILL ? "" : rlimit_hint(ENOMEM).text);
    return error_set(error, "it exited with status %d%s", WEXITSTATUS(status),
                     rlimit_hint(ENOMEM).text);
}
