/* Encodes the corpus, merges duplicates, links the nodes, and picks the codes that searches walk
 * on. */
#include "index/hnsw/hnsw.h"

#include "base/random.h"
#include "index/hnsw/linker.h"

#include <math.h>

/* Below this, halving the codes saves too few cache lines to pay for the wider walk. */
#define MIN_DIMS_FOR_4_BITS 256
#define SQUARED_ERROR_OF_4_BITS 0.012 /* of a row's squared length, for Gaussian values */
#define PROBED_NODES 256
/* These keep the products of weights within float32. */
#define MIN_RELATIVE_LENGTH 1e-4
#define MAX_RELATIVE_LENGTH 1e6
#define MAX_UNIT 100 /* in typical lengths */

typedef struct graph_build {
    hnsw_index *index;
    const hnsw_plan *plan;
    build_corpus *corpus;
    centring coding;
    uint32_t *node_of_row; /* NO_LINK for a duplicate */
    uint64_t *hashes;      /* of each row's codes; NULL once duplicates are merged */
    float *weights;
} graph_build;

static uint8_t *codes_of(const graph_build *b, uint32_t node) {
    return (uint8_t *)b->index->codes.data + node * b->index->codes.stride;
}

uint64_t codes_hash(const coded_rows *codes, uint32_t node) {
    const uint8_t *row = codes->data + node * codes->stride;
    uint64_t hash = 0;
    for (size_t at = 0; at < codes->stride; at += 8)
        hash += mix_bits(load_uint(row + at, 8) + at * SPLITMIX_INCREMENT);
    return hash;
}

/* A stray long row must not push all the others to the limit. */
double inversion_unit(const build_corpus *c) {
    return fmax(fmin(c->max_length, MAX_UNIT * c->typical_length), MIN_CODED_LENGTH);
}

/* A row's weight is proportional to 1 / length^2. */
float inversion_weight(double length, double unit) {
    const double relative = fmin(fmax(length / unit, MIN_RELATIVE_LENGTH), MAX_RELATIVE_LENGTH);
    return (float)(MIN_RELATIVE_LENGTH / (relative * relative));
}

static void encode_block(void *state, const centred_block *block) {
    const graph_build *b = state;
    const coded_rows *codes = &b->index->codes;
    for (uint64_t row = block->rows.first, i = 0; row < block->rows.end; row++, i++) {
        const uint32_t node = b->node_of_row[row];
        if (node == NO_LINK)
            continue;
        encode_row(&b->coding, codes->comparison, block->vectors + i * working_dim(b->coding.dim),
                   zero_row_bias(&b->coding, block->lengths[i]), codes_of(b, node));
        if (!b->hashes)
            continue;
        b->hashes[row] = codes_hash(codes, node);
        if (b->weights)
            b->weights[node] = inversion_weight(block->lengths[i], inversion_unit(b->corpus));
    }
}

static annvil_status encode_corpus(graph_build *b, comparison how, uint64_t nodes) {
    coded_rows *codes = &b->index->codes;
    free((void *)codes->data);
    *codes = coded_layout(how, b->coding.dim);
    codes->data = alloc_huge(nodes, codes->stride);
    return codes->data ? corpus_pass(b->corpus, "encoding", encode_block, b)
                       : fail_memory(b->corpus->task->err);
}

static annvil_status chain_duplicates(const graph_build *b) {
    const uint64_t rows = b->corpus->source->rows, slot_count = 2 * rows;
    uint32_t *lowest = alloc_huge(slot_count, sizeof *lowest);
    if (!lowest)
        return fail_memory(b->corpus->task->err);
    memset(lowest, 0xff, slot_count * sizeof *lowest);
    for (uint32_t row = (uint32_t)rows; row-- > 0;) {
        uint64_t slot = b->hashes[row] % slot_count;
        while (lowest[slot] != NO_LINK &&
               (b->hashes[lowest[slot]] != b->hashes[row] ||
                memcmp(codes_of(b, b->node_of_row[lowest[slot]]), codes_of(b, b->node_of_row[row]),
                       b->index->codes.stride) != 0))
            slot = (slot + 1) % slot_count;
        b->index->next_duplicate[row] = lowest[slot];
        if (lowest[slot] != NO_LINK)
            b->node_of_row[lowest[slot]] = NO_LINK;
        lowest[slot] = row;
    }
    free(lowest);
    return ANNVIL_OK;
}

/* Closes the gaps that duplicates left, and returns the number of nodes. */
static uint32_t renumber_nodes(const graph_build *b) {
    uint32_t *row_of_node = b->index->row_of_node, nodes = 0;
    for (uint32_t old = 0; old < b->corpus->source->rows; old++) {
        const uint32_t row = row_of_node[old];
        if (b->node_of_row[row] == NO_LINK)
            continue;
        if (nodes != old)
            memcpy(codes_of(b, nodes), codes_of(b, old), b->index->codes.stride);
        if (b->weights)
            b->weights[nodes] = b->weights[old];
        row_of_node[nodes] = row;
        b->node_of_row[row] = nodes++;
    }
    return nodes;
}

static annvil_status make_nodes(graph_build *b, comparison how, uint32_t *nodes) {
    const uint64_t rows = b->corpus->source->rows;
    uint32_t *row_of_node = b->index->row_of_node;
    uint64_t random = b->plan->seed;
    for (uint32_t row = 0; row < rows; row++)
        row_of_node[row] = row;
    random_shuffle(&random, row_of_node, rows);
    for (uint32_t node = 0; node < rows; node++)
        b->node_of_row[row_of_node[node]] = node;
    b->hashes = alloc_aligned(rows, sizeof *b->hashes);
    annvil_status status =
        b->hashes ? encode_corpus(b, how, rows) : fail_memory(b->corpus->task->err);
    if (!status)
        status = chain_duplicates(b);
    free(b->hashes);
    b->hashes = NULL;
    *nodes = status ? 0 : renumber_nodes(b);
    return status;
}

static annvil_status make_graph(graph_build *b, comparison how) {
    layers *all = &b->index->layers;
    uint32_t nodes;
    TRY(make_nodes(b, how, &nodes));
    free(all->levels[0].links);
    uint32_t *links = alloc_huge(layers_arrange(all, nodes, b->plan->m, NULL), sizeof *links);
    if (!links)
        return fail_memory(b->corpus->task->err);
    layers_arrange(all, nodes, b->plan->m, links);
    linker l = {.task = b->corpus->task,
                .kernels = b->corpus->kernels,
                .rows = b->index->codes,
                .centring = b->coding,
                .weights = b->weights,
                .m = b->plan->m,
                .ef_construction = b->plan->ef_construction,
                .fills_lists = b->plan->sketches && how != COMPARE_FLOATS,
                .layers = all};
    return link_nodes(&l);
}

/* A node's squared coding error, over the squared distance to its third link. The first two may be
 * near copies, which need no telling apart. Four bits need only suit the median node, as a wider
 * walk makes up for the rest. Eight must suit nine in ten, since the links themselves rest on them.
 */
static double relative_coding_error(const graph_build *b, uint32_t bits) {
    const link_level *base = &b->index->layers.levels[0];
    const coded_rows *codes = &b->index->codes;
    const size_t count = min_u64(PROBED_NODES, base->count);
    double ratios[PROBED_NODES] = {0};
    for (uint32_t i = 0; i < count && base->count > 1; i++) {
        const uint32_t node = base->count - 1 - i, *list = level_list(base, node);
        const size_t length = list_length(list, base->degree);
        const coded_query query = row_as_query(codes, node);
        float distance;
        b->corpus->kernels->index->distances[codes->comparison](
            &query, codes, list + min_u64(2, length - 1), 1, &distance);
        double square = query.bias;
        for (size_t at = 0; codes->comparison != COMPARE_CODES8 && at < b->coding.dim; at++) {
            const double value = scalar_at(query.values, b->corpus->dtype, at) - b->coding.mean[at];
            square += value * value;
        }
        const double error = bits == 4
                                 ? SQUARED_ERROR_OF_4_BITS * square
                                 : (double)query.step * query.step * (double)b->coding.dim / 12;
        ratios[i] = error / fmax(distance, 1e-40);
    }
    qsort(ratios, count, sizeof *ratios, compare_double);
    return ratios[bits == 4 ? count / 2 : count * 9 / 10];
}

/* The error of an estimate, relative to the distance, is about 2 x sqrt(relative_coding_error /
 * dim). */
static bool codes_suffice(const graph_build *b, uint32_t bits) {
    return relative_coding_error(b, bits) <= fmin(0.1, 4e-4 * (double)b->coding.dim);
}

static annvil_status run_build(graph_build *b, hnsw_plan *plan) {
    const build_corpus *c = b->corpus;
    const annvil_metric metric = c->centring.metric;
    const comparison for_linking = hnsw_comparison(8, b->coding.metric, c->dtype);
    TRY(make_graph(b, plan->bits == 32 ? COMPARE_FLOATS : for_linking));
    if (plan->bits == 0 && !codes_suffice(b, 8)) {
        task_note(c->task,
                  "neighbours are too close for 8-bit codes to tell apart, so the graph is "
                  "built again with bits=32%s",
                  plan->sketches ? ", and so without sketches" : "");
        plan->bits = 32;
        TRY(make_graph(b, COMPARE_FLOATS));
    } else if (plan->bits == 0) {
        plan->bits =
            b->coding.dim >= MIN_DIMS_FOR_4_BITS && !plan->graph_only && codes_suffice(b, 4) ? 4
                                                                                             : 8;
    } else if (plan->bits != 32 && !codes_suffice(b, plan->bits)) {
        task_warn(c->task,
                  "%s: its neighbours are close for %u-bit codes, which may cost recall; leave "
                  "bits unset to have it chosen from the data",
                  c->source->name, plan->bits);
    }
    if (plan->bits == 32 || plan->graph_only) {
        free((void *)b->index->codes.data);
        b->index->codes = (coded_rows){0};
        return ANNVIL_OK;
    }
    const comparison for_searching = hnsw_comparison(plan->bits, metric, c->dtype);
    if (for_searching == for_linking && metric != ANNVIL_IP)
        return ANNVIL_OK;
    b->coding = c->centring;
    return encode_corpus(b, for_searching, b->index->layers.levels[0].count);
}

/* The inner product is no distance, and links chosen by it all point at the few longest rows. They
 * are chosen instead by the distance between the rows inverted in the unit sphere, x / |x|^2 (Zhou
 * et al. 2019), which is |x - y|^2 / (|x|^2 |y|^2): the usual one, times two weights. */
annvil_status hnsw_build(hnsw_index *index, hnsw_plan *plan, build_corpus *corpus) {
    const uint64_t rows = corpus->source->rows;
    const bool inverts = corpus->centring.metric == ANNVIL_IP;
    *index = (hnsw_index){.row_of_node = alloc_aligned(rows, sizeof(uint32_t)),
                          .next_duplicate = alloc_aligned(rows, sizeof(uint32_t))};
    graph_build b = {.index = index,
                     .plan = plan,
                     .corpus = corpus,
                     .coding = corpus->centring,
                     .node_of_row = alloc_aligned(rows, sizeof *b.node_of_row),
                     .weights = inverts ? alloc_huge(rows, sizeof *b.weights) : NULL};
    b.coding.metric = inverts ? ANNVIL_L2 : b.coding.metric;
    annvil_status status =
        index->row_of_node && index->next_duplicate && b.node_of_row && (b.weights || !inverts)
            ? run_build(&b, plan)
            : fail_memory(corpus->task->err);
    plan->sketches &= index->codes.data != NULL;
    if (!status && plan->sketches)
        status = sketch_links(&index->sketches, index->layers.levels, b.node_of_row, corpus);
    if (index->layers.levels[0].count == rows) {
        free(index->next_duplicate);
        index->next_duplicate = NULL;
    }
    free(b.node_of_row);
    free(b.weights);
    return status;
}

void hnsw_free(hnsw_index *index) {
    free(index->layers.levels[0].links);
    free(index->row_of_node);
    free(index->next_duplicate);
    free((void *)index->codes.data);
    free((void *)index->sketches.data);
}
