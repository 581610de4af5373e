#include "index/lsh/lsh.h"

#include "base/random.h"

#include <math.h>

/* Measured in typical lengths of a centred row. A hash then gives about one bit, as a plane's side
 * does. */
#define CELL_WIDTH 2.5
#define MIN_DIMS_FOR_CODES 64

typedef struct table_build {
    lsh_index *index;
    build_corpus *corpus;
    float max_square;   /* of the sample's centred rows */
    uint32_t *slots;    /* of each row, table by table */
    float *projections; /* a region for each thread */
} table_build;

static annvil_status draw_hashes(table_build *b, uint64_t random) {
    lsh_index *index = b->index;
    const size_t count = (size_t)index->tables * index->hashes, dim = b->corpus->centring.dim;
    double median, max_length;
    TRY(sample_square_quantile(b->corpus, b->corpus->sample_count, 0.5, &median));
    TRY(sample_square_quantile(b->corpus, b->corpus->sample_count, 1, &max_length));
    b->max_square = (float)max_length;
    /* Rows that are all alike give no width, so one cell takes them and every query. */
    const double cells_per_unit = median > 0 ? 1 / (CELL_WIDTH * sqrt(median)) : 0;
    const double scale = index->metric == ANNVIL_L2 ? cells_per_unit : 1;
    float *directions = alloc_zeroed(count, index->directions.stride);
    index->directions.data = (const uint8_t *)directions;
    index->terms = alloc_aligned(count, sizeof *index->terms);
    if (!directions || !index->terms)
        return fail_memory(b->corpus->task->err);
    for (size_t hash = 0; hash < count; hash++) {
        for (size_t i = 0; i < dim; i++)
            directions[hash * working_dim(dim) + i] = (float)(random_normal(&random) * scale);
        index->terms[hash].weight = random_bits(&random);
        index->terms[hash].offset = (float)random_unit(&random);
        index->terms[hash].lift = (float)random_normal(&random);
    }
    return ANNVIL_OK;
}

static void hash_block(void *state, const centred_block *block) {
    const table_build *b = state;
    const lsh_index *index = b->index;
    const size_t dim = working_dim(b->corpus->centring.dim);
    float *projections =
        b->projections + (size_t)block->rows.thread * index->tables * LSH_MAX_HASHES;
    for (uint64_t row = block->rows.first; row < block->rows.end; row++) {
        const float *vector = block->vectors + (row - block->rows.first) * dim;
        const float lifted = index->metric == ANNVIL_IP
                                 ? sqrtf(fmaxf(b->max_square - dot_floats(vector, vector, dim), 0))
                                 : 0;
        const centring *c = &b->corpus->centring;
        if (index->codes.data)
            encode_row(c, COMPARE_CODES8, vector,
                       zero_row_bias(c, block->lengths[row - block->rows.first]),
                       (uint8_t *)index->codes.data + row * index->codes.stride);
        lsh_project(index, b->corpus->kernels, vector, projections);
        for (size_t table = 0, hash = 0; table < index->tables; table++) {
            uint64_t key = 0;
            for (size_t i = 0; i < index->hashes; i++, hash++)
                key +=
                    lsh_cell_of(index, hash, projections[hash] + lifted * index->terms[hash].lift)
                        .key;
            b->slots[table * index->count + row] = (uint32_t)lsh_slot_of(index, key);
        }
    }
}

/* A counting sort. Filling each slot from its end turns the ends into the starts. */
static annvil_status fill_table(void *state, work_chunk s, annvil_error *err) {
    (void)err;
    const table_build *b = state;
    const lsh_index *index = b->index;
    const uint32_t *slots = b->slots + s.first * index->count;
    uint32_t *starts = index->slot_starts + s.first * (index->slot_count + 1);
    uint32_t *members = index->members + s.first * index->count;
    for (uint64_t row = 0; row < index->count; row++)
        starts[slots[row]]++;
    for (uint64_t slot = 0; slot < index->slot_count; slot++)
        starts[slot + 1] += starts[slot];
    for (uint32_t row = (uint32_t)index->count; row-- > 0;)
        members[--starts[slots[row]]] = row;
    return ANNVIL_OK;
}

/* Rows of bytes are as small as their codes, and an inner product has no triangle inequality. */
static bool gains_by_codes(const build_corpus *c) {
    return c->centring.metric != ANNVIL_IP && !dtype_is_byte(c->dtype) &&
           c->centring.dim >= MIN_DIMS_FOR_CODES;
}

annvil_status lsh_build(lsh_index *index, uint32_t tables, uint32_t hashes, uint64_t seed,
                        build_corpus *corpus) {
    const uint64_t rows = corpus->source->rows;
    task *t = corpus->task;
    *index = lsh_shape(&corpus->centring, rows, tables, hashes);
    index->slot_starts = alloc_zeroed(tables * (index->slot_count + 1), sizeof(uint32_t));
    index->members = alloc_aligned(tables * rows, sizeof(uint32_t));
    if (gains_by_codes(corpus)) {
        index->codes = coded_layout(COMPARE_CODES8, corpus->centring.dim);
        index->codes.data = alloc_huge(rows, index->codes.stride);
    }
    table_build b = {.index = index,
                     .corpus = corpus,
                     .slots = alloc_aligned(tables * rows, sizeof *b.slots),
                     .projections = alloc_aligned((size_t)t->threads * tables * LSH_MAX_HASHES,
                                                  sizeof *b.projections)};
    annvil_status status = index->slot_starts && index->members && b.slots && b.projections &&
                                   (index->codes.data || !index->codes.stride)
                               ? draw_hashes(&b, mix_bits(seed))
                               : fail_memory(t->err);
    if (!status)
        status = corpus_pass(corpus, "hashing", hash_block, &b);
    if (!status)
        status = parallel_for(
            &(parallel_loop){"sorting", tables, 1, .work = fill_table, .state = &b}, t);
    free(b.slots);
    free(b.projections);
    return status;
}

void lsh_free(lsh_index *index) {
    free((void *)index->directions.data);
    free((void *)index->codes.data);
    free(index->terms);
    free(index->slot_starts);
    free(index->members);
}
