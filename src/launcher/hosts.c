#include "launcher/hosts.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/array.h"
#include "base/limits.h"
#include "base/number.h"

enum {
    HOSTFILE_LIMIT_MIB = 16
};

static const char BLANKS[] = " \t";
static const char NAME_LETTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789._-@";

static int parse_slots(const char *text, int *slots, struct error *error)
{
    long number;

    if (number_parse(text, 1, LIMIT_LOCAL_RANKS, &number, error) < 0)
        return error_prefix(error, "slots");
    *slots = (int)number;
    return 0;
}

/* Takes "HOST" or "HOST:N". */
static int add_entry(char *word, struct host_list *list, struct error *error)
{
    const char *name = strsep(&word, ":");
    int slots = 0;

    if (!*name || *name == '-' || name[strspn(name, NAME_LETTERS)])
        return error_set(error, "'%.64s' is not a host name", name);
    if (word && parse_slots(word, &slots, error) < 0)
        return -1;
    if (list->count == LIMIT_RANKS)
        return error_set(error, "there are more entries than the limit of %d ranks", LIMIT_RANKS);
    if (list->count == list->capacity) {
        size_t capacity = MAX(2 * list->capacity, 8);
        struct named_host *entries = reallocarray(list->entries, capacity, sizeof *entries);

        if (!entries)
            return error_no_memory(error);
        list->entries = entries;
        list->capacity = capacity;
    }
    list->entries[list->count] = (struct named_host){strdup(name), slots};
    return list->entries[list->count++].name ? 0 : error_no_memory(error);
}

int hosts_parse_list(const char *text, struct host_list *list, struct error *error)
{
    char *copy = strdup(text);
    int result = copy ? 0 : error_no_memory(error);

    for (char *rest = copy; result == 0 && rest;) {
        char *word = strsep(&rest, ",");

        result = add_entry(word + strspn(word, BLANKS), list, error);
    }
    free(copy);
    return result;
}

/* Open MPI's max_slots limits oversubscription, which here is never an error. */
static int parse_line(char *line, struct host_list *list, struct error *error)
{
    char *rest;
    char *word = strtok_r(strsep(&line, "#"), BLANKS, &rest);

    if (!word)
        return 0;
    if (add_entry(word, list, error) < 0)
        return -1;
    while ((word = strtok_r(NULL, " \t=", &rest))) {
        const char *value = strtok_r(NULL, " \t=", &rest);
        bool is_limit = strcasecmp(word, "max_slots") == 0 || strcasecmp(word, "max-slots") == 0;
        int limit;

        if (!value || (!is_limit && strcasecmp(word, "slots") != 0))
            return error_set(error, "write one host to a line, as HOST, HOST:N or HOST slots=N");
        if (parse_slots(value, is_limit ? &limit : &list->entries[list->count - 1].slots, error) <
            0)
            return -1;
    }
    return 0;
}

static int parse_file(const char *path, char *text, struct host_list *list, struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";

    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (int number = 1; *text; number++) {
        char *line = text;
        size_t length = strcspn(line, "\r\n");
        char shown[81];

        text += length + (line[length] != '\0') + (strncmp(line + length, "\r\n", 2) == 0);
        line[length] = '\0';
        snprintf(shown, sizeof shown, "%s", line);
        if (parse_line(line, list, error) < 0)
            return error_prefix(error, "%.512s:%d: '%s'", path, number, shown);
    }
    return list->count ? 0 : error_set(error, "the hostfile %.512s names no host", path);
}

int hosts_read_file(const char *path, struct host_list *list, struct error *error)
{
    size_t room = ((size_t)HOSTFILE_LIMIT_MIB << 20) + 1;
    char *text = calloc(room + 1, 1);
    FILE *file = text ? fopen(path, "re") : NULL;
    size_t length = file ? fread(text, 1, room, file) : 0;
    int result;

    if (!file || ferror(file))
        result = error_errno(error, "cannot read the hostfile %.512s", path);
    else if (length == room)
        result = error_set(error, "the hostfile %.512s is larger than the limit of %d MiB", path,
                           HOSTFILE_LIMIT_MIB);
    else if (strlen(text) < length)
        result = error_set(error, "the hostfile %.512s is not plain text; save it as UTF-8", path);
    else
        result = parse_file(path, text, list, error);
    if (file)
        fclose(file);
    free(text);
    return result;
}

void hosts_free(struct host_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->entries[i].name);
    free(list->entries);
    *list = (struct host_list){0};
}

/* One of the two names may lack the domain. */
static bool is_this_machine(const char *name, const char *own)
{
    size_t length = strcspn(name, ".");

    if (strcasecmp(name, "localhost") == 0 || strcmp(name, "127.0.0.1") == 0 ||
        strcasecmp(name, own) == 0)
        return true;
    return length == strcspn(own, ".") && (!name[length] || !own[length]) &&
           strncasecmp(name, own, length) == 0;
}

int hosts_local_slots(const struct host_list *list, struct error *error)
{
    char own[HOST_NAME_MAX + 1] = "";
    int slots = 0;

    gethostname(own, sizeof own);
    for (size_t i = 0; i < list->count; i++) {
        const struct named_host *entry = &list->entries[i];
        const char *at = strrchr(entry->name, '@');

        if (!is_this_machine(at ? at + 1 : entry->name, own))
            return error_set(error, "%.256s is not this machine (%s), and a job runs on one host",
                             entry->name, own);
        slots += MAX(entry->slots, list->count > 1);
        if (slots > LIMIT_LOCAL_RANKS)
            return error_set(error, "%s has more slots than the limit of %d ranks on one host", own,
                             LIMIT_LOCAL_RANKS);
    }
    return slots;
}
