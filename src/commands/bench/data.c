/* A benchmark's vectors: found and opened, with their truth. */
#include "commands/bench/bench.h"

#include "formats/data_set_files.h"

static annvil_status refuse_set(const char *path, annvil_error *err) {
    return fail(err, path_exists(path) ? ANNVIL_E_MISMATCH : ANNVIL_E_USAGE,
                "%s: is neither a whole data set nor a name that 'annvil data list' shows; "
                "for your own vectors, pass --corpus and --queries",
                path);
}

static annvil_status check_whole_set(bench *b, const char *path) {
    task *t = b->task;
    dataset_location found;
    t->role = "corpus";
    TRY(dataset_locate(path, PART_QUERIES, t, &found));
    if (!found.path)
        return refuse_set(path, t->err);
    free(found.path);
    /* A set need not have a truth. */
    if (!dataset_locate(path, PART_TRUTH, t, &found))
        b->own_truth_path = arena_text(&b->arena, found.path);
    free(found.path);
    return b->arena.failed ? fail_memory(t->err) : ANNVIL_OK;
}

static annvil_status locate(bench *b, dataset_options *inputs) {
    const annvil_bench_options *o = &b->options;
    annvil_error *err = b->task->err;
    if (o->dataset && (o->corpus || o->queries))
        return fail(err, ANNVIL_E_USAGE,
                    "'%s' is taken as a data set, so --corpus and --queries cannot be given too; "
                    "name an engine with --engine",
                    o->dataset);
    if (!o->dataset && (!o->corpus || !o->queries))
        return fail(err, ANNVIL_E_USAGE,
                    "bench needs either a data set, or both --corpus and --queries; 'annvil data "
                    "split' holds queries out of a corpus");
    for (const char *const *other = o->series; other && *other; other++)
        if (!is_set_name(*other) && !path_exists(*other))
            return refuse_set(*other, err);
    if (!o->dataset)
        return ANNVIL_OK;
    if (!is_set_name(o->dataset) || path_exists(o->dataset))
        return check_whole_set(b, o->dataset);
    TRY(named_set_locate(o->dataset, o->first_rows, !o->dry_run, NULL, b->task, &b->fetched));
    inputs->corpus = b->fetched.corpus;
    inputs->queries = b->fetched.queries;
    inputs->metric = inputs->metric ? inputs->metric : b->fetched.metric;
    b->own_truth_path = b->fetched.truth;
    return ANNVIL_OK;
}

annvil_status bench_open_data(bench *b) {
    const annvil_bench_options *o = &b->options;
    dataset_options inputs = {SHARED_DATASET_OPTIONS(o),
                              TEXT_DATASET_OPTIONS(o),
                              .corpus = text_or(o->dataset, o->corpus),
                              .queries = text_or(o->dataset, o->queries),
                              .max_queries = o->max_queries,
                              .metric = (annvil_metric)o->metric,
                              .truth = o->truth,
                              .cache = CACHE_ALWAYS};
    TRY(locate(b, &inputs));
    TRY(filter_options_copy(&inputs.filter, o->filter, b->task->err));
    TRY(dataset_open(&b->data, &inputs, b->task));
    if (b->data.metric < ANNVIL_L2 || b->data.metric > ANNVIL_IP)
        return fail(b->task->err, ANNVIL_E_USAGE, "bench needs --metric l2, cosine or ip");
    const oracle_job job = dataset_job(&b->data, b->largest_k);
    return oracle_check(&job, b->task);
}

/* Scoring reads single rows, for which a stream would be decoded from its start each time. The
 * workers' copy serves instead, unless float32 would change its values. */
static annvil_status read_from_copy(bench *b) {
    dataset *d = &b->data;
    if (d->corpus->dtype == ANNVIL_F64 || (d->corpus->random_access && !d->corpus->column_major))
        return ANNVIL_OK;
    TRY(worker_share_corpus(&b->files, d->corpus, b->task));
    task apart; /* the copy is no input */
    annvil_status status = task_begin(&apart, NULL, b->task->err);
    if (!status)
        status = source_open(b->files.corpus.path, &(annvil_vectors_options){0}, &apart,
                             &d->corpus_copy);
    task_end(&apart);
    return status;
}

annvil_status bench_find_truth(bench *b) {
    dataset *d = &b->data;
    TRY(truth_find(d, b->largest_k, b->largest_k, NULL, b->task));
    TRY(dataset_prepare_queries(d, b->task->err));
    TRY(dataset_check_held_out(d, b->task));
    TRY(read_from_copy(b));
    /* A data set's own truth is of all of its rows. */
    if (!b->own_truth_path || b->options.truth || b->options.first_rows || d->filter)
        return ANNVIL_OK;
    return truth_verify_own(d, b->own_truth_path, b->task, &b->own_truth);
}
