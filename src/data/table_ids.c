/* Finds a table's id column, and reads it. */
#include "data/table.h"

#include "base/text.h"

#include <strings.h>

#define ID_BATCH_ROWS 8192

id_kind arrow_id_kind(const struct ArrowSchema *column) {
    const char *format = column->dictionary ? column->dictionary->format : column->format;
    element_kind kind;
    size_t width;
    if (arrow_number_type(format, &kind, &width))
        return kind == ELEMENT_FLOAT ? IDS_NONE : IDS_INTEGER;
    const bool is_text = strcasecmp(format, "u") == 0 || strcmp(format, "vu") == 0;
    return is_text ? IDS_STRING : IDS_NONE;
}

static bool can_hold_ids(const struct ArrowSchema *column) {
    return arrow_id_kind(column) != IDS_NONE;
}

static bool is_named_id(const struct ArrowSchema *column) {
    return can_hold_ids(column) && is_id_column_name(column->name);
}

static bool ends_in_id(const struct ArrowSchema *column) {
    return can_hold_ids(column) && text_ends_with(column->name, "_id");
}

static bool holds_rounded_ids(const struct ArrowSchema *column) {
    return strchr("efg", column->format[0]) && is_id_column_name(column->name);
}

annvil_status table_choose_ids(const table *tab, const annvil_vectors_options *options, int *column,
                               id_kind *kind, annvil_error *remark, annvil_error *err) {
    const char *wanted = options->id_column ? options->id_column : options->preferred_id_column;
    const bool present = table_find(tab, wanted) != NO_COLUMN;
    *kind = IDS_NONE;
    if (wanted && !present && strcasecmp(wanted, "none") == 0)
        return ANNVIL_OK;
    if (present || options->id_column) {
        TRY(table_require(tab, wanted, can_hold_ids, "integers or strings", column, err));
        *kind = arrow_id_kind(table_column(tab, *column));
        return ANNVIL_OK;
    }
    annvil_error names;
    int count = table_select(tab, is_named_id, column, &names);
    if (count == 0)
        count = table_select(tab, ends_in_id, column, &names);
    if (count == 1) {
        *kind = arrow_id_kind(table_column(tab, *column));
    } else if (count > 1) {
        *kind = IDS_UNCLEAR;
        error_set(remark,
                  "%s: several columns could hold the ids (%s); choose one with --id-column "
                  "(--query-id-column for the queries), or 'none'",
                  tab->path, names.message);
    } else if (table_select(tab, holds_rounded_ids, column, &names) > 0) {
        *kind = IDS_UNCLEAR;
        error_set(remark,
                  "%s: column '%s' holds floats or integers too large to read exactly; write the "
                  "ids as strings, or pass --id-column none",
                  tab->path, names.message);
    } else {
        table_select(tab, can_hold_ids, column, remark);
    }
    return ANNVIL_OK;
}

uint64_t arrow_integer_at(const char *format, const struct ArrowArray *array, int64_t i,
                          bool *is_signed) {
    element_kind kind = ELEMENT_UNSIGNED;
    size_t width = 1;
    arrow_number_type(format, &kind, &width);
    *is_signed = kind == ELEMENT_SIGNED;
    const uint8_t *values = array->buffers[1];
    return integer_element(values + (size_t)(array->offset + i) * width, width, *is_signed);
}

const char *arrow_string_at(const char *format, const struct ArrowArray *array, int64_t i,
                            size_t *length) {
    const uint8_t *index = array->buffers[1];
    const size_t at = (size_t)(array->offset + i);
    if (format[0] == 'v') { /* length, then the text itself or a prefix, buffer and offset */
        const uint8_t *view = index + 16 * at;
        *length = load_uint(view, 4);
        return *length <= 12 ? (const char *)view + 4
                             : (const char *)array->buffers[2 + load_uint(view + 8, 4)] +
                                   load_uint(view + 12, 4);
    }
    const size_t width = format[0] == 'U' ? 8 : 4;
    const uint64_t start = load_uint(index + at * width, width);
    *length = load_uint(index + (at + 1) * width, width) - start;
    return *length ? (const char *)array->buffers[2] + start : "";
}

static annvil_status visit_row(column_cursor *c, uint64_t row, const id_visitor *visitor,
                               annvil_error *err) {
    const struct ArrowSchema *column = table_column(c->table, c->column), *type = column;
    const struct ArrowArray *array;
    int64_t i;
    bool is_signed;
    TRY(column_seek(c, row, &array, &i, err));
    if (type->dictionary && !arrow_is_null(array, i)) {
        i = (int64_t)arrow_integer_at(type->format, array, i, &is_signed);
        array = array->dictionary;
        type = type->dictionary;
    }
    if (arrow_is_null(array, i))
        return fail(err, ANNVIL_E_FORMAT,
                    "%s: row %" PRIu64 " has a null id in column '%s'; fill it in, or choose "
                    "another column with --id-column",
                    c->table->path, row, column->name);
    char digits[ID_DIGITS];
    const char *id = digits;
    size_t length;
    if (arrow_id_kind(column) == IDS_STRING) {
        id = arrow_string_at(type->format, array, i, &length);
    } else {
        const uint64_t bits = arrow_integer_at(type->format, array, i, &is_signed);
        length = id_from_integer(bits, is_signed, digits);
    }
    return visitor->visit(visitor->state, row, id, length, err);
}

annvil_status table_each_id(const table *tab, int column, uint64_t first, uint64_t end,
                            const id_visitor *visitor, annvil_error *err) {
    column_cursor c = {.table = tab, .column = column, .batch_rows = ID_BATCH_ROWS};
    annvil_status status = ANNVIL_OK;
    for (uint64_t row = first; row < end && !status; row++)
        status = visit_row(&c, row, visitor, err);
    column_close(&c);
    return status;
}

static annvil_status add_id(void *ids, uint64_t row, const char *id, size_t length,
                            annvil_error *err) {
    (void)row;
    return id_list_add(ids, id, length, err);
}

static annvil_status read_column(const table *tab, int column, id_list *ids, annvil_error *err) {
    ids->kind = arrow_id_kind(table_column(tab, column));
    return table_each_id(tab, column, 0, tab->rows, &(id_visitor){add_id, ids}, err);
}

static bool holds_integers(const struct ArrowSchema *column) {
    return arrow_id_kind(column) == IDS_INTEGER;
}

static bool is_key(const struct ArrowSchema *column) {
    static const char *const names[] = {"key", "keys", "label", NULL};
    return holds_integers(column) &&
           (text_is_one_of(column->name, names) || text_ends_with(column->name, "_key"));
}

/* A column without a name is a pandas index. */
static bool holds_ids_not_keys(const struct ArrowSchema *column) {
    return can_hold_ids(column) && !is_key(column) && *column->name;
}

static bool may_hold_keys(const struct ArrowSchema *column) {
    return holds_integers(column) && *column->name;
}

static annvil_status read_id_columns(const table *tab, const char *name, id_list *ids,
                                     id_list *keys, task *t) {
    annvil_error *err = t->err, names;
    int column, key_column;
    id_kind kind;
    TRY(table_choose_ids(tab, &(annvil_vectors_options){.id_column = name}, &column, &kind, &names,
                         err));
    if (kind == IDS_UNCLEAR ||
        (kind == IDS_NONE && table_select(tab, holds_ids_not_keys, &column, &names) != 1 &&
         table_select(tab, can_hold_ids, &column, &names) != 1)) {
        table_select(tab, NULL, &column, &names);
        return fail(
            err, ANNVIL_E_FORMAT,
            "%s: it is not clear which column holds the ids; name one of %s, as FILE:COLUMN",
            tab->path, names.message);
    }
    if (keys && table_select(tab, is_key, &key_column, &names) == 1 && key_column != column)
        TRY(read_column(tab, key_column, keys, err));
    else if (keys && table_select(tab, may_hold_keys, &key_column, &names) >
                         may_hold_keys(table_column(tab, column)))
        task_warn(
            t, "%s: row n is taken as the id of key n; if one of %s holds the keys, name it 'key'",
            tab->path, names.message);
    return read_column(tab, column, ids, err);
}

annvil_status table_read_id_file(const source_request *request, id_list *ids, id_list *keys) {
    table tab;
    source_request named = *request;
    named.options = &(annvil_vectors_options){.id_column = request->member};
    annvil_status status = table_open(&named, &tab);
    if (!status)
        status = read_id_columns(&tab, request->member, ids, keys, request->task);
    table_close(&tab);
    return status;
}
