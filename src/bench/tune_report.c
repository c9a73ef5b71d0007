#include "bench/tune_report.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/plural.h"

static void print_cell(const struct tune_cell *cell, FILE *stream)
{
    const char *collective = CALL_TRAITS[cell->kind].name;
    bool has_candidate = false;

    for (int id = 0; id < ALGORITHM_COUNT; id++) {
        const struct candidate *candidate = &cell->candidates[id];

        if (candidate->passes_timed == 0)
            continue;
        has_candidate = true;
        fprintf(stream, "# %-14s %12zu  %-20s %-20s %8.2f  %d of %d\n", collective, cell->bytes,
                cell->default_name, ALGORITHM_NAMES[id].name, candidate->speedup,
                candidate->passes_won, candidate->passes_timed);
    }
    if (!has_candidate)
        fprintf(stream, "# %-14s %12zu  %-20s none\n", collective, cell->bytes, cell->default_name);
}

static void print_table(const struct tune_cell *cells, int count, FILE *stream)
{
    fprintf(stream, "# %-14s %12s  %-20s %-20s %8s  %s\n", "collective", "size (B)", "default",
            "candidate", "speed-up", "passes won");
    for (int i = 0; i < count; i++)
        print_cell(&cells[i], stream);
}

static void print_value(const char *value, int dropped, int ranks, FILE *stream)
{
    if (dropped > 0)
        fprintf(stream, "# CCL_TUNING takes %d entries, so the least useful are left out: %d.\n",
                TUNING_MAX_RULES, dropped);
    if (*value)
        fprintf(stream,
                "# For %d rank%s placed like these, with this kind of buffers:\n"
                "export CCL_TUNING=%s\n",
                ranks, plural(ranks), value);
    else
        fprintf(stream,
                "# On %d rank%s, no algorithm is clearly faster than the default.\n"
                "unset CCL_TUNING\n",
                ranks, plural(ranks));
}

static void write_cell(struct json *json, const struct tune_cell *cell)
{
    json_begin_object(json, NULL);
    json_string(json, "collective", CALL_TRAITS[cell->kind].name);
    json_integer(json, "bytes", (int64_t)cell->bytes);
    json_string(json, "default", cell->default_name);
    json_begin_array(json, "candidates");
    for (int id = 0; id < ALGORITHM_COUNT; id++) {
        const struct candidate *candidate = &cell->candidates[id];

        if (candidate->passes_timed == 0)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "algorithm", ALGORITHM_NAMES[id].name);
        json_decimal(json, "speedup", candidate->speedup);
        json_integer(json, "passes_won", candidate->passes_won);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_json(const struct tune_cell *cells, int count, int ranks, const char *value,
                       FILE *stream)
{
    struct json json = {.stream = stream};

    json_begin_object(&json, NULL);
    json_integer(&json, "schema", 1);
    json_integer(&json, "ranks", ranks);
    json_string(&json, "tuning", value);
    json_begin_array(&json, "results");
    for (int i = 0; i < count; i++)
        write_cell(&json, &cells[i]);
    json_end_array(&json);
    json_end_object(&json);
}

int tune_report(const struct tune_cell *cells, int count, int ranks, bool as_json, FILE *stream,
                struct error *error)
{
    struct tuning_rules rules;
    int dropped = tune_choose(cells, count, &rules);
    char *value = NULL;
    size_t bytes;
    FILE *text = open_memstream(&value, &bytes);

    if (text)
        tune_print_rules(&rules, text);

    int status = text && fclose(text) == 0 ? 0 : error_no_memory(error);
    if (status == 0 && as_json) {
        write_json(cells, count, ranks, value, stream);
    } else if (status == 0) {
        print_table(cells, count, stream);
        print_value(value, dropped, ranks, stream);
    }
    free(value);
    return status;
}
