#include "index/hnsw/partition.h"

#include "base/parallel_for.h"
#include "index/kmeans.h"

#include <math.h>

#define NODES_PER_LIST 200
#define TRAINING_NODES_PER_LIST ((size_t)16)
#define TRAINING_ROUNDS 3
#define ASSIGNED_PER_CHUNK 384

static tile_point point_of_node(const partition *p, unsigned thread, uint32_t node) {
    const linker *l = p->linker;
    const kernels *k = l->kernels;
    const coded_query row = row_as_query(&l->rows, node);
    const bool is_code = row.comparison == COMPARE_CODES8;
    double *vector = p->per_thread[thread].vector;
    k->sums[row.comparison == COMPARE_UNSIGNED_BYTES ? ANNVIL_U8 : ANNVIL_I8].widen(row.values,
                                                                                    p->dim, vector);
    const double peak =
        k->centre(vector, is_code ? p->origin : l->centring.mean, is_code ? row.step : 1, 1, p->dim)
            .peak;
    return (tile_point){
        vector, peak, is_code ? row.bias : (float)k->sums[ANNVIL_F64].dot(vector, vector, p->dim)};
}

static void store_centroids(const partition *p, const float *centroids) {
    const kernels *k = p->linker->kernels;
    const partition_scratch *w = &p->per_thread[0];
    for (uint32_t list = 0; list < p->centroids.lengths[0]; list++) {
        const double square =
            k->sums[ANNVIL_F32].widen(centroids + list * p->dim, p->dim, w->vector);
        const double peak = k->centre(w->vector, p->origin, 1, 1, p->dim).peak;
        p->centroids.ids[list] = list;
        panel_lists_store(&p->centroids, list, (tile_point){w->vector, peak, (float)square},
                          w->searcher.codes);
    }
}

void partition_rank_lists(const partition *p, unsigned thread, const uint32_t *nodes, size_t count,
                          size_t keep) {
    partition_scratch *w = &p->per_thread[thread];
    const coded_rows *rows = &p->linker->rows;
    for (uint32_t i = 0; i < count; i++) {
        if (i + 1 < count)
            prefetch_bytes(rows->data + nodes[i + 1] * rows->stride, rows->stride);
        tile_searcher_set(&w->searcher, i, point_of_node(p, thread, nodes[i]));
        w->probers[i] = i;
    }
    tile_searcher_begin(&w->searcher, count, keep);
    tile_searcher_scan(&w->searcher, &p->centroids, 0, w->probers, count);
}

static annvil_status assign_nodes(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const partition *p = state;
    uint32_t nodes[ASSIGNED_PER_CHUNK] = {0};
    size_t found;
    for (uint64_t node = s.first; node < s.end; node++)
        nodes[node - s.first] = (uint32_t)node;
    partition_rank_lists(p, s.thread, nodes, s.end - s.first, 1);
    for (uint64_t node = s.first; node < s.end; node++) {
        const uint64_t *keys =
            tile_searcher_result(&p->per_thread[s.thread].searcher, node - s.first, &found);
        p->list_of_node[node] = found ? (uint32_t)keys[0] : 0;
    }
    return ANNVIL_OK;
}

static annvil_status assign_first(partition *p, size_t count) {
    return parallel_for(&(parallel_loop){"partitioning", count, ASSIGNED_PER_CHUNK,
                                         .work = assign_nodes, .state = p},
                        p->linker->task);
}

/* The nodes are in random order, so the first ones are a sample. */
static annvil_status train(partition *p, uint32_t lists) {
    const linker *l = p->linker;
    const size_t count = min_u64(TRAINING_NODES_PER_LIST * lists, l->layers->levels[0].count);
    float *sample = alloc_huge(count * p->dim, sizeof *sample);
    if (!sample)
        return fail_memory(l->task->err);
    for (uint32_t node = 0; node < count; node++)
        l->kernels->sums[ANNVIL_F64].narrow(point_of_node(p, 0, node).vector, p->dim,
                                            sample + node * p->dim);
    clustering c;
    annvil_status status = clustering_init(&c, sample, count, p->dim, lists, l->task->err);
    for (int round = 0; !status; round++) {
        store_centroids(p, c.centroids);
        if (round == TRAINING_ROUNDS)
            break;
        status = assign_first(p, count);
        if (status)
            break;
        memcpy(c.cluster_of, p->list_of_node, count * sizeof *c.cluster_of);
        clustering_update(&c);
    }
    clustering_free(&c);
    free(sample);
    return status;
}

static annvil_status store_lists(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const partition *p = state;
    const coded_rows *rows = &p->linker->rows;
    const uint64_t first = p->lists.first_slot[s.first], end = first + p->lists.lengths[s.first];
    for (uint64_t slot = first; slot < end; slot++) {
        if (slot + 1 < end)
            prefetch_bytes(rows->data + p->lists.ids[slot + 1] * rows->stride, rows->stride);
        panel_lists_store(&p->lists, slot, point_of_node(p, s.thread, p->lists.ids[slot]),
                          p->per_thread[s.thread].searcher.codes);
    }
    return ANNVIL_OK;
}

static annvil_status fill_panels(partition *p, uint32_t lists) {
    const linker *l = p->linker;
    const uint32_t nodes = l->layers->levels[0].count;
    uint32_t *sizes = memset(p->per_thread[0].list_ends, 0, lists * sizeof *sizes);
    for (uint32_t node = 0; node < nodes; node++)
        sizes[p->list_of_node[node]]++;
    TRY(panel_lists_init(&p->lists, l->kernels, p->dim, sizes, lists, l->task->err));
    for (uint32_t node = 0; node < nodes; node++) {
        const uint32_t list = p->list_of_node[node];
        p->lists.ids[p->lists.first_slot[list] + p->lists.lengths[list]++] = node;
    }
    TRY(parallel_for(&(parallel_loop){"partitioning", lists, 1, .work = store_lists, .state = p},
                     l->task));
    memset(p->lists.lengths, 0, lists * sizeof *p->lists.lengths);
    return ANNVIL_OK;
}

/* The nearest third of a search's pool gives nearly all of the links. */
static size_t candidates_wanted(const linker *l) {
    return min_u64(l->ef_construction, max_u64(l->ef_construction / 3, 2 * (size_t)l->m));
}

static annvil_status scratch_init(const partition *p, partition_scratch *w, uint32_t lists) {
    const linker *l = p->linker;
    w->vector = alloc_aligned(p->dim, sizeof *w->vector);
    w->probed = alloc_aligned((size_t)MAX_PARTITION_CHUNK * MAX_PROBES, sizeof *w->probed);
    w->probers = alloc_aligned((size_t)MAX_PARTITION_CHUNK * MAX_PROBES, sizeof *w->probers);
    w->list_ends = alloc_aligned(lists + 1, sizeof *w->list_ends);
    TRY(tile_searcher_init(&w->searcher, l->kernels, p->dim, MAX_PARTITION_CHUNK,
                           max_u64(candidates_wanted(l), MAX_PROBES), l->task->err));
    return w->vector && w->probed && w->probers && w->list_ends ? ANNVIL_OK
                                                                : fail_memory(l->task->err);
}

/* Each node meets every centroid, so their number grows only as the root of the nodes'. */
static uint32_t list_count(uint32_t nodes) {
    const uint64_t root = (uint64_t)sqrt(nodes);
    return (uint32_t)min_u64(max_u64(nodes / NODES_PER_LIST, 3 * root / 2), 4 * root);
}

annvil_status partition_open(partition *p, const linker *l) {
    const uint32_t nodes = l->layers->levels[0].count;
    const uint32_t lists = list_count(nodes);
    const size_t dim = padded_dim(l->centring.dim);
    *p = (partition){.linker = l,
                     .dim = dim,
                     .origin = alloc_zeroed(dim, sizeof *p->origin),
                     .list_of_node = alloc_aligned(nodes, sizeof *p->list_of_node),
                     .per_thread = alloc_aligned(l->task->threads, sizeof *p->per_thread)};
    if (p->per_thread)
        memset(p->per_thread, 0, l->task->threads * sizeof *p->per_thread);
    if (!p->origin || !p->list_of_node || !p->per_thread)
        return fail_memory(l->task->err);
    for (unsigned i = 0; i < l->task->threads; i++)
        TRY(scratch_init(p, &p->per_thread[i], lists));
    TRY(panel_lists_init(&p->centroids, l->kernels, dim, &lists, 1, l->task->err));
    p->centroids.lengths[0] = lists;
    TRY(train(p, lists));
    TRY(assign_first(p, nodes));
    return fill_panels(p, lists);
}

void partition_close(partition *p) {
    for (unsigned i = 0; p->per_thread && i < p->linker->task->threads; i++) {
        partition_scratch *w = &p->per_thread[i];
        tile_searcher_free(&w->searcher);
        free(w->vector);
        free(w->probed);
        free(w->probers);
        free(w->list_ends);
    }
    free(p->per_thread);
    free(p->origin);
    free(p->list_of_node);
    panel_lists_free(&p->centroids);
    panel_lists_free(&p->lists);
}

void partition_show(partition *p, uint32_t end) {
    for (; p->shown < end; p->shown++)
        p->lists.lengths[p->list_of_node[p->shown]]++;
}

/* A counting sort, from each node's lists to each list's nodes. It leaves out their own lists. */
static void group_by_list(const partition *p, partition_scratch *w, const uint32_t *nodes,
                          size_t count) {
    uint32_t *ends = memset(w->list_ends, 0, (p->lists.count + 1) * sizeof *ends);
    size_t found;
    for (size_t i = 0; i < count; i++) {
        const uint64_t *keys = tile_searcher_result(&w->searcher, i, &found);
        for (size_t probe = 0; probe < p->probes; probe++) {
            const uint32_t list =
                probe < found && (uint32_t)keys[probe] != p->list_of_node[nodes[i]]
                    ? (uint32_t)keys[probe]
                    : NO_LINK;
            w->probed[i * p->probes + probe] = list;
            ends[list + 1] += list != NO_LINK;
        }
    }
    for (uint32_t list = 0; list < p->lists.count; list++)
        ends[list + 1] += ends[list];
    for (uint32_t i = 0; i < count; i++)
        for (const uint32_t *list = w->probed + i * p->probes;
             list < w->probed + (i + 1) * p->probes; list++)
            if (*list != NO_LINK)
                w->probers[ends[*list]++] = i;
}

/* These come first, since they give a tight limit for the others. */
static void scan_own_lists(const partition *p, tile_searcher *s, const uint32_t *nodes,
                           size_t count) {
    uint32_t run[MAX_PARTITION_CHUNK];
    for (uint32_t i = 0, length = 0; i < count; i++) {
        const uint32_t list = p->list_of_node[nodes[i]];
        run[length++] = i;
        if (i + 1 < count && p->list_of_node[nodes[i + 1]] == list)
            continue;
        tile_searcher_scan(s, &p->lists, list, run, length);
        for (; length > 0; length--)
            tile_searcher_result(s, run[length - 1], &(size_t){0});
    }
}

void partition_search(const partition *p, unsigned thread, const uint32_t *nodes, size_t count) {
    partition_scratch *w = &p->per_thread[thread];
    partition_rank_lists(p, thread, nodes, count, p->probes);
    group_by_list(p, w, nodes, count);
    tile_searcher_begin(&w->searcher, count, candidates_wanted(p->linker));
    scan_own_lists(p, &w->searcher, nodes, count);
    for (uint32_t list = 0, first = 0; list < p->lists.count; first = w->list_ends[list++])
        tile_searcher_scan(&w->searcher, &p->lists, list, w->probers + first,
                           w->list_ends[list] - first);
}

/* The tile's codes are coarser than those that links are chosen on, so each is measured again. The
 * entry stands in where the lists had no node. */
void partition_fill_pool(const partition *p, unsigned thread, size_t i, uint32_t node) {
    const linker *l = p->linker;
    link_scratch *w = &l->per_thread[thread];
    size_t count;
    const uint64_t *keys = tile_searcher_result(&p->per_thread[thread].searcher, i, &count);
    w->nodes[0] = l->entry;
    for (size_t c = 0; c < count; c++) {
        w->nodes[c] = (uint32_t)keys[c];
        prefetch_bytes(l->rows.data + w->nodes[c] * l->rows.stride, l->rows.stride);
    }
    count = max_u64(count, 1);
    linker_set_query(l, &w->beam, node);
    beam_distances(&w->beam, w->nodes, count, w->distances);
    w->beam.pool[0] = UINT64_MAX;
    w->beam.count = 0;
    for (size_t c = 0; c < count; c++)
        pool_insert(&w->beam, ranking_key(w->distances[c], 2 * w->nodes[c]));
}
