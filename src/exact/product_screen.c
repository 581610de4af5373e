#include "exact/product_screen.h"

#include <math.h>

static size_t first_column(const screen *codes, size_t panel) {
    return panel * round_up(codes->panels.shape->panel_width, LANES);
}

static size_t queries_in_panel(const screen *codes, size_t panel) {
    const size_t width = codes->panels.shape->panel_width;
    return min_u64(width, codes->panels.query_count - panel * width);
}

product_panels *product_panels_new(const screen *codes, const query_set *queries) {
    const size_t last = codes->panels.count - 1;
    const size_t columns =
        first_column(codes, last) + round_up(queries_in_panel(codes, last), LANES);
    product_panels *p = alloc_zeroed(1, sizeof *p + codes->panels.count * sizeof(bool));
    if (!p)
        return NULL;
    *p = (product_panels){codes, queries, alloc_aligned(columns * codes->dim, sizeof(float)),
                          PTHREAD_MUTEX_INITIALIZER};
    if (p->columns)
        return p;
    free(p);
    return NULL;
}

void product_panels_free(product_panels *p) {
    if (p)
        free(p->columns);
    free(p);
}

bool product_screen_init(product_screen *p, product_panels *shared, size_t max_rows) {
    *p = (product_screen){.panels = shared,
                          .rows = alloc_aligned(max_rows * shared->codes->dim, sizeof(float)),
                          .scratch = alloc_aligned(shared->codes->dim, sizeof(double))};
    return p->rows && p->scratch;
}

void product_screen_free(product_screen *p) {
    free(p->rows);
    free(p->scratch);
}

/* A vector that the screen cannot bound passes by its bias. It is zero here, since it might
 * overflow. */
void product_screen_set_rows(product_screen *p, const exact_row *rows, const row_terms *terms,
                             size_t count) {
    const exact_space *space = p->panels->codes->space;
    const size_t dim = p->panels->codes->dim;
    for (size_t i = 0; i < round_up(count, TILE_ROWS); i++) {
        if (i >= count || isinf(terms[i].bias)) {
            memset(p->rows + i * dim, 0, dim * sizeof *p->rows);
            continue;
        }
        space->kernels->sums[space->corpus->dtype].widen(rows[i].data, space->dim, p->scratch);
        screen_centre_row(p->panels->codes, p->scratch, rows[i].length);
        space->kernels->sums[ANNVIL_F64].narrow(p->scratch, dim, p->rows + i * dim);
    }
}

static void fill_panel(const product_screen *p, size_t panel, float *columns) {
    const screen *codes = p->panels->codes;
    for (size_t column = 0; column < p->width; column++) {
        const size_t query = panel * codes->panels.shape->panel_width + column;
        if (column < queries_in_panel(codes, panel) && !isinf(codes->biases[query]))
            screen_centre_query(codes, p->panels->queries, query, p->scratch);
        else
            memset(p->scratch, 0, codes->dim * sizeof *p->scratch);
        float *values = columns + column / LANES * LANES * codes->dim + column % LANES;
        for (size_t i = 0; i < codes->dim; i++)
            values[i * LANES] = (float)p->scratch[i];
    }
}

void product_screen_set_panel(product_screen *p, size_t panel) {
    product_panels *shared = p->panels;
    float *columns = shared->columns + first_column(shared->codes, panel) * shared->codes->dim;
    p->columns = columns;
    p->width = round_up(queries_in_panel(shared->codes, panel), LANES);
    pthread_mutex_lock(&shared->lock);
    if (!shared->is_filled[panel])
        fill_panel(p, panel, columns);
    shared->is_filled[panel] = true;
    pthread_mutex_unlock(&shared->lock);
}

/* Compilers vectorise a loop that sets bytes, and not one that sets bits. The multiplication
 * gathers the low bits of eight bytes in its top one. */
static uint64_t pack_flags(const uint8_t flags[MAX_PANEL_WIDTH]) {
    uint64_t bits = 0;
    for (size_t i = 0; i < MAX_PANEL_WIDTH; i += 8)
        bits |= load_uint(flags + i, 8) * UINT64_C(0x0102040810204080) >> 56 << i;
    return bits;
}

void product_screen_rows(const product_screen *p, const tile *t, size_t first, size_t tiles,
                         uint64_t *passed) {
    const screen *codes = p->panels->codes;
    const size_t dim = codes->dim, width = min_u64(p->width, t->shape->panel_width);
    const float rounding = (float)(dim + 16) * 0x1p-23F;
    const panel_terms *q = t->panel;
    uint8_t passes[MAX_PANEL_WIDTH] = {0};
    for (size_t row = 0; row < tiles * TILE_ROWS; row += TILE_ROWS) {
        float dots[TILE_ROWS][MAX_PANEL_WIDTH];
        codes->space->kernels->project(p->rows + (first + row) * dim, dim, p->columns, p->width,
                                       dots[0], MAX_PANEL_WIDTH);
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const row_terms x = t->rows[row + r];
            for (size_t c = 0; c < width; c++)
                passes[c] = dots[r][c] - x.bias + rounding * x.norm * q->norm[c] >= q->threshold[c];
            passed[row + r] = pack_flags(passes);
        }
    }
}
