/* The asynchronous progress thread of a shared endpoint, and the lock that it shares with the
 * owners.
 *
 * While an owner polls and none sleeps, the thread is on standby: it watches no descriptor, and
 * checks every few milliseconds whether the polls have stopped. Then it makes progress itself, and
 * sleeps on the provider's descriptor. */
#ifndef OFI_PROGRESS_THREAD_H
#define OFI_PROGRESS_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* What to wait for after a round of work. */
struct progress_wait {
    int fd;     /* or -1 */
    int64_t ns; /* at most; below 0 for no limit */
};

struct progress_thread {
    pthread_mutex_t lock;
    struct progress_wait (*work)(void *context); /* takes the lock, and sets `is_watching` */
    void *context;
    pthread_t thread;
    int wake_fd; /* an eventfd, or -1 */
    atomic_bool is_running;
    atomic_uint polls;
    atomic_uint sleepers; /* owners that wait to be woken; changed under the lock */
    bool is_watching;     /* it will not check `polls` until it is woken; under the lock */
};

void progress_thread_init(struct progress_thread *progress,
                          struct progress_wait (*work)(void *context), void *context);
int progress_thread_start(struct progress_thread *progress, struct error *error);

/* Without the lock. It may be called again. */
void progress_thread_stop(struct progress_thread *progress);
void progress_thread_destroy(struct progress_thread *progress);

/* An owner calls these with the lock. In order: it has polled; it has left work that the provider's
 * descriptor may not show. */
void progress_thread_note_poll(struct progress_thread *progress);
void progress_thread_notify(struct progress_thread *progress);

/* From any thread, without the lock: makes the thread check whether it should work. */
void progress_thread_signal(struct progress_thread *progress);

/* Sleeps as `wait` says, or until `wake_fd` is readable, unless that is -1. */
void progress_thread_sleep(struct progress_wait wait, int wake_fd);

#endif
