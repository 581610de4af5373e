/* A table's column of lists as vectors. */
#include "data/table.h"

/* Small enough that Arrow's decoding buffers stay in the cache. */
#define BATCH_ELEMENTS 65536

typedef struct table_source {
    annvil_vectors base;
    table table;
    column_cursor vectors;
    int id_column;
    element_kind kind;
    size_t width;
} table_source;

static bool is_number_list(const struct ArrowSchema *column) {
    element_kind kind;
    size_t width;
    const char *format = column->format;
    return (strcmp(format, "+l") == 0 || strcmp(format, "+L") == 0 ||
            strncmp(format, "+w:", 3) == 0) &&
           !column->children[0]->dictionary &&
           arrow_number_type(column->children[0]->format, &kind, &width);
}

/* Lists of wide integers beside them are tokens or neighbours, unless the user says otherwise. */
static bool is_float_or_byte_list(const struct ArrowSchema *column) {
    return is_number_list(column) && strchr("efgcC", column->children[0]->format[0]);
}

static annvil_status choose_column(const table *tab, const source_request *request, int *column) {
    annvil_error *err = request->task->err, names;
    const annvil_vectors_options *options = request->options;
    const char *wanted = request->member ? request->member : options->column;
    if (!wanted && table_find(tab, options->preferred_column) != NO_COLUMN)
        wanted = options->preferred_column;
    if (wanted)
        return table_require(tab, wanted, is_number_list, "lists of numbers", column, err);
    int count = table_select(tab, is_float_or_byte_list, column, &names);
    if (count == 0)
        count = table_select(tab, is_number_list, column, &names);
    if (count > 1)
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: several columns hold vectors (%s); choose one with --column "
                    "(--query-column for the queries)",
                    tab->path, names.message);
    if (count == 0) {
        table_select(tab, NULL, column, &names);
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: has no column of vectors among %s; store each vector as a list of numbers",
                    tab->path, names.message);
    }
    return ANNVIL_OK;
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
                    "%s: row %" PRIu64 " has a null or empty vector; fill it in, or drop the row",
                    source->base.name, row);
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

static annvil_status read_rows(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                               annvil_error *err) {
    table_source *source = (table_source *)base;
    const size_t size = source_row_bytes(base);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *elements;
        uint64_t length;
        TRY(find_list(source, first + i, &elements, &length, err));
        if (length != base->dim)
            return fail(err, ANNVIL_E_FORMAT,
                        "%s: row %" PRIu64 " has %" PRIu64
                        " dimensions, and row 0 has %u; every vector must have the same length",
                        base->name, first + i, length, base->dim);
        TRY(elements_to_row(base, source->kind, source->width, elements, first + i,
                            (uint8_t *)rows + i * size, err));
    }
    return ANNVIL_OK;
}

static annvil_status each_id(annvil_vectors *base, const id_visitor *visitor, annvil_error *err) {
    const table_source *source = (const table_source *)base;
    return table_each_id(&source->table, source->id_column, visitor, err);
}

static void close_source(annvil_vectors *base) {
    table_source *source = (table_source *)base;
    column_close(&source->vectors);
    table_close(&source->table);
}

annvil_status table_source_open(const source_request *request, annvil_vectors **opened) {
    static const source_ops ops = {read_rows, each_id, close_source};
    annvil_error *err = request->task->err;
    TRY(source_new(sizeof(table_source), &ops, request->file->path, opened, err));
    table_source *source = (table_source *)*opened;
    annvil_vectors *base = &source->base;
    table *tab = &source->table;
    TRY(table_open(request, tab));
    source->vectors = (column_cursor){.table = tab, .batch_rows = 1};
    TRY(choose_column(tab, request, &source->vectors.column));
    TRY(table_choose_ids(tab, request->options, &source->id_column, &base->id_kind,
                         &base->id_remark, err));
    arrow_number_type(table_column(tab, source->vectors.column)->children[0]->format, &source->kind,
                      &source->width);
    base->dtype = dtype_of_elements(source->kind, source->width);

    const uint8_t *elements;
    uint64_t dim = 0;
    if (tab->rows > 0)
        TRY(find_list(source, 0, &elements, &dim, err));
    TRY(source_set_shape(base, tab->rows, dim, err));
    column_close(&source->vectors);
    source->vectors.batch_rows = (int64_t)divide_up(BATCH_ELEMENTS, base->dim);
    return ANNVIL_OK;
}
