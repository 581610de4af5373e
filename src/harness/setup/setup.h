/* An experimental setup: a dataset, the index to measure on it, and the id map between them. */
#pragma once

#include "engines/registry.h"
#include "engines/worker/worker_engine.h"
#include "harness/measure.h"

/* What a lock settles, beyond the options of its audit. */
typedef struct lock_terms {
    /* Without a corpus: the index that a rebuilt one replaces, and its id map. */
    const char *replaced_index, *replaced_ids;
    bool segment_alone;      /* its floors are not those of the segment's whole table */
    bool keyless_marks_stay; /* in the truth, even with deleted_in_index */
    bool infers_no_ids;      /* rows go by their numbers unless a column is plainly of ids */
    bool avoids_cache;       /* a gate must not depend on what an earlier run left behind */
    text_list sampled_ids;   /* of the rows that are its queries, if they were sampled */
} lock_terms;

typedef struct setup {
    annvil_audit_options options;
    lock_terms terms;
    dataset data;
    id_map map;
    annvil_index *index;
    /* Without a corpus, its vectors stand in for one. It is `index`, or the one it replaces. */
    annvil_index *vector_index;
    query_rows query_rows; /* the dataset's, once they are known to suit the index */
    bool has_originals;    /* the corpus is not merely what the index searches */
    bool against_stored;   /* the corpus is the index's codes, of 8 bits or fewer */
    bool casts_queries;    /* the corpus is what the index made of its rows, so queries follow */
    bool speed_is_rough;   /* one run on all threads, with no warm-up, since only recall counts */
    bool judges_latency;   /* so every query is timed */
} setup;

/* `terms` may be NULL. Call setup_close whether or not this succeeds. */
annvil_status setup_open(setup *s, const annvil_audit_options *options, const lock_terms *terms,
                         task *t);
/* A given truth need not reach `depth`. */
annvil_status setup_find_truth(setup *s, uint32_t largest_k, uint32_t depth, task *t);
/* After setup_find_truth: takes over a filter of the corpus's rows, and finds its truth. */
annvil_status setup_change_filter(setup *s, row_filter *filter, task *t);
void setup_close(setup *s);

/* measure(), measure_rows() and measure_hits(), under the load that the options ask for. */
annvil_status setup_measure(const setup *s, const point *p, progress_share progress, arena *a,
                            task *t, measurement *result, point_answers *answers);
annvil_status setup_measure_rows(const setup *s, const point *p, task *t, annvil_neighbours **rows);
annvil_status setup_measure_hits(const setup *s, const point *p, task *t, uint32_t *hits,
                                 double *seconds);

/* Whether the index holds the corpus at unit length, although lengths count in the truth. */
static inline bool setup_ranks_by_angle(const setup *s) {
    return s->map.sample.scaled > s->map.sample.count / 2 &&
           (s->data.metric == ANNVIL_L2 || s->data.metric == ANNVIL_IP);
}

/* Whether the queries are rows that the index finds and walks through, which flatters it. */
static inline bool setup_gives_upper_bounds(const setup *s) {
    const bool scans = s->index->store && s->index->store->is_exact && !s->data.filter;
    return s->map.own_positions && !index_can_mask(s->index) && !scans;
}

/* ---- filter.c ---- */

/* Once the ids are mapped: gives the dataset the filter that the index evaluates itself. */
annvil_status setup_take_index_filter(setup *s, task *t);

/* ---- encoding.c ---- */

/* Takes an index of fewer dimensions than the corpus for one of its first ones, until
 * setup_find_encoding has checked that. */
annvil_status setup_allow_prefix(setup *s, annvil_error *err);
/* Once the ids are mapped. */
annvil_status setup_find_encoding(setup *s, task *t);

/* ---- corpus.c ---- */

/* Gives the dataset a corpus and a metric from the index, where it has none. */
annvil_status setup_choose_vectors(setup *s, task *t);
/* Once there are both a corpus and queries: fits the queries to a corpus that is an index's. */
annvil_status setup_fit_queries(setup *s, task *t);
/* The queries as an index would store them, over `*data`. The caller releases both. */
annvil_status setup_cast_queries(const setup *s, const stored_rows *rows, void **data,
                                 annvil_vectors **cast, task *t);
