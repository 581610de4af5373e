/* Exact distances in integers, for data that holds only bytes, whatever type stores them. Every
 * float64 sum over such values is exact too, so the two agree to the bit. */
#pragma once

#include "exact/distance.h"

typedef struct whole_queries {
    const exact_space *space;
    size_t dim;        /* padded */
    annvil_dtype rows; /* the kind of byte that rows are taken for */
    int16_t *values;   /* NULL if some query is not whole */
    int64_t *squares;
} whole_queries;

/* Call whole_queries_free whether or not this succeeds. */
annvil_status whole_queries_init(whole_queries *w, const exact_space *space,
                                 const query_set *queries, annvil_error *err);
void whole_queries_free(whole_queries *w);

/* A row as bytes, which are `stored` or are put in `bytes`; NULL if it holds other values.
 * `scratch` holds a prepared row. */
const uint8_t *whole_row(const whole_queries *w, const uint8_t *stored, const double *prepared,
                         double length, double *scratch, uint8_t *bytes);

static inline double whole_distance(const whole_queries *w, size_t query, double query_length,
                                    const uint8_t *row, double row_length) {
    const kernels *k = w->space->kernels;
    const byte_sums sums = (w->rows == ANNVIL_I8 ? k->signed_bytes : k->unsigned_bytes)(
        w->values + query * w->dim, row, w->space->dim);
    if (w->space->metric == ANNVIL_L2)
        return (double)(w->squares[query] + sums.square - 2 * sums.dot);
    return distance_from_dot(w->space->metric, (double)sums.dot, query_length, row_length);
}
