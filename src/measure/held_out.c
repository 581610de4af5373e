#include "measure/held_out.h"

static void count_shared(shared_ids *shared, uint64_t queries) {
    shared->count = 0;
    for (uint64_t query = 0; query < queries; query++)
        if (shared->row_of_query[query] != ID_ABSENT && shared->count++ == 0)
            shared->first_query = query;
}

annvil_status find_shared_ids(const id_list *corpus_ids, const id_list *query_ids,
                              const uint64_t *excluded, shared_ids *shared, annvil_error *err) {
    *shared = (shared_ids){
        .row_of_query = alloc_aligned(query_ids->count, sizeof *shared->row_of_query),
        .are_strings = corpus_ids->kind == IDS_STRING && query_ids->kind == IDS_STRING};
    if (!shared->row_of_query)
        return fail_memory(err);
    for (size_t query = 0; query < query_ids->count; query++) {
        const char *id = id_list_at(query_ids, query);
        const uint64_t row = id_list_find(corpus_ids, id, strlen(id));
        shared->row_of_query[query] =
            row == ID_ABSENT || bitset_has(excluded, row) ? ID_ABSENT : row;
    }
    count_shared(shared, query_ids->count);
    return ANNVIL_OK;
}

static bool rows_equal(const annvil_vectors *a, const void *row_a, const annvil_vectors *b,
                       const void *row_b) {
    size_t i = 0;
    while (a->dim == b->dim && i < a->dim &&
           scalar_at(row_a, a->dtype, i) == scalar_at(row_b, b->dtype, i))
        i++;
    return i == a->dim;
}

annvil_status keep_equal_vectors(shared_ids *shared, annvil_vectors *corpus,
                                 annvil_vectors *queries, const uint8_t *equals_a_row, task *t) {
    if (shared->count == 0)
        return ANNVIL_OK;
    uint64_t *rows = alloc_aligned(shared->count, sizeof *rows);
    if (!rows)
        return fail_memory(t->err);
    size_t count = 0;
    for (uint64_t query = 0; query < queries->rows; query++) {
        if (!equals_a_row[query])
            shared->row_of_query[query] = ID_ABSENT;
        if (shared->row_of_query[query] != ID_ABSENT)
            rows[count++] = shared->row_of_query[query];
    }
    count = sort_unique_u64(rows, count);
    void *corpus_rows = NULL, *query_rows = NULL;
    annvil_status status = source_gather(corpus, rows, count, t, &corpus_rows);
    if (!status && count > 0)
        status = source_load(queries, &query_rows, t->err);
    for (uint64_t query = 0; query < queries->rows && !status; query++) {
        const size_t at = find_sorted_u64(rows, count, shared->row_of_query[query]);
        if (at < count &&
            !rows_equal(corpus, (const uint8_t *)corpus_rows + at * source_row_bytes(corpus),
                        queries, (const uint8_t *)query_rows + query * source_row_bytes(queries)))
            shared->row_of_query[query] = ID_ABSENT;
    }
    count_shared(shared, queries->rows);
    free(rows);
    free(corpus_rows);
    free(query_rows);
    return status;
}

annvil_status report_shared_ids(const annvil_vectors *queries, uint64_t count, const char *first_id,
                                bool refuse, task *t) {
    annvil_error finding;
    error_set(&finding,
              "%s: %" PRIu64 " of %" PRIu64 " queries leaked from the corpus and are not held out "
              "(both have the id '%.100s'); take them out of one or the other",
              queries->name, count, queries->rows, first_id);
    if (refuse)
        return fail(t->err, ANNVIL_E_MISMATCH, "%s, or pass --allow-shared-ids", finding.message);
    task_warn(t, "%s", finding.message);
    return ANNVIL_OK;
}

uint64_t report_equal_queries(const annvil_vectors *queries, const uint8_t *equals_a_row, task *t) {
    uint64_t count = 0, first = 0;
    for (uint64_t query = 0; query < queries->rows; query++)
        if (equals_a_row[query] && count++ == 0)
            first = query;
    if (count)
        task_warn(t,
                  "%s: %" PRIu64 " of %" PRIu64 " queries equal a corpus vector (the first is row "
                  "%" PRIu64 "), which makes them easy; use held-out queries",
                  queries->name, count, queries->rows, first);
    return count;
}
