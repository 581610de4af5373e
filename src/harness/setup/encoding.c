/* What an application did to its vectors before the index got them, which no file records: keeping
 * only their first dimensions, how it packed their bits, and how it scaled them to bytes. A sample
 * of the corpus must bear each out. */
#include "harness/setup/setup.h"

#include "harness/mistakes/mistakes.h"

/* A line through fewer points would fit anything. */
#define MIN_CALIBRATED_ENTRIES 16

annvil_status setup_allow_prefix(setup *s, annvil_error *err) {
    const annvil_index *index = s->index;
    const annvil_vectors *corpus = s->data.corpus, *queries = s->data.queries;
    if (!corpus || corpus->dim <= index->dim || (queries && corpus->dim != queries->dim) ||
        index->from_jammi)
        return ANNVIL_OK;
    if (index->engine->vector_matches)
        return prefix_index_wrap(&s->index, corpus->dim, err);
    return fail(err, ANNVIL_E_MISMATCH,
                "%s: has %u dimensions, and the index %s has %u; annvil cannot see whether those "
                "are the first %u, so if they are, search it with the queries cut short, and rate "
                "the ids with 'annvil score'",
                corpus->name, corpus->dim, index->file.path, index->dim, index->dim);
}

typedef struct tally {
    size_t entries, alike, unit;
} tally;

/* NULL unless the sample has the row of that position. */
static const void *sampled_row(const setup *s, const id_map_sample *sample, uint64_t position) {
    const size_t at =
        find_sorted_u64(sample->rows, sample->count, s->map.row_of_position[position]);
    return sample->stored && at < sample->count
               ? (const uint8_t *)sample->stored + at * source_row_bytes(s->data.corpus)
               : NULL;
}

/* `how` may be NULL. */
static annvil_status count_alike(const setup *s, const id_map_sample *sample, const recoding *how,
                                 tally *found, annvil_error *err) {
    const annvil_index *index = s->index;
    const annvil_vectors *corpus = s->data.corpus;
    const stored_rows *rows = index->inner ? index->inner->rows : index->rows;
    void *searcher = NULL, *coded = alloc_aligned(corpus->dim, sizeof(float));
    *found = (tally){0};
    const annvil_status status =
        coded ? index->engine->searcher_open(index, &index->defaults, 1, &searcher, err)
              : fail_memory(err);
    for (uint64_t position = 0; position < index->count && !status; position++) {
        const void *row = sampled_row(s, sample, position);
        if (!row)
            continue;
        if (how)
            recode(how, row, corpus->dtype, corpus->dim, coded);
        found->entries++;
        found->alike += index->engine->vector_matches(
            searcher, how ? coded : row, how ? how->dtype : corpus->dtype, corpus->dim, position);
        found->unit += rows && rows->type != STORED_BITS && stored_row_is_unit(rows, position);
    }
    index->engine->searcher_close(searcher);
    free(coded);
    return status;
}

static bool mostly_agrees(tally found) {
    return 4 * found.alike > 3 * found.entries;
}

/* If the sample bears it out, the index recodes every vector that it is given from now on. */
static annvil_status try_recoding(setup *s, const id_map_sample *sample, recoding how,
                                  annvil_error *err) {
    tally found;
    TRY(count_alike(s, sample, &how, &found, err));
    if (!mostly_agrees(found))
        return ANNVIL_OK;
    TRY(prefix_index_wrap(&s->index, s->index->dim, err));
    prefix_index_set_recoding(s->index, how);
    return ANNVIL_OK;
}

static annvil_status try_signed_bits(setup *s, const id_map_sample *sample, task *t) {
    TRY(try_recoding(s, sample, (recoding){.dtype = ANNVIL_F32}, t->err));
    if (index_recoding(s->index))
        task_note(t,
                  "%s holds packed bits minus 128, as signed bytes, so the queries are packed that "
                  "way too",
                  s->index->file.path);
    return ANNVIL_OK;
}

static annvil_status try_calibration(setup *s, const id_map_sample *sample, task *t) {
    row_and_entry pairs[ID_MAP_SAMPLE_ROWS];
    size_t count = 0;
    for (uint64_t position = 0; position < s->index->count && count < COUNT_OF(pairs); position++) {
        pairs[count] = (row_and_entry){sampled_row(s, sample, position), position};
        count += pairs[count].row != NULL;
    }
    if (count < MIN_CALIBRATED_ENTRIES)
        return ANNVIL_OK;
    recoding fitted;
    TRY(fit_calibration(s->index->rows, s->data.corpus->dtype, pairs, count, &s->index->arena,
                        &fitted, t->err));
    TRY(try_recoding(s, sample, fitted, t->err));
    if (index_recoding(s->index))
        task_warn(t,
                  "%s: its bytes are the corpus scaled by its application, so the queries are "
                  "scaled alike; that calibration is estimated from %zu rows, so for the exact "
                  "recall of your own codes, rate their results with 'annvil score'",
                  s->index->file.path, count);
    return ANNVIL_OK;
}

/* NumPy packs the high bit first, and faiss's own real_to_binary the low one. */
static annvil_status choose_bit_order(setup *s, annvil_index *holder, const id_map_sample *sample,
                                      tally *best, task *t) {
    const stored_rows *high_first = holder->rows;
    stored_rows *low_first = arena_copy(&holder->arena, high_first, 1, sizeof *high_first);
    if (!low_first)
        return fail_memory(t->err);
    low_first->cast = CAST_THRESHOLD;
    holder->rows = low_first;
    tally other;
    TRY(count_alike(s, sample, NULL, &other, t->err));
    if (other.alike <= best->alike) {
        holder->rows = high_first;
        return ANNVIL_OK;
    }
    *best = other;
    task_note(t, "%s packs its bits low bit first, so the queries are packed that way too",
              holder->file.path);
    return ANNVIL_OK;
}

/* Floats are compared by their angle, so there only their lengths tell the two apart. */
static annvil_status choose_length(setup *s, const id_map_sample *sample, tally *best,
                                   annvil_error *err) {
    tally scaled;
    prefix_index_set_unit(s->index, true);
    TRY(count_alike(s, sample, NULL, &scaled, err));
    const bool to_unit = scaled.alike > best->alike ||
                         (scaled.alike == best->alike && 2 * scaled.unit > scaled.entries);
    prefix_index_set_unit(s->index, to_unit);
    *best = to_unit ? scaled : *best;
    if (to_unit && !s->options.metric && !s->options.truth)
        s->data.metric = ANNVIL_COSINE;
    return ANNVIL_OK;
}

/* Bytes on one scale agree with their rows by angle, yet l2 needs the queries on that scale too. */
static bool needs_scale(const setup *s) {
    const stored_rows *rows = s->index->rows;
    return rows && rows->type == STORED_I8 && rows->cast == CAST_DEFAULT &&
           rows->metric == ANNVIL_L2 && !dtype_is_byte(s->data.corpus->dtype);
}

static annvil_status judge_sample(setup *s, annvil_index *holder, const id_map_sample *sample,
                                  task *t) {
    tally best;
    TRY(count_alike(s, sample, NULL, &best, t->err));
    if (holder->metric == ANNVIL_HAMMING && holder->rows && holder->rows->cast == CAST_DEFAULT)
        TRY(choose_bit_order(s, holder, sample, &best, t));
    if (holder == s->index &&
        ((mostly_agrees(best) && !needs_scale(s)) || s->data.corpus->dim != holder->dim))
        return ANNVIL_OK;
    if (holder == s->index)
        return (holder->metric == ANNVIL_HAMMING ? try_signed_bits : try_calibration)(s, sample, t);
    if (holder->source_metric == ANNVIL_L2 || holder->source_metric == ANNVIL_IP)
        TRY(choose_length(s, sample, &best, t->err));
    if (mostly_agrees(best))
        return ANNVIL_OK;
    return fail(
        t->err, ANNVIL_E_MISMATCH,
        "%s: has %u dimensions, and the index %s has %u, which are the first %u in only %zu "
        "of %zu sampled rows; use the vectors that the index was built for, and check the "
        "id map",
        s->data.corpus->name, s->data.corpus->dim, holder->file.path, holder->dim, holder->dim,
        best.alike, best.entries);
}

annvil_status setup_find_encoding(setup *s, task *t) {
    annvil_index *holder = s->index->inner ? s->index->inner : s->index;
    /* Whoever packs the bits chooses their order and their sign. */
    const bool may_be_packed = holder->metric == ANNVIL_HAMMING && holder->rows &&
                               holder->rows->cast == CAST_DEFAULT && !holder->from_jammi;
    const bool may_be_recoded = !s->vector_index && holder->engine->vector_matches &&
                                (may_be_packed || may_be_calibrated(holder));
    if (!s->index->inner && !may_be_recoded)
        return ANNVIL_OK;
    id_map early = {0};
    row_copies copies = {0};
    annvil_status status = id_map_choose_sample(&early, s->index, &s->data, &copies, t->err);
    if (!status)
        status = gather_copies(s->data.corpus, &copies, t);
    if (!status)
        status = judge_sample(s, holder, &early.sample, t);
    id_map_close(&early);
    return status;
}
