#include "shm/bell.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"

/* If the exchange fails, another thread has rung since the load, and does the waking. */
void bell_wake(struct bell *bell, uint32_t word)
{
    if (atomic_compare_exchange_strong(&bell->word, &word, word + 1))
        syscall(SYS_futex, &bell->word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void bell_sleep(struct bell *bell, uint32_t armed, int64_t timeout_ns)
{
    struct timespec timeout = {timeout_ns / NS_PER_SECOND, timeout_ns % NS_PER_SECOND};

    syscall(SYS_futex, &bell->word, FUTEX_WAIT, armed, &timeout, NULL, 0);
}
