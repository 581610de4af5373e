/* Seeded property test: the oracle against a naive float64 search, on awkward data, under every
 * instruction set that this CPU can run and under changing threads and memory budgets. */
#include "exact/head_start.h"
#include "exact/oracle.h"
#include "exact/screen.h"
#include "support.h"

#ifndef CASES
#define CASES 400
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
    SHAPE_COUNT
} shape;

typedef struct matrix {
    annvil_vectors *vectors;
    void *data;
} matrix;

static uint64_t seed;

static double element(shape kind, size_t row, size_t i, double row_scale, bool wide_range) {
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
    default:
        return x;
    }
}

static matrix make_matrix(shape kind, size_t rows, uint32_t dim, annvil_dtype dtype) {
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

static void free_matrix(matrix m) {
    annvil_vectors_close(m.vectors);
    free(m.data);
}

static double at(matrix m, size_t row, size_t i) {
    return scalar_at(m.data, m.vectors->dtype, row * m.vectors->dim + i);
}

/* The order of summation that docs/oracle.md promises. */
static double total(double lane[16]) {
    for (int half = 8; half >= 1; half /= 2)
        for (int i = 0; i < half; i++)
            lane[i] += lane[i + half];
    return lane[0];
}

static double naive_distance(annvil_metric metric, matrix queries, size_t query, matrix corpus,
                             size_t row) {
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

typedef struct scored {
    double distance;
    uint64_t row;
} scored;

static int by_distance_then_row(const void *left, const void *right) {
    const scored *a = left, *b = right;
    return a->distance != b->distance ? compare_double(a, b) : compare_u64(&a->row, &b->row);
}

static uint64_t run_oracle(const oracle_job *job, const char *isa, oracle_result *result) {
    task t;
    annvil_error err;
    const annvil_context context = {.size = sizeof context,
                                    .threads = 1 + (uint32_t)random_below(&seed, 4)};
    setenv("ANNVIL_ISA", isa, 1);
    CHECK(!task_begin(&t, &context, &err) && !oracle_search(job, &t, result), "%s", err.message);
    task_end(&t);
    return result->scored_pairs;
}

/* Stronger than right answers: no pair at all may be screened out at its own exact distance. */
static void check_bound(annvil_metric metric, matrix corpus, matrix queries, int number) {
    exact_space space;
    query_set prepared, rows;
    screen s;
    CHECK(!exact_space_init(&space, metric, corpus.vectors, queries.vectors, NULL) &&
              !query_set_load(&prepared, &space, queries.vectors, 0, queries.vectors->rows, NULL) &&
              !query_set_load(&rows, &space, corpus.vectors, 0, min_u64(corpus.vectors->rows, 30),
                              NULL) &&
              !screen_init(&s, &space, &prepared, &rows, NULL),
          "case %d", number);
    uint8_t *codes = alloc_zeroed(TILE_ROWS, s.dim);
    row_terms terms[TILE_ROWS] = {{0}};
    panel_terms panel = {.bar = {0}};
    const size_t width = min_u64(space.kernels->shape.panel_width, prepared.count);
    const tile t = {&space.kernels->shape,       s.dim, codes, terms,
                    screen_panel(&s, 0, &panel), &panel};
    for (size_t row = 0; row < rows.count; row++) {
        uint64_t passed[TILE_ROWS];
        terms[0] = screen_encode_row(&s, (double *)query_at(&rows, row), rows.lengths[row], codes);
        for (size_t query = 0; query < width; query++)
            panel.bar[query] =
                screen_bar(&s, query, naive_distance(metric, queries, query, corpus, row));
        space.kernels->screen(&t, passed);
        CHECK((~passed[0] & low_bits(width)) == 0, "case %d, %s, row %zu", number,
              space.kernels->isa, row);
    }
    free(codes);
    screen_free(&s);
    query_set_free(&prepared);
    query_set_free(&rows);
}

static void check_against_naive(oracle_job job, matrix corpus, matrix queries, int number) {
    const size_t rows = corpus.vectors->rows, query_count = queries.vectors->rows;
    scored *all = alloc_aligned(query_count * rows, sizeof *all);
    CHECK(all, "out of memory");
    for (size_t query = 0; query < query_count; query++) {
        for (size_t row = 0; row < rows; row++)
            all[query * rows + row] =
                (scored){bitset_has(job.excluded, row)
                             ? INFINITY
                             : naive_distance(job.metric, queries, query, corpus, row),
                         row};
        qsort(all + query * rows, rows, sizeof *all, by_distance_then_row);
    }
    for (const kernels *const *k = kernels_available(); *k; k++) {
        /* Half of the time, a budget so tight that the queries go in batches. */
        const uint64_t tight =
            264000 + (query_count + 2) * job.k * 17 + 500 * padded_dim(corpus.vectors->dim);
        job.memory_bytes = random_below(&seed, 2) ? tight : 0;
        oracle_result result;
        run_oracle(&job, (*k)->isa, &result);
        for (size_t i = 0; i < query_count * job.k; i++) {
            const scored *expected = &all[i / job.k * rows + i % job.k];
            CHECK(result.truth->ids[i] == expected->row &&
                      result.truth->distances[i] == expected->distance,
                  "case %d, %s, %s, result %zu", number, (*k)->isa, metric_name(job.metric), i);
        }
        oracle_result_free(&result);
        if (job.metric != ANNVIL_HAMMING)
            check_bound(job.metric, corpus, queries, number);
    }
    free(all);
}

static void check_random_case(int number) {
    const annvil_metric metric = (annvil_metric)(1 + number % 4);
    const shape kind = (shape)(number / 4 % SHAPE_COUNT);
    const shape query_kind =
        random_below(&seed, 5) ? kind : (shape)random_below(&seed, SHAPE_COUNT);
    const annvil_dtype dtype =
        (annvil_dtype)random_below(&seed, random_below(&seed, 2) ? 2 : DTYPE_COUNT);
    const annvil_dtype query_dtype = metric == ANNVIL_HAMMING || random_below(&seed, 4)
                                         ? dtype
                                         : (annvil_dtype)random_below(&seed, DTYPE_COUNT);
    const uint32_t dim = 1 + (uint32_t)random_below(&seed, random_below(&seed, 3) ? 20 : 300);
    const size_t rows = 1 + random_below(&seed, 300);
    const matrix corpus = make_matrix(kind, rows, dim, dtype);
    const matrix queries = make_matrix(query_kind, 1 + random_below(&seed, 80), dim, query_dtype);
    uint64_t excluded[5] = {0};
    oracle_job job = {.corpus = corpus.vectors,
                      .queries = queries.vectors,
                      .metric = metric,
                      .excluded = excluded};
    for (size_t row = 0; row + 1 < rows && number % 5 == 0; row++)
        if (random_below(&seed, 2)) {
            bitset_add(excluded, row);
            job.excluded_count++;
        }
    job.k = 1 + (uint32_t)random_below(&seed,
                                       min_u64(rows - job.excluded_count, number % 7 ? 12 : rows));
    check_against_naive(job, corpus, queries, number);
    free_matrix(corpus);
    free_matrix(queries);
}

/* A screen that let everything through would be right too, and useless. */
static void check_screen_prunes(void) {
    const size_t rows = 3000, query_count = 20;
    const matrix corpus = make_matrix(FAR_FROM_ORIGIN, rows, 64, ANNVIL_F32);
    const matrix queries = make_matrix(FAR_FROM_ORIGIN, query_count, 64, ANNVIL_F32);
    for (const kernels *const *k = kernels_available(); *k; k++)
        for (annvil_metric metric = ANNVIL_L2; metric <= ANNVIL_IP; metric++) {
            const oracle_job job = {
                .corpus = corpus.vectors, .queries = queries.vectors, .metric = metric, .k = 5};
            oracle_result result;
            CHECK(run_oracle(&job, (*k)->isa, &result) < rows * query_count / 20,
                  "%s, %s: %" PRIu64, (*k)->isa, metric_name(metric), result.scored_pairs);
            oracle_result_free(&result);
        }
    free_matrix(corpus);
    free_matrix(queries);
}

/* With `misleading`, the sampled rows are the nearest of all, so the first thresholds are too
 * tight. */
static void check_head_start(bool misleading) {
    const size_t rows = 3200, query_count = 70;
    const matrix corpus = make_matrix(BELL, rows, 4, ANNVIL_F32);
    const matrix queries = make_matrix(BELL, query_count, 4, ANNVIL_F32);
    float *values = corpus.data;
    for (size_t row = 0; row < rows && misleading; row++)
        values[row * 4] += row == sampled_row(row / SAMPLE_STRIDE) ? 0 : 20;
    const oracle_job job = {
        .corpus = corpus.vectors, .queries = queries.vectors, .metric = ANNVIL_L2, .k = 40};
    check_against_naive(job, corpus, queries, -1 - misleading);
    free_matrix(corpus);
    free_matrix(queries);
}

/* Ever closer rows would each enter the heap in turn, were it not for the head start. */
static void check_head_start_saves_work(void) {
    const size_t rows = 20000, query_count = 64;
    const matrix corpus = make_matrix(BELL, rows, 16, ANNVIL_F32);
    const matrix queries = make_matrix(BELL, query_count, 16, ANNVIL_F32);
    for (size_t row = 0; row < rows; row++)
        ((float *)corpus.data)[row * 16] = (float)(rows - row) / 20;
    const oracle_job job = {
        .corpus = corpus.vectors, .queries = queries.vectors, .metric = ANNVIL_L2, .k = 100};
    oracle_result result;
    CHECK(run_oracle(&job, "", &result) < rows * query_count / 10, "%" PRIu64, result.scored_pairs);
    oracle_result_free(&result);
    free_matrix(corpus);
    free_matrix(queries);
}

int main(void) {
    seed = announced_seed();
    for (int number = 0; number < CASES; number++)
        check_random_case(number);
    check_screen_prunes();
    check_head_start(false);
    check_head_start(true);
    check_head_start_saves_work();
    for (const kernels *const *k = kernels_available(); *k; k++)
        printf("%s: %d cases agree\n", (*k)->isa, CASES);
    return EXIT_SUCCESS;
}
