/* Inserts the nodes in batches. The nodes of a batch search a graph that nobody changes meanwhile,
 * and each list then takes its new links in one fixed order, from one thread. So there are no
 * locks, and the graph does not depend on the number of threads. */
#include "index/hnsw/linker.h"

#include "base/parallel_for.h"
#include "index/hnsw/partition.h"

#include <math.h>

/* The nodes of a batch do not see each other, so a batch is a small fraction of the graph so
 * far. */
#define BATCH_DIVISOR 32
/* Later nodes may all be of one new region, so their batches start small again. */
#define UPDATE_BATCH_DIVISOR 16
#define NODES_PER_CHUNK 32
/* With fewer nodes in all, or a smaller share of them linked, the lists are too short to fill the
 * tile. */
#define MIN_NODES_TO_PARTITION 4096
#define PARTITION_FROM_DIVISOR 16
/* A wider search than this is not worth a buffer for each node of a chunk. */
#define MAX_EF_TO_PARTITION 2048
#define MAX_WEIGHT_RATIO 1.05F
/* A partition gives fewer candidates than a search. This factor on squared distances, DiskANN's
 * alpha, keeps as many links, and so the recall at a given ef. */
#define PARTITION_SLACK 1.06F

typedef struct insertion {
    uint64_t path; /* the nodes that its descent ended at, level by level */
    uint64_t entry;
    uint32_t node;
} insertion;

typedef struct batch {
    const linker *linker;
    const uint32_t *nodes; /* that `first` counts in; NULL in a build, which takes all in order */
    uint32_t first, count;
    insertion *insertions;
    const link_level *upper; /* the level that is being copied from level 0 */
    bool may_partition;
    partition partition; /* in a build, once it has been opened */
    uint32_t next_trial; /* the node at which its probes are chosen again */
} batch;

/* Each kept node is compared with all that remain in one call. */
static size_t select_with_slack(const linker *l, link_scratch *w, size_t count, size_t max_count,
                                float slack) {
    for (size_t kept = 1; kept < count && kept < max_count; kept++) {
        linker_set_query(l, &w->beam, w->nodes[kept - 1]);
        beam_distances(&w->beam, w->nodes + kept, count - kept, w->distances_to_kept + kept);
        size_t left = kept;
        for (size_t i = kept; i < count; i++) {
            const float distance = w->distances[i];
            w->nodes[left] = w->nodes[i];
            w->distances[left] = distance;
            left += w->distances_to_kept[i] * slack >= distance;
        }
        count = left;
    }
    return min_u64(count, max_count);
}

size_t select_neighbours(const linker *l, link_scratch *w, size_t count, size_t max_count) {
    return select_with_slack(l, w, count, max_count, 1);
}

static size_t load_list(const linker *l, link_scratch *w, uint32_t node) {
    const link_level *base = &l->layers->levels[0];
    const size_t length = list_length(level_list(base, node), base->degree);
    memcpy(w->nodes, level_list(base, node), length * sizeof *w->nodes);
    memcpy(w->distances, distances_of(l, node), length * sizeof *w->distances);
    return length;
}

static void store_list(const linker *l, const link_scratch *w, uint32_t node, size_t length) {
    const link_level *base = &l->layers->levels[0];
    uint32_t *list = level_list(base, node);
    memcpy(list, w->nodes, length * sizeof *list);
    memset(list + length, 0xff, (base->degree - length) * sizeof *list);
    memcpy(distances_of(l, node), w->distances, length * sizeof *w->distances);
}

static annvil_status descend(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const batch *b = state;
    const layers *all = b->linker->layers;
    beam *walk = &b->linker->per_thread[s.thread].beam;
    for (uint64_t i = s.first; i < s.end; i++) {
        insertion a = {.node = b->nodes ? b->nodes[b->first + i] : b->first + (uint32_t)i};
        linker_set_query(b->linker, walk, a.node);
        a.entry = beam_key(walk, b->linker->entry);
        for (const link_level *level = all->levels + all->count - 1; level > all->levels; level--) {
            if (!b->nodes && level->count > b->first)
                continue;
            a.entry = beam_descend(walk, level, a.entry);
            if (size_product(a.path + 1, level->count) < UINT64_MAX)
                a.path = a.path * level->count + pooled_node(a.entry);
        }
        b->insertions[i] = a;
    }
    return ANNVIL_OK;
}

static int by_path(const void *left, const void *right) {
    const insertion *a = left, *b = right;
    return a->path != b->path ? compare_u64(&a->path, &b->path) : a->node > b->node ? 1 : -1;
}

static void link_to_pool(const linker *l, link_scratch *w, uint32_t node, float slack) {
    for (size_t i = 0; i < w->beam.count; i++) {
        w->nodes[i] = pooled_node(w->beam.pool[i]);
        w->distances[i] = ranked_distance(w->beam.pool[i]);
    }
    store_list(l, w, node, select_with_slack(l, w, w->beam.count, l->m, slack));
}

static annvil_status link_by_partition(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const batch *b = state;
    uint32_t nodes[MAX_PARTITION_CHUNK] = {0};
    for (uint64_t i = s.first; i < s.end; i++)
        nodes[i - s.first] = b->insertions[i].node;
    partition_search(&b->partition, s.thread, nodes, s.end - s.first);
    for (size_t i = 0; i < s.end - s.first; i++) {
        partition_fill_pool(&b->partition, s.thread, i, nodes[i]);
        link_to_pool(b->linker, &b->linker->per_thread[s.thread], nodes[i], PARTITION_SLACK);
    }
    return ANNVIL_OK;
}

static annvil_status link_by_search(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const batch *b = state;
    const linker *l = b->linker;
    link_scratch *w = &l->per_thread[s.thread];
    for (const insertion *a = b->insertions + s.first; a < b->insertions + s.end; a++) {
        linker_set_query(l, &w->beam, a->node);
        beam_search(&w->beam, &l->layers->levels[0], a->entry);
        link_to_pool(l, w, a->node, 1);
    }
    return ANNVIL_OK;
}

void link_to(const linker *l, link_scratch *w, uint32_t from, uint32_t to, float distance) {
    const size_t degree = l->layers->levels[0].degree, length = load_list(l, w, from);
    size_t at = length;
    for (; at > 0 && w->distances[at - 1] > distance; at--) {
        w->nodes[at] = w->nodes[at - 1];
        w->distances[at] = w->distances[at - 1];
    }
    w->nodes[at] = to;
    w->distances[at] = distance;
    store_list(l, w, from,
               length < degree ? length + 1 : select_neighbours(l, w, length + 1, degree));
}

/* Chunk i updates the nodes whose number is i modulo the thread count, so each list has one
 * writer. */
static annvil_status add_reverse_links(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const batch *b = state;
    const linker *l = b->linker;
    const link_level *base = &l->layers->levels[0];
    for (const insertion *a = b->insertions; a < b->insertions + b->count; a++) {
        const uint32_t *list = level_list(base, a->node);
        const size_t length = list_length(list, base->degree);
        for (size_t i = 0; i < length; i++)
            if (list[i] % l->task->threads == s.first) {
                prefetch_bytes(level_list(base, list[i]), base->degree * sizeof *list);
                prefetch_bytes(distances_of(l, list[i]), base->degree * sizeof(float));
            }
        for (size_t i = 0; i < length; i++)
            if (list[i] % l->task->threads == s.first)
                link_to(l, &l->per_thread[s.thread], list[i], a->node, distances_of(l, a->node)[i]);
    }
    return ANNVIL_OK;
}

/* Level 0, when it had just this level's nodes, is a graph over them. */
static annvil_status copy_level(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const batch *b = state;
    link_scratch *w = &b->linker->per_thread[s.thread];
    for (uint32_t node = (uint32_t)s.first; node < s.end; node++) {
        size_t length = load_list(b->linker, w, node);
        if (length > b->upper->degree)
            length = select_neighbours(b->linker, w, length, b->upper->degree);
        memcpy(level_list(b->upper, node), w->nodes, length * sizeof *w->nodes);
    }
    return ANNVIL_OK;
}

static annvil_status run_step(batch *b, chunk_step *step, uint64_t count, uint64_t chunk_size) {
    const parallel_loop work = {"linking",
                                count,
                                chunk_size,
                                .work = step,
                                .state = b,
                                .done_before = b->first,
                                .total = b->linker->layers->levels[0].count + count};
    return parallel_for(&work, b->linker->task);
}

static annvil_status insert_batch(batch *b) {
    const uint64_t threads = b->linker->task->threads;
    for (uint32_t i = 0, node = b->first; b->partition.probes && i < b->count; i++, node++)
        b->insertions[i] = (insertion){b->partition.list_of_node[node], .node = node};
    if (!b->partition.probes)
        TRY(run_step(b, descend, b->count, NODES_PER_CHUNK));
    /* Neighbours in this order visit much the same nodes, which then stay in the cache. */
    qsort(b->insertions, b->count, sizeof *b->insertions, by_path);
    const uint64_t rounds = max_u64(1, divide_up(b->count, threads * MAX_PARTITION_CHUNK));
    TRY(b->partition.probes
            ? run_step(b, link_by_partition, b->count, divide_up(b->count, rounds * threads))
            : run_step(b, link_by_search, b->count,
                       min_u64(divide_up(b->count, 2 * threads), NODES_PER_CHUNK)));
    return run_step(b, add_reverse_links, threads, 1);
}

/* Under inner product a long row is linked to other long ones, which lie in far lists. Those few
 * rows answer most queries, and a trial on a sample would not notice their loss. */
static bool has_even_weights(const linker *l) {
    float min = INFINITY, max = 0;
    for (uint32_t node = 0; l->weights && node < l->layers->levels[0].count; node++) {
        min = fminf(min, l->weights[node]);
        max = fmaxf(max, l->weights[node]);
    }
    return max <= MAX_WEIGHT_RATIO * min;
}

static bool suits_a_partition(const linker *l) {
    return l->rows.comparison != COMPARE_FLOATS && l->ef_construction <= MAX_EF_TO_PARTITION &&
           l->layers->levels[0].count >= MIN_NODES_TO_PARTITION && has_even_weights(l);
}

/* The probes are chosen again whenever the graph has doubled. */
static annvil_status update_partition(batch *b) {
    const linker *l = b->linker;
    if (!b->may_partition || b->first < l->layers->levels[0].count / PARTITION_FROM_DIVISOR)
        return ANNVIL_OK;
    if (!b->partition.linker)
        TRY(partition_open(&b->partition, l));
    partition_show(&b->partition, b->first);
    if (b->first < b->next_trial)
        return ANNVIL_OK;
    b->next_trial = 2 * b->first;
    return choose_probes(&b->partition);
}

static annvil_status insert_all(batch *b) {
    const layers *all = b->linker->layers;
    b->first = 1;
    b->may_partition = suits_a_partition(b->linker);
    for (uint32_t level = all->count; level-- > 0;) {
        b->upper = &all->levels[level];
        for (; b->first < b->upper->count; b->first += b->count) {
            b->count =
                (uint32_t)min_u64(divide_up(b->first, BATCH_DIVISOR), b->upper->count - b->first);
            TRY(update_partition(b));
            TRY(insert_batch(b));
        }
        if (level > 0)
            TRY(run_step(b, copy_level, b->upper->count, NODES_PER_CHUNK));
    }
    return connect_nodes(b->linker);
}

static annvil_status link_scratch_init(const linker *l, link_scratch *w) {
    const link_level *base = &l->layers->levels[0];
    const size_t max_count = max_u64(l->ef_construction, base->degree + 1);
    w->nodes = alloc_aligned(max_count, sizeof *w->nodes);
    w->distances = alloc_aligned(max_count, sizeof *w->distances);
    w->distances_to_kept = alloc_aligned(max_count, sizeof *w->distances_to_kept);
    const annvil_status status = beam_init(&w->beam, base, l->ef_construction, l->task->err);
    w->beam.distances = l->kernels->index->distances[l->rows.comparison];
    w->beam.rows = l->rows;
    w->beam.weights = l->weights;
    return w->nodes && w->distances && w->distances_to_kept ? status : fail_memory(l->task->err);
}

annvil_status linker_open(linker *l) {
    l->per_thread = alloc_aligned(l->task->threads, sizeof *l->per_thread);
    if (!l->per_thread)
        return fail_memory(l->task->err);
    memset(l->per_thread, 0, l->task->threads * sizeof *l->per_thread);
    for (unsigned i = 0; i < l->task->threads; i++)
        TRY(link_scratch_init(l, &l->per_thread[i]));
    return ANNVIL_OK;
}

void linker_close(linker *l) {
    for (unsigned i = 0; l->per_thread && i < l->task->threads; i++) {
        beam_free(&l->per_thread[i].beam);
        free(l->per_thread[i].nodes);
        free(l->per_thread[i].distances);
        free(l->per_thread[i].distances_to_kept);
    }
    free(l->per_thread);
}

annvil_status link_nodes(linker *l) {
    const link_level *base = &l->layers->levels[0];
    batch b = {.linker = l,
               .insertions =
                   alloc_aligned(divide_up(base->count, BATCH_DIVISOR), sizeof *b.insertions)};
    l->link_distances = alloc_huge((uint64_t)base->count * base->degree, sizeof(float));
    annvil_status status =
        b.insertions && l->link_distances ? linker_open(l) : fail_memory(l->task->err);
    for (const link_level *level = base; level < base + l->layers->count; level++)
        memset(level->links, 0xff, (size_t)level->count * level->degree * sizeof *level->links);
    if (!status)
        status = insert_all(&b);
    partition_close(&b.partition);
    if (!status && l->fills_lists)
        status = fill_lists(l);
    linker_close(l);
    free(l->link_distances);
    free(b.insertions);
    return status;
}

annvil_status link_more_nodes(const linker *l, const uint32_t *nodes, size_t count, size_t linked) {
    batch b = {l, nodes, .insertions = alloc_aligned(count, sizeof *b.insertions)};
    annvil_status status = b.insertions ? ANNVIL_OK : fail_memory(l->task->err);
    for (; !status && b.first < count; b.first += b.count) {
        const size_t most =
            min_u64(divide_up(linked + b.first, BATCH_DIVISOR), b.first / UPDATE_BATCH_DIVISOR + 1);
        b.count = (uint32_t)min_u64(most, count - b.first);
        status = insert_batch(&b);
    }
    free(b.insertions);
    return status;
}
