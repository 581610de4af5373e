/* The assignment step of k-means, exact and for many centroids. */
#pragma once

#include "base/parallel_for.h"
#include "exact/screen.h"
#include "index/coder.h"
#include "index/kmeans.h"

#define KMEANS_ROUNDS 10

typedef struct centroid_finder {
    const kernels *kernels;
    coded_rows centroids;
    size_t count;
    annvil_vectors shape;
    exact_space space;
    screen screen;
    panel_terms *panels;
    uint8_t *scratch; /* a region for each thread */
    size_t scratch_bytes;
} centroid_finder;

/* `dim` is a working_dim. It borrows the centroids, and must not be moved. Call
 * centroid_finder_free whether or not this succeeds. */
annvil_status centroid_finder_init(centroid_finder *f, const float *centroids, size_t count,
                                   size_t dim, task *t);
void centroid_finder_free(centroid_finder *f);
/* `nearest` comes in with a guess for each point: the better it is, the less work remains. */
void find_nearest_centroids(const centroid_finder *f, unsigned thread, const float *points,
                            size_t count, uint32_t *nearest);
