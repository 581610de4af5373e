/* Chooses, for one batch of queries, which screens stand between a row and its exact distance. */
#pragma once

#include "exact/float_screen.h"
#include "exact/prefix.h"
#include "exact/whole_numbers.h"

/* Those that are not used are zeroed. With none, every pair is scored. */
typedef struct screens {
    float_screen floats;
    screen codes;
    prefix_screen prefix;
    whole_queries whole;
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
    return space->metric != ANNVIL_HAMMING && queries > MOST_FLOAT_QUERIES;
}

/* Call screens_free whether or not this succeeds. They must not move. */
annvil_status screens_init(screens *s, const screen_request *request, annvil_error *err);
void screens_free(screens *s);

/* A row that does not reach this bar is strictly farther from the query than `distance`. */
float screens_bar(const screens *s, size_t query, double distance);

/* Whether a block in which this share of the pairs passed the prefix was the faster for it. */
bool prefix_paid(const screens *s, double passed_share);
