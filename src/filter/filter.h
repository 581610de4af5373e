/* Which rows each query may return. Queries with the same requirements share a group. */
#pragma once

#include "filter/rows.h"
#include "formats/source.h"

typedef struct row_filter {
    uint64_t rows;
    size_t queries;
    row_term *terms;
    size_t term_count, term_capacity;
    row_group *groups;
    size_t group_count;
    size_t *group_of_query;
} row_filter;

/* Returns the query's group. Without a filter that is NULL, which stands for every row. */
static inline const row_group *filter_group(const row_filter *filter, size_t query) {
    return filter ? &filter->groups[filter->group_of_query[query]] : NULL;
}

/* Every function that makes a filter leaves one to close, whether or not it succeeds. */
void row_filter_close(row_filter *filter);

/* Makes a filter that matches this fraction of the rows, but at least one, drawn with a fixed
 * seed. */
annvil_status row_filter_random(double selectivity, uint64_t rows, size_t queries,
                                row_filter **filter, annvil_error *err);
/* Translates a filter to `count` items, such as an index's entries. An item matches if its row
 * does; one whose row is out of range never matches. */
annvil_status row_filter_map(const row_filter *from, const uint64_t *row_of_item, uint64_t count,
                             row_filter **filter, annvil_error *err);
/* Counts the matching rows of each query, into a new array. `excluded` may be NULL. */
annvil_status row_filter_matches(const row_filter *filter, const uint64_t *excluded,
                                 uint64_t **matches, annvil_error *err);
/* How many times k a search must fetch to keep about 2k after filtering. */
uint32_t row_filter_overfetch(const row_filter *filter);

/* ---- Building a filter: add terms, require them of queries, fill them, and finish. ---- */

typedef struct requirements {
    size_t terms[MAX_TERMS], count;
} requirements;

typedef struct filter_builder {
    row_filter *filter;
    requirements *of_query;
} filter_builder;

annvil_status filter_builder_begin(filter_builder *d, uint64_t rows, size_t queries,
                                   annvil_error *err);
/* Adds empty terms, numbered from `*first`. Earlier terms may move in memory. */
annvil_status filter_add_terms(filter_builder *d, size_t count, size_t *first, annvil_error *err);
annvil_status filter_require(filter_builder *d, size_t query, size_t term, annvil_error *err);
/* Requires those rows of every query. Takes over `bits`, which are NULL if memory ran out. */
annvil_status filter_require_bits(filter_builder *d, uint64_t *bits, annvil_error *err);
/* Finishes the filter if `status` is ANNVIL_OK, and returns the outcome. */
annvil_status filter_builder_end(filter_builder *d, annvil_status status, row_filter **filter,
                                 annvil_error *err);

/* ---- open.c ---- */

typedef struct filter_request {
    const annvil_filter_options *options; /* as copied by filter_options_copy */
    annvil_vectors *corpus, *queries;
    bool corpus_is_an_index;   /* an index has no attribute columns */
    const id_list *corpus_ids; /* indexed; NULL for the source's own */
    const char *id_column;
    const uint64_t *sampled_rows; /* the rows whose labels are the queries'; or NULL */
} filter_request;

/* `given` may be NULL. */
annvil_status filter_options_copy(annvil_filter_options *known, const annvil_filter_options *given,
                                  annvil_error *err);
static inline bool filter_is_requested(const annvil_filter_options *o) {
    return o->where || o->label || o->tags;
}
/* `*filter` is NULL if the options ask for none. */
annvil_status row_filter_open(const filter_request *request, task *t, row_filter **filter);

/* ---- file.c: the file that passes a filter to a worker (docs/engines.md) ---- */

/* If `keys` is not NULL, each row is written as its key. */
annvil_status row_filter_write(const row_filter *filter, const uint64_t *keys, const char *path,
                               annvil_error *err);
annvil_status row_filter_read(const char *path, uint64_t rows, task *t, row_filter **filter);

/* ---- subset.c ---- */

/* Makes a source of a group's rows, in their order. It borrows its arguments, and the group must
 * not be empty. Close `*subset` whether or not this succeeds. */
annvil_status source_subset(annvil_vectors *source, const row_group *group,
                            const uint64_t *excluded, annvil_vectors **subset, annvil_error *err);
uint64_t subset_row(const annvil_vectors *subset, uint64_t row);

/* ---- spool.c ---- */

/* Copies the rows that any query may return, or without a filter all, to a nameless temporary file,
 * where they keep their numbers and can be read in any order. Close `*spool` whether or not this
 * succeeds. */
annvil_status source_spool(annvil_vectors *source, const row_filter *filter,
                           const uint64_t *excluded, task *t, annvil_vectors **spool);
