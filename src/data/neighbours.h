/* k results for each query, best first: the truth, or an index's answers. */
#pragma once

#include "data/source.h"

#define NO_NEIGHBOUR UINT64_MAX

struct annvil_neighbours {
    uint64_t queries;
    uint32_t k;
    annvil_metric metric; /* of the truth; ANNVIL_METRIC_DEFAULT for an index's own distances */
    uint64_t *ids;
    double *distances;
};

/* Every result starts out missing, at an infinite distance. */
annvil_status neighbours_new(uint64_t queries, uint32_t k, annvil_neighbours **neighbours,
                             annvil_error *err);
annvil_status check_k(uint64_t k, annvil_error *err);
