/* Queries must not be corpus rows, or recall comes out higher than users will see. */
#pragma once

#include "exact/oracle.h"

/* The cosine distance that rounding leaves between a vector and its normalised float32 copy. */
#define PARALLEL_COSINE 1e-14

/* Queries whose id a corpus row also has. */
typedef struct shared_ids {
    uint64_t *row_of_query; /* ID_ABSENT for the others */
    uint64_t count, first_query;
    /* Two files may each count from 0, so integers and inferred ids prove nothing. */
    bool are_strings;
} shared_ids;

/* `corpus_ids` must be indexed. The caller frees `row_of_query`. */
annvil_status find_shared_ids(const id_list *corpus_ids, const id_list *query_ids,
                              const uint64_t *excluded, shared_ids *shared, annvil_error *err);

/* The next three take queries that are in memory.
 * This one keeps only the shared ids whose vectors match too. */
annvil_status keep_matching_vectors(shared_ids *shared, annvil_vectors *corpus,
                                    annvil_vectors *queries, const oracle_result *oracle, task *t);

/* A query never equals a quantised row, but once cast it may equal its nearest one. The corpus
 * must have random access. */
annvil_status note_stored_copies(annvil_vectors *corpus, annvil_vectors *cast_queries,
                                 oracle_result *oracle, annvil_error *err);

/* A query is also a row if they differ only by rounding to the narrower type, or under cosine by
 * their length. */
void note_near_copies(annvil_metric metric, annvil_dtype corpus, const annvil_vectors *queries,
                      oracle_result *oracle);

/* An error if `refuse` is set, and otherwise a warning. */
annvil_status report_shared_ids(const annvil_vectors *queries, uint64_t count, const char *first_id,
                                bool refuse, task *t);

/* Warns about queries that equal a corpus row, and returns their count. */
uint64_t report_equal_queries(const annvil_vectors *queries, const uint8_t *equals_a_row, task *t);
