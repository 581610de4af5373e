/* The vectors that an index stores, and its own distance to them.
 *
 * A query is first cast as the rows were when they were added. Sums are exact integers or the
 * float64 of kernels.h, rounded to float32 once, so an index answers alike on every CPU. */
#pragma once

#include "kernels/kernels.h"

typedef enum stored_type {
    STORED_F64,
    STORED_F32,
    STORED_F16,
    STORED_BF16,
    STORED_E5M2,
    STORED_E4M3,
    STORED_E3M2,
    STORED_E2M3,
    STORED_I8,
    STORED_U8,
    STORED_BITS
} stored_type;

/* How floats become bytes or bits. */
typedef enum cast_rule {
    CAST_USUAL,      /* bytes: scaled to full-range length; bits: x > 0, high bit first */
    CAST_HUNDREDTHS, /* bytes: x times 100 */
    CAST_NON_ZERO,   /* bits: x != 0, high bit first */
    CAST_THRESHOLD   /* bits: x > threshold, low bit first */
} cast_rule;

/* A view into an index's file. */
typedef struct stored_rows {
    stored_type type;
    annvil_metric metric;
    cast_rule cast;
    uint32_t dim;
    const uint8_t *data;
    size_t stride;
    const uint8_t *thresholds; /* float32, for CAST_THRESHOLD; NULL means zeros */
} stored_rows;

const char *stored_type_name(stored_type type);
size_t stored_row_bytes(stored_type type, uint32_t dim);

static inline const uint8_t *stored_row(const stored_rows *rows, uint64_t position) {
    return rows->data + position * rows->stride;
}

/* Rows as the oracle takes them: small floats as float32, and bits packed in bytes. */
annvil_dtype stored_plain_dtype(const stored_rows *rows);
uint32_t stored_plain_dim(const stored_rows *rows);
void stored_read_plain(const stored_rows *rows, uint64_t position, void *plain);

/* Whether queries of this shape can be cast. Bytes may be the packed bits themselves. */
bool stored_accepts(const stored_rows *rows, annvil_dtype dtype, uint32_t dim);

/* One thread's current query. */
typedef struct row_scorer {
    const stored_rows *rows;
    const kernels *kernels;
    double *query, *decoded;
    uint8_t *codes; /* the query as stored bytes or bits */
    int16_t *wide_codes;
    double square, length;
    double small_floats[256];
} row_scorer;

/* Call scorer_free whether or not this succeeds. */
annvil_status scorer_init(row_scorer *scorer, const stored_rows *rows, annvil_error *err);
void scorer_free(row_scorer *scorer);
void scorer_set_query(row_scorer *scorer, const void *query, annvil_dtype dtype, uint32_t dim);
/* Whether the cast query is that row, give or take its length and some rounding. */
bool scorer_query_is_stored_at(const row_scorer *scorer, uint64_t position);
/* Squared L2, 1 - cosine, 1 - dot, or differing bits. */
float scorer_distance(const row_scorer *scorer, uint64_t position);
