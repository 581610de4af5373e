/* nDCG, MRR and recall by relevance labels, as trec_eval defines them (ndcg_cut, recip_rank and
 * recall), beside those of the exact search. docs/numbers.md has the definitions. */
#pragma once

#include "score/measurement.h"

typedef struct graded_row {
    uint64_t row; /* UNKNOWN_ROW if the corpus lacks it */
    uint32_t grade;
} graded_row;

typedef struct query_labels {
    bool is_labelled; /* even if no label is above 0 */
    size_t relevant;  /* the labels above 0, which the next two hold */
    const graded_row *by_row, *by_grade;
} query_labels;

typedef struct labels {
    query_labels *of_query;          /* NULL if there are no labels */
    const uint64_t *first_row_of_id; /* as in a dataset; a label names that row */
} labels;

typedef struct list_relevance {
    double ndcg, mrr, recall;
} list_relevance;

/* Of the first k of that query's list. A row counts at its first place only. */
list_relevance relevance_of_list(const labels *l, const annvil_neighbours *lists, size_t query,
                                 uint32_t k);
/* Sets `relevance` and `per_query.ndcg`, at the measurement's k, unless there are no labels. */
annvil_status measurement_set_relevance(measurement *m, const labels *l,
                                        const annvil_neighbours *found,
                                        const annvil_neighbours *truth, arena *a,
                                        annvil_error *err);
