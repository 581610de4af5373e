/* The vectors that recall is measured on: a corpus and queries, with their ids, metric and filter,
 * and once it has been found, their ground truth. */
#pragma once

#include "engines/query_run.h"
#include "engines/server/collection.h"
#include "engines/worker/embedder.h"
#include "harness/labels.h"
#include "harness/parts/part.h"
#include "harness/queries/held_out.h"
#include "score/recall.h"

typedef struct dataset_options {
    const char *corpus, *queries; /* paths; either may be NULL */
    const char *corpus_ids;       /* a file with the id of each row */
    const char *deleted;          /* a file of ids to leave out of the truth */
    const char *qrels;            /* a file of relevance labels */
    const char *column, *id_column, *query_column, *query_id_column;
    const char *model, *text_column, *python; /* as in annvil_audit_options */
    uint64_t first_rows, max_queries;         /* 0: all */
    annvil_metric metric;
    annvil_filter_options filter;
    const char *truth; /* a file of neighbours, which is verified, in place of exact search */
    annvil_id_meaning truth_as;
    uint64_t memory_bytes; /* budget of the exact search */
    cache_use cache;
    const char *checkpoint; /* as in search_plan */
    double checkpoint_seconds;
    bool allow_shared_ids;
    bool takes_texts;        /* the command has --model */
    bool keeps_repeats;      /* repeated queries are not looked for */
    bool infers_no_ids;      /* rows go by their numbers unless a column is plainly of ids */
    bool ids_may_repeat;     /* as repeated_ids.h has it */
    bool columns_may_differ; /* the column names are a database table's; the corpus may lack them */
} dataset_options;

/* The fields that the public options of audit, bench and score have in common. */
#define SHARED_DATASET_OPTIONS(o)                                                          \
    .column = (o)->column, .id_column = (o)->id_column, .query_column = (o)->query_column, \
    .query_id_column = (o)->query_id_column, .first_rows = (o)->first_rows,                \
    .truth_as = (annvil_id_meaning)(o)->truth_as, .memory_bytes = (o)->memory_bytes,       \
    .allow_shared_ids = (o)->allow_shared_ids, .qrels = (o)->qrels

/* And those of audit and bench. */
#define TEXT_DATASET_OPTIONS(o) \
    .model = (o)->model, .text_column = (o)->text_column, .python = (o)->python, .takes_texts = true

typedef enum query_source {
    QUERIES_FROM_FILE,
    QUERIES_FROM_ROWS,  /* of the corpus */
    QUERIES_FROM_TEXT,  /* which a model embedded */
    QUERIES_FROM_SPANS, /* of the rows' texts, likewise */
} query_source;

/* As the record and the lock spell it. */
const char *query_source_name(query_source source);

typedef struct dataset {
    dataset_options options;
    annvil_metric metric;

    annvil_vectors *corpus;
    annvil_vectors *corpus_copy; /* the same rows in a file that is quicker to read, or NULL */
    bool corpus_is_borrowed;     /* a database index or the caller owns it */
    bool corpus_is_an_index;     /* the vectors that an index stores stand in for a corpus */
    id_list corpus_ids;          /* indexed; an empty list means row numbers */
    id_list deleted_ids;         /* indexed */
    uint64_t *excluded;          /* a bit set of the rows that are not live */
    uint64_t excluded_count;
    uint64_t *first_row_of_id; /* for each row; NULL unless ids repeat */
    uint64_t distinct_ids;     /* 0 likewise */

    query_source query_source;
    uint64_t *sampled_rows;      /* the row that each query was drawn from; or NULL */
    annvil_neighbours *own_rows; /* those that are no answer to each query (sample.h); or NULL */
    annvil_vectors *query_file;  /* all of the queries, with their ids and attributes */
    bool queries_are_borrowed;   /* so they are streamed, and `queries` is `query_file` */
    id_list query_ids;           /* of query_file */
    annvil_vectors *queries;     /* the first max_queries of them, over query_rows */
    void *query_rows;
    annvil_vectors *cast_queries; /* in the type of an index's stored vectors, or NULL */
    void *cast_rows;
    annvil_vectors *exact_queries; /* whichever of the two exact search uses */

    /* Set if a model made the queries. */
    text_list query_texts;
    model_facts model;
    double model_similarity; /* of stored vectors with those of their texts; NaN without texts */
    arena text_arena;

    row_filter *filter;          /* or NULL */
    uint64_t *matches, *repeats; /* as in recall_basis */
    shared_ids shared;
    exact_space space;
    matched_labels qrels;

    /* Set by truth_find. */
    annvil_neighbours *truth; /* with the distances of exact_distance */
    uint8_t *equals_a_row;    /* for each query */
    bool truth_was_cached;

    uint64_t equal_queries;     /* set by dataset_check_held_out */
    query_set prepared_queries; /* set by dataset_prepare_queries */
} dataset;

/* Opens and checks all that the options name. Call dataset_close whether or not this succeeds. */
annvil_status dataset_open(dataset *d, const dataset_options *options, task *t);
void dataset_close(dataset *d);

/* The two halves of dataset_open. Between them an index may supply the metric, a corpus and a
 * filter. */
annvil_status dataset_open_files(dataset *d, const dataset_options *options, task *t);
annvil_status dataset_prepare(dataset *d, task *t);

/* How many of `query_file` are measured. Says so if those are not all. */
uint64_t dataset_queries_to_use(const dataset *d, const task *t);

/* Vectors that came from no file of vectors. */
typedef struct made_queries {
    query_source source;
    const char *name; /* for messages */
    void *rows;       /* from malloc */
    uint64_t count;
    uint32_t dim;
    annvil_dtype dtype;
} made_queries;

/* Between the halves, for a dataset without queries. Takes over the rows, whether or not it
 * succeeds. The caller fills `query_ids`, if there are any. */
annvil_status dataset_set_queries(dataset *d, const made_queries *made, task *t);

/* In place of dataset_open, for exact search alone, in memory that does not grow with the vectors:
 * takes them as the caller opened them, and loads neither their rows nor their ids. */
annvil_status dataset_borrow(dataset *d, annvil_vectors *corpus, annvil_vectors *queries,
                             const dataset_options *options, task *t);
/* What annvil's own evaluation of the filter reads. */
filter_request dataset_filter_request(const dataset *d);
/* What the ids of its labels are matched with. */
label_keys dataset_label_keys(const dataset *d);
/* Sets `filter` from the options. dataset_prepare does so unless an index has supplied one. */
annvil_status dataset_open_filter(dataset *d, task *t);
/* Makes a database's rows the corpus, which its owner closes, and casts the queries as it would. */
annvil_status dataset_use_collection(dataset *d, collection *rows, task *t);

/* Sets `excluded` from the deleted ids. dataset_open_files does so for a corpus in a file. */
annvil_status dataset_exclude_deleted(dataset *d, bool warn_of_unknown_ids, task *t);
/* Takes over a filter of the corpus's rows, in place of any earlier one. */
annvil_status dataset_set_filter(dataset *d, row_filter *filter, task *t);
/* Once the truth is known: refuses queries that are corpus rows under the same id, unless the
 * options allow them, and warns of those that only equal a row. Also holds any labels to it. */
annvil_status dataset_check_held_out(dataset *d, task *t);
/* For many passes over the corpus: makes a `corpus_copy`, if the corpus is slow to read again. */
annvil_status dataset_spool_corpus(dataset *d, task *t);
/* Once the metric is settled: widens the queries, for exact distances to single rows. */
annvil_status dataset_prepare_queries(dataset *d, annvil_error *err);

/* Refuses a k above dataset_largest_k. */
annvil_status dataset_check_k(const dataset *d, uint32_t k, annvil_error *err);
/* The exact search for the k nearest live rows that pass the filter. */
oracle_job dataset_job(const dataset *d, uint32_t k);
/* Whether that search may return a row of the corpus for the query. */
static inline bool oracle_allows(const oracle_job *job, size_t query, uint64_t row) {
    return !bitset_has(job->excluded, row) && group_has(filter_group(job->filter, query), row);
}
/* ID_ABSENT if no row has that id. */
uint64_t dataset_row_of_id(const dataset *d, const char *id);
const char *dataset_id_of_row(const dataset *d, uint64_t row, char digits[ID_DIGITS]);

static inline bool dataset_is_deleted(const dataset *d, const char *id) {
    return id_list_find(&d->deleted_ids, id, strlen(id)) != ID_ABSENT;
}

static inline uint64_t dataset_live_rows(const dataset *d) {
    return d->corpus->rows - d->excluded_count;
}

/* The most results that a query can have. */
static inline uint64_t dataset_live_ids(const dataset *d) {
    uint64_t count = d->first_row_of_id ? 0 : dataset_live_rows(d);
    for (uint64_t row = 0; d->first_row_of_id && row < d->corpus->rows; row++)
        count += d->first_row_of_id[row] == row && !bitset_has(d->excluded, row);
    return count;
}

/* The largest k for which every query has a whole truth, but for a filter. */
static inline uint64_t dataset_largest_k(const dataset *d) {
    return dataset_live_ids(d) - min_u64(d->own_rows ? d->own_rows->k : 0, dataset_live_ids(d));
}

static inline uint64_t dataset_leaked_queries(const dataset *d) {
    return max_u64(d->equal_queries, d->shared.count);
}

/* Real data repeats itself, so up to one query in a hundred may equal a row. */
static inline bool dataset_queries_are_rows(const dataset *d) {
    return 100 * dataset_leaked_queries(d) > d->queries->rows;
}

static inline recall_basis dataset_basis(const dataset *d, uint32_t k) {
    return (recall_basis){d->queries->rows, k, d->matches, d->repeats};
}
