/* The stack dump: cclrun as a child of an agent, which takes the stacks of that agent's ranks.
 *
 * Each argument is RANK:PID:PID, with the rank's process and the one that last attached to libccl,
 * or 0. For each it prints the rank on a line, the lines of its stack, and a null byte. Those lines
 * have no address, so that they are equal for ranks that are in the same place. */
#ifndef LAUNCHER_STACK_DUMP_H
#define LAUNCHER_STACK_DUMP_H

#define STACK_DUMP_OPTION "--dump-stacks"

enum {
    STACK_DUMP_SECONDS = 15 /* for all of a host's ranks */
};

/* `arguments` ends with NULL. */
void stack_dump_run(char *const *arguments);

#endif
