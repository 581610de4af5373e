#include "index/codes.h"

#include <math.h>

/* The squared relative error of a vector that has been through bfloat16 since it was added. */
#define ROUNDING 2e-5
/* Such rounding can pick the second-best centroid, which is then hardly farther. */
#define CENTROID_SLACK 1.05

bool scalar_encodes(const scalar_codec *codec, const uint8_t *row, const double *vector,
                    size_t dim) {
    double error = 0, allowed = 0;
    for (size_t i = 0; i < dim; i++) {
        const double highest = codec->lowest[i] + (double)low_bits(codec->bits) * codec->step[i];
        const double x = fmin(fmax(vector[i], codec->lowest[i]), highest);
        const double difference = x - scalar_decode(codec, row, i);
        error += difference * difference;
        allowed += codec->step[i] * codec->step[i] + ROUNDING * x * x;
    }
    return error <= allowed;
}

void product_fill_table(const product_codec *codec, annvil_metric metric, const double *query,
                        double *table) {
    const size_t dim = codec->part_dim;
    for (size_t entry = 0; entry < product_table_size(codec); entry++) {
        const double *part = query + (entry >> codec->bits) * dim;
        double sum = 0;
        for (size_t i = 0; i < dim; i++) {
            const double x = scalar_at(codec->centroids, ANNVIL_F32, entry * dim + i);
            sum += metric == ANNVIL_L2 ? (part[i] - x) * (part[i] - x) : -(part[i] * x);
        }
        table[entry] = sum;
    }
}

bool product_encodes(const product_codec *codec, const uint8_t *row, const double *vector,
                     double *table) {
    product_fill_table(codec, ANNVIL_L2, vector, table);
    double allowed = 0;
    for (size_t part = 0; part < codec->parts; part++) {
        double minimum = INFINITY;
        for (size_t entry = part << codec->bits; entry < (part + 1) << codec->bits; entry++)
            minimum = fmin(minimum, table[entry]);
        allowed += CENTROID_SLACK * minimum;
    }
    for (size_t i = 0; i < (size_t)codec->parts * codec->part_dim; i++)
        allowed += ROUNDING * vector[i] * vector[i];
    return product_distance(codec, table, row) <= allowed;
}
