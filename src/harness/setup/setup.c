#include "harness/setup/setup.h"

#include "formats/texts.h"
#include "harness/texts/texts.h"
#include "harness/truth.h"

/* Truth goes this far past k, which settles most ties without reading the corpus again. */
#define EXTRA_DEPTH 16

static annvil_status open_dataset_files(setup *s, task *t) {
    const annvil_audit_options *o = &s->options;
    dataset_options options = {SHARED_DATASET_OPTIONS(o),
                               TEXT_DATASET_OPTIONS(o),
                               .corpus = o->corpus,
                               .queries = o->queries,
                               .corpus_ids = o->corpus_ids,
                               .deleted = o->deleted,
                               .metric = (annvil_metric)o->metric,
                               .truth = o->truth,
                               .cache = s->terms.avoids_cache ? CACHE_NEVER : CACHE_IF_COSTLY,
                               .ids_may_repeat = s->index && s->index->keys,
                               .infers_no_ids = s->terms.infers_no_ids,
                               .columns_may_differ = address_has_tables(o->index) ||
                                                     store_address_of(o->index).store};
    TRY(filter_options_copy(&options.filter, o->filter, t->err));
    s->options.filter = &s->data.options.filter;
    return dataset_open_files(&s->data, &options, t);
}

static annvil_status map_filter(setup *s, task *t) {
    if (s->data.filter && !index_can(s->index, CAN_FILTER))
        s->index->defaults.postfilter = row_filter_overfetch(s->data.filter);
    return id_map_set_filter(&s->map, &s->data, t->err);
}

static annvil_status join(setup *s, task *t) {
    const id_map_options options = {.ids = s->options.ids,
                                    .vector_index = s->vector_index,
                                    .vector_index_ids = s->terms.replaced_ids,
                                    .deleted_in_index = s->options.deleted_in_index,
                                    .keyless_marks_stay = s->terms.keyless_marks_stay};
    TRY(id_map_open(&s->map, s->index, &s->data, &options, t));
    /* Nothing shows that a worker returns each row once. */
    s->map.rows_repeat |= !index_can(s->index, CAN_INSPECT) && !index_can(s->index, NAMES_ITS_ROWS);
    return ANNVIL_OK;
}

static annvil_status check_source_of_queries(const annvil_audit_options *o, annvil_error *err) {
    if (!o->index || (!o->queries && !o->sample_queries))
        return fail(err, ANNVIL_E_USAGE,
                    "an audit needs an index, and --queries with vectors that are not in it. Give "
                    "some real user queries, as vectors or as texts with --model, or pass "
                    "--sample-queries 500 to let stored rows stand in for them. 'annvil data "
                    "split' holds queries out of a corpus before it is indexed");
    if (o->seed > INT64_MAX)
        return fail(err, ANNVIL_E_USAGE, "the seed must be below 2^63");
    annvil_filter_options filter;
    TRY(filter_options_copy(&filter, o->filter, err));
    const char *flag = o->queries                ? "--queries"
                       : o->truth                ? "--truth"
                       : o->query_column         ? "--query-column"
                       : o->query_id_column      ? "--query-id-column"
                       : filter.query_attributes ? "--query-attributes"
                       : filter.query_tags       ? "--query-tags"
                                                 : NULL;
    if (o->sample_queries && flag)
        return fail(err, ANNVIL_E_USAGE,
                    "--sample-queries takes the queries from the stored rows; leave out either it "
                    "or %s",
                    flag);
    return ANNVIL_OK;
}

static annvil_status accept_queries(setup *s, annvil_error *err) {
    s->query_rows = (query_rows){.source = s->data.query_file, .data = s->data.query_rows};
    return explain_missing_model(&s->data, query_rows_check(s->index, s->data.query_file, err),
                                 err);
}

/* Queries that come from the rows, or from a model that is checked by them. */
static annvil_status make_queries(setup *s, task *t) {
    const text_holders texts = {&s->data, s->index, &s->map};
    if (s->options.sample_queries && s->data.first_row_of_id)
        return fail(t->err, ANNVIL_E_USAGE,
                    "%s: has several rows under one id, so a sampled row would find its own id; "
                    "give --queries",
                    s->data.corpus->name);
    const sample_request request = {s->options.sample_queries, s->options.seed,
                                    s->terms.sampled_ids};
    if (s->options.queries) {
        TRY(embed_query_file(&s->data, texts, t));
    } else if (s->options.model) {
        TRY(sample_spans(&s->data, texts, &request, t));
    } else {
        TRY(sample_queries(&s->data, &request, t));
        TRY(sample_map_positions(&s->map, &s->data, t->err));
    }
    return accept_queries(s, t->err);
}

/* A store refuses a column that it lacks, so it is not told of one that the queries or the corpus
 * have. */
static annvil_status open_engine_with_data(setup *s, task *t) {
    const dataset *d = &s->data;
    const char *column = s->options.text_column;
    if (column && (texts_are_declined(column) ||
                   (d->query_file && source_has_texts(d->query_file, column, true)) ||
                   (d->corpus && source_has_texts(d->corpus, column, false))))
        s->options.text_column = NULL;
    const annvil_status status = engine_open(
        &s->options, &(engine_data){d->corpus, d->query_file, d->metric}, false, t, &s->index);
    s->options.text_column = column;
    return explain_missing_model(d, status, t->err);
}

annvil_status setup_open(setup *s, const annvil_audit_options *options, const lock_terms *terms,
                         task *t) {
    *s = (setup){.terms = terms ? *terms : (lock_terms){0}};
    TRY(options_copy(&s->options, sizeof s->options, options, t->err));
    const annvil_audit_options *o = &s->options;
    TRY(check_source_of_queries(o, t->err));
    /* A file that cannot be opened is reported before any vectors are read. */
    if (!engine_needs_data(o))
        TRY(engine_open(&s->options, NULL, s->terms.segment_alone, t, &s->index));
    TRY(open_dataset_files(s, t));
    if (!s->index)
        TRY(open_engine_with_data(s, t));
    if (o->default_settings && *o->default_settings) {
        TRY(setting_parse(s->index->engine, o->default_settings, &s->index->defaults, t->err));
        s->index->defaults_remark = NULL;
    }
    if (o->searcher > ANNVIL_SEARCHER_LIBRARY)
        return fail(t->err, ANNVIL_E_USAGE, "unknown searcher %u", o->searcher);
    if (o->searcher == ANNVIL_SEARCHER_LIBRARY)
        TRY(index_use_library(s->index, o->python, t));
    TRY(setup_allow_prefix(s, t->err));
    if (s->data.queries)
        TRY(accept_queries(s, t->err));
    TRY(setup_choose_vectors(s, t));
    TRY(join(s, t));
    TRY(setup_find_encoding(s, t));
    TRY(check_text_column((text_holders){&s->data, s->index, &s->map}, t->err));
    if (!s->data.queries)
        TRY(make_queries(s, t));
    TRY(setup_fit_queries(s, t));
    if (s->index->engine->matching_rows)
        TRY(setup_take_index_filter(s, t));
    TRY(dataset_prepare(&s->data, t));
    return map_filter(s, t);
}

annvil_status setup_change_filter(setup *s, row_filter *filter, task *t) {
    TRY(dataset_set_filter(&s->data, filter, t));
    TRY(map_filter(s, t));
    return truth_find(&s->data, 1, s->data.truth->k, NULL, t);
}

/* faiss has no cosine, so its users normalise their rows and save an index of another metric. */
static annvil_status switch_to_cosine(setup *s, task *t) {
    const bool is_stated = (s->options.metric && index_can(s->index, CAN_INSPECT)) ||
                           s->options.truth || s->data.corpus->metric == s->data.metric;
    if (is_stated) {
        task_warn(t,
                  "%s: the index holds these vectors scaled to unit length, so it ranks by angle, "
                  "and the truth is by %s; pass --metric cosine",
                  s->data.corpus->name, metric_name(s->data.metric));
        return ANNVIL_OK;
    }
    task_note(t, "%s holds the corpus at unit length, so the truth is by cosine",
              s->index->file.path);
    s->data.metric = ANNVIL_COSINE;
    return truth_find(&s->data, 1, s->data.truth->k, NULL, t);
}

annvil_status setup_find_truth(setup *s, uint32_t largest_k, uint32_t depth, task *t) {
    dataset *d = &s->data;
    row_copies sample = {0};
    if (!s->vector_index)
        TRY(id_map_choose_sample(&s->map, s->index, d, &sample, t->err));
    TRY(truth_find(d, largest_k, (uint32_t)max_u64(largest_k, depth) + EXTRA_DEPTH, &sample, t));
    TRY(id_map_compare_sample(&s->map, s->index, d, t));
    if (setup_ranks_by_angle(s))
        TRY(switch_to_cosine(s, t));
    TRY(dataset_prepare_queries(d, t->err));
    return dataset_check_held_out(d, t);
}

annvil_status setup_measure(const setup *s, const point *p, progress_share progress, arena *a,
                            task *t, measurement *result, point_answers *answers) {
    workload load = {.threads = 1, .warm_up = WARM_UP_QUICKLY, .runs = TIMED_RUNS};
    const bool is_slow = index_can(s->index, SEARCHES_SLOWLY);
    if (s->speed_is_rough)
        load = (workload){.threads = t->threads,
                          .batch = is_slow && index_can(s->index, CAN_BATCH),
                          .warm_up = WARM_UP_NONE,
                          .runs = 1};
    else if (is_slow)
        load = (workload){1, .warm_up = WARM_UP_BRIEFLY, .runs = TIMED_RUNS,
                          .stops_once_long = true, .may_time_a_sample = !s->judges_latency};
    if (s->options.search_threads)
        load.threads = s->options.search_threads;
    const measure_job job = {s->index, &s->data, &s->map, load, .progress = progress, .arena = a};
    TRY(measure(&job, p, t, result, answers));
    result->at_default |=
        index_can(s->index, IS_LIVE) && settings_equal(&p->setting, &s->index->defaults);
    return ANNVIL_OK;
}

static measure_job untimed_job(const setup *s, const task *t) {
    return (measure_job){s->index, &s->data, &s->map, .load = {t->threads, .batch = true}};
}

annvil_status setup_measure_rows(const setup *s, const point *p, task *t,
                                 annvil_neighbours **rows) {
    const measure_job job = untimed_job(s, t);
    return measure_rows(&job, p, t, rows, &(double){0});
}

annvil_status setup_measure_hits(const setup *s, const point *p, task *t, uint32_t *hits,
                                 double *seconds) {
    const measure_job job = untimed_job(s, t);
    return measure_hits(&job, p, t, hits, seconds);
}

void setup_close(setup *s) {
    id_map_close(&s->map);
    dataset_close(&s->data);
    if (s->vector_index != s->index)
        annvil_index_close(s->vector_index);
    annvil_index_close(s->index);
}
