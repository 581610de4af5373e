/* AVX-512 with VNNI. vpdpbusd takes one side unsigned, so rows carry an offset of 128. */
#include "kernels/avx512_common.h"

KERNEL_BODY void multiply_tile(const uint8_t *rows, const int8_t *line, size_t dim,
                               ints dots[TILE_ROWS][PANEL_REGISTERS]) {
    __m512i queries[PANEL_REGISTERS];
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++)
        for (size_t p = 0; p < PANEL_REGISTERS; p++)
            dots[r][p] = (ints)_mm512_loadu_si512(line + 64 * p);
    const uint8_t *group = rows, *end = group + dim;
    do {
        line += sizeof queries;
        for (size_t p = 0; p < PANEL_REGISTERS; p++)
            queries[p] = _mm512_loadu_si512(line + 64 * p);
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const __m512i x = _mm512_set1_epi32((int)load_uint(group + r * dim, 4));
            for (size_t p = 0; p < PANEL_REGISTERS; p++)
                dots[r][p] = (ints)_mm512_dpbusd_epi32((__m512i)dots[r][p], x, queries[p]);
        }
        group += 4;
    } while (group < end);
}

#include "kernels/tile_loops.h"

KERNEL_BODY ints add_products(ints sums, const int8_t *query, const uint8_t *row) {
    return (ints)_mm512_dpbusd_epi32((__m512i)sums, _mm512_loadu_si512(row),
                                     _mm512_loadu_si512(query));
}

KERNEL_BODY int32_t byte_dot(const int8_t *query, const uint8_t *row, size_t dim) {
    ints even = {0}, odd = {0};
    size_t i = 0;
    for (; i + 128 <= dim; i += 128) {
        even = add_products(even, query + i, row + i);
        odd = add_products(odd, query + i + 64, row + i + 64);
    }
    if (i + 64 <= dim) {
        even = add_products(even, query + i, row + i);
        i += 64;
    }
    const __m512i dots = (__m512i)(even + odd);
    const __m256i half =
        _mm256_add_epi32(_mm512_castsi512_si256(dots), _mm512_extracti64x4_epi64(dots, 1));
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(half), _mm256_extracti128_si256(half, 1));
    for (; i < dim; i += 16)
        sum = _mm_dpbusd_epi32(sum, _mm_loadu_si128((const void *)(row + i)),
                               _mm_loadu_si128((const void *)(query + i)));
    sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
    return _mm_cvtsi128_si32(sum) + _mm_extract_epi32(sum, 1);
}

const kernels kernels_avx512 = {
    .isa = "avx512",
    .index = &index_kernels_avx512,
    .shape = {.panel_width = 64, .code_peak = 127, .row_offset = 128},
    .finest_step = step_from_peak,
    COMMON_KERNELS,
};
