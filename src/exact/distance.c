#include "exact/distance.h"

#include <math.h>

/* Within these limits, no sum or product of the distance overflows, and no length underflows. */
#define MIN_SQUARE 1e-280
#define MAX_SQUARE 1e280
/* A multiple of every panel's width, and of a tile's rows. */
#define QUERY_CHUNK 384

static size_t bit_count(const annvil_vectors *source) {
    return dtype_is_byte(source->dtype) ? 8 * (size_t)source->dim : source->dim;
}

annvil_status exact_space_init(exact_space *space, annvil_metric metric,
                               const annvil_vectors *corpus, const annvil_vectors *queries,
                               annvil_error *err) {
    *space = (exact_space){.metric = metric, .corpus = corpus, .queries = queries};
    if (!metric_name(metric))
        return fail(err, ANNVIL_E_USAGE, "a metric is needed: --metric l2, cosine, ip or hamming");
    TRY(kernels_choose(&space->kernels, err));
    const bool bits = metric == ANNVIL_HAMMING;
    space->dim = bits ? divide_up(bit_count(corpus), 8) : corpus->dim;
    space->vector_bytes =
        round_up(bits ? space->dim : padded_dim(space->dim) * sizeof(double), CACHE_LINE);
    const bool mixed_bits = bits && dtype_is_byte(corpus->dtype) != dtype_is_byte(queries->dtype);
    if (mixed_bits ? divide_up(bit_count(queries), 8) != space->dim : corpus->dim != queries->dim)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: the queries have %u dimensions, and %s has %u%s; embed both with the same "
                    "model",
                    queries->name, queries->dim, corpus->name, corpus->dim,
                    mixed_bits ? " (under hamming, a byte holds 8 of them)" : "");
    return ANNVIL_OK;
}

static annvil_status not_finite(const annvil_vectors *source, uint64_t row, size_t dimension,
                                double value, annvil_error *err) {
    return fail(err, ANNVIL_E_FORMAT,
                "%s: row %" PRIu64
                " (from 0) holds %s in dimension %zu; embed it again, or drop it",
                source->name, row, isnan(value) ? "NaN" : "infinity", dimension);
}

annvil_status check_row_values(const annvil_vectors *source, uint64_t row, const double *wide,
                               double square, annvil_error *err) {
    if (square >= MIN_SQUARE && square <= MAX_SQUARE)
        return ANNVIL_OK;
    if (source->ops && source->ops->row_in_file)
        row = source->ops->row_in_file(source, row);
    bool zero = true;
    for (size_t i = 0; i < source->dim; i++) {
        if (!isfinite(wide[i]))
            return not_finite(source, row, i, wide[i], err);
        zero = zero && wide[i] == 0;
    }
    if (zero)
        return ANNVIL_OK;
    return fail(err, ANNVIL_E_UNSUPPORTED,
                "%s: row %" PRIu64 " (from 0) has a length outside the limits of 1e-140 and 1e140; "
                "rescale the vectors",
                source->name, row);
}

static annvil_status pack_signs(const annvil_vectors *source, uint64_t row, const void *stored,
                                uint8_t *bits, annvil_error *err) {
    memset(bits, 0, divide_up(source->dim, 8));
    for (size_t i = 0; i < source->dim; i++) {
        const double value = scalar_at(stored, source->dtype, i);
        if (!isfinite(value))
            return not_finite(source, row, i, value, err);
        bits[i / 8] |= (uint8_t)((value > 0) << (7 - i % 8));
    }
    return ANNVIL_OK;
}

annvil_status exact_prepare(const exact_space *space, const annvil_vectors *source, uint64_t row,
                            const void *stored, void *vector, double *length, annvil_error *err) {
    if (space->metric == ANNVIL_HAMMING) {
        *length = 1;
        if (!dtype_is_byte(source->dtype))
            return pack_signs(source, row, stored, vector, err);
        memcpy(vector, stored, space->dim);
        return ANNVIL_OK;
    }
    const double square = space->kernels->sums[source->dtype].widen(stored, space->dim, vector);
    *length = sqrt(square);
    return check_row_values(source, row, vector, square, err);
}

annvil_status for_query_chunks(size_t count, chunk_step *work, void *state, task *t) {
    return parallel_for(
        &(parallel_loop){.count = count, .chunk_size = QUERY_CHUNK, .work = work, .state = state},
        t);
}

typedef struct query_loading {
    query_set *set;
    const exact_space *space;
    annvil_vectors *source;
    uint64_t first;
} query_loading;

static annvil_status query_set_alloc(query_set *set, const exact_space *space, size_t count,
                                     annvil_error *err) {
    *set = (query_set){.count = count,
                       .stride = space->vector_bytes,
                       .vectors = alloc_huge(count, space->vector_bytes),
                       .lengths = alloc_aligned(count, sizeof *set->lengths)};
    return set->vectors && set->lengths ? ANNVIL_OK : fail_memory(err);
}

static annvil_status load_chunk(void *state, work_chunk c, annvil_error *err) {
    const query_loading *l = state;
    const size_t size = source_row_bytes(l->source), per_read = divide_up(1 << 16, size);
    uint8_t *stored = alloc_aligned(per_read, size);
    annvil_status status = stored ? ANNVIL_OK : fail_memory(err);
    for (size_t i = c.first; i < c.end && !status; i++) {
        const size_t at = (i - c.first) % per_read;
        if (at == 0)
            status =
                source_read(l->source, l->first + i, min_u64(per_read, c.end - i), stored, err);
        if (!status)
            status = exact_prepare(l->space, l->source, l->first + i, stored + at * size,
                                   l->set->vectors + i * l->set->stride, &l->set->lengths[i], err);
    }
    free(stored);
    return status;
}

annvil_status query_set_load(query_set *set, const exact_space *space, annvil_vectors *queries,
                             uint64_t first, size_t count, annvil_error *err) {
    TRY(query_set_alloc(set, space, count, err));
    return load_chunk(&(query_loading){set, space, queries, first}, (work_chunk){.end = count},
                      err);
}

annvil_status query_set_load_in_parallel(query_set *set, const exact_space *space,
                                         annvil_vectors *queries, uint64_t first, size_t count,
                                         task *t) {
    if (!queries->random_access)
        return query_set_load(set, space, queries, first, count, t->err);
    TRY(query_set_alloc(set, space, count, t->err));
    return for_query_chunks(count, load_chunk, &(query_loading){set, space, queries, first}, t);
}

void query_set_free(query_set *set) {
    free(set->vectors);
    free(set->lengths);
    *set = (query_set){0};
}
