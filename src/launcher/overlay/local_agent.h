/* Forks this host's agent and supervises it as a subreaper: if the agent is killed, we inherit what
 * it started, and clean up in its place. If we are killed, its connection closes. */
#ifndef LAUNCHER_OVERLAY_LOCAL_AGENT_H
#define LAUNCHER_OVERLAY_LOCAL_AGENT_H

#include <stdbool.h>
#include <sys/types.h>

#include "launcher/os/session_dir.h"
#include "launcher/proto/message.h"

struct local_agent {
    pid_t pid; /* 0 once it is reaped */
    struct session_dir directory;
    int directory_fd;   /* -1 until the agent has made it */
    const char *run_id; /* borrowed */
    int host_index;
    bool is_done; /* it has sent DONE, and may have left detached processes */
};

/* Forks the agent, without exec and into a process group of its own, and returns the socket of its
 * connection. The child closes `parent_socket`, unless that is -1. */
int local_agent_start(struct local_agent *agent, const char *run_id, int host_index,
                      int parent_socket, struct error *error);

/* Takes note of a message that the agent has sent. */
void local_agent_note(struct local_agent *agent, enum message_type type);

/* Waits for an agent whose connection is closed, and ends what it left. It fails if the agent did
 * not exit with 0, and reports how it ended. */
int local_agent_finish(struct local_agent *agent, struct error *error);

#endif
