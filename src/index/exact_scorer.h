/* The oracle's distance from one query to the rows that a built-in index stores. */
#pragma once

#include "exact/topk.h"
#include "filter/rows.h"
#include "index/distance_counts.h"
#include "index/mask.h"
#include "kernels/kernels.h"

typedef struct plain_rows {
    annvil_metric metric;
    annvil_dtype dtype;
    uint32_t dim;
    size_t stride;
    const uint8_t *data; /* NULL in an index of codes alone */
} plain_rows;

typedef struct exact_scorer {
    const kernels *kernels;
    plain_rows rows;
    const row_group *allowed; /* the rows that the query may return; NULL for all */
    row_mask masked;          /* and those that it may not, whatever `allowed` says */
    double *query;            /* padded with zeros to working_dim */
    double square, length;
    bool is_integer;         /* the rows are bytes, and the query could be one of them */
    int16_t *integers;       /* the query as integers, if so */
    distance_counts *counts; /* of this thread's searches, to which each index adds its own */
} exact_scorer;

bool all_integers_within(const double *values, size_t count, double min, double max);

/* Call exact_scorer_free whether or not this succeeds. */
annvil_status exact_scorer_init(exact_scorer *s, const plain_rows *rows, distance_counts *counts,
                                annvil_error *err);
void exact_scorer_free(exact_scorer *s);
void exact_scorer_set(exact_scorer *s, const void *query, annvil_dtype dtype);
/* Squared L2, 1 - cosine, or minus the dot product. */
double exact_score(const exact_scorer *s, uint64_t row);
/* The same, while the row `next` is fetched. */
double exact_score_and_prefetch(const exact_scorer *s, uint64_t row, uint64_t next);
/* Scores the rows and pushes them onto the heap. */
void exact_push_rows(const exact_scorer *s, const uint32_t *rows, size_t count, topk_heap best);
void exact_push_allowed(const exact_scorer *s, topk_heap best);

static inline bool exact_allows(const exact_scorer *s, uint64_t row) {
    return group_has(s->allowed, row) && !mask_has(s->masked, row);
}

static inline const uint8_t *scored_row(const exact_scorer *s, uint64_t row) {
    return s->rows.data + row * s->rows.stride;
}

static inline __attribute__((always_inline)) void exact_prefetch(const exact_scorer *s,
                                                                 uint64_t row) {
    prefetch_bytes(scored_row(s, row), s->rows.stride);
}

/* How far the fetching of rows runs ahead of their use. */
static inline size_t exact_rows_ahead(const exact_scorer *s) {
    return divide_up(2048, s->rows.stride);
}
