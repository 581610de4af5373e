/* How many lists an insertion must open depends on the data, and falls as the graph fills. So a
 * sample of the next nodes searches the graph, and the partition must find nearly all of the
 * nearest that those searches did, in less time. If it cannot, the graph is searched. */
#include "index/hnsw/partition.h"

#include "base/parallel_for.h"

#define SAMPLED_NODES 128
#define SAMPLED_PER_CHUNK 8
#define CHECKED_NEIGHBOURS 16
/* The share of them that may lie in other lists is this, divided by ef_construction. */
#define MISSES_BY_EF 7.0
#define MAX_MISSES 0.1
/* A further share may be lost to the tile's coarser codes. */
#define MAX_LOST_TO_CODES 0.02
#define MIN_PROBES 8
/* A distance in a search takes as long as this many in the tile, with AVX2. */
#define PAIRS_PER_SEARCHED_NODE 16

typedef struct trial {
    partition *partition;
    uint32_t nodes[SAMPLED_NODES];
    uint64_t nearest[SAMPLED_NODES][CHECKED_NEIGHBOURS]; /* pool keys */
    uint64_t computed[SAMPLED_NODES];
    size_t checked; /* for each node */
} trial;

static annvil_status search_graph(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    trial *t = state;
    const linker *l = t->partition->linker;
    beam *walk = &l->per_thread[s.thread].beam;
    for (uint64_t i = s.first; i < s.end; i++) {
        linker_set_query(l, walk, t->nodes[i]);
        uint64_t entry = beam_key(walk, l->entry);
        for (uint32_t level = l->layers->count - 1; level > 0; level--)
            if (l->layers->levels[level].count <= t->partition->shown)
                entry = beam_descend(walk, &l->layers->levels[level], entry);
        walk->computed = 0;
        beam_search(walk, &l->layers->levels[0], entry);
        t->computed[i] = walk->computed;
        for (size_t rank = 0; rank < t->checked; rank++)
            t->nearest[i][rank] = walk->pool[min_u64(rank, walk->count - 1)];
    }
    return ANNVIL_OK;
}

/* The fewest probes that find `wanted` of the neighbours, or 0 if that costs more than a search. */
static size_t fewest_probes(const trial *t, size_t wanted) {
    const partition *p = t->partition;
    uint64_t found[MAX_PROBES] = {0}, pairs[MAX_PROBES] = {0}, affordable = 0;
    partition_rank_lists(p, 0, t->nodes, SAMPLED_NODES, MAX_PROBES);
    for (size_t i = 0; i < SAMPLED_NODES; i++) {
        size_t count;
        uint64_t *keys = tile_searcher_result(&p->per_thread[0].searcher, i, &count);
        qsort(keys, count, sizeof *keys, compare_u64);
        for (size_t probe = 0; probe < count; probe++) {
            const uint32_t list = (uint32_t)keys[probe];
            pairs[probe] += p->lists.lengths[list];
            for (size_t rank = 0; rank < t->checked; rank++)
                found[probe] += p->list_of_node[pooled_node(t->nearest[i][rank])] == list;
        }
        affordable += PAIRS_PER_SEARCHED_NODE * t->computed[i];
    }
    uint64_t all_found = 0, all_pairs = (uint64_t)SAMPLED_NODES * p->lists.count;
    for (size_t probes = 1; probes <= MAX_PROBES && all_pairs <= affordable; probes++) {
        all_found += found[probes - 1];
        all_pairs += pairs[probes - 1];
        if (all_found >= wanted && probes >= MIN_PROBES)
            return probes;
    }
    return 0;
}

/* A candidate counts if it is as near as the last of those that the search found. */
static size_t count_found(const trial *t) {
    const partition *p = t->partition;
    const beam *walk = &p->linker->per_thread[0].beam;
    size_t found = 0;
    partition_search(p, 0, t->nodes, SAMPLED_NODES);
    for (size_t i = 0; i < SAMPLED_NODES; i++) {
        partition_fill_pool(p, 0, i, t->nodes[i]);
        const float radius = ranked_distance(t->nearest[i][t->checked - 1]);
        for (size_t rank = 0; rank < min_u64(t->checked, walk->count); rank++)
            found += ranked_distance(walk->pool[rank]) <= radius;
    }
    return found;
}

annvil_status choose_probes(partition *p) {
    const linker *l = p->linker;
    p->probes = 0;
    if (l->layers->levels[0].count - p->shown < SAMPLED_NODES)
        return ANNVIL_OK;
    trial t = {.partition = p, .checked = min_u64(CHECKED_NEIGHBOURS, l->ef_construction)};
    for (uint32_t i = 0; i < SAMPLED_NODES; i++)
        t.nodes[i] = p->shown + i;
    const uint64_t nodes = l->layers->levels[0].count;
    TRY(parallel_for(&(parallel_loop){"linking", SAMPLED_NODES, SAMPLED_PER_CHUNK, p->shown,
                                      nodes + SAMPLED_NODES, .work = search_graph, .state = &t},
                     l->task));
    const double all = (double)(SAMPLED_NODES * t.checked);
    const double by_ef = MISSES_BY_EF / l->ef_construction,
                 misses = by_ef < MAX_MISSES ? by_ef : MAX_MISSES;
    p->probes = fewest_probes(&t, (size_t)(all * (1 - misses)));
    if (p->probes && (double)count_found(&t) < all * (1 - misses - MAX_LOST_TO_CODES))
        p->probes = 0;
    return ANNVIL_OK;
}
