/* One cell of a table of neighbours: an id, a list of ids or of objects, or such a list as text. */
#include "data/neighbour_lists.h"

#include "base/json.h"
#include "base/text.h"

#include <math.h>

typedef struct cell_reader {
    const column_cursor *cursor;
    neighbour_lists *lists;
    entry_column *entries;
    annvil_error *err;
} cell_reader;

static bool is_list(const struct ArrowSchema *type) {
    return type->format[0] == '+' && type->format[1] && strchr("lLw", type->format[1]);
}

/* The member of a struct that holds the id, or NO_COLUMN. */
static int id_member(const struct ArrowSchema *type) {
    for (int i = 0; strcmp(type->format, "+s") == 0 && i < type->n_children; i++)
        if (is_id_column_name(type->children[i]->name))
            return i;
    return NO_COLUMN;
}

const struct ArrowSchema *cell_item_type(const struct ArrowSchema *column) {
    const struct ArrowSchema *type = is_list(column) ? column->children[0] : column;
    type = id_member(type) == NO_COLUMN ? type : type->children[id_member(type)];
    return type->dictionary ? type->dictionary : type;
}

void drop_formula_guard(const table *tab, const char **text, size_t *length) {
    if (*length > 1 && (*text)[0] == '\'' && (*text)[1] && strchr("=+-@\t\r'", (*text)[1]) &&
        text_ends_with(tab->path, ".csv")) {
        ++*text;
        --*length;
    }
}

static annvil_status refuse_cell(const cell_reader *r) {
    return fail(r->err, ANNVIL_E_FORMAT,
                "%s: row %zu of column '%s' holds no ids; give an integer, a string or a JSON list "
                "of them",
                r->lists->path, r->lists->queries,
                table_column(r->cursor->table, r->cursor->column)->name);
}

/* Where a column has text, its numbers become text too, so that all its values mean the same. */
static annvil_status add_integer_as_text(const cell_reader *r, uint64_t bits, bool is_signed) {
    char digits[ID_DIGITS];
    return entry_add_text(r->entries, digits, id_from_integer(bits, is_signed, digits), r->err);
}

static annvil_status add_json_item(const cell_reader *r, const json_t *item) {
    if (json_is_integer(item))
        return add_integer_as_text(r, (uint64_t)json_integer_value(item), true);
    if (json_is_string(item))
        return entry_add_text(r->entries, json_string_value(item), json_string_length(item),
                              r->err);
    return json_is_null(item) ? entry_add(r->entries, NO_NEIGHBOUR, r->err) : refuse_cell(r);
}

/* Python prints strings in single quotes and NumPy leaves out commas; both are made JSON first. */
static annvil_status add_printed_list(const cell_reader *r, const char *text, size_t length) {
    char *json = strndup(text, length);
    if (!json)
        return fail_memory(r->err);
    const bool single_quoted = !strchr(json, '"'), bare = !strpbrk(json, ",'\"");
    for (char *c = json + 1; *c; c++) {
        if (single_quoted && *c == '\'')
            *c = '"';
        if (bare && strchr(" \n", *c) && c[-1] >= '0' && c[-1] <= '9' && c[strspn(c, " \n")] != ']')
            *c = ',';
    }
    json_t *list = json_loads(json, 0, NULL);
    annvil_status status = list ? ANNVIL_OK : refuse_cell(r);
    for (size_t i = 0; i < json_array_size(list) && !status; i++)
        status = add_json_item(r, json_array_get(list, i));
    json_decref(list);
    free(json);
    return status;
}

static annvil_status add_number(const cell_reader *r, const char *format,
                                const struct ArrowArray *array, int64_t i) {
    element_kind kind;
    size_t width;
    bool is_signed;
    if (!arrow_number_type(format, &kind, &width) || (kind == ELEMENT_FLOAT && width < 4))
        return refuse_cell(r);
    if (kind != ELEMENT_FLOAT) {
        const uint64_t bits = arrow_integer_at(format, array, i, &is_signed);
        if (!r->entries)
            return lists_add_distance(r->lists, is_signed ? (double)(int64_t)bits : (double)bits,
                                      r->err);
        return r->entries->is_text ? add_integer_as_text(r, bits, is_signed)
                                   : entry_add_integer(r->entries, bits, width, is_signed, r->err);
    }
    const double value = scalar_at(array->buffers[1], width == 8 ? ANNVIL_F64 : ANNVIL_F32,
                                   (size_t)(array->offset + i));
    if (!r->entries)
        return lists_add_distance(r->lists, value, r->err);
    TRY(entry_add_real(r->lists, r->entries, value, width, r->err));
    return r->entries->is_text
               ? add_integer_as_text(r, r->entries->values[--r->entries->count], true)
               : ANNVIL_OK;
}

static annvil_status add_item(const cell_reader *r, const struct ArrowSchema *type,
                              const struct ArrowArray *array, int64_t i, bool is_whole_cell) {
    const int member = id_member(type);
    bool is_signed;
    if (member != NO_COLUMN && !arrow_is_null(array, i)) {
        i += array->offset;
        array = array->children[member];
        type = type->children[member];
    }
    if (type->dictionary && !arrow_is_null(array, i)) {
        i = (int64_t)arrow_integer_at(type->format, array, i, &is_signed);
        array = array->dictionary;
        type = type->dictionary;
    }
    /* A distance that is left out says nothing, where NaN would mark the entry as padding. */
    if (strcmp(type->format, "n") == 0 || arrow_is_null(array, i))
        return r->entries ? entry_add(r->entries, NO_NEIGHBOUR, r->err)
                          : lists_add_distance(r->lists, INFINITY, r->err);
    if (arrow_id_kind(type) != IDS_STRING || !r->entries)
        return add_number(r, type->format, array, i);
    size_t length;
    const char *text = arrow_string_at(type->format, array, i, &length);
    if (is_whole_cell && length > 1 && text[0] == '[')
        return add_printed_list(r, text, length);
    drop_formula_guard(r->cursor->table, &text, &length);
    return entry_add_text(r->entries, text, length, r->err);
}

annvil_status cell_read(column_cursor *c, uint64_t row, neighbour_lists *lists,
                        entry_column *entries, annvil_error *err) {
    const cell_reader r = {c, lists, entries, err};
    const struct ArrowSchema *type = table_column(c->table, c->column);
    const struct ArrowArray *array;
    int64_t i;
    TRY(column_seek(c, row, &array, &i, err));
    if (!is_list(type))
        return add_item(&r, type, array, i, true);
    if (arrow_is_null(array, i))
        return ANNVIL_OK;
    const size_t at = (size_t)(array->offset + i), width = type->format[1] == 'L' ? 8 : 4;
    uint64_t start, length;
    if (type->format[1] == 'w') {
        length = strtoull(type->format + 3, NULL, 10);
        start = at * length;
    } else {
        const uint8_t *offsets = array->buffers[1];
        start = load_uint(offsets + at * width, width);
        length = load_uint(offsets + (at + 1) * width, width) - start;
    }
    TRY(lists_check_length(lists, length, err));
    for (uint64_t j = start; j < start + length; j++)
        TRY(add_item(&r, type->children[0], array->children[0], (int64_t)j, false));
    return ANNVIL_OK;
}
