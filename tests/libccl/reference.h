/* The promised arithmetic, one element at a time and sharing no code with the kernels. */
#ifndef TESTS_LIBCCL_REFERENCE_H
#define TESTS_LIBCCL_REFERENCE_H

#include "reduce/element.h"

/* Small numbers, any bits, and the special values, mixed. */
void reference_fill(char *buffer, size_t count, onecclDataType_t type, uint64_t seed);

enum {
    REFERENCE_MAX_HOSTS = 32
};

/* `hosts` has the host of each source, or is NULL. */
void reference_reduce(char *result, const char *const *sources, int source_count, size_t count,
                      onecclDataType_t type, enum reduce_op op, const uint64_t *factors,
                      const int *hosts);

/* The bits of an element nearest to `value`. */
uint64_t reference_encode(double value, onecclDataType_t type);

enum {
    TYPE_COUNT = onecclBfloat16 + 3
};

/* Numbers the types without the gap before the 16-bit integers. */
static inline onecclDataType_t reference_type(uint64_t index)
{
    index %= TYPE_COUNT;
    return index <= onecclBfloat16 ? index : index - onecclBfloat16 - 1 + cclInt16;
}

#endif
