/* A read-only view of an HNSW graph, and the walk over it (Malkov and Yashunin, algorithms 2 and
 * 5). A parser has checked every list and link, so the walk checks nothing. */
#pragma once

#include "index/stored.h"

typedef struct graph {
    uint32_t node_count, entry;
    int top_level;
    /* A list is a uint32 count and then links, each of which starts with a uint32 node. */
    const uint8_t *bytes;
    const uint64_t *node_offsets; /* of each node's level-0 list, which its upper lists follow */
    size_t link_bytes, base_list_bytes, upper_list_bytes;
    const uint64_t *removed; /* walked through, but not returned; NULL if there are none */
    /* Faults of old writers, which their answers depend on. */
    bool returns_removed_seed, stops_before_full;
} graph;

static inline const uint8_t *graph_list(const graph *g, uint32_t node, int level) {
    const uint8_t *base = g->bytes + g->node_offsets[node];
    return level == 0 ? base
                      : base + g->base_list_bytes + (size_t)(level - 1) * g->upper_list_bytes;
}

static inline uint32_t list_length(const uint8_t *list) {
    return (uint32_t)load_uint(list, 4);
}

static inline uint32_t list_link(const graph *g, const uint8_t *list, size_t i) {
    return (uint32_t)load_uint(list + 4 + i * g->link_bytes, 4);
}

typedef struct candidate {
    float distance;
    uint32_t node;
} candidate;

/* One thread's scratch. Visit marks live here so that the graph can stay mapped read-only. */
typedef struct graph_walk {
    const graph *graph;
    row_scorer scorer;
    size_t ef, row_bytes;
    candidate *results, *frontier;
    size_t result_count, frontier_count;
    uint64_t *visited;
    uint32_t *trail; /* the visited nodes, in order */
    size_t trail_count;
} graph_walk;

/* Call walk_free whether or not this succeeds. */
annvil_status walk_init(graph_walk *walk, const graph *g, const stored_rows *rows, size_t ef,
                        annvil_error *err);
void walk_free(graph_walk *walk);
/* Searches for the scorer's query, and leaves up to ef results, best first. Allocates nothing. */
void walk_search(graph_walk *walk);
