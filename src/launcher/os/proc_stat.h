/* Reads processes' state from /proc. */
#ifndef LAUNCHER_OS_PROC_STAT_H
#define LAUNCHER_OS_PROC_STAT_H

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    PROCESS_STOPPED = 'T',
    PROCESS_TRACED = 't', /* stopped by a debugger */
};

struct process {
    pid_t pid, parent, group, session;
    char state; /* the letter that ps shows */
    char name[16];
    long cpu_ticks;
};

/* The next pid in an open /proc, in ascending order; 0 after the last. */
pid_t process_next(DIR *proc);

/* Returns false if it cannot be read. */
bool process_read(pid_t pid, struct process *process);

/* The inode of the pipe that is its standard input, or 0. Also gives whether that is empty. */
ino_t process_input_pipe(pid_t pid, bool *is_empty);

bool process_writes_to_pipe(pid_t pid, ino_t pipe);

/* Whether it has a handler for the signal. */
bool process_catches(pid_t pid, int signal);

/* 0 if it cannot be read. */
char process_state(pid_t pid);

#endif
