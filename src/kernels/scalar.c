/* Portable kernels: the fallback, and the reference that the others are checked against. */
#include "kernels/table.h"

#include <math.h>

KERNEL_BODY sum_pair sum_row(sum_kind kind, annvil_dtype dtype, const double *query,
                             const void *row, size_t dim, double *wide, const uint8_t *next) {
    if (next)
        prefetch_bytes(next, dim * dtype_size(dtype));
    double main[LANES] = {0}, square[LANES] = {0};
    for (size_t first = 0; first < dim; first += LANES)
        for (size_t lane = 0; lane < LANES; lane++) {
            const size_t i = first + lane;
            const double x = i < dim ? scalar_at(row, dtype, i) : 0;
            if (kind == SUM_WIDEN)
                wide[i] = x;
            else if (kind == SUM_SQUARED_DISTANCE)
                main[lane] += (query[i] - x) * (query[i] - x);
            else
                main[lane] += query[i] * x;
            square[lane] += x * x;
        }
    return (sum_pair){fold_lanes(main), fold_lanes(square)};
}

KERNEL_BODY void narrow_row(annvil_dtype dtype, const void *row, size_t dim, float *narrow) {
    narrow_from(0, dtype, row, dim, narrow);
}

DEFINE_SUM_KERNELS

#define SUM_TILE_ROWS 3

static void tile_sums(annvil_metric metric, sum_tile *t) {
    for (size_t q = 0; q < SUM_TILE_QUERIES; q++)
        for (size_t r = 0; r < SUM_TILE_ROWS; r++)
            t->sums[q][r] = metric == ANNVIL_L2
                                ? squared_distance_F64(t->queries[q], t->rows[r], t->dim)
                                : dot_F64(t->queries[q], t->rows[r], t->dim);
}

typedef float floats __attribute__((vector_size(16)));

KERNEL_BODY floats multiply_add(floats a, floats b, floats sum) {
    return a * b + sum;
}

KERNEL_BODY four_floats fold_to_four(floats v) {
    return v;
}

#include "kernels/float_loops.h"

static centred centre(double *row, const double *mean, double factor, double unit, size_t dim) {
    centred result = {0, 0};
    for (size_t i = 0; i < dim; i++) {
        row[i] = (row[i] * factor - mean[i]) * unit;
        result.square += row[i] * row[i];
        if (fabs(row[i]) > result.peak)
            result.peak = fabs(row[i]);
    }
    return result;
}

static double quantise(const double *row, double inverse_step, int offset, size_t dim,
                       uint8_t *codes) {
    double rounding = 0;
    for (size_t i = 0; i < dim; i++) {
        const double exact = row[i] * inverse_step;
        const double code = exact + ROUNDING_SHIFT - ROUNDING_SHIFT;
        codes[i] = (uint8_t)((int)code + offset);
        rounding += (exact - code) * (exact - code);
    }
    return rounding;
}

/* Reads any shape of panel, so that it can check the other tiles on their own codes. */
KERNEL_BODY void multiply_row(const tile_shape *shape, const uint8_t *row, const int8_t *panel,
                              size_t dim, int32_t *restrict dots) {
    const size_t width = shape->panel_width, span = shape->span ? shape->span : dim;
    memset(dots, 0, width * sizeof *dots);
    for (size_t i = 0; i < dim; i += 4) {
        const int8_t *group = panel + (i + 4 * (i / span + 1)) * width;
        int8_t x[4];
        for (size_t j = 0; j < 4; j++)
            x[j] = (int8_t)(uint8_t)(row[i + j] - shape->row_offset);
        for (size_t q = 0; q < width; q++, group += 4)
            dots[q] += group[0] * x[0] + group[1] * x[1] + group[2] * x[2] + group[3] * x[3];
    }
}

static void screen(const tile *t, size_t tiles, uint64_t *restrict passed) {
    const panel_terms *p = t->panel;
    for (size_t r = 0; r < tiles * TILE_ROWS; r++) {
        int32_t dots[MAX_PANEL_WIDTH];
        multiply_row(t->shape, t->row_codes + r * t->dim, t->panel_codes, t->dim, dots);
        const row_terms x = t->rows[r];
        passed[r] = 0;
        for (size_t q = 0; q < t->shape->panel_width; q++) {
            const float upper = p->step[q] * (x.step * (float)dots[q]) - x.bias +
                                p->norm[q] * x.error + p->error[q] * x.norm;
            passed[r] |= (uint64_t)(upper >= p->threshold[q]) << q;
        }
    }
}

static void tile_distances(const distance_tile *t, size_t tiles, float *restrict distances,
                           uint64_t *restrict passed) {
    for (size_t r = 0; r < tiles * TILE_ROWS; r++) {
        int32_t dots[MAX_PANEL_WIDTH];
        multiply_row(t->shape, t->row_codes + r * t->dim, t->panel_codes, t->dim, dots);
        const point_terms x = t->rows[r];
        passed[r] = 0;
        for (size_t c = 0; c < t->shape->panel_width; c++, distances++) {
            const float product = t->steps[c] * (2 * x.step) * (float)dots[c];
            *distances = (t->biases[c] + x.bias) - product;
            passed[r] |= (uint64_t)(*distances <= x.limit) << c;
        }
    }
}

KERNEL_BODY int32_t byte_dot(const int8_t *query, const uint8_t *row, size_t dim) {
    int32_t dot = 0;
    for (size_t i = 0; i < dim; i++)
        dot += query[i] * (int8_t)row[i];
    return dot;
}

const kernels kernels_scalar = {
    .isa = "scalar",
    .index = &index_kernels_scalar,
    .shape = {.panel_width = 16, .code_peak = 127},
    .finest_step = step_from_peak,
    COMMON_KERNELS,
};
