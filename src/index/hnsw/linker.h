/* What the steps of building a graph share. */
#pragma once

#include "base/task.h"
#include "index/hnsw/layers.h"

typedef struct link_scratch {
    _Alignas(CACHE_LINE) beam beam;
    uint32_t *nodes; /* candidates for a list, nearest first */
    float *distances, *distances_to_kept;
} link_scratch;

typedef struct linker {
    task *task;
    const kernels *kernels;
    coded_rows rows;      /* of the nodes */
    centring centring;    /* of a build, for rows of bytes, which are not centred */
    const float *weights; /* see `beam`; may be NULL */
    uint32_t m, ef_construction;
    bool fills_lists;
    layers *layers;
    uint32_t entry;
    const uint64_t *vacant; /* the nodes that are not in the graph, or NULL */
    float *link_distances;  /* beside the links of level 0, whose lists are sorted by them */
    link_scratch *per_thread;
} linker;

static inline float *distances_of(const linker *l, uint32_t node) {
    return l->link_distances + (size_t)node * l->layers->levels[0].degree;
}

static inline void linker_set_query(const linker *l, beam *b, uint32_t node) {
    b->query = row_as_query(&l->rows, node);
    b->query_weight = l->weights ? l->weights[node] : 1;
}

/* Makes `per_thread`. Call linker_close whether or not this succeeds. */
annvil_status linker_open(linker *l);
void linker_close(linker *l);

/* Fills the layers' links. The caller sets the members up to `layers`. */
annvil_status link_nodes(linker *l);
/* Links more nodes into level 0 alone, which has `linked` nodes. Every level has the entry. */
annvil_status link_more_nodes(const linker *l, const uint32_t *nodes, size_t count, size_t linked);
/* Puts a link in its place in the list, and prunes the list if it was full. */
void link_to(const linker *l, link_scratch *w, uint32_t from, uint32_t to, float distance);
/* Replaces every link of level 0 to a node that is `leaving`. Those nodes keep their lists. */
annvil_status bypass_nodes(const linker *l, const uint64_t *leaving);
/* Adds links until every node of level 0 can be reached from every other. */
annvil_status connect_nodes(const linker *l);
/* Gives the free slots of level 0 to further links. */
annvil_status fill_lists(const linker *l);
/* The paper's SELECT-NEIGHBORS-HEURISTIC, over the candidates in `w`: one is dropped if it is
 * closer to a kept neighbour than to the node. Returns how many are kept. */
size_t select_neighbours(const linker *l, link_scratch *w, size_t count, size_t max_count);
