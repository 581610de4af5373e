/* Seeded property test: the oracle against a naive float64 search, on awkward data, under every
 * instruction set that this CPU can run and under changing threads and memory budgets. */
#include "awkward_data.h"
#include "exact/sampled_threshold.h"
#include "exact/topk.h"

typedef struct scored {
    double distance;
    uint64_t row;
} scored;

static int by_distance_then_row(const void *left, const void *right) {
    const scored *a = left, *b = right;
    return a->distance != b->distance ? compare_double(a, b) : compare_u64(&a->row, &b->row);
}

static bool equals_a_row(const oracle_job *job, matrix corpus, matrix queries, size_t query) {
    for (size_t row = 0; row < corpus.vectors->rows; row++) {
        size_t i = 0;
        while (i < corpus.vectors->dim && at(queries, query, i) == at(corpus, row, i))
            i++;
        if (i == corpus.vectors->dim && !bitset_has(job->excluded, row))
            return true;
    }
    return false;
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
        /* Half of the time, a budget so tight that the queries go in batches, with no prefix. */
        const uint64_t tight =
            266000 + (query_count + 2) * job.k * 17 + 1500 * padded_dim(corpus.vectors->dim);
        job.memory_bytes = random_below(&seed, 2) ? tight : 0;
        oracle_result result;
        run_oracle(&job, (*k)->isa, &result);
        for (size_t i = 0; i < query_count * job.k; i++) {
            const scored *expected = &all[i / job.k * rows + i % job.k];
            CHECK(result.truth->ids[i] == expected->row &&
                      result.truth->distances[i] == expected->distance,
                  "case %d, %s, %s, result %zu", number, (*k)->isa, metric_name(job.metric), i);
        }
        for (size_t query = 0; query < query_count && job.metric != ANNVIL_HAMMING; query++)
            CHECK(result.equals_a_row[query] == equals_a_row(&job, corpus, queries, query),
                  "case %d, %s, query %zu", number, (*k)->isa, query);
        oracle_result_free(&result);
    }
    free(all);
}

static void check_random_case(int number) {
    const awkward_case c = make_case(number, ANNVIL_HAMMING, 300);
    const matrix corpus = c.corpus, queries = c.queries;
    const size_t rows = corpus.vectors->rows;
    uint64_t excluded[5] = {0};
    oracle_job job = {.corpus = corpus.vectors,
                      .queries = queries.vectors,
                      .metric = c.metric,
                      .prefix = PREFIX_ALWAYS,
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

/* With `misleading`, the sampled rows are the nearest of all, so the first thresholds are too
 * tight. */
static void check_sampled_threshold(bool misleading) {
    const size_t rows = 3200, query_count = 70;
    const matrix corpus = make_matrix(BELL, rows, 4, ANNVIL_F32);
    const matrix queries = make_matrix(BELL, query_count, 4, ANNVIL_F32);
    float *values = corpus.data;
    for (size_t row = 0; row < rows && misleading; row++)
        values[row * 4] += row == sampled_row(row / MIN_SAMPLE_STRIDE, MIN_SAMPLE_STRIDE) ? 0 : 20;
    const oracle_job job = {
        .corpus = corpus.vectors, .queries = queries.vectors, .metric = ANNVIL_L2, .k = 40};
    check_against_naive(job, corpus, queries, -1 - misleading);
    free_matrix(corpus);
    free_matrix(queries);
}

typedef enum unkind_input {
    SORTED,
    SORTED_STREAM,
    HUGE_QUERY,
    COPIES,
    LOUD_DIMENSION,
    UNKIND_COUNT
} unkind_input;

static void make_unkind(unkind_input kind, matrix corpus, matrix queries) {
    const size_t rows = corpus.vectors->rows, dim = corpus.vectors->dim;
    float *x = corpus.data, *q = queries.data;
    for (size_t row = 0; row < rows; row++) {
        if (kind == SORTED || kind == SORTED_STREAM)
            x[row * dim] = (float)(rows - row) / 20;
        if (kind == COPIES && row % 2)
            memset(x + row * dim, 0, dim * sizeof *x);
        if (kind == LOUD_DIMENSION) /* with two values, so that it alone rules out only half */
            x[row * dim] += row % 2 ? 200 : -200;
    }
    for (size_t i = 0; kind == HUGE_QUERY && i < dim; i++)
        q[i] *= 1e6F;
    for (size_t query = 0; kind == LOUD_DIMENSION && query < queries.vectors->rows; query++)
        q[query * dim] += query % 2 ? 200 : -200;
    corpus.vectors->random_access = kind != SORTED_STREAM;
}

/* Each of these would have a fifth of the pairs or more scored, were it not for the sampled
 * threshold, the trimmed mean, the chains of copies or the float32 product. */
static void check_no_cliff(unkind_input kind) {
    const size_t rows = 12000, query_count = 64;
    const uint32_t dim = kind == LOUD_DIMENSION ? 256 : 16;
    const matrix corpus = make_matrix(BELL, rows, dim, ANNVIL_F32);
    const matrix queries = make_matrix(BELL, query_count, dim, ANNVIL_F32);
    make_unkind(kind, corpus, queries);
    const oracle_job job = {.corpus = corpus.vectors,
                            .queries = queries.vectors,
                            .metric = ANNVIL_L2,
                            .k = 10,
                            .memory_bytes = kind == SORTED_STREAM ? 400000 : 0};
    oracle_result result;
    const size_t pairs = rows * query_count;
    CHECK(run_oracle_on(1, &job, "", &result) < pairs / (kind == SORTED_STREAM ? 6 : 12),
          "input %d: %" PRIu64, kind, result.scored_pairs);
    oracle_result_free(&result);
    /* With more threads the count depends on how they are scheduled. */
    CHECK(run_oracle(&job, "", &result) < pairs / 2, "input %d: %" PRIu64, kind,
          result.scored_pairs);
    for (size_t query = 0; query < query_count; query += 21) {
        size_t before_last = 0;
        const size_t last = (query + 1) * job.k - 1;
        for (size_t row = 0; row < rows; row++)
            before_last +=
                ranks_before(naive_distance(job.metric, queries, query, corpus, row), row,
                             result.truth->distances[last], result.truth->ids[last]);
        CHECK(before_last == job.k - 1, "input %d, query %zu", kind, query);
    }
    oracle_result_free(&result);
    free_matrix(corpus);
    free_matrix(queries);
}

/* Most rows are of one length and share no dimension with most queries, so they tie under every
 * metric. Of the others, some are nearer, copies or deleted. Where a pair does share a dimension,
 * its values differ in size, so that a fused square would round differently. */
static void check_ties(annvil_metric metric, size_t query_count, annvil_dtype query_dtype,
                       size_t rows, uint32_t dim) {
    const size_t half = dim / 2, period = rows / 8;
    const matrix corpus = make_matrix(BELL, rows, dim, ANNVIL_F32);
    const matrix queries = make_matrix(BELL, query_count, dim, query_dtype);
    for (size_t i = 0; i < query_count * dim; i++)
        if (i % dim >= half)
            store_scalar(queries.data, query_dtype, i,
                         i / dim % 7 == 6 ? random_unit(&seed) / 1000 : 0);
    for (size_t row = 0; row < rows; row++) {
        float *x = (float *)corpus.data + row * dim;
        const bool is_nearer = row % period == period - 2, is_dense = row / period % 2;
        for (size_t i = 0; i < dim; i++)
            if (i < half)
                x[i] = is_nearer && is_dense ? x[i] / 1000 : 0;
            else
                x[i] = is_nearer ? (float)random_unit(&seed) * 0.8F : copysignf(0.5F, x[i]);
        if (row % period == period - 1)
            memcpy(x, x - dim, dim * sizeof *x);
    }
    uint64_t deleted[64] = {0};
    oracle_job job = {.corpus = corpus.vectors,
                      .queries = queries.vectors,
                      .metric = metric,
                      .k = 20,
                      .excluded = deleted};
    for (size_t row = 4; row < rows; row += 9, job.excluded_count++)
        bitset_add(deleted, row);
    check_against_naive(job, corpus, queries, -3);
    oracle_result result;
    job.memory_bytes = 10000 * (uint64_t)dim;
    run_oracle(&job, "", &result);
    CHECK(result.tiled_rows > rows / 4, "%s: %" PRIu64, metric_name(metric), result.tiled_rows);
    oracle_result_free(&result);
    free_matrix(corpus);
    free_matrix(queries);
}

/* Enough queries to be prepared on several threads. One late query, or every third row, may hold
 * something other than bytes. */
static void check_many_queries(annvil_metric metric, bool has_odd_query, bool has_odd_rows) {
    const size_t rows = 150, query_count = 800, dim = 40;
    const matrix corpus = make_matrix(BELL, rows, dim, ANNVIL_F32);
    const matrix queries = make_matrix(BELL, query_count, dim, ANNVIL_F32);
    float *x = corpus.data, *q = queries.data;
    for (size_t i = 0; i < rows * dim; i++)
        x[i] = (float)random_below(&seed, 256) + (has_odd_rows && i % (3 * dim) == 0 ? 0.5F : 0);
    for (size_t i = 0; i < query_count * dim; i++)
        q[i] = (float)random_below(&seed, 256);
    q[(query_count - 1) * dim] += has_odd_query ? 0.5F : 0;
    const oracle_job job = {.corpus = corpus.vectors,
                            .queries = queries.vectors,
                            .metric = metric,
                            .k = 10,
                            .prefix = PREFIX_ALWAYS};
    check_against_naive(job, corpus, queries, -4);
    free_matrix(corpus);
    free_matrix(queries);
}

int main(void) {
    seed = announced_seed();
    for (int number = 0; number < CASES; number++)
        check_random_case(number);
    check_sampled_threshold(false);
    check_sampled_threshold(true);
    for (unkind_input kind = 0; kind < UNKIND_COUNT; kind++)
        check_no_cliff(kind);
    check_many_queries(ANNVIL_L2, false, true);
    check_many_queries(ANNVIL_COSINE, true, false);
    check_many_queries(ANNVIL_IP, false, false);
    check_ties(ANNVIL_L2, 33, ANNVIL_F32, 4001, 42);
    check_ties(ANNVIL_L2, 99, ANNVIL_F32, 401, 1026); /* several groups of queries */
    check_ties(ANNVIL_COSINE, 33, ANNVIL_F32, 4001, 42);
    check_ties(ANNVIL_IP, 7, ANNVIL_F64, 4001, 42);
    for (const kernels *const *k = kernels_available(); *k; k++)
        printf("%s: %d cases agree\n", (*k)->isa, CASES);
    return EXIT_SUCCESS;
}
