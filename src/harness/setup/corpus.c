/* The vectors that a setup's truth comes from: a corpus, or failing that the index's own. */
#include "harness/setup/setup.h"

#include "engines/files/jammi_bundle.h"

/* Bits stand for vectors whose metric the index does not know. */
static annvil_status choose_metric(setup *s, bool is_packed, annvil_error *err) {
    const annvil_metric own = s->index->source_metric;
    s->data.metric = is_packed               ? ANNVIL_HAMMING
                     : own == ANNVIL_HAMMING ? s->data.corpus->metric
                                             : own;
    if (s->data.metric)
        return ANNVIL_OK;
    return fail(err, ANNVIL_E_USAGE,
                "%s: holds bits, and %s has the vectors that they stand for; give the metric that "
                "those are meant for, as --metric cosine, l2 or ip",
                s->index->file.path, s->data.corpus->name);
}

static annvil_status fit_corpus(setup *s, task *t) {
    if (s->options.against_stored)
        return fail(t->err, ANNVIL_E_USAGE,
                    "--against-stored takes the truth from the index; leave out either it or "
                    "--corpus");
    if (!s->data.metric)
        TRY(choose_metric(s, s->data.corpus->dim != s->index->dim, t->err));
    s->has_originals = true;
    return ANNVIL_OK;
}

annvil_status setup_cast_queries(const setup *s, const stored_rows *rows, void **data,
                                 annvil_vectors **cast, task *t) {
    const bool as_bytes = dtype_is_byte(stored_plain_dtype(rows));
    const annvil_dtype dtype = as_bytes ? stored_plain_dtype(rows) : ANNVIL_F64;
    const size_t size = stored_plain_dim(rows) * dtype_size(dtype);
    row_scorer scorer;
    annvil_status status = scorer_init(&scorer, rows, t->err);
    *data = alloc_aligned(s->data.queries->rows, size);
    if (!status && !*data)
        status = fail_memory(t->err);
    for (uint64_t query = 0; query < s->data.queries->rows && !status; query++) {
        scorer_set_query(&scorer,
                         (const uint8_t *)s->query_rows.data +
                             query * source_row_bytes(s->data.queries),
                         s->data.queries->dtype, s->data.queries->dim);
        memcpy((uint8_t *)*data + query * size, as_bytes ? (void *)scorer.codes : scorer.query,
               size);
    }
    scorer_free(&scorer);
    return status ? status
                  : source_over_memory(s->data.queries->name, *data, s->data.queries->rows,
                                       stored_plain_dim(rows), dtype, cast, t->err);
}

/* Against its own codes an index may score 0.94 where its users get 0.33. */
static annvil_status accept_stored_codes(setup *s, annvil_error *err) {
    const annvil_index *index = s->vector_index;
    s->against_stored = true;
    if (s->options.against_stored)
        return ANNVIL_OK;
    return fail(err, ANNVIL_E_USAGE,
                "%s: holds only quantised (%s) vectors, and recall against those leaves out what "
                "quantising lost; pass the original vectors with --corpus, or --against-stored to "
                "measure the search alone",
                index->file.path, index->stored_type);
}

static annvil_status use_stored_vectors(setup *s, task *t) {
    const annvil_index *index = s->vector_index;
    const stored_rows *stored = index->rows;
    TRY(index->engine->scan(index, &s->data.corpus, t->err));
    const bool is_half = stored->type == STORED_F16 || stored->type == STORED_BF16;
    const bool is_exact =
        index->rows_are_lossless || stored->type == STORED_F32 || stored->type == STORED_F64;
    if (!is_exact && !is_half)
        TRY(accept_stored_codes(s, t->err));
    if (!s->data.metric)
        s->data.metric = stored->type == STORED_BITS ? ANNVIL_HAMMING : index->source_metric;
    if ((s->data.metric == ANNVIL_HAMMING) != (stored->type == STORED_BITS))
        return fail(t->err, ANNVIL_E_MISMATCH,
                    "%s: its %s vectors give no %s truth; pass the original vectors with --corpus",
                    index->file.path, stored_type_name(stored->type), metric_name(s->data.metric));
    if (index->rows_are_lossless)
        return ANNVIL_OK;
    if (is_half)
        task_warn(t,
                  "%s: the truth comes from its own quantised (%s) vectors, so recall leaves out "
                  "what quantising them lost; pass the original vectors with --corpus",
                  index->file.path, stored_type_name(stored->type));
    s->casts_queries = true;
    return ANNVIL_OK;
}

annvil_status setup_fit_queries(setup *s, task *t) {
    if (s->vector_index && s->vector_index != s->index)
        TRY(index_check_queries(s->vector_index, s->data.queries, t->err));
    if (!s->casts_queries || !s->vector_index)
        return ANNVIL_OK;
    const stored_rows *stored = s->vector_index->rows;
    TRY(setup_cast_queries(s, stored, &s->data.cast_rows, &s->data.cast_queries, t));
    /* Bits, and bytes under L2, are on another scale than the queries as they came. */
    if (stored->type == STORED_BITS ||
        (dtype_is_byte(s->data.corpus->dtype) && s->data.metric == ANNVIL_L2))
        s->data.exact_queries = s->data.cast_queries;
    return ANNVIL_OK;
}

static annvil_status use_live_vectors(setup *s, task *t) {
    annvil_vectors *vectors;
    s->data.metric = s->data.metric ? s->data.metric : s->index->metric;
    TRY(s->index->engine->scan(s->index, &vectors, t->err));
    if (!collection_of(vectors)) {
        s->data.corpus = vectors;
        return s->index->store->has_only_codes ? accept_stored_codes(s, t->err) : ANNVIL_OK;
    }
    TRY(dataset_use_collection(&s->data, collection_of(vectors), t));
    return collection_of(vectors)->is_quantised ? accept_stored_codes(s, t->err) : ANNVIL_OK;
}

static annvil_status use_own_vectors(setup *s, task *t) {
    s->data.corpus_is_an_index = true;
    s->vector_index = s->index;
    if (index_can(s->index, IS_LIVE))
        return use_live_vectors(s, t);
    if (s->terms.replaced_index)
        TRY(engine_open_file(s->terms.replaced_index, &s->options, s->terms.segment_alone, t,
                             &s->vector_index));
    s->has_originals = !(s->options.against_stored && s->vector_index->oversample) &&
                       jammi_has_originals(s->vector_index);
    if (!s->has_originals)
        return use_stored_vectors(s, t);
    s->data.metric = s->data.metric ? s->data.metric : s->vector_index->source_metric;
    return jammi_open_originals(s->vector_index, t, &s->data.corpus);
}

annvil_status setup_choose_vectors(setup *s, task *t) {
    TRY(s->options.corpus ? fit_corpus(s, t) : use_own_vectors(s, t));
    if (s->has_originals && !s->index->defaults.rerank)
        s->index->defaults.rerank = s->index->oversample;
    return ANNVIL_OK;
}
