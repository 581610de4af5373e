/* Live rows that an index does not return for their own vector, as happens to a graph after deletes
 * and updates. Mean recall hardly shows them, so they are looked for apart from any query. */
#pragma once

#include "harness/setup/setup.h"

/* The most results that a probe asks for. ClickHouse leaves its index past 1,000. */
#define PROBE_DEPTH 800
#define PROBE_EFFORT 16

static inline uint32_t depth_within(const setup *s, uint32_t depth) {
    return (uint32_t)min_u64(depth, s->index->count);
}

/* Raises the effort far above the setting's. False if there is no more to be had. */
static inline bool raise_to_probe(const annvil_index *index, setting *s, uint32_t k) {
    return raise_effort(index, s, k, PROBE_EFFORT);
}

/* Of sorted, distinct rows, keeps those that no search for their own vector returns: neither at the
 * usual setting, nor among PROBE_DEPTH results at a far higher effort. */
annvil_status keep_unfindable(const setup *s, const setting *usual, task *t, uint64_t *rows,
                              size_t *count);

typedef struct unfindable_rows {
    uint64_t checked, unfindable;
} unfindable_rows;

/* Checks up to `max_rows` evenly spread live rows of those that the index holds. Under ip a row
 * need not be near itself, so it checks none. */
annvil_status count_unfindable(const setup *s, const setting *usual, uint64_t max_rows, task *t,
                               unfindable_rows *count);
