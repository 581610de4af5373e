#include "harness/dataset.h"

#include "base/text.h"
#include "engines/store/store.h"
#include "formats/texts.h"
#include "harness/filtering.h"
#include "harness/queries/repeats.h"
#include "harness/repeated_ids.h"
#include "harness/texts/texts.h"
#include "harness/truth.h"

const char *query_source_name(query_source source) {
    static const char *const names[] = {"file", "rows", "text", "spans"};
    return names[source];
}

static annvil_status open_vectors(const dataset *d, const char *path,
                                  const annvil_vectors_options *options, task *t,
                                  annvil_vectors **vectors) {
    t->role = options->queries ? "queries" : "corpus";
    TRY(source_open(path, options, t, vectors));
    if (d->options.infers_no_ids && (*vectors)->ids_are_inferred)
        (*vectors)->id_kind = IDS_NONE;
    return ANNVIL_OK;
}

static annvil_status open_corpus(dataset *d, task *t) {
    const dataset_options *o = &d->options;
    const char *store = named_vectors(t, o->corpus) ? NULL : store_address_of(o->corpus).store;
    if (store && !text_equal(store, ANY_STORE)) /* a record and a lock need its hash */
        return fail(t->err, ANNVIL_E_USAGE,
                    "%s: is a store, and this corpus must be a file; 'annvil data convert STORE "
                    "corpus.parquet' writes one",
                    o->corpus);
    const annvil_vectors_options required = {
        .column = o->column, .id_column = o->id_column, .first_rows = o->first_rows};
    const annvil_vectors_options preferred = {.preferred_column = o->column,
                                              .preferred_id_column = o->id_column,
                                              .first_rows = o->first_rows};
    return open_vectors(d, o->corpus, o->columns_may_differ ? &preferred : &required, t,
                        &d->corpus);
}

uint64_t dataset_queries_to_use(const dataset *d, const task *t) {
    const uint64_t all = d->query_file->rows, most = d->options.max_queries;
    if (most == 0 || most >= all)
        return all;
    task_note(t, "using the first %" PRIu64 " of %" PRIu64 " queries; see --max-queries", most,
              all);
    return most;
}

/* They are embedded once there is a corpus to check the model by. */
static annvil_status open_texts(dataset *d, const annvil_vectors_options *columns, task *t) {
    const dataset_options *o = &d->options;
    if (o->query_column)
        return fail(t->err, ANNVIL_E_USAGE,
                    "--query-column names vectors, and --model embeds texts; name their column "
                    "with --text-column");
    t->role = "queries";
    TRY(text_queries_open(o->queries, o->text_column, columns, t, &d->query_file));
    return source_ids(d->query_file, NULL, 0, &d->query_ids, t->err);
}

static annvil_status open_queries(dataset *d, task *t) {
    const dataset_options *o = &d->options;
    const annvil_vectors_options columns = {.queries = true,
                                            .column = o->query_column,
                                            .id_column = o->query_id_column,
                                            .preferred_column = o->column,
                                            .preferred_id_column = o->id_column};
    if (o->model)
        return open_texts(d, &columns, t);
    TRY(explain_missing_model(d, open_vectors(d, o->queries, &columns, t, &d->query_file), t->err));
    annvil_vectors *all = d->query_file;
    const uint64_t count = dataset_queries_to_use(d, t);
    d->query_rows = alloc_aligned(count, source_row_bytes(all));
    if (!d->query_rows)
        return fail_memory(t->err);
    TRY(source_read(all, 0, count, d->query_rows, t->err));
    TRY(source_over_memory(all->name, d->query_rows, count, all->dim, all->dtype, &d->queries,
                           t->err));
    d->exact_queries = d->queries;
    return source_ids(all, NULL, 0, &d->query_ids, t->err);
}

static annvil_status read_corpus_id_file(dataset *d, task *t) {
    const uint64_t rows = d->corpus->rows;
    id_list *ids = &d->corpus_ids;
    t->role = "corpus_ids";
    TRY(id_file_read(d->options.corpus_ids, t, ids, NULL));
    if (d->options.first_rows && ids->count > rows) {
        ids->count = rows;
        ids->text_size = ids->starts[rows];
    }
    if (ids->count == rows)
        return ANNVIL_OK;
    return fail(t->err, ANNVIL_E_MISMATCH,
                "%s: has %zu ids for the %" PRIu64
                " rows of %s; give one id for each row, and no title",
                d->options.corpus_ids, ids->count, rows, d->corpus->name);
}

static annvil_status read_corpus_ids(dataset *d, task *t) {
    const char *path = d->options.corpus_ids;
    uint64_t repeat;
    TRY(path ? read_corpus_id_file(d, t) : source_ids(d->corpus, NULL, 0, &d->corpus_ids, t->err));
    TRY(id_list_index(&d->corpus_ids, &repeat, t->err));
    if (repeat == ID_ABSENT)
        return ANNVIL_OK;
    TRY(repeated_ids_find(d, t->err));
    return d->options.ids_may_repeat ? ANNVIL_OK : repeated_ids_refuse(d, t->err);
}

uint64_t dataset_row_of_id(const dataset *d, const char *id) {
    uint64_t row;
    if (d->corpus_ids.count)
        return id_list_find(&d->corpus_ids, id, strlen(id));
    return text_to_u64(id, strlen(id), &row) && row < d->corpus->rows ? row : ID_ABSENT;
}

const char *dataset_id_of_row(const dataset *d, uint64_t row, char digits[ID_DIGITS]) {
    if (d->corpus_ids.count)
        return id_list_at(&d->corpus_ids, row);
    id_from_integer(row, false, digits);
    return digits;
}

annvil_status dataset_exclude_deleted(dataset *d, bool warn_of_unknown_ids, task *t) {
    d->excluded = bitset_new(d->corpus->rows);
    if (!d->excluded)
        return fail_memory(t->err);
    for (uint64_t row = 0; row < d->corpus->rows && d->deleted_ids.count; row++) {
        char digits[ID_DIGITS];
        if (dataset_is_deleted(d, dataset_id_of_row(d, row, digits))) {
            bitset_add(d->excluded, row);
            d->excluded_count++;
        }
    }
    for (size_t i = 0; i < d->deleted_ids.count && warn_of_unknown_ids; i++)
        if (dataset_row_of_id(d, id_list_at(&d->deleted_ids, i)) == ID_ABSENT) {
            task_warn(t,
                      "%s: names ids that are not in the corpus, such as '%.100s'; check that it "
                      "holds the corpus's ids",
                      d->options.deleted, id_list_at(&d->deleted_ids, i));
            break;
        }
    return ANNVIL_OK;
}

annvil_status dataset_open_files(dataset *d, const dataset_options *options, task *t) {
    *d = (dataset){.options = *options, .metric = options->metric};
    if (options->truth_as > ANNVIL_AS_IDS)
        return fail(t->err, ANNVIL_E_USAGE, "unknown meaning of ids");
    if (!options->corpus && (options->corpus_ids || options->first_rows))
        return fail(t->err, ANNVIL_E_USAGE, "--corpus-ids and --first need --corpus");
    if (options->corpus)
        TRY(open_corpus(d, t));
    if (options->queries)
        TRY(open_queries(d, t));
    if (options->corpus)
        TRY(read_corpus_ids(d, t));
    if (options->deleted) {
        t->role = "deleted";
        TRY(id_file_read(options->deleted, t, &d->deleted_ids, NULL));
        TRY(id_list_index(&d->deleted_ids, &(uint64_t){0}, t->err));
    }
    return options->corpus ? dataset_exclude_deleted(d, true, t) : ANNVIL_OK;
}

static annvil_status choose_exact_queries(dataset *d, task *t) {
    const collection *rows = d->corpus ? collection_of(d->corpus) : NULL;
    if (rows)
        TRY(collection_cast_queries(rows, d->queries, t, &d->cast_rows, &d->cast_queries));
    d->exact_queries = d->cast_queries ? d->cast_queries : d->queries;
    return ANNVIL_OK;
}

annvil_status dataset_set_queries(dataset *d, const made_queries *made, task *t) {
    d->query_source = made->source;
    d->query_rows = made->rows;
    if (!d->query_file)
        TRY(source_over_memory(made->name, made->rows, made->count, made->dim, made->dtype,
                               &d->query_file, t->err));
    TRY(source_over_memory(made->name, made->rows, made->count, made->dim, made->dtype, &d->queries,
                           t->err));
    return choose_exact_queries(d, t);
}

annvil_status dataset_use_collection(dataset *d, collection *rows, task *t) {
    d->corpus = &rows->base;
    d->corpus_is_borrowed = true;
    return d->queries ? choose_exact_queries(d, t) : ANNVIL_OK;
}

annvil_status dataset_borrow(dataset *d, annvil_vectors *corpus, annvil_vectors *queries,
                             const dataset_options *options, task *t) {
    *d = (dataset){.options = *options,
                   .metric = options->metric ? options->metric : corpus->metric,
                   .corpus = corpus,
                   .corpus_is_borrowed = true,
                   .query_file = queries,
                   .queries_are_borrowed = true,
                   .queries = queries,
                   .exact_queries = queries};
    collection *rows = collection_of(corpus);
    if (rows)
        TRY(collection_select_dim(rows, queries->dim, t->err));
    TRY(exact_space_init(&d->space, d->metric, corpus, queries, t->err));
    TRY(source_watch(corpus, t));
    TRY(source_watch(queries, t));
    return rows ? dataset_use_collection(d, rows, t) : ANNVIL_OK;
}

filter_request dataset_filter_request(const dataset *d) {
    return (filter_request){&d->options.filter,
                            d->corpus,
                            d->query_file,
                            d->corpus_is_an_index,
                            d->corpus_is_borrowed ? NULL : &d->corpus_ids,
                            d->options.id_column,
                            d->sampled_rows};
}

annvil_status dataset_open_filter(dataset *d, task *t) {
    const dataset_options *o = &d->options;
    collection *rows = collection_of(d->corpus);
    if (is_store_source(d->corpus) && (o->filter.where || o->filter.label) && !o->filter.attributes)
        return fail(t->err, ANNVIL_E_USAGE,
                    "%s: only an audit reads a store's columns; give them with --attributes",
                    d->corpus->name);
    if (!rows) {
        const filter_request request = dataset_filter_request(d);
        return row_filter_open(&request, t, &d->filter);
    }
    server_filter asked;
    annvil_status status = server_filter_open(&asked, &o->filter, d->query_file, o->id_column, t);
    if (!status)
        status = server_filter_rows(&asked, rows, d->queries->rows, t, &d->filter);
    server_filter_close(&asked);
    return status;
}

static annvil_status count_matches(dataset *d, annvil_error *err) {
    free(d->matches);
    d->matches = NULL;
    d->filter->queries = d->queries->rows;
    TRY(row_filter_matches(d->filter, d->excluded_count ? d->excluded : NULL, &d->matches, err));
    const oracle_job exact = dataset_job(d, 1);
    for (size_t query = 0; query < d->queries->rows; query++) {
        const row_mask own = mask_of(d->own_rows, query);
        for (size_t i = 0; i < own.count; i++)
            d->matches[query] -= oracle_allows(&exact, query, own.rows[i]);
    }
    return require_matches(dataset_basis(d, 1), err);
}

annvil_status dataset_set_filter(dataset *d, row_filter *filter, task *t) {
    row_filter_close(d->filter);
    d->filter = filter;
    return count_matches(d, t->err);
}

static annvil_status refuse_shared_ids(const dataset *d, task *t) {
    if (d->shared.count == 0)
        return ANNVIL_OK;
    return report_shared_ids(d->queries, d->shared.count,
                             id_list_at(&d->query_ids, d->shared.first_query),
                             !d->options.allow_shared_ids, t);
}

label_keys dataset_label_keys(const dataset *d) {
    label_keys keys = {.query_ids = &d->query_ids,
                       .row_ids = &d->corpus_ids,
                       .rows = UNKNOWN_ROW,
                       .first_row_of_id = d->first_row_of_id};
    if (d->corpus) {
        keys.rows_name = d->corpus->name;
        keys.rows = d->corpus->rows;
    }
    if (d->queries) {
        keys.queries_name = d->queries->name;
        keys.all_queries = d->query_file->rows;
        keys.used_queries = d->queries->rows;
    }
    return keys;
}

annvil_status dataset_prepare(dataset *d, task *t) {
    if (!d->corpus || !d->queries)
        return ANNVIL_OK;
    if (d->metric)
        TRY(exact_space_init(&d->space, d->metric, d->corpus, d->exact_queries, t->err));
    if (!d->filter && !collection_of(d->corpus)) /* whose index has asked the server already */
        TRY(dataset_open_filter(d, t));
    if (d->filter && !d->matches)
        TRY(count_matches(d, t->err));
    if (!d->options.keeps_repeats)
        TRY(find_repeated_queries(d->queries, d->filter, t, &d->repeats));
    if (d->options.truth)
        TRY(truth_file_add_input(d->options.truth, t));
    const label_keys keys = dataset_label_keys(d);
    if (d->options.qrels)
        TRY(labels_open(&d->qrels, d->options.qrels, &keys, t));
    if (d->sampled_rows) /* which have their rows' ids on purpose */
        return ANNVIL_OK;
    id_list used_ids = d->query_ids;
    used_ids.count = min_u64(used_ids.count, d->queries->rows);
    TRY(find_shared_ids(&d->corpus_ids, &used_ids, d->excluded, &d->shared, t->err));
    return d->shared.are_strings ? refuse_shared_ids(d, t) : ANNVIL_OK;
}

annvil_status dataset_open(dataset *d, const dataset_options *options, task *t) {
    TRY(dataset_open_files(d, options, t));
    if (!d->metric && d->corpus)
        d->metric = d->corpus->metric;
    const text_holders texts = {.data = d};
    if (d->corpus)
        TRY(check_text_column(texts, t->err));
    if (d->corpus && text_queries_of(d->query_file))
        TRY(embed_query_file(d, texts, t));
    return explain_missing_model(d, dataset_prepare(d, t), t->err);
}

annvil_status dataset_check_k(const dataset *d, uint32_t k, annvil_error *err) {
    if (!d->first_row_of_id || k <= dataset_live_ids(d))
        return check_k_fits(k, d->corpus, dataset_largest_k(d), err);
    return fail(err, ANNVIL_E_MISMATCH,
                "%s: k = %u exceeds its %" PRIu64 " ids; choose a smaller -k", d->corpus->name, k,
                dataset_live_ids(d));
}

oracle_job dataset_job(const dataset *d, uint32_t k) {
    return (oracle_job){.corpus = d->corpus_copy ? d->corpus_copy : d->corpus,
                        .queries = d->exact_queries,
                        .metric = d->metric,
                        .k = k,
                        .memory_bytes = d->options.memory_bytes,
                        .excluded = d->excluded_count ? d->excluded : NULL,
                        .excluded_count = d->excluded_count,
                        .filter = d->filter};
}

annvil_status dataset_check_held_out(dataset *d, task *t) {
    TRY(labels_check_truth(&d->qrels, d->truth, t->err));
    oracle_result nearest = {.truth = d->truth, .equals_a_row = d->equals_a_row};
    note_near_copies(d->metric, d->corpus->dtype, d->queries, &nearest);
    if (d->cast_queries)
        TRY(note_stored_copies(d->corpus, d->cast_queries, &nearest, t->err));
    if (!d->shared.are_strings) {
        TRY(keep_matching_vectors(&d->shared, d->corpus,
                                  d->cast_queries ? d->cast_queries : d->queries, &nearest, t));
        TRY(refuse_shared_ids(d, t));
    }
    d->equal_queries = report_equal_queries(d->queries, d->equals_a_row, t);
    return ANNVIL_OK;
}

annvil_status dataset_spool_corpus(dataset *d, task *t) {
    if (d->corpus->random_access && !d->corpus->column_major)
        return ANNVIL_OK;
    return source_spool(d->corpus, NULL, NULL, t, &d->corpus_copy);
}

annvil_status dataset_prepare_queries(dataset *d, annvil_error *err) {
    TRY(exact_space_init(&d->space, d->metric, d->corpus, d->exact_queries, err));
    return query_set_load(&d->prepared_queries, &d->space, d->exact_queries, 0, d->queries->rows,
                          err);
}

void dataset_close(dataset *d) {
    if (!d->corpus_is_borrowed)
        annvil_vectors_close(d->corpus);
    annvil_vectors_close(d->corpus_copy);
    if (!d->queries_are_borrowed) {
        annvil_vectors_close(d->query_file);
        annvil_vectors_close(d->queries);
    }
    annvil_vectors_close(d->cast_queries);
    annvil_neighbours_close(d->truth);
    annvil_neighbours_close(d->own_rows);
    id_list_free(&d->corpus_ids);
    id_list_free(&d->deleted_ids);
    id_list_free(&d->query_ids);
    row_filter_close(d->filter);
    labels_free(&d->qrels);
    query_set_free(&d->prepared_queries);
    arena_free(&d->text_arena);
    free(d->excluded);
    free(d->first_row_of_id);
    free(d->query_rows);
    free(d->sampled_rows);
    free(d->cast_rows);
    free(d->matches);
    free(d->repeats);
    free(d->shared.row_of_query);
    free(d->equals_a_row);
}
