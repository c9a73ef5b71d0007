#include "wire/pmi1_line.h"

#include <stdbool.h>
#include <string.h>

#include "base/array.h"

static bool takes_the_rest(const char *name)
{
    return strcmp(name, "message") == 0 || strcmp(name, "error_msg") == 0;
}

/* Cuts the text into names and values, in place. */
static int split(struct pmi1_line *line, struct error *error)
{
    char *word = line->text + strspn(line->text, " ");
    char *value_end = NULL;

    line->field_count = 0;
    while (*word) {
        size_t name_length = strcspn(word, "= ");
        char *word_end = word + strcspn(word, " ");

        if (name_length > 0 && word[name_length] == '=') {
            if (line->field_count == PMI1_MAX_FIELDS)
                return error_set(error, "a line has more than %d fields", PMI1_MAX_FIELDS);
            if (value_end)
                *value_end = '\0';
            word[name_length] = '\0';
            line->fields[line->field_count].name = (uint16_t)(word - line->text);
            line->fields[line->field_count++].value =
                (uint16_t)(word + name_length + 1 - line->text);
            if (takes_the_rest(word))
                return 0;
        } else if (!value_end) {
            break;
        }
        value_end = word_end;
        word = word_end + strspn(word_end, " ");
    }
    if (!value_end)
        return error_set(error, "a line does not begin with NAME=VALUE");
    *value_end = '\0';
    return 0;
}

ssize_t pmi1_line_parse(const char *data, size_t bytes, struct pmi1_line *line, struct error *error)
{
    const char *end = bytes ? memchr(data, '\n', MIN(bytes, PMI1_MAX_LINE)) : NULL;

    if (!end && bytes >= PMI1_MAX_LINE)
        return error_set(error, "a line is longer than %d bytes", PMI1_MAX_LINE);
    if (!end)
        return 0;

    size_t length = (size_t)(end - data);
    if (memchr(data, '\0', length))
        return error_set(error, "a line holds a null byte");
    memcpy(line->text, data, length);
    line->text[length] = '\0';
    return split(line, error) < 0 ? -1 : (ssize_t)length + 1;
}

const char *pmi1_line_get(const struct pmi1_line *line, const char *name)
{
    for (int i = 0; i < line->field_count; i++)
        if (strcmp(line->text + line->fields[i].name, name) == 0)
            return line->text + line->fields[i].value;
    return NULL;
}
