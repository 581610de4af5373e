/* Files with named columns, read through the Arrow module one column at a time. */
#pragma once

#include "data/array.h"
#include "data/arrow_module.h"

#define NO_COLUMN (-1)

typedef struct table {
    const arrow_module *arrow;
    arrow_reader *reader;
    struct ArrowSchema schema;
    uint64_t rows;
    char *path;
} table;

annvil_status arrow_load(const char *path, const arrow_module **arrow, annvil_error *err);

bool table_recognises(const input_file *file);
/* Call table_close whether or not this succeeds. */
annvil_status table_open(const source_request *request, table *tab);
void table_close(table *tab);

static inline const struct ArrowSchema *table_column(const table *tab, int column) {
    return tab->schema.children[column];
}

/* By exact name, or else in any letter case. */
int table_find(const table *tab, const char *name);
/* Lists the columns that pass `test` (all, if NULL); returns their count, and the last of them. */
int table_select(const table *tab, bool (*test)(const struct ArrowSchema *), int *last,
                 annvil_error *names);
/* `what` is the kind of column that `test` accepts, for the message. */
annvil_status table_require(const table *tab, const char *name,
                            bool (*test)(const struct ArrowSchema *), const char *what, int *column,
                            annvil_error *err);

/* False unless `format` is a plain integer or float. */
bool arrow_number_type(const char *format, element_kind *kind, size_t *width);
bool arrow_is_null(const struct ArrowArray *array, int64_t i);

/* Walks one column's rows. */
typedef struct column_cursor {
    const table *table;
    int column;
    int64_t batch_rows;
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    uint64_t batch_first;
} column_cursor;

/* Finds the array and the position in it that hold `row`, valid until the next call. */
annvil_status column_seek(column_cursor *c, uint64_t row, const struct ArrowArray **array,
                          int64_t *position, annvil_error *err);
void column_close(column_cursor *c);

/* ---- table_ids.c ---- */

/* IDS_NONE unless the column holds integers or strings. */
id_kind arrow_id_kind(const struct ArrowSchema *column);
uint64_t arrow_integer_at(const char *format, const struct ArrowArray *array, int64_t i,
                          bool *is_signed);
const char *arrow_string_at(const char *format, const struct ArrowArray *array, int64_t i,
                            size_t *length);

/* Picks the id column, or explains in `remark` why there is none or no clear one. */
annvil_status table_choose_ids(const table *tab, const annvil_vectors_options *options, int *column,
                               id_kind *kind, annvil_error *remark, annvil_error *err);
annvil_status table_each_id(const table *tab, int column, const id_visitor *visitor,
                            annvil_error *err);
annvil_status table_read_id_file(const source_request *request, id_list *ids, id_list *keys);

/* ---- table_source.c ---- */

annvil_status table_source_open(const source_request *request, annvil_vectors **source);
