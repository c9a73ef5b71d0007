/* The native frames of a process's main thread, from eu-stack or else gdb. Both stop it briefly. */
#ifndef LAUNCHER_STACK_NATIVE_FRAMES_H
#define LAUNCHER_STACK_NATIVE_FRAMES_H

#include <stdio.h>
#include <sys/types.h>

/* Prints a line for each, the innermost first, as "main (train.c:88)"; or why there are none. Those
 * inside a call of MPI or libccl are left out, since they change while it waits. The debugger dies
 * with the caller. */
void native_frames_print(pid_t pid, int most, const char *indent, FILE *stream);

#endif
