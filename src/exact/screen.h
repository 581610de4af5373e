/* The int8 screen: codes and error terms that prove most rows too far from a query to matter.
 * docs/oracle.md derives the bound, and names in this file follow it. */
#pragma once

#include "exact/distance.h"
#include "exact/panels.h"

/* Where one side's vectors are centred, and the power of two that brings them near length 1. */
typedef struct frame {
    double *mean;
    double mean_length, unit;
    double outlier_norm; /* a centred and scaled vector beyond it is unlike the others */
} frame;

typedef struct screen {
    const exact_space *space;
    size_t dim;   /* padded */
    double gamma; /* bounds the relative rounding of any float64 sum here */
    frame query_frame, row_frame;
    panels panels;
    double *biases; /* for each query; minus infinity if every row must pass */
} screen;

/* `row_sample` is used under inner product only, where rows need not resemble the queries.
 * Call screen_free whether or not this succeeds. */
annvil_status screen_init(screen *s, const exact_space *space, const query_set *queries,
                          const query_set *row_sample, task *t);
void screen_free(screen *s);

/* Encodes a prepared row, and leaves it centred. */
row_terms screen_encode_row(const screen *s, double *row, double length, uint8_t *codes);

/* Centres a prepared row as screen_encode_row does. */
void screen_centre_row(const screen *s, double *row, double length);

/* A row that does not reach this threshold is strictly farther from the query than `distance`. */
float screen_threshold(const screen *s, size_t query, double distance);

void screen_centre_query(const screen *s, const query_set *queries, size_t query, double *vector);

/* The codes of a vector, and all its terms but the bias. They also hold for any other vector that
 * is within `drift` of it. */
row_terms screen_quantise(const kernels *k, const double *vector, size_t dim, centred size,
                          double drift, int offset, uint8_t *codes);
