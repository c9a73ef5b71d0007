#include "info/doctor/fabric.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "driver/ofi/loader.h"

enum {
    MESSAGE_BYTES = 256 << 10 /* of many full packets, which a wrong MTU loses */
};

static char pattern(int rank, size_t at)
{
    return (char)(1 + (at + (size_t)rank) % 127);
}

static void ignore_wakeup(void *context)
{
    (void)context;
}

int fabric_side_open(struct fabric_side *side, const char *provider, const char *local_address,
                     struct endpoint_address addresses[2], struct error *error)
{
    struct endpoint_options options = {provider, local_address, side->rank, 2, ignore_wakeup, NULL};

    options.host_key = (uint64_t)side->rank; /* so that two sides in one process share nothing */
    side->endpoint = endpoint_open(&options, &addresses[side->rank], error);
    return side->endpoint ? 0 : -1;
}

int fabric_side_begin(struct fabric_side *side, const struct endpoint_address addresses[2],
                      struct error *error)
{
    int peer = 1 - side->rank;

    if (endpoint_add_peers(side->endpoint, addresses, error) < 0)
        return -1;

    char *data = calloc(2, MESSAGE_BYTES);
    if (!data)
        return error_no_memory(error);
    for (size_t at = 0; at < MESSAGE_BYTES; at++)
        data[at] = pattern(side->rank, at);
    side->outgoing = (struct transfer){.peer = peer, .data = data, .bytes = MESSAGE_BYTES};
    side->incoming =
        (struct transfer){.peer = peer, .data = data + MESSAGE_BYTES, .bytes = MESSAGE_BYTES};
    endpoint_receive(side->endpoint, &side->incoming);
    endpoint_send(side->endpoint, &side->outgoing);
    return 0;
}

static int await(struct endpoint *endpoint, const struct transfer *transfer, struct error *error)
{
    while (transfer_state(transfer) == TRANSFER_PENDING)
        if (!endpoint_poll(endpoint))
            nanosleep(&(struct timespec){.tv_nsec = 100 * NS_PER_US}, NULL);
    if (transfer_state(transfer) == TRANSFER_DONE)
        return 0;
    endpoint_fault(endpoint, error);
    return -1;
}

int fabric_side_finish(struct fabric_side *side, struct error *error)
{
    if (await(side->endpoint, &side->outgoing, error) < 0 ||
        await(side->endpoint, &side->incoming, error) < 0)
        return -1;
    for (size_t at = 0; at < MESSAGE_BYTES; at++)
        if (side->incoming.data[at] != pattern(1 - side->rank, at))
            return error_set(error, "%s: byte %zu of a message arrived wrong",
                             endpoint_describe(side->endpoint), at);
    return 0;
}

static int try_fabric(const void *argument, void *result, struct error *error)
{
    struct fabric_outcome *outcome = result;
    const char *host = argument;
    const struct fabric *fabric = fabric_load(error);
    struct fabric_side sides[2] = {{.rank = 0}, {.rank = 1}};
    struct endpoint_address addresses[2];
    char provider[PROVIDER_NAME_BYTES];

    provider_probe(&outcome->providers);
    if (!fabric) {
        outcome->is_absent = error->kind == ERROR_NOT_BUILT || error->kind == ERROR_NOT_INSTALLED;
        return -1;
    }
    snprintf(outcome->version.text, sizeof outcome->version.text, "%u.%u", fabric->major,
             fabric->minor);
    if (provider_choose(&outcome->providers, &host, 1, provider, error) < 0)
        return error_set(error, "no provider can be used: %s", outcome->providers.text + 1);
    for (int i = 0; i < 2; i++)
        if (fabric_side_open(&sides[i], provider, "127.0.0.1", addresses, error) < 0)
            return -1;
    if (fabric_side_begin(&sides[0], addresses, error) < 0 ||
        fabric_side_begin(&sides[1], addresses, error) < 0 ||
        fabric_side_finish(&sides[0], error) < 0 || fabric_side_finish(&sides[1], error) < 0)
        return -1;
    error_format(&outcome->detail, "a message went each way through %s",
                 endpoint_describe(sides[0].endpoint));
    return 0;
}

void fabric_check_start(struct fabric_check *check, const struct doctor *doctor)
{
    check->outcome = (struct fabric_outcome){0};
    child_start(&check->child,
                &(struct child_task){"libfabric", try_fabric, doctor->profile.name, &check->outcome,
                                     sizeof check->outcome, doctor->seconds});
}

void fabric_check_finish(struct fabric_check *check, struct doctor *doctor)
{
    const struct fabric_outcome *outcome = &check->outcome;
    struct findings *findings = &doctor->findings;
    struct error error;
    enum child_end end = child_finish(&check->child, &error);

    if (end == CHILD_SUCCEEDED)
        findings_note(findings, HEALTH_OK, "libfabric", NULL, "%s", outcome->detail.text);
    else if (outcome->is_absent)
        findings_note(findings, HEALTH_ABSENT, "libfabric", NULL,
                      "%s (only jobs on several hosts need it)", error.text);
    else
        findings_fail(findings, "libfabric", NULL, &error,
                      "check LIBFABRIC_ROOT and FI_PROVIDER against ccl-info --fabrics; "
                      "FI_LOG_LEVEL=warn says more");
    doctor_set_version(doctor, COMPONENT_LIBFABRIC, outcome->version.text);
    doctor->profile.providers = outcome->providers;
    doctor->profile.is_fabric_ok = end == CHILD_SUCCEEDED || outcome->is_absent;
}
