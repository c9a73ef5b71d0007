/* Decides from the times of --tune which defaults to override. It does no I/O. */
#ifndef BENCH_TUNE_CHOICE_H
#define BENCH_TUNE_CHOICE_H

#include <stdio.h>

#include "base/coll/tuning_rules.h"

enum {
    TUNE_PASSES = 3,
    TUNE_PLACEMENTS = 2, /* out of place and in place */
    TUNE_ROUNDS = 5,     /* of a pass; each times every algorithm once */
    ALGORITHM_NAME_BYTES = 64,
};

/* One algorithm's record against the default, for one collective and size. */
struct candidate {
    int passes_timed, passes_won;
    double speedup; /* the least of its medians, of which each pass has one for each placement */
};

struct tune_cell {
    enum call_kind kind;
    size_t bytes;
    char default_name[ALGORITHM_NAME_BYTES];
    struct candidate candidates[ALGORITHM_COUNT];
};

/* The default's time over a candidate's, in each round. */
struct pass_speedups {
    int count;
    double rounds[TUNE_PLACEMENTS][TUNE_ROUNDS];
};

/* Whether further rounds could not win the pass. */
bool tune_has_lost(const struct pass_speedups *speedups);

/* A pass is won by being clearly faster in the median, and faster in all rounds but one, in both
 * placements. */
void tune_record_pass(struct candidate *candidate, struct pass_speedups speedups);

/* Each collective's cells are together, by rising size. Only a candidate that won every pass gets
 * a rule, which reaches halfway to the neighbouring cells, but not beyond the first or the last.
 * Returns how many rules did not fit, which are those that gain least. */
int tune_choose(const struct tune_cell *cells, int count, struct tuning_rules *rules);

/* As a value of CCL_TUNING. */
void tune_print_rules(const struct tuning_rules *rules, FILE *stream);

#endif
