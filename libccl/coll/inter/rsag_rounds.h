/* The part of allreduce_rsag.c that is between hosts: a reduce-scatter by a schedule, and then an
 * allgather by the same schedule backwards, for each round of a slice. Several rounds are in
 * flight. A result is trimmed to what its receiver needs, for itself or to pass on, and may be
 * empty.
 *
 * No transfer needs a rendezvous. A rank posts the receive for a peer's results before it sends its
 * partial results, and those for a later round's before it sends its results or its signature. */
#ifndef COLL_INTER_RSAG_ROUNDS_H
#define COLL_INTER_RSAG_ROUNDS_H

#include "coll/inter/hier.h"
#include "coll/inter/schedule.h"

/* Each counts the exchanges of a round. */
struct rsag_round {
    int sent, received; /* partial results */
    int returned;       /* results, from the last exchange back */
    bool is_reduced;
};

struct rsag_plan {
    /* The same on all ranks. A segment is the schedule's unit. */
    const struct schedule *schedule;
    size_t input_bytes, round_bytes, segment_bytes;
    int slice_count;
    uint64_t round_count;

    bool has_slice;
    bool sends_input; /* there is nothing to reduce on this host */
    size_t step_bytes[PIPELINE_COUNT];
    uint64_t steps_per_round[PIPELINE_COUNT];
    int exchange_count;
    char *partials, *inbox; /* room for a window of rounds */
    char *results;          /* the same, or NULL if they go straight to the output */
    uint64_t begun, ended;  /* rounds */
    struct rsag_round window[RSAG_WINDOW];
};

static inline struct rsag_plan *rsag_plan_of(const struct op *op)
{
    return scratch_get(op, SCRATCH_STATE);
}

static inline struct range rsag_round_range(const struct rsag_plan *plan, int slice, uint64_t round)
{
    return range_at(range_part(plan->input_bytes, slice, plan->slice_count), round,
                    plan->round_bytes);
}

/* Where our host's partial result and the result are, for a byte of the input in our slice. */
char *rsag_partial_at(const struct op *op, uint64_t round, size_t at);
char *rsag_result_at(const struct op *op, uint64_t round, size_t at);

/* Whether a rank of the host needs any of these results. */
bool rsag_host_needs(const struct op *op, int host, struct range range);

/* For a rank that has a slice, before the signatures are compared. It may fail the communicator. */
void rsag_rounds_prepare(struct op *op, bool has_whole_output);

/* The next round's partial result is whole, and its place in the window is free. */
void rsag_rounds_begin(struct op *op);

/* Returns whether it has done something. */
bool rsag_rounds_advance(struct op *op);

#endif
