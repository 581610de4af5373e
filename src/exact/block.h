/* One thread's current rows: screened against every query, with the survivors scored while they
 * are still in cache, so that no row is ever read twice. */
#pragma once

#include "exact/shared_topk.h"

typedef struct coded_block {
    uint8_t *codes;
    row_terms *terms;
} coded_block;

/* A screen that did not pay is left out for a while, and for twice as long after each failure.
 * Thresholds tighten as the scan goes on, so it may pay later. */
typedef struct backoff {
    size_t pause, last_pause;
} backoff;

typedef struct block {
    const scan_job *job;
    uint64_t first;
    size_t read, count;    /* rows read, and those that are neither excluded nor copies */
    const uint8_t *stored; /* `buffer`, or the source's own memory */
    uint8_t *buffer;
    double *prepared, *scratch;
    uint64_t *rows, *passed;
    exact_row *exact;
    coded_block full, prefix;
    prefix_stage stage;
    uint8_t *bytes;
    integer_row *integers;
    /* Equal rows tie, which no screen can help. So only the first is searched, and the others are
     * chained to it by their offsets from `first`. An offset of 0 ends a chain. */
    uint32_t *next_copy, *last_copy, *row_by_hash;
    bool has_copies;
    /* At a tile's first row or query: the dimensions in which the tile is not all zero. */
    uint64_t *row_supports, *query_supports;
    bool has_query_supports;
    product_screen product;
    bool uses_prefix, uses_codes, has_product_rows, has_product_panel;
    backoff screens_backoff, prefix_backoff, codes_backoff; /* in blocks */
    backoff product_backoff;                                /* in strips */
    size_t saved_by_product; /* the pairs of strips on which it paid, in this block */
    uint64_t rows_seen;
    uint64_t scored_before;  /* this block */
    pending_results pending; /* whose `admitted` the scan clears after each block */
    uint64_t zero_rows, scored_pairs, prefix_rows, tiled_rows, checksum;
} block;

size_t block_bytes_per_row(const exact_space *space);
size_t block_fixed_bytes(const exact_space *space);

/* Returns false if out of memory. Call block_free either way. */
bool block_init(block *b, const shared_topk *topk);
void block_free(block *b);

/* Searches the `read` rows at `stored` for every query. Fails on the first invalid row. */
annvil_status block_search(block *b, annvil_error *err);

/* block_scores.c */
#define MAX_LISTED_PAIRS 512

/* Adds the exact distance from a query to the block's row `i` to the pending results. */
void score_pair(block *b, size_t query, size_t i);
/* The same for pairs that passed the block's first screen. Overwrites the list. */
void score_pairs(block *b, pair_list pairs);
/* A blocked float64 product, for rows that tie, which no screen can tell apart. */
void score_all_pairs(block *b, size_t first_query);
/* The length of a vector's place in `row_supports` or `query_supports`. */
size_t support_words(const exact_space *space);
