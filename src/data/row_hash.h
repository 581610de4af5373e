/* For finding copies of a row. Rows with equal values are equal here, so -0 equals 0. */
#pragma once

#include "data/source.h"

uint64_t row_hash(const annvil_vectors *source, const void *row);
bool rows_are_equal(const annvil_vectors *source, const void *a, const void *b);

/* SplitMix64's finaliser, in which every input bit moves every output bit. */
static inline uint64_t mix_bits(uint64_t z) {
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

#define GOLDEN_STEP 0x9e3779b97f4a7c15U
