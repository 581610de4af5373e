/* A source that is a range of consecutive rows of another. */
#include "formats/source.h"

typedef struct range_source {
    annvil_vectors base;
    annvil_vectors *parent;
    uint64_t first;
} range_source;

static uint64_t row_in_file(const annvil_vectors *base, uint64_t row) {
    return ((const range_source *)base)->first + row;
}

static annvil_status read_rows(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                               annvil_error *err) {
    return source_read(((range_source *)base)->parent, row_in_file(base, first), count, rows, err);
}

static const void *view(const annvil_vectors *base, uint64_t first) {
    return source_view(((const range_source *)base)->parent, row_in_file(base, first));
}

static annvil_status each_id_in(annvil_vectors *base, uint64_t first, uint64_t end,
                                const id_visitor *visitor, annvil_error *err) {
    return source_each_id_in(((range_source *)base)->parent, first, end, visitor, err);
}

static void close_segment(annvil_vectors *base) {
    annvil_vectors_close(((range_source *)base)->parent);
}

static annvil_status open_segment(annvil_vectors *base, uint64_t row, annvil_vectors **segment,
                                  uint64_t *end, annvil_error *err) {
    static const source_ops ops = {.read = read_rows, .close = close_segment};
    const range_source *s = (const range_source *)base;
    TRY(source_copy(base, sizeof *s, &ops, segment, err));
    range_source *copy = (range_source *)*segment;
    TRY(s->parent->ops->open_segment(s->parent, s->first + row, &copy->parent, end, err));
    *end = min_u64(*end - s->first, base->rows);
    return ANNVIL_OK;
}

annvil_status source_range(annvil_vectors *source, uint64_t first, uint64_t count,
                           annvil_vectors **range, annvil_error *err) {
    static const source_ops ops = {.read = read_rows,
                                   .each_id_in = each_id_in,
                                   .row_in_file = row_in_file,
                                   .view = view,
                                   .open_segment = open_segment};
    TRY(source_new(sizeof(range_source), &ops, source->name, range, err));
    range_source *s = (range_source *)*range;
    s->parent = source;
    s->first = first;
    s->base.dtype = source->dtype;
    s->base.random_access = source->random_access;
    s->base.has_segments = source->has_segments;
    s->base.column_major = source->column_major;
    s->base.is_borrowed = true;
    return source_set_shape(*range, count, source->dim, err);
}

annvil_status source_borrow(annvil_vectors *source, const char *name, annvil_vectors **borrowed,
                            annvil_error *err) {
    TRY(source_range(source, 0, source->rows, borrowed, err));
    annvil_vectors *all = *borrowed;
    free(all->name);
    all->name = strdup(name);
    all->id_kind = source->id_kind;
    all->id_remark = source->id_remark;
    all->ids_are_inferred = source->ids_are_inferred;
    all->metric = source->metric;
    return all->name ? ANNVIL_OK : fail_memory(err);
}
