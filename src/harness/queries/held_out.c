#include "harness/queries/held_out.h"

#include <math.h>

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
        .are_strings = corpus_ids->kind == IDS_STRING && query_ids->kind == IDS_STRING &&
                       !corpus_ids->is_inferred && !query_ids->is_inferred};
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

/* A copy that went through bfloat16, or through text with a few digits, is still a copy. */
#define COPY_TOLERANCE 0x1p-7

static bool row_matches(const annvil_vectors *corpus, const void *row,
                        const annvil_vectors *queries, uint64_t query, double tolerance) {
    const void *vector = source_view(queries, query);
    double apart = 0, size = 0;
    for (size_t i = 0; i < corpus->dim && corpus->dim == queries->dim; i++) {
        const double x = scalar_at(row, corpus->dtype, i), y = scalar_at(vector, queries->dtype, i);
        apart += (x - y) * (x - y);
        size += x * x;
    }
    return corpus->dim == queries->dim && apart <= tolerance * tolerance * size;
}

static uint64_t nearest_row(const oracle_result *oracle, uint64_t query) {
    return oracle->truth->ids[query * oracle->truth->k];
}

annvil_status note_stored_copies(annvil_vectors *corpus, annvil_vectors *cast_queries,
                                 oracle_result *oracle, annvil_error *err) {
    void *row = alloc_aligned(1, source_row_bytes(corpus));
    annvil_status status = row ? ANNVIL_OK : fail_memory(err);
    for (uint64_t query = 0; query < cast_queries->rows && !status; query++) {
        if (nearest_row(oracle, query) == NO_NEIGHBOUR)
            continue;
        status = source_read(corpus, nearest_row(oracle, query), 1, row, err);
        if (!status && row_matches(corpus, row, cast_queries, query, 0))
            oracle->equals_a_row[query] = 1;
    }
    free(row);
    return status;
}

static double rounding_of(annvil_dtype dtype) {
    return dtype == ANNVIL_BF16 ? 0x1p-8 : dtype == ANNVIL_F16 ? 0x1p-11 : 0;
}

void note_near_copies(annvil_metric metric, annvil_dtype corpus, const annvil_vectors *queries,
                      oracle_result *oracle) {
    const annvil_neighbours *truth = oracle->truth;
    const double error =
        corpus == queries->dtype ? 0 : fmax(rounding_of(corpus), rounding_of(queries->dtype));
    for (uint64_t query = 0; query < truth->queries; query++) {
        const double nearest = truth->distances[query * truth->k];
        double square = 0;
        for (size_t i = 0; error > 0 && i < queries->dim; i++)
            square += pow(scalar_at(source_view(queries, query), queries->dtype, i), 2);
        if ((metric == ANNVIL_COSINE && nearest <= fmax(PARALLEL_COSINE, error * error / 2)) ||
            (metric == ANNVIL_L2 && sqrt(nearest) <= error * sqrt(square)))
            oracle->equals_a_row[query] = 1;
    }
}

annvil_status keep_matching_vectors(shared_ids *shared, annvil_vectors *corpus,
                                    annvil_vectors *queries, const oracle_result *oracle, task *t) {
    if (shared->count == 0)
        return ANNVIL_OK;
    uint64_t *rows = alloc_aligned(shared->count, sizeof *rows);
    if (!rows)
        return fail_memory(t->err);
    size_t count = 0;
    for (uint64_t query = 0; query < queries->rows; query++) {
        if (!oracle->equals_a_row[query] &&
            shared->row_of_query[query] != nearest_row(oracle, query))
            shared->row_of_query[query] = ID_ABSENT;
        if (shared->row_of_query[query] != ID_ABSENT)
            rows[count++] = shared->row_of_query[query];
    }
    count = sort_unique_u64(rows, count);
    void *corpus_rows = NULL;
    const annvil_status status = source_gather(corpus, rows, count, t, &corpus_rows);
    for (uint64_t query = 0; query < queries->rows && !status; query++) {
        const size_t at = find_sorted_u64(rows, count, shared->row_of_query[query]);
        if (at < count &&
            !row_matches(corpus, (const uint8_t *)corpus_rows + at * source_row_bytes(corpus),
                         queries, query, COPY_TOLERANCE))
            shared->row_of_query[query] = ID_ABSENT;
    }
    count_shared(shared, queries->rows);
    free(rows);
    free(corpus_rows);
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
