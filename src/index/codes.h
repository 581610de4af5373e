/* Vectors that are stored as codes: one for each dimension, or one for each run of dimensions. */
#pragma once

#include "base/scalars.h"

#define MAX_CODE_BITS 24

/* Field `i` of a row whose fields are packed from the lowest bit up. */
static inline uint32_t code_at(const uint8_t *row, unsigned bits, size_t i) {
    if (bits == 8)
        return row[i];
    const size_t first = i * bits;
    uint32_t window = 0;
    for (size_t byte = (first + bits - 1) / 8 + 1; byte-- > first / 8;)
        window = window << 8 | row[byte];
    return window >> first % 8 & (uint32_t)low_bits(bits);
}

/* Dimension i stands for lowest[i] + code x step[i]. */
typedef struct scalar_codec {
    unsigned bits;
    const double *lowest, *step;
} scalar_codec;

static inline double scalar_decode(const scalar_codec *codec, const uint8_t *row, size_t i) {
    return codec->lowest[i] + code_at(row, codec->bits, i) * codec->step[i];
}

/* Whether `row` is what `vector` would be encoded as, give or take some rounding. */
bool scalar_encodes(const scalar_codec *codec, const uint8_t *row, const double *vector,
                    size_t dim);

/* Product quantisation (Jegou, Douze and Schmid): a vector is split into `parts` subvectors, which
 * is faiss's M, and each is coded as its nearest centroid. */
typedef struct product_codec {
    uint32_t parts, part_dim;
    unsigned bits;
    const uint8_t *centroids; /* float32: parts x 2^bits x part_dim */
} product_codec;

static inline size_t product_table_size(const product_codec *codec) {
    return (size_t)codec->parts << codec->bits;
}

/* What each centroid adds to a row's distance: a squared distance, or minus a dot product. */
void product_fill_table(const product_codec *codec, annvil_metric metric, const double *query,
                        double *table);

static inline double product_distance(const product_codec *codec, const double *table,
                                      const uint8_t *row) {
    double sum = 0;
    for (size_t part = 0; part < codec->parts; part++)
        sum += table[(part << codec->bits) + code_at(row, codec->bits, part)];
    return sum;
}

/* Like scalar_encodes, for PQ codes. Overwrites `table`. */
bool product_encodes(const product_codec *codec, const uint8_t *row, const double *vector,
                     double *table);
