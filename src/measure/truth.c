/* annvil_truth: the oracle, and warnings about queries that are not held out. */
#include "data/server/server_filter.h"
#include "exact/oracle.h"
#include "measure/filtering.h"
#include "measure/held_out.h"

#include <math.h>

/* The corpus's ids stream past the queries', so memory does not grow with the corpus. */
typedef struct id_scan {
    task *task;
    uint64_t rows;
    id_list query_ids;
    uint64_t shared_count, first_shared;
    uint64_t *seen;
    row_filter *filter;
} id_scan;

static annvil_status look_up(void *state, uint64_t row, const char *id, size_t length,
                             annvil_error *err) {
    id_scan *scan = state;
    const uint64_t query = id_list_find(&scan->query_ids, id, length);
    if (query != ID_ABSENT && !bitset_has(scan->seen, query)) {
        bitset_add(scan->seen, query);
        if (scan->shared_count++ == 0)
            scan->first_shared = query;
    }
    if (row % 65536 == 0 && task_progress(scan->task, "reading ids", row, scan->rows))
        return fail(err, ANNVIL_E_CANCELLED, "interrupted");
    return ANNVIL_OK;
}

/* Row numbers need no ids, so ids that cannot be used are dropped now, not after the search. */
static annvil_status drop_unusable_ids(annvil_vectors *source, annvil_status status,
                                       const annvil_error *problem, task *t) {
    if (status == ANNVIL_E_CANCELLED || status == ANNVIL_E_MEMORY)
        return fail(t->err, status, "%s", problem->message);
    if (status) {
        task_warn(t, "%s; going on with row numbers alone", problem->message);
        source->id_kind = IDS_NONE;
    }
    return ANNVIL_OK;
}

static annvil_status scan_ids(annvil_vectors *corpus, annvil_vectors *queries, id_scan *scan) {
    task *t = scan->task;
    annvil_error problem;
    uint64_t repeat;
    annvil_status status = source_ids(queries, NULL, 0, &scan->query_ids, &problem);
    TRY(drop_unusable_ids(queries, status, &problem, t));
    scan->seen = bitset_new(queries->rows);
    if (!scan->seen)
        return fail_memory(t->err);
    if (corpus->id_kind == IDS_STRING && queries->id_kind == IDS_STRING)
        TRY(id_list_index(&scan->query_ids, &repeat, t->err));
    status = source_each_id(corpus, &(id_visitor){look_up, scan}, &problem);
    TRY(drop_unusable_ids(corpus, status, &problem, t));
    if (scan->shared_count == 0)
        return ANNVIL_OK;
    return report_shared_ids(queries, scan->shared_count,
                             id_list_at(&scan->query_ids, scan->first_shared), false, t);
}

static annvil_status open_filter(annvil_vectors *corpus, annvil_vectors *queries,
                                 const annvil_filter_options *options, task *t,
                                 row_filter **filter) {
    if (!collection_of(corpus))
        return row_filter_open(&(filter_request){options, corpus, .queries = queries}, t, filter);
    server_filter asked;
    annvil_status status = server_filter_open(&asked, options, queries, NULL, t);
    if (!status)
        status = server_filter_rows(&asked, collection_of(corpus), queries->rows, t, filter);
    server_filter_close(&asked);
    return status;
}

static annvil_status find_truth(annvil_vectors *corpus, annvil_vectors *queries,
                                const annvil_truth_options *given, id_scan *scan,
                                oracle_result *result) {
    task *t = scan->task;
    annvil_truth_options options;
    TRY(options_copy(&options, sizeof options, given, t->err));
    TRY(check_k(options.k, t->err));
    annvil_filter_options filter;
    TRY(filter_options_copy(&filter, options.filter, t->err));
    oracle_job job = {.corpus = corpus,
                      .queries = queries,
                      .metric = (annvil_metric)options.metric,
                      .k = options.k,
                      .memory_bytes = options.memory_bytes};
    TRY(oracle_check(&job, t));
    TRY(scan_ids(corpus, queries, scan));
    TRY(open_filter(corpus, queries, &filter, t, &scan->filter));
    job.filter = scan->filter;
    if (job.filter)
        TRY(report_few_matches(job.filter, NULL, job.k, t));
    TRY(oracle_search(&job, t, result));
    report_equal_queries(queries, result->equals_a_row, t);
    for (uint64_t i = 0; job.metric == ANNVIL_L2 && i < queries->rows * job.k; i++)
        result->truth->distances[i] = sqrt(result->truth->distances[i]);
    return ANNVIL_OK;
}

annvil_status annvil_truth(annvil_vectors *corpus, annvil_vectors *queries,
                           const annvil_truth_options *options, const annvil_context *context,
                           annvil_neighbours **truth, annvil_error *err) {
    task t;
    oracle_result result = {0};
    id_scan scan = {.task = &t, .rows = corpus->rows};
    annvil_status status = task_begin(&t, context, err);
    collection *in_server = collection_of(corpus);
    if (in_server)
        server_watch(&in_server->server, &t);
    if (!status)
        status = find_truth(corpus, queries, options, &scan, &result);
    if (in_server)
        server_watch(&in_server->server, NULL);
    *truth = status ? NULL : result.truth;
    if (!status)
        result.truth = NULL;
    oracle_result_free(&result);
    id_list_free(&scan.query_ids);
    free(scan.seen);
    row_filter_close(scan.filter);
    task_end(&t);
    return status;
}
