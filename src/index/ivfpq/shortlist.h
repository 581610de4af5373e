/* The best few of a long stream of scores. It lets twice as many gather and then drops the worse
 * half at once, which costs less than keeping a heap in order. */
#pragma once

#include "index/coder.h"

typedef struct shortlist {
    uint64_t *keys; /* ranking keys */
    size_t wanted, count;
    float limit; /* a score above it cannot be among the best */
} shortlist;

/* The caller frees `keys`, which are NULL if memory ran out. */
shortlist shortlist_new(size_t wanted);
void shortlist_clear(shortlist *list);
/* Leaves the best `wanted` keys, in no order. */
void shortlist_trim(shortlist *list);
void shortlist_sort(shortlist *list);

/* Takes the scores that have their bit set, of items that are numbered from `first`. */
static inline void shortlist_add(shortlist *list, const float scores[BLOCK_ROWS], uint32_t passed,
                                 uint32_t first) {
    for (; passed; passed &= passed - 1) {
        const uint32_t i = (uint32_t)__builtin_ctz(passed);
        list->keys[list->count++] = ranking_key(scores[i], first + i);
    }
    if (list->count >= 2 * list->wanted)
        shortlist_trim(list);
}
