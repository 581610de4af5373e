/* The index kernels for AVX-512 with VNNI. Sums wrap around, and their differences are exact. */
#include "kernels/index_x86.h"

typedef uint8_t wide_bytes __attribute__((vector_size(64)));
typedef uint16_t wide_words __attribute__((vector_size(64)));
typedef uint32_t wide_counts __attribute__((vector_size(64)));

#define TOP_BITS ((wide_bytes){0} + 128)

/* Two units, or a last one and zeros. */
KERNEL_BODY wide_bytes load_units(const void *bytes, bool is_last) {
    return (wide_bytes)(is_last ? _mm512_inserti64x4(_mm512_setzero_si512(), load_unit(bytes), 0)
                                : _mm512_loadu_si512(bytes));
}

KERNEL_BODY wide_counts add_products(wide_counts sums, wide_bytes as_unsigned,
                                     wide_bytes as_signed) {
    return (wide_counts)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)as_unsigned,
                                            (__m512i)as_signed);
}

KERNEL_BODY __m256i half_of(__m512i values, bool upper) {
    return upper ? _mm512_extracti64x4_epi64(values, 1) : _mm512_castsi512_si256(values);
}

KERNEL_BODY int32_t add_wide_lanes(wide_counts sums) {
    return add_lanes(_mm256_add_epi32(half_of((__m512i)sums, false), half_of((__m512i)sums, true)));
}

/* vpdpbusd takes one side unsigned and one signed. Flipping the top bit moves a byte from one range
 * to the other, and `excess` collects what that adds. */
typedef struct shifted_sums {
    wide_counts products, excess;
} shifted_sums;

KERNEL_BODY void add_dots(shifted_sums *sums, wide_bytes query, wide_bytes row) {
    sums->products = add_products(sums->products, row ^ TOP_BITS, query);
    sums->excess = add_products(sums->excess, TOP_BITS, query);
}

KERNEL_BODY int32_t dot_of_codes8(const int8_t *query, const uint8_t *row, size_t width) {
    shifted_sums sums = {{0}, {0}};
    size_t i = 0;
    for (; i + sizeof(wide_bytes) <= width; i += sizeof(wide_bytes))
        add_dots(&sums, load_units(query + i, false), load_units(row + i, false));
    if (i < width)
        add_dots(&sums, load_units(query + i, true), load_units(row + i, true));
    return add_wide_lanes(sums.products - sums.excess);
}

KERNEL_BODY int32_t dot_of_codes4(const int8_t *query, const uint8_t *row, size_t width) {
    static const wide_counts shifts = {0, 0, 0, 0, 0, 0, 0, 0, 4, 4, 4, 4, 4, 4, 4, 4};
    wide_counts dots = {0};
#pragma GCC unroll 2
    for (size_t i = 0; i < width; i += ROW_UNIT) {
        const wide_counts twice = (wide_counts)_mm512_broadcast_i64x4(load_unit(row + i));
        dots = add_products(dots, (wide_bytes)(twice >> shifts) & 15,
                            load_units(query + 2 * i, false));
    }
    return add_wide_lanes(dots);
}

KERNEL_BODY void add_squares(shifted_sums *sums, wide_bytes a, wide_bytes b, bool is_signed) {
    const __m512i x = (__m512i)a, y = (__m512i)b;
    const wide_bytes gaps =
        is_signed ? (wide_bytes)_mm512_max_epi8(x, y) - (wide_bytes)_mm512_min_epi8(x, y)
                  : (wide_bytes)_mm512_max_epu8(x, y) - (wide_bytes)_mm512_min_epu8(x, y);
    sums->products = add_products(sums->products, gaps, gaps ^ TOP_BITS);
    sums->excess = add_products(sums->excess, gaps, TOP_BITS);
}

KERNEL_BODY uint32_t squares_of_bytes(const uint8_t *a, const uint8_t *b, size_t width,
                                      bool is_signed) {
    shifted_sums sums = {{0}, {0}};
    size_t i = 0;
    for (; i + sizeof(wide_bytes) <= width; i += sizeof(wide_bytes))
        add_squares(&sums, load_units(a + i, false), load_units(b + i, false), is_signed);
    if (i < width)
        add_squares(&sums, load_units(a + i, true), load_units(b + i, true), is_signed);
    return (uint32_t)add_wide_lanes(sums.products - sums.excess);
}

/* For two bytes of each row. The tables come as four quarters: low, high, low, high. */
KERNEL_BODY wide_words look_up(wide_bytes tables, wide_bytes pairs) {
    const __m512i all = (__m512i)tables;
    const __m512i low = _mm512_shuffle_i32x4(all, all, 0xa0),
                  high = _mm512_shuffle_i32x4(all, all, 0xf5);
    return (wide_words)((wide_bytes)_mm512_shuffle_epi8(low, (__m512i)(pairs & 15)) +
                        (wide_bytes)_mm512_shuffle_epi8(high, (__m512i)(pairs >> 4)));
}

KERNEL_BODY words join_halves(wide_words sums) {
    return (words)half_of((__m512i)sums, false) + (words)half_of((__m512i)sums, true);
}

/* Adds whole words, and their high bytes apart; the low bytes' sums are the difference. */
KERNEL_BODY void sum_nibbles(const uint8_t *table, const uint8_t *codes, size_t count,
                             ptrdiff_t ahead, ints *totals) {
    wide_words both = {0}, high = {0};
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + sizeof(wide_bytes) <= count * BLOCK_ROWS; i += sizeof(wide_bytes)) {
        __builtin_prefetch(codes + i + ahead);
        const wide_words entries =
            look_up(load_units(table + i, false), load_units(codes + i, false));
        both += entries;
        high += entries >> 8;
    }
    if (count % 2) {
        const wide_words entries =
            look_up(load_units(table + i, true), load_units(codes + i, true));
        both += entries;
        high += entries >> 8;
    }
    add_words(join_halves(both - (high << 8)), totals);
    add_words(join_halves(high), totals + 2);
}

#include "kernels/index_loops.h"

const index_kernels index_kernels_avx512 = INDEX_KERNELS;
