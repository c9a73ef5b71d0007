#include "launcher/status/json.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/signal_name.h"
#include "wire/signature.h"

static void write_wait(const struct rank_status *entry, struct json *json)
{
    json_integer(json, "waited_seconds", entry->waited_seconds);
    json_integer(json, "waiting_for_count", entry->missing_count);
    json_begin_array(json, "waiting_for");
    for (int i = 0; i < entry->range_count; i++)
        for (int rank = entry->missing_ranges[i][0]; rank <= entry->missing_ranges[i][1]; rank++)
            json_integer(json, NULL, rank);
    json_end_array(json);
}

static void write_call(const struct rank_status *entry, struct json *json)
{
    struct signature signature = {(uint32_t)entry->form, entry->count};
    bool is_waiting = status_is_waiting(entry);
    char communicator[16];

    snprintf(communicator, sizeof communicator, "%08" PRIx32, rank_status_comm_name(entry));
    json_begin_object(json, NULL);
    json_string(json, "state",
                is_waiting                           ? "waiting"
                : entry->call_state == CALL_RETURNED ? "returned"
                                                     : "in progress");
    json_string(json, "name", CALL_TRAITS[signature_kind(signature)].name);
    json_integer_or_null(json, "number",
                         sequence_is_tag(entry->sequence) ? -1 : (int64_t)entry->sequence);
    json_string(json, "description", signature_describe(signature, entry->sequence).text);
    json_string(json, "communicator", entry->comm_id ? communicator : NULL);
    json_integer(json, "communicator_size", entry->comm_size);
    if (is_waiting)
        write_wait(entry, json);
    json_end_object(json);
}

static void write_process(const struct rank_status *entry, struct json *json)
{
    static const char *const STATES[] = {
        [RANK_RUNNING] = "running",       [RANK_STOPPED] = "stopped", [RANK_ENDED] = "ended",
        [RANK_UNSTARTED] = "not started", [RANK_UNKNOWN] = "unknown", [RANK_LOST] = "lost",
    };
    bool has_ended = entry->state == RANK_ENDED;

    json_integer_or_null(json, "pid", entry->pid ?: -1);
    json_string(json, "state", STATES[entry->state]);
    json_integer_or_null(json, "exit_status", has_ended && !entry->signal ? entry->code : -1);
    json_string(json, "signal",
                has_ended && entry->signal ? signal_name(entry->signal).text : NULL);
}

void status_write_ranks(const struct status_report *report, struct json *json)
{
    const struct rank_status *entry = report->entries, *end = entry + report->count;
    int *hosts = report->count ? job_hosts_invert(report->hosts, report->host_count) : NULL;

    json_begin_array(json, "ranks");
    while (entry < end) {
        int rank = entry->world_rank;

        json_begin_object(json, NULL);
        json_integer(json, "rank", rank);
        json_string(json, "host", hosts ? report->hosts[hosts[rank]].name : NULL);
        write_process(entry, json);
        if (report->stacks)
            json_string(json, "stack", report->stacks[rank]);
        json_begin_array(json, "calls");
        for (; entry < end && entry->world_rank == rank; entry++)
            if (entry->call_state != CALL_NONE_YET)
                write_call(entry, json);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
    free(hosts);
}
