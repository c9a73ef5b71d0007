#include "launcher/hosts/rankfile.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/limits.h"
#include "base/number.h"
#include "launcher/hosts/line_file.h"

#define BLANKS LINE_FILE_BLANKS

struct entry {
    int rank;
    const char *host, *slot; /* in the file's text */
};

/* People write "0, 1". Blanks that are all that separates two numbers must not join them. */
static int remove_blanks(char *slot, struct error *error)
{
    char *end = slot;

    for (const char *from = slot; *from;) {
        size_t blanks = strspn(from, BLANKS);

        if (blanks && end > slot && isdigit((unsigned char)end[-1]) &&
            isdigit((unsigned char)from[blanks]))
            return error_set(error, "put a comma between cores, as in slot=1,2");
        if (!blanks)
            *end++ = *from;
        from += blanks ?: 1;
    }
    *end = '\0';
    return 0;
}

/* "0:0-1,1:0-1" is meant as two packages, but would be read as PACKAGE:CORES:THREADS. */
static int check_packages(const char *slot, struct error *error)
{
    for (const char *colon = slot; (colon = strchr(colon, ':')); colon++) {
        size_t length = strcspn(colon + 1, ":;");

        if (colon[1 + length] == ':' && memchr(colon + 1, ',', length))
            return error_set(error, "put a semicolon between packages, as in slot=0:0-1;1:0-1");
    }
    return 0;
}

static int parse_line(void *entries, char *line, struct error *error)
{
    char *rest;
    const char *keyword = strtok_r(line, BLANKS, &rest);
    const char *rank = strtok_r(NULL, BLANKS "=", &rest);
    const char *host = strtok_r(NULL, BLANKS "=", &rest);
    const char *key = strtok_r(NULL, BLANKS "=", &rest);
    char *slot = rest + strspn(rest, BLANKS "=");
    long number;

    if (!key || !*slot || strcasecmp(keyword, "rank") != 0 ||
        (strcasecmp(key, "slot") != 0 && strcasecmp(key, "slots") != 0))
        return error_set(error, "write one rank to a line, as in: rank 0=HOST slot=0-3");
    if (number_parse(rank, 0, LIMIT_RANKS - 1, &number, error) < 0)
        return error_prefix(error, "the rank");
    if (remove_blanks(slot, error) < 0 || check_packages(slot, error) < 0)
        return -1;
    if (buffer_append(entries, &(struct entry){(int)number, host, slot}, sizeof(struct entry)) < 0)
        return error_no_memory(error);
    return 0;
}

static int compare_entries(const void *left, const void *right)
{
    return ((const struct entry *)left)->rank - ((const struct entry *)right)->rank;
}

static int take_entries(struct rankfile *rankfile, const char *path, struct entry *entries,
                        int count, struct error *error)
{
    if (count == 0)
        return error_set(error, "the rankfile %.512s has no rank", path);
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);
    for (int rank = 0; rank < count; rank++) {
        if (entries[rank].rank < rank)
            return error_set(error, "the rankfile %.512s has rank %d twice", path, rank - 1);
        if (entries[rank].rank > rank)
            return error_set(error, "the rankfile %.512s has no rank %d", path, rank);
        text_list_append(&rankfile->hosts, entries[rank].host);
        text_list_append(&rankfile->slots, entries[rank].slot);
    }
    return text_list_check(&rankfile->hosts, error) ?: text_list_check(&rankfile->slots, error);
}

int rankfile_parse(struct rankfile *rankfile, const char *path, char *text, struct error *error)
{
    struct buffer entries = {0};
    int result = line_file_parse(path, text, parse_line, &entries, error)
                     ?: take_entries(rankfile, path, (void *)entries.data,
                                     (int)(entries.bytes / sizeof(struct entry)), error);

    buffer_free(&entries);
    return result;
}

int rankfile_read(struct rankfile *rankfile, const char *path, struct error *error)
{
    char *text = line_file_read("rankfile", path, error);
    int result = text ? rankfile_parse(rankfile, path, text, error) : -1;

    free(text);
    return result;
}

int rankfile_add_host(const struct rankfile *rankfile, int rank, const struct host_list *known,
                      struct host_list *order, struct error *error)
{
    char *name = rankfile->hosts.entries[rank];
    long index;

    if (strncasecmp(name, "+n", 2) == 0) {
        if (number_parse(name + 2, 0, known->count - 1, &index, error) < 0)
            return error_prefix(error, "+n counts the job's hosts");
        return hosts_add(order, known->hosts[index].name,
                         (struct host_details){known->hosts[index].user, 1}, error);
    }

    int before = order->slot_count;
    if (hosts_parse_entry(order, name, (struct host_details){.slots = 1}, error) < 0)
        return error_escape(error);
    return order->slot_count == before + 1 ? 0
                                           : error_set(error, "a rank has one host, not a range");
}

void rankfile_free(struct rankfile *rankfile)
{
    text_list_free(&rankfile->hosts);
    text_list_free(&rankfile->slots);
}
