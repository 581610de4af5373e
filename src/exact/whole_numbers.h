/* Exact distances in integers, for data that holds only bytes, whatever type stores them. Every
 * float64 sum over such values is exact too, so the two agree to the bit.
 *
 * Each side is moved by 0 or 128 into the range that byte_dot takes. With q' = q - query_shift and
 * r' = r + row_shift, q.r = q'.r' - row_shift x sum(q') + query_shift x sum(r). */
#pragma once

#include "exact/distance.h"

/* What a vector adds to byte_dot's result. Under L2 that is its square less twice its share of the
 * dot product, and otherwise just the share. */
typedef struct whole_terms {
    int64_t added;
    double length;
} whole_terms;

typedef struct whole_queries {
    const exact_space *space;
    size_t dim;        /* padded */
    annvil_dtype rows; /* the kind of byte that rows are taken for */
    int query_shift, row_shift;
    int8_t *values; /* NULL if the queries are not bytes of one kind */
    whole_terms *terms;
} whole_queries;

/* Call whole_queries_free whether or not this succeeds. */
annvil_status whole_queries_init(whole_queries *w, const exact_space *space,
                                 const query_set *queries, annvil_error *err);
void whole_queries_free(whole_queries *w);

typedef struct whole_row {
    const uint8_t *bytes; /* NULL if the row holds other values */
    whole_terms terms;
} whole_row;

/* Fills `bytes`. `scratch` holds a prepared row. */
whole_row whole_row_of(const whole_queries *w, const double *prepared, double length,
                       double *scratch, uint8_t *bytes);

static inline double whole_distance(const whole_queries *w, size_t query, const whole_row *row) {
    const whole_terms q = w->terms[query];
    const int64_t dot = w->space->kernels->byte_dot(w->values + query * w->dim, row->bytes, w->dim);
    const int64_t added = q.added + row->terms.added;
    if (w->space->metric == ANNVIL_L2)
        return (double)(added - 2 * dot);
    return distance_from_dot(w->space->metric, (double)(added + dot), q.length, row->terms.length);
}
