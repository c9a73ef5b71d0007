#include "bench/element.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#include "base/array.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an element is a word's first bytes");

static const struct {
    const char *name;
    size_t bytes;
    bool is_unsigned;
} TYPES[TYPE_COUNT] = {
    [onecclInt8] = {"int8", 1, false},       [onecclUint8] = {"uint8", 1, true},
    [onecclInt32] = {"int32", 4, false},     [onecclUint32] = {"uint32", 4, true},
    [onecclInt64] = {"int64", 8, false},     [onecclUint64] = {"uint64", 8, true},
    [onecclFloat16] = {"float16", 2, false}, [onecclFloat32] = {"float32", 4, false},
    [onecclFloat64] = {"float64", 8, false}, [onecclBfloat16] = {"bfloat16", 2, false},
};

static const char *const OP_NAMES[OP_COUNT] = {
    [onecclSum] = "sum", [onecclProd] = "prod", [onecclMax] = "max",
    [onecclMin] = "min", [onecclAvg] = "avg",
};

const char *type_name(onecclDataType_t type)
{
    return TYPES[type].name;
}

size_t type_bytes(onecclDataType_t type)
{
    return TYPES[type].bytes;
}

const char *op_name(onecclRedOp_t op)
{
    return OP_NAMES[op];
}

int64_t element_combine(onecclDataType_t type, onecclRedOp_t op, int64_t left, int64_t right)
{
    bool less = TYPES[type].is_unsigned ? (uint64_t)left < (uint64_t)right : left < right;

    switch (op) {
    case onecclProd:
        return left * right;
    case onecclMax:
        return less ? right : left;
    case onecclMin:
        return less ? left : right;
    default:
        return left + right;
    }
}

static uint64_t integer_bits(onecclDataType_t type, int64_t value, int divisor)
{
    size_t unused_bits = 64 - 8 * TYPES[type].bytes;
    uint64_t at_top = (uint64_t)value << unused_bits;

    if (TYPES[type].is_unsigned)
        return (at_top >> unused_bits) / (uint64_t)divisor;
    return (uint64_t)(((int64_t)at_top >> unused_bits) / divisor);
}

/* A finite number in a 16-bit format with a sign, an exponent and `fraction_bits`. */
static uint64_t short_float_bits(float value, int fraction_bits)
{
    int infinity = 0x7fff >> fraction_bits << fraction_bits;
    int min_exponent = 2 - (1 << (14 - fraction_bits));

    if (value == 0)
        return 0;

    int exponent = MAX(ilogbf(value), min_exponent);
    /* The leading one of the significand carries into the exponent's field. */
    int significand = (int)rintf(ldexpf(fabsf(value), fraction_bits - exponent));
    int magnitude = ((exponent - min_exponent) << fraction_bits) + significand;
    return (value < 0 ? 0x8000U : 0) | (unsigned)MIN(magnitude, infinity);
}

void element_store(onecclDataType_t type, int64_t value, int divisor, void *element)
{
    union {
        uint64_t bits;
        float float32;
        double float64;
    } as;

    if (type == onecclFloat64)
        as.float64 = (double)value / divisor;
    else if (type == onecclFloat32)
        as.float32 = (float)value / (float)divisor;
    else if (type == onecclFloat16 || type == onecclBfloat16)
        as.bits = short_float_bits((float)value / (float)divisor, type == onecclFloat16 ? 10 : 7);
    else
        as.bits = integer_bits(type, value, divisor);
    memcpy(element, &as, TYPES[type].bytes);
}
