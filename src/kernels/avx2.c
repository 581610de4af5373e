/* AVX2 with FMA and F16C. */
#include "kernels/table.h"

#include <immintrin.h>

#define PANEL_REGISTERS 2

typedef __m256d doubles;
/* Sums kept as __m256i are copied between registers at every step by GCC. */
typedef uint16_t words __attribute__((vector_size(32)));
typedef int32_t ints __attribute__((vector_size(32)));

KERNEL_BODY doubles broadcast(double value) {
    return _mm256_set1_pd(value);
}

KERNEL_BODY doubles load_widened(annvil_dtype dtype, const uint8_t *at) {
    switch (dtype) {
    case ANNVIL_F64:
        return _mm256_castsi256_pd(_mm256_loadu_si256((const __m256i_u *)at));
    case ANNVIL_F32:
        return _mm256_cvtps_pd(_mm_castsi128_ps(_mm_loadu_si128((const __m128i_u *)at)));
    case ANNVIL_F16:
        return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_cvtsi64_si128((int64_t)load_uint(at, 8))));
    case ANNVIL_BF16:
        return _mm256_cvtps_pd(_mm_castsi128_ps(
            _mm_unpacklo_epi16(_mm_setzero_si128(), _mm_cvtsi64_si128((int64_t)load_uint(at, 8)))));
    case ANNVIL_I8:
        return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(_mm_cvtsi32_si128((int)load_uint(at, 4))));
    default:
        return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128((int)load_uint(at, 4))));
    }
}

KERNEL_BODY doubles fused_doubles(doubles a, doubles b, doubles sum) {
    return _mm256_fmadd_pd(a, b, sum);
}

KERNEL_BODY doubles max_abs(doubles size, doubles value) {
    return _mm256_max_pd(size, _mm256_andnot_pd(broadcast(-0.0), value));
}

/* The low bytes of sixteen doubles. */
KERNEL_BODY void store_codes(const doubles shifted[4], uint8_t *codes) {
    /* Byte j of each 64-bit lane comes from register j; one shuffle then puts them in order. */
    __m256i bytes = _mm256_setzero_si256();
    for (int r = 0; r < 4; r++) {
        const __m256i low =
            _mm256_and_si256(_mm256_castpd_si256(shifted[r]), _mm256_set1_epi64x(255));
        bytes = _mm256_or_si256(bytes, _mm256_slli_epi64(low, 8 * r));
    }
    const __m128i lanes = _mm256_castsi256_si128(
        _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
    const __m128i order = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    _mm_storeu_si128((__m128i_u *)codes, _mm_shuffle_epi8(lanes, order));
}

typedef __m256 floats;

KERNEL_BODY floats multiply_add(floats a, floats b, floats sum) {
    return _mm256_fmadd_ps(a, b, sum);
}

KERNEL_BODY four_floats fold_to_four(floats v) {
    return _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
}

KERNEL_BODY floats to_floats(ints values) {
    return _mm256_cvtepi32_ps((__m256i)values);
}

KERNEL_BODY uint64_t bits_at_least(floats values, floats limits) {
    return (uint64_t)_mm256_movemask_ps(_mm256_cmp_ps(values, limits, _CMP_GE_OQ));
}

KERNEL_BODY words multiply_pairs(ints row, words queries) {
    return (words)_mm256_maddubs_epi16((__m256i)row, (__m256i)queries);
}

KERNEL_BODY ints add_pairs(words sums) {
    return (ints)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}

#include "kernels/vector_loops.h"
#include "kernels/word_tile.h"

#include "kernels/tile_loops.h"

const kernels kernels_avx2 = {
    .isa = "avx2",
    .index = &index_kernels_avx2,
    .shape = WORD_TILE_SHAPE,
    .finest_step = common_step,
    COMMON_KERNELS,
};
