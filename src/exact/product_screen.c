#include "exact/product_screen.h"

#include <math.h>

bool product_screen_init(product_screen *p, const screen *codes, size_t max_rows) {
    *p = (product_screen){.codes = codes,
                          .rows = alloc_aligned(max_rows * codes->dim, sizeof(float)),
                          .columns = alloc_aligned(MAX_PANEL_WIDTH * codes->dim, sizeof(float)),
                          .scratch = alloc_aligned(codes->dim, sizeof(double))};
    return p->rows && p->columns && p->scratch;
}

void product_screen_free(product_screen *p) {
    free(p->rows);
    free(p->columns);
    free(p->scratch);
}

/* A vector that the screen cannot bound passes by its bias. It is zero here, since it might
 * overflow. */
void product_screen_set_rows(product_screen *p, const exact_row *rows, const row_terms *terms,
                             size_t count) {
    const exact_space *space = p->codes->space;
    const size_t dim = p->codes->dim;
    for (size_t i = 0; i < round_up(count, TILE_ROWS); i++) {
        if (i >= count || isinf(terms[i].bias)) {
            memset(p->rows + i * dim, 0, dim * sizeof *p->rows);
            continue;
        }
        space->kernels->sums[space->corpus->dtype].widen(rows[i].data, space->dim, p->scratch);
        screen_centre_row(p->codes, p->scratch, rows[i].length);
        space->kernels->sums[ANNVIL_F64].narrow(p->scratch, dim, p->rows + i * dim);
    }
}

void product_screen_set_panel(product_screen *p, const query_set *queries, size_t panel) {
    const size_t dim = p->codes->dim, width = p->codes->panels.shape->panel_width;
    for (size_t column = 0; column < round_up(width, LANES); column++) {
        const size_t query = panel * width + column;
        if (column < width && query < queries->count && !isinf(p->codes->biases[query]))
            screen_centre_query(p->codes, queries, query, p->scratch);
        else
            memset(p->scratch, 0, dim * sizeof *p->scratch);
        float *values = p->columns + column / LANES * LANES * dim + column % LANES;
        for (size_t i = 0; i < dim; i++)
            values[i * LANES] = (float)p->scratch[i];
    }
}

void product_screen_rows(const product_screen *p, const tile *t, size_t first, size_t tiles,
                         uint64_t *passed) {
    const size_t dim = p->codes->dim, width = t->shape->panel_width;
    const float rounding = (float)(dim + 16) * 0x1p-23F;
    const panel_terms *q = t->panel;
    for (size_t row = 0; row < tiles * TILE_ROWS; row += TILE_ROWS) {
        float dots[TILE_ROWS][MAX_PANEL_WIDTH];
        p->codes->space->kernels->project(p->rows + (first + row) * dim, dim, p->columns,
                                          round_up(width, LANES), dots[0], MAX_PANEL_WIDTH);
        for (size_t r = 0; r < TILE_ROWS; r++) {
            const row_terms x = t->rows[row + r];
            uint64_t mask = 0;
            for (size_t c = 0; c < width; c++)
                if (dots[r][c] - x.bias + rounding * x.norm * q->norm[c] >= q->threshold[c])
                    mask |= UINT64_C(1) << c;
            passed[row + r] = mask;
        }
    }
}
