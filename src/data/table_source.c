/* A table as vectors: a column of lists, or one column for each dimension. */
#include "data/table_vectors.h"

#include <stdio.h>

/* Small enough that Arrow's decoding buffers stay in the cache. */
#define BATCH_ELEMENTS 65536
/* With a column for each dimension, each column of a batch has a cost of its own. */
#define WIDE_BATCH_ELEMENTS (1 << 20)

typedef struct table_source {
    annvil_vectors base;
    table table;
    vector_columns chosen;
    column_cursor vectors;
    int id_column;
    element_kind kind;
    size_t width; /* 0 if the columns differ in type */
} table_source;

typedef struct row_name {
    char text[64];
} row_name;

static row_name name_row(const table_source *source, uint64_t row) {
    row_name name;
    const int size = snprintf(name.text, sizeof name.text, "row %" PRIu64, row);
    if (source->vectors.line)
        snprintf(name.text + size, sizeof name.text - (size_t)size, " (line %" PRIu64 ")",
                 source->vectors.line);
    return name;
}

static annvil_status find_list(table_source *source, uint64_t row, const uint8_t **elements,
                               uint64_t *length, annvil_error *err) {
    const struct ArrowArray *lists;
    int64_t i;
    TRY(column_seek(&source->vectors, row, &lists, &i, err));
    const char *format = table_column(&source->table, source->vectors.column)->format;
    const size_t at = (size_t)(lists->offset + i);
    uint64_t start;
    if (format[1] == 'w') {
        *length = strtoull(format + 3, NULL, 10);
        start = at * *length;
    } else {
        const size_t width = format[1] == 'L' ? 8 : 4;
        const uint8_t *offsets = lists->buffers[1];
        start = load_uint(offsets + at * width, width);
        *length = load_uint(offsets + (at + 1) * width, width) - start;
    }
    if (arrow_is_null(lists, i) || *length == 0)
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: %s has a null or empty vector; fill it in, or drop the row",
                    source->base.name, name_row(source, row).text);
    const struct ArrowArray *values = lists->children[0];
    for (uint64_t j = 0; values->null_count && j < *length; j++)
        if (arrow_is_null(values, (int64_t)(start + j)))
            return fail(err, ANNVIL_E_FORMAT,
                        "%s: row %" PRIu64 " has a null in dimension %" PRIu64
                        "; fill it in, or drop the row",
                        source->base.name, row, j);
    *elements =
        (const uint8_t *)values->buffers[1] + ((uint64_t)values->offset + start) * source->width;
    return ANNVIL_OK;
}

static annvil_status read_lists(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                                annvil_error *err) {
    table_source *source = (table_source *)base;
    const size_t size = source_row_bytes(base);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *elements;
        uint64_t length;
        TRY(find_list(source, first + i, &elements, &length, err));
        if (length != base->dim)
            return fail(err, ANNVIL_E_FORMAT,
                        "%s: %s has %" PRIu64
                        " dimensions, and row 0 has %u; every vector must have the same length",
                        base->name, name_row(source, first + i).text, length, base->dim);
        TRY(elements_to_row(base, source->kind, source->width, elements, first + i,
                            (uint8_t *)rows + i * size, err));
    }
    return ANNVIL_OK;
}

/* Columns of one type keep it; a mixture becomes float64. */
static annvil_status read_element(const table_source *source, size_t nth, int64_t i, uint64_t row,
                                  uint8_t *out, annvil_error *err) {
    const struct ArrowSchema *column = table_column(&source->table, source->chosen.columns[nth]);
    const struct ArrowArray *array = source->vectors.batch.children[nth];
    if (arrow_is_null(array, i))
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: %s has a null in column '%s'; fill it in, or drop the row",
                    source->base.name, name_row(source, row).text, column->name);
    element_kind kind = source->kind;
    size_t width = source->width;
    if (width == 0)
        arrow_number_type(column->format, &kind, &width);
    const uint8_t *element =
        (const uint8_t *)array->buffers[1] + (size_t)(array->offset + i) * width;
    const annvil_vectors one = {
        .name = source->base.name, .dim = 1, .dtype = dtype_of_elements(kind, width)};
    if (one.dtype == source->base.dtype)
        return elements_to_row(&one, kind, width, element, row, out, err);
    double stored;
    TRY(elements_to_row(&one, kind, width, element, row, &stored, err));
    const double value = scalar_at(&stored, one.dtype, 0);
    memcpy(out, &value, sizeof value);
    return ANNVIL_OK;
}

static annvil_status read_columns(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                                  annvil_error *err) {
    table_source *source = (table_source *)base;
    uint8_t *out = rows;
    for (uint64_t row = first; row < first + count; row++) {
        const struct ArrowArray *array;
        int64_t i;
        TRY(column_seek(&source->vectors, row, &array, &i, err));
        for (size_t j = 0; j < base->dim; j++)
            TRY(read_element(source, j, i, row,
                             out + source->chosen.dimensions[j] * dtype_size(base->dtype), err));
        out += source_row_bytes(base);
    }
    return ANNVIL_OK;
}

static annvil_status read_rows(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                               annvil_error *err) {
    const bool lists = ((table_source *)base)->chosen.lists;
    return (lists ? read_lists : read_columns)(base, first, count, rows, err);
}

static annvil_status each_id_in(annvil_vectors *base, uint64_t first, uint64_t end,
                                const id_visitor *visitor, annvil_error *err) {
    const table_source *source = (const table_source *)base;
    return table_each_id(&source->table, source->id_column, first, end, visitor, err);
}

static void close_source(annvil_vectors *base) {
    table_source *source = (table_source *)base;
    column_close(&source->vectors);
    table_close(&source->table);
    free(source->chosen.columns);
    free(source->chosen.dimensions);
}

static annvil_status start_lists(table_source *source, annvil_error *err) {
    const table *tab = &source->table;
    source->vectors =
        (column_cursor){.table = tab, .column = source->chosen.columns[0], .batch_rows = 1};
    arrow_number_type(table_column(tab, source->vectors.column)->children[0]->format, &source->kind,
                      &source->width);
    source->base.dtype = dtype_of_elements(source->kind, source->width);
    const uint8_t *elements;
    uint64_t dim;
    TRY(find_list(source, 0, &elements, &dim, err));
    column_close(&source->vectors);
    source->vectors.batch_rows = (int64_t)divide_up(BATCH_ELEMENTS, dim);
    return source_set_shape(&source->base, tab->rows, dim, err);
}

static annvil_status start_columns(table_source *source, annvil_error *err) {
    const table *tab = &source->table;
    const vector_columns *chosen = &source->chosen;
    source->vectors =
        (column_cursor){.table = tab,
                        .columns = chosen->columns,
                        .column_count = chosen->count,
                        .batch_rows = (int64_t)divide_up(WIDE_BATCH_ELEMENTS, chosen->count)};
    const char *format = table_column(tab, chosen->columns[0])->format;
    arrow_number_type(format, &source->kind, &source->width);
    for (size_t i = 1; i < chosen->count; i++)
        if (strcmp(table_column(tab, chosen->columns[i])->format, format) != 0)
            source->width = 0;
    source->base.dtype =
        source->width ? dtype_of_elements(source->kind, source->width) : ANNVIL_F64;
    return source_set_shape(&source->base, tab->rows, chosen->count, err);
}

annvil_status table_source_open(const source_request *request, annvil_vectors **opened) {
    static const source_ops ops = {
        .read = read_rows, .each_id_in = each_id_in, .close = close_source};
    annvil_error *err = request->task->err;
    TRY(source_new(sizeof(table_source), &ops, request->file->path, opened, err));
    table_source *source = (table_source *)*opened;
    annvil_vectors *base = &source->base;
    table *tab = &source->table;
    TRY(table_open(request, tab));
    if (tab->rows == 0)
        return source_set_shape(base, 0, 0, err);
    TRY(table_choose_ids(tab, request->options, &source->id_column, &base->id_kind,
                         &base->id_remark, err));
    TRY(table_choose_vectors(tab, request, source_has_ids(base) ? source->id_column : NO_COLUMN,
                             &source->chosen));
    return source->chosen.lists ? start_lists(source, err) : start_columns(source, err);
}
