/* `cclrun --status`: queries the status servers of running jobs, and prints their replies. */
#ifndef LAUNCHER_STATUS_CLIENT_H
#define LAUNCHER_STATUS_CLIENT_H

#include <sys/types.h>

#include "base/error.h"

struct status_request {
    pid_t front; /* 0 for every job of this user on this host */
    bool as_json, with_stacks;
};

/* Of several jobs, one that does not answer is reported on the way. Returns the exit status, or -1.
 */
int status_client_show(const struct status_request *request, struct error *error);

#endif
