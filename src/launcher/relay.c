#include "launcher/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "launcher/message.h"
#include "launcher/terminal.h"

/* In `cclrun ./app | less` the keys are the pager's, which shows by its turning off line input. */
static bool is_ours_to_read(void)
{
    struct termios modes;

    if (!terminal_is_held_by(getpgrp()))
        return false;
    return isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &modes) < 0 || modes.c_lflag & ICANON;
}

static void on_input(void *context)
{
    struct relay *relay = context;
    char data[INPUT_PIECE_BYTES];

    if (!is_ours_to_read())
        return;

    ssize_t bytes = read(relay->watch.fd, data, sizeof data);
    if (bytes < 0 && (errno == EAGAIN || !is_ours_to_read()))
        return;
    loop_watch(relay->loop, &relay->watch, 0);
    relay->got(relay->context, data, bytes > 0 ? (size_t)bytes : 0);
}

/* Another reader may take the input between the event and our read, so we want a descriptor that
 * does not block; and stdin's flags are shared with the shell. */
void relay_open(struct relay *relay, struct loop *loop,
                void (*got)(void *context, const char *data, size_t bytes), void *context)
{
    int fd = open("/proc/self/fd/0", O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    *relay = (struct relay){loop,
                            {.fd = fd < 0 ? STDIN_FILENO : fd, .ready = on_input, .context = relay},
                            got,
                            context};
}

void relay_close(struct relay *relay)
{
    if (!relay->loop)
        return;
    loop_watch(relay->loop, &relay->watch, 0);
    if (relay->watch.fd != STDIN_FILENO)
        close(relay->watch.fd);
}

/* No signal tells a running job that `fg` has made it the foreground. So we hear of all input, once
 * for each arrival, and look then whose it is. */
void relay_want(struct relay *relay)
{
    if (relay->loop)
        loop_watch(relay->loop, &relay->watch, EPOLLIN | EPOLLET);
}
