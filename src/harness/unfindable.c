#include "harness/unfindable.h"

#define QUICK_DEPTH 10

/* A row that has more copies than the list has places may be crowded out by them. */
static annvil_status is_crowded_out(const setup *s, const void *vector, uint64_t last_position,
                                    task *t, bool *crowded) {
    const uint64_t last =
        last_position < UNKNOWN_ROW ? s->map.row_of_position[last_position] : NO_NEIGHBOUR;
    void *other = NULL;
    const annvil_status status =
        last == NO_NEIGHBOUR ? ANNVIL_OK : source_gather(s->data.corpus, &last, 1, t, &other);
    *crowded = !status && other && memcmp(vector, other, source_row_bytes(s->data.corpus)) == 0;
    free(other);
    return status;
}

static annvil_status keep_unlisted(const setup *s, const query_run *run, task *t, uint64_t *rows,
                                   size_t *count) {
    const uint32_t depth = run->found->k;
    *count = 0;
    for (size_t i = 0; i < run->found->queries; i++) {
        const uint64_t *positions = run->found->ids + i * depth;
        bool is_found = false;
        for (uint32_t place = 0; place < depth && !is_found; place++)
            is_found = positions[place] < UNKNOWN_ROW &&
                       s->map.row_of_position[positions[place]] == rows[i];
        if (!is_found)
            TRY(is_crowded_out(
                s, (const uint8_t *)run->queries->data + i * source_row_bytes(s->data.corpus),
                positions[depth - 1], t, &is_found));
        if (!is_found)
            rows[(*count)++] = rows[i];
    }
    return ANNVIL_OK;
}

static annvil_status keep_unreturned(const setup *s, const setting *at, uint32_t depth, task *t,
                                     uint64_t *rows, size_t *count) {
    if (*count == 0)
        return ANNVIL_OK;
    annvil_vectors *corpus = s->data.corpus, *source = NULL;
    query_rows own = {0};
    query_run run = {s->index,
                     &own,
                     at,
                     .threads = t->threads,
                     .batch = true,
                     .is_probe = true,
                     .stage = "searching for stored rows",
                     .runs_in_all = 1};
    annvil_status status = source_gather(corpus, rows, *count, t, &own.data);
    if (!status)
        status = source_over_memory(corpus->name, own.data, *count, corpus->dim, corpus->dtype,
                                    &source, t->err);
    own.source = source;
    if (!status)
        status = neighbours_new(*count, depth_within(s, depth), &run.found, t->err);
    if (!status)
        status = search_batch(&run, t);
    if (!status)
        status = keep_unlisted(s, &run, t, rows, count);
    annvil_neighbours_close(run.found);
    annvil_vectors_close(source);
    free(own.data);
    return status;
}

annvil_status keep_unfindable(const setup *s, const setting *usual, task *t, uint64_t *rows,
                              size_t *count) {
    setting at = {usual->values, .rerank = s->index->defaults.rerank ? 1 : 0};
    TRY(keep_unreturned(s, &at, QUICK_DEPTH, t, rows, count));
    raise_to_probe(s->index, &at, QUICK_DEPTH);
    return keep_unreturned(s, &at, PROBE_DEPTH, t, rows, count);
}

annvil_status count_unfindable(const setup *s, const setting *usual, uint64_t max_rows, task *t,
                               unfindable_rows *count) {
    const dataset *d = &s->data;
    *count = (unfindable_rows){0};
    if (s->index->metric == ANNVIL_IP)
        return ANNVIL_OK;
    uint64_t *held = bitset_new(d->corpus->rows), *rows = alloc_aligned(max_rows, sizeof *rows);
    uint64_t held_count = 0;
    for (uint64_t position = 0; held && position < s->map.positions; position++) {
        const uint64_t row = s->map.row_of_position[position];
        if (row != NO_NEIGHBOUR && !bitset_has(d->excluded, row) && !bitset_has(held, row)) {
            bitset_add(held, row);
            held_count++;
        }
    }
    const uint64_t wanted = min_u64(max_rows, held_count);
    for (uint64_t row = 0, seen = 0; rows && count->checked < wanted; row++)
        if (bitset_has(held, row) && seen++ == count->checked * held_count / wanted)
            rows[count->checked++] = row;
    size_t left = count->checked;
    const annvil_status status =
        held && rows ? keep_unfindable(s, usual, t, rows, &left) : fail_memory(t->err);
    count->unfindable = left;
    free(held);
    free(rows);
    return status;
}
