/* The kernels for AVX-512 F, BW and DQ. */
#define WORD_BYTES 64
#define KERNEL_SET KERNELS_AVX512
#define KERNEL_SET_NAME "avx512"
#define FLOAT16_ALTERNATES false

#include <immintrin.h>

#include "reduce/vector.h"

INLINE word load_partial(const char *from, size_t bytes)
{
    return (word)_mm512_maskz_loadu_epi8((UINT64_C(1) << bytes) - 1, from);
}

INLINE bool is_any_set(word mask)
{
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
}

INLINE void stream_word(char *to, word value)
{
    _mm512_stream_si512((void *)to, (__m512i)value);
}

INLINE struct wide widen_float16(word halves)
{
    return (struct wide){{(word)_mm512_cvtph_ps(_mm512_castsi512_si256((__m512i)halves)),
                          (word)_mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)halves, 1))}};
}

INLINE struct wide load_float16(const char *from)
{
    return (struct wide){{(word)_mm512_cvtph_ps(_mm256_loadu_si256((const void *)from)),
                          (word)_mm512_cvtph_ps(_mm256_loadu_si256((const void *)(from + 32)))}};
}

INLINE word narrow_float16(struct wide floats)
{
    __m256i low = _mm512_cvtps_ph((__m512)floats.part[0], _MM_FROUND_TO_NEAREST_INT);
    __m256i high = _mm512_cvtps_ph((__m512)floats.part[1], _MM_FROUND_TO_NEAREST_INT);

    return (word)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
}

#include "reduce/kernels_template.h"
