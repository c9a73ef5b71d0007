/* Threads that a library starts in somebody else's program, whose signals they must not take. */
#ifndef BASE_THREAD_H
#define BASE_THREAD_H

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "base/error.h"

static inline int thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                               void *argument, struct error *error)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int cause = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause) {
        errno = cause;
        return error_errno(error, "cannot start a thread");
    }
    pthread_setname_np(*thread, name);
    return 0;
}

#endif
