/* The Python frames of a process that uses our PyTorch backend (python/ccl_torch/stacks.py).
 *
 * That has a memfd named "ccl-python-frames:PIPE:SIGNAL:THREAD", to which faulthandler writes. A
 * byte in the pipe asks that thread to call it, which needs the GIL. Only if that gets no answer is
 * the signal sent, whose handler does not; it is 0 if none was free. It goes to the same thread, so
 * it interrupts none of the program's. */
#ifndef LAUNCHER_STACK_PYTHON_FRAMES_H
#define LAUNCHER_STACK_PYTHON_FRAMES_H

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Prints each thread's, the main thread's first. Returns false for any other process. */
bool python_frames_print(pid_t pid, FILE *stream);

#endif
