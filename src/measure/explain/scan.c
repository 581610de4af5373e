/* The best that the index could answer: an exhaustive scan of what it stores. */
#include "measure/explain/diagnosis.h"

static annvil_status scan_by_engine(diagnosis *d, uint32_t depth) {
    const study *s = d->study;
    setting exhaustive = s->index->usual;
    exhaustive.exhaustive = true;
    exhaustive.rerank = 0;
    TRY(neighbours_new(s->queries->rows, depth, &d->scan, d->task->err));
    return run_pass(&(search_pass){.index = s->index,
                                   .queries = &s->query_rows,
                                   .setting = &exhaustive,
                                   .threads = d->task->threads,
                                   .found = d->scan,
                                   .stage = "scanning",
                                   .passes_in_all = 1},
                    d->task);
}

/* The oracle numbers the live entries alone. */
static annvil_status to_positions(const diagnosis *d) {
    const annvil_index *index = d->study->index;
    uint64_t *positions = alloc_aligned(index->count, sizeof *positions), live = 0;
    if (!positions)
        return fail_memory(d->task->err);
    for (uint64_t position = 0; position < index->count; position++)
        if (!bitset_has(index->removed, position))
            positions[live++] = position;
    for (uint64_t i = 0; i < d->scan->queries * d->scan->k; i++)
        d->scan->ids[i] = positions[d->scan->ids[i]];
    free(positions);
    return ANNVIL_OK;
}

/* A library ranks by float32, and so cannot tell apart what rounds to the same. */
static void round_as_library(const diagnosis *d) {
    const stored_rows *rows = d->study->index->rows;
    const double shift = rows->metric == ANNVIL_IP && !rows->negates_dot ? 1 : 0;
    for (uint64_t i = 0; i < d->scan->queries * d->scan->k; i++)
        d->scan->distances[i] = (float)(shift + d->scan->distances[i]);
}

static annvil_status scan_by_oracle(diagnosis *d, uint32_t depth) {
    const study *s = d->study;
    const annvil_index *index = s->index;
    oracle_job job = {.queries = s->loaded_queries,
                      .metric = index->rows->metric,
                      .k = depth,
                      .memory_bytes = s->options.memory_bytes};
    oracle_result result = {0};
    annvil_vectors *cast = NULL;
    void *cast_rows = NULL;
    task quiet = {.context = d->task->context, .err = d->task->err, .threads = d->task->threads};
    quiet.context.warn = NULL; /* the truth's own search has given its warnings */
    annvil_status status = index_vectors(index, &job.corpus, quiet.err);
    if (!status && !index->rows_are_lossless) {
        status = study_cast_queries(s, index->rows, &cast_rows, &cast, &quiet);
        job.queries = cast;
    }
    if (!status)
        status = oracle_search(&job, &quiet, &result);
    d->scan = result.truth;
    result.truth = NULL;
    oracle_result_free(&result);
    annvil_vectors_close(job.corpus);
    annvil_vectors_close(cast);
    free(cast_rows);
    task_end(&quiet);
    TRY(status);
    if (!index->rows_are_lossless)
        round_as_library(d);
    return to_positions(d);
}

annvil_status scan_stored(diagnosis *d, uint32_t depth) {
    const annvil_index *index = d->study->index;
    return index->rows && !index->reranks_itself ? scan_by_oracle(d, depth)
                                                 : scan_by_engine(d, depth);
}
