/* Every list is measured again and must be in order, which other queries, rows or metrics would
 * upset. Some queries are also searched exactly, which shows rows that the file has left out. */
#include "measure/given_truth.h"

#include "data/dataset.h"
#include "exact/best.h"
#include "measure/judge.h"

#include <math.h>

/* So few cost about as much as reading the corpus. */
#define SEARCHED_QUERIES 16
#define PARALLEL_COSINE 1e-15

typedef struct examination {
    const given_truth *given;
    task *task;
    annvil_neighbours *listed;
    double *tolerances;
    uint64_t *matches, *scratch;
} examination;

#define does_not_belong(e, query, problem)                                            \
    fail((e)->task->err, ANNVIL_E_MISMATCH,                                           \
         "%s: is not the %s truth of these vectors%s: the list of query %zu " problem \
         "; 'annvil truth --verify' may say what it is of, or leave out --truth",     \
         (e)->given->path, metric_name((e)->given->job.metric),                       \
         (e)->given->job.filter ? " under this filter" : "", (size_t)(query))

static annvil_status check_entries(const examination *e, size_t query) {
    const oracle_job *job = &e->given->job;
    const uint32_t k = e->listed->k;
    const uint64_t *rows = e->listed->ids + query * k;
    const size_t wanted = e->matches ? min_u64(k, e->matches[query]) : k;
    for (size_t i = 0; i < k; i++) {
        if ((i >= wanted) != (rows[i] == NO_NEIGHBOUR))
            return does_not_belong(e, query, "has another length than the rows allow");
        if (i < wanted && (rows[i] >= job->corpus->rows || bitset_has(job->excluded, rows[i]) ||
                           !group_has(filter_group(job->filter, query), rows[i])))
            return does_not_belong(e, query, "has a row that is absent, deleted or filtered out");
    }
    memcpy(e->scratch, rows, wanted * sizeof *rows);
    return sort_unique_u64(e->scratch, wanted) == wanted
               ? ANNVIL_OK
               : does_not_belong(e, query, "has a row twice");
}

/* A file from float32 arithmetic may have near ties the other way round. */
static annvil_status put_in_order(const examination *e, size_t query) {
    const size_t start = query * e->listed->k;
    uint64_t *rows = e->listed->ids + start;
    double *distances = e->listed->distances + start;
    for (size_t i = 1; i < e->listed->k; i++) {
        const uint64_t row = rows[i];
        const double distance = distances[i];
        if (distances[i - 1] - distance > 2 * e->tolerances[start + i])
            return does_not_belong(e, query, "is not in order of distance");
        size_t at = i;
        for (; at > 0 && ranks_before(distance, row, distances[at - 1], rows[at - 1]); at--) {
            rows[at] = rows[at - 1];
            distances[at] = distances[at - 1];
        }
        rows[at] = row;
        distances[at] = distance;
    }
    return ANNVIL_OK;
}

static annvil_status search_some(const examination *e) {
    oracle_job job = e->given->job;
    oracle_result exact = {0};
    annvil_vectors *first;
    job.k = e->listed->k;
    annvil_status status = source_range(
        job.queries, 0, min_u64(job.queries->rows, SEARCHED_QUERIES), &first, e->task->err);
    job.queries = first;
    if (!status)
        status = oracle_search(&job, e->task, &exact);
    for (size_t i = 0; !status && i < first->rows * job.k; i++)
        if (e->listed->distances[i] - exact.truth->distances[i] > e->tolerances[i])
            status = does_not_belong(e, i / job.k, "lacks a closer row");
    oracle_result_free(&exact);
    annvil_vectors_close(first);
    return status;
}

static annvil_status examine(examination *e, uint8_t *equals_a_row) {
    const oracle_job *job = &e->given->job;
    annvil_neighbours *listed = e->listed;
    e->tolerances = alloc_zeroed(listed->queries * listed->k, sizeof *e->tolerances);
    e->scratch = alloc_aligned(listed->k, sizeof *e->scratch);
    if (!e->tolerances || !e->scratch || !equals_a_row)
        return fail_memory(e->task->err);
    if (job->filter)
        TRY(row_filter_matches(job->filter, job->excluded, &e->matches, e->task->err));
    for (size_t query = 0; query < listed->queries; query++)
        TRY(check_entries(e, query));
    TRY(measure_listed(job, listed, e->tolerances, e->task));
    for (size_t query = 0; query < listed->queries; query++) {
        TRY(put_in_order(e, query));
        equals_a_row[query] =
            job->metric != ANNVIL_IP && listed->distances[query * listed->k] <=
                                            (job->metric == ANNVIL_COSINE ? PARALLEL_COSINE : 0);
    }
    return search_some(e);
}

static annvil_status read_lists(const given_truth *given, task *t, lined_up *lined) {
    const reference *ref = given->vectors;
    neighbour_lists file = {0};
    annvil_status status = truth_file_read(given->path, t, &file, &(annvil_metric){0});
    if (!status)
        status = check_truth_depth(&file, given->least_k, t->err);
    const line_up_job job = {.file = &file,
                             .flag = "annvil score --truth-as",
                             .depth = (uint32_t)min_u64(file.longest, given->job.k),
                             .queries_name = ref->queries->name,
                             .queries = ref->queries->rows,
                             .query_ids = &ref->query_ids};
    if (!status)
        status = line_up_with_corpus(&job, ref, t, lined);
    neighbour_lists_free(&file);
    return status;
}

annvil_status given_truth_load(const given_truth *given, task *t, oracle_result *result) {
    lined_up lined = {0};
    annvil_status status = read_lists(given, t, &lined);
    *result =
        (oracle_result){lined.lists, .equals_a_row = alloc_zeroed(given->job.queries->rows, 1)};
    examination e = {given, t, .listed = lined.lists};
    lined.lists = NULL;
    if (!status) {
        e.listed->queries = given->job.queries->rows;
        e.listed->metric = given->job.metric;
        status = examine(&e, result->equals_a_row);
    }
    lined_up_free(&lined);
    free(e.tolerances);
    free(e.matches);
    free(e.scratch);
    return status;
}

annvil_status note_truth_file(const char *path, task *t) {
    dataset_location part;
    input_file file = {0};
    t->role = "truth";
    annvil_status status = dataset_locate(path, PART_TRUTH, t, &part);
    if (!status)
        status = open_with_member(part.path ? part.path : path, t, &file, &(const char *){NULL});
    input_close(&file);
    free(part.path);
    return status;
}
