/* Lloyd's k-means. Every sum runs in the order of the points, so threads cannot change a result. */
#pragma once

#include "base/parallel_for.h"
#include "exact/screen.h"
#include "index/coder.h"

#define KMEANS_ROUNDS 10

/* ---- kmeans.c: the update step ---- */

typedef struct clustering {
    const float *points;
    size_t count, dim; /* points and centroids lie `dim` apart */
    size_t k;
    float *centroids;
    uint32_t *cluster_of;
    double *sums;
    struct cluster_tally {
        uint32_t size, farthest;
        double error, worst_error;
    } *tallies;
} clustering;

/* Starts from the first k points, or repeats them if there are fewer. Call clustering_free
 * whether or not this succeeds. */
annvil_status clustering_init(clustering *c, const float *points, size_t count, size_t dim,
                              size_t k, annvil_error *err);
void clustering_free(clustering *c);
/* Moves each centroid to its cluster's mean. An empty cluster splits the one with the most error.
 */
void clustering_update(const clustering *c);

/* ---- nearest.c: the assignment step, for many centroids ---- */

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
