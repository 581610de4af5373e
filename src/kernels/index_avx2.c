/* The index kernels for AVX2. */
#include "kernels/index_x86.h"

typedef uint32_t counts __attribute__((vector_size(32)));

KERNEL_BODY ints widen_pairs(__m256i products) {
    return (ints)_mm256_madd_epi16(products, _mm256_set1_epi16(1));
}

/* vpmaddubsw takes one side unsigned, so the row's sign moves to the query. A pair of products is
 * then at most 2 x 127 x 127, which cannot saturate. */
KERNEL_BODY int32_t dot_of_codes8(const int8_t *query, const uint8_t *row, size_t width) {
    ints dots = {0};
#pragma GCC unroll 2
    for (size_t i = 0; i < width; i += ROW_UNIT) {
        const __m256i x = load_unit(row + i);
        dots += widen_pairs(
            _mm256_maddubs_epi16(_mm256_abs_epi8(x), _mm256_sign_epi8(load_unit(query + i), x)));
    }
    return add_lanes((__m256i)dots);
}

KERNEL_BODY __m256i low_halves(__m256i bytes) {
    return _mm256_and_si256(bytes, _mm256_set1_epi8(15));
}

KERNEL_BODY __m256i high_halves(__m256i bytes) {
    return low_halves(_mm256_srli_epi16(bytes, 4));
}

KERNEL_BODY int32_t dot_of_codes4(const int8_t *query, const uint8_t *row, size_t width) {
    ints dots = {0};
#pragma GCC unroll 2
    for (size_t i = 0; i < width; i += ROW_UNIT) {
        const __m256i x = load_unit(row + i);
        dots += widen_pairs(_mm256_add_epi16(
            _mm256_maddubs_epi16(low_halves(x), load_unit(query + 2 * i)),
            _mm256_maddubs_epi16(high_halves(x), load_unit(query + 2 * i + ROW_UNIT))));
    }
    return add_lanes((__m256i)dots);
}

KERNEL_BODY uint32_t squares_of_bytes(const uint8_t *a, const uint8_t *b, size_t width,
                                      bool is_signed) {
    counts sums = {0};
#pragma GCC unroll 2
    for (size_t i = 0; i < width; i += ROW_UNIT) {
        const __m256i x = load_unit(a + i), y = load_unit(b + i);
        const words gaps =
            (words)(is_signed ? _mm256_sub_epi8(_mm256_max_epi8(x, y), _mm256_min_epi8(x, y))
                              : _mm256_sub_epi8(_mm256_max_epu8(x, y), _mm256_min_epu8(x, y)));
        const __m256i even = (__m256i)(gaps & 255), odd = (__m256i)(gaps >> 8);
        sums += (counts)_mm256_madd_epi16(even, even) + (counts)_mm256_madd_epi16(odd, odd);
    }
    return (uint32_t)add_lanes((__m256i)sums);
}

KERNEL_BODY __m256i look_up(const uint8_t *table, __m256i nibbles) {
    return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)),
                               nibbles);
}

/* Adds whole words, and their high bytes apart; the low bytes' sums are the difference. */
KERNEL_BODY void sum_nibbles(const uint8_t *table, const uint8_t *codes, size_t count,
                             ptrdiff_t ahead, ints *totals) {
    words both = {0}, high = {0};
#pragma GCC unroll 2
    for (size_t i = 0; i < count * BLOCK_ROWS; i += BLOCK_ROWS) {
        __builtin_prefetch(codes + i + ahead);
        const __m256i pairs = load_unit(codes + i);
        const words entries = (words)_mm256_add_epi8(look_up(table + i, low_halves(pairs)),
                                                     look_up(table + i + 16, high_halves(pairs)));
        both += entries;
        high += entries >> 8;
    }
    add_words(both - (high << 8), totals);
    add_words(high, totals + 2);
}

#include "kernels/index_loops.h"

const index_kernels index_kernels_avx2 = INDEX_KERNELS;
