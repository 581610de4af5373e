/* Files with named columns, read through the Arrow module one column at a time. */
#pragma once

#include "formats/table/column_names.h"
#include "formats/table/table_fields.h"

#define NO_COLUMN (-1)
/* Arrow parses no NaN, so this number can stand for it. */
#define JSON_NAN (-9e307)
#define JSON_NAN_TEXT "-9e307"

typedef struct table_format table_format;

typedef struct table {
    const table_format *format;
    const arrow_module *arrow;
    arrow_reader *reader;
    struct ArrowSchema stored; /* as the format has it, structs and all */
    table_fields fields;
    struct ArrowSchema schema; /* the type of each field */
    uint64_t rows;
    const char *path;
    input_file file;
    arena memory;         /* whatever lasts as long as the table */
    void *state;          /* the format's own */
    bool unnamed;         /* text without a header: the columns are column1, column2 and so on */
    bool counts_rows;     /* text whose first column is 0, 1, 2 and so on, or starts at 1 */
    bool integer_ends[2]; /* the first, or last, column holds integers, even if written as 17.0 */
    bool id_like_ends[2]; /* in text with integers alone: that column is unlike a dimension */
    bool verbatim_ids;    /* a CSV of neighbours as annvil writes it, whose ids are plain text */
    bool is_keyed;        /* a JSON object whose keys are queries, with a row for each */
    bool has_labels;      /* of relevance: all are ids or grades, and no header has a number */
} table;

annvil_status arrow_load(const char *path, const arrow_module **arrow, annvil_error *err);

/* Call table_close whether or not this succeeds. */
annvil_status table_open(const source_request *request, table *tab);
/* The same for a zeroed table whose `is_keyed` or `has_labels` the caller may have set. */
annvil_status table_open_as_set(const source_request *request, table *tab);
void table_close(table *tab);

static inline const struct ArrowSchema *table_column(const table *tab, int column) {
    return tab->schema.children[column];
}

static inline const table_field *table_field_at(const table *tab, int column) {
    return &tab->fields.items[column];
}

/* Only such columns can be walked several at a time. */
static inline bool table_column_is_plain(const table *tab, int column) {
    return !table_field_at(tab, column)->is_nested && !table_field_at(tab, column)->is_converted;
}

/* In Arrow's encoding of a field's metadata: the one pair "annvil.role", "attribute". */
#define ATTRIBUTE_METADATA "\1\0\0\0\13\0\0\0annvil.role\11\0\0\0attribute"

/* Whether convert or split copied it. Such a column holds vectors or ids only if it is named. */
bool table_column_is_attribute(const table *tab, int column);

/* By exact name, or else in any letter case. A path may say [0] after the name of a list. */
int table_find(const table *tab, const char *name);
typedef bool column_test(const struct ArrowSchema *column);
int table_count(const table *tab, column_test *test);
/* NO_COLUMN unless exactly one column passes. */
int table_only(const table *tab, column_test *test);
/* For messages: the columns that pass `test`, or all if it is NULL. */
annvil_error table_names(const table *tab, column_test *test);
/* `what` is the kind of column that was wanted. */
annvil_status table_lacks_column(const table *tab, const char *name, const char *what,
                                 annvil_error *err);
/* The format's check_column, if it has one. */
annvil_status table_check_column(const table *tab, int column, bool lists, annvil_error *err);

/* Walks one column's rows. */
typedef struct column_cursor {
    const table *table;
    int column;
    int64_t batch_rows;
    const int *columns; /* in place of `column`: several plain ones, in rising order */
    size_t column_count;
    bool keeps_nan; /* in a column of floats in JSON, NaN reads as JSON_NAN and not as null */
    void *walk;     /* the format's own */
    arena memory;   /* whatever lasts as long as the walk */
    struct ArrowArray batch;
    uint64_t batch_first;
    field_view *view;      /* of the batch, unless the column is plain */
    const uint64_t *lines; /* of the batch's rows, where the format has lines */
} column_cursor;

/* A cursor over the same columns that has not started. */
static inline column_cursor cursor_like(const column_cursor *c) {
    return (column_cursor){c->table,   c->column,       c->batch_rows,
                           c->columns, c->column_count, .keeps_nan = c->keeps_nan};
}

static inline const int *cursor_columns(const column_cursor *c) {
    return c->columns ? c->columns : &c->column;
}

static inline size_t cursor_width(const column_cursor *c) {
    return c->columns ? c->column_count : 1;
}

static inline const struct ArrowArray *cursor_array(const column_cursor *c, size_t nth) {
    return c->view ? c->view->arrays : c->batch.children[nth];
}

typedef struct row_name {
    char text[64];
} row_name;

/* For messages about the row that was last sought. */
row_name cursor_row_name(const column_cursor *c, uint64_t row);

/* Finds the array and the position in it that hold `row`, valid until the next call. */
annvil_status column_seek(column_cursor *c, uint64_t row, const struct ArrowArray **array,
                          int64_t *position, annvil_error *err);
annvil_status column_value(column_cursor *c, uint64_t row, arrow_value *value, annvil_error *err);
void column_close(column_cursor *c);

/* ---- the formats ---- */

struct table_format {
    bool can_skip; /* a walk starts at its cursor's `batch_first`, as the Arrow module allows */
    /* Sets the stored schema and the row count. */
    annvil_status (*open)(table *tab, const source_request *request);
    /* Sets the cursor's batch to rows of the stored columns that hold its own, unless the rows have
     * ended. The first call allocates its walk. */
    annvil_status (*next_batch)(column_cursor *c, annvil_error *err);
    void (*end_walk)(column_cursor *c);
    /* Optional. Where types come from the text, one bad cell changes a column's type. This
     * names that cell, if the column is mostly numbers, or with `lists`, lists of numbers. */
    annvil_status (*check_column)(const table *tab, int column, bool lists, annvil_error *err);
    void (*close)(table *tab); /* optional */
};

extern const table_format parquet_format, ipc_format, json_format, delimited_format;

/* NULL unless the file is a table. */
const table_format *table_format_of(const input_file *file);
/* Whether the file starts as a JSON array of objects or of lists. */
bool starts_with_json_rows(const input_file *file);
annvil_status table_unreadable(const table *tab, const char *cause, annvil_error *err);

/* ---- table_id_choice.c ---- */

typedef struct id_choice {
    int column;
    id_kind kind;
    bool is_given;       /* by the user, even as 'none' */
    bool is_inferred;    /* as in annvil_vectors */
    annvil_error remark; /* likewise */
} id_choice;

annvil_status table_choose_ids(const table *tab, const annvil_vectors_options *options,
                               id_choice *choice, annvil_error *err);
/* For text without a header: takes that column, if its first rows differ and nothing else gives
 * ids. */
void table_try_id_column(const table *tab, int column, id_choice *choice);

/* ---- table_ids.c ---- */

/* Reads the ids of the first `rows` rows. */
annvil_status table_read_ids(const table *tab, int column, uint64_t rows, id_list *ids,
                             annvil_error *err);
annvil_status table_each_id(const table *tab, int column, uint64_t first, uint64_t end,
                            const id_visitor *visitor, annvil_error *err);
annvil_status table_read_id_file(const source_request *request, id_list *ids, id_list *keys);

/* ---- table_source.c ---- */

annvil_status table_source_open(const source_request *request, annvil_vectors **source);
/* NULL unless the source is one table. */
const table *table_of_source(const annvil_vectors *source);
bool source_has_vectors_in(const annvil_vectors *table_file, int column);
