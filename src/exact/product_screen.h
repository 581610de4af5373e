/* The screen for data that int8 codes cannot tell apart, such as near copies or one dominant
 * dimension: a blocked float32 product of the same centred vectors. It takes the int8 screen's
 * biases and thresholds (docs/oracle.md). */
#pragma once

#include "exact/screen.h"

/* One thread's block of rows and panel of queries. */
typedef struct product_screen {
    const screen *codes;
    float *rows;
    float *columns; /* the panel's queries, LANES at a time, as `project` takes them */
    double *scratch;
} product_screen;

static inline size_t product_screen_fixed_bytes(size_t dim) {
    return dim * (MAX_PANEL_WIDTH * sizeof(float) + sizeof(double));
}

/* Returns false if out of memory. Call product_screen_free either way. */
bool product_screen_init(product_screen *p, const screen *codes, size_t max_rows);
void product_screen_free(product_screen *p);

void product_screen_set_rows(product_screen *p, const exact_row *rows, const row_terms *terms,
                             size_t count);
void product_screen_set_panel(product_screen *p, const query_set *queries, size_t panel);
/* As the `screen` kernel, for the rows from `first` on. The tile's codes are not read. */
void product_screen_rows(const product_screen *p, const tile *t, size_t first, size_t tiles,
                         uint64_t *passed);
