/* The vectors that an index stores, and its own distance to them.
 *
 * A query is first cast as the rows were when they were added. Sums are exact integers or the
 * float64 of kernels.h, rounded to float32 once, or for scalar codes float32 in one order, so an
 * index answers alike on every CPU. */
#pragma once

#include "index/codes.h"
#include "index/distance_counts.h"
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
    STORED_BITS,
    STORED_SQ4, /* these three are the codes of a scalar_codec */
    STORED_SQ6,
    STORED_SQ8
} stored_type;

/* How a query becomes what the rows are compared with. */
typedef enum cast_rule {
    CAST_DEFAULT,    /* bytes: scaled to full-range length; bits: x > 0, high bit first */
    CAST_HUNDREDTHS, /* bytes: x times 100 */
    CAST_NON_ZERO,   /* bits: x != 0, high bit first */
    CAST_THRESHOLD,  /* bits: x > threshold, low bit first */
    CAST_AT_LEAST,   /* bits: x >= threshold, low bit first */
    CAST_FLOAT32,    /* floats and codes: to float32, however narrow the rows are */
    CAST_UNIT,       /* the same, and scaled to unit length */
    CAST_LOW_BYTE    /* codes with a step of 1: cut toward zero, and wrapped into their range */
} cast_rule;

/* A view into an index's file. */
typedef struct stored_rows {
    stored_type type;
    annvil_metric metric;
    cast_rule cast;
    bool negates_dot; /* the distance under ip is minus the dot product, not 1 - dot */
    uint32_t dim;
    const uint8_t *data;
    size_t stride;
    const uint64_t *offsets;   /* of each row from `data`; NULL if they are `stride` apart */
    const uint8_t *thresholds; /* float32; NULL means zeros */
    scalar_codec codec;
} stored_rows;

const char *stored_type_name(stored_type type);
size_t stored_row_bytes(stored_type type, uint32_t dim);

static inline const uint8_t *stored_row(const stored_rows *rows, uint64_t position) {
    return rows->data + (rows->offsets ? rows->offsets[position] : position * rows->stride);
}

/* Rows of 8 bits a dimension or fewer are codes. */
static inline distance_counts distances_to(const stored_rows *rows, uint64_t count) {
    return rows->type > STORED_BF16 ? (distance_counts){.codes = count}
                                    : (distance_counts){.vectors = count};
}

/* One dimension of a row that is not bits. */
double stored_value(const stored_rows *rows, uint64_t position, size_t i);

/* Whether a squared length is 1, to within the rounding of 16-bit floats. */
static inline bool is_unit_square(double square) {
    return square > 0.99 && square < 1.01;
}

bool stored_row_is_unit(const stored_rows *rows, uint64_t position);

/* Rows as the oracle takes them: small floats and codes as float32, and bits packed in bytes. */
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
    /* For scalar codes, which are under L2 or ip: the two arrays that their kernel takes, and what
     * the dot product gains from the codec's lowest values. */
    float *code_query, *steps;
    double dot_with_lowest;
    double square, length;
    double small_floats[256];
} row_scorer;

/* Call scorer_free whether or not this succeeds. */
annvil_status scorer_init(row_scorer *scorer, const stored_rows *rows, annvil_error *err);
void scorer_free(row_scorer *scorer);
void scorer_set_query(row_scorer *scorer, const void *query, annvil_dtype dtype, uint32_t dim);
/* Whether the cast query is that row, give or take its length and some rounding. */
bool scorer_query_matches(const row_scorer *scorer, uint64_t position);
/* Squared L2, 1 - cosine, 1 - dot or minus the dot, or differing bits. */
float scorer_distance(const row_scorer *scorer, uint64_t position);
/* The same, while the row `next` is fetched. */
float scorer_distance_prefetching(const row_scorer *scorer, uint64_t position, uint64_t next);
