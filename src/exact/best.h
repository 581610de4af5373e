/* The k best rows so far: a heap with the worst on top, over two parallel arrays. It starts full
 * of missing results at one distance, usually infinite. Ties go to the lower row. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct best_rows {
    uint64_t *rows;
    double *distances;
    size_t k;
} best_rows;

static inline bool ranks_before(double distance, uint64_t row, double other, uint64_t other_row) {
    return distance == other ? row < other_row : distance < other;
}

static inline void best_replace_worst(best_rows best, double distance, uint64_t row) {
    size_t at = 0;
    for (size_t child = 1; child < best.k; child = 2 * at + 1) {
        if (child + 1 < best.k)
            child += ranks_before(best.distances[child], best.rows[child],
                                  best.distances[child + 1], best.rows[child + 1]);
        if (!ranks_before(distance, row, best.distances[child], best.rows[child]))
            break;
        best.distances[at] = best.distances[child];
        best.rows[at] = best.rows[child];
        at = child;
    }
    best.distances[at] = distance;
    best.rows[at] = row;
}

static inline void best_offer(best_rows best, double distance, uint64_t row) {
    if (ranks_before(distance, row, best.distances[0], best.rows[0]))
        best_replace_worst(best, distance, row);
}

static inline bool best_has(best_rows best, uint64_t row) {
    size_t i = 0;
    while (i < best.k && best.rows[i] != row)
        i++;
    return i < best.k;
}

/* The top of the heap, which every insertion walks; its misses then overlap. */
static inline __attribute__((always_inline)) void best_prefetch(best_rows best) {
    for (size_t i = 0; i < best.k && i < 128; i += 8) {
        __builtin_prefetch(best.distances + i, 1);
        __builtin_prefetch(best.rows + i, 1);
    }
}

/* Leaves the arrays best first, and no longer a heap. */
static inline void best_sort(best_rows best) {
    while (--best.k > 0) {
        const double distance = best.distances[best.k];
        const uint64_t row = best.rows[best.k];
        best.distances[best.k] = best.distances[0];
        best.rows[best.k] = best.rows[0];
        best_replace_worst(best, distance, row);
    }
}
