/* The float32 loops of the screens, written once. Their rounding differs between tables, within
 * bounds that the screens allow for. The including file defines `floats`, its register of them,
 * and over it: multiply_add and fold_to_four. */
#pragma once

#include "kernels/table.h"

#define FLOAT_WIDTH (sizeof(floats) / sizeof(float))
#define FLOAT_REGISTERS (LANES / FLOAT_WIDTH)
/* With the squares, the sums then fill AVX2's 16 registers, or AVX-512's 32. */
#define QUERIES_AT_ONCE 5
#define ROWS_AT_ONCE (FLOAT_WIDTH == LANES ? FLOAT_ROWS : 2)
/* Where a group of columns is one register, its six sums would wait for each other. */
#define GROUPS_AT_ONCE (FLOAT_WIDTH == LANES ? 2 : 1)

KERNEL_BODY floats load_floats(const void *values, size_t i) {
    floats loaded;
    memcpy(&loaded, (const uint8_t *)values + i * sizeof(float), sizeof loaded);
    return loaded;
}

KERNEL_BODY void project_groups(const float *rows, size_t dim, const float *columns, size_t groups,
                                float *products, size_t stride) {
    floats sums[TILE_ROWS][GROUPS_AT_ONCE * FLOAT_REGISTERS] = {0};
    for (size_t i = 0; i < dim; i++) {
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const floats x = rows[r * dim + i] - (floats){0};
#pragma GCC unroll 4
            for (size_t c = 0; c < groups * FLOAT_REGISTERS; c++) {
                const float *line = columns + (c / FLOAT_REGISTERS * dim + i) * LANES;
                const floats y = load_floats(line, c % FLOAT_REGISTERS * FLOAT_WIDTH);
                sums[r][c] = multiply_add(x, y, sums[r][c]);
            }
        }
    }
#pragma GCC unroll 6
    for (size_t r = 0; r < TILE_ROWS; r++)
#pragma GCC unroll 4
        for (size_t c = 0; c < groups * FLOAT_REGISTERS; c++) {
            const floats sum = sums[r][c];
            memcpy(products + r * stride + c * FLOAT_WIDTH, &sum, sizeof sum);
        }
}

static void project(const float *rows, size_t dim, const float *columns, size_t width,
                    float *products, size_t stride) {
    const size_t step = (size_t)GROUPS_AT_ONCE * LANES;
    size_t first = 0;
    for (; first + step <= width; first += step)
        project_groups(rows, dim, columns + first * dim, GROUPS_AT_ONCE, products + first, stride);
    if (GROUPS_AT_ONCE > 1 && first < width)
        project_groups(rows, dim, columns + first * dim, 1, products + first, stride);
}

/* Sums the lanes of four registers together, which takes half the work of summing each alone. */
KERNEL_BODY four_floats lane_totals(floats first, floats second, floats third, floats fourth) {
    const four_floats a = fold_to_four(first), b = fold_to_four(second), c = fold_to_four(third),
                      d = fold_to_four(fourth);
    const four_floats ab =
        (four_floats){a[0], b[0], a[1], b[1]} + (four_floats){a[2], b[2], a[3], b[3]};
    const four_floats cd =
        (four_floats){c[0], d[0], c[1], d[1]} + (four_floats){c[2], d[2], c[3], d[3]};
    return (four_floats){ab[0], ab[1], cd[0], cd[1]} + (four_floats){ab[2], ab[3], cd[2], cd[3]};
}

/* A part of a tile, and the memory that it prefetches: `ahead_step` bytes on for each row in each
 * iteration. */
typedef struct float_group {
    size_t first_row, first_query;
    const uint8_t *ahead;
    size_t ahead_step;
} float_group;

KERNEL_BODY void dots_of_group(const float_tile *t, float_group *g, size_t count, bool with_squares,
                               row_dots *result) {
    const size_t dim = t->dim, step = g->ahead_step;
    const float *queries = t->queries + g->first_query * dim;
    const uint8_t *ahead = g->ahead;
    floats dots[ROWS_AT_ONCE][QUERIES_AT_ONCE] = {0}, squares[ROWS_AT_ONCE] = {0};
    for (size_t i = 0; i < dim; i += FLOAT_WIDTH) {
        floats x[ROWS_AT_ONCE];
#pragma GCC unroll 4
        for (size_t r = 0; r < ROWS_AT_ONCE; r++, ahead += step) {
            x[r] = load_floats(t->rows[g->first_row + r], i);
            squares[r] = with_squares ? multiply_add(x[r], x[r], squares[r]) : squares[r];
            __builtin_prefetch(ahead, 0, 2); /* into L2, so that the queries stay in L1 */
        }
#pragma GCC unroll 5
        for (size_t q = 0; q < count; q++) {
            const floats query = load_floats(queries + q * dim, i);
#pragma GCC unroll 4
            for (size_t r = 0; r < ROWS_AT_ONCE; r++)
                dots[r][q] = multiply_add(x[r], query, dots[r][q]);
        }
    }
    g->ahead = ahead;
#pragma GCC unroll 4
    for (size_t r = 0; r < ROWS_AT_ONCE; r++) {
        const size_t even = r - r % 2;
        const four_floats last = lane_totals(dots[even][count - 1], dots[even + 1][count - 1],
                                             squares[even], squares[even + 1]);
        const four_floats others = lane_totals(dots[r][0], dots[r][1], dots[r][2], dots[r][3]);
        row_dots *row = &result[g->first_row + r];
        if (count > 1)
            memcpy(row->dots + g->first_query, &others, sizeof others);
        row->dots[g->first_query + count - 1] = last[r % 2];
        row->square = last[2 + r % 2];
    }
}

/* Every group fetches its share of the rows ahead, so that memory is never idle. */
static void float_dots(const float_tile *t, row_dots result[FLOAT_ROWS]) {
    const size_t fetches =
        divide_up(t->count, QUERIES_AT_ONCE) * FLOAT_ROWS * (t->dim / FLOAT_WIDTH);
    float_group g = {.ahead = t->ahead,
                     .ahead_step = (uint32_t)(t->ahead_bytes - 1) / (uint32_t)fetches + 1};
    for (; g.first_row < FLOAT_ROWS; g.first_row += ROWS_AT_ONCE) {
        for (g.first_query = 0; g.first_query + QUERIES_AT_ONCE < t->count;
             g.first_query += QUERIES_AT_ONCE)
            dots_of_group(t, &g, QUERIES_AT_ONCE, false, result);
#pragma GCC unroll 5
        for (size_t count = 1; count <= QUERIES_AT_ONCE; count++)
            if (g.first_query + count == t->count)
                dots_of_group(t, &g, count, true, result);
    }
}
