/* The float64 loops, written once for every vector width. The including file defines `doubles`,
 * its register of them, and over it: broadcast, load_widened, fused_doubles, max_abs and
 * store_codes. */
#pragma once

#include "kernels/table.h"

#define WIDTH (sizeof(doubles) / sizeof(double))
#define REGISTERS (LANES / WIDTH)

KERNEL_BODY doubles load(const double *values) {
    return load_widened(ANNVIL_F64, (const uint8_t *)values);
}

KERNEL_BODY void store(double *values, doubles v) {
    memcpy(values, &v, sizeof v);
}

/* fold_lanes, with its first rounds done on whole registers. */
KERNEL_BODY double fold(doubles sums[REGISTERS]) {
    for (size_t count = REGISTERS / 2; count > 0; count /= 2)
        for (size_t r = 0; r < count; r++)
            sums[r] += sums[r + count];
    double lane[WIDTH];
    store(lane, sums[0]);
    for (size_t count = WIDTH / 2; count > 0; count /= 2)
        for (size_t i = 0; i < count; i++)
            lane[i] += lane[i + count];
    return lane[0];
}

typedef struct lane_sums {
    doubles main[REGISTERS], square[REGISTERS];
} lane_sums;

KERNEL_BODY void add_lanes(lane_sums *sums, sum_kind kind, annvil_dtype dtype, const double *query,
                           const uint8_t *elements, size_t first, double *wide) {
#pragma GCC unroll 8
    for (size_t r = 0; r < REGISTERS; r++) {
        const size_t i = first + r * WIDTH;
        const doubles x = load_widened(dtype, elements + r * WIDTH * dtype_size(dtype));
        if (kind == SUM_WIDEN) {
            store(wide + i, x);
        } else if (kind == SUM_SQUARED_DISTANCE) {
            const doubles difference = load(query + i) - x;
            sums->main[r] += difference * difference;
        } else {
            sums->main[r] += load(query + i) * x;
        }
        sums->square[r] += x * x;
    }
}

KERNEL_BODY sum_pair sum_row(sum_kind kind, annvil_dtype dtype, const double *query,
                             const void *row, size_t dim, double *wide, const uint8_t *next) {
    const size_t size = dtype_size(dtype), full_lanes = dim / LANES * LANES;
    const uint8_t *elements = row;
    uint8_t tail[LANES * sizeof(double)];
    if (full_lanes < dim) { /* before the loop, so that no sum is live across the call */
        memset(tail, 0, LANES * size);
        memcpy(tail, elements + full_lanes * size, (dim - full_lanes) * size);
    }
    lane_sums sums;
    for (size_t r = 0; r < REGISTERS; r++)
        sums.main[r] = sums.square[r] = broadcast(0);
    for (size_t first = 0; first < full_lanes; first += LANES) {
        if (next)
            __builtin_prefetch(next + first * size, 0, 2);
        add_lanes(&sums, kind, dtype, query, elements + first * size, first, wide);
    }
    if (next)
        __builtin_prefetch(next + dim * size - 1, 0, 2);
    if (full_lanes < dim)
        add_lanes(&sums, kind, dtype, query, tail, full_lanes, wide);
    return (sum_pair){fold(sums.main), fold(sums.square)};
}

/* Compilers vectorise the other types by themselves. */
KERNEL_BODY void narrow_row(annvil_dtype dtype, const void *row, size_t dim, float *narrow) {
    typedef float as_many_floats __attribute__((vector_size(WIDTH * sizeof(float))));
    size_t i = 0;
    for (; dtype == ANNVIL_F16 && i + WIDTH <= dim; i += WIDTH) {
        const doubles wide = load_widened(dtype, (const uint8_t *)row + i * dtype_size(dtype));
        const as_many_floats values = __builtin_convertvector(wide, as_many_floats);
        memcpy(narrow + i, &values, sizeof values);
    }
    narrow_from(i, dtype, row, dim, narrow);
}

DEFINE_SUM_KERNELS

/* The lanes add apart from each other, so a pass can take just those of two registers. A tile's
 * sums then fit in AVX2's 16. */
#define PASS_REGISTERS 2
/* AVX-512 has room for more rows, and with fewer it waits for the queries to come from L2. */
#define SUM_TILE_ROWS (WIDTH == 8 ? MAX_SUM_TILE_ROWS : 3)

/* Volatile, or GCC would load the values again for each use, and the loads would set the pace. */
KERNEL_BODY doubles load_once(const double *values) {
    typedef double unaligned __attribute__((vector_size(sizeof(doubles)), aligned(8), may_alias));
    return (doubles) * (const volatile unaligned *)values;
}

KERNEL_BODY doubles add_term(sum_kind kind, bool is_odd, doubles sum, doubles query, doubles row) {
    /* AMD adds and multiplies on separate units. Times 1 is exact, and evens their load. */
    if (kind == SUM_SQUARED_DISTANCE && is_odd)
        return fused_doubles((query - row) * (query - row), broadcast(1), sum);
    if (kind == SUM_SQUARED_DISTANCE)
        return sum + (query - row) * (query - row);
    if (kind == SUM_FUSED_SQUARED_DISTANCE)
        return fused_doubles(query - row, query - row, sum);
    if (kind == SUM_DOT)
        return sum + query * row;
    return fused_doubles(query, row, sum);
}

typedef doubles tile_lanes[SUM_TILE_QUERIES][SUM_TILE_ROWS][REGISTERS];

KERNEL_BODY void sum_tile_pass(sum_kind kind, const sum_tile *t, size_t first_register,
                               tile_lanes lanes) {
    doubles sums[SUM_TILE_QUERIES][SUM_TILE_ROWS][PASS_REGISTERS] = {0};
    for (size_t first = first_register * WIDTH; first < t->dim; first += LANES) {
        for (size_t q = 0; q < SUM_TILE_QUERIES; q++) /* the rows stay in L1, and these do not */
            __builtin_prefetch(t->queries[q] + first + (size_t)4 * LANES);
#pragma GCC unroll 2
        for (size_t p = 0; p < PASS_REGISTERS; p++)
#pragma GCC unroll 5
            for (size_t r = 0; r < SUM_TILE_ROWS; r++) {
                const doubles x = load_once(t->rows[r] + first + p * WIDTH);
#pragma GCC unroll 2
                for (size_t q = 0; q < SUM_TILE_QUERIES; q++) {
                    const doubles y = load(t->queries[q] + first + p * WIDTH);
                    sums[q][r][p] = add_term(kind, q % 2, sums[q][r][p], y, x);
                }
            }
    }
    for (size_t q = 0; q < SUM_TILE_QUERIES; q++)
        for (size_t r = 0; r < SUM_TILE_ROWS; r++)
            for (size_t p = 0; p < PASS_REGISTERS; p++)
                lanes[q][r][first_register + p] = sums[q][r][p];
}

static void tile_sums(annvil_metric metric, sum_tile *t) {
    tile_lanes lanes;
    for (size_t first = 0; first < REGISTERS; first += PASS_REGISTERS)
        if (metric == ANNVIL_L2 && t->has_exact_terms)
            sum_tile_pass(SUM_FUSED_SQUARED_DISTANCE, t, first, lanes);
        else if (metric == ANNVIL_L2)
            sum_tile_pass(SUM_SQUARED_DISTANCE, t, first, lanes);
        else if (t->has_exact_terms)
            sum_tile_pass(SUM_FUSED_DOT, t, first, lanes);
        else
            sum_tile_pass(SUM_DOT, t, first, lanes);
    for (size_t q = 0; q < SUM_TILE_QUERIES; q++)
        for (size_t r = 0; r < SUM_TILE_ROWS; r++)
            t->sums[q][r] = fold(lanes[q][r]);
}

static centred centre(double *row, const double *mean, double factor, double unit, size_t dim) {
    doubles square[REGISTERS], peak[REGISTERS];
    for (size_t r = 0; r < REGISTERS; r++)
        square[r] = peak[r] = broadcast(0);
    for (size_t first = 0; first < dim; first += LANES)
        for (size_t r = 0; r < REGISTERS; r++) {
            const size_t i = first + r * WIDTH;
            const doubles x =
                (load(row + i) * broadcast(factor) - load(mean + i)) * broadcast(unit);
            store(row + i, x);
            square[r] += x * x;
            peak[r] = max_abs(peak[r], x);
        }
    for (size_t r = 1; r < REGISTERS; r++)
        peak[0] = max_abs(peak[0], peak[r]);
    double peaks[WIDTH];
    store(peaks, peak[0]);
    centred result = {fold(square), 0};
    for (size_t i = 0; i < WIDTH; i++)
        result.peak = peaks[i] > result.peak ? peaks[i] : result.peak;
    return result;
}

static double quantise(const double *row, double inverse_step, int offset, size_t dim,
                       uint8_t *codes) {
    /* Every offset is even, so it does not change which way a tie rounds. */
    const doubles shift = broadcast(ROUNDING_SHIFT + offset);
    doubles rounding[REGISTERS], shifted[REGISTERS];
    for (size_t r = 0; r < REGISTERS; r++)
        rounding[r] = broadcast(0);
    for (size_t first = 0; first < dim; first += LANES) {
        for (size_t r = 0; r < REGISTERS; r++) {
            const doubles exact = load(row + first + r * WIDTH) * broadcast(inverse_step);
            shifted[r] = exact + shift;
            const doubles lost = exact - (shifted[r] - shift);
            rounding[r] += lost * lost;
        }
        store_codes(shifted, codes + first);
    }
    return fold(rounding);
}
