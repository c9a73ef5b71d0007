#include "ofi/progress_thread.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

/* A check costs the owner a few microseconds if they share a CPU, and a peer may wait for two. */
static const int64_t STANDBY_NS = 5 * NS_PER_MS;

void progress_thread_init(struct progress_thread *progress,
                          struct progress_wait (*work)(void *context), void *context)
{
    *progress = (struct progress_thread){.work = work, .context = context, .wake_fd = -1};
    pthread_mutex_init(&progress->lock, NULL);
}

void progress_thread_sleep(struct progress_wait wait, int wake_fd)
{
    struct pollfd fds[] = {{.fd = wake_fd, .events = POLLIN}, {.fd = wait.fd, .events = POLLIN}};
    struct timespec limit = clock_timespec(wait.ns);

    if (wait.ns != 0 && ppoll(fds, 2, wait.ns < 0 ? NULL : &limit, NULL) > 0 && fds[0].revents)
        eventfd_read(wake_fd, &(eventfd_t){0});
}

static void *progress_main(void *argument)
{
    struct progress_thread *progress = argument;
    unsigned seen = 0;

    while (atomic_load(&progress->is_running)) {
        unsigned polls = atomic_load_explicit(&progress->polls, memory_order_relaxed);
        struct progress_wait wait = {.fd = -1, .ns = STANDBY_NS};

        if (polls == seen || atomic_load(&progress->sleepers) > 0)
            wait = progress->work(progress->context);
        seen = polls;
        progress_thread_sleep(wait, progress->wake_fd);
    }
    return NULL;
}

int progress_thread_start(struct progress_thread *progress, struct error *error)
{
    progress->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (progress->wake_fd < 0)
        return error_errno(error, "cannot make an eventfd");
    atomic_store(&progress->is_running, true);
    if (thread_start(&progress->thread, "ccl-fabric", progress_main, progress, error) == 0)
        return 0;
    atomic_store(&progress->is_running, false);
    return -1;
}

void progress_thread_stop(struct progress_thread *progress)
{
    if (!atomic_exchange(&progress->is_running, false))
        return;
    progress_thread_signal(progress);
    pthread_join(progress->thread, NULL);
}

void progress_thread_destroy(struct progress_thread *progress)
{
    if (progress->wake_fd >= 0)
        close(progress->wake_fd);
    pthread_mutex_destroy(&progress->lock);
}

void progress_thread_signal(struct progress_thread *progress)
{
    eventfd_write(progress->wake_fd, 1);
}

void progress_thread_notify(struct progress_thread *progress)
{
    if (progress->is_watching)
        progress_thread_signal(progress);
    progress->is_watching = false;
}

/* Left on the descriptor, the thread would be woken for every message, only to find it consumed. */
void progress_thread_note_poll(struct progress_thread *progress)
{
    unsigned polls = atomic_load_explicit(&progress->polls, memory_order_relaxed);

    atomic_store_explicit(&progress->polls, polls + 1, memory_order_relaxed);
    if (atomic_load_explicit(&progress->sleepers, memory_order_relaxed) == 0)
        progress_thread_notify(progress);
}
