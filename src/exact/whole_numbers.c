#include "exact/whole_numbers.h"

#include <math.h>

/* The longest vector of bytes. Up to here, the kernel that rounds is defined for every value. */
#define LONGEST (255.0 * 256)

/* False if the values do not survive the way there and back. */
static bool to_bytes(const whole_queries *w, annvil_dtype kind, const double *values, double length,
                     double *scratch, uint8_t *bytes) {
    const kernels *k = w->space->kernels;
    if (length > LONGEST || k->quantise(values, 1, 0, w->dim, bytes) != 0)
        return false;
    k->sums[kind].widen(bytes, w->dim, scratch);
    return memcmp(scratch, values, w->dim * sizeof *values) == 0;
}

static bool store_queries(whole_queries *w, const query_set *queries, double *scratch) {
    uint8_t *bytes = (uint8_t *)(scratch + w->dim);
    for (size_t query = 0; query < queries->count; query++) {
        const double *vector = query_at(queries, query), length = queries->lengths[query];
        if (!to_bytes(w, ANNVIL_U8, vector, length, scratch, bytes)) {
            if (!to_bytes(w, ANNVIL_I8, vector, length, scratch, bytes))
                return false;
            w->rows = ANNVIL_I8;
        }
        for (size_t i = 0; i < w->dim; i++)
            w->values[query * w->dim + i] = (int16_t)vector[i];
        w->squares[query] = (int64_t)round(length * length);
    }
    return true;
}

annvil_status whole_queries_init(whole_queries *w, const exact_space *space,
                                 const query_set *queries, annvil_error *err) {
    *w = (whole_queries){.space = space, .dim = padded_dim(space->dim), .rows = ANNVIL_U8};
    w->values = alloc_huge(queries->count * w->dim, sizeof *w->values);
    w->squares = alloc_aligned(queries->count, sizeof *w->squares);
    double *scratch = alloc_aligned(w->dim, sizeof *scratch + 1);
    const annvil_status status = w->values && w->squares && scratch ? ANNVIL_OK : fail_memory(err);
    if (status || !store_queries(w, queries, scratch))
        whole_queries_free(w);
    else if (dtype_is_byte(space->corpus->dtype))
        w->rows = space->corpus->dtype;
    free(scratch);
    return status;
}

void whole_queries_free(whole_queries *w) {
    free(w->values);
    free(w->squares);
    *w = (whole_queries){0};
}

const uint8_t *whole_row(const whole_queries *w, const uint8_t *stored, const double *prepared,
                         double length, double *scratch, uint8_t *bytes) {
    if (w->space->corpus->dtype == w->rows)
        return stored;
    return to_bytes(w, w->rows, prepared, length, scratch, bytes) ? bytes : NULL;
}
