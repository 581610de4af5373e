/* The inner loops of the built-in indexes. Sums are exact integers, or float32 in one fixed order
 * that is fused in all tables or in none, so every table gives the same bits and builds the same
 * index. */
#pragma once

#include "base/scalars.h"

#define KERNEL_BODY static inline __attribute__((always_inline))

/* Rows and queries are padded with zeros to a multiple of this. */
#define ROW_UNIT 32

/* Each gives a squared Euclidean distance, unless it says otherwise. */
typedef enum comparison {
    COMPARE_UNSIGNED_BYTES,
    COMPARE_SIGNED_BYTES,
    COMPARE_FLOATS_TO_UNSIGNED, /* a float32 query, and rows of bytes */
    COMPARE_FLOATS_TO_SIGNED,
    COMPARE_FLOATS,
    COMPARE_FLOATS_BY_DOT, /* minus the dot product */
    COMPARE_CODES8,        /* both sides from -127 to 127; the formula is at coded_query */
    COMPARE_CODES4, /* byte i of a row's unit holds dimensions i and, in its high half, 32 + i */
    COMPARISON_COUNT
} comparison;

/* The scale and bias that are stored after a row's codes. */
typedef struct code_terms {
    float step, bias;
} code_terms;

typedef struct coded_rows {
    comparison comparison;
    size_t width; /* the bytes of a row's values, in whole units */
    size_t stride;
    const uint8_t *data;
} coded_rows;

/* Between codes the distance is
 *   (bias + row_weight x row.bias) - 2 x (step x row.step) x (dot of the codes - offset). */
typedef struct coded_query {
    comparison comparison;
    const void *values;
    float step, bias, row_weight, offset;
} coded_query;

/* `which` lists the rows; NULL means the first `count`. */
typedef void distance_kernel(const coded_query *query, const coded_rows *rows,
                             const uint32_t *which, size_t count, float *distances);

/* Product quantisation. Subspace p has the dimensions from starts[p] up to starts[p + 1]. */
typedef struct codebook {
    uint32_t subspaces, codewords; /* 16 or 256 codewords for each subspace */
    const uint32_t *starts;
    const float *values; /* for each dimension, its value in each codeword */
} codebook;

/* A block holds the codes of this many rows, subspace by subspace. With 16 codewords, a byte holds
 * two subspaces, the even one in its low half. */
#define BLOCK_ROWS 32
/* The entries of a table for 16 codewords go from 0 to twice this, so that two add up in a byte. */
#define NIBBLE_TABLE_ZERO 63

/* Where a row's byte lies among the 32 of a block, so that sums come out in row order. */
static inline size_t block_slot(size_t row) {
    return row % 16 * 2 + row / 16;
}

/* A row's score is (its bias + offset) + scale x the sum of its table entries. */
typedef struct block_scan {
    const void *table; /* bytes for 16 codewords, floats for 256 */
    size_t code_bytes; /* of one row */
    float scale, offset, limit;
    ptrdiff_t ahead; /* with 16 codewords, the codes this many bytes on are fetched meanwhile */
} block_scan;

/* Writes a block's scores, and returns a bit for each that is at most the limit. */
typedef uint32_t block_kernel(const block_scan *scan, const uint8_t *codes, const float *biases,
                              float scores[BLOCK_ROWS]);

typedef struct index_kernels {
    distance_kernel *distances[COMPARISON_COUNT];
    /* The sum of (query - step x code)^2, or with NULL steps, of query x code. The floats are
     * padded with zeros to a multiple of 8, and the codes are not. */
    float (*scalar_codes)(const float *query, const float *steps, const uint8_t *codes, size_t dim);
    /* Gives a byte to each code of 4 or 6 bits, for that many groups of four. */
    void (*unpack_codes)(unsigned bits, const uint8_t *row, size_t groups, uint8_t *codes);
    /* The nearest codeword for each subspace, to within the last 8 bits of the distance. */
    void (*pq_encode)(const codebook *book, const float *vector, uint8_t *codes);
    /* Each codeword's dot product with its subspace of the query; returns the largest in size. */
    float (*fill_table)(const codebook *book, const float *query, float *table);
    /* bytes = round(table x factor) + NIBBLE_TABLE_ZERO */
    void (*narrow_table)(const float *table, size_t count, float factor, uint8_t *bytes);
    block_kernel *scan_nibbles, *scan_bytes;
} index_kernels;

extern const index_kernels index_kernels_scalar, index_kernels_avx2, index_kernels_avx512,
    index_kernels_neon;
