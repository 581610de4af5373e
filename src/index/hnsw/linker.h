/* What the steps of building a graph share. */
#pragma once

#include "base/task.h"
#include "index/hnsw/layers.h"

typedef struct link_worker {
    _Alignas(CACHE_LINE) beam beam;
    uint32_t *nodes; /* candidates for a list, nearest first */
    float *distances, *gaps;
} link_worker;

typedef struct linker {
    task *task;
    const kernels *kernels;
    coded_rows rows;      /* of the nodes */
    const float *weights; /* see `beam`; may be NULL */
    uint32_t m, ef_construction;
    bool fills_lists;
    layers *layers;
    link_worker *workers;
    float *link_distances; /* beside the links of level 0, whose lists are sorted by them */
} linker;

static inline void linker_aim(const linker *l, beam *b, uint32_t node) {
    b->query = row_as_query(&l->rows, node);
    b->query_weight = l->weights ? l->weights[node] : 1;
}

/* Fills the layers' links. The caller sets the members up to `layers`. */
annvil_status link_nodes(linker *l);
/* Adds links until every node of level 0 can be reached from every other. */
annvil_status connect_nodes(const linker *l);
/* Gives the free places of level 0 to further links. */
annvil_status fill_lists(const linker *l);
/* The paper's heuristic, over the worker's candidates: one is dropped if a nearer one that is kept
 * is closer to it than the owner is. Returns how many are kept. */
size_t keep_diverse(const linker *l, link_worker *w, size_t count, size_t most);
