#include "exact/shared_topk.h"

#define MAX_PREFETCHED 128
#define MAX_MOVES_PER_RESULT 128

/* The buffers are small next to k, so that the threshold lags little. They grow with k, since a
 * merge moves up to k entries. */
static size_t pending_capacity(uint32_t k, unsigned threads) {
    return divide_up(k, min_u64(4 * (uint64_t)threads, MAX_MOVES_PER_RESULT));
}

size_t shared_topk_bytes_per_query(uint32_t k, unsigned threads) {
    return sizeof(query_state) + sizeof(float) + sizeof(query_by_length) +
           threads * (pending_capacity(k, threads) * sizeof(scored_row) + sizeof(uint32_t));
}

/* Nearest first. It starts full of missing results at one distance, usually infinite. */
typedef struct sorted_list {
    uint64_t *rows;
    double *distances;
    size_t k;
} sorted_list;

static sorted_list list_of(const scan_job *job, size_t query) {
    const size_t at = (job->first_query + query) * job->truth->k;
    return (sorted_list){job->truth->ids + at, job->truth->distances + at, job->truth->k};
}

static void publish_worst(const shared_topk *topk, size_t query, sorted_list list) {
    const double worst = list.distances[list.k - 1];
    query_state *state = &topk->states[query];
    atomic_store_explicit(&state->worst_row, list.rows[list.k - 1], memory_order_relaxed);
    atomic_store_explicit(&state->worst, worst, memory_order_release);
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
        publish_worst(topk, query, list_of(job, query));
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
                           .counts = alloc_zeroed(count, sizeof *h->counts)};
    return h->results && h->counts;
}

void pending_free(pending_results *h) {
    free(h->results);
    free(h->counts);
}

/* Shell's sort, since qsort's calls would take longer than the merge. */
static void sort_results(scored_row *results, size_t count) {
    size_t gap = 1;
    while (gap < count / 16)
        gap = 3 * gap + 1;
    for (; gap > 0; gap /= 3)
        for (size_t i = gap; i < count; i++) {
            const scored_row moved = results[i];
            size_t at = i;
            for (; at >= gap && ranks_before(moved.distance, moved.row, results[at - gap].distance,
                                             results[at - gap].row);
                 at -= gap)
                results[at] = results[at - gap];
            results[at] = moved;
        }
}

static inline void place(sorted_list list, size_t at, double distance, uint64_t row) {
    if (at < list.k) {
        list.distances[at] = distance;
        list.rows[at] = row;
    }
}

/* From the far end, so that each entry moves once. A heap took twice as long, since each of its
 * steps waits for the one before. */
static void merge_results(sorted_list list, const scored_row *results, size_t count) {
    for (size_t unmoved = list.k; count > 0; count--) {
        const scored_row next = results[count - 1];
        for (; unmoved > 0 && ranks_before(next.distance, next.row, list.distances[unmoved - 1],
                                           list.rows[unmoved - 1]);
             unmoved--)
            place(list, unmoved - 1 + count, list.distances[unmoved - 1], list.rows[unmoved - 1]);
        place(list, unmoved + count - 1, next.distance, next.row);
    }
}

void pending_flush(pending_results *h, size_t query) {
    if (h->counts[query] == 0)
        return;
    pthread_mutex_t *lock = &h->topk->states[query].lock;
    const sorted_list list = list_of(h->topk->job, query);
    scored_row *pending = h->results + query * h->capacity;
    for (size_t i = 1; i <= min_u64(list.k, MAX_PREFETCHED); i += CACHE_LINE / sizeof(double)) {
        __builtin_prefetch(list.distances + list.k - i, 1);
        __builtin_prefetch(list.rows + list.k - i, 1);
    }
    sort_results(pending, h->counts[query]);
    pthread_mutex_lock(lock);
    merge_results(list, pending, h->counts[query]);
    publish_worst(h->topk, query, list);
    pthread_mutex_unlock(lock);
    h->counts[query] = 0;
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

void shared_topk_mark_zero_distances(const shared_topk *topk) {
    const scan_job *job = topk->job;
    for (size_t query = 0; query < job->queries->count; query++)
        job->equals_a_row[job->first_query + query] = list_of(job, query).distances[0] == 0;
}
