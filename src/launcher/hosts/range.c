#include "launcher/hosts/range.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/limits.h"

enum {
    MAX_DIGITS = 18, /* so that a number fits a long long */
    MAX_BRACKETS = 8,
};

/* "008-011", or a lone number. */
struct run {
    long long next, last;
    int width;       /* of the first number as written */
    const char *end; /* the comma or bracket after it */
};

/* One pair of brackets, and its current number. */
struct bracket {
    const char *open, *close;
    struct run run;
};

struct pattern {
    const char *word;
    struct bracket brackets[MAX_BRACKETS];
    int bracket_count;
};

/* Returns the number of digits, or 0 if there is no number. */
static int read_number(const char *text, long long *number)
{
    size_t digits = strspn(text, "0123456789");

    if (digits == 0 || digits > MAX_DIGITS)
        return 0;
    *number = strtoll(text, NULL, 10);
    return (int)digits;
}

static bool read_run(const char *text, struct run *run)
{
    *run = (struct run){0};
    run->width = read_number(text, &run->next);
    run->last = run->next;
    run->end = text + run->width;
    if (*run->end == '-') {
        int digits = read_number(run->end + 1, &run->last);

        run->end += digits ? digits + 1 : 0;
    }
    return run->width && (*run->end == ',' || *run->end == ']') && run->next <= run->last;
}

/* Returns how many numbers the bracket holds, or one more than the limit; 0 if it is malformed. */
static long long read_bracket(const char *open, struct bracket *bracket)
{
    struct run run = {.end = open};
    long long count = 0;

    do {
        if (!read_run(run.end + 1, &run))
            return 0;
        count = MIN(count + run.last - run.next + 1, LIMIT_HOSTS + 1);
    } while (*run.end == ',');
    *bracket = (struct bracket){.open = open, .close = run.end};
    read_run(open + 1, &bracket->run);
    return count;
}

static int read_pattern(const char *word, struct pattern *pattern, struct error *error)
{
    long long count = 1;

    *pattern = (struct pattern){.word = word};
    for (const char *open = word; (open = strchr(open, '[')); open++) {
        if (pattern->bracket_count == MAX_BRACKETS)
            return error_set(error, "'%.64s' has more than the limit of %d ranges", word,
                             MAX_BRACKETS);
        count *= read_bracket(open, &pattern->brackets[pattern->bracket_count++]);
        if (count == 0)
            return error_set(error, "'%.64s' has a malformed range; write it as n[01-04,07]", word);
        if (count > LIMIT_HOSTS)
            return error_set(error, "'%.64s' names more than the limit of %d hosts", word,
                             LIMIT_HOSTS);
    }
    return 0;
}

/* Returns false if the name is too long. */
static bool spell(const struct pattern *pattern, char name[HOST_NAME_LIMIT + 1])
{
    const char *plain = pattern->word;
    size_t capacity = HOST_NAME_LIMIT + 1;

    for (int i = 0; i < pattern->bracket_count; i++) {
        const struct bracket *bracket = &pattern->brackets[i];
        size_t length = (size_t)snprintf(name, capacity, "%.*s%0*lld", (int)(bracket->open - plain),
                                         plain, bracket->run.width, bracket->run.next);

        if (length >= capacity)
            return false;
        name += length;
        capacity -= length;
        plain = bracket->close + 1;
    }
    return (size_t)snprintf(name, capacity, "%s", plain) < capacity;
}

/* Returns false when it has wrapped around to its first number. */
static bool turn(struct bracket *bracket)
{
    if (bracket->run.next++ < bracket->run.last)
        return true;

    bool has_more = bracket->run.end != bracket->close;
    read_run((has_more ? bracket->run.end : bracket->open) + 1, &bracket->run);
    return has_more;
}

/* Slurm advances the last bracket fastest, and then the others from the first on. */
static bool advance(struct pattern *pattern)
{
    int count = pattern->bracket_count;

    for (int i = 0; i < count; i++)
        if (turn(&pattern->brackets[(i + count - 1) % count]))
            return true;
    return false;
}

int host_range_expand(const char *word, host_range_visitor *visit, void *context,
                      struct error *error)
{
    struct pattern pattern;
    char name[HOST_NAME_LIMIT + 1];

    if (read_pattern(word, &pattern, error) < 0)
        return -1;
    do {
        if (!spell(&pattern, name))
            return error_set(error, "'%.64s...' is longer than the limit of %d bytes for a name",
                             word, HOST_NAME_LIMIT);
        if (visit(context, name, error) < 0)
            return -1;
    } while (advance(&pattern));
    return 0;
}
