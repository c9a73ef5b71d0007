#include "launcher/report.h"

#include <stdlib.h>
#include <string.h>

#include "affinity/table.h"
#include "base/json.h"

static void write_numbers(struct json *json, const char *key, const struct numlist *list)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < list->count; i++)
        json_integer(json, NULL, list->values[i]);
    json_end_array(json);
}

static void write_gpu(struct json *json, const struct gpu *gpu)
{
    if (!gpu) {
        json_null(json, "gpu");
        return;
    }
    json_begin_object(json, "gpu");
    json_integer(json, "index", gpu->visible_index);
    json_string(json, "pci", gpu->pci);
    json_end_object(json);
}

static int write_variables(struct json *json, const struct host *host, int local_rank,
                           struct error *error)
{
    struct environment variables = {0};

    host_rank_variables(host, local_rank, &variables);
    json_begin_object(json, "env");
    for (size_t i = 0; i < variables.list.count; i++) {
        char *value = variables.list.entries[i];
        const char *name = strsep(&value, "=");

        json_string(json, name, value);
    }
    json_end_object(json);

    int result = environment_check(&variables, error);
    environment_free(&variables);
    return result;
}

static int write_host(const struct host *host, FILE *stream, struct error *error)
{
    struct json json = {.stream = stream};

    json_begin_object(&json, NULL);
    json_string(&json, "name", host->layout->hosts[host->index].name);
    json_begin_array(&json, "ranks");
    for (int local_rank = 0; local_rank < host->plan.rank_count; local_rank++) {
        const struct rank_plan *rank = &host->plan.ranks[local_rank];

        json_begin_object(&json, NULL);
        json_integer(&json, "rank", host->first_rank + local_rank);
        json_integer(&json, "local_rank", local_rank);
        write_numbers(&json, "cpus", &rank->cpus);
        write_numbers(&json, "worker_cpus", &rank->worker_cpus);
        write_numbers(&json, "numa_nodes", &rank->numa_nodes);
        write_gpu(&json, rank->gpu < 0 ? NULL : &host->devices.gpus[rank->gpu]);
        json_string(&json, "nic", rank->nic < 0 ? NULL : host->devices.nics[rank->nic].name);
        if (write_variables(&json, host, local_rank, error) < 0)
            return -1;
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return 0;
}

char *report_host(const struct host *host, enum report_form form, struct error *error)
{
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    int result = stream ? 0 : error_no_memory(error);

    if (stream && form == REPORT_JSON)
        result = write_host(host, stream, error);
    else if (stream && form == REPORT_TABLE)
        result =
            table_print(&host->plan, &host->devices, host->job->reports_in_colour, stream, error);
    if (stream && fclose(stream) != 0)
        result = error_no_memory(error);
    if (result < 0) {
        free(text);
        return NULL;
    }
    return text;
}

static int append(struct buffer *output, const char *text)
{
    return buffer_append(output, text, strlen(text));
}

static int join_json(const char *const *parts, int count, struct buffer *output)
{
    if (append(output, "{\"schema\": 1, \"hosts\": [\n") < 0)
        return -1;
    for (int i = 0; i < count; i++)
        if ((i > 0 && append(output, ",") < 0) || append(output, parts[i]) < 0)
            return -1;
    return append(output, "]}\n");
}

/* A run of neighbouring hosts with the same table is shown once. */
static int join_tables(const char *const *parts, const struct job_host *hosts, int count,
                       struct buffer *output)
{
    for (int first = 0, end, rank = 0; first < count; first = end) {
        struct error heading;

        for (end = first + 1; end < count && strcmp(parts[end], parts[first]) == 0;)
            end++;

        int last_rank = rank + (end - first) * hosts[first].rank_count - 1;
        if (count == 1)
            error_format(&heading, "%s: ", hosts[0].name);
        else if (rank == last_rank)
            error_format(&heading, "%s has rank %d, numbered 0 here\n", hosts[first].name, rank);
        else if (end - first == 1)
            error_format(&heading, "%s has ranks %d-%d, numbered from 0 here\n", hosts[first].name,
                         rank, last_rank);
        else
            error_format(&heading, "%s to %s, %d hosts alike, have ranks %d-%d; each has\n",
                         hosts[first].name, hosts[end - 1].name, end - first, rank, last_rank);
        if (append(output, first ? "\n" : "") < 0 || append(output, heading.text) < 0 ||
            append(output, parts[first]) < 0)
            return -1;
        rank = last_rank + 1;
    }
    return 0;
}

int report_join(const char *const *parts, const struct job_host *hosts, int count,
                enum report_form form, struct buffer *output)
{
    return form == REPORT_JSON ? join_json(parts, count, output)
                               : join_tables(parts, hosts, count, output);
}
