/* The k best rows so far: a heap with the worst on top, over two parallel arrays. It starts full
 * of missing results at one distance, usually infinite. Ties go to the lower row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct topk_heap {
    uint64_t *rows;
    double *distances;
    size_t k;
} topk_heap;

static inline bool ranks_before(double distance, uint64_t row, double other, uint64_t other_row) {
    return distance == other ? row < other_row : distance < other;
}

static inline void topk_replace_worst(topk_heap heap, double distance, uint64_t row) {
    size_t at = 0;
    for (size_t child = 1; child < heap.k; child = 2 * at + 1) {
        if (child + 1 < heap.k)
            child += ranks_before(heap.distances[child], heap.rows[child],
                                  heap.distances[child + 1], heap.rows[child + 1]);
        if (!ranks_before(distance, row, heap.distances[child], heap.rows[child]))
            break;
        heap.distances[at] = heap.distances[child];
        heap.rows[at] = heap.rows[child];
        at = child;
    }
    heap.distances[at] = distance;
    heap.rows[at] = row;
}

static inline void topk_push(topk_heap heap, double distance, uint64_t row) {
    if (ranks_before(distance, row, heap.distances[0], heap.rows[0]))
        topk_replace_worst(heap, distance, row);
}

static inline bool topk_contains(topk_heap heap, uint64_t row) {
    size_t i = 0;
    while (i < heap.k && heap.rows[i] != row)
        i++;
    return i < heap.k;
}

/* Leaves the arrays best first, and no longer a heap. */
static inline void topk_sort(topk_heap heap) {
    while (--heap.k > 0) {
        const double distance = heap.distances[heap.k];
        const uint64_t row = heap.rows[heap.k];
        heap.distances[heap.k] = heap.distances[0];
        heap.rows[heap.k] = heap.rows[0];
        topk_replace_worst(heap, distance, row);
    }
}
