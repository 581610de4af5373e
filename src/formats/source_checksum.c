#include "formats/source_checksum.h"

#include "base/parallel_for.h"

#include <stdatomic.h>

#define CHUNK_BYTES (256 << 10)

uint64_t rows_checksum(const kernels *k, const annvil_vectors *source, uint64_t first, size_t count,
                       const void *rows) {
    const size_t size = source_row_bytes(source);
    const uint64_t start =
        source->ops->row_in_file ? source->ops->row_in_file(source, first) : first;
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += k->checksum(start + i, (const uint8_t *)rows + i * size, size);
    return sum;
}

uint64_t id_checksum(uint64_t row, const char *id, size_t length) {
    return kernels_scalar.checksum(row, (const uint8_t *)id, length);
}

typedef struct checksum_state {
    const kernels *kernels;
    annvil_vectors *source;
    uint64_t first;
    uint8_t *buffers; /* one for each thread */
    size_t buffer_bytes;
    _Atomic uint64_t sum;
} checksum_state;

static annvil_status read_chunk(void *state, work_chunk s, annvil_error *err) {
    const checksum_state *all = state;
    return source_read(all->source, all->first + s.first, s.end - s.first,
                       all->buffers + s.thread * all->buffer_bytes, err);
}

static annvil_status sum_chunk(void *state, work_chunk s, annvil_error *err) {
    checksum_state *all = state;
    if (all->source->random_access)
        TRY(read_chunk(all, s, err));
    all->sum += rows_checksum(all->kernels, all->source, all->first + s.first, s.end - s.first,
                              all->buffers + s.thread * all->buffer_bytes);
    return ANNVIL_OK;
}

annvil_status source_checksum(annvil_vectors *source, uint64_t first, uint64_t end, task *t,
                              uint64_t *checksum) {
    const size_t rows = divide_up(CHUNK_BYTES, source_row_bytes(source)),
                 bytes = round_up(rows * source_row_bytes(source), CACHE_LINE);
    const kernels *k;
    TRY(kernels_choose(&k, t->err));
    checksum_state all = {k, source, first, alloc_aligned(t->threads, bytes), bytes, 0};
    const parallel_loop work = {"checking rows",
                                end - first,
                                rows,
                                .in_order = source->random_access ? NULL : read_chunk,
                                .work = sum_chunk,
                                .state = &all};
    const annvil_status status = all.buffers ? parallel_for(&work, t) : fail_memory(t->err);
    free(all.buffers);
    *checksum = all.sum;
    return status;
}
