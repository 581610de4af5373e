/* Exact distances in integers, for data that holds only bytes, whatever type stores them. Every
 * float64 sum over such values is exact too, so the two agree to the bit.
 *
 * Each side is moved by 0 or 128 into the range that byte_dots takes. With q' = q - query_shift and
 * r' = r + row_shift, q.r = q'.r' - row_shift x sum(q') + query_shift x sum(r). */
#pragma once

#include "exact/distance.h"

/* The correction that a vector adds to the bytes' dot product: its term of the formula above, or
 * under L2 its squared length minus twice that term. */
typedef struct integer_terms {
    int64_t added;
    double length;
} integer_terms;

typedef struct integer_queries {
    const exact_space *space;
    size_t dim;        /* padded */
    annvil_dtype rows; /* int8 or uint8: how rows are converted */
    int query_shift, row_shift;
    int8_t *values; /* NULL if the queries are not bytes of one kind */
    integer_terms *terms;
} integer_queries;

/* Call integer_queries_free whether or not this succeeds. */
annvil_status integer_queries_init(integer_queries *w, const exact_space *space,
                                   const query_set *queries, task *t);
void integer_queries_free(integer_queries *w);

typedef struct integer_row {
    const uint8_t *bytes; /* NULL if the row holds other values */
    integer_terms terms;
} integer_row;

/* Fills `bytes`. `scratch` holds a prepared row. */
integer_row integer_row_of(const integer_queries *w, const double *prepared, double length,
                           double *scratch, uint8_t *bytes);

/* `dot` is that of the two vectors' bytes. */
static inline double integer_distance(const integer_queries *w, size_t query,
                                      const integer_row *row, int64_t dot) {
    const integer_terms q = w->terms[query];
    const int64_t added = q.added + row->terms.added;
    if (w->space->metric == ANNVIL_L2)
        return (double)(added - 2 * dot);
    return distance_from_dot(w->space->metric, (double)(added + dot), q.length, row->terms.length);
}
