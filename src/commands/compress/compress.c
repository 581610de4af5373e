/* annvil_compress: the recall of each encoding, with and without re-ranking. */
#include "commands/compress/compress.h"

#include "harness/truth.h"

#define DEFAULT_K 10
#define DEFAULT_TARGET 0.95
/* The deepest re-ranking that is looked at, and the one that every row of the table shows. */
#define DEFAULT_MAX_RERANK 100
#define SHOWN_RERANK 10

static annvil_status take_options(compression *c, const annvil_compress_options *given) {
    annvil_compress_options *o = &c->options;
    annvil_error *err = c->audit.task.err;
    TRY(options_copy(o, sizeof *o, given, err));
    TRY(check_reserved(o->reserved, err));
    if (!o->corpus || !o->queries)
        return fail(err, ANNVIL_E_USAGE,
                    "compress needs a corpus and --queries; 'annvil data split' holds queries out "
                    "of a corpus");
    o->target = o->target != 0 ? o->target : DEFAULT_TARGET;
    o->k = o->k ? o->k : DEFAULT_K;
    TRY(check_target(o->target, err));
    return check_k(o->k, err);
}

static annvil_status open_data(compression *c) {
    const annvil_compress_options *o = &c->options;
    dataset *d = &c->audit.setup.data;
    task *t = &c->audit.task;
    const dataset_options inputs = {SHARED_DATASET_OPTIONS(o),
                                    TEXT_DATASET_OPTIONS(o),
                                    .corpus = o->corpus,
                                    .queries = o->queries,
                                    .corpus_ids = o->corpus_ids,
                                    .max_queries = o->max_queries,
                                    .metric = (annvil_metric)o->metric,
                                    .truth = o->truth,
                                    .cache = CACHE_IF_COSTLY};
    TRY(dataset_open(d, &inputs, t));
    if (d->metric < ANNVIL_L2 || d->metric > ANNVIL_IP)
        return fail(t->err, ANNVIL_E_USAGE, "compress needs --metric l2, cosine or ip");
    return dataset_check_k(d, o->k, t->err);
}

static annvil_status find_truth(compression *c) {
    dataset *d = &c->audit.setup.data;
    task *t = &c->audit.task;
    TRY(audit_describe_inputs(&c->audit));
    TRY(dataset_spool_corpus(d, t));
    TRY(truth_find(d, c->options.k, c->options.k, NULL, t));
    TRY(dataset_check_held_out(d, t));
    TRY(audit_describe_data(&c->audit, d));
    c->audit.record->data.query_source = query_source_name(d->query_source);
    return ANNVIL_OK;
}

static uint32_t max_rerank(const compression *c) {
    uint64_t deepest = min_u64(DEFAULT_MAX_RERANK, ANNVIL_MAX_K / c->options.k);
    FOR_EACH (rerank, c->reranks)
        deepest = max_u64(deepest, *rerank);
    return (uint32_t)deepest;
}

static annvil_status add_points(compression *c, encoding e, code_scan *scan) {
    annvil_record *r = c->audit.record;
    task *t = &c->audit.task;
    const uint32_t needed = code_scan_rerank_for(scan, c->options.target);
    uint64_t *reranks = arena_alloc(&c->audit.scratch, c->reranks.count + 3, sizeof *reranks);
    size_t count = 0;
    if (!reranks)
        return fail_memory(t->err);
    FOR_EACH (rerank, c->reranks)
        reranks[count++] = *rerank;
    if (count == 0) {
        reranks[count++] = 1;
        reranks[count++] = min_u64(SHOWN_RERANK, max_rerank(c));
        reranks[count++] = needed ? needed : max_rerank(c);
    }
    count = sort_unique_u64(reranks, count);
    for (size_t i = 0; i < count; i++) {
        measurement m = {.bytes_per_vector = encoding_bytes(e),
                         .rerank_for_target = figure_if(needed, needed)};
        params_set(&m.build, "codec", STRING_VALUE(codec_names[e.codec]));
        params_set(&m.build, "dims", INTEGER_VALUE(e.dims));
        if (e.pq_m)
            params_set(&m.build, "pq_m", INTEGER_VALUE(e.pq_m));
        params_set(&m.search, "rerank", INTEGER_VALUE(reranks[i]));
        TRY(code_scan_measure(scan, (uint32_t)reranks[i], &r->arena, t, &m));
        TRY(LIST_ADD(&r->arena, r->points, t->err, m));
    }
    return ANNVIL_OK;
}

static annvil_status measure_encoding(compression *c, encoding e) {
    const dataset *d = &c->audit.setup.data;
    task *t = &c->audit.task;
    if (!c->training.prefix || c->training.prefix->dim != e.dims) {
        codec_training_close(&c->training);
        TRY(codec_training_open(&c->training, dataset_job(d, 1).corpus, d->metric, e.dims,
                                c->options.seed, t));
    }
    if (!codec_holds_values(&c->training, e.codec)) {
        task_warn(t, "%s is left out at dims=%u, since the corpus has values beyond its range",
                  codec_names[e.codec], e.dims);
        return ANNVIL_OK;
    }
    code_scan scan;
    annvil_status status =
        code_scan_open(&scan, d, &c->training, e, c->options.k, max_rerank(c), t);
    if (!status)
        status = add_points(c, e, &scan);
    code_scan_close(&scan);
    return status;
}

/* The point of fewest bytes that meets the target, and among those of least re-ranking. */
static measurement *smallest_meeting(measurement_list points, double deepest) {
    measurement *best = NULL;
    FOR_EACH (m, points) {
        const double rerank = params_number(&m->search, "rerank");
        if (!m->rerank_for_target.known || rerank < m->rerank_for_target.value || rerank > deepest)
            continue;
        if (!best || m->bytes_per_vector < best->bytes_per_vector ||
            (m->bytes_per_vector == best->bytes_per_vector &&
             rerank < params_number(&best->search, "rerank")))
            best = m;
    }
    return best;
}

static annvil_status choose(compression *c) {
    annvil_record *r = c->audit.record;
    if (r->points.count == 0)
        return fail(c->audit.task.err, ANNVIL_E_MISMATCH, "%s: no codec that was named can hold it",
                    r->data.corpus);
    r->choice = smallest_meeting(r->points, 1);
    measurement *reranked = smallest_meeting(r->points, c->reranks.count ? INFINITY : SHOWN_RERANK);
    return ARENA_SET(&r->arena, r->compress, c->audit.task.err,
                     (compress_info){c->options.target, c->options.k, max_rerank(c),
                                     reranked == r->choice ? NULL : reranked});
}

static annvil_status run_compress(compression *c, const annvil_compress_options *options) {
    task *t = &c->audit.task;
    TRY(take_options(c, options));
    TRY(open_data(c));
    TRY(plan_encodings(c));
    TRY(find_truth(c));
    const double count = (double)c->encodings.count;
    for (size_t i = 0; i < c->encodings.count; i++) {
        const progress_window outer = task_narrow(t, (double)i / count, 1 / count);
        const annvil_status status = measure_encoding(c, c->encodings.items[i]);
        t->window = outer;
        TRY(status);
    }
    return choose(c);
}

annvil_status annvil_compress(const annvil_compress_options *options, const annvil_context *context,
                              annvil_record **record, annvil_error *err) {
    compression c = {0};
    annvil_status status = audit_begin(&c.audit, "compress", context, err);
    if (!status)
        status = run_compress(&c, options);
    codec_training_close(&c.training);
    return audit_end(&c.audit, status, record);
}
