#include "bench/sizes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/array.h"

static const size_t MAX_BYTES = (size_t)1 << 40;

/* Reads the size at *cursor, which ends at one of `ends` or with the text, and moves past it. */
static int read_size(const char **cursor, const char *ends, size_t *bytes, struct error *error)
{
    static const char UNITS[] = "KMGT";
    const char *text = *cursor;
    size_t length = strcspn(text, ends);
    int shown = (int)MIN(length, 64);
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - UNITS + 1) : 0;

    if (unit)
        end += strncasecmp(end + 1, "iB", 2) == 0 ? 2 : 1;
    if (toupper((unsigned char)*end) == 'B')
        end++;
    if (!isdigit((unsigned char)*text) || end != text + length)
        return error_set(error, "'%.*s' is not a size such as 8, 16K or 64M", shown, text);
    if (number > MAX_BYTES >> shift)
        return error_set(error, "'%.*s' is over the limit of 1T", shown, text);
    *bytes = (size_t)number << shift;
    *cursor = end;
    return 0;
}

static int add_range(size_t first, size_t last, size_t factor, struct sizes *sizes,
                     struct error *error)
{
    if (first > last)
        return error_set(error, "the range from %zu to %zu bytes runs backwards", first, last);
    for (size_t bytes = first; bytes <= last; bytes = MAX(bytes * factor, 1)) {
        if (sizes->count == MAX_SIZES)
            return error_set(error, "there are more sizes than the limit of %d", MAX_SIZES);
        sizes->bytes[sizes->count++] = bytes;
    }
    return 0;
}

int sizes_parse(const char *text, size_t factor, struct sizes *sizes, struct error *error)
{
    sizes->count = 0;
    do {
        size_t first;

        if (read_size(&text, ",:", &first, error) < 0)
            return -1;

        size_t last = first;
        if (*text == ':') {
            text++;
            if (read_size(&text, ",", &last, error) < 0)
                return -1;
        }
        if (add_range(first, last, factor, sizes, error) < 0)
            return -1;
    } while (*text++ == ',');
    return 0;
}

size_t sizes_largest(const struct sizes *sizes)
{
    size_t largest = 0;

    for (int i = 0; i < sizes->count; i++)
        largest = MAX(largest, sizes->bytes[i]);
    return largest;
}
