#include "bootstrap/agreement.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static_assert(offsetof(struct agreement, members) ==
                  offsetof(struct agreement, header) + sizeof(struct agreement_header),
              "a publication is contiguous");

struct publication {
    const struct agreement_header *header;
    const struct agreement_member *members;
    const char *payload;
};

size_t agreement_bytes(const struct agreement_config *config)
{
    size_t size = (size_t)config->size;

    return sizeof(struct agreement) + size * sizeof(struct agreement_member) +
           MAX(size * config->entry_bytes, sizeof(struct agreement_failure));
}

struct agreement *agreement_create(const struct agreement_config *config)
{
    struct agreement *self = calloc(1, agreement_bytes(config));

    if (self) {
        self->config = *config;
        self->left_out_by = -1;
    }
    return self;
}

static bool is_running(const struct agreement *self)
{
    return self->header.phase == AGREEMENT_RUNNING;
}

static bool is_present(const struct agreement *self, int rank)
{
    return self->members[rank].state == MEMBER_PRESENT;
}

int agreement_count(const struct agreement *self, enum member_state state)
{
    int count = 0;

    for (int rank = 0; rank < self->config.size; rank++)
        count += self->members[rank].state == state;
    return count;
}

/* The rank that is this far into the members, or the size if there are no more. */
static int member_at(const struct agreement *self, int index)
{
    int rank = 0;

    while (rank < self->config.size && (!is_present(self, rank) || index-- > 0))
        rank++;
    return rank;
}

/* The first of a range of members is its root, and the rest are cut evenly into subtrees. */
static void plan_tree(struct agreement *self)
{
    int first = 0, count = self->config.size - self->gone_count, own = 0;

    for (int rank = 0; rank < self->config.rank; rank++)
        own += is_present(self, rank);
    self->parent = -1;
    while (first != own) {
        int part = howmany(count - 1, self->config.fan_out), end = first + count;

        self->parent = member_at(self, first);
        first += 1 + (own - first - 1) / part * part;
        count = MIN(part, end - first);
    }
    self->end = member_at(self, first + count);
    self->child_count = 0;
    for (int index = 1; index < count; index += howmany(count - 1, self->config.fan_out))
        self->children[self->child_count++] = member_at(self, first + index);
}

static void publish(struct agreement *self, uint32_t step, size_t payload_bytes)
{
    self->header.step = step;
    self->header.payload_bytes = (uint32_t)payload_bytes;
    self->must_publish = true;
}

static void enter_view(struct agreement *self, uint32_t retries)
{
    self->header.retries = retries;
    self->view_count++;
    self->round = 0;
    self->stage = ROUND_NOT_BEGUN;
    plan_tree(self);
    publish(self, 0, 0);
}

static void conclude(struct agreement *self, enum agreement_phase phase, size_t payload_bytes)
{
    self->header.phase = phase;
    publish(self, 0, payload_bytes);
}

void agreement_begin(struct agreement *self, bool comm_has_failed)
{
    if (self->header.phase > AGREEMENT_DECIDED)
        return;
    for (int rank = 0; rank < self->config.size; rank++)
        if (self->members[rank].state < MEMBER_SILENT)
            self->members[rank].state = MEMBER_PRESENT;
    self->gone_count = self->config.size - agreement_count(self, MEMBER_PRESENT);
    self->comm_has_failed = comm_has_failed;
    self->has_voted = false;
    self->header.phase = AGREEMENT_RUNNING;
    enter_view(self, 0);
}

void agreement_fail(struct agreement *self, const struct agreement_failure *failure)
{
    memcpy(agreement_payload(self), failure, sizeof *failure);
    conclude(self, AGREEMENT_FAILED, sizeof *failure);
}

void agreement_withdraw(struct agreement *self, int left_out_by)
{
    self->left_out_by = left_out_by;
    conclude(self, AGREEMENT_WITHDRAWN, 0);
}

static void decide(struct agreement *self)
{
    for (int rank = 0; rank < self->config.size; rank++)
        self->members[rank].shrink_count += self->members[rank].is_in_vote;
    conclude(self, AGREEMENT_DECIDED, 0);
}

static bool is_quorum(const struct agreement *self, int missing_count)
{
    if (self->config.has_arbiter)
        return missing_count == 0;
    return self->config.size - self->gone_count > missing_count;
}

bool agreement_may_get_majority(const struct agreement *self)
{
    return is_quorum(self, agreement_count(self, MEMBER_SILENT));
}

static bool has_quorum(const struct agreement *self)
{
    return is_quorum(self,
                     agreement_count(self, MEMBER_EXCLUDED) + agreement_count(self, MEMBER_SILENT));
}

static void complete_round(struct agreement *self)
{
    self->stage = ROUND_COMPLETE;
    if (self->is_vote)
        decide(self);
    else if (self->child_count > 0)
        publish(self, 2 * self->round, (size_t)self->config.size * self->entry_bytes);
}

static void advance(struct agreement *self)
{
    if (self->stage == ROUND_GATHERING &&
        self->gathered == (UINT32_C(1) << self->child_count) - 1) {
        self->stage = self->parent < 0 ? ROUND_AWAITING_QUORUM : ROUND_AWAITING_PARENT;
        if (self->parent >= 0)
            publish(self, 2 * self->round - 1, (size_t)self->end * self->entry_bytes);
    }
    if (self->stage == ROUND_AWAITING_QUORUM && has_quorum(self))
        complete_round(self);
}

static void begin_round(struct agreement *self, const void *entry, size_t bytes, bool is_vote)
{
    char *entries = agreement_payload(self);

    self->round++;
    self->stage = ROUND_GATHERING;
    self->is_vote = is_vote;
    self->entry_bytes = bytes;
    self->gathered = 0;
    memset(entries, 0, (size_t)self->config.size * bytes);
    memcpy(entries + (size_t)self->config.rank * bytes, entry, bytes);
    advance(self);
}

void agreement_begin_round(struct agreement *self, const void *entry, size_t bytes)
{
    begin_round(self, entry, bytes, false);
}

void agreement_vote(struct agreement *self)
{
    for (int rank = 0; rank < self->config.size; rank++)
        self->members[rank].is_in_vote = is_present(self, rank);
    self->has_voted = true;
    begin_round(self, "", 0, true);
}

bool agreement_retry(struct agreement *self)
{
    if (self->header.retries >= AGREEMENT_MAX_RETRIES)
        return false;
    enter_view(self, self->header.retries + 1);
    return true;
}

/* Returns whether the rank was a member until now. */
static bool merge_state(struct agreement *self, int rank, uint8_t state)
{
    bool is_new = is_present(self, rank) && state != MEMBER_PRESENT;

    self->members[rank].state = MAX(self->members[rank].state, state);
    self->gone_count += is_new;
    return is_new;
}

void agreement_note(struct agreement *self, int rank, enum member_state state)
{
    if (!is_running(self) || rank == self->config.rank || self->members[rank].state >= state)
        return;
    if (merge_state(self, rank, state))
        enter_view(self, 0);
    advance(self);
}

/* The root asks the excluded ranks only if it needs them for its quorum. */
int agreement_list_watched(const struct agreement *self, int ranks[AGREEMENT_MAX_WATCHED])
{
    int count = self->child_count;

    memcpy(ranks, self->children, (size_t)count * sizeof *ranks);
    if (self->parent >= 0)
        ranks[count++] = self->parent;
    for (int rank = 0; self->stage == ROUND_AWAITING_QUORUM && rank < self->config.size &&
                       count < AGREEMENT_MAX_WATCHED;
         rank++)
        if (self->members[rank].state == MEMBER_EXCLUDED)
            ranks[count++] = rank;
    return count;
}

/* Returns whether both now have the view that we had before. */
static bool merge_view(struct agreement *self, const struct publication *theirs)
{
    bool has_grown = false;
    int gone_count = 0;

    for (int rank = 0; rank < self->config.size; rank++) {
        has_grown |= merge_state(self, rank, theirs->members[rank].state);
        gone_count += theirs->members[rank].state != MEMBER_PRESENT;
    }

    bool has_same_members = gone_count == self->gone_count;
    if (has_grown || (has_same_members && theirs->header->retries > self->header.retries)) {
        enter_view(self, has_same_members ? theirs->header->retries : 0);
        return false;
    }
    return has_same_members && theirs->header->retries == self->header.retries;
}

/* Returns false unless the publication is of that step, and has those ranks' entries. */
static bool take_entries(struct agreement *self, const struct publication *theirs, uint32_t step,
                         int first, int end)
{
    size_t from = (size_t)first * self->entry_bytes, to = (size_t)end * self->entry_bytes;

    if (theirs->header->step != step || theirs->header->payload_bytes != to)
        return false;
    memcpy((char *)agreement_payload(self) + from, theirs->payload + from, to - from);
    return true;
}

static void take_step(struct agreement *self, int rank, const struct publication *theirs)
{
    if (self->stage == ROUND_AWAITING_PARENT && rank == self->parent &&
        take_entries(self, theirs, 2 * self->round, 0, self->config.size))
        complete_round(self);
    for (int i = 0; self->stage == ROUND_GATHERING && i < self->child_count; i++) {
        int end = i + 1 < self->child_count ? self->children[i + 1] : self->end;

        if (rank == self->children[i] && take_entries(self, theirs, 2 * self->round - 1, rank, end))
            self->gathered |= UINT32_C(1) << i;
    }
}

/* Their view lacks us. If they have only excluded us from a communicator that works, that may be
 * an earlier shrink than ours: ranks 0 and 1 shrink without rank 2, and then all three shrink. So
 * we wait for their next. */
static void observe_as_gone(struct agreement *self, int rank, const struct publication *theirs,
                            bool has_ended)
{
    bool suspects_us = theirs->members[self->config.rank].state >= MEMBER_SILENT;

    if (theirs->header->phase == AGREEMENT_DECIDED) {
        if (suspects_us || has_ended || self->comm_has_failed)
            agreement_withdraw(self, rank);
    } else if (theirs->header->phase != AGREEMENT_RUNNING) {
        agreement_note(self, rank, MEMBER_ENDED);
    } else if (suspects_us) {
        agreement_note(self, rank, MEMBER_SILENT);
    }
}

/* Returns whether the rank has entered this shrink. */
static bool observe_member(struct agreement *self, int rank, const struct publication *theirs,
                           bool has_ended)
{
    const struct agreement_member *us = &theirs->members[self->config.rank];
    uint32_t shrink_count = self->members[rank].shrink_count;
    enum agreement_phase phase = theirs->header->phase;

    if (us->shrink_count > shrink_count) {
        if (self->has_voted)
            decide(self);
        else
            agreement_note(self, rank, MEMBER_SILENT);
    } else if (us->state != MEMBER_PRESENT) {
        observe_as_gone(self, rank, theirs, has_ended);
        return false;
    } else if (phase == AGREEMENT_FAILED && us->shrink_count == shrink_count &&
               theirs->header->payload_bytes == sizeof(struct agreement_failure)) {
        agreement_fail(self, (const struct agreement_failure *)theirs->payload);
    } else if (phase > AGREEMENT_DECIDED) {
        agreement_note(self, rank, MEMBER_ENDED);
    } else if (phase != AGREEMENT_RUNNING || us->shrink_count < shrink_count) {
        return false;
    } else {
        if (merge_view(self, theirs))
            take_step(self, rank, theirs);
        advance(self);
    }
    return true;
}

bool agreement_observe(struct agreement *self, int rank, enum contact contact,
                       const void *publication, size_t bytes)
{
    size_t fixed_bytes = sizeof self->header + (size_t)self->config.size * sizeof *self->members;
    const struct agreement_header *header = publication;
    bool has_entered = false;

    if (is_running(self) && is_present(self, rank) && bytes >= fixed_bytes &&
        bytes - fixed_bytes == header->payload_bytes) {
        struct publication theirs = {header, (const void *)(header + 1),
                                     (const char *)publication + fixed_bytes};

        has_entered = observe_member(self, rank, &theirs, contact == CONTACT_ENDED);
    }
    if (contact > CONTACT_REACHED)
        agreement_note(self, rank, contact == CONTACT_ENDED ? MEMBER_ENDED : MEMBER_SILENT);
    else if (contact == CONTACT_REACHED && self->members[rank].state == MEMBER_EXCLUDED)
        agreement_note(self, rank, MEMBER_EXCLUDED_REACHED);
    return !has_entered && is_present(self, rank);
}
