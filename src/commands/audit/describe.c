/* What a record says of the index and the dataset. */
#include "commands/audit/audit.h"

#include "harness/queries/sample.h"

static annvil_status describe_store(annvil_record *r, const store_facts *store, annvil_error *err) {
    const store_info info = {
        .name = store->name,
        .table = store->table,
        .unindexed_rows = figure_if(store->unindexed_rows >= 0, (double)store->unindexed_rows),
        .uses_index = {store->method == METHOD_INDEX,
                       store->method == METHOD_INDEX || store->method == METHOD_SCAN},
        .private_copy = store->is_copy,
        .pinned = store->is_pinned};
    return ARENA_SET(&r->arena, r->index->store, err, info);
}

annvil_status audit_describe_index(audit *a) {
    annvil_record *r = a->record;
    const annvil_index *index = a->setup.index;

    TRY(record_add_index(r, index, a->task.err));
    r->index->path = index->file.path;
    r->index->searcher = index->server_version    ? "server"
                         : index->library_version ? "library"
                                                  : "builtin";
    r->index->searcher_version = index->server_version    ? index->server_version
                                 : index->library_version ? index->library_version
                                                          : annvil_version();
    return index->store ? describe_store(r, index->store, a->task.err) : ANNVIL_OK;
}

static annvil_status describe_filter(annvil_record *r, const dataset *d, annvil_error *err) {
    const annvil_filter_options *o = &d->options.filter;
    filter_info filter = {o->where, o->label, .tags = o->tags != NULL};
    uint64_t fewest = UINT64_MAX, most = 0;
    double sum = 0;
    for (size_t query = 0; query < d->queries->rows; query++) {
        fewest = min_u64(fewest, d->matches[query]);
        most = max_u64(most, d->matches[query]);
        filter.queries_without_a_match += d->matches[query] == 0;
        sum += (double)d->matches[query];
    }
    filter.selectivity = sum / (double)d->queries->rows / (double)dataset_live_rows(d);
    TRY(LIST_ADD(&r->arena, filter.matching_rows, err, fewest));
    TRY(LIST_ADD(&r->arena, filter.matching_rows, err, most));
    return ARENA_SET(&r->arena, r->data.filter, err, filter);
}

annvil_status audit_describe_labels(audit *a, const matched_labels *l) {
    annvil_record *r = a->record;
    const qrels_info info = {l->path, l->count, l->labelled_queries, l->without_query,
                             l->without_row};
    return l->path ? ARENA_SET(&r->arena, r->data.qrels, a->task.err, info) : ANNVIL_OK;
}

annvil_status audit_describe_data(audit *a, const dataset *d) {
    annvil_record *r = a->record;
    r->data = (data_info){.corpus = d->corpus->name,
                          .metric = metric_name(d->metric),
                          .rows = d->corpus->rows,
                          .dim = d->corpus->dim,
                          .queries = d->queries->rows,
                          .queries_equal_to_a_row =
                              figure_if(d->truth != NULL, (double)d->equal_queries)};
    if (d->query_texts.count) {
        r->data.query_source = query_source_name(d->query_source);
        r->data.model = d->options.model;
        r->data.model_runtime = d->model.runtime;
        r->data.query_prompt = d->model.query_prompt;
        r->data.model_similarity = figure_of(d->model_similarity);
    }
    if (d->filter)
        TRY(describe_filter(r, d, a->task.err));
    TRY(audit_describe_labels(a, &d->qrels));
    return record_identify(r, &d->query_ids, d->repeats, d->truth, a->task.err);
}

annvil_status audit_describe_setup(audit *a) {
    const setup *s = &a->setup;
    data_info *data = &a->record->data;
    TRY(audit_describe_index(a));
    TRY(audit_describe_data(a, &s->data));
    data->corpus = s->vector_index ? NULL : data->corpus;
    data->dim = s->index->dim;
    data->distinct_ids = s->data.distinct_ids;
    data->against_stored = s->against_stored;
    data->deleted_rows = s->data.excluded_count;
    data->deleted_in_index = s->map.marked_rows;
    data->rows_without_key = s->map.rows_without_key;
    data->query_source = query_source_name(s->data.query_source);
    if (s->data.own_rows)
        TRY(ARENA_SET(&a->record->arena, data->sample, a->task.err,
                      (sample_info){(int64_t)s->options.seed, sample_count_copies(&s->data),
                                    setup_gives_upper_bounds(s)}));
    return ARENA_SET(&a->record->arena, data->join_sample, a->task.err,
                     (join_counts){s->map.sample.count, s->map.sample.unlike});
}
