/* The tile for x86 without VNNI. It multiplies with vpmaddubsw and adds in 16 bits, twice as fast
 * as widening every product. Two limits on the codes keep that exact (docs/oracle.md):
 *  - codes lie in [-90, 90], so a pair of products, at most 2 x 180 x 90, cannot saturate;
 *  - within a span, the codes that meet in one 16-bit lane have a norm of at most 181, so by
 *    Cauchy-Schwarz the lane's final sum fits. Wrapping on the way there does no harm.
 *
 * The including file defines `ints` and `words`, its registers, PANEL_REGISTERS, and:
 * multiply_pairs and add_pairs. */
#pragma once

#include "kernels/table.h"

#define WORD_TILE_SHAPE                                               \
    {.panel_width = PANEL_REGISTERS * sizeof(ints) / sizeof(int32_t), \
     .span = WORD_SPAN,                                               \
     .code_peak = WORD_CODE_PEAK,                                     \
     .row_offset = WORD_CODE_PEAK}

KERNEL_BODY words load_words(const int8_t *line, size_t p) {
    words loaded;
    memcpy(&loaded, line + p * sizeof loaded, sizeof loaded);
    return loaded;
}

/* Returns the panel's next span. */
KERNEL_BODY const int8_t *multiply_span(const uint8_t *rows, const int8_t *line, size_t dim,
                                        size_t first, ints dots[TILE_ROWS][PANEL_REGISTERS]) {
    words sums[TILE_ROWS][PANEL_REGISTERS], queries[PANEL_REGISTERS];
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++)
        for (size_t p = 0; p < PANEL_REGISTERS; p++)
            sums[r][p] = load_words(line, p);
    const uint8_t *group = rows + first, *end = rows + min_u64(dim, first + WORD_SPAN);
    /* Fetching the next tile's rows meanwhile lets a block outgrow the L2 cache. */
    const uint8_t *next_tile = rows + TILE_ROWS * (dim + first);
    do {
        __builtin_prefetch(next_tile);
        next_tile += (size_t)4 * TILE_ROWS;
        line += sizeof queries;
        for (size_t p = 0; p < PANEL_REGISTERS; p++)
            queries[p] = load_words(line, p);
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const ints x = (ints){0} + (int32_t)load_uint(group + r * dim, 4);
            for (size_t p = 0; p < PANEL_REGISTERS; p++)
                sums[r][p] += multiply_pairs(x, queries[p]);
        }
        group += 4;
    } while (group < end);
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++)
        for (size_t p = 0; p < PANEL_REGISTERS; p++)
            dots[r][p] += add_pairs(sums[r][p]);
    return line + sizeof queries;
}

KERNEL_BODY void multiply_tile(const uint8_t *rows, const int8_t *panel, size_t dim,
                               ints dots[TILE_ROWS][PANEL_REGISTERS]) {
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++)
        for (size_t p = 0; p < PANEL_REGISTERS; p++)
            dots[r][p] = (ints){0};
    for (size_t first = 0; first < dim; first += WORD_SPAN)
        panel = multiply_span(rows, panel, dim, first, dots);
}

KERNEL_BODY int32_t byte_dot(const int8_t *query, const uint8_t *row, size_t dim) {
    __m256i dots = _mm256_setzero_si256();
#pragma GCC unroll 4
    for (size_t i = 0; i < dim; i += 16) {
        const __m256i q = _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i_u *)(query + i)));
        const __m256i x = _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i_u *)(row + i)));
        dots = _mm256_add_epi32(dots, _mm256_madd_epi16(q, x));
    }
    __m128i sum = _mm_add_epi32(_mm256_castsi256_si128(dots), _mm256_extracti128_si256(dots, 1));
    sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
    return _mm_cvtsi128_si32(sum) + _mm_extract_epi32(sum, 1);
}
