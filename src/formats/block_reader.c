#include "formats/block_reader.h"

void block_reader_init(block_reader *r, annvil_vectors *source, size_t block_rows) {
    *r = (block_reader){.source = source,
                        .block_rows = block_rows,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .released = PTHREAD_COND_INITIALIZER,
                        .end = source->rows};
}

static void close_segment(const block_reader *r, open_segment *s) {
    if (s->source != r->source)
        annvil_vectors_close(s->source);
    s->source = NULL;
}

void block_reader_free(block_reader *r) {
    for (size_t i = 0; i < MAX_OPEN_SEGMENTS; i++)
        close_segment(r, &r->segments[i]);
}

void block_reader_stop_at(block_reader *r, uint64_t row) {
    pthread_mutex_lock(&r->lock);
    r->end = min_u64(r->end, row);
    pthread_cond_broadcast(&r->released);
    pthread_mutex_unlock(&r->lock);
}

static bool has_rows_left(const block_reader *r, const open_segment *s) {
    return s->next < min_u64(s->end, r->end);
}

/* Waits for a segment with rows to read, or else for room for a new one. NULL at the end. */
static open_segment *await_segment(block_reader *r) {
    for (;; pthread_cond_wait(&r->released, &r->lock)) {
        open_segment *spare = NULL;
        bool is_unfinished = r->unclaimed < r->end;
        for (open_segment *s = r->segments; s < r->segments + MAX_OPEN_SEGMENTS; s++) {
            if (!s->is_busy && has_rows_left(r, s))
                return s;
            is_unfinished |= has_rows_left(r, s);
            spare = spare || s->is_busy ? spare : s;
        }
        if (!is_unfinished)
            return NULL;
        if (spare && r->unclaimed < r->end)
            return spare;
    }
}

static annvil_status open_next_segment(block_reader *r, open_segment *s, annvil_error *err) {
    close_segment(r, s);
    *s = (open_segment){r->source, r->unclaimed, .end = r->source->rows};
    if (r->source->has_segments)
        TRY(r->source->ops->open_segment(r->source, s->next, &s->source, &s->end, err));
    r->unclaimed = s->end;
    return ANNVIL_OK;
}

/* Sets `*from` unless the block is empty. A failure stops the reading at its block. */
static annvil_status claim_block(block_reader *r, open_segment **from, row_block *block,
                                 annvil_error *err) {
    open_segment *s = await_segment(r);
    if (!s)
        return ANNVIL_OK;
    const annvil_status status = has_rows_left(r, s) ? ANNVIL_OK : open_next_segment(r, s, err);
    block->first = s->next;
    if (status) {
        r->end = s->next;
        return status;
    }
    block->count = min_u64(r->block_rows, s->end - s->next);
    s->next += block->count;
    s->is_busy = !r->source->random_access;
    *from = s;
    return ANNVIL_OK;
}

annvil_status block_reader_next(block_reader *r, uint8_t *buffer, row_block *block,
                                annvil_error *err) {
    open_segment *from = NULL;
    *block = (row_block){.stored = buffer};
    pthread_mutex_lock(&r->lock);
    annvil_status status = claim_block(r, &from, block, err);
    pthread_mutex_unlock(&r->lock);
    if (!from)
        return status;
    if (r->source->random_access) {
        const uint8_t *view = source_view(r->source, block->first);
        block->stored = view ? view : buffer;
        return view ? ANNVIL_OK : source_read(r->source, block->first, block->count, buffer, err);
    }
    status = source_read(from->source, block->first, block->count, buffer, err);
    pthread_mutex_lock(&r->lock);
    from->is_busy = false;
    r->end = status ? min_u64(r->end, block->first) : r->end;
    pthread_cond_broadcast(&r->released);
    pthread_mutex_unlock(&r->lock);
    return status;
}
