#include "base/signal_name.h"

#include <signal.h>
#include <stdio.h>

#include "base/array.h"

struct signal_name signal_name(int signal)
{
#define NAME(signal) [signal] = #signal
    static const char *const names[] = {
        NAME(SIGHUP),  NAME(SIGINT),    NAME(SIGQUIT), NAME(SIGILL),  NAME(SIGTRAP), NAME(SIGABRT),
        NAME(SIGBUS),  NAME(SIGFPE),    NAME(SIGKILL), NAME(SIGUSR1), NAME(SIGSEGV), NAME(SIGUSR2),
        NAME(SIGPIPE), NAME(SIGALRM),   NAME(SIGTERM), NAME(SIGXCPU), NAME(SIGXFSZ), NAME(SIGPROF),
        NAME(SIGIO),   NAME(SIGVTALRM), NAME(SIGPWR),  NAME(SIGSYS),
    };
#undef NAME
    struct signal_name name;

    if ((size_t)signal < ARRAY_LENGTH(names) && names[signal])
        snprintf(name.text, sizeof name.text, "%s", names[signal]);
    else
        snprintf(name.text, sizeof name.text, "signal %d", signal);
    return name;
}
