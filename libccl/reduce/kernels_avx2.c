/* The kernels for AVX2 with F16C. */
#define WORD_BYTES 32
#define KERNEL_SET KERNELS_AVX2
#define KERNEL_SET_NAME "avx2"
#define FLOAT16_ALTERNATES false

#include <immintrin.h>

#include "reduce/vector.h"

INLINE word load_partial(const char *from, size_t bytes)
{
    vi32 offsets = {0, 4, 8, 12, 16, 20, 24, 28};

    if (bytes % 4)
        return load_padded(from, bytes);
    return (word)_mm256_maskload_epi32((const void *)from, (__m256i)(offsets < (int)bytes));
}

INLINE bool is_any_set(word mask)
{
    return _mm256_movemask_epi8((__m256i)mask);
}

INLINE void stream_word(char *to, word value)
{
    _mm256_stream_si256((void *)to, (__m256i)value);
}

INLINE struct wide widen_float16(word halves)
{
    return (struct wide){{(word)_mm256_cvtph_ps(_mm256_castsi256_si128((__m256i)halves)),
                          (word)_mm256_cvtph_ps(_mm256_extracti128_si256((__m256i)halves, 1))}};
}

INLINE struct wide load_float16(const char *from)
{
    return (struct wide){{(word)_mm256_cvtph_ps(_mm_loadu_si128((const void *)from)),
                          (word)_mm256_cvtph_ps(_mm_loadu_si128((const void *)(from + 16)))}};
}

INLINE word narrow_float16(struct wide floats)
{
    __m128i low = _mm256_cvtps_ph((__m256)floats.part[0], _MM_FROUND_TO_NEAREST_INT);
    __m128i high = _mm256_cvtps_ph((__m256)floats.part[1], _MM_FROUND_TO_NEAREST_INT);

    return (word)_mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
}

#include "reduce/kernels_template.h"
