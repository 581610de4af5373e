/* What the AVX-512 kernels with and without VNNI share. */
#pragma once

#include "kernels/table.h"

/* The checker also builds these files over emulated intrinsics, for CPUs without AVX-512. */
#ifndef EMULATED_AVX512
#include <immintrin.h>
#endif

#define PANEL_REGISTERS 4

typedef __m512d doubles;
/* Sums kept as __m512i are copied between registers at every step by GCC. */
typedef int32_t ints __attribute__((vector_size(64)));

KERNEL_BODY doubles broadcast(double value) {
    return _mm512_set1_pd(value);
}

KERNEL_BODY doubles load_widened(annvil_dtype dtype, const uint8_t *at) {
    const void *bytes = at;
    switch (dtype) {
    case ANNVIL_F64:
        return _mm512_loadu_pd(bytes);
    case ANNVIL_F32:
        return _mm512_cvtps_pd(_mm256_castsi256_ps(_mm256_loadu_si256(bytes)));
    case ANNVIL_F16:
        return _mm512_cvtps_pd(_mm256_cvtph_ps(_mm_loadu_si128(bytes)));
    case ANNVIL_BF16:
        return _mm512_cvtps_pd(_mm256_castsi256_ps(
            _mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(bytes)), 16)));
    case ANNVIL_I8:
        return _mm512_cvtepi32_pd(
            _mm256_cvtepi8_epi32(_mm_cvtsi64_si128((int64_t)load_uint(at, 8))));
    default:
        return _mm512_cvtepi32_pd(
            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)load_uint(at, 8))));
    }
}

KERNEL_BODY doubles fused_doubles(doubles a, doubles b, doubles sum) {
    return _mm512_fmadd_pd(a, b, sum);
}

KERNEL_BODY doubles max_abs(doubles size, doubles value) {
    return _mm512_max_pd(size, _mm512_abs_pd(value));
}

/* The low bytes of sixteen doubles. */
KERNEL_BODY void store_codes(const doubles shifted[2], uint8_t *codes) {
    const __m128i low = _mm512_cvtepi64_epi8(_mm512_castpd_si512(shifted[0]));
    const __m128i high = _mm512_cvtepi64_epi8(_mm512_castpd_si512(shifted[1]));
    _mm_storeu_si128((void *)codes, _mm_unpacklo_epi64(low, high));
}

typedef __m512 floats;

KERNEL_BODY floats multiply_add(floats a, floats b, floats sum) {
    return _mm512_fmadd_ps(a, b, sum);
}

KERNEL_BODY four_floats fold_to_four(floats v) {
    const __m256 half = _mm512_castps512_ps256(v) +
                        _mm256_castpd_ps(_mm512_extractf64x4_pd(_mm512_castps_pd(v), 1));
    return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
}

KERNEL_BODY floats to_floats(ints values) {
    return _mm512_cvtepi32_ps((__m512i)values);
}

KERNEL_BODY uint64_t bits_at_least(floats values, floats limits) {
    return _mm512_cmp_ps_mask(values, limits, _CMP_GE_OQ);
}

#include "kernels/vector_loops.h"
