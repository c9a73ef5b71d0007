/* Writes a report as a job's member "ranks" in `cclrun --status --json`. */
#ifndef LAUNCHER_STATUS_JSON_H
#define LAUNCHER_STATUS_JSON_H

#include "base/json.h"
#include "launcher/status/report.h"

void status_write_ranks(const struct status_report *report, struct json *json);

#endif
