#include "measure/study.h"

#include "measure/filtering.h"
#include "measure/given_truth.h"
#include "measure/live.h"
#include "measure/outside.h"

/* Truth goes this far past k, which settles most ties without reading the corpus again. */
#define EXTRA_DEPTH 16

static annvil_status open_queries(study *s, task *t) {
    const annvil_audit_options *o = &s->options;
    const annvil_vectors_options columns = {.queries = true,
                                            .column = o->query_column,
                                            .id_column = o->query_id_column,
                                            .preferred_column = o->column,
                                            .preferred_id_column = o->id_column};
    t->role = "queries";
    TRY(source_open(o->queries, &columns, t, &s->queries));
    if (!s->index) /* a database's choice of index may depend on the queries' labels */
        TRY(live_open_index(s, t));
    TRY(query_rows_load(&s->query_rows, s->index, s->queries, t->err));
    return source_ids(s->queries, NULL, 0, &s->query_ids, t->err);
}

static annvil_status open_corpus(study *s, task *t) {
    const annvil_audit_options *o = &s->options;
    const annvil_vectors_options own = {
        .column = o->column, .id_column = o->id_column, .first_rows = o->first_rows};
    /* The names are then the table's, and the file need not share them. */
    const annvil_vectors_options beside_table = {.preferred_column = o->column,
                                                 .preferred_id_column = o->id_column,
                                                 .first_rows = o->first_rows};
    t->role = "corpus";
    return source_open(o->corpus, address_kind(o->index) == SERVER_POSTGRES ? &beside_table : &own,
                       t, &s->corpus);
}

static annvil_status open_outside_engine(study *s, task *t) {
    annvil_audit_options *o = &s->options;
    if (o->corpus)
        TRY(open_corpus(s, t));
    s->metric = s->metric || !s->corpus ? s->metric : s->corpus->metric;
    if (!s->corpus || s->metric < ANNVIL_L2 || s->metric > ANNVIL_IP || o->ids)
        return fail(t->err, ANNVIL_E_USAGE,
                    "%s: is no file, but an engine; to measure it, give --corpus and --metric l2, "
                    "cosine or ip, and no --ids",
                    o->index);
    TRY(outside_open(o, s->corpus, s->metric, t, &s->index, &s->library));
    o->settings = s->library->search_texts;
    s->rows_repeat = true; /* for all that is known of its answers */
    return ANNVIL_OK;
}

static annvil_status fit_corpus(study *s, task *t) {
    const stored_rows *stored = s->index->rows;
    if (!s->corpus)
        TRY(open_corpus(s, t));
    TRY(index_check_queries(s->index, s->corpus, t->err));
    const bool is_packed = s->corpus->dim != s->index->dim;
    if (!s->metric)
        s->metric = is_packed ? ANNVIL_HAMMING : s->index->source_metric;
    if (is_packed && s->metric != ANNVIL_HAMMING)
        return fail(t->err, ANNVIL_E_MISMATCH,
                    "%s: holds packed bits, which have no %s distance; give the original vectors",
                    s->corpus->name, metric_name(s->metric));
    const bool takes_signs = !dtype_is_byte(s->corpus->dtype) || !dtype_is_byte(s->queries->dtype);
    if (s->metric == ANNVIL_HAMMING && stored && stored->cast == CAST_THRESHOLD && takes_signs)
        return fail(t->err, ANNVIL_E_MISMATCH,
                    "%s: its bits come from thresholds, not from the signs of floats; audit it "
                    "with --metric cosine, or without --corpus",
                    s->index->file.path);
    return ANNVIL_OK;
}

annvil_status study_cast_queries(const study *s, const stored_rows *rows, void **data,
                                 annvil_vectors **cast, task *t) {
    const bool as_bytes = dtype_is_byte(stored_plain_dtype(rows));
    const annvil_dtype dtype = as_bytes ? stored_plain_dtype(rows) : ANNVIL_F64;
    const size_t size = stored_plain_dim(rows) * dtype_size(dtype);
    row_scorer scorer;
    annvil_status status = scorer_init(&scorer, rows, t->err);
    *data = alloc_aligned(s->queries->rows, size);
    if (!status && !*data)
        status = fail_memory(t->err);
    for (uint64_t query = 0; query < s->queries->rows && !status; query++) {
        scorer_set_query(&scorer,
                         (const uint8_t *)s->query_rows.data + query * source_row_bytes(s->queries),
                         s->queries->dtype, s->queries->dim);
        memcpy((uint8_t *)*data + query * size, as_bytes ? (void *)scorer.codes : scorer.query,
               size);
    }
    scorer_free(&scorer);
    return status ? status
                  : source_over_memory(s->queries->name, *data, s->queries->rows,
                                       stored_plain_dim(rows), dtype, cast, t->err);
}

/* An index that stores no metric is searched under that of the truth. */
static annvil_status open_index(const study *s, const char *path, task *t, annvil_index **index) {
    const annvil_index_options options = {.metric = s->options.metric,
                                          .thresholds = s->options.thresholds};
    return index_open(path, &options, t, index);
}

static annvil_status use_own_vectors(study *s, const replaced_index *replaced, task *t) {
    if (index_database(s->index))
        return live_use_own_vectors(s, t);
    s->vector_index = s->index;
    if (replaced) {
        TRY(open_index(s, replaced->path, t, &s->vector_index));
        TRY(index_check_queries(s->vector_index, s->queries, t->err));
    }
    const stored_rows *stored = s->vector_index->rows;
    const char *path = s->vector_index->file.path;
    if (s->options.corpus_ids)
        return fail(t->err, ANNVIL_E_USAGE, "--corpus-ids needs --corpus");
    TRY(index_vectors(s->vector_index, &s->corpus, t->err));
    if (!s->metric)
        s->metric = stored->type == STORED_BITS ? ANNVIL_HAMMING : s->vector_index->source_metric;
    if ((s->metric == ANNVIL_HAMMING) != (stored->type == STORED_BITS))
        return fail(t->err, ANNVIL_E_MISMATCH,
                    "%s: its %s vectors give no %s truth; pass the original vectors with --corpus",
                    path, stored_type_name(stored->type), metric_name(s->metric));
    if (s->vector_index->rows_are_lossless)
        return ANNVIL_OK;
    if (stored->type != STORED_F32 && stored->type != STORED_F64)
        task_warn(t,
                  "%s: the truth comes from its own quantised (%s) vectors, so recall leaves out "
                  "what quantising them lost; pass the original vectors with --corpus",
                  path, stored_type_name(stored->type));
    TRY(study_cast_queries(s, stored, &s->cast_rows, &s->cast_queries, t));
    /* Bits, and bytes under L2, are on another scale than the queries as they came. */
    if (stored->type == STORED_BITS || (dtype_is_byte(s->corpus->dtype) && s->metric == ANNVIL_L2))
        s->exact_queries = s->cast_queries;
    return ANNVIL_OK;
}

static annvil_status refuse_shared_ids(const study *s, task *t) {
    if (s->shared.count == 0)
        return ANNVIL_OK;
    return report_shared_ids(s->queries, s->shared.count,
                             id_list_at(&s->query_ids, s->shared.first_query),
                             !s->options.allow_shared_ids, t);
}

annvil_status study_set_filter(study *s, row_filter *filter, task *t) {
    row_filter_close(s->filter);
    row_filter_close(s->position_filter);
    free(s->matches);
    s->filter = filter;
    s->position_filter = NULL;
    s->matches = NULL;
    TRY(row_filter_matches(filter, s->excluded_count ? s->excluded : NULL, &s->matches, t->err));
    TRY(require_matches(study_basis(s, 1), t->err));
    if (!study_filters_during(s))
        s->index->usual.postfilter = row_filter_overfetch(filter);
    return row_filter_map(filter, s->row_of_position, s->index->count, &s->position_filter, t->err);
}

static annvil_status open_filter(study *s, task *t) {
    const filter_request request = {&s->filter_options,      s->corpus,      s->queries,
                                    s->vector_index != NULL, &s->corpus_ids, s->options.id_column};
    row_filter *filter;
    const annvil_status status = index_database(s->index) ? live_filter(s, t, &filter)
                                                          : row_filter_open(&request, t, &filter);
    if (status)
        row_filter_close(filter);
    return status || !filter ? status : study_set_filter(s, filter, t);
}

annvil_status study_open(study *s, const annvil_audit_options *options,
                         const replaced_index *replaced, task *t) {
    *s = (study){0};
    TRY(options_copy(&s->options, sizeof s->options, options, t->err));
    TRY(filter_options_copy(&s->filter_options, s->options.filter, t->err));
    s->options.filter = &s->filter_options;
    const annvil_audit_options *o = &s->options;
    if (!o->index || !o->queries)
        return fail(t->err, ANNVIL_E_USAGE,
                    "an audit needs an index, and --queries with vectors that are not in it. Embed "
                    "some real user queries, or hold rows out with 'annvil data split' and build "
                    "the index from the rest");
    s->metric = (annvil_metric)o->metric;
    if (o->answer || !address_kind(o->index)) {
        TRY(refuse_server_options(o, t->err));
        TRY(o->answer || names_an_engine(o->index) ? open_outside_engine(s, t)
                                                   : open_index(s, o->index, t, &s->index));
    }
    TRY(open_queries(s, t));
    if (o->default_settings && *o->default_settings) {
        TRY(setting_parse(s->index->engine, o->default_settings, &s->index->usual, t->err));
        s->index->usual_remark = NULL;
    }
    if (o->searcher > ANNVIL_SEARCHER_LIBRARY)
        return fail(t->err, ANNVIL_E_USAGE, "unknown searcher %u", o->searcher);
    if (o->searcher == ANNVIL_SEARCHER_LIBRARY && !s->library)
        TRY(library_start(s->index, o->python, t, &s->library));
    TRY(source_over_memory(s->queries->name, s->query_rows.data, s->queries->rows, s->queries->dim,
                           s->queries->dtype, &s->loaded_queries, t->err));
    s->exact_queries = s->loaded_queries;
    TRY(o->corpus ? fit_corpus(s, t) : use_own_vectors(s, replaced, t));
    TRY(exact_space_init(&s->space, s->metric, s->corpus, s->exact_queries, t->err));
    TRY(study_join(s, replaced, t));
    TRY(open_filter(s, t));
    if (o->truth)
        TRY(note_truth_file(o->truth, t));
    TRY(find_shared_ids(&s->corpus_ids, &s->query_ids, s->excluded, &s->shared, t->err));
    return s->shared.are_strings ? refuse_shared_ids(s, t) : ANNVIL_OK;
}

static annvil_status search_exactly(study *s, uint32_t depth, uint32_t least_k, row_copies copies,
                                    task *t) {
    const oracle_job job = {.corpus = s->corpus,
                            .queries = s->exact_queries,
                            .metric = s->metric,
                            .k = depth,
                            .memory_bytes = s->options.memory_bytes,
                            .excluded = s->excluded,
                            .excluded_count = s->excluded_count,
                            .copies = copies,
                            .filter = s->filter};
    oracle_result_free(&s->oracle);
    if (!s->options.truth)
        return oracle_search(&job, t, &s->oracle);
    const reference vectors = {s->corpus, s->queries, s->corpus_ids, s->query_ids,
                               .metric = s->metric};
    return given_truth_load(&(given_truth){s->options.truth, &vectors, job, least_k,
                                           (annvil_id_meaning)s->options.truth_as},
                            t, &s->oracle);
}

annvil_status study_renew_truth(study *s, task *t) {
    return search_exactly(s, s->oracle.truth->k, 1, (row_copies){0}, t);
}

annvil_status study_find_truth(study *s, uint32_t largest_k, uint32_t depth, task *t) {
    TRY(join_sample_choose(s, t->err));
    if (s->filter)
        TRY(report_few_matches(s->filter, s->excluded, largest_k, t));
    TRY(search_exactly(s, (uint32_t)min_u64(max_u64(largest_k, depth) + EXTRA_DEPTH, study_rows(s)),
                       largest_k, (row_copies){s->sample.rows, s->sample.count, s->sample.stored},
                       t));
    TRY(join_sample_compare(s, t));
    if (s->cast_queries)
        TRY(note_stored_copies(s->corpus, s->cast_queries, &s->oracle, t->err));
    if (!s->shared.are_strings) {
        TRY(keep_matching_vectors(&s->shared, s->corpus,
                                  s->cast_queries ? s->cast_queries : s->loaded_queries, &s->oracle,
                                  t));
        TRY(refuse_shared_ids(s, t));
    }
    s->equal_queries = report_equal_queries(s->queries, s->oracle.equals_a_row, t);
    return query_set_load(&s->prepared_queries, &s->space, s->exact_queries, 0, s->queries->rows,
                          t->err);
}

void study_close(study *s) {
    library_close(s->library);
    oracle_result_free(&s->oracle);
    query_set_free(&s->prepared_queries);
    id_list_free(&s->corpus_ids);
    id_list_free(&s->query_ids);
    annvil_vectors_close(s->loaded_queries);
    annvil_vectors_close(s->cast_queries);
    if (!s->vector_index || !index_database(s->vector_index))
        annvil_vectors_close(s->corpus);
    annvil_vectors_close(s->queries);
    if (s->vector_index != s->index)
        annvil_index_close(s->vector_index);
    annvil_index_close(s->index);
    server_filter_close(&s->server_filter);
    row_filter_close(s->filter);
    row_filter_close(s->position_filter);
    free(s->matches);
    free(s->shared.row_of_query);
    free(s->row_of_position);
    free(s->excluded);
    free(s->cast_rows);
    free(s->sample.stored);
    free(s->query_rows.data);
}
