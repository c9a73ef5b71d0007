/* Launches the child daemons of the front or of a daemon: it listens for them (children.h), runs
 * the launch method's commands, and reports those that do not connect in time. */
#ifndef LAUNCHER_OVERLAY_CHILD_LAUNCH_H
#define LAUNCHER_OVERLAY_CHILD_LAUNCH_H

#include <limits.h>
#include <sys/resource.h>

#include "launcher/os/signals.h"
#include "launcher/overlay/children.h"

struct child_launch_handler {
    /* The callee sets the connection's handler and flushes it from now on. */
    void (*joined)(void *context, int child, struct conn *conn);
    /* LAUNCH_FAILED if not all will connect, or with --min-hosts LOST for those that will not.
     * WARNING for what a command or a daemon wrote to stderr later on, which without tree spawn has
     * NO_HOST. */
    void (*report)(void *context, struct message message);
    void *context;
};

struct child_launch {
    struct reactor *reactor;
    const struct launch *launch;
    const struct routing *routing;
    struct child_launch_handler handler;
    char program[PATH_MAX];
    struct rlimit users_open_files;

    struct children children;
    struct timer deadline;
    struct signals sigchld;
    struct launch_process *processes; /* one for each child, one for all, or none */
    int process_count;

    bool awaits_task_output;
    bool is_last_call; /* the deadline is that for the nodes beyond --min-hosts */
    bool has_failed;
    const struct shutdown *shutdown; /* once we are closing */
    bool is_overdue;
    int lost_count;
    int64_t grace_end_ns; /* on hosts that are cut off; 0 if there are none */
};

/* Borrows the launch and the routing, and makes no callback yet. After an error it is zeroed. */
int child_launch_open(struct child_launch *self, struct reactor *reactor,
                      const struct launch *launch, const struct routing *routing,
                      struct child_launch_handler handler, struct error *error);

/* A host is lost. If several are, some may only be cut off, and be in their grace period. A
 * scheduler would kill those with the step, so child_launch_close() then waits that much longer. */
void child_launch_note_loss(struct child_launch *self);

/* Sends SHUTDOWN to all that have connected, and runs the reactor briefly, until they have cleaned
 * up and exited. Nothing else may be left in the reactor. It makes no callback, and takes one that
 * is zeroed. */
void child_launch_close(struct child_launch *self, const struct shutdown *shutdown);

#endif
