/* The exact distance, which defines the truth. docs/oracle.md gives the formulas. */
#pragma once

#include "base/parallel_for.h"
#include "formats/source.h"
#include "kernels/kernels.h"

/* A metric between the queries of one source and the rows of another. */
typedef struct exact_space {
    const kernels *kernels;
    annvil_metric metric;
    const annvil_vectors *corpus, *queries;
    size_t dim;          /* under hamming, the bytes of packed bits */
    size_t vector_bytes; /* of the buffer that exact_prepare fills; whole cache lines */
} exact_space;

/* Fails if the dimensions differ. */
annvil_status exact_space_init(exact_space *space, annvil_metric metric,
                               const annvil_vectors *corpus, const annvil_vectors *queries,
                               annvil_error *err);

/* Refuses a widened row that holds NaN or infinity, or whose `square` float64 cannot hold. */
annvil_status check_row_values(const annvil_vectors *source, uint64_t row, const double *wide,
                               double square, annvil_error *err);

/* Turns a stored row of `source` into padded doubles, or under hamming into packed bits, and gives
 * its length. Refuses NaN, infinity and lengths that float64 cannot square. */
annvil_status exact_prepare(const exact_space *space, const annvil_vectors *source, uint64_t row,
                            const void *stored, void *vector, double *length, annvil_error *err);

/* What the distance needs of a corpus row: its stored bytes, or under hamming its prepared bits. */
typedef struct exact_row {
    const void *data;
    double length;
} exact_row;

static inline exact_row exact_row_of(const exact_space *space, const void *stored,
                                     const void *prepared, double length) {
    return (exact_row){space->metric == ANNVIL_HAMMING ? prepared : stored, length};
}

static inline double distance_from_dot(annvil_metric metric, double dot, double query_length,
                                       double row_length) {
    if (metric == ANNVIL_IP)
        return 0 - dot;
    return query_length == 0 || row_length == 0 ? 1 : 1 - dot / (query_length * row_length);
}

/* The number that rows are ranked by. For L2 it is the squared distance. */
static inline double exact_distance(const exact_space *space, const void *query,
                                    double query_length, exact_row row) {
    const sum_kernels *sums = &space->kernels->sums[space->corpus->dtype];
    if (space->metric == ANNVIL_L2)
        return sums->squared_distance(query, row.data, space->dim);
    if (space->metric == ANNVIL_HAMMING)
        return space->kernels->hamming(query, row.data, space->dim);
    return distance_from_dot(space->metric, sums->dot(query, row.data, space->dim), query_length,
                             row.length);
}

/* Prepared queries, side by side. */
typedef struct query_set {
    size_t count, stride;
    uint8_t *vectors;
    double *lengths;
} query_set;

/* Call query_set_free whether or not this succeeds. */
annvil_status query_set_load(query_set *set, const exact_space *space, annvil_vectors *queries,
                             uint64_t first, size_t count, annvil_error *err);
/* The same on the task's threads. */
annvil_status query_set_load_in_parallel(query_set *set, const exact_space *space,
                                         annvil_vectors *queries, uint64_t first, size_t count,
                                         task *t);
void query_set_free(query_set *set);

/* Runs `work` over chunks of queries on the task's threads. No two chunks share a panel. */
annvil_status for_query_chunks(size_t count, chunk_step *work, void *state, task *t);

static inline const void *query_at(const query_set *set, size_t query) {
    return set->vectors + query * set->stride;
}
