/* What the index kernels for AVX2 and AVX-512 share. Floats are 256 bits wide in both. */
#pragma once

#include "kernels/index_kernels.h"

/* The checker also builds the AVX-512 file over emulated intrinsics. */
#ifndef EMULATED_AVX512
#include <immintrin.h>
#endif

#define FLOAT_WIDTH 8
typedef float floats __attribute__((vector_size(32)));
/* Sums kept as __m256i are copied between registers at every step by GCC. */
typedef int32_t ints __attribute__((vector_size(32)));
typedef uint16_t words __attribute__((vector_size(32)));

KERNEL_BODY __m256i load_unit(const void *bytes) {
    return _mm256_loadu_si256(bytes);
}

KERNEL_BODY ints widen_bytes(const uint8_t *bytes) {
    return (ints)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)bytes));
}

KERNEL_BODY floats fused_multiply_add(floats a, floats b, floats sum) {
    return _mm256_fmadd_ps(a, b, sum);
}

KERNEL_BODY ints min_ints(ints a, ints b) {
    return (ints)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

KERNEL_BODY int32_t min_lane(ints values) {
    __m128i minimum = _mm_min_epi32(_mm256_castsi256_si128((__m256i)values),
                                    _mm256_extracti128_si256((__m256i)values, 1));
    minimum = _mm_min_epi32(minimum, _mm_shuffle_epi32(minimum, 0x4e));
    return _mm_cvtsi128_si32(_mm_min_epi32(minimum, _mm_shuffle_epi32(minimum, 0xb1)));
}

KERNEL_BODY int32_t add_lanes(__m256i values) {
    __m128i sum =
        _mm_add_epi32(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xb1)));
}

KERNEL_BODY uint32_t bits_at_most(floats values, float limit) {
    return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(values, _mm256_set1_ps(limit), _CMP_LE_OQ));
}

KERNEL_BODY void add_words(words sums, ints *totals) {
    totals[0] += (ints)_mm256_cvtepu16_epi32(_mm256_castsi256_si128((__m256i)sums));
    totals[1] += (ints)_mm256_cvtepu16_epi32(_mm256_extracti128_si256((__m256i)sums, 1));
}
