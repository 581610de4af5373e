#include "index/kmeans.h"

annvil_status clustering_init(clustering *c, const float *points, size_t count, size_t dim,
                              size_t k, annvil_error *err) {
    *c = (clustering){.points = points,
                      .count = count,
                      .dim = dim,
                      .k = k,
                      .centroids = alloc_aligned(k * dim, sizeof *c->centroids),
                      .cluster_of = alloc_zeroed(count, sizeof *c->cluster_of),
                      .sums = alloc_aligned(k * dim, sizeof *c->sums),
                      .tallies = alloc_aligned(k, sizeof *c->tallies)};
    if (!c->centroids || !c->cluster_of || !c->sums || !c->tallies)
        return fail_memory(err);
    for (size_t centroid = 0; centroid < k; centroid++)
        memcpy(c->centroids + centroid * dim, points + centroid % count * dim,
               dim * sizeof *points);
    return ANNVIL_OK;
}

void clustering_free(clustering *c) {
    free(c->centroids);
    free(c->cluster_of);
    free(c->sums);
    free(c->tallies);
}

static void measure_errors(const clustering *c) {
    for (uint32_t point = 0; point < c->count; point++) {
        const float *x = c->points + point * c->dim;
        const float *centroid = c->centroids + c->cluster_of[point] * c->dim;
        double error = 0;
        for (size_t i = 0; i < c->dim; i++)
            error += (double)(x[i] - centroid[i]) * (x[i] - centroid[i]);
        struct cluster_tally *tally = &c->tallies[c->cluster_of[point]];
        tally->error += error;
        if (error > tally->worst_error) {
            tally->worst_error = error;
            tally->farthest = point;
        }
    }
}

static void refill_empty_clusters(const clustering *c) {
    measure_errors(c);
    for (size_t empty = 0; empty < c->k; empty++) {
        if (c->tallies[empty].size > 0)
            continue;
        struct cluster_tally *worst = c->tallies;
        for (struct cluster_tally *tally = c->tallies; tally < c->tallies + c->k; tally++)
            worst = tally->error > worst->error ? tally : worst;
        if (worst->error == 0)
            return;
        memcpy(c->centroids + empty * c->dim, c->points + worst->farthest * c->dim,
               c->dim * sizeof *c->centroids);
        worst->error = 0;
    }
}

void clustering_update(const clustering *c) {
    const size_t dim = c->dim;
    memset(c->sums, 0, c->k * dim * sizeof *c->sums);
    memset(c->tallies, 0, c->k * sizeof *c->tallies);
    for (size_t point = 0; point < c->count; point++) {
        double *sum = c->sums + c->cluster_of[point] * dim;
        c->tallies[c->cluster_of[point]].size++;
        for (size_t i = 0; i < dim; i++)
            sum[i] += c->points[point * dim + i];
    }
    bool any_empty = false;
    for (size_t centroid = 0; centroid < c->k; centroid++) {
        const uint32_t size = c->tallies[centroid].size;
        any_empty |= size == 0;
        for (size_t i = 0; size > 0 && i < dim; i++)
            c->centroids[centroid * dim + i] = (float)(c->sums[centroid * dim + i] / size);
    }
    if (any_empty)
        refill_empty_clusters(c);
}
