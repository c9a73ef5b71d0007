#include "launcher/hosts/hostfile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"
#include "launcher/hosts/line_file.h"

#define BLANKS LINE_FILE_BLANKS

enum key {
    KEY_UNKNOWN,
    KEY_SLOTS,
    KEY_MAX_SLOTS,
    KEY_USER,
};

static enum key key_named(const char *name)
{
    static const struct {
        const char *name;
        enum key key;
    } KEYS[] = {
        {"slots", KEY_SLOTS},         {"cpu", KEY_SLOTS},           {"count", KEY_SLOTS},
        {"max_slots", KEY_MAX_SLOTS}, {"max-slots", KEY_MAX_SLOTS}, {"user", KEY_USER},
        {"username", KEY_USER},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(KEYS); i++)
        if (strcasecmp(name, KEYS[i].name) == 0)
            return KEYS[i].key;
    return KEY_UNKNOWN;
}

/* Open MPI's max_slots limits oversubscription, which here is never an error. */
static int parse_details(char **rest, struct host_details *details, int *max_slots,
                         struct error *error)
{
    for (const char *name; (name = strtok_r(NULL, BLANKS "=", rest));) {
        const char *value = strtok_r(NULL, BLANKS "=", rest);
        enum key key = value ? key_named(name) : KEY_UNKNOWN;
        int result = 0;

        if (key == KEY_SLOTS)
            result = details->slots ? error_set(error, "slots are given twice")
                                    : hosts_parse_slots(value, &details->slots, error);
        else if (key == KEY_MAX_SLOTS)
            result = hosts_parse_slots(value, max_slots, error);
        else if (key == KEY_USER)
            details->user = value;
        else
            result = error_set(error, "write one host to a line, as HOST, HOST:N or HOST slots=N");
        if (result < 0)
            return -1;
    }
    return 0;
}

/* Grid Engine's columns after the host: SLOTS [QUEUE@HOST [BINDING]]. */
static int parse_columns(char **rest, struct host_details *details, struct error *error)
{
    if (hosts_parse_slots(strtok_r(NULL, BLANKS, rest), &details->slots, error) < 0)
        return -1;
    *rest += strspn(*rest, BLANKS);
    if (memchr(*rest, '@', strcspn(*rest, BLANKS "="))) {
        strtok_r(NULL, BLANKS, rest);
        strtok_r(NULL, BLANKS, rest);
    }
    return 0;
}

/* People type "a: 4". */
static void tidy(char *line)
{
    char *colon = strchr(line, ':');
    if (!colon || strchr(colon + 1, ':'))
        return;

    const char *after = colon + 1 + strspn(colon + 1, BLANKS);
    while (colon > line && strchr(BLANKS, colon[-1]))
        colon--;
    *colon = ':';
    memmove(colon + 1, after, strlen(after) + 1);
}

static int parse_line(void *list, char *line, struct error *error)
{
    struct host_details details = {0};
    int max_slots = 0;
    char *rest;

    tidy(line);

    char *entry = strtok_r(line, BLANKS, &rest);
    if (isdigit((unsigned char)rest[strspn(rest, BLANKS)]) &&
        parse_columns(&rest, &details, error) < 0)
        return -1;
    if (parse_details(&rest, &details, &max_slots, error) < 0)
        return -1;
    if (!details.slots && !strchr(entry, ':'))
        details.slots = max_slots; /* as in Open MPI */
    return hosts_parse_entry(list, entry, details, error);
}

int hostfile_parse(struct host_list *list, const char *path, char *text, struct error *error)
{
    if (line_file_parse(path, text, parse_line, list, error) < 0)
        return -1;
    return list->count ? 0 : error_set(error, "the hostfile %.512s names no host", path);
}

int hostfile_read(struct host_list *list, const char *path, struct error *error)
{
    char *text = line_file_read("hostfile", path, error);
    int result = text ? hostfile_parse(list, path, text, error) : -1;

    free(text);
    return result;
}
