/* The parameters with which the front or a daemon starts and connects its subtree, as plain data.
 * The front derives them from the options (spec/launch_plan.h); a daemon gets them from its parent.
 */
#ifndef LAUNCHER_METHOD_LAUNCH_H
#define LAUNCHER_METHOD_LAUNCH_H

#include "launcher/proto/message.h"
#include "launcher/proto/routing.h"
#include "wire/handshake.h"
#include "wire/tcp.h"

/* With --nnodes, hosts are known by their numbers. */
#define NODE_NAME_FORMAT "node-%d"

/* It borrows all that it points to. */
struct launch {
    const struct launch_method *method;
    struct subtree subtree;
    int own_host;             /* whose agent is our fork; or NO_HOST */
    const char *const *names; /* of the subtree's hosts, as the method takes them; ends with NULL */
    struct tree_settings tree;

    bool is_front;
    int min_hosts; /* 0 unless the job may start without some */
    const char *secret;
    struct tcp_settings tcp;
    double connect_timeout; /* in seconds; 0 for none */

    /* With --nnodes: where node 0 listens, and the lines that must be equal on all nodes. */
    const char *master_host;
    int master_port;
    const char *job_signature;
};

static inline const char *launch_name_of(const struct launch *launch, int host)
{
    return launch->names[host - launch->subtree.first];
}

/* The host whose key this process's listener uses. */
static inline int launch_listener_host(const struct launch *launch)
{
    return launch->is_front ? NO_HOST : launch->own_host;
}

/* The key of the listener of this host's daemon, or with NO_HOST of the front. */
static inline struct handshake_key launch_key(const char *secret, int host)
{
    char purpose[32];

    snprintf(purpose, sizeof purpose, "cclrun %d", host);
    return handshake_key_make(secret, strlen(secret), purpose);
}

#endif
