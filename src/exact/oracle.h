/* Exact nearest neighbours, streamed in bounded memory. */
#pragma once

#include "exact/scan.h"
#include "filter/filter.h"

typedef struct oracle_job {
    annvil_vectors *corpus, *queries;
    annvil_metric metric;
    uint32_t k;
    uint64_t memory_bytes;    /* 0: the result plus ORACLE_DEFAULT_MEMORY */
    const uint64_t *excluded; /* a bit set of rows to leave out, or NULL */
    uint64_t excluded_count;
    row_copies copies;
    const row_filter *filter; /* or NULL; a list ends early where fewer than k rows match */
    /* For each query, the distance beyond which no row is wanted; or NULL. A list may then end
     * early. It does not go with a filter. */
    const double *limits;
    bool is_partial; /* the caller warns of zero vectors, after all parts */
    bool sums_rows;  /* gives the result a checksum; not under a filter, which skips rows */
    prefix_use prefix;
} oracle_job;

#define ORACLE_DEFAULT_MEMORY (UINT64_C(256) << 20)

typedef struct oracle_result {
    annvil_neighbours *truth; /* with the distances of exact_distance */
    uint8_t *equals_a_row;    /* for each query, whether some row has the same values */
    uint64_t scored_pairs;    /* pairs that passed the screens */
    uint64_t prefix_rows;     /* rows that the prefix screen tested */
    uint64_t tiled_rows;      /* rows that went through the float64 product */
    uint64_t zero_rows, zero_queries;
    uint64_t checksum; /* of the rows that were searched; see source_checksum.h */
} oracle_result;

/* Fails as oracle_search would before it reads a row. */
annvil_status oracle_check(const oracle_job *job, task *t);
/* Call oracle_result_free whether or not this succeeds. */
annvil_status oracle_search(const oracle_job *job, task *t, oracle_result *result);
/* Allocates an empty result: every list is padding. */
annvil_status oracle_result_new(uint64_t queries, uint32_t k, annvil_metric metric,
                                oracle_result *result, annvil_error *err);
static inline uint64_t oracle_result_bytes(uint64_t queries, uint32_t k) {
    return size_product(queries, 16 * (uint64_t)k + 1);
}
/* The search ranks by the squares of L2 distances, and users get the distances. */
void take_roots(annvil_neighbours *truth);
void report_zero_vectors(const oracle_result *result, task *t);
void oracle_result_free(oracle_result *result);

annvil_status check_k_fits(uint32_t k, const annvil_vectors *corpus, uint64_t rows,
                           annvil_error *err);

/* ---- filtered.c ---- */

/* Fills a result that oracle_search has allocated. */
annvil_status search_filtered(const oracle_job *job, task *t, oracle_result *result);
