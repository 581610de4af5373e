/* The built-in HNSW graph (Malkov and Yashunin). Nodes are numbered in random order, so a level is
 * simply the first 1/M of the one below: no node needs a table of its levels, and node 0 is the
 * entry. */
#pragma once

#include "index/coder.h"
#include "index/hnsw/graph.h"

#define MAX_LEVELS 32

/* A node's list has `degree` slots. The unused ones come last, and hold NO_LINK. */
typedef struct link_level {
    uint32_t count, degree;
    uint32_t *links;
} link_level;

typedef struct layers {
    uint32_t count;
    link_level levels[MAX_LEVELS];
} layers;

static inline uint32_t *level_list(const link_level *level, uint32_t node) {
    return level->links + (size_t)node * level->degree;
}

static inline size_t list_length(const uint32_t *list, size_t degree) {
    size_t length = 0;
    while (length < degree && list[length] != NO_LINK)
        length++;
    return length;
}

/* Lays the levels one after another in `links`, which may be NULL, and returns the number of
 * slots. */
uint64_t layers_arrange(layers *l, uint32_t nodes, uint32_t m, uint32_t *links);

/* ---- beam.c: the search of one thread. It allocates nothing. ---- */

#define EXPANDED 1U

typedef struct beam {
    distance_kernel *distances;
    coded_query query;
    coded_rows rows;
    const float *weights; /* if set, a distance is multiplied by the node's and the query's */
    float query_weight;
    bool (*is_masked)(const void *searcher, uint32_t node); /* NULL if no node is */
    const void *searcher;
    size_t ef, count;
    uint64_t *pool; /* sorted ranking keys, of twice the node, plus 1 once it is expanded */
    uint64_t *visited;
    uint32_t *visit_log; /* the visited nodes */
    float *scratch_distances;
    uint64_t computed; /* distances, by the searches of levels */
} beam;

static inline uint32_t pooled_node(uint64_t key) {
    return (uint32_t)key >> 1;
}

/* Searches ask only about a node that they would otherwise take, which few are. */
static inline bool beam_masks(const beam *b, uint32_t node) {
    return __builtin_expect(b->is_masked != NULL, 0) && b->is_masked(b->searcher, node);
}

/* Inserts a key into the sorted pool, and returns its position. */
static inline size_t pool_insert(beam *b, uint64_t key) {
    uint64_t *place = b->pool;
    for (size_t span = b->count; span > 1; span -= span / 2)
        place += (span / 2) & (0 - (size_t)(place[span / 2 - 1] < key)); /* ?: became a branch */
    place += *place < key;
    const size_t at = (size_t)(place - b->pool);
    memmove(place + 1, place, (b->count - at) * sizeof *place);
    *place = key;
    b->count += b->count < b->ef;
    return at;
}

/* Call beam_free whether or not this succeeds. The caller sets the first five members. */
annvil_status beam_init(beam *b, const link_level *base, size_t ef, annvil_error *err);
void beam_free(beam *b);
void beam_distances(const beam *b, const uint32_t *nodes, size_t count, float *distances);
/* Searches one level greedily. `from` and the result are keys like those in the pool. */
uint64_t beam_descend(beam *b, const link_level *level, uint64_t from);
uint64_t beam_key(const beam *b, uint32_t node);
/* Leaves the best ef nodes in the pool. */
void beam_search(beam *b, const link_level *base, uint64_t from);
