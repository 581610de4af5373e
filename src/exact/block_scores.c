/* Exact distances for a block's rows: of the pairs that passed a screen, or of all pairs. */
#include "exact/block.h"

#include <math.h>

/* The queries that meet a tile's rows in turn stay in L2. */
#define QUERY_GROUP_BYTES (256 << 10)

/* A row's copies are chained in rising order, so once one loses, the others do too. */
static inline void add_result(block *b, size_t query, size_t i, double distance) {
    uint64_t row = b->rows[i];
    while (pending_add(&b->pending, query, distance, row) && b->has_copies &&
           b->next_copy[row - b->first])
        row = b->first + b->next_copy[row - b->first];
}

void score_pair(block *b, size_t query, size_t i) {
    const scan_job *job = b->job;
    b->scored_pairs++;
    add_result(b, query, i,
               exact_distance(job->space, query_at(job->queries, query),
                              job->queries->lengths[query], b->exact[i]));
}

/* Scores the pairs whose rows hold bytes, and returns the others. Which pairs lose is hard to
 * predict, so they are dropped without a branch. */
static pair_list score_byte_pairs(block *b, pair_list pairs) {
    const integer_queries *queries = &b->job->screens->integers;
    query_row items[MAX_LISTED_PAIRS];
    pair_list of_bytes = {items, 0}, others = {pairs.items, 0};
    for (size_t i = 0; i < pairs.count; i++) {
        pair_list *list = b->integers[pairs.items[i].row].bytes ? &of_bytes : &others;
        list->items[list->count++] = pairs.items[i];
    }
    int32_t dots[MAX_LISTED_PAIRS];
    double distances[MAX_LISTED_PAIRS];
    b->job->space->kernels->byte_dots(queries->values, b->bytes, queries->dim, of_bytes, dots);
    b->scored_pairs += of_bytes.count;
    size_t kept = 0;
    for (size_t i = 0; i < of_bytes.count; i++) {
        const query_row pair = items[kept] = items[i];
        distances[kept] = integer_distance(queries, pair.query, &b->integers[pair.row], dots[i]);
        kept += distances[kept] <= shared_topk_worst(b->pending.topk, pair.query) ? 1 : 0;
    }
    for (size_t i = 0; i < kept; i++)
        add_result(b, items[i].query, items[i].row, distances[i]);
    return others;
}

static pair_list keep_by_full_codes(const block *b, pair_list pairs) {
    const prefix_screen *p = &b->job->screens->prefix;
    int32_t dots[MAX_LISTED_PAIRS];
    b->job->space->kernels->byte_dots(p->codes, b->full.codes, p->full->dim, pairs, dots);
    size_t kept = 0;
    for (size_t i = 0; i < pairs.count; i++) {
        const query_row pair = pairs.items[kept] = pairs.items[i];
        kept += full_codes_pass(p, pair.query, shared_topk_threshold(b->pending.topk, pair.query),
                                dots[i], b->full.terms[pair.row]);
    }
    return (pair_list){pairs.items, kept};
}

void score_pairs(block *b, pair_list pairs) {
    if (b->job->screens->integers.values)
        pairs = score_byte_pairs(b, pairs);
    if (b->uses_prefix)
        pairs = keep_by_full_codes(b, pairs);
    for (size_t i = 0; i < pairs.count; i++)
        score_pair(b, pairs.items[i].query, pairs.items[i].row);
}

/* The product of two float32 values is exact. Their difference is such a value if one is 0. */
static bool holds_floats(const exact_space *space) {
    return space->corpus->dtype != ANNVIL_F64 && space->queries->dtype != ANNVIL_F64;
}

static bool needs_supports(const exact_space *space) {
    return holds_floats(space) && space->metric == ANNVIL_L2;
}

size_t support_words(const exact_space *space) {
    return needs_supports(space) ? divide_up(padded_dim(space->dim), 64) : 0;
}

/* Sets a bit for each dimension in which any of the vectors is not zero. */
static void find_support(const double *const *vectors, size_t count, size_t dim,
                         uint64_t *support) {
    for (size_t first = 0; first < dim; first += 64) {
        uint64_t bits = 0;
        for (size_t v = 0; v < count; v++)
            for (size_t i = first; i < min_u64(first + 64, dim); i++)
                bits |= (uint64_t)(vectors[v][i] != 0) << (i - first);
        support[first / 64] = bits;
    }
}

static bool are_disjoint(const uint64_t *a, const uint64_t *b, size_t words) {
    uint64_t shared = 0;
    for (size_t i = 0; i < words; i++)
        shared |= a[i] & b[i];
    return shared == 0;
}

/* A short tile repeats its last vector. */
static void take_queries(const query_set *queries, size_t first, sum_tile *t) {
    for (size_t q = 0; q < SUM_TILE_QUERIES; q++)
        t->queries[q] = query_at(queries, min_u64(first + q, queries->count - 1));
}

static void find_query_supports(block *b) {
    const exact_space *space = b->job->space;
    for (size_t query = 0; query < b->job->queries->count; query += SUM_TILE_QUERIES) {
        sum_tile t;
        take_queries(b->job->queries, query, &t);
        find_support(t.queries, SUM_TILE_QUERIES, padded_dim(space->dim),
                     b->query_supports + query * support_words(space));
    }
    b->has_query_supports = true;
}

/* The rows are in rising order, so the first one with the least of their distances ranks no worse
 * than any of them. */
static void add_sums(block *b, size_t query, size_t first, size_t rows, double *sums) {
    const annvil_metric metric = b->job->space->metric;
    const double length = b->job->queries->lengths[query];
    double least = INFINITY;
    for (size_t r = 0; r < rows; r++) {
        if (metric != ANNVIL_L2)
            sums[r] = distance_from_dot(metric, sums[r], length, b->exact[first + r].length);
        least = sums[r] < least ? sums[r] : least;
    }
    if (cannot_enter(&b->pending.topk->states[query], least, b->rows[first]))
        return;
    for (size_t r = 0; r < rows; r++)
        add_result(b, query, first + r, sums[r]);
}

/* Scores the tile of rows from `first` against a group of queries. */
static void score_tiles(block *b, size_t first, size_t first_query, size_t end,
                        bool is_first_group) {
    const exact_space *space = b->job->space;
    const query_set *queries = b->job->queries;
    const size_t height = space->kernels->sum_tile_rows, rows = min_u64(height, b->count - first);
    const size_t words = support_words(space);
    sum_tile t = {.dim = padded_dim(space->dim), .has_exact_terms = holds_floats(space)};
    for (size_t r = 0; r < height; r++) {
        double *wide = b->scratch + r * t.dim;
        space->kernels->sums[space->corpus->dtype].widen(
            b->exact[first + min_u64(r, rows - 1)].data, space->dim, wide);
        t.rows[r] = wide;
    }
    uint64_t *row_support = b->row_supports + first * words;
    if (needs_supports(space) && is_first_group)
        find_support(t.rows, rows, t.dim, row_support);
    for (size_t query = first_query; query < end; query += SUM_TILE_QUERIES) {
        take_queries(queries, query, &t);
        if (needs_supports(space))
            t.has_exact_terms = are_disjoint(row_support, b->query_supports + query * words, words);
        space->kernels->tile_sums(space->metric, &t);
        for (size_t q = 0; q < min_u64(SUM_TILE_QUERIES, end - query); q++)
            add_sums(b, query + q, first, rows, t.sums[q]);
    }
}

void score_all_pairs(block *b, size_t first_query) {
    const exact_space *space = b->job->space;
    const query_set *queries = b->job->queries;
    const size_t group = round_up(divide_up(QUERY_GROUP_BYTES, queries->stride), SUM_TILE_QUERIES);
    if (needs_supports(space) && !b->has_query_supports)
        find_query_supports(b);
    for (size_t query = first_query; query < queries->count; query += group)
        for (size_t first = 0; first < b->count; first += space->kernels->sum_tile_rows)
            score_tiles(b, first, query, min_u64(query + group, queries->count),
                        query == first_query);
    b->scored_pairs += b->count * (queries->count - first_query);
    b->tiled_rows += b->count;
}
