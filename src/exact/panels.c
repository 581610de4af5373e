#include "exact/panels.h"

annvil_status panels_init(panels *p, const tile_shape *shape, size_t dim, size_t query_count,
                          annvil_error *err) {
    *p = (panels){.shape = shape,
                  .dim = dim,
                  .count = divide_up(query_count, shape->panel_width),
                  .stride = round_up(panel_bytes(shape, dim), CACHE_LINE),
                  .query_count = query_count};
    p->codes = alloc_huge(p->count, p->stride);
    p->terms = alloc_aligned(query_count, sizeof *p->terms);
    if (!p->codes || !p->terms)
        return fail_memory(err);
    memset(panel_at(p, p->count - 1), 0, p->stride);
    return ANNVIL_OK;
}

void panels_free(panels *p) {
    free(p->codes);
    free(p->terms);
    *p = (panels){0};
}

void panels_store(panels *p, size_t query, const uint8_t *codes, row_terms terms) {
    const size_t width = p->shape->panel_width;
    p->terms[query] = terms;
    panel_store(p->shape, p->dim, (const int8_t *)codes, query % width, panel_at(p, query / width));
}

void panel_terms_of(const panels *p, size_t panel, panel_terms *terms) {
    const size_t width = p->shape->panel_width;
    for (size_t column = 0; column < width; column++) {
        const row_terms *query = &p->terms[min_u64(panel * width + column, p->query_count - 1)];
        terms->step[column] = query->step;
        terms->norm[column] = query->norm;
        terms->error[column] = query->error;
    }
}
