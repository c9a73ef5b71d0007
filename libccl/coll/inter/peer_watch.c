#include "coll/inter/peer_watch.h"

#include <poll.h>

#include "base/clock.h"
#include "coll/core/failure.h"
#include "coll/core/peer_state.h"

/* Several times what a rank that begins to wait takes to connect. */
static const int LINGER_MS = 100;
/* A rank that leaves in order has seen its sends arrive. One that was killed or called _exit() may
 * have a small collective's packet on the way. */
static const int64_t GRACE_NS = 250 * NS_PER_MS;

/* One unfinished transfer for each peer. */
static int list_awaited(const struct op *op, const struct transfer *awaited[DETECTOR_MAX_WATCHED])
{
    const struct transfer *transfers = op->awaited.items;
    int count = 0;

    for (size_t i = 0; i < op->awaited.count && count < DETECTOR_MAX_WATCHED; i++) {
        enum transfer_state state = transfer_state(&transfers[i]);
        int known = 0;

        if (state == TRANSFER_DONE)
            continue;
        while (known < count && awaited[known]->peer != transfers[i].peer)
            known++;
        if (known == count || state == TRANSFER_BROKEN)
            awaited[known] = &transfers[i];
        count += known == count;
    }
    return count;
}

int peer_watch_list(const struct op *op, int *ranks)
{
    const struct transfer *awaited[DETECTOR_MAX_WATCHED];
    int count = list_awaited(op, awaited);

    for (int i = 0; i < count; i++)
        ranks[i] = awaited[i]->peer;
    return count;
}

static void declare(const struct op *op, int rank, enum remote_state remote_state,
                    const struct failure_record *failure_record)
{
    const struct host_map *host_map = op->comm->host_map;
    const char *host = host_map->hosts[host_map->members[rank].host].name;
    struct error who, cause;

    if (remote_state == REMOTE_FAILED) {
        failure_adopt(op->comm, failure_record);
        return;
    }
    if (remote_state == REMOTE_ALIVE) {
        endpoint_fault(host_map->endpoint, &cause);
        error_format_prefix(&cause, "%s cannot reach rank %d on %s", op_describe(op).text, rank,
                            host);
        error_format_line(&cause, "`cclrun -H HOSTS ccl-info --doctor` tests the links");
        failure_declare(op->comm, onecclSystemError, &cause);
        return;
    }
    if (remote_state == REMOTE_SILENT && detector_check_descriptors(&cause) < 0) {
        error_format_prefix(&cause, "network: in %s", op_describe(op).text);
        failure_declare(op->comm, onecclSystemError, &cause);
        return;
    }
    error_format(&who, "network: %s on %s", peer_state_name(op->comm, rank).text, host);
    if (remote_state == REMOTE_SILENT)
        error_format(
            &cause,
            "%s is needed for %s, but its host does not answer\n"
            "see that the host is up and can be reached; CCL_HOST_TIMEOUT is the time that "
            "it has",
            who.text, op_describe(op).text);
    else
        peer_state_explain_as(who.text, remote_state == REMOTE_LEFT, op_describe(op).text, &cause);
    failure_declare_lost(op->comm, rank, &cause);
}

/* A receiver may exit as soon as it has its data, so a send does not need its acknowledgement. */
static enum remote_state ask_about(const struct op *op, const struct transfer *transfer,
                                   struct failure_record *failure_record, bool *is_broken)
{
    const struct host_map *host_map = op->comm->host_map;
    enum remote_state remote_state =
        detector_ask(host_map->detector, transfer->peer, failure_record);

    if (remote_state != REMOTE_ALIVE && remote_state != REMOTE_SILENT)
        endpoint_cancel_acks(host_map->endpoint, transfer->peer);
    *is_broken = transfer_state(transfer) == TRANSFER_BROKEN ||
                 (remote_state == REMOTE_ALIVE &&
                  endpoint_probe(host_map->endpoint, transfer->peer, op->stall.since_ns));
    return transfer_state(transfer) == TRANSFER_DONE ? REMOTE_ALIVE : remote_state;
}

/* A transfer mostly breaks because its peer is gone, which the failure detector explains better. So
 * the causes count in this order: a peer's own error, a peer that is gone, a broken transfer. */
bool peer_watch_inspect(struct op *op, int64_t now_ns, bool is_due)
{
    struct detector *detector = op->comm->host_map->detector;
    struct stall *stall = &op->stall;
    const struct transfer *awaited[DETECTOR_MAX_WATCHED];
    struct failure_record failure_record;
    enum remote_state worst = REMOTE_ALIVE;
    int lost = -1;

    if (!is_due && detector_change_count(detector) == stall->news)
        return false;
    stall->news = detector_change_count(detector);
    for (int i = 0, count = list_awaited(op, awaited); i < count && worst != REMOTE_FAILED; i++) {
        bool is_broken;
        enum remote_state remote_state = ask_about(op, awaited[i], &failure_record, &is_broken);

        if (remote_state > worst || (lost < 0 && is_broken)) {
            worst = remote_state;
            lost = awaited[i]->peer;
        }
    }
    if (lost < 0 || !stall->loss_ns)
        stall->loss_ns = lost < 0 ? 0 : now_ns;

    bool is_failed = worst == REMOTE_FAILED && !op_traits(op)->is_p2p &&
                     op->sequence >= failure_record.first_failed;
    if (lost < 0 || (!is_failed && now_ns - stall->loss_ns < GRACE_NS))
        return false;
    declare(op, lost, worst, &failure_record);
    return true;
}

void peer_watch_linger(struct onecclComm *comm)
{
    if (comm->host_map->endpoint)
        endpoint_abandon(comm->host_map->endpoint);
    if (!comm->host_map->has_lingered)
        poll(NULL, 0, LINGER_MS);
    comm->host_map->has_lingered = true;
}
