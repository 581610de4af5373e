/* Encodes rows as they stream by, then distributes the codes into their lists. */
#include "index/ivfpq/ivfpq.h"

#include "index/ivfpq/nearest.h"

#include <math.h>

#define NO_LIST UINT32_MAX

typedef struct encoding {
    const ivfpq_updater *updater;
    build_corpus *corpus;
    const uint32_t *rows;
    centroid_finder finder;
    uint32_t *lists;    /* of the corpus's rows */
    uint8_t *codewords; /* for each thread, the codeword of each subspace */
    size_t codewords_stride;
} encoding;

/* |r|^2 + 2 c.r for the residual that the codewords stand for, which overwrites the true one. */
static float residual_bias(const codebook *book, const uint8_t *codewords, const float *centroid,
                           size_t dim, float *residual) {
    for (size_t subspace = 0; subspace < book->subspaces; subspace++)
        for (size_t i = book->starts[subspace]; i < book->starts[subspace + 1]; i++)
            residual[i] = book->values[i * book->codewords + codewords[subspace]];
    return dot_floats(residual, residual, dim) + 2 * dot_floats(residual, centroid, dim);
}

static void encode_block(void *state, const centred_block *block) {
    const encoding *e = state;
    const ivfpq_updater *u = e->updater;
    const centring *c = &e->corpus->centring;
    const codebook *book = &u->index->book;
    const size_t dim = working_dim(c->dim), code_bytes = code_bytes_of(book);
    const work_chunk given = block->rows;
    uint8_t *codewords = e->codewords + given.thread * e->codewords_stride;
    find_nearest_centroids(&e->finder, given.thread, block->vectors, given.end - given.first,
                           e->lists + given.first);
    for (uint64_t at = given.first; at < given.end; at++) {
        const uint64_t row = e->rows ? e->rows[at] : at;
        const float *centroid = u->centroids + e->lists[at] * dim;
        float *residual = block->vectors + (at - given.first) * dim;
        for (size_t i = 0; i < dim; i++)
            residual[i] -= centroid[i];
        e->corpus->kernels->index->pq_encode(book, residual, codewords);
        uint8_t *codes = u->codes + row * code_bytes;
        for (size_t i = 0; i < code_bytes; i++)
            codes[i] =
                (uint8_t)(book->codewords == 16 ? codewords[2 * i] | codewords[2 * i + 1] << 4
                                                : codewords[i]);
        u->list_of_row[row] = e->lists[at];
        u->biases[row] = c->metric == ANNVIL_IP
                             ? 0
                             : residual_bias(book, codewords, centroid, dim, residual) +
                                   zero_row_bias(c, block->lengths[at - given.first]);
    }
}

static size_t slot_count(const ivfpq_index *index) {
    return (size_t)index->first_blocks[index->list_count] * BLOCK_ROWS;
}

/* Leaves the first slot of each list in `next_slots`. */
static annvil_status lay_out_lists(const ivfpq_updater *u, uint32_t *next_slots,
                                   annvil_error *err) {
    ivfpq_index *index = u->index;
    for (uint64_t row = 0; row < u->capacity; row++)
        if (u->list_of_row[row] != NO_LIST)
            next_slots[u->list_of_row[row]]++;
    for (size_t list = 0; list < index->list_count; list++) {
        index->first_blocks[list + 1] =
            index->first_blocks[list] + (uint32_t)divide_up(next_slots[list], BLOCK_ROWS);
        next_slots[list] = index->first_blocks[list] * BLOCK_ROWS;
    }
    free(index->codes);
    free(index->biases);
    free(index->row_of_slot);
    const size_t slots = slot_count(index);
    index->codes = alloc_zeroed(slots, code_bytes_of(&index->book));
    index->biases = alloc_aligned(slots, sizeof *index->biases);
    index->row_of_slot = alloc_zeroed(slots, sizeof *index->row_of_slot);
    if (!index->codes || !index->biases || !index->row_of_slot)
        return fail_memory(err);
    for (size_t slot = 0; slot < slots; slot++)
        index->biases[slot] = INFINITY;
    return ANNVIL_OK;
}

static annvil_status fill_lists(const ivfpq_updater *u, annvil_error *err) {
    ivfpq_index *index = u->index;
    const size_t code_bytes = code_bytes_of(&index->book);
    uint32_t *next_slots = alloc_zeroed(index->list_count, sizeof *next_slots);
    const annvil_status status = next_slots ? lay_out_lists(u, next_slots, err) : fail_memory(err);
    for (uint32_t row = 0; !status && row < u->capacity; row++) {
        if (u->list_of_row[row] == NO_LIST)
            continue;
        const size_t slot = next_slots[u->list_of_row[row]]++;
        uint8_t *codes = index->codes + code_byte_at(&index->book, slot, 0);
        index->biases[slot] = u->biases[row];
        index->row_of_slot[slot] = row;
        for (size_t i = 0; i < code_bytes; i++)
            codes[i * BLOCK_ROWS] = u->codes[row * code_bytes + i];
    }
    free(next_slots);
    return status;
}

annvil_status ivfpq_insert(const ivfpq_updater *u, build_corpus *added, const uint32_t *rows) {
    task *t = added->task;
    encoding e = {u, added, rows, .lists = alloc_zeroed(added->source->rows, sizeof *e.lists),
                  .codewords_stride =
                      round_up(u->index->book.subspaces + 1, CACHE_LINE) + CACHE_LINE};
    e.codewords = alloc_zeroed(t->threads, e.codewords_stride);
    annvil_status status = e.lists && e.codewords
                               ? centroid_finder_init(&e.finder, u->centroids, u->index->list_count,
                                                      working_dim(added->centring.dim), t)
                               : fail_memory(t->err);
    if (!status)
        status = corpus_pass(added, "encoding", encode_block, &e);
    centroid_finder_free(&e.finder);
    free(e.lists);
    free(e.codewords);
    return status ? status : fill_lists(u, t->err);
}

annvil_status ivfpq_remove(const ivfpq_updater *u, const uint32_t *rows, size_t count,
                           annvil_error *err) {
    for (size_t i = 0; i < count; i++)
        u->list_of_row[rows[i]] = NO_LIST;
    return fill_lists(u, err);
}

annvil_status ivfpq_updater_start(ivfpq_updater *u, ivfpq_index *index, const ivfpq_plan *plan,
                                  build_corpus *corpus, uint64_t capacity) {
    *index = (ivfpq_index){0};
    *u = (ivfpq_updater){.index = index, .capacity = capacity};
    TRY(ivfpq_train(index, plan, corpus, &u->centroids));
    free(corpus->sample);
    corpus->sample = NULL;
    index->first_blocks = alloc_zeroed(index->list_count + 1, sizeof *index->first_blocks);
    u->list_of_row = alloc_aligned(capacity, sizeof *u->list_of_row);
    u->codes = alloc_aligned(capacity, code_bytes_of(&index->book));
    u->biases = alloc_aligned(capacity, sizeof *u->biases);
    if (!index->first_blocks || !u->list_of_row || !u->codes || !u->biases)
        return fail_memory(corpus->task->err);
    memset(u->list_of_row, 0xff, capacity * sizeof *u->list_of_row);
    return ivfpq_insert(u, corpus, NULL);
}

uint64_t ivfpq_updater_bytes(const ivfpq_updater *u, size_t dim) {
    const ivfpq_index *index = u->index;
    const size_t of_a_row = code_bytes_of(&index->book) + sizeof(float) + sizeof(uint32_t);
    const size_t of_a_list = index->centroids.stride + working_dim(dim) * sizeof(float);
    return (u->capacity + slot_count(index)) * of_a_row + index->list_count * of_a_list +
           dim * index->book.codewords * sizeof(float);
}

void ivfpq_updater_free(ivfpq_updater *u) {
    free(u->centroids);
    free(u->list_of_row);
    free(u->codes);
    free(u->biases);
}

annvil_status ivfpq_build(ivfpq_index *index, const ivfpq_plan *plan, build_corpus *corpus) {
    ivfpq_updater u;
    const annvil_status status = ivfpq_updater_start(&u, index, plan, corpus, corpus->source->rows);
    ivfpq_updater_free(&u);
    return status;
}

void ivfpq_free(ivfpq_index *index) {
    free((void *)index->centroids.data);
    free((void *)index->book.starts);
    free((void *)index->book.values);
    free(index->first_blocks);
    free(index->codes);
    free(index->biases);
    free(index->row_of_slot);
}
