#include "exact/shared_topk.h"

#define MAX_PENDING 16

/* The buffer is small next to k, so that the threshold lags little. */
static size_t pending_capacity(uint32_t k, unsigned threads) {
    return min_u64(MAX_PENDING, divide_up(k, 4 * (uint64_t)threads));
}

size_t shared_topk_bytes_per_query(uint32_t k, unsigned threads) {
    return sizeof(query_state) + sizeof(float) + sizeof(query_by_length) +
           threads * (pending_capacity(k, threads) * sizeof(scored_row) + 1);
}

static topk_heap heap_of(const scan_job *job, size_t query) {
    const size_t at = (job->first_query + query) * job->truth->k;
    return (topk_heap){job->truth->ids + at, job->truth->distances + at, job->truth->k};
}

static void publish_worst(const shared_topk *topk, size_t query, topk_heap heap) {
    const double worst = heap.distances[0];
    atomic_store_explicit(&topk->states[query].worst_row, heap.rows[0], memory_order_relaxed);
    atomic_store_explicit(&topk->states[query].worst, worst, memory_order_release);
    atomic_store_explicit(&topk->thresholds[query],
                          screens_threshold(topk->job->screens, query, worst),
                          memory_order_relaxed);
}

bool shared_topk_init(shared_topk *topk, const scan_job *job) {
    const size_t count = job->queries->count;
    *topk = (shared_topk){.job = job,
                          .states = alloc_aligned(count, sizeof *topk->states),
                          .thresholds = alloc_aligned(count, sizeof *topk->thresholds),
                          .by_length = alloc_aligned(count, sizeof *topk->by_length)};
    if (!topk->states || !topk->thresholds || !topk->by_length)
        return false;
    for (size_t query = 0; query < count; query++) {
        topk->states[query].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        publish_worst(topk, query, heap_of(job, query));
        topk->by_length[query] = (query_by_length){job->queries->lengths[query], query};
    }
    qsort(topk->by_length, count, sizeof *topk->by_length, compare_double);
    return true;
}

void shared_topk_free(shared_topk *topk) {
    free(topk->states);
    free((void *)topk->thresholds);
    free(topk->by_length);
}

bool pending_init(pending_results *h, const shared_topk *topk) {
    const size_t count = topk->job->queries->count;
    const size_t capacity = pending_capacity(topk->job->truth->k, topk->job->plan->threads);
    *h = (pending_results){topk, capacity, alloc_huge(count * capacity, sizeof *h->results),
                           .counts = alloc_zeroed(count, 1)};
    return h->results && h->counts;
}

void pending_free(pending_results *h) {
    free(h->results);
    free(h->counts);
}

void pending_flush(pending_results *h, size_t query) {
    if (h->counts[query] == 0)
        return;
    pthread_mutex_t *lock = &h->topk->states[query].lock;
    const topk_heap heap = heap_of(h->topk->job, query);
    const scored_row *pending = h->results + query * h->capacity;
    topk_prefetch(heap);
    pthread_mutex_lock(lock);
    for (size_t i = 0; i < h->counts[query]; i++)
        topk_push(heap, pending[i].distance, pending[i].row);
    publish_worst(h->topk, query, heap);
    pthread_mutex_unlock(lock);
    h->counts[query] = 0;
}

void pending_add_copies(pending_results *h, size_t query, double distance, uint64_t row,
                        uint64_t first, const uint32_t *next_copy) {
    query_state *state = &h->topk->states[query];
    if (cannot_enter(state, distance, row))
        return;
    const topk_heap heap = heap_of(h->topk->job, query);
    pthread_mutex_lock(&state->lock);
    while (ranks_before(distance, row, heap.distances[0], heap.rows[0])) {
        topk_replace_worst(heap, distance, row);
        h->admitted++;
        if (!next_copy[row - first])
            break;
        row = first + next_copy[row - first];
    }
    publish_worst(h->topk, query, heap);
    pthread_mutex_unlock(&state->lock);
}

void shared_topk_mark_equal_queries(const shared_topk *topk, const double *row, double length) {
    const scan_job *job = topk->job;
    const query_by_length *at = topk->by_length, *end = at + job->queries->count;
    for (size_t left = job->queries->count; left > 1; left -= left / 2)
        at += at[left / 2 - 1].length < length ? left / 2 : 0;
    for (; at < end && at->length == length; at++) {
        const double *query = query_at(job->queries, at->query);
        size_t i = 0;
        while (i < job->space->dim && query[i] == row[i])
            i++;
        if (i == job->space->dim)
            __atomic_store_n(&job->equals_a_row[job->first_query + at->query], 1, __ATOMIC_RELAXED);
    }
}

static void sort_chunk(void *shared, unsigned thread) {
    const scan_job *job = ((const shared_topk *)shared)->job;
    const size_t per_thread = divide_up(job->queries->count, job->plan->threads);
    const size_t end = min_u64(job->queries->count, (thread + 1) * per_thread);
    for (size_t query = thread * per_thread; query < end; query++) {
        const topk_heap heap = heap_of(job, query);
        topk_sort(heap);
        if (zero_means_equal(job->space->metric))
            job->equals_a_row[job->first_query + query] = heap.distances[0] == 0;
    }
}

annvil_status shared_topk_sort(shared_topk *topk, task *t) {
    return task_run_threads(t, topk->job->plan->threads, sort_chunk, topk);
}
