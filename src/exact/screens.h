/* Chooses, for one batch of queries, which screens stand between a row and its exact distance. */
#pragma once

#include "exact/float_screen.h"
#include "exact/integer_distance.h"
#include "exact/prefix.h"
#include "exact/product_screen.h"

/* Unused screens are zeroed. With none, every pair is scored. */
typedef struct screens {
    float_screen floats;
    screen codes;
    prefix_screen prefix;
    product_panels *products;
    integer_queries integers;
} screens;

typedef enum prefix_use { PREFIX_IF_CHEAPER, PREFIX_NEVER, PREFIX_ALWAYS } prefix_use;

typedef struct screen_request {
    const exact_space *space;
    const query_set *queries;
    const query_set *row_sample; /* as screen_init takes it */
    uint64_t rows;
    uint32_t k;
    unsigned threads;
    prefix_use prefix;
} screen_request;

static inline bool screens_need_codes(const exact_space *space, size_t queries) {
    return space->metric != ANNVIL_HAMMING && queries > MAX_FLOAT_QUERIES;
}

/* Call screens_free whether or not this succeeds. The struct must not be moved afterwards. */
annvil_status screens_init(screens *s, const screen_request *request, task *t);
void screens_free(screens *s);

/* A row that does not reach this threshold is strictly farther from the query than `distance`. */
float screens_threshold(const screens *s, size_t query, double distance);

/* Whether the prefix saved time on a block in which this fraction of the pairs passed it. */
bool prefix_was_faster(const screens *s, double pass_rate);
