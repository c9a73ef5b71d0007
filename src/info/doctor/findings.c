/* A finding is stored and sent as one record: a digit for its health, then its strings, each with
 * its null. */
#include "info/doctor/findings.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"

/* Returns the record's length, or 0 if it is not one. */
static size_t read_record(const char *record, size_t room, struct finding *finding)
{
    const char **strings[] = {&finding->host, &finding->layer, &finding->subject, &finding->detail,
                              &finding->remedy};
    size_t used = 1;

    if (*record < '0' || *record > '0' + HEALTH_FAILED)
        return 0;
    finding->health = (enum health)(*record - '0');
    for (size_t i = 0; i < ARRAY_LENGTH(strings); i++) {
        *strings[i] = record + used;
        used += strnlen(record + used, room - used) + 1;
        if (used > room)
            return 0;
    }
    return used;
}

static char *record_of(const struct finding *finding)
{
    return (char *)finding->host - 1;
}

void findings_add(struct findings *findings, struct finding finding)
{
    struct finding *entries = reallocarray(findings->entries, findings->count + 1, sizeof finding);
    const char *host = finding.host ?: findings->host;
    char *record;
    int length = -1;

    if (entries) {
        findings->entries = entries;
        length = asprintf(&record, "%d%s%c%s%c%s%c%s%c%s", (int)finding.health, host ?: "", 0,
                          finding.layer, 0, finding.subject ?: "", 0, finding.detail ?: "", 0,
                          finding.remedy ?: "");
    }
    if (length < 0)
        findings->lacks_memory = true;
    else
        read_record(record, (size_t)length + 1, &entries[findings->count++]);
}

void findings_note(struct findings *findings, enum health health, const char *layer,
                   const char *subject, const char *format, ...)
{
    struct error detail;
    va_list arguments;

    va_start(arguments, format);
    error_vformat(&detail, format, arguments);
    va_end(arguments);
    detail.text[strcspn(detail.text, "\n")] = '\0';
    findings_add(findings, (struct finding){health, NULL, layer, subject, detail.text, NULL});
}

void findings_skip(struct findings *findings, const char *layer, const char *subject,
                   const char *needed_layer)
{
    findings_note(findings, HEALTH_ABSENT, layer, subject, "not tested, as it needs %s",
                  needed_layer);
}

void findings_fail(struct findings *findings, const char *layer, const char *subject,
                   const struct error *error, const char *remedy)
{
    struct error copy = *error;
    char *rest = copy.text;
    const char *cause = strsep(&rest, "\n");

    findings_add(findings,
                 (struct finding){HEALTH_FAILED, NULL, layer, subject, cause, rest ?: remedy});
}

const struct finding *findings_first_failure(const struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        if (findings->entries[i].health == HEALTH_FAILED)
            return &findings->entries[i];
    return NULL;
}

int findings_pack(const struct findings *findings, struct buffer *packed, struct error *error)
{
    for (size_t i = 0; i < findings->count; i++) {
        const char *start = record_of(&findings->entries[i]);
        const char *last = strchr(findings->entries[i].remedy, '\0');

        if (buffer_append(packed, start, (size_t)(last - start) + 1) < 0)
            return error_no_memory(error);
    }
    return findings->lacks_memory ? error_no_memory(error) : 0;
}

int findings_unpack(struct findings *findings, const struct buffer *packed, struct error *error)
{
    for (size_t used = 0, length; used < packed->bytes; used += length) {
        struct finding finding;

        length = read_record(packed->data + used, packed->bytes - used, &finding);
        if (length == 0)
            return error_set(error, "another host's findings cannot be read");
        findings_add(findings, finding);
    }
    return 0;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        free(record_of(&findings->entries[i]));
    free(findings->entries);
    *findings = (struct findings){.host = findings->host};
}
