/* Prints findings. Write errors stay in the stream. */
#ifndef DOCTOR_REPORT_H
#define DOCTOR_REPORT_H

#include "info/doctor/findings.h"

/* With several hosts, what they have in common is one line. */
int doctor_report_text(const struct findings *findings, int host_count, FILE *stream,
                       struct error *error);

void doctor_report_json(const struct findings *findings, FILE *stream);

#endif
