#include "bootstrap/shrink.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/log.h"
#include "base/plural.h"
#include "bootstrap/publication.h"
#include "bootstrap/split.h"
#include "coll/core/failure.h"
#include "coll/core/peer_state.h"
#include "coll/unexpected.h"
#include "wire/tcp.h"

static_assert(sizeof(struct agreement_header) + sizeof(struct agreement_failure) <=
                      PUBLICATION_FIXED_BYTES &&
                  sizeof(struct agreement_member) + SPLIT_LOCAL_ENTRY_BYTES <=
                      PUBLICATION_RANK_BYTES,
              "a publication fits in shared memory");

/* A pause is this fraction of the wait so far, within these bounds. */
static const int64_t PAUSE_DIVISOR = 8;
static const int64_t MIN_PAUSE_NS = 50 * NS_PER_US, MAX_PAUSE_NS = 10 * NS_PER_MS;
/* A rank whose neighbours have all entered leaves a timeout to one that can name the late rank. */
static const int64_t UNINFORMED_DELAY_NS = NS_PER_SECOND;

struct shrink {
    struct onecclComm *parent;
    struct agreement *agreement;
    unsigned view_count;         /* of the attempt */
    struct onecclComm *voted;    /* the communicator of the last vote, or NULL */
    struct buffer copy;          /* of a publication */
    int64_t silence_ns;          /* after which a host counts as silent; 0 on one host */
    int64_t arbiter_deadline_ns; /* for cclrun to confirm that; 0 unless we wait for it */
    struct status_writer status;
    int late_count, late_ranks[AGREEMENT_MAX_WATCHED]; /* the neighbours that have not entered */
    bool has_warned;
};

static void fail(struct shrink *self, onecclResult_t result, const struct error *cause)
{
    struct agreement_failure failure = {result, *cause};

    error_locate(&failure.error, self->parent->rank);
    log_write(LOG_ERROR, "%s", failure.error.text);
    agreement_fail(self->agreement, &failure);
}

static void publish(struct shrink *self)
{
    struct agreement *agreement = self->agreement;

    if (agreement->must_publish && publication_write(self->parent, &agreement->header,
                                                     agreement_publication_bytes(agreement)) < 0) {
        if (agreement->header.phase == AGREEMENT_RUNNING)
            fail(self, onecclAllocFailureCPU, &(struct error){"bootstrap: out of memory"});
        return;
    }
    agreement->must_publish = false;
}

static bool is_current(const struct shrink *self)
{
    return self->agreement->header.phase == AGREEMENT_RUNNING &&
           self->agreement->view_count == self->view_count;
}

static void check_descriptors(struct shrink *self)
{
    struct error cause;

    if (self->agreement->header.phase == AGREEMENT_RUNNING &&
        detector_check_descriptors(&cause) < 0) {
        error_format_prefix(&cause, "network: in shrink");
        fail(self, onecclError, &cause);
    }
}

/* Each of the host's ranks would otherwise take a timeout of its own. */
static void note_silent_host(struct shrink *self, int rank)
{
    const struct host_map *host_map = self->parent->host_map;
    int host = host_map->members[rank].host;

    for (int i = 0; host != host_map->host && i < host_map->hosts[host].local_size; i++)
        agreement_note(self->agreement, host_map_rank_at(host_map, host, i), MEMBER_SILENT);
}

/* Returns whether the attempt is to be abandoned. */
static bool poll_peers(void *context)
{
    struct shrink *self = context;
    struct onecclComm *parent = self->parent;
    int ranks[AGREEMENT_MAX_WATCHED];

    self->late_count = 0;
    for (int i = 0, count = agreement_list_watched(self->agreement, ranks); i < count; i++) {
        enum contact contact = publication_read(parent, ranks[i], &self->copy);

        if (contact == CONTACT_SILENT)
            check_descriptors(self);
        if (agreement_observe(self->agreement, ranks[i], contact, self->copy.data,
                              self->copy.bytes))
            self->late_ranks[self->late_count++] = ranks[i];
        if (contact == CONTACT_SILENT)
            note_silent_host(self, ranks[i]);
    }
    for (int rank = 0; self->agreement->config.has_arbiter && rank < parent->size; rank++)
        if (status_is_lost(parent->host_map->members[rank].world_rank))
            agreement_note(self->agreement, rank, MEMBER_ENDED);
    if (self->agreement->header.phase == AGREEMENT_RUNNING &&
        comm_own_control(parent)->presence == RANK_LEFT)
        agreement_withdraw(self->agreement, -1);
    publish(self);
    return !is_current(self);
}

static void fail_without_quorum(struct shrink *self)
{
    const struct agreement *agreement = self->agreement;
    const struct host_map *host_map = self->parent->host_map;
    int silent_count = agreement_count(agreement, MEMBER_SILENT), first = 0;
    struct error cause;

    while (agreement->members[first].state != MEMBER_SILENT)
        first++;
    error_format(&cause, "network: in shrink, %d rank%s cannot reach %d other%s, such as %s on %s",
                 agreement_count(agreement, MEMBER_PRESENT),
                 plural(agreement_count(agreement, MEMBER_PRESENT)), silent_count,
                 plural(silent_count), peer_state_name(self->parent, first).text,
                 host_map->hosts[host_map->members[first].host].name);
    if (agreement->config.has_arbiter)
        error_format_line(&cause, "cclrun has not reported that host as lost to this one\n"
                                  "`cclrun -H HOSTS ccl-info --doctor` tests the links");
    else
        error_format_line(&cause, "only a strict majority may go on, since those may be running\n"
                                  "under `cclrun --keep-going`, the side that reaches cclrun does");
    fail(self, onecclError, &cause);
}

/* cclrun judges a host by the same silence, so it has had its time when that has passed again. */
static void check_quorum(struct shrink *self, int64_t now_ns)
{
    const struct agreement *agreement = self->agreement;

    if (agreement->stage != ROUND_AWAITING_QUORUM || !agreement_count(agreement, MEMBER_SILENT)) {
        self->arbiter_deadline_ns = 0;
        return;
    }
    if (!self->arbiter_deadline_ns)
        self->arbiter_deadline_ns = now_ns + self->silence_ns;
    if (agreement->config.has_arbiter ? now_ns > self->arbiter_deadline_ns
                                      : !agreement_may_get_majority(agreement))
        fail_without_quorum(self);
}

/* A timeout must leave the time to find that a host is silent, and for cclrun to confirm it. */
static void check_time(struct shrink *self, int64_t since_ns, int64_t now_ns)
{
    struct timeout timeout = self->parent->settings.timeout;
    int count = self->late_count, *ranks = self->late_ranks;
    struct error text;

    if (timeout.fail_ns)
        timeout.fail_ns += 3 * self->silence_ns + (count ? 0 : UNINFORMED_DELAY_NS);
    if (count == 0)
        timeout.warn_ns = 0;

    enum timeout_action action = timeout_check(timeout, now_ns - since_ns, &self->has_warned);
    error_format(&text, "bootstrap: in shrink for %.3g s, waiting for %s%s%s",
                 (double)(now_ns - since_ns) / (double)NS_PER_SECOND,
                 count ? "rank" : "other ranks", count ? count > 1 ? "s " : " " : "",
                 numlist_abridge(ranks, (size_t)count).text);
    error_format_line(&text, "every rank that is alive must call cclCommShrink, or be excluded");
    if (action == TIMEOUT_WARN) {
        error_locate(&text, self->parent->rank);
        log_write(LOG_WARN, "%s", text.text);
    } else if (action == TIMEOUT_FAIL) {
        error_format_prefix(&text, "CCL_TIMEOUT");
        fail(self, onecclError, &text);
    }
    for (int i = 0; i < count; i++)
        ranks[i] = peer_state_world_rank(self->parent, ranks[i]);
    status_block(&self->status, signature_make(CALL_SHRINK, 0, 0, 0, 0), 0, since_ns, ranks, count);
}

/* Shrinks are rare, so this polls. Returns false if the attempt is over. */
static bool await_round(struct shrink *self)
{
    int64_t since_ns = clock_now_ns(), check_ns = since_ns + TIMEOUT_FIRST_CHECK_NS;

    publish(self);
    while (self->agreement->stage != ROUND_COMPLETE && is_current(self) && !poll_peers(self) &&
           self->agreement->stage != ROUND_COMPLETE) {
        int64_t now_ns = clock_now_ns(), pause_ns = (now_ns - since_ns) / PAUSE_DIVISOR;
        struct timespec pause = clock_timespec(MAX(MIN(pause_ns, MAX_PAUSE_NS), MIN_PAUSE_NS));

        check_quorum(self, now_ns);
        if (is_current(self) && now_ns >= check_ns) {
            check_ns = now_ns + TIMEOUT_CHECK_NS;
            unexpected_accept_all(since_ns, now_ns);
            check_time(self, since_ns, now_ns);
        }
        nanosleep(&pause, NULL);
    }
    status_unblock(&self->status);
    return is_current(self);
}

static onecclResult_t share(void *context, const void *own, void *all, size_t bytes)
{
    struct shrink *self = context;

    if (!is_current(self))
        return onecclError;
    agreement_begin_round(self->agreement, own, bytes);
    if (!await_round(self))
        return onecclError;
    memcpy(all, agreement_payload(self->agreement), (size_t)self->parent->size * bytes);
    return onecclSuccess;
}

/* As an abort, which waits for no peer. */
static void drop_vote(struct shrink *self)
{
    if (self->voted)
        failure_abort(self->voted);
    comm_destroy(self->voted);
    self->voted = NULL;
}

/* Publications end with their process. So ranks that a shrink has left out, and that come after its
 * survivors have exited, would go on a second time. Returns such a survivor, or -1. */
static int find_ended_survivor(const struct shrink *self)
{
    int survivor = -1;

    for (int rank = 0; self->agreement->config.has_arbiter && rank < self->parent->size; rank++) {
        if (status_is_left_out(peer_state_world_rank(self->parent, rank)))
            continue;
        if (self->agreement->members[rank].state == MEMBER_PRESENT)
            return -1;
        if (survivor < 0 && self->agreement->members[rank].state == MEMBER_ENDED)
            survivor = rank;
    }
    return survivor;
}

/* A split mostly fails because a rank has died in it, which the next attempt finds. */
static void attempt(struct shrink *self)
{
    struct split split = {self->parent, .share = share, .is_cancelled = poll_peers,
                          .context = self};
    struct onecclComm *made = NULL;
    struct error error;

    self->view_count = self->agreement->view_count;

    onecclResult_t result = split_run(&split, &made, &error);
    if (result == onecclSuccess) {
        drop_vote(self);
        self->voted = made;
    }
    if (!is_current(self))
        return;

    int survivor = find_ended_survivor(self);
    if (survivor >= 0) {
        agreement_withdraw(self->agreement, survivor);
    } else if (result == onecclSuccess) {
        agreement_vote(self->agreement);
        await_round(self);
    } else if (!poll_peers(self) && !agreement_retry(self->agreement)) {
        fail(self, result, &error);
    }
}

static bool is_whole_in_cclrun_job(const struct onecclComm *comm)
{
    for (int rank = 0; comm->host_map && rank < comm->size; rank++)
        if (comm->host_map->members[rank].world_rank < 0)
            return false;
    return comm->host_map;
}

static void report_survivors(const struct shrink *self)
{
    struct onecclComm *parent = self->parent;

    /* Those that are left out need not have made the parent's last calls. */
    if (self->voted->size < parent->size)
        status_set_segment(&parent->status, 0);
    for (int rank = 0; rank < parent->size; rank++)
        if (!self->agreement->members[rank].is_in_vote)
            status_report_left_out(peer_state_world_rank(parent, rank));
    if (self->voted->rank == 0)
        log_write(LOG_INFO, "shrink: %d of %d ranks go on", self->voted->size, parent->size);
}

static onecclResult_t explain_failure(const struct shrink *self, struct error *error)
{
    const struct agreement *agreement = self->agreement;
    const struct agreement_failure *failure = agreement_payload(agreement);

    if (agreement->header.phase == AGREEMENT_FAILED) {
        *error = failure->error;
        error->text[sizeof error->text - 1] = '\0';
        return (onecclResult_t)failure->result ?: onecclError;
    }
    if (agreement->left_out_by < 0)
        error_format(error, "api: the communicator was aborted");
    else
        error_format(error,
                     "bootstrap: %s has finished a shrink that left this rank out\n"
                     "this rank was excluded or could not be reached, so let it exit",
                     peer_state_name(self->parent, agreement->left_out_by).text);
    error_locate(error, self->parent->rank);
    log_write(agreement->left_out_by < 0 ? LOG_INFO : LOG_ERROR, "%s", error->text);
    return onecclError;
}

static void agree(struct shrink *self, const int *exclude, int exclude_count)
{
    struct onecclComm *parent = self->parent;

    status_take_comm_entry(&self->status, 0, parent->size);
    status_begin_call(&self->status, signature_make(CALL_SHRINK, 0, 0, 0, 0), 0);
    agreement_begin(self->agreement, failure_poll(parent, true));
    for (int i = 0; i < exclude_count; i++)
        agreement_note(self->agreement, exclude[i],
                       comm_local_rank_of(parent, exclude[i]) < 0 ? MEMBER_EXCLUDED
                                                                  : MEMBER_EXCLUDED_REACHED);
    while (self->agreement->header.phase == AGREEMENT_RUNNING)
        attempt(self);
    publish(self);
    publication_end_reading(parent);
    buffer_free(&self->copy);
    status_end_call(&self->status);
    status_free_comm_entry(&self->status);
}

onecclResult_t shrink_run(struct onecclComm *parent, const int *exclude, int exclude_count,
                          struct onecclComm **survivors, struct error *error)
{
    struct agreement_config config = {parent->rank, parent->size, AGREEMENT_FAN_OUT,
                                      split_entry_bytes(parent), is_whole_in_cclrun_job(parent)};
    struct shrink self = {parent, parent->agreement ?: agreement_create(&config)};

    parent->agreement = self.agreement;
    if (!self.agreement) {
        error_format(error, "bootstrap: out of memory");
        return comm_init_abandon(NULL, parent->rank, onecclAllocFailureCPU, error);
    }
    if (parent->host_map)
        self.silence_ns =
            tcp_silence_seconds(detector_host_timeout(parent->host_map->detector)) * NS_PER_SECOND;
    agree(&self, exclude, exclude_count);
    if (self.agreement->header.phase != AGREEMENT_DECIDED) {
        drop_vote(&self);
        return explain_failure(&self, error);
    }
    report_survivors(&self);
    *survivors = self.voted;
    return onecclSuccess;
}

bool shrink_list_survivors(const struct onecclComm *parent, int *ranks)
{
    const struct agreement *agreement = parent->agreement;

    if (!agreement || agreement->header.phase != AGREEMENT_DECIDED)
        return false;
    for (int rank = 0; rank < parent->size; rank++)
        if (agreement->members[rank].is_in_vote)
            *ranks++ = rank;
    return true;
}
