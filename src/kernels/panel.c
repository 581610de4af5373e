/* The panel layout that tile_shape describes. */
#include "kernels/kernels.h"

static size_t span_of(const tile_shape *shape, size_t dim) {
    return shape->span ? shape->span : dim;
}

size_t panel_bytes(const tile_shape *shape, size_t dim) {
    return shape->panel_width * (dim + 4 * divide_up(dim, span_of(shape, dim)));
}

void panel_store(const tile_shape *shape, size_t dim, const int8_t *codes, size_t column,
                 int8_t *panel) {
    const size_t span = span_of(shape, dim), line = 4 * shape->panel_width;
    int8_t *at = panel + 4 * column;
    for (size_t first = 0; first < dim; first += span) {
        int8_t *start = at;
        int32_t half_sums[2] = {0, 0};
        at += line;
        for (size_t i = first; i < min_u64(dim, first + span); i += 4, at += line) {
            memcpy(at, codes + i, 4);
            half_sums[0] += codes[i] + codes[i + 1];
            half_sums[1] += codes[i + 2] + codes[i + 3];
        }
        const uint32_t low = (uint32_t)(-shape->row_offset * half_sums[0]);
        const uint32_t high = (uint32_t)(-shape->row_offset * half_sums[1]);
        const uint32_t bits = shape->span ? (low & 0xffffU) | high << 16 : low + high;
        memcpy(start, &bits, 4);
    }
}

void panel_load(const tile_shape *shape, size_t dim, const int8_t *panel, size_t column,
                int8_t *codes) {
    const size_t span = span_of(shape, dim), line = 4 * shape->panel_width;
    const int8_t *at = panel + 4 * column;
    for (size_t first = 0; first < dim; first += span) {
        at += line;
        for (size_t i = first; i < min_u64(dim, first + span); i += 4, at += line)
            memcpy(codes + i, at, 4);
    }
}

double step_from_peak(const double *row, size_t dim, double peak) {
    (void)row;
    (void)dim;
    return peak / 127;
}
