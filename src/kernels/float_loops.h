/* The float32 loops of the screens, written once. Their rounding differs between tables, within
 * bounds that the screens allow for. The including file defines `floats`, its register of them,
 * and over it: fused and fold_to_four. */
#pragma once

#include "kernels/table.h"

#define FLOAT_WIDTH (sizeof(floats) / sizeof(float))
#define FLOAT_REGISTERS (LANES / FLOAT_WIDTH)
/* With two rows and their squares, the sums then fill AVX2's registers. */
#define QUERIES_AT_ONCE 5

KERNEL_BODY floats load_floats(const void *values, size_t i) {
    floats loaded;
    memcpy(&loaded, (const uint8_t *)values + i * sizeof(float), sizeof loaded);
    return loaded;
}

static void project(const float *rows, size_t dim, const float *columns, float *products,
                    size_t stride) {
    floats sums[TILE_ROWS][FLOAT_REGISTERS] = {0};
    for (size_t i = 0; i < dim; i++)
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const floats x = rows[r * dim + i] - (floats){0};
#pragma GCC unroll 4
            for (size_t c = 0; c < FLOAT_REGISTERS; c++)
                sums[r][c] =
                    fused(x, load_floats(columns, i * LANES + c * FLOAT_WIDTH), sums[r][c]);
        }
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++)
#pragma GCC unroll 4
        for (size_t c = 0; c < FLOAT_REGISTERS; c++) {
            const floats sum = sums[r][c];
            memcpy(products + r * stride + c * FLOAT_WIDTH, &sum, sizeof sum);
        }
}

/* The lanes of each are added up together, which takes half the work of doing so one by one. */
KERNEL_BODY four_floats lane_totals(floats first, floats second, floats third, floats fourth) {
    const four_floats a = fold_to_four(first), b = fold_to_four(second), c = fold_to_four(third),
                      d = fold_to_four(fourth);
    const four_floats ab =
        (four_floats){a[0], b[0], a[1], b[1]} + (four_floats){a[2], b[2], a[3], b[3]};
    const four_floats cd =
        (four_floats){c[0], d[0], c[1], d[1]} + (four_floats){c[2], d[2], c[3], d[3]};
    return (four_floats){ab[0], ab[1], cd[0], cd[1]} + (four_floats){ab[2], ab[3], cd[2], cd[3]};
}

KERNEL_BODY void dots_of_group(const row_pair *p, size_t first, size_t count, bool with_squares,
                               const uint8_t *ahead, size_t ahead_step, pair_dots *result) {
    const size_t dim = p->dim;
    const float *queries = p->queries + first * dim;
    floats dots[2][QUERIES_AT_ONCE] = {0}, squares[2] = {0};
    for (size_t i = 0; i < dim; i += FLOAT_WIDTH, ahead += ahead_step) {
        const floats x[2] = {load_floats(p->rows[0], i), load_floats(p->rows[1], i)};
        __builtin_prefetch(ahead);
#pragma GCC unroll 5
        for (size_t q = 0; q < count; q++) {
            const floats query = load_floats(queries + q * dim, i);
            for (size_t r = 0; r < 2; r++)
                dots[r][q] = fused(x[r], query, dots[r][q]);
        }
        for (size_t r = 0; r < 2 && with_squares; r++)
            squares[r] = fused(x[r], x[r], squares[r]);
    }
    const four_floats last =
        lane_totals(dots[0][count - 1], dots[1][count - 1], squares[0], squares[1]);
#pragma GCC unroll 2
    for (size_t r = 0; r < 2; r++) {
        if (count > 1) {
            const four_floats totals = lane_totals(dots[r][0], dots[r][1], dots[r][2], dots[r][3]);
            memcpy(result[r].dots + first, &totals, sizeof totals);
        }
        result[r].dots[first + count - 1] = last[r];
        result[r].square = last[2 + r];
    }
}

/* Every group fetches its share of the rows ahead, so that memory is never idle. */
static void float_dots(const row_pair *p, pair_dots result[2]) {
    const size_t groups = divide_up(p->count, QUERIES_AT_ONCE);
    const size_t turns = p->dim / FLOAT_WIDTH;
    const size_t step = (uint32_t)(p->ahead_bytes - 1) / (uint32_t)(groups * turns) + 1;
    const uint8_t *ahead = p->ahead;
    for (size_t group = 0; group + 1 < groups; group++, ahead += step * turns)
        dots_of_group(p, group * QUERIES_AT_ONCE, QUERIES_AT_ONCE, false, ahead, step, result);
    const size_t first = (groups - 1) * QUERIES_AT_ONCE;
#pragma GCC unroll 5
    for (size_t count = 1; count <= QUERIES_AT_ONCE; count++)
        if (first + count == p->count)
            dots_of_group(p, first, count, true, ahead, step, result);
}
