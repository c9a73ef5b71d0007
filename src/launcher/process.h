/* What the kernel says of one process. */
#ifndef LAUNCHER_PROCESS_H
#define LAUNCHER_PROCESS_H

#include <sys/types.h>

enum {
    PROCESS_STOPPED = 'T',
    PROCESS_TRACED = 't', /* stopped by a debugger */
};

/* The letter that ps shows, or 0 if it cannot be read. */
char process_state(pid_t pid);

#endif
