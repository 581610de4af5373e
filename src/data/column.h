/* One column of a table, as values to group or filter rows by. */
#pragma once

#include "data/table.h"

typedef enum cell_type { CELL_NULL, CELL_BOOLEAN, CELL_INTEGER, CELL_REAL, CELL_TEXT } cell_type;

/* The text lasts until the next cell is read. A boolean is the number 0 or 1. */
typedef struct cell {
    cell_type type;
    long double number; /* holds every 64-bit integer exactly */
    const char *text;
    size_t length;
} cell;

/* CELL_NULL for a column of any other kind, such as lists. */
cell_type column_cell_type(const struct ArrowSchema *column);
annvil_status column_cell_at(column_cursor *c, uint64_t row, cell *value, annvil_error *err);

typedef annvil_status column_visitor(void *state, uint64_t row, const cell *value, annvil_error *err);
/* Visits the named column of the table at `path`, which must have `rows`. */
annvil_status column_each_cell(const char *path, const char *name, uint64_t rows,
                               column_visitor *visit, void *state, task *t);
