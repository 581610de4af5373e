/* Chosen corpus rows in memory, for exact distances to single rows: re-ranking, and ties. */
#pragma once

#include "exact/distance.h"

typedef struct row_cache {
    const exact_space *space;
    size_t count;
    uint64_t *rows; /* sorted */
    void *stored;
    uint8_t *bits;
    exact_row *exact;
} row_cache;

/* `rows` may be in any order, repeat, and hold NO_NEIGHBOUR.
 * Call row_cache_free whether or not this succeeds. */
annvil_status row_cache_load(row_cache *cache, const exact_space *space, annvil_vectors *corpus,
                             const uint64_t *rows, size_t count, task *t);
void row_cache_free(row_cache *cache);

/* Infinite for a row that was not loaded. */
double row_cache_distance(const row_cache *cache, const query_set *queries, size_t query,
                          uint64_t row);
