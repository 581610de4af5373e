/* Stored rows in place of queries. A query's own rows are the one that it was drawn from and the
 * exact copies of that one. They leave its truth and its answer. */
#pragma once

#include "harness/id_map.h"

typedef struct sample_request {
    uint64_t count, seed;
    text_list ids; /* unless it is empty: the rows with these ids, in place of a draw */
} sample_request;

/* Gives a dataset that has a corpus, ids and a metric its queries, `sampled_rows` and `own_rows`.
 */
annvil_status sample_queries(dataset *d, const sample_request *request, task *t);
/* Draws the same rows, but sets only `sampled_rows` and `query_ids`. */
annvil_status sample_rows(dataset *d, const sample_request *request, task *t);
/* Sets the map's `own_positions` from the dataset's `own_rows`. */
annvil_status sample_map_positions(id_map *map, const dataset *d, annvil_error *err);
/* For an index that evaluates the filter itself: gives each query the label of its sampled row. */
annvil_status sample_take_labels(const annvil_index *index, const id_map *map, const dataset *d,
                                 task *t);
/* How many copies of the sampled rows were left out with them. */
uint64_t sample_count_copies(const dataset *d);
