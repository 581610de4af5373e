/* What is done with a tile's dot products, written once. The including file defines `ints`, which
 * are as wide as its `floats`, PANEL_REGISTERS, and: to_floats, bits_at_least and multiply_tile. */
#pragma once

#include "kernels/float_loops.h"

KERNEL_BODY floats splat(float value) {
    return value - (floats){0};
}

static void screen(const tile *t, size_t tiles, uint64_t *restrict passed) {
    const panel_terms *q = t->panel;
    for (size_t first = 0; first < tiles * TILE_ROWS; first += TILE_ROWS) {
        ints dots[TILE_ROWS][PANEL_REGISTERS];
        multiply_tile(t->row_codes + first * t->dim, t->panel_codes, t->dim, dots);
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const row_terms x = t->rows[first + r];
            uint64_t mask = 0;
#pragma GCC unroll 4
            for (size_t p = 0; p < PANEL_REGISTERS; p++) {
                const size_t at = p * FLOAT_WIDTH;
                floats upper = to_floats(dots[r][p]) * x.step;
                upper = multiply_add(load_floats(q->step, at), upper, splat(-x.bias));
                upper = multiply_add(load_floats(q->norm, at), splat(x.error), upper);
                upper = multiply_add(load_floats(q->error, at), splat(x.norm), upper);
                mask |= bits_at_least(upper, load_floats(q->threshold, at)) << at;
            }
            passed[first + r] = mask;
        }
    }
}

static void tile_distances(const distance_tile *t, size_t tiles, float *restrict distances,
                           uint64_t *restrict passed) {
    for (size_t first = 0; first < tiles * TILE_ROWS; first += TILE_ROWS) {
        ints dots[TILE_ROWS][PANEL_REGISTERS];
        multiply_tile(t->row_codes + first * t->dim, t->panel_codes, t->dim, dots);
#pragma GCC unroll 6
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const point_terms x = t->rows[first + r];
            uint64_t mask = 0;
#pragma GCC unroll 4
            for (size_t p = 0; p < PANEL_REGISTERS; p++, distances += FLOAT_WIDTH) {
                const size_t at = p * FLOAT_WIDTH;
                const floats product =
                    load_floats(t->steps, at) * (2 * x.step) * to_floats(dots[r][p]);
                const floats distance = (load_floats(t->biases, at) + x.bias) - product;
                memcpy(distances, &distance, sizeof distance);
                mask |= bits_at_least(splat(x.limit), distance) << at;
            }
            passed[first + r] = mask;
        }
    }
}
