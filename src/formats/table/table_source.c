/* A table as vectors: a column of whole ones, or one column for each dimension. */
#include "formats/table/table_vectors.h"

#include "formats/table/vector_column.h"
#include "formats/text/json_schema.h"

#define COUNTER_ROWS 8
/* With a column for each dimension, each column of a batch has a cost of its own. */
#define WIDE_BATCH_ELEMENTS (1 << 20)

typedef struct table_source {
    annvil_vectors base;
    table table;
    vector_columns chosen;
    vector_column cells;
    column_cursor dimensions;
    int id_column;
    element_kind kind;
    size_t width; /* 0 if the columns differ in type */
} table_source;

static annvil_status read_cells(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                                annvil_error *err) {
    table_source *source = (table_source *)base;
    const size_t size = source_row_bytes(base);
    for (size_t i = 0; i < count; i++) {
        const uint8_t *elements;
        uint64_t length;
        TRY(vector_column_read(&source->cells, first + i, &elements, &length, err));
        if (length != base->dim)
            return fail(err, ANNVIL_E_FORMAT,
                        "%s: %s has %" PRIu64
                        " dimensions, and row 0 has %u; every vector must have the same length",
                        base->name, cursor_row_name(&source->cells.cells, first + i).text, length,
                        base->dim);
        TRY(elements_to_row(base, source->kind, source->width, elements, first + i,
                            (uint8_t *)rows + i * size, err));
    }
    return ANNVIL_OK;
}

/* Columns of one type keep it; a mixture becomes float64. */
static annvil_status read_element(const table_source *source, size_t nth, int64_t i, uint64_t row,
                                  uint8_t *out, annvil_error *err) {
    const struct ArrowSchema *column = table_column(&source->table, source->chosen.columns[nth]);
    const struct ArrowArray *array = cursor_array(&source->dimensions, nth);
    if (arrow_is_null(array, i))
        return fail(
            err, ANNVIL_E_FORMAT, "%s: %s has a null in column '%s'; fill it in, or drop the row",
            source->base.name, cursor_row_name(&source->dimensions, row).text, column->name);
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
        TRY(column_seek(&source->dimensions, row, &array, &i, err));
        for (size_t j = 0; j < base->dim; j++)
            TRY(read_element(source, j, i, row,
                             out + source->chosen.dimensions[j] * dtype_size(base->dtype), err));
        out += source_row_bytes(base);
    }
    return ANNVIL_OK;
}

static annvil_status read_rows(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                               annvil_error *err) {
    const bool in_cells = ((table_source *)base)->chosen.in_cells;
    return (in_cells ? read_cells : read_columns)(base, first, count, rows, err);
}

static annvil_status each_id_in(annvil_vectors *base, uint64_t first, uint64_t end,
                                const id_visitor *visitor, annvil_error *err) {
    const table_source *source = (const table_source *)base;
    return table_each_id(&source->table, source->id_column, first, end, visitor, err);
}

static void close_cursors(annvil_vectors *base) {
    table_source *source = (table_source *)base;
    vector_column_close(&source->cells);
    column_close(&source->dimensions);
}

static annvil_status open_segment(annvil_vectors *base, uint64_t row, annvil_vectors **segment,
                                  uint64_t *end, annvil_error *err) {
    static const source_ops ops = {.read = read_rows, .close = close_cursors};
    const table_source *source = (const table_source *)base;
    const vector_column *cells = &source->cells;
    TRY(source_copy(base, sizeof *source, &ops, segment, err));
    table_source *copy = (table_source *)*segment;
    copy->cells =
        (vector_column){cells->sample, cursor_like(&cells->cells), cursor_like(&cells->indices),
                        .sizes = cursor_like(&cells->sizes)};
    copy->dimensions = cursor_like(&source->dimensions);
    *end = min_u64(source->table.arrow->start_after(source->table.reader, row), base->rows);
    return ANNVIL_OK;
}

static void close_source(annvil_vectors *base) {
    table_source *source = (table_source *)base;
    close_cursors(base);
    table_close(&source->table);
    free(source->chosen.columns);
    free(source->chosen.dimensions);
}

const table *table_of_source(const annvil_vectors *source) {
    return source->ops->read == read_rows ? &((const table_source *)source)->table : NULL;
}

bool source_has_vectors_in(const annvil_vectors *table_file, int column) {
    const table_source *source = (const table_source *)table_file;
    for (size_t i = 0; i < source->chosen.count; i++)
        if (source->chosen.columns[i] == column)
            return true;
    return false;
}

/* A data frame that was saved as bare rows may have its index in front of each. */
static annvil_status refuse_leading_counter(table_source *source, annvil_error *err) {
    const uint64_t rows = min_u64(source->table.rows, COUNTER_ROWS);
    double first = 0;
    for (uint64_t row = 0; row < rows; row++) {
        const uint8_t *elements;
        uint64_t dim;
        TRY(vector_column_read(&source->cells, row, &elements, &dim, err));
        const double value = scalar_at(elements, ANNVIL_F64, 0);
        first = row ? first : value;
        if (rows < COUNTER_ROWS || value != first + (double)row || (first != 0 && first != 1))
            return ANNVIL_OK;
    }
    return fail(err, ANNVIL_E_FORMAT,
                "%s: the first number of each row counts the rows, and could be an id or a "
                "dimension; write records with names, or keep it with --column " JSON_ROW_FIELD,
                source->base.name);
}

static annvil_status start_cells(table_source *source, bool is_named, annvil_error *err) {
    const uint8_t *elements;
    uint64_t dim;
    TRY(vector_column_open(&source->cells, &source->table, source->chosen.columns[0], err));
    source->kind = source->cells.sample.kind;
    source->width = source->cells.sample.width;
    source->base.dtype = dtype_of_elements(source->kind, source->width);
    TRY(vector_column_read(&source->cells, 0, &elements, &dim, err));
    if (!is_named && source->table.format == &json_format && source->table.schema.n_children == 1 &&
        source->kind == ELEMENT_FLOAT && source->width == sizeof(double) && dim > 1 &&
        strcmp(table_column(&source->table, 0)->name, JSON_ROW_FIELD) == 0)
        TRY(refuse_leading_counter(source, err));
    column_close(&source->cells.cells); /* a file may wait long before it is read */
    return source_set_shape(&source->base, source->table.rows, dim, err);
}

static annvil_status start_columns(table_source *source, annvil_error *err) {
    const table *tab = &source->table;
    const vector_columns *chosen = &source->chosen;
    source->dimensions =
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

static void try_outer_columns(const table *tab, const vector_columns *chosen, id_choice *ids) {
    const int last = (int)tab->schema.n_children - 1;
    const bool is_pandas_index = tab->counts_rows && !chosen->in_cells;
    if (chosen->columns[0] > 0 && !is_pandas_index)
        table_try_id_column(tab, 0, ids);
    if (chosen->columns[0] == 0 && chosen->columns[chosen->count - 1] + 1 == last)
        table_try_id_column(tab, last, ids);
}

/* Says which columns were taken, unless nothing else could have been. */
static void name_columns(table_source *source, task *t) {
    const table *tab = &source->table;
    const vector_columns *chosen = &source->chosen;
    annvil_vectors *base = &source->base;
    const bool has_ids = source_has_ids(base);
    snprintf(base->column, sizeof base->column, "%s%s%s",
             table_column(tab, chosen->columns[0])->name, chosen->count > 1 ? " to " : "",
             chosen->count > 1 ? table_column(tab, chosen->columns[chosen->count - 1])->name : "");
    snprintf(base->id_column, sizeof base->id_column, "%s",
             has_ids ? table_column(tab, source->id_column)->name : "");
    if (chosen->had_alternatives || table_field_at(tab, chosen->columns[0])->is_nested ||
        (has_ids && base->ids_are_inferred))
        task_note(t, "reading %s: vectors from %s, ids from %s", base->name, base->column,
                  has_ids ? base->id_column : "the row numbers");
}

annvil_status table_source_open(const source_request *request, annvil_vectors **opened) {
    static const source_ops ops = {.read = read_rows,
                                   .each_id_in = each_id_in,
                                   .close = close_source,
                                   .open_segment = open_segment};
    annvil_error *err = request->task->err;
    TRY(source_new(sizeof(table_source), &ops, request->file->path, opened, err));
    table_source *source = (table_source *)*opened;
    annvil_vectors *base = &source->base;
    table *tab = &source->table;
    TRY(table_open(request, tab));
    if (tab->rows == 0)
        return source_set_shape(base, 0, 0, err);
    id_choice ids;
    TRY(table_choose_ids(tab, request->options, &ids, err));
    const bool has_ids = ids.kind == IDS_INTEGER || ids.kind == IDS_STRING;
    TRY(table_choose_vectors(tab, request, has_ids ? ids.column : NO_COLUMN, &source->chosen));
    if (tab->unnamed)
        try_outer_columns(tab, &source->chosen, &ids);
    source->id_column = ids.column;
    base->has_segments = tab->format->can_skip;
    base->id_kind = ids.kind;
    base->id_remark = ids.remark;
    base->ids_are_inferred = ids.is_inferred;
    TRY(source->chosen.in_cells
            ? start_cells(source, request->member || request->options->column, err)
            : start_columns(source, err));
    name_columns(source, request->task);
    return ANNVIL_OK;
}
