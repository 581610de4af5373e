/* The texts of a dataset's rows and queries, and queries that a model makes of them. */
#pragma once

#include "harness/queries/sample.h"

/* The rows' texts are in the corpus's table, or else in an index. */
typedef struct text_holders {
    const dataset *data;
    const annvil_index *index; /* may be NULL, and `map` with it */
    const id_map *map;
} text_holders;

/* ---- lookup.c ---- */

bool rows_have_texts(text_holders from);
bool queries_have_texts(text_holders from);
/* Fails if nothing has the column that --text-column names. */
annvil_status check_text_column(text_holders from, annvil_error *err);
/* Both take numbers in any order, and give texts in `a`, with NULL where there is none. */
annvil_status row_texts(text_holders from, const uint64_t *rows, size_t count, arena *a, task *t,
                        const char **texts);
annvil_status query_texts(text_holders from, const uint64_t *queries, size_t count, arena *a,
                          task *t, const char **texts);

/* ---- embed.c ---- */

/* For a dataset with a corpus, whose `query_texts` are set: checks the model against the rows, and
 * gives the dataset its queries. */
annvil_status embed_queries(dataset *d, text_holders from, query_source source, const char *name,
                            task *t);
/* The same, for the texts of its `query_file`. */
annvil_status embed_query_file(dataset *d, text_holders from, task *t);
/* Passes on the outcome of taking the queries for vectors, unless their being texts explains it. */
annvil_status explain_missing_model(const dataset *d, annvil_status status, annvil_error *err);

/* ---- spans.c ---- */

/* As sample_queries, but each query is a few words of its row's text. No row is left out. */
annvil_status sample_spans(dataset *d, text_holders from, const sample_request *request, task *t);
