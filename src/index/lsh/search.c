/* Multi-probe (Lv et al. 2007): buckets are opened in the order of how far the query would have to
 * move to fall into them, whichever table they are in. */
#include "index/lsh/lsh.h"

#include <math.h>

#define OPENED_AT_ONCE 64
#define SCORED_AT_ONCE 1024
#define SCREENED_AT_ONCE 16

/* The query's bucket with a set of its cells moved. `next` is past the last one that is. */
typedef struct lsh_probe {
    uint64_t key;
    uint32_t table, next;
} lsh_probe;

annvil_status lsh_searcher_init(lsh_searcher *s, const lsh_index *index, const centring *c,
                                const exact_scorer *exact, size_t probes_per_table,
                                annvil_error *err) {
    const size_t hashes = (size_t)index->tables * index->hashes;
    const size_t probes = index->tables * min_u64(probes_per_table, UINT64_C(1) << index->hashes);
    *s =
        (lsh_searcher){.index = index,
                       .centring = c,
                       .exact = exact,
                       .probes = probes,
                       .centred = alloc_aligned(working_dim(c->dim), sizeof *s->centred),
                       .projections = alloc_aligned(hashes, sizeof *s->projections),
                       .cells = alloc_aligned(hashes, sizeof *s->cells),
                       .generated = alloc_aligned(index->tables + 2 * probes, sizeof *s->generated),
                       .queue = alloc_aligned(index->tables + probes, sizeof *s->queue),
                       .candidates = bitset_new(index->count)};
    if (index->codes.data)
        TRY(query_coder_init(&s->coder, c, COMPARE_CODES8, err));
    return s->centred && s->projections && s->cells && s->generated && s->queue && s->candidates
               ? ANNVIL_OK
               : fail_memory(err);
}

void lsh_searcher_free(lsh_searcher *s) {
    query_coder_free(&s->coder);
    free(s->centred);
    free(s->projections);
    free(s->cells);
    free(s->generated);
    free(s->queue);
    free(s->candidates);
}

static void push_probe(lsh_searcher *s, float cost, lsh_probe probe) {
    const uint64_t key = ranking_key(cost, (uint32_t)s->generated_count);
    size_t at = s->queue_count++;
    s->generated[s->generated_count++] = probe;
    for (; at > 0 && key < s->queue[(at - 1) / 2]; at = (at - 1) / 2)
        s->queue[at] = s->queue[(at - 1) / 2];
    s->queue[at] = key;
}

static uint64_t pop_cheapest(lsh_searcher *s) {
    const uint64_t cheapest = s->queue[0], last = s->queue[--s->queue_count];
    size_t at = 0;
    for (size_t child = 1; child < s->queue_count; child = 2 * at + 1) {
        child += child + 1 < s->queue_count && s->queue[child + 1] < s->queue[child];
        if (last < s->queue[child])
            break;
        s->queue[at] = s->queue[child];
        at = child;
    }
    s->queue[at] = last;
    return cheapest;
}

/* Sorts the table's cells by cost, and queues the query's own bucket. */
static void start_table(lsh_searcher *s, uint32_t table) {
    const size_t first = (size_t)table * s->index->hashes;
    uint64_t key = 0;
    for (size_t hash = first; hash < first + s->index->hashes; hash++) {
        const lsh_cell cell = lsh_cell_of(s->index, hash, s->projections[hash]);
        size_t at = hash;
        for (; at > first && s->cells[at - 1].cost > cell.cost; at--)
            s->cells[at] = s->cells[at - 1];
        s->cells[at] = cell;
        key += cell.key;
    }
    push_probe(s, 0, (lsh_probe){key, table, 0});
}

/* Every set of cells follows from just one other: by adding the next cell, or by trading its last
 * cell for the next. */
static void queue_successors(lsh_searcher *s, lsh_probe probe, float cost) {
    if (probe.next == s->index->hashes)
        return;
    const lsh_cell *next = s->cells + (size_t)probe.table * s->index->hashes + probe.next;
    const lsh_probe added = {probe.key + next->step, probe.table, probe.next + 1};
    push_probe(s, cost + next->cost, added);
    if (probe.next > 0)
        push_probe(s, cost + (next->cost - next[-1].cost),
                   (lsh_probe){added.key - next[-1].step, added.table, added.next});
}

typedef struct bucket {
    const uint32_t *bounds, *members;
} bucket;

static bucket next_bucket(lsh_searcher *s) {
    const lsh_index *index = s->index;
    const uint64_t cheapest = pop_cheapest(s);
    const lsh_probe probe = s->generated[(uint32_t)cheapest];
    queue_successors(s, probe, ranked_distance(cheapest));
    return (bucket){index->slot_starts + probe.table * (index->slot_count + 1) +
                        lsh_slot_of(index, probe.key),
                    index->members + probe.table * index->count};
}

/* A bucket's bounds and its members are two cache misses in a row, so many are fetched at once.
 * Returns how many were opened. */
static size_t open_buckets(lsh_searcher *s, size_t wanted) {
    bucket buckets[OPENED_AT_ONCE];
    size_t count = 0;
    for (; count < min_u64(wanted, OPENED_AT_ONCE) && s->queue_count > 0; count++) {
        buckets[count] = next_bucket(s);
        __builtin_prefetch(buckets[count].bounds);
    }
    for (const bucket *b = buckets; b < buckets + count; b++)
        __builtin_prefetch(b->members + b->bounds[0]);
    const uint64_t last_row = s->index->count - 1; /* in case the file is overwritten meanwhile */
    for (const bucket *b = buckets; b < buckets + count; b++)
        for (uint32_t i = b->bounds[0], end = b->bounds[1]; i < end; i++)
            bitset_add(s->candidates, min_u64(b->members[i], last_row));
    return count;
}

static const uint8_t *codes_of(const lsh_searcher *s, uint32_t row) {
    return s->index->codes.data + row * s->index->codes.stride;
}

/* Each code is within half a step of its value, so by the triangle inequality this is true of every
 * row within `radius` of the query. The small terms cover the rounding of float32. */
static bool may_be_within(const lsh_searcher *s, uint32_t row, double estimate, double radius,
                          double error_per_step) {
    code_terms x;
    memcpy(&x, codes_of(s, row) + s->index->codes.width, sizeof x);
    const double reach = radius + error_per_step * (x.step + s->coder.query.step) + 1e-17;
    return !(estimate > reach * reach + 1e-5 * (x.bias + s->coder.query.bias));
}

/* Gives the same results as exact_push_rows. */
static void push_screened(const lsh_searcher *s, const uint32_t *rows, size_t count,
                          topk_heap best) {
    const coded_rows *codes = &s->index->codes;
    const double error_per_step = 0.505 * sqrt((double)codes->width);
    const double rounding = s->index->metric == ANNVIL_COSINE ? 1e-10 : 0;
    for (size_t first = 0; first < count; first += SCREENED_AT_ONCE) {
        const size_t size = min_u64(SCREENED_AT_ONCE, count - first);
        for (size_t i = first + size; i < min_u64(first + 2 * size, count); i++)
            prefetch_bytes(codes_of(s, rows[i]), codes->stride);
        float estimates[SCREENED_AT_ONCE];
        s->exact->kernels->index->distances[COMPARE_CODES8](&s->coder.query, codes, rows + first,
                                                            size, estimates);
        const double radius = sqrt(best.distances[0] / s->coder.units.scale + rounding);
        for (size_t i = 0; i < size; i++)
            if (may_be_within(s, rows[first + i], estimates[i], radius, error_per_step))
                topk_push(best, exact_score(s->exact, rows[first + i]), rows[first + i]);
    }
    s->exact->counts->codes += count;
}

/* A zero query is at one cosine distance from every row, and its estimates have no scale. */
static void push_rows(const lsh_searcher *s, const uint32_t *rows, size_t count, topk_heap best) {
    if (s->index->codes.data && s->coder.units.scale > 0)
        push_screened(s, rows, count, best);
    else
        exact_push_rows(s->exact, rows, count, best);
}

/* Scores the candidates in row order, which is also their order in memory, and empties the set. */
static void score_candidates(const lsh_searcher *s, topk_heap best) {
    uint32_t rows[SCORED_AT_ONCE + 64];
    size_t count = 0;
    for (uint32_t word = 0; word < divide_up(s->index->count, 64); word++) {
        for (uint64_t left = s->candidates[word]; left; left &= left - 1) {
            rows[count] = word * 64 + (uint32_t)__builtin_ctzll(left);
            count += group_has(s->exact->allowed, rows[count]);
        }
        s->candidates[word] = 0;
        if (count >= SCORED_AT_ONCE) {
            push_rows(s, rows, count, best);
            count = 0;
        }
    }
    push_rows(s, rows, count, best);
}

void lsh_search(lsh_searcher *s, topk_heap best) {
    if (s->index->codes.data)
        query_coder_set(&s->coder, s->exact);
    centre_query(s->centring, s->exact, s->centred);
    lsh_project(s->index, s->exact->kernels, s->centred, s->projections);
    s->generated_count = s->queue_count = 0;
    for (uint32_t table = 0; table < s->index->tables; table++)
        start_table(s, table);
    for (size_t opened = 0; opened < s->probes && s->queue_count > 0;)
        opened += open_buckets(s, s->probes - opened);
    score_candidates(s, best);
}

/* A plane has two sides, but on a line only the nearer of the cells beside the query's is tried. */
bool lsh_reaches(lsh_searcher *s, uint32_t row) {
    const lsh_index *index = s->index;
    const plain_rows *rows = &s->exact->rows;
    if (index->metric != ANNVIL_L2)
        return true;
    centre_query(s->centring, s->exact, s->centred);
    lsh_project(index, s->exact->kernels, s->centred, s->projections);
    for (size_t hash = 0; hash < (size_t)index->tables * index->hashes; hash++)
        s->cells[hash] = lsh_cell_of(index, hash, s->projections[hash]);
    for (size_t i = 0; i < rows->dim; i++)
        s->centred[i] = (float)(scalar_at(rows->data + row * rows->stride, rows->dtype, i) -
                                s->centring->mean[i]);
    lsh_project(index, s->exact->kernels, s->centred, s->projections);
    for (size_t table = 0, hash = 0; table < index->tables; table++) {
        bool within = true;
        for (size_t i = 0; i < index->hashes; i++, hash++) {
            const uint64_t move =
                lsh_cell_of(index, hash, s->projections[hash]).key - s->cells[hash].key;
            within &= move == 0 || move == s->cells[hash].step;
        }
        if (within)
            return true;
    }
    return false;
}
