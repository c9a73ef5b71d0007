/* Answers GET_STACKS: runs stack/dump.h in a child, since a debugger is slow and
 * may hang, and sends a STACK for each that it prints. A zeroed reader can be closed. */
#ifndef LAUNCHER_AGENT_STACK_READER_H
#define LAUNCHER_AGENT_STACK_READER_H

#include "launcher/agent/ranks.h"

struct stack_reader {
    struct reactor *reactor; /* NULL unless the child runs */
    struct conn *conn;
    struct watch output;
    struct buffer text;
};

/* Takes those of the ranks that are on this host. It gives up an earlier request. */
void stack_reader_start(struct stack_reader *reader, struct reactor *reactor, struct conn *conn,
                        const struct ranks *ranks, struct world_ranks wanted);
void stack_reader_close(struct stack_reader *reader);

#endif
