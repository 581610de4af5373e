/* The update step of Lloyd's k-means. Every sum runs in the order of the points, so threads cannot
 * change a result. */
#pragma once

#include "base/scalars.h"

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
