/* What every instruction set's file shares: the loops that compilers vectorise well by
 * themselves, and the wrappers that give sum_row one copy for each kind of sum and type of row. */
#pragma once

#include "base/random.h"
#include "kernels/kernels.h"

#include <math.h>

/* Adding this leaves the nearest integer, ties to even, in the low bits of a double. */
#define ROUNDING_SHIFT 0x1.8p52

typedef float four_floats __attribute__((vector_size(16)));

typedef enum sum_kind {
    SUM_DOT,
    SUM_FUSED_DOT,
    SUM_SQUARED_DISTANCE,
    SUM_FUSED_SQUARED_DISTANCE,
    SUM_WIDEN
} sum_kind;

/* The compiler drops whichever half of a sum_pair a wrapper does not use. */
#define DEFINE_SUMS_FOR(type)                                                                  \
    static double dot_##type(const double *query, const void *row, size_t dim) {               \
        return sum_row(SUM_DOT, ANNVIL_##type, query, row, dim, NULL, NULL).main;              \
    }                                                                                          \
    static double squared_distance_##type(const double *query, const void *row, size_t dim) {  \
        return sum_row(SUM_SQUARED_DISTANCE, ANNVIL_##type, query, row, dim, NULL, NULL).main; \
    }                                                                                          \
    static double dot_and_square_##type(const double *query, const void *row, size_t dim,      \
                                        double *square) {                                      \
        const sum_pair sums = sum_row(SUM_DOT, ANNVIL_##type, query, row, dim, NULL, NULL);    \
        *square = sums.square;                                                                 \
        return sums.main;                                                                      \
    }                                                                                          \
    static double widen_##type(const void *row, size_t dim, double *wide) {                    \
        return sum_row(SUM_WIDEN, ANNVIL_##type, NULL, row, dim, wide, NULL).square;           \
    }                                                                                          \
    static void narrow_##type(const void *row, size_t dim, float *narrow) {                    \
        narrow_row(ANNVIL_##type, row, dim, narrow);                                           \
    }

#define DEFINE_PREFETCHING_SUMS                                                                    \
    static sum_pair prefetching_sums(annvil_metric metric, const double *query, const void *row,   \
                                     size_t dim, const void *next) {                               \
        if (metric == ANNVIL_COSINE)                                                               \
            return sum_row(SUM_DOT, ANNVIL_F32, query, row, dim, NULL, next);                      \
        if (metric == ANNVIL_IP)                                                                   \
            return (sum_pair){.main =                                                              \
                                  sum_row(SUM_DOT, ANNVIL_F32, query, row, dim, NULL, next).main}; \
        return (sum_pair){                                                                         \
            .main = sum_row(SUM_SQUARED_DISTANCE, ANNVIL_F32, query, row, dim, NULL, next).main};  \
    }

#define DEFINE_SUM_KERNELS  \
    DEFINE_PREFETCHING_SUMS \
    DEFINE_SUMS_FOR(F64)    \
    DEFINE_SUMS_FOR(F32)    \
    DEFINE_SUMS_FOR(F16)    \
    DEFINE_SUMS_FOR(BF16)   \
    DEFINE_SUMS_FOR(I8)     \
    DEFINE_SUMS_FOR(U8)

#define SUMS_FOR(type)                                                                           \
    [ANNVIL_##type] = {dot_##type, squared_distance_##type, dot_and_square_##type, widen_##type, \
                       narrow_##type}

#define COMMON_KERNELS                                                                      \
    .sums = {SUMS_FOR(F64),  SUMS_FOR(F32), SUMS_FOR(F16),                                  \
             SUMS_FOR(BF16), SUMS_FOR(I8),  SUMS_FOR(U8)},                                  \
    .signed_bytes = signed_bytes, .unsigned_bytes = unsigned_bytes, .hamming = hamming,     \
    .centre = centre, .quantise = quantise, .screen = screen, .project = project,           \
    .prefetching_sums = prefetching_sums, .byte_dots = byte_dots, .float_dots = float_dots, \
    .common_step = common_step, .tile_distances = tile_distances, .tile_sums = tile_sums,   \
    .sum_tile_rows = SUM_TILE_ROWS, .checksum = checksum

KERNEL_BODY void narrow_from(size_t first, annvil_dtype dtype, const void *row, size_t dim,
                             float *restrict narrow) {
    for (size_t i = first; i < dim; i++)
        narrow[i] = (float)scalar_at(row, dtype, i);
    for (size_t i = dim; i < padded_dim(dim); i++)
        narrow[i] = 0;
}

/* The first two dimensions of each group of four meet in one 16-bit lane, and the last two in
 * another. */
static inline double common_step(const double *row, size_t dim, double peak) {
    typedef double group __attribute__((vector_size(32)));
    double largest = 0;
    for (size_t first = 0; first < dim; first += WORD_SPAN) {
        group squares[LANES / 4] = {0};
        for (size_t i = first; i < min_u64(dim, first + WORD_SPAN); i += LANES)
#pragma GCC unroll 4
            for (size_t g = 0; g < LANES / 4; g++) {
                group x;
                memcpy(&x, row + i + 4 * g, sizeof x);
                squares[g] += x * x;
            }
        const group sums = (squares[0] + squares[1]) + (squares[2] + squares[3]);
        const double low = sums[0] + sums[1], high = sums[2] + sums[3];
        largest = low > largest ? low : largest;
        largest = high > largest ? high : largest;
    }
    /* Rounding a lane's 64 codes adds at most sqrt(64) / 2 to its norm. */
    const double by_lane = sqrt(largest) / (WORD_LANE_NORM - 4);
    return by_lane > peak / WORD_CODE_PEAK ? by_lane : peak / WORD_CODE_PEAK;
}

KERNEL_BODY byte_sums sum_bytes(const int16_t *query, const void *row, size_t dim, bool is_signed) {
    const size_t max_safe_length = INT32_MAX / (255 * 255) / 64 * 64;
    byte_sums total = {0, 0};
    for (size_t first = 0; first < dim; first += max_safe_length) {
        const size_t end = min_u64(dim, first + max_safe_length);
        int32_t dot = 0, square = 0;
        for (size_t i = first; i < end; i++) {
            const int16_t x =
                (int16_t)(is_signed ? ((const int8_t *)row)[i] : ((const uint8_t *)row)[i]);
            dot += query[i] * x;
            square += x * x;
        }
        total.dot += dot;
        total.square += square;
    }
    return total;
}

static inline byte_sums signed_bytes(const int16_t *query, const void *row, size_t dim) {
    return sum_bytes(query, row, dim, true);
}

static inline byte_sums unsigned_bytes(const int16_t *query, const void *row, size_t dim) {
    return sum_bytes(query, row, dim, false);
}

/* Each instruction set's file defines this. */
KERNEL_BODY int32_t byte_dot(const int8_t *query, const uint8_t *row, size_t dim);

/* In one loop with no other branch, the loads of several pairs overlap. */
static inline void byte_dots(const int8_t *queries, const uint8_t *rows, size_t dim,
                             pair_list pairs, int32_t *restrict dots) {
    for (size_t i = 0; i < pairs.count; i++)
        dots[i] =
            byte_dot(queries + pairs.items[i].query * dim, rows + pairs.items[i].row * dim, dim);
}

static inline uint32_t hamming(const uint8_t *a, const uint8_t *b, size_t bytes) {
    int bits = 0;
    size_t i = 0;
#pragma GCC unroll 4
    for (; i < bytes / 8 * 8; i += 8)
        bits += __builtin_popcountll(load_uint(a + i, 8) ^ load_uint(b + i, 8));
    for (; i < bytes; i++)
        bits += __builtin_popcount(a[i] ^ b[i]);
    return (uint32_t)bits;
}

/* mix_bits is one to one, so a change within one word always changes the sum. */
static inline uint64_t checksum(uint64_t row, const uint8_t *bytes, size_t size) {
    uint64_t key = mix_bits(row), sum = 0, last = 0;
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        sum += mix_bits(load_uint(bytes + at, 8) + (key += SPLITMIX_INCREMENT));
    for (size_t i = at; i < size; i++)
        last |= (uint64_t)bytes[i] << 8 * (i - at);
    return sum + mix_bits(last + key + SPLITMIX_INCREMENT);
}
