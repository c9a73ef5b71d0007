#include "bench/tune_choice.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static const double CLEAR_SPEEDUP = 1.1;

enum {
    NO_WINNER = -1
};

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

bool tune_has_lost(const struct pass_speedups *speedups)
{
    for (int placement = 0; placement < TUNE_PLACEMENTS; placement++) {
        int lost = 0;

        for (int round = 0; round < speedups->count; round++)
            lost += speedups->rounds[placement][round] <= 1;
        if (lost > 1)
            return true;
    }
    return false;
}

void tune_record_pass(struct candidate *candidate, struct pass_speedups speedups)
{
    double least = candidate->passes_timed ? candidate->speedup : INFINITY;
    bool has_won = !tune_has_lost(&speedups);

    for (int placement = 0; placement < TUNE_PLACEMENTS; placement++) {
        double *rounds = speedups.rounds[placement];

        qsort(rounds, (size_t)speedups.count, sizeof *rounds, compare_doubles);

        double median = (rounds[(speedups.count - 1) / 2] + rounds[speedups.count / 2]) / 2;
        has_won &= median >= CLEAR_SPEEDUP;
        least = MIN(least, median);
    }
    candidate->speedup = least;
    candidate->passes_timed++;
    candidate->passes_won += has_won;
}

/* The winner of the size before stays unless it is clearly beaten, so noise splits no range. */
static int winner_of(const struct tune_cell *cell, int previous)
{
    int winner = NO_WINNER;
    double best = 0;

    for (int id = 0; id < ALGORITHM_COUNT; id++) {
        double score = cell->candidates[id].speedup * (id == previous ? CLEAR_SPEEDUP : 1);

        if (cell->candidates[id].passes_won == TUNE_PASSES && score > best) {
            winner = id;
            best = score;
        }
    }
    return winner;
}

/* `gains` are those of the rules. Returns whether a rule was dropped. */
static bool add_rule(struct tuning_rules *rules, double *gains, struct tuning_rule rule,
                     double gain)
{
    bool is_full = rules->count == TUNING_MAX_RULES;

    if (is_full) {
        int least = 0;

        for (int i = 1; i < rules->count; i++)
            if (gains[i] < gains[least])
                least = i;
        if (gain <= gains[least])
            return true;

        size_t after = (size_t)(--rules->count - least);
        memmove(&rules->rules[least], &rules->rules[least + 1], after * sizeof rule);
        memmove(&gains[least], &gains[least + 1], after * sizeof gain);
    }
    gains[rules->count] = gain;
    rules->rules[rules->count++] = rule;
    return is_full;
}

/* The last size that counts as the cell's rather than the next one's: their geometric mean. */
static size_t halfway_after(const struct tune_cell *cell)
{
    return (size_t)sqrt((double)cell[0].bytes * (double)cell[1].bytes);
}

int tune_choose(const struct tune_cell *cells, int count, struct tuning_rules *rules)
{
    double gains[TUNING_MAX_RULES];
    int dropped = 0;

    rules->count = 0;
    for (int first = 0, end; first < count; first = end) {
        int winner = winner_of(&cells[first], NO_WINNER);

        end = first + 1;
        if (winner == NO_WINNER)
            continue;

        double gain = log(cells[first].candidates[winner].speedup);
        while (end < count && cells[end].kind == cells[first].kind &&
               winner_of(&cells[end], winner) == winner)
            gain += log(cells[end++].candidates[winner].speedup);

        struct tuning_rule rule = {cells[first].kind, (enum algorithm_id)winner, cells[first].bytes,
                                   cells[end - 1].bytes};
        if (first > 0 && cells[first - 1].kind == rule.kind)
            rule.min_bytes = halfway_after(&cells[first - 1]) + 1;
        if (end < count && cells[end].kind == rule.kind)
            rule.max_bytes = halfway_after(&cells[end - 1]);
        dropped += add_rule(rules, gains, rule, gain);
    }
    return dropped;
}

static void print_bytes(char before, size_t bytes, FILE *stream)
{
    static const char *const units[] = {"", "K", "M", "G"};
    size_t unit = 0;

    for (; bytes > 0 && bytes % 1024 == 0 && unit + 1 < ARRAY_LENGTH(units); unit++)
        bytes /= 1024;
    fprintf(stream, "%c%zu%s", before, bytes, units[unit]);
}

void tune_print_rules(const struct tuning_rules *rules, FILE *stream)
{
    for (int i = 0; i < rules->count; i++) {
        const struct tuning_rule *rule = &rules->rules[i];

        fprintf(stream, "%s%s", i ? "," : "", CALL_TRAITS[rule->kind].name);
        if (CALL_TRAITS[rule->kind].has_data) {
            print_bytes(':', rule->min_bytes, stream);
            print_bytes('-', rule->max_bytes, stream);
        }
        fprintf(stream, "=%s", ALGORITHM_NAMES[rule->algorithm].name);
    }
}
