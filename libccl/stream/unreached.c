/* No communicator has a span yet, so nothing calls these. Real definitions take their place. */
#include <stdlib.h>

#define UNREACHED(name)                   \
    void name(void);                      \
    __attribute__((weak)) void name(void) \
    {                                     \
        abort();                          \
    }

UNREACHED(endpoint_send)
UNREACHED(endpoint_receive)
UNREACHED(endpoint_expect)
UNREACHED(endpoint_deliver)
UNREACHED(endpoint_poll)
UNREACHED(endpoint_doze)
UNREACHED(endpoint_fault)
UNREACHED(endpoint_shut)
UNREACHED(endpoint_close)
UNREACHED(sentry_ask)
UNREACHED(sentry_news)
UNREACHED(sentry_fail)
UNREACHED(sentry_close)
