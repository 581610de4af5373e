/* Each query's top k so far, shared by the threads of a scan so that each prunes with the others'
 * results. A list is changed under its mutex. Its threshold is read without the mutex, since a
 * stale one only lets more rows through. */
#pragma once

#include "exact/scan.h"
#include "exact/topk.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct query_state {
    pthread_mutex_t lock;
    _Atomic double worst;
    _Atomic uint64_t worst_row; /* written first, so it is never older than `worst` */
} query_state;

/* Equal vectors have equal lengths, so sorting by length finds the queries that a row may equal. */
typedef struct query_by_length {
    double length;
    size_t query;
} query_by_length;

typedef struct shared_topk {
    const scan_job *job;
    query_state *states;
    _Atomic float *thresholds;
    query_by_length *by_length;
} shared_topk;

typedef struct scored_row {
    double distance;
    uint64_t row;
} scored_row;

/* A thread buffers a few results for each query and merges them together: moving the list between
 * cores for every single one took a sixth of the whole time. */
typedef struct pending_results {
    const shared_topk *topk;
    size_t capacity;
    scored_row *results;
    uint32_t *counts;
    uint64_t admitted; /* results that were no worse than their query's k-th at the time */
} pending_results;

size_t shared_topk_bytes_per_query(uint32_t k, unsigned threads);

/* Returns false if out of memory. Call the matching free either way. */
bool shared_topk_init(shared_topk *topk, const scan_job *job);
void shared_topk_free(shared_topk *topk);
bool pending_init(pending_results *h, const shared_topk *topk);
void pending_free(pending_results *h);

void pending_flush(pending_results *h, size_t query);

/* Under these metrics a distance of 0 means equal vectors, so the finished lists show the queries
 * that equal a row. Under the others, every row goes through shared_topk_mark_equal_queries. */
static inline bool zero_means_equal(annvil_metric metric) {
    return metric == ANNVIL_L2 || metric == ANNVIL_HAMMING;
}

void shared_topk_mark_equal_queries(const shared_topk *topk, const double *row, double length);
/* Every thread must have flushed. */
void shared_topk_mark_zero_distances(const shared_topk *topk);

static inline float shared_topk_threshold(const shared_topk *topk, size_t query) {
    return atomic_load_explicit(&topk->thresholds[query], memory_order_relaxed);
}

/* A row that is farther than this cannot enter the query's list. */
static inline double shared_topk_worst(const shared_topk *topk, size_t query) {
    return atomic_load_explicit(&topk->states[query].worst, memory_order_relaxed);
}

static inline bool cannot_enter(const query_state *state, double distance, uint64_t row) {
    const double worst = atomic_load_explicit(&state->worst, memory_order_acquire);
    return !ranks_before(distance, row, worst,
                         atomic_load_explicit(&state->worst_row, memory_order_relaxed));
}

/* Returns false if the row is no better than the query's k-th so far. */
static inline bool pending_add(pending_results *h, size_t query, double distance, uint64_t row) {
    if (cannot_enter(&h->topk->states[query], distance, row))
        return false;
    h->admitted++;
    h->results[query * h->capacity + h->counts[query]++] = (scored_row){distance, row};
    if (h->counts[query] == h->capacity)
        pending_flush(h, query);
    return true;
}
