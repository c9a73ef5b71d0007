/* The kernels in plain C, which the compiler turns into SSE2 or NEON. */
#define WORD_BYTES 16
#define KERNEL_SET KERNELS_PORTABLE
#define KERNEL_SET_NAME "portable"
#define FLOAT16_ALTERNATES true

#include "reduce/vector.h"

INLINE word load_partial(const char *from, size_t bytes)
{
    return load_padded(from, bytes);
}

INLINE bool is_any_set(word mask)
{
    return ((vu64)mask)[0] | ((vu64)mask)[1];
}

INLINE void stream_word(char *to, word value)
{
    store_word(to, value);
}

/* Moves exponent and fraction into place; the multiplication then corrects the bias, exactly,
 * and normalises what was subnormal. */
INLINE word float16_to_float32(word half)
{
    word magnitude = half & 0x7fff;
    word scaled = (word)((vf32)(magnitude << 13) * 0x1p112F);
    word not_finite = (word)((vi32)magnitude >= 0x7c00);

    return scaled | (not_finite & 0x7f800000) | (half & 0x8000) << 16;
}

/* A subnormal result is rounded by the adder: next to 0.5, a float32's last place is 2^-24, the
 * same as a subnormal float16's. A normal one is rounded in integers, and its bias corrected. */
INLINE word float32_to_float16(word value)
{
    word magnitude = value & 0x7fffffff;
    word subnormal = (word)((vf32)magnitude + 0.5F) - 0x3f000000;
    word normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    word not_finite = ((word)((vi32)magnitude > 0x7f800000) & 0x200) | 0x7c00;
    word finite = choose((word)((vi32)magnitude < 0x38800000), subnormal, normal);

    return choose((word)((vi32)magnitude < 0x47800000), finite, not_finite) |
           (value >> 16 & 0x8000);
}

INLINE struct wide widen_float16(word halves)
{
    return (struct wide){{float16_to_float32(halves), float16_to_float32(halves >> 16)}};
}

INLINE struct wide load_float16(const char *from)
{
    return widen_float16(load_word(from));
}

INLINE word narrow_float16(struct wide floats)
{
    return float32_to_float16(floats.part[0]) | float32_to_float16(floats.part[1]) << 16;
}

#include "reduce/kernels_template.h"
