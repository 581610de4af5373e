#include "exact/oracle.h"

#include "exact/block.h"
#include "exact/sampled_threshold.h"

#include <math.h>

/* A small block is still in the L2 cache when its rows are scored, and a large one fetches each
 * query less often. So blocks grow with the queries, between these sizes. */
#define MIN_BLOCK_CODE_BYTES (256 << 10)
#define MAX_BLOCK_CODE_BYTES (512 << 10)
#define QUERIES_PER_BLOCK_ROW 4
#define MAX_BLOCK_ROWS 1536
/* With a few queries, a block must still be in the L2 cache after it is read. */
#define FLOAT_BLOCK_BYTES (256 << 10)
/* Rows in memory are not copied, and there every new block breaks the run of prefetches. */
#define FLOAT_VIEW_BYTES (2 << 20)
#define ROW_SAMPLE_BYTES (256 << 10)

annvil_status check_k_fits(uint32_t k, const annvil_vectors *corpus, uint64_t rows,
                           annvil_error *err) {
    if (k > rows)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: k = %u exceeds its %" PRIu64 " rows%s; choose a smaller -k", corpus->name,
                    k, rows, rows < corpus->rows ? " that are not deleted" : "");
    return ANNVIL_OK;
}

static uint64_t bytes_per_query(const exact_space *space, uint32_t k, unsigned threads) {
    const uint64_t always =
        space->vector_bytes + sizeof(double) + shared_topk_bytes_per_query(k, threads);
    const size_t dim = padded_dim(space->dim);
    const uint64_t integer_bytes = dim + sizeof(integer_terms);
    const uint64_t sample_bytes = min_u64(k, k / 16 + 16) * sizeof(scored_row);
    return space->metric == ANNVIL_HAMMING
               ? always
               : always + panels_bytes_per_query(dim) + sizeof(double) + integer_bytes +
                     prefix_bytes_per_query(dim) +
                     product_bytes_per_query(&space->kernels->shape, dim) + sample_bytes +
                     threads * support_words(space) * sizeof(uint64_t);
}

/* Divides the memory budget. The result comes first, blocks get up to half of the rest, and queries
 * what is left. Queries that do not fit go in batches, each with its own pass over the corpus. */
static annvil_status plan_scan(const oracle_job *job, const exact_space *space, const task *t,
                               scan_plan *plan) {
    const uint64_t queries = job->queries->rows, rows = job->corpus->rows;
    const uint64_t result = oracle_result_bytes(queries, job->k);
    const uint64_t per_row = block_bytes_per_row(space),
                   per_query = bytes_per_query(space, job->k, t->threads);
    const uint64_t per_thread = block_fixed_bytes(space);
    uint64_t fixed = size_sum(result, ROW_SAMPLE_BYTES + 24 * space->vector_bytes);
    const uint64_t min_bytes = size_sum(fixed, 2 * (TILE_ROWS * per_row + per_thread + per_query));
    const uint64_t budget =
        job->memory_bytes ? job->memory_bytes : size_sum(result, ORACLE_DEFAULT_MEMORY);
    if (budget < min_bytes)
        return fail(t->err, ANNVIL_E_MEMORY,
                    "%u neighbours for each of %" PRIu64 " queries need at least --memory %" PRIu64
                    "M; raise it, or lower -k",
                    job->k, queries, divide_up(min_bytes, 1 << 20));
    const uint64_t for_prefix = prefix_fixed_bytes(padded_dim(space->dim), t->threads);
    plan->prefix = budget - min_bytes >= 4 * for_prefix ? job->prefix : PREFIX_NEVER;
    fixed += plan->prefix == PREFIX_NEVER ? 0 : for_prefix;
    const uint64_t for_blocks = (budget - fixed) / 2;
    const uint64_t useful =
        min_u64(divide_up(rows, TILE_ROWS), for_blocks / (TILE_ROWS * per_row + per_thread));
    const unsigned threads = (unsigned)min_u64(t->threads, useful);
    plan->threads = threads > 1 ? threads : 1;

    uint64_t block = max_u64(queries / QUERIES_PER_BLOCK_ROW, MIN_BLOCK_CODE_BYTES / space->dim);
    block = min_u64(block, min_u64(MAX_BLOCK_CODE_BYTES / space->dim, MAX_BLOCK_ROWS));
    if (queries <= MAX_FLOAT_QUERIES)
        block = (source_view(job->corpus, 0) ? FLOAT_VIEW_BYTES : FLOAT_BLOCK_BYTES) /
                source_row_bytes(job->corpus);
    block = min_u64(block, (for_blocks / plan->threads - per_thread) / per_row);
    block = min_u64(block, rows / plan->threads / 4);
    plan->block_rows = max_u64(block / TILE_ROWS, 1) * TILE_ROWS;
    const uint64_t blocks = plan->threads * (plan->block_rows * per_row + per_thread);
    const uint64_t batches = divide_up(queries, (budget - fixed - blocks) / per_query);
    plan->batch_queries = divide_up(queries, batches);
    return ANNVIL_OK;
}

static annvil_status load_row_sample(const oracle_job *job, const exact_space *space,
                                     query_set *sample, annvil_error *err) {
    const uint64_t wanted = divide_up(ROW_SAMPLE_BYTES, space->vector_bytes);
    uint64_t first = 0, count = 1;
    while (bitset_has(job->excluded, first))
        first++;
    while (count < wanted && first + count < job->corpus->rows &&
           !bitset_has(job->excluded, first + count))
        count++;
    return query_set_load(sample, space, job->corpus, first, count, err);
}

static annvil_status search_batch(const oracle_job *job, scan_job *scan, task *t,
                                  uint64_t *zero_queries) {
    const exact_space *space = scan->space;
    const size_t count = min_u64(scan->plan->batch_queries, job->queries->rows - scan->first_query);
    query_set queries, sample = {0};
    screens chosen = {0};
    const screen_request request = {space,
                                    &queries,
                                    &sample,
                                    job->corpus->rows - job->excluded_count,
                                    job->k,
                                    scan->plan->threads,
                                    scan->plan->prefix};
    annvil_status status =
        query_set_load_in_parallel(&queries, space, job->queries, scan->first_query, count, t);
    if (!status && screens_need_codes(space, count) && space->metric == ANNVIL_IP)
        status = load_row_sample(job, space, &sample, t->err);
    if (!status)
        status = screens_init(&chosen, &request, t);
    if (!status) {
        for (size_t query = 0; query < count; query++)
            *zero_queries += queries.lengths[query] == 0;
        scan->queries = &queries;
        scan->screens = &chosen;
        status = job->limits ? scan_corpus(scan, t) : scan_with_sampled_thresholds(scan, t);
        scan->queries = NULL;
        scan->screens = NULL;
    }
    screens_free(&chosen);
    query_set_free(&sample);
    query_set_free(&queries);
    return status;
}

static annvil_status prepare(const oracle_job *job, task *t, exact_space *space, scan_plan *plan) {
    TRY(exact_space_init(space, job->metric, job->corpus, job->queries, t->err));
    TRY(check_k_fits(job->k, job->corpus, job->corpus->rows - job->excluded_count, t->err));
    return plan_scan(job, space, t, plan);
}

annvil_status oracle_check(const oracle_job *job, task *t) {
    return prepare(job, t, &(exact_space){0}, &(scan_plan){0});
}

annvil_status oracle_result_new(uint64_t queries, uint32_t k, annvil_metric metric,
                                oracle_result *result, annvil_error *err) {
    *result = (oracle_result){0};
    TRY(neighbours_new(queries, k, &result->truth, err));
    result->truth->metric = metric;
    result->equals_a_row = alloc_zeroed(queries, 1);
    return result->equals_a_row ? ANNVIL_OK : fail_memory(err);
}

void take_roots(annvil_neighbours *truth) {
    for (uint64_t i = 0; truth->metric == ANNVIL_L2 && i < truth->queries * truth->k; i++)
        truth->distances[i] = sqrt(truth->distances[i]);
}

void report_zero_vectors(const oracle_result *result, task *t) {
    if (result->truth->metric == ANNVIL_COSINE && result->zero_rows + result->zero_queries > 0)
        task_warn(t,
                  "%" PRIu64 " corpus rows and %" PRIu64
                  " queries are zero vectors, at cosine distance 1 from everything; check whether "
                  "their embedding failed",
                  result->zero_rows, result->zero_queries);
}

static annvil_status search_all(const oracle_job *job, const exact_space *space,
                                const scan_plan *plan, task *t, oracle_result *result) {
    scan_job scan = {.space = space,
                     .corpus = job->corpus,
                     .excluded = job->excluded_count ? job->excluded : NULL,
                     .copies = job->copies,
                     .plan = plan,
                     .truth = result->truth,
                     .equals_a_row = result->equals_a_row};
    for (uint64_t i = 0; job->limits && i < job->queries->rows * job->k; i++)
        result->truth->distances[i] = job->limits[i / job->k];
    for (; scan.first_query < job->queries->rows; scan.first_query += plan->batch_queries) {
        scan.sums_rows = job->sums_rows && scan.first_query == 0;
        TRY(search_batch(job, &scan, t, &result->zero_queries));
        result->checksum += scan.checksum;
    }
    result->scored_pairs = scan.scored_pairs;
    result->prefix_rows = scan.prefix_rows;
    result->tiled_rows = scan.tiled_rows;
    result->zero_rows = scan.zero_rows;
    return ANNVIL_OK;
}

annvil_status oracle_search(const oracle_job *job, task *t, oracle_result *result) {
    exact_space space;
    scan_plan plan;
    *result = (oracle_result){0};
    TRY(prepare(job, t, &space, &plan));
    TRY(oracle_result_new(job->queries->rows, job->k, job->metric, result, t->err));
    TRY(job->filter ? search_filtered(job, t, result) : search_all(job, &space, &plan, t, result));
    if (!job->is_partial)
        report_zero_vectors(result, t);
    return ANNVIL_OK;
}

void oracle_result_free(oracle_result *result) {
    annvil_neighbours_close(result->truth);
    free(result->equals_a_row);
    *result = (oracle_result){0};
}
