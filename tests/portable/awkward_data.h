/* Seeded vectors that strain the oracle, and their distances by the plainest code. */
#pragma once

#include "exact/oracle.h"
#include "support.h"

#ifndef CASES
#define CASES 480
#endif

typedef enum shape {
    BELL,
    FAR_FROM_ORIGIN,
    NEAR_COPIES,
    LATTICE,
    WILD_LENGTHS,
    TINY,
    HUGE_VALUES,
    ONE_LOUD_DIMENSION,
    SOME_ZERO,
    BYTES,
    MOSTLY_BYTES,
    FEW_DIRECTIONS,
    SHAPE_COUNT
} shape;

typedef struct matrix {
    annvil_vectors *vectors;
    void *data;
} matrix;

static uint64_t seed;

/* Six waves, with weights that follow from the row's scale. */
static inline double along_few_directions(double row_scale, size_t i) {
    uint64_t of_row;
    double sum = 0;
    memcpy(&of_row, &row_scale, sizeof of_row);
    for (size_t wave = 1; wave <= 6; wave++)
        sum += random_bell(&of_row) * sin((double)(wave * i) / 7);
    return sum;
}

static inline double element(shape kind, size_t row, size_t i, double row_scale, bool wide_range) {
    uint64_t of_cluster = row % 3 * 1000 + i;
    const double x = random_bell(&seed);
    switch (kind) {
    case FAR_FROM_ORIGIN:
        return 1000 + x;
    case NEAR_COPIES:
        return random_bell(&of_cluster) * (1 + (wide_range ? 1e-15 : 1e-7) * x);
    case LATTICE:
        return round(x);
    case WILD_LENGTHS:
        return x * row_scale;
    case TINY:
        return x * (wide_range ? 1e-130 : 1e-41);
    case HUGE_VALUES:
        return x * (wide_range ? 1e130 : 1e37);
    case ONE_LOUD_DIMENSION:
        return i == 0 ? 1e4 * x : x;
    case SOME_ZERO:
        return row % 4 == 1 ? 0 : x;
    case BYTES:
        return round(127.5 + 42.5 * x);
    case MOSTLY_BYTES: /* with halves, and values that only the other kind of byte holds */
        return round(40 * x) + (row % 16 == 9 ? 0.5 : 0) + (row % 16 == 11 ? 130 : 0);
    case FEW_DIRECTIONS:
        return along_few_directions(row_scale, i) + 0.01 * x;
    default:
        return x;
    }
}

static inline matrix make_matrix(shape kind, size_t rows, uint32_t dim, annvil_dtype dtype) {
    matrix m = {.data = alloc_aligned(rows * dim, dtype_size(dtype))};
    CHECK(m.data, "out of memory");
    for (size_t row = 0; row < rows; row++) {
        const double scale = pow(10, (dtype == ANNVIL_F64 ? 40 : 8) * random_bell(&seed));
        for (size_t i = 0; i < dim; i++)
            store_scalar(m.data, dtype, row * dim + i,
                         element(kind, row, i, scale, dtype == ANNVIL_F64));
    }
    CHECK(!source_over_memory("test", m.data, rows, dim, dtype, &m.vectors, NULL), "no source");
    return m;
}

static inline void free_matrix(matrix m) {
    annvil_vectors_close(m.vectors);
    free(m.data);
}

static inline double at(matrix m, size_t row, size_t i) {
    return scalar_at(m.data, m.vectors->dtype, row * m.vectors->dim + i);
}

/* The order of summation that docs/oracle.md promises. */
static inline double total(double lane[16]) {
    for (int half = 8; half >= 1; half /= 2)
        for (int i = 0; i < half; i++)
            lane[i] += lane[i + half];
    return lane[0];
}

static inline double naive_distance(annvil_metric metric, matrix queries, size_t query,
                                    matrix corpus, size_t row) {
    double qq[16] = {0}, xx[16] = {0}, qx[16] = {0}, apart[16] = {0}, bits = 0;
    for (size_t i = 0; i < corpus.vectors->dim; i++) {
        const double q = at(queries, query, i), x = at(corpus, row, i);
        qq[i % 16] += q * q;
        xx[i % 16] += x * x;
        qx[i % 16] += q * x;
        apart[i % 16] += (q - x) * (q - x);
        if (metric == ANNVIL_HAMMING)
            bits += dtype_is_byte(corpus.vectors->dtype)
                        ? __builtin_popcount(((int)q ^ (int)x) & 255)
                        : (q > 0) != (x > 0);
    }
    if (metric == ANNVIL_COSINE) {
        const double lengths = sqrt(total(qq)) * sqrt(total(xx));
        return lengths == 0 ? 1 : 1 - total(qx) / lengths;
    }
    return metric == ANNVIL_L2 ? total(apart) : metric == ANNVIL_IP ? -total(qx) : bits;
}

typedef struct awkward_case {
    annvil_metric metric;
    matrix corpus, queries;
} awkward_case;

/* The number picks the metric and the shape, and the seed all else. */
static inline awkward_case make_case(int number, annvil_metric last_metric, size_t max_rows) {
    const annvil_metric metric = (annvil_metric)(1 + number % (int)last_metric);
    const shape kind = (shape)(number / (int)last_metric % SHAPE_COUNT);
    const shape query_kind =
        random_below(&seed, 5) ? kind : (shape)random_below(&seed, SHAPE_COUNT);
    const annvil_dtype dtype =
        (annvil_dtype)random_below(&seed, random_below(&seed, 2) ? 2 : DTYPE_COUNT);
    const annvil_dtype query_dtype = metric == ANNVIL_HAMMING || random_below(&seed, 4)
                                         ? dtype
                                         : (annvil_dtype)random_below(&seed, DTYPE_COUNT);
    const uint32_t dim = 1 + (uint32_t)random_below(&seed, random_below(&seed, 2) ? 20 : 200);
    const size_t rows = 1 + random_below(&seed, max_rows);
    const matrix corpus = make_matrix(kind, rows, dim, dtype);
    const size_t query_count = 1 + random_below(&seed, 80);
    const matrix queries = make_matrix(query_kind, query_count, dim, query_dtype);
    if (dtype == query_dtype && number % 7 < 2) /* a query that is not held out */
        memcpy(queries.data, (uint8_t *)corpus.data + (rows - 1) * source_row_bytes(corpus.vectors),
               source_row_bytes(corpus.vectors));
    return (awkward_case){metric, corpus, queries};
}

static inline uint64_t run_oracle_on(uint32_t threads, const oracle_job *job, const char *isa,
                                     oracle_result *result) {
    task t;
    annvil_error err;
    const annvil_context context = {.size = sizeof context, .threads = threads};
    setenv("ANNVIL_ISA", isa, 1);
    CHECK(!task_begin(&t, &context, &err) && !oracle_search(job, &t, result), "%s", err.message);
    task_end(&t);
    return result->scored_pairs;
}

static inline uint64_t run_oracle(const oracle_job *job, const char *isa, oracle_result *result) {
    return run_oracle_on(1 + (uint32_t)random_below(&seed, 4), job, isa, result);
}
