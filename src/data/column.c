#include "data/column.h"

#include <math.h>

#define CELL_BATCH_ROWS 8192

cell_type column_cell_type(const struct ArrowSchema *column) {
    const char *format = column->dictionary ? column->dictionary->format : column->format;
    const id_kind as_id = arrow_id_kind(column);
    if (as_id)
        return as_id == IDS_INTEGER ? CELL_INTEGER : CELL_TEXT;
    if (strcmp(format, "b") == 0)
        return CELL_BOOLEAN;
    return strchr("efg", format[0]) && !format[1] ? CELL_REAL : CELL_NULL;
}

static double real_at(const char *format, const struct ArrowArray *array, size_t at) {
    const annvil_dtype dtype = *format == 'e'   ? ANNVIL_F16
                               : *format == 'f' ? ANNVIL_F32
                                                : ANNVIL_F64;
    return scalar_at(array->buffers[1], dtype, at);
}

annvil_status column_cell_at(column_cursor *c, uint64_t row, cell *value, annvil_error *err) {
    const struct ArrowSchema *type = table_column(c->table, c->column);
    const struct ArrowArray *array;
    int64_t i;
    bool is_signed;
    *value = (cell){.type = column_cell_type(type)};
    TRY(column_seek(c, row, &array, &i, err));
    if (type->dictionary && !arrow_is_null(array, i)) {
        i = (int64_t)arrow_integer_at(type->format, array, i, &is_signed);
        array = array->dictionary;
        type = type->dictionary;
    }
    const size_t at = (size_t)(array->offset + i);
    if (arrow_is_null(array, i)) {
        value->type = CELL_NULL;
    } else if (value->type == CELL_TEXT) {
        value->text = arrow_string_at(type->format, array, i, &value->length);
    } else if (value->type == CELL_INTEGER) {
        const uint64_t bits = arrow_integer_at(type->format, array, i, &is_signed);
        value->number = is_signed ? (long double)(int64_t)bits : (long double)bits;
    } else if (value->type == CELL_BOOLEAN) {
        value->number = ((const uint8_t *)array->buffers[1])[at / 8] >> at % 8 & 1;
    } else {
        value->number = real_at(type->format, array, at);
        value->type = isnan(value->number) ? CELL_NULL : CELL_REAL; /* as pandas writes a null */
    }
    return ANNVIL_OK;
}

static bool holds_cells(const struct ArrowSchema *column) {
    return column_cell_type(column) != CELL_NULL;
}

static annvil_status visit_cells(const table *tab, const char *name, uint64_t rows,
                                 column_visitor *visit, void *state, annvil_error *err) {
    column_cursor c = {.table = tab, .batch_rows = CELL_BATCH_ROWS};
    TRY(table_require(tab, name, holds_cells, "numbers, strings or booleans", &c.column, err));
    if (tab->rows != rows)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: has %" PRIu64 " rows, and there are %" PRIu64 " vectors to go with them",
                    tab->path, tab->rows, rows);
    annvil_status status = ANNVIL_OK;
    for (uint64_t row = 0; row < rows && !status; row++) {
        cell value;
        status = column_cell_at(&c, row, &value, err);
        if (!status)
            status = visit(state, row, &value, err);
    }
    column_close(&c);
    return status;
}

annvil_status column_each_cell(const char *path, const char *name, uint64_t rows,
                               column_visitor *visit, void *state, task *t) {
    input_file file = {0};
    table tab = {0};
    const char *member;
    annvil_status status = open_with_member(path, t, &file, &member);
    if (!status && !table_format_of(&file))
        status = fail(t->err, ANNVIL_E_UNSUPPORTED,
                      "%s: has no column '%s', since it is no table; use Parquet, Arrow, CSV or "
                      "JSON Lines",
                      path, name);
    if (!status)
        status = table_open(
            &(source_request){&file, NULL, &(annvil_vectors_options){.id_column = name}, t}, &tab);
    if (!status)
        status = visit_cells(&tab, name, rows, visit, state, t->err);
    table_close(&tab);
    input_close(&file);
    return status;
}
