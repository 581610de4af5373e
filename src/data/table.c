#include "data/table.h"

#include "base/module.h"
#include "base/text.h"

#include <strings.h>

annvil_status arrow_load(const char *path, const arrow_module **arrow, annvil_error *err) {
    const void *found;
    TRY(module_load("arrow", "pyarrow (or libarrow-dev and libparquet-dev)", path, &found, err));
    *arrow = found;
    return ANNVIL_OK;
}

bool table_recognises(const input_file *file) {
    return input_starts_with(file, "PAR1") || text_ends_with(file->path, ".parquet");
}

static annvil_status unreadable(const table *tab, const char *cause, annvil_error *err) {
    return fail(err, ANNVIL_E_FORMAT, "%s: is truncated or damaged (%s); copy or download it again",
                tab->path, cause ? cause : "unknown cause");
}

annvil_status table_open(const source_request *request, table *tab) {
    annvil_error *err = request->task->err, cause;
    *tab = (table){.path = strdup(request->file->path)};
    if (!tab->path)
        return fail_memory(err);
    TRY(arrow_load(tab->path, &tab->arrow, err));
    if (!tab->arrow->open(tab->path, &tab->reader, &tab->schema, &tab->rows, &cause))
        return unreadable(tab, cause.message, err);
    return ANNVIL_OK;
}

void table_close(table *tab) {
    if (tab->schema.release)
        tab->schema.release(&tab->schema);
    if (tab->reader)
        tab->arrow->close(tab->reader);
    free(tab->path);
    *tab = (table){0};
}

int table_find(const table *tab, const char *name) {
    int found = NO_COLUMN;
    for (int i = 0; name && i < tab->schema.n_children; i++) {
        if (strcmp(table_column(tab, i)->name, name) == 0)
            return i;
        if (found == NO_COLUMN && strcasecmp(table_column(tab, i)->name, name) == 0)
            found = i;
    }
    return found;
}

int table_select(const table *tab, bool (*test)(const struct ArrowSchema *), int *last,
                 annvil_error *names) {
    int count = 0;
    *last = NO_COLUMN;
    names->message[0] = '\0';
    for (int i = 0; i < tab->schema.n_children; i++)
        if (!test || test(table_column(tab, i))) {
            text_list_add(names->message, 300, table_column(tab, i)->name);
            *last = i;
            count++;
        }
    return count;
}

annvil_status table_require(const table *tab, const char *name,
                            bool (*test)(const struct ArrowSchema *), const char *what, int *column,
                            annvil_error *err) {
    annvil_error names;
    table_select(tab, NULL, column, &names);
    *column = table_find(tab, name);
    if (*column == NO_COLUMN || !test(table_column(tab, *column)))
        return fail(err, ANNVIL_E_FORMAT, "%s: has no column '%s' of %s; its columns are %s",
                    tab->path, name, what, names.message);
    return ANNVIL_OK;
}

bool arrow_number_type(const char *format, element_kind *kind, size_t *width) {
    static const char *const letters[] = {
        [ELEMENT_FLOAT] = " efg", [ELEMENT_SIGNED] = "csil", [ELEMENT_UNSIGNED] = "CSIL"};
    for (size_t i = 0; i < COUNT_OF(letters) && strlen(format) == 1; i++) {
        const char *letter = letters[i] ? strchr(letters[i], format[0]) : NULL;
        if (letter) {
            *kind = (element_kind)i;
            *width = (size_t)1 << (letter - letters[i]);
            return true;
        }
    }
    return false;
}

bool arrow_is_null(const struct ArrowArray *array, int64_t i) {
    const uint8_t *valid = array->null_count ? array->buffers[0] : NULL;
    return valid && !(valid[(array->offset + i) / 8] >> ((array->offset + i) % 8) & 1);
}

void column_close(column_cursor *c) {
    if (c->batch.release)
        c->batch.release(&c->batch);
    if (c->stream.release)
        c->stream.release(&c->stream);
    c->batch = (struct ArrowArray){0};
    c->batch_first = 0;
}

annvil_status column_seek(column_cursor *c, uint64_t row, const struct ArrowArray **array,
                          int64_t *position, annvil_error *err) {
    const table *tab = c->table;
    if (row < c->batch_first)
        column_close(c);
    if (!c->stream.release) {
        annvil_error cause;
        if (!tab->arrow->stream(tab->reader, c->column, c->batch_rows, &c->stream, &cause))
            return unreadable(tab, cause.message, err);
    }
    while (!c->batch.release || row - c->batch_first >= (uint64_t)c->batch.length) {
        c->batch_first += (uint64_t)c->batch.length;
        if (c->batch.release)
            c->batch.release(&c->batch);
        c->batch = (struct ArrowArray){0};
        if (c->stream.get_next(&c->stream, &c->batch) != 0)
            return unreadable(tab, c->stream.get_last_error(&c->stream), err);
        if (!c->batch.release)
            return unreadable(tab, "it has fewer rows than it declares", err);
    }
    *array = c->batch.children[0];
    *position = c->batch.offset + (int64_t)(row - c->batch_first);
    return ANNVIL_OK;
}
