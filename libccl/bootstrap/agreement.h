/* The agreement protocol of a shrink, as one rank runs it. It does no I/O and reads no clock.
 *
 * A rank's view is the set of ranks that it holds to be gone, and a number of retries; it only
 * grows. The members of a view make one attempt at their new communicator, in rounds. A round is an
 * allgather up and down a tree of the members, and any change of the view abandons the attempt. The
 * last round is the vote of a two-phase commit: its root decides.
 *
 * There are no messages. Each rank has a publication, which its neighbours in the tree read, and
 * which outlasts the call. They merge their views, and adopt a decision, also one for an earlier
 * view than theirs. So a root that dies cannot divide the others:
 *
 *   - A rank decides only its current view, or adopts from a member of that view. So once all
 *     members of a view have entered it, none of them will ever decide an earlier one.
 *   - A rank votes only after a round of that view. So a decision that it adopts is for its last
 *     vote, and it need keep only that communicator.
 *
 * A root goes on only with a quorum, so of two sides of a partition at most one decides. */
#ifndef BOOTSTRAP_AGREEMENT_H
#define BOOTSTRAP_AGREEMENT_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

enum {
    AGREEMENT_FAN_OUT = 16,
    AGREEMENT_MAX_WATCHED = 2 * AGREEMENT_FAN_OUT + 1,
    AGREEMENT_MAX_RETRIES = 1, /* with the same members */
};

/* A merge takes the later of two. All but the first are gone. */
enum member_state {
    MEMBER_PRESENT,
    MEMBER_EXCLUDED,         /* by a caller; it may be on the other side of a partition */
    MEMBER_EXCLUDED_REACHED, /* its host has answered since */
    MEMBER_SILENT,           /* its host does not answer */
    MEMBER_ENDED,            /* it will never go on */
    MEMBER_STATE_COUNT,
};

/* What the failure detection says of a rank. */
enum contact {
    CONTACT_NONE_YET,
    CONTACT_REACHED,
    CONTACT_SILENT,
    CONTACT_ENDED, /* or it has destroyed the communicator */
};

enum agreement_phase {
    AGREEMENT_UNUSED,
    AGREEMENT_RUNNING,
    AGREEMENT_DECIDED,
    AGREEMENT_FAILED,    /* for good, and so do the ranks that read it */
    AGREEMENT_WITHDRAWN, /* for good; the others go on without this rank */
};

enum round_stage {
    ROUND_NOT_BEGUN,
    ROUND_GATHERING,
    ROUND_AWAITING_QUORUM, /* only at the root */
    ROUND_AWAITING_PARENT,
    ROUND_COMPLETE,
};

struct agreement_failure {
    int32_t result;
    struct error error;
};

/* A publication is this, the members, and a payload: a round's entries by rank, or a failure. */
struct agreement_header {
    uint32_t phase;
    uint32_t retries;
    uint32_t step; /* in this view: 2r - 1 on the way up in round r, and 2r on the way down */
    uint32_t payload_bytes;
};

struct agreement_member {
    /* The shrinks of this communicator that have been decided with both ranks. Those differ from
     * pair to pair, since an excluded rank makes no call. */
    uint32_t shrink_count;
    uint8_t state;
    uint8_t is_in_vote; /* the last one */
};

struct agreement_config {
    int rank, size;
    int fan_out;        /* at most AGREEMENT_FAN_OUT */
    size_t entry_bytes; /* the most in any round */
    /* The launcher says which hosts are lost. A quorum is then all ranks that are not known to have
     * ended or to be within reach, and otherwise a strict majority of those. */
    bool has_arbiter;
};

/* It holds no pointer, and is freed with free(). It serves all shrinks of one communicator. */
struct agreement {
    struct agreement_config config;
    bool comm_has_failed;
    bool must_publish; /* the caller publishes before its next round, and clears this */
    bool has_voted;
    int left_out_by; /* the rank whose decision has made this one withdraw, or -1 */
    int gone_count;
    unsigned view_count; /* changes with the view */

    /* The tree. A subtree is a range of ranks, and ours ends before `end`. */
    int parent; /* -1 at the root */
    int child_count, children[AGREEMENT_FAN_OUT];
    int end;

    uint32_t round;
    enum round_stage stage;
    bool is_vote;
    size_t entry_bytes;
    uint32_t gathered; /* a bit for each child */

    struct agreement_header header;
    struct agreement_member members[];
};

size_t agreement_bytes(const struct agreement_config *config);

/* NULL without memory. */
struct agreement *agreement_create(const struct agreement_config *config);

/* Begins a shrink, unless an earlier one has failed. Ranks that were silent or had ended stay
 * gone. */
void agreement_begin(struct agreement *self, bool comm_has_failed);

/* From any source but agreement_observe(). */
void agreement_note(struct agreement *self, int rank, enum member_state state);

/* Lists the ranks to observe, and returns their number. */
int agreement_list_watched(const struct agreement *self, int ranks[AGREEMENT_MAX_WATCHED]);

/* The publication must be at least as recent as the contact, and may be empty. Returns whether the
 * rank is a member that has not entered the shrink. */
bool agreement_observe(struct agreement *self, int rank, enum contact contact,
                       const void *publication, size_t bytes);

/* The first after a change of the view, or else once the last is complete. */
void agreement_begin_round(struct agreement *self, const void *entry, size_t bytes);

/* The same, after at least one round, by a rank that has made the communicator. */
void agreement_vote(struct agreement *self);

/* This rank could not make it. Returns false if there are no retries left. */
bool agreement_retry(struct agreement *self);

void agreement_fail(struct agreement *self, const struct agreement_failure *failure);
void agreement_withdraw(struct agreement *self, int left_out_by);

int agreement_count(const struct agreement *self, enum member_state state);

/* Without an arbiter: whether a root that awaits its quorum can still get it. */
bool agreement_may_get_majority(const struct agreement *self);

/* The entries of a complete round, with zeros for the ranks that are gone; or the failure. */
static inline void *agreement_payload(const struct agreement *self)
{
    return (void *)(self->members + self->config.size);
}

/* The publication begins at `header`. */
static inline size_t agreement_publication_bytes(const struct agreement *self)
{
    return sizeof self->header + (size_t)self->config.size * sizeof *self->members +
           self->header.payload_bytes;
}

#endif
