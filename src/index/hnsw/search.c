/* Searches the graph on approximate distances, then rescores the nearest candidates exactly. How
 * many it rescores depends on the errors seen so far in this query's estimates. */
#include "index/hnsw/hnsw.h"

#include <math.h>

#define MIN_RESCORED 6
#define EXACT_IN_FLOAT32 0x1p24F
/* An entry of the pool costs a walk about as much as this many rows cost an exact scan. */
#define ROWS_PER_POOL_ENTRY 6

comparison hnsw_comparison(uint32_t bits, annvil_metric metric, annvil_dtype dtype) {
    if (bits == 4)
        return COMPARE_CODES4;
    /* Rows of bytes are their own 8-bit codes, and lose nothing. */
    if (metric == ANNVIL_L2 && dtype_is_byte(dtype))
        return dtype == ANNVIL_I8 ? COMPARE_SIGNED_BYTES : COMPARE_UNSIGNED_BYTES;
    return COMPARE_CODES8;
}

static void exact_distances(const coded_query *query, const coded_rows *rows, const uint32_t *nodes,
                            size_t count, float *distances) {
    (void)rows;
    const hnsw_searcher *s = query->values;
    const uint32_t *row_of_node = s->index->row_of_node;
    const double length = s->exact->length;
    const double unit = s->exact->rows.metric == ANNVIL_IP && length > 0 ? length : 1;
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count)
            exact_prefetch(s->exact, row_of_node[nodes[i + 1]]);
        distances[i] = (float)(exact_score(s->exact, row_of_node[nodes[i]]) / unit);
    }
}

annvil_status hnsw_searcher_init(hnsw_searcher *s, const hnsw_index *index, const centring *c,
                                 const exact_scorer *exact, size_t ef, size_t k,
                                 annvil_error *err) {
    *s = (hnsw_searcher){.index = index,
                         .exact = exact,
                         .ef = min_u64(ef, index->layers.levels[0].count),
                         .k = k,
                         .margin = 1.5};
    /* A caller who asks for a wide search wants high recall, so more of the pool is rescored. */
    for (size_t width = 2 * k; width <= ef; width *= 2)
        s->margin += 0.5;
    const link_level *base = index->layers.levels;
    /* Past this width, a filtered search scans. */
    const size_t max_ef = (size_t)sqrt((double)s->ef * base->count / ROWS_PER_POOL_ENTRY);
    TRY(beam_init(&s->beam, base, max_u64(s->ef, max_ef), err));
    s->max_ef = s->beam.ef;
    s->beam.rows = index->codes;
    if (index->sketches.data)
        TRY(sketch_reader_init(&s->sketches, &index->sketches, exact->kernels->index, s->max_ef,
                               err));
    return query_coder_init(&s->coder, c, index->codes.comparison, err);
}

void hnsw_searcher_free(hnsw_searcher *s) {
    beam_free(&s->beam);
    sketch_reader_free(&s->sketches);
    query_coder_free(&s->coder);
}

/* A node that also holds other rows would be there without the masked ones. */
static bool is_masked(const void *searcher, uint32_t node) {
    const hnsw_searcher *s = searcher;
    uint32_t row = s->index->row_of_node[node];
    while (row != NO_LINK && mask_has(s->exact->masked, row))
        row = duplicate_after(s->index, row);
    return row == NO_LINK;
}

static estimate_units set_query(hnsw_searcher *s) {
    s->beam.is_masked = s->exact->masked.count ? is_masked : NULL;
    s->beam.searcher = s;
    if (!s->index->codes.data) {
        s->beam.distances = exact_distances;
        s->beam.query.values = s;
        return (estimate_units){s->exact->rows.metric == ANNVIL_IP ? s->exact->length : 1, 0};
    }
    query_coder_set(&s->coder, s->exact);
    s->beam.query = s->coder.query;
    s->beam.distances = s->exact->kernels->index->distances[s->coder.query.comparison];
    return s->coder.units;
}

/* Returns the first row of the node's chain, from `row` on, that the query may return. */
static uint32_t first_allowed(const hnsw_searcher *s, uint32_t row) {
    while (row != NO_LINK && !exact_allows(s->exact, row))
        row = duplicate_after(s->index, row);
    return row;
}

static uint32_t next_allowed(const hnsw_searcher *s, uint32_t row) {
    return first_allowed(s, duplicate_after(s->index, row));
}

static uint32_t pooled_row(const hnsw_searcher *s, size_t position) {
    return first_allowed(s, s->index->row_of_node[pooled_node(s->beam.pool[position])]);
}

/* Distances between rows of bytes are exact already, and need no rescoring. */
static void push_pool_distances(const hnsw_searcher *s, topk_heap best) {
    for (size_t i = 0; i < s->beam.count; i++) {
        const double distance = ranked_distance(s->beam.pool[i]);
        if (distance > best.distances[0])
            break;
        uint32_t row = pooled_row(s, i);
        for (size_t n = 0; n < best.k && row != NO_LINK; n++) {
            topk_push(best, distance, row);
            row = next_allowed(s, row);
        }
    }
}

/* Pushes the rows that follow `row` in its node. If the first ef are as far as it is, they are
 * taken for copies. Rows that only the codes cannot tell apart must all be scored. */
static void push_duplicates(const hnsw_searcher *s, uint32_t row, double distance, bool all_of_them,
                            topk_heap best) {
    row = next_allowed(s, row);
    for (size_t n = 1; row != NO_LINK && (all_of_them || n < s->ef || n < best.k); n++) {
        const double own = exact_score(s->exact, row);
        all_of_them |= own != distance;
        topk_push(best, own, row);
        row = next_allowed(s, row);
    }
}

static void push_rescored(const hnsw_searcher *s, estimate_units units, topk_heap best) {
    const size_t count = s->beam.count;
    const bool is_exhaustive = s->beam.ef == s->index->layers.levels[0].count;
    double squared_errors = 0;
    /* The rows lie in small pages, whose look-ups can overlap. */
    for (size_t i = 1; i < min_u64(count, s->k); i++)
        __builtin_prefetch(scored_row(s->exact, pooled_row(s, i)));
    exact_prefetch(s->exact, pooled_row(s, 0));
    for (size_t i = 0; i < count; i++) {
        const double estimate = ranked_distance(s->beam.pool[i]) * units.scale + units.shift;
        if (i >= MIN_RESCORED && !is_exhaustive &&
            estimate - s->margin * sqrt(squared_errors / (double)i) > best.distances[0])
            break;
        const uint32_t row = pooled_row(s, i), next = pooled_row(s, min_u64(i + 1, count - 1));
        const double distance = exact_score_and_prefetch(s->exact, row, next);
        squared_errors += (distance - estimate) * (distance - estimate);
        topk_push(best, distance, row);
        push_duplicates(s, row, distance, is_exhaustive, best);
    }
}

/* The first node that is not masked, which is also among the highest; or else the last. */
static uint32_t first_node(const hnsw_searcher *s) {
    uint32_t node = s->index->entry;
    while (beam_masks(&s->beam, node) && node + 1 < s->index->layers.levels[0].count)
        node++;
    return node;
}

static uint64_t descend(hnsw_searcher *s) {
    const layers *all = &s->index->layers;
    const uint32_t first = first_node(s);
    uint64_t entry = beam_key(&s->beam, first);
    s->beam.computed = 1;
    for (uint32_t level = all->count - 1; level > 0; level--)
        if (first < all->levels[level].count)
            entry = beam_descend(&s->beam, &all->levels[level], entry);
    return entry;
}

uint32_t hnsw_entry(hnsw_searcher *s) {
    set_query(s);
    return pooled_node(descend(s));
}

static bool codes_are_rows(const hnsw_searcher *s) {
    const comparison how = s->beam.query.comparison;
    return s->index->codes.data && (how == COMPARE_UNSIGNED_BYTES || how == COMPARE_SIGNED_BYTES);
}

static void fill_pool(hnsw_searcher *s, size_t width) {
    const link_level *base = &s->index->layers.levels[0];
    s->beam.ef = width;
    if (s->index->sketches.data) {
        sketch_reader_set(&s->sketches, &s->coder, s->exact);
        sketch_search(&s->sketches, &s->beam, base, descend(s));
    } else {
        beam_search(&s->beam, base, descend(s));
    }
    if (codes_are_rows(s) && !s->index->sketches.data)
        s->exact->counts->vectors += s->beam.computed;
    else if (s->index->codes.data) /* otherwise the exact scorer has counted them */
        s->exact->counts->codes += s->beam.computed;
}

/* Searches with a pool so wide that it should hold ef allowed nodes, and keeps those. Returns false
 * if an exact scan is cheaper, or if too few allowed rows lie near the query. */
static bool walk_filtered(hnsw_searcher *s) {
    const row_group *allowed = s->exact->allowed;
    beam *walk = &s->beam;
    const double width = (double)s->ef * (double)allowed->rows / fmax((double)allowed->matches, 1);
    if (width > (double)s->max_ef)
        return false;
    fill_pool(s, (size_t)width);
    size_t kept = 0;
    for (size_t i = 0; i < walk->count; i++)
        if (pooled_row(s, i) != NO_LINK)
            walk->pool[kept++] = walk->pool[i];
    walk->count = kept;
    return 2 * kept >= s->ef && kept >= s->k;
}

void hnsw_search(hnsw_searcher *s, topk_heap best) {
    beam *walk = &s->beam;
    const estimate_units units = set_query(s);
    if (s->index->entry == NO_LINK || beam_masks(walk, first_node(s)))
        return;
    if (!s->exact->allowed) {
        fill_pool(s, s->ef);
    } else if (!walk_filtered(s)) {
        exact_push_allowed(s->exact, best);
        return;
    }
    if (codes_are_rows(s) && ranked_distance(walk->pool[walk->count - 1]) < EXACT_IN_FLOAT32)
        push_pool_distances(s, best);
    else
        push_rescored(s, units, best);
}
