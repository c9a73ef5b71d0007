#include "affinity/table.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

enum column {
    COLUMN_RANK,
    COLUMN_CPUS,
    COLUMN_WORKERS,
    COLUMN_NODE,
    COLUMN_THREADS,
    COLUMN_COUNT,
};

enum {
    GAP = 2 /* before each column */
};

/* A list that is wider goes on in the next line. With the gaps, these fit 100 characters. */
static const int WIDTH_LIMITS[COLUMN_COUNT] = {7, 40, 22, 14, 7};
static const char *const HEADINGS[COLUMN_COUNT] = {"rank", "cpus", "workers", "node", "threads"};

struct row {
    char *cells[COLUMN_COUNT];
};

static char *format_list(const struct numlist *list)
{
    return list->count ? numlist_format(list->values, list->count) : strdup("-");
}

/* Also widens the columns to hold the row. */
static bool fill_row(const struct rank_plan *rank, int world_rank, struct row *row, int *widths)
{
    row->cells[COLUMN_RANK] = numlist_format(&world_rank, 1);
    row->cells[COLUMN_CPUS] = format_list(&rank->cpus);
    row->cells[COLUMN_WORKERS] = format_list(&rank->worker_cpus);
    row->cells[COLUMN_NODE] = format_list(&rank->numa_nodes);
    row->cells[COLUMN_THREADS] = numlist_format(&rank->thread_count, 1);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        if (!row->cells[column])
            return false;
        int width = (int)strnlen(row->cells[column], (size_t)WIDTH_LIMITS[column]);
        widths[column] = MAX(widths[column], width);
    }
    return true;
}

/* How much of the text goes on this line: all of it, or up to the last comma that fits. */
static int fitting_length(const char *text, int width)
{
    int length = (int)strnlen(text, (size_t)width);
    const char *comma = text[length] ? memrchr(text, ',', (size_t)length) : NULL;

    return comma ? (int)(comma - text) + 1 : length;
}

static void print_row(const char *const *cells, const int *widths, FILE *stream)
{
    const char *rests[COLUMN_COUNT];
    bool has_more = true;

    memcpy((void *)rests, (const void *)cells, sizeof rests);
    while (has_more) {
        int padding = 0; /* held back until text follows, so that no line ends in blanks */

        has_more = false;
        for (int column = 0; column < COLUMN_COUNT; column++) {
            int length = fitting_length(rests[column], widths[column]);

            padding += GAP;
            if (length > 0) {
                fprintf(stream, "%*s%.*s", padding, "", length, rests[column]);
                padding = 0;
            }
            padding += widths[column] - length;
            rests[column] += length;
            has_more = has_more || *rests[column];
        }
        fputc('\n', stream);
    }
}

static void print_notes(const char *notes, FILE *stream)
{
    while (notes && *notes) {
        size_t length = strcspn(notes, "\n");

        fprintf(stream, "%*snote: %.*s\n", GAP, "", (int)length, notes);
        notes += length + (notes[length] == '\n');
    }
}

int table_print(const struct plan *plan, const char *host, int first_world_rank, FILE *stream,
                struct error *error)
{
    struct row *rows = calloc((size_t)plan->rank_count, sizeof *rows);
    bool is_filled = rows != NULL;
    int widths[COLUMN_COUNT];

    for (int column = 0; column < COLUMN_COUNT; column++)
        widths[column] = (int)strlen(HEADINGS[column]);
    for (int i = 0; is_filled && i < plan->rank_count; i++)
        is_filled = fill_row(&plan->ranks[i], first_world_rank + i, &rows[i], widths);
    if (is_filled) {
        fprintf(stream, "%s: %s\n", host, plan->summary);
        print_row(HEADINGS, widths, stream);
        for (int i = 0; i < plan->rank_count; i++)
            print_row((const char *const *)rows[i].cells, widths, stream);
        print_notes(plan->notes, stream);
    }
    for (int i = 0; rows && i < plan->rank_count; i++) {
        for (int column = 0; column < COLUMN_COUNT; column++)
            free(rows[i].cells[column]);
    }
    free(rows);
    return is_filled ? 0 : error_no_memory(error);
}
