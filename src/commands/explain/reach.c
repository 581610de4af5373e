/* Which true neighbours no path leads to, from where each query enters the base level. Nodes that
 * lead to each other reach the same ones, so one flood serves nearly all queries. */
#include "commands/explain/diagnosis.h"

#define MOST_REGIONS 8
#define MOST_SWEEPS 24

annvil_status flood_open(graph_flood *f, const index_outline *graph, const diagnosis *d) {
    *f = (graph_flood){graph, arena_alloc(d->scratch, graph->nodes, sizeof *f->queue),
                       arena_alloc(d->scratch, graph->most_links, sizeof *f->links)};
    return f->queue && f->links ? ANNVIL_OK : fail_memory(d->task->err);
}

uint32_t flood(const graph_flood *f, uint32_t from, int level, uint64_t *reached) {
    memset(reached, 0, divide_up(f->graph->nodes, 64) * sizeof *reached);
    bitset_add(reached, from);
    f->queue[0] = from;
    uint32_t count = 1;
    for (uint32_t next = 0; next < count; next++) {
        const size_t length = f->graph->links(f->graph->state, f->queue[next], level, f->links);
        for (size_t i = 0; i < length; i++)
            if (!bitset_has(reached, f->links[i])) {
                bitset_add(reached, f->links[i]);
                f->queue[count++] = f->links[i];
            }
    }
    return count;
}

/* What one node reaches, and those of them that are known to lead back to it. */
typedef struct region {
    uint64_t *reached, *leads_back;
} region;

typedef struct reach {
    diagnosis *diagnosis;
    const annvil_index *index; /* the setup's, or one of its segments */
    uint64_t start;            /* of that segment's positions */
    index_outline outline;
    graph_flood flood;
    void *searcher;
    uint32_t *node_of_position; /* NULL where they are the same */
    /* If sampled rows are masked: the links to each node, and the query's masked positions. */
    uint32_t *in_links;
    uint64_t *masked;
    region regions[MOST_REGIONS];
    size_t region_count;
    uint64_t *scratch;
} reach;

/* The flood's queue is in order of distance from the root, which most ways back follow. */
static void mark_ways_back(const reach *r, uint32_t count, uint64_t *leads_back) {
    const graph_flood *f = &r->flood;
    bitset_add(leads_back, f->queue[0]);
    bool grew = true;
    for (int sweep = 0; sweep < MOST_SWEEPS && grew; sweep++) {
        grew = false;
        for (const uint32_t *node = f->queue; node < f->queue + count; node++) {
            const size_t length = bitset_has(leads_back, *node)
                                      ? 0
                                      : f->graph->links(f->graph->state, *node, 0, f->links);
            size_t i = 0;
            while (i < length && !bitset_has(leads_back, f->links[i]))
                i++;
            if (i < length) {
                bitset_add(leads_back, *node);
                grew = true;
            }
        }
    }
}

/* Only a region that is costly to flood again is kept. */
static annvil_status reached_from(reach *r, uint32_t entry, const uint64_t **reached) {
    const uint32_t nodes = r->flood.graph->nodes;
    for (const region *known = r->regions; known < r->regions + r->region_count; known++)
        if (bitset_has(known->leads_back, entry)) {
            *reached = known->reached;
            return ANNVIL_OK;
        }
    const uint32_t count = flood(&r->flood, entry, 0, r->scratch);
    *reached = r->scratch;
    if (r->region_count == MOST_REGIONS || count < nodes / (2 * MOST_REGIONS))
        return ANNVIL_OK;
    region *added = &r->regions[r->region_count++];
    *added = (region){r->scratch, scratch_bitset(r->diagnosis, nodes)};
    r->scratch = scratch_bitset(r->diagnosis, nodes);
    if (!added->leads_back || !r->scratch)
        return fail_memory(r->diagnosis->task->err);
    mark_ways_back(r, count, added->leads_back);
    return ANNVIL_OK;
}

/* A node's positions rise, which ends the chain even if the file is overwritten. */
static uint32_t position_after(const index_outline *graph, uint32_t position) {
    const uint32_t next = graph->next_position ? graph->next_position[position] : NO_LINK;
    return next > position ? next : NO_LINK;
}

static annvil_status count_in_links(reach *r) {
    const index_outline *graph = &r->outline;
    const diagnosis *d = r->diagnosis;
    r->in_links = arena_alloc(d->scratch, graph->nodes, sizeof *r->in_links);
    r->masked = arena_alloc(d->scratch, d->setup->map.own_positions->k, sizeof *r->masked);
    if (!r->in_links || !r->masked)
        return fail_memory(d->task->err);
    for (uint32_t node = 0; node < graph->nodes; node++)
        for (size_t i = graph->links(graph->state, node, 0, r->flood.links); i-- > 0;)
            r->in_links[r->flood.links[i]]++;
    return ANNVIL_OK;
}

static row_mask mask_query(const reach *r, size_t query) {
    const row_mask all = mask_of(r->diagnosis->setup->map.own_positions, query);
    row_mask mask = {r->masked, 0};
    for (size_t i = 0; i < all.count; i++)
        if (all.rows[i] - r->start < r->index->count)
            r->masked[mask.count++] = all.rows[i] - r->start;
    r->index->engine->mask(r->searcher, mask);
    return mask;
}

static uint32_t node_of(const reach *r, uint64_t position) {
    return r->node_of_position ? r->node_of_position[position] : (uint32_t)position;
}

/* Whether the position is the first of a node that holds only masked ones. */
static bool opens_masked_node(const reach *r, row_mask mask, uint32_t position) {
    if (r->node_of_position && r->outline.first_position[node_of(r, position)] != position)
        return false;
    while (position != NO_LINK && mask_has(mask, position))
        position = position_after(&r->outline, position);
    return position == NO_LINK;
}

/* Whether only masked nodes link to the node. The flood that all queries share cannot show it. */
static bool is_cut_off(const reach *r, row_mask mask, uint32_t node) {
    uint32_t lost = 0;
    for (size_t i = 0; i < mask.count; i++) {
        const size_t length =
            opens_masked_node(r, mask, (uint32_t)mask.rows[i])
                ? r->outline.links(r->outline.state, node_of(r, mask.rows[i]), 0, r->flood.links)
                : 0;
        for (size_t link = 0; link < length; link++)
            lost += r->flood.links[link] == node;
    }
    return lost > 0 && lost == r->in_links[node];
}

static annvil_status open_graph(reach *r) {
    const index_outline *graph = &r->outline;
    annvil_error *err = r->diagnosis->task->err;
    TRY(flood_open(&r->flood, graph, r->diagnosis));
    r->scratch = scratch_bitset(r->diagnosis, graph->nodes);
    if (graph->first_position)
        r->node_of_position = arena_alloc(r->diagnosis->scratch, r->index->count, sizeof(uint32_t));
    if (!r->scratch || (graph->first_position && !r->node_of_position))
        return fail_memory(err);
    for (uint32_t node = 0; graph->first_position && node < graph->nodes; node++)
        for (uint32_t position = graph->first_position[node]; position < r->index->count;
             position = position_after(graph, position))
            r->node_of_position[position] = node;
    const setup *s = r->diagnosis->setup;
    const bool masks = s->map.own_positions && index_can_mask(s->index) && r->index->engine->mask;
    return masks ? count_in_links(r) : ANNVIL_OK;
}

/* Takes the true neighbours that the query can reach out of the unreachable ones. */
static annvil_status check_query(reach *r, size_t query) {
    const diagnosis *d = r->diagnosis;
    const setup *s = d->setup;
    const engine *e = r->index->engine;
    const void *vector =
        (const uint8_t *)s->query_rows.data + query * source_row_bytes(s->data.queries);
    const uint64_t *reached = NULL;
    const row_mask mask = r->masked ? mask_query(r, query) : (row_mask){0};
    uint32_t entry = 0;
    if (r->outline.nodes) {
        entry = e->entry(r->searcher, vector, s->data.queries->dtype, s->data.queries->dim);
        TRY(reached_from(r, entry, &reached));
    }
    for (uint32_t rank = 0; rank < wanted_of(dataset_basis(&s->data, d->k), query); rank++) {
        bool any = false;
        EACH_POSITION(d, s->data.truth->ids[query * s->data.truth->k + rank], position) {
            const uint64_t own = position - r->start;
            any |= own < r->index->count &&
                   (!reached
                        ? e->reaches(r->searcher, vector, s->data.queries->dtype, own)
                        : bitset_has(reached, node_of(r, own)) &&
                              (node_of(r, own) == entry || !is_cut_off(r, mask, node_of(r, own))));
        }
        const uint64_t bit = query * d->k + rank;
        if (any)
            d->unreachable[bit / 64] &= ~(UINT64_C(1) << bit % 64);
    }
    return task_progress(d->task, "tracing missed neighbours", query, s->data.queries->rows);
}

static annvil_status check_queries(void *state) {
    reach *r = state;
    if (r->outline.nodes)
        TRY(open_graph(r));
    for (size_t query = 0; query < r->diagnosis->setup->data.queries->rows; query++)
        TRY(check_query(r, query));
    return ANNVIL_OK;
}

static annvil_status trace_index(diagnosis *d, const annvil_index *index, uint64_t start) {
    const engine *e = index->engine;
    reach r = {.diagnosis = d, .index = index, .start = start};
    if (e->outline)
        e->outline(index, &r.outline);
    annvil_status status = e->searcher_open(index, &index->defaults, 1, &r.searcher, d->task->err);
    if (!status)
        status = input_guard(d->task, check_queries, &r);
    e->searcher_close(r.searcher);
    return status;
}

annvil_status find_unreachable(diagnosis *d) {
    const annvil_index *index = d->setup->index;
    if (!d->outline.nodes && !index->engine->reaches && index_part_count(index) == 1)
        return ANNVIL_OK;
    const uint64_t neighbours = d->setup->data.queries->rows * d->k;
    d->unreachable = scratch_bitset(d, neighbours);
    if (!d->unreachable)
        return fail_memory(d->task->err);
    memset(d->unreachable, 0xff, divide_up(neighbours, 64) * sizeof *d->unreachable);
    for (uint64_t i = 0, start = 0; i < index_part_count(index);
         start += index_part(index, i++)->count)
        if (index_part(index, i)->count > 0)
            TRY(trace_index(d, index_part(index, i), start));
    return ANNVIL_OK;
}
