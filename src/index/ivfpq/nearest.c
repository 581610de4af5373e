/* The oracle's tiled screen, with the centroids as its queries. It drops a centroid only if that is
 * provably farther than the best so far, and float32 decides among the rest, so every instruction
 * set finds the same centroid. */
#include "index/ivfpq/nearest.h"

#include <math.h>

/* Enough points to reuse each panel from the cache. */
#define GROUP_POINTS ((size_t)16 * TILE_ROWS)
/* Covers the rounding of a float32 distance. */
#define LIMIT_MARGIN 1.001

static annvil_status encode_centroids(centroid_finder *f, const float *centroids, task *t) {
    const size_t dim = f->shape.dim, width = f->kernels->shape.panel_width;
    double *wide = alloc_aligned(f->count * dim, sizeof *wide);
    query_set set = {f->count, dim * sizeof *wide, (uint8_t *)wide,
                     alloc_aligned(f->count, sizeof *set.lengths)};
    for (size_t i = 0; wide && set.lengths && i < f->count; i++)
        set.lengths[i] =
            sqrt(f->kernels->sums[ANNVIL_F32].widen(centroids + i * dim, dim, wide + i * dim));
    const annvil_status status = wide && set.lengths
                                     ? screen_init(&f->screen, &f->space, &set, &set, t)
                                     : fail_memory(t->err);
    query_set_free(&set);
    for (size_t panel = 0; !status && panel < f->screen.panels.count; panel++) {
        panel_terms_of(&f->screen.panels, panel, &f->panels[panel]);
        for (size_t column = 0, at = panel * width; column < width; column++, at++)
            f->panels[panel].threshold[column] =
                screen_threshold(&f->screen, min_u64(at, f->count - 1), 0);
    }
    return status;
}

annvil_status centroid_finder_init(centroid_finder *f, const float *centroids, size_t count,
                                   size_t dim, task *t) {
    *f = (centroid_finder){.centroids = coded_layout(COMPARE_FLOATS, dim),
                           .count = count,
                           .shape = {.dim = (uint32_t)dim, .dtype = ANNVIL_F32},
                           .scratch_bytes = dim * (sizeof(double) + GROUP_POINTS)};
    f->centroids.data = (const uint8_t *)centroids;
    TRY(kernels_choose(&f->kernels, t->err));
    TRY(exact_space_init(&f->space, ANNVIL_L2, &f->shape, &f->shape, t->err));
    f->panels = alloc_aligned(divide_up(count, f->kernels->shape.panel_width), sizeof *f->panels);
    f->scratch = alloc_zeroed(t->threads, f->scratch_bytes);
    return f->panels && f->scratch ? encode_centroids(f, centroids, t) : fail_memory(t->err);
}

void centroid_finder_free(centroid_finder *f) {
    screen_free(&f->screen);
    free(f->panels);
    free(f->scratch);
    *f = (centroid_finder){0};
}

typedef struct point_group {
    const float *points;
    row_terms terms[GROUP_POINTS]; /* each bias has the point's best distance taken off */
    float plain_biases[GROUP_POINTS];
    uint64_t best[GROUP_POINTS];
} point_group;

static void try_centroids(const centroid_finder *f, point_group *g, size_t point,
                          const uint32_t *centroids, size_t count) {
    const coded_query query = {COMPARE_FLOATS, .values = g->points + point * f->shape.dim};
    float distances[MAX_PANEL_WIDTH];
    f->kernels->index->distances[COMPARE_FLOATS](&query, &f->centroids, centroids, count,
                                                 distances);
    for (size_t i = 0; i < count; i++)
        g->best[point] = min_u64(g->best[point], ranking_key(distances[i], centroids[i]));
    const double limit = (ranked_distance(g->best[point]) * LIMIT_MARGIN + 0x1p-120) / 2 *
                         f->screen.query_frame.unit * f->screen.row_frame.unit;
    g->terms[point].bias = limit < 0x1p100 ? (float)(g->plain_biases[point] - limit) : -INFINITY;
}

static void screen_group(const centroid_finder *f, point_group *g, size_t count,
                         const uint8_t *codes) {
    const size_t dim = f->shape.dim, width = f->kernels->shape.panel_width;
    for (size_t panel = 0; panel < f->screen.panels.count; panel++)
        for (size_t first = 0; first < count; first += TILE_ROWS) {
            uint64_t passed[TILE_ROWS];
            const tile t = {&f->kernels->shape,
                            dim,
                            codes + first * dim,
                            g->terms + first,
                            panel_at(&f->screen.panels, panel),
                            &f->panels[panel]};
            f->kernels->screen(&t, 1, passed);
            for (size_t r = 0; r < TILE_ROWS && first + r < count; r++) {
                uint32_t centroids[MAX_PANEL_WIDTH];
                size_t survivors = 0;
                uint64_t left = passed[r] & low_bits(min_u64(width, f->count - panel * width));
                for (; left; left &= left - 1)
                    centroids[survivors++] = (uint32_t)(panel * width) + __builtin_ctzll(left);
                if (survivors)
                    try_centroids(f, g, first + r, centroids, survivors);
            }
        }
}

void find_nearest_centroids(const centroid_finder *f, unsigned thread, const float *points,
                            size_t count, uint32_t *nearest) {
    const size_t dim = f->shape.dim;
    double *wide = (double *)(f->scratch + thread * f->scratch_bytes);
    uint8_t *codes = (uint8_t *)(wide + dim);
    for (size_t first = 0; first < count; first += GROUP_POINTS) {
        point_group g = {.points = points + first * dim};
        const size_t size = min_u64(GROUP_POINTS, count - first);
        for (size_t i = 0; i < size; i++) {
            const double square = f->kernels->sums[ANNVIL_F32].widen(g.points + i * dim, dim, wide);
            g.terms[i] = screen_encode_row(&f->screen, wide, sqrt(square), codes + i * dim);
            g.plain_biases[i] = g.terms[i].bias;
            g.best[i] = UINT64_MAX;
            try_centroids(f, &g, i, nearest + first + i, 1);
        }
        screen_group(f, &g, size, codes);
        for (size_t i = 0; i < size; i++)
            nearest[first + i] = (uint32_t)g.best[i];
    }
}
