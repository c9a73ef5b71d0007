#include "bench/pattern.h"

#include <string.h>

#include "base/array.h"

enum {
    MAX_VALUE = 100, /* exact in every type */
    MAX_FACTORS = 8, /* of a product that are not 1: 3^8 fits float16 */
};

struct period {
    unsigned char data[PATTERN_PERIOD * MAX_ELEMENT_BYTES];
    size_t bytes;
    size_t block_bytes;
};

/* Never 0, so a contribution that is lost changes the sum. */
static int64_t input_value(const struct pattern *pattern, int rank, int block, size_t index)
{
    uint64_t hash = (uint64_t)rank << 40 | (uint64_t)block << 16 | index;

    for (int round = 0; round < 2; round++) {
        hash = (hash + pattern->seed) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }
    int64_t sign = hash & 1 ? -1 : 1;
    int64_t random = (int64_t)(hash >> 1);

    if (pattern->op != onecclProd)
        return sign * (1 + random % MAX_VALUE);
    if (((size_t)rank + index) % (size_t)pattern->ranks >= MAX_FACTORS)
        return 1;
    return sign * (2 + random % 2);
}

static void store_source(const struct pattern *pattern, struct source source, size_t index,
                         void *element)
{
    int first = source.rank == ALL_RANKS ? 0 : source.rank;
    int ranks = source.rank == ALL_RANKS ? pattern->ranks : 1;
    int64_t value = input_value(pattern, first, source.block, index);

    for (int rank = first + 1; rank < first + ranks; rank++)
        value = element_combine(pattern->type, pattern->op, value,
                                input_value(pattern, rank, source.block, index));
    element_store(pattern->type, value, pattern->op == onecclAvg ? ranks : 1, element);
}

static void make_period(const struct pattern *pattern, struct source source, struct period *period)
{
    size_t width = type_bytes(pattern->type);
    size_t count = MIN(pattern->count, PATTERN_PERIOD);

    for (size_t i = 0; i < count; i++)
        store_source(pattern, source, i, period->data + i * width);
    period->bytes = count * width;
    period->block_bytes = pattern->count * width;
}

static void repeat_period(const struct period *period, unsigned char *block)
{
    for (size_t done = 0; done < period->block_bytes; done += period->bytes)
        memcpy(block + done, period->data, MIN(period->bytes, period->block_bytes - done));
}

void pattern_write(const struct pattern *pattern, struct source source, void *block)
{
    struct period period;

    make_period(pattern, source, &period);
    repeat_period(&period, block);
}

void pattern_poison(const struct pattern *pattern, struct source source, void *block)
{
    struct period period;

    make_period(pattern, source, &period);
    for (size_t i = 0; i < period.bytes; i++)
        period.data[i] ^= 0xff;
    repeat_period(&period, block);
}

size_t pattern_count_wrong(const struct pattern *pattern, struct source source, const void *block)
{
    size_t width = type_bytes(pattern->type);
    size_t wrong = 0;
    struct period period;

    make_period(pattern, source, &period);
    for (size_t done = 0; done < period.block_bytes; done += period.bytes) {
        const unsigned char *piece = (const unsigned char *)block + done;
        size_t bytes = MIN(period.bytes, period.block_bytes - done);

        if (memcmp(piece, period.data, bytes) == 0)
            continue;
        for (size_t offset = 0; offset < bytes; offset += width)
            wrong += memcmp(piece + offset, period.data + offset, width) != 0;
    }
    return wrong;
}
