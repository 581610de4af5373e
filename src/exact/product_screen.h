/* The screen for data that int8 codes cannot tell apart, such as near copies or one dominant
 * dimension: a blocked float32 product of the same centred vectors. It takes the int8 screen's
 * biases and thresholds (docs/oracle.md). */
#pragma once

#include "exact/screen.h"

#include <pthread.h>

/* The centred queries, panel by panel, as `project` takes them. The threads share them. Most
 * searches need none, so a panel is filled when it is first asked for. */
typedef struct product_panels {
    const screen *codes;
    const query_set *queries;
    float *columns;
    pthread_mutex_t lock; /* guards the filling */
    bool is_filled[];
} product_panels;

/* A panel is padded to whole groups of LANES. */
static inline size_t product_bytes_per_query(const tile_shape *shape, size_t dim) {
    const size_t panel = round_up(shape->panel_width, LANES) * dim * sizeof(float) + sizeof(bool);
    return divide_up(panel, shape->panel_width);
}

/* Returns NULL if out of memory. */
product_panels *product_panels_new(const screen *codes, const query_set *queries);
void product_panels_free(product_panels *p);

/* One thread's block of rows, and the panel that they meet. */
typedef struct product_screen {
    product_panels *panels;
    float *rows;
    const float *columns;
    size_t width; /* of the columns, padded */
    double *scratch;
} product_screen;

/* Returns false if out of memory. Call product_screen_free either way. */
bool product_screen_init(product_screen *p, product_panels *shared, size_t max_rows);
void product_screen_free(product_screen *p);

void product_screen_set_rows(product_screen *p, const exact_row *rows, const row_terms *terms,
                             size_t count);
void product_screen_set_panel(product_screen *p, size_t panel);
/* As the `screen` kernel, for the rows from `first` on. The tile's codes are not read. */
void product_screen_rows(const product_screen *p, const tile *t, size_t first, size_t tiles,
                         uint64_t *passed);
