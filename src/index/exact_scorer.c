#include "index/exact_scorer.h"

#include "exact/distance.h"
#include "index/coder.h"

#include <math.h>

bool all_integers_within(const double *values, size_t count, double min, double max) {
    /* Without a branch, since every query of a byte index comes this way. */
    uint64_t differences = 0;
    for (size_t i = 0; i < count; i++) {
        const double rounded = (values[i] + 0x1.8p52) - 0x1.8p52;
        const double raised = rounded > min ? rounded : min;
        const double gap = (raised < max ? raised : max) - values[i];
        differences |= load_uint(&gap, sizeof gap) << 1;
    }
    return differences == 0;
}

annvil_status exact_scorer_init(exact_scorer *s, const plain_rows *rows, distance_counts *counts,
                                annvil_error *err) {
    *s = (exact_scorer){.rows = *rows,
                        .counts = counts,
                        .query = alloc_aligned(working_dim(rows->dim), sizeof *s->query),
                        .integers = alloc_aligned(working_dim(rows->dim), sizeof *s->integers)};
    if (!s->query || !s->integers)
        return fail_memory(err);
    memset(s->query, 0, working_dim(rows->dim) * sizeof *s->query);
    memset(s->integers, 0, working_dim(rows->dim) * sizeof *s->integers);
    return kernels_choose(&s->kernels, err);
}

void exact_scorer_free(exact_scorer *s) {
    free(s->query);
    free(s->integers);
}

void exact_scorer_set(exact_scorer *s, const void *query, annvil_dtype dtype) {
    const size_t dim = s->rows.dim;
    const double min = s->rows.dtype == ANNVIL_I8 ? INT8_MIN : 0;
    s->square = s->kernels->sums[dtype].widen(query, dim, s->query);
    s->length = sqrt(s->square);
    s->is_integer =
        dtype_is_byte(s->rows.dtype) && all_integers_within(s->query, dim, min, min + UINT8_MAX);
    if (s->is_integer)
        for (size_t i = 0; i < dim; i++)
            s->integers[i] = (int16_t)s->query[i];
}

double exact_score(const exact_scorer *s, uint64_t row) {
    const plain_rows *rows = &s->rows;
    const uint8_t *stored = scored_row(s, row);
    const sum_kernels *sums = &s->kernels->sums[rows->dtype];
    double dot, square = 0;
    s->counts->vectors++;
    if (s->is_integer) { /* float64 is exact on such numbers too, so the result is the same */
        const byte_sums integers =
            (rows->dtype == ANNVIL_I8 ? s->kernels->signed_bytes
                                      : s->kernels->unsigned_bytes)(s->integers, stored, rows->dim);
        dot = (double)integers.dot;
        square = (double)integers.square;
        if (rows->metric == ANNVIL_L2)
            return s->square + square - 2 * dot;
    } else if (rows->metric == ANNVIL_L2) {
        return sums->squared_distance(s->query, stored, rows->dim);
    } else if (rows->metric == ANNVIL_IP) {
        dot = sums->dot(s->query, stored, rows->dim);
    } else {
        dot = sums->dot_and_square(s->query, stored, rows->dim, &square);
    }
    return distance_from_dot(rows->metric, dot, s->length, sqrt(square));
}

double exact_score_and_prefetch(const exact_scorer *s, uint64_t row, uint64_t next) {
    const plain_rows *rows = &s->rows;
    if (rows->dtype != ANNVIL_F32) {
        exact_prefetch(s, next);
        return exact_score(s, row);
    }
    const sum_pair sums = s->kernels->prefetching_sums(rows->metric, s->query, scored_row(s, row),
                                                       rows->dim, scored_row(s, next));
    s->counts->vectors++;
    return rows->metric == ANNVIL_L2
               ? sums.main
               : distance_from_dot(rows->metric, sums.main, s->length, sqrt(sums.square));
}

void exact_push_rows(const exact_scorer *s, const uint32_t *rows, size_t count, topk_heap best) {
    const size_t ahead = exact_rows_ahead(s);
    for (size_t i = 0; i < count && i < ahead; i++)
        exact_prefetch(s, rows[i]);
    for (size_t i = 0; i < count; i++) {
        if (i + ahead < count)
            exact_prefetch(s, rows[i + ahead]);
        topk_push(best, exact_score(s, rows[i]), rows[i]);
    }
}

void exact_push_allowed(const exact_scorer *s, topk_heap best) {
    group_cursor c = {.group = s->allowed};
    uint32_t rows[256];
    for (size_t count = COUNT_OF(rows); count == COUNT_OF(rows);) {
        uint64_t row;
        for (count = 0; count < COUNT_OF(rows) && group_next(&c, &row);) {
            rows[count] = (uint32_t)row;
            count += !mask_has(s->masked, row);
        }
        exact_push_rows(s, rows, count, best);
    }
}
