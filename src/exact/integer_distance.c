#include "exact/integer_distance.h"

#include <stdatomic.h>

/* No vector of bytes is longer. Up to this length, the quantise kernel is defined for every
 * value. */
#define MAX_LENGTH (255.0 * 256)

/* Converts the values to bytes. Returns false unless that is lossless. */
static bool to_bytes(const integer_queries *w, annvil_dtype kind, const double *values,
                     double length, double *scratch, uint8_t *bytes) {
    const kernels *k = w->space->kernels;
    if (length > MAX_LENGTH || k->quantise(values, 1, 0, w->dim, bytes) != 0)
        return false;
    k->sums[kind].widen(bytes, w->dim, scratch);
    return memcmp(scratch, values, w->dim * sizeof *values) == 0;
}

/* Moves the bytes by `shift`, and returns the sum that they had. */
static int64_t shift_bytes(uint8_t *bytes, size_t dim, annvil_dtype kind, int shift) {
    const uint8_t to_unsigned = kind == ANNVIL_I8 ? 128 : 0;
    uint32_t sum = 0;
    for (size_t i = 0; i < dim; i++) {
        sum += (uint8_t)(bytes[i] ^ to_unsigned);
        bytes[i] += (uint8_t)shift;
    }
    return sum - to_unsigned * (int64_t)dim;
}

static integer_terms terms_of(const integer_queries *w, double length, int64_t shift_term) {
    const int64_t square = (int64_t)(length * length + 0.5);
    return (integer_terms){w->space->metric == ANNVIL_L2 ? square - 2 * shift_term : shift_term,
                           length};
}

typedef struct query_conversion {
    const integer_queries *to;
    const query_set *queries;
    annvil_dtype kind;
    atomic_bool is_lossless;
} query_conversion;

static annvil_status convert_chunk(void *state, work_chunk chunk, annvil_error *err) {
    query_conversion *c = state;
    const integer_queries *w = c->to;
    double *scratch = alloc_aligned(w->dim, sizeof *scratch);
    if (!scratch)
        return fail_memory(err);
    for (size_t query = chunk.first; query < chunk.end && c->is_lossless; query++) {
        uint8_t *bytes = (uint8_t *)w->values + query * w->dim;
        const double length = c->queries->lengths[query];
        if (!to_bytes(w, c->kind, query_at(c->queries, query), length, scratch, bytes)) {
            c->is_lossless = false;
            break;
        }
        const int64_t sum =
            shift_bytes(bytes, w->dim, c->kind, -w->query_shift) - w->query_shift * (int64_t)w->dim;
        w->terms[query] = terms_of(w, length, -w->row_shift * sum);
    }
    free(scratch);
    return ANNVIL_OK;
}

annvil_status integer_queries_init(integer_queries *w, const exact_space *space,
                                   const query_set *queries, task *t) {
    static const annvil_dtype kinds[] = {ANNVIL_U8, ANNVIL_I8};
    const bool takes_unsigned = space->kernels->shape.row_offset != 0;
    *w = (integer_queries){.space = space, .dim = padded_dim(space->dim)};
    w->values = alloc_huge(queries->count, w->dim);
    w->terms = alloc_aligned(queries->count, sizeof *w->terms);
    if (!w->values || !w->terms)
        return fail_memory(t->err);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        w->rows = dtype_is_byte(space->corpus->dtype) ? space->corpus->dtype : kinds[i];
        w->query_shift = kinds[i] == ANNVIL_U8 ? 128 : 0;
        w->row_shift = (takes_unsigned ? 128 : 0) - (w->rows == ANNVIL_U8 ? 128 : 0);
        query_conversion c = {w, queries, kinds[i], true};
        TRY(for_query_chunks(queries->count, convert_chunk, &c, t));
        if (c.is_lossless)
            return ANNVIL_OK;
    }
    integer_queries_free(w);
    return ANNVIL_OK;
}

void integer_queries_free(integer_queries *w) {
    free(w->values);
    free(w->terms);
    *w = (integer_queries){0};
}

integer_row integer_row_of(const integer_queries *w, const double *prepared, double length,
                           double *scratch, uint8_t *bytes) {
    if (!to_bytes(w, w->rows, prepared, length, scratch, bytes))
        return (integer_row){0};
    const int64_t sum = shift_bytes(bytes, w->dim, w->rows, w->row_shift);
    return (integer_row){bytes, terms_of(w, length, w->query_shift * sum)};
}
