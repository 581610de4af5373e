/* The walk by sketches. A node enters the pool at the estimate of a link that leads to it, and
 * moves to the distance of its own codes when it is expanded. */
#include "index/hnsw/sketch.h"

#include <math.h>

#define DIMS_PER_SUBSPACE 4
#define CODEWORDS 16
#define MIN_ENTRY 1e-35F

annvil_status sketch_reader_init(sketch_reader *r, const link_sketches *sketches,
                                 const index_kernels *k, size_t max_ef, annvil_error *err) {
    const size_t dim = sketches->code_bytes * 8, entries = dim / DIMS_PER_SUBSPACE * CODEWORDS;
    *r = (sketch_reader){.sketches = *sketches,
                         .kernels = k,
                         .rotation = rotation_new(dim),
                         .rotated = alloc_aligned(dim, sizeof(float)),
                         .table = alloc_aligned(entries, sizeof(float)),
                         .narrow_table = alloc_aligned(entries, 1),
                         .best = alloc_aligned(max_ef + 1, sizeof(uint64_t))};
    return r->rotation && r->rotated && r->table && r->narrow_table && r->best ? ANNVIL_OK
                                                                               : fail_memory(err);
}

void sketch_reader_free(sketch_reader *r) {
    free(r->rotation);
    free(r->rotated);
    free(r->table);
    free(r->narrow_table);
    free(r->best);
}

/* Each subspace's sum under every choice of signs; returns the largest. */
static float fill_sign_table(const float *restrict x, size_t subspaces, float *restrict table) {
    float peak = 0;
    for (size_t subspace = 0; subspace < subspaces;
         subspace++, x += DIMS_PER_SUBSPACE, table += CODEWORDS) {
        const float low[] = {-(x[0] + x[1]), x[0] - x[1], x[1] - x[0], x[0] + x[1]};
        const float high[] = {-(x[2] + x[3]), x[2] - x[3], x[3] - x[2], x[2] + x[3]};
        for (size_t h = 0; h < 4; h++)
            for (size_t l = 0; l < 4; l++)
                table[4 * h + l] = high[h] + low[l];
        const float largest = (fabsf(x[0]) + fabsf(x[1])) + (fabsf(x[2]) + fabsf(x[3]));
        peak = largest > peak ? largest : peak;
    }
    return peak;
}

void sketch_reader_set(sketch_reader *r, const query_coder *coder, const exact_scorer *query) {
    const size_t dim = r->sketches.code_bytes * 8, subspaces = dim / DIMS_PER_SUBSPACE;
    const bool by_product = coder->centring.metric == ANNVIL_IP;
    r->weight = by_product ? coder->query.row_weight : 1;
    if (coder->comparison == COMPARE_CODES8 || coder->comparison == COMPARE_CODES4)
        memcpy(r->rotated, by_product ? coder->across_mean : coder->centred, dim * sizeof(float));
    else
        centre_query(&coder->centring, query, r->rotated);
    rotate(r->rotation, dim, r->rotated);
    const float peak = fill_sign_table(r->rotated, subspaces, r->table);
    r->kernels->narrow_table(r->table, subspaces * CODEWORDS,
                             peak > MIN_ENTRY ? NIBBLE_TABLE_ZERO / peak : 0, r->narrow_table);
    r->scan = (block_scan){r->narrow_table, r->sketches.code_bytes, peak / NIBBLE_TABLE_ZERO,
                           .offset = -peak * (float)subspaces};
}

static const uint8_t *sketches_of(const sketch_reader *r, uint32_t node) {
    return r->sketches.data + node * r->sketches.node_bytes;
}

static void estimate_block(sketch_reader *r, const uint8_t *block, float start,
                           float *restrict estimates) {
    static const float no_biases[BLOCK_ROWS];
    const link_terms *terms = (const void *)(block + r->scan.code_bytes * BLOCK_ROWS);
    prefetch_bytes((const uint8_t *)terms + r->scan.ahead, sizeof *terms);
    r->kernels->scan_nibbles(&r->scan, block, no_biases, estimates);
    for (size_t i = 0; i < BLOCK_ROWS; i++)
        estimates[i] = start + (r->weight * terms->biases[i] - terms->scales[i] * estimates[i]);
}

static void unmark(beam *b, uint32_t node) {
    b->visited[node / 64] &= ~(UINT64_C(1) << node % 64);
}

/* A node that drops out on a mere estimate may come back by another link. */
static size_t admit(beam *b, uint64_t key) {
    if (b->count == b->ef) {
        const uint64_t last = b->pool[b->count - 1];
        if (key > last)
            return b->count;
        if (!(last & EXPANDED))
            unmark(b, pooled_node(last));
    }
    bitset_add(b->visited, pooled_node(key));
    return pool_insert(b, key);
}

/* A bit for each estimate that is not beyond the radius, in a form that compilers vectorise. */
static uint32_t slots_within(const float estimates[BLOCK_ROWS], float radius) {
    static const uint32_t bit_of_lane[] = {1, 2, 4, 8};
    uint32_t lanes[4] = {0};
    for (size_t first = BLOCK_ROWS; first > 0; first -= 4)
        for (size_t lane = 0; lane < 4; lane++)
            lanes[lane] = lanes[lane] << 4 |
                          (bit_of_lane[lane] & (0U - !(estimates[first - 4 + lane] > radius)));
    return lanes[0] | lanes[1] | lanes[2] | lanes[3];
}

/* Returns the lowest pool position at which a node was inserted, or `next` if that is lower. */
static size_t pool_links(beam *b, uint32_t nodes, const uint32_t *links, size_t count,
                         const float *estimates, size_t next) {
    const float radius = b->count == b->ef ? ranked_distance(b->pool[b->count - 1]) : INFINITY;
    for (uint32_t passed = slots_within(estimates, radius) & (uint32_t)low_bits(count); passed;
         passed &= passed - 1) {
        const int i = __builtin_ctz(passed);
        if (links[i] < nodes && !bitset_has(b->visited, links[i]) && !beam_masks(b, links[i]))
            next = min_u64(next, admit(b, ranking_key(estimates[i], 2 * links[i])));
    }
    return next;
}

static size_t unexpanded_from(const beam *b, size_t position) {
    while (position < b->count && b->pool[position] & EXPANDED)
        position++;
    return position;
}

/* Gives the entry at `position` a new key, and keeps the order. */
static void pool_move(beam *b, size_t position, uint64_t key) {
    for (; position > 0 && b->pool[position - 1] > key; position--)
        b->pool[position] = b->pool[position - 1];
    for (; position + 1 < b->count && b->pool[position + 1] < key; position++)
        b->pool[position] = b->pool[position + 1];
    b->pool[position] = key;
}

KERNEL_BODY void prefetch_node(const beam *b, const link_level *base, uint32_t node) {
    prefetch_bytes(b->rows.data + node * b->rows.stride, b->rows.stride);
    prefetch_bytes(level_list(base, node), base->degree * sizeof(uint32_t));
}

/* Measures the entry at `position` on its own codes, moves it there, and returns its new key. */
static uint64_t expand(beam *b, beam *best, size_t position) {
    const uint64_t key = beam_key(b, pooled_node(b->pool[position])) | EXPANDED;
    if (best->count < best->ef || key < best->pool[best->count - 1])
        pool_insert(best, key);
    pool_move(b, position, key);
    return key;
}

/* The next node is chosen before this one's links are pooled, and fetched while they are scanned.
 * It is expanded even if they bring a nearer one, which costs up to 4% more expansions. */
void sketch_search(sketch_reader *r, beam *b, const link_level *base, uint64_t from) {
    uint32_t *end = b->visit_log;
    beam best = {.ef = b->ef, .pool = r->best};
    best.pool[0] = UINT64_MAX;
    b->pool[0] = from;
    b->count = 1;
    bitset_add(b->visited, pooled_node(from));
    uint64_t fetched = UINT64_MAX;
    for (size_t next = 0; next < b->count; next = unexpanded_from(b, next)) {
        size_t position = next;
        while (position < b->count && b->pool[position] != fetched)
            position++;
        if (position == b->count) { /* it has dropped out of the pool, or there was none */
            position = next;
            prefetch_node(b, base, pooled_node(b->pool[next]));
            prefetch_bytes(sketches_of(r, pooled_node(b->pool[next])), r->sketches.node_bytes);
        }
        const uint64_t key = expand(b, &best, position);
        const uint32_t node = *end++ = pooled_node(key);
        const uint8_t *block = sketches_of(r, node);
        next = unexpanded_from(b, next);
        fetched = next < b->count ? b->pool[next] : UINT64_MAX;
        const uint32_t coming = next < b->count ? pooled_node(fetched) : node;
        prefetch_node(b, base, coming);
        r->scan.ahead = sketches_of(r, coming) - block;
        for (size_t first = 0; first < base->degree; first += BLOCK_ROWS) {
            float estimates[BLOCK_ROWS];
            estimate_block(r, block, ranked_distance(key), estimates);
            next = pool_links(b, base->count, level_list(base, node) + first,
                              min_u64(BLOCK_ROWS, base->degree - first), estimates, next);
            block += r->sketches.block_bytes;
        }
    }
    b->computed += (uint64_t)(end - b->visit_log) * (1 + base->degree);
    memcpy(b->pool, best.pool, b->count * sizeof *b->pool);
    for (const uint32_t *node = b->visit_log; node < end; node++)
        b->visited[*node / 64] = 0;
}
