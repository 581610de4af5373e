/* The boundary between libannvil and its Arrow module. */
#pragma once

#include "annvil/annvil.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The Arrow C data and stream interfaces, whose layout and guards their specification fixes. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_NULLABLE 2

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

typedef struct arrow_reader arrow_reader;
typedef struct arrow_writer arrow_writer;

typedef enum column_type {
    COLUMN_INT64,
    COLUMN_UINT64,
    COLUMN_FLOAT64,
    COLUMN_FLOAT32,
    COLUMN_FLOAT16,
    COLUMN_INT8,
    COLUMN_UINT8,
    COLUMN_STRING
} column_type;

typedef struct column_values {
    const char *name;
    column_type type;
    uint32_t list_size; /* 0 for one value in each row */
    const void *values; /* strings come as pointers, with NULL for null */
} column_values;

/* Calls return false on failure, with Arrow's own words in `err`. python/annvil/_arrow.py has
 * the same table. */
typedef struct arrow_module {
    bool (*open_parquet)(const char *path, arrow_reader **reader, uint64_t *rows,
                         annvil_error *err);
    /* The file format has a footer, and the stream format has none. */
    bool (*open_ipc)(const char *path, bool has_footer, arrow_reader **reader, uint64_t *rows,
                     annvil_error *err);
    bool (*schema)(arrow_reader *reader, struct ArrowSchema *schema, annvil_error *err);
    /* The last row, up to this one, at which a stream can start. */
    uint64_t (*start_before)(arrow_reader *reader, uint64_t row);
    /* The first such row after this one, or UINT64_MAX. */
    uint64_t (*start_after)(arrow_reader *reader, uint64_t row);
    /* Batches of some columns, in rising order, up to the next such row. Release the stream before
     * closing the reader. */
    bool (*stream)(arrow_reader *reader, const int *columns, size_t column_count,
                   int64_t batch_rows, uint64_t first_row, struct ArrowArrayStream *stream,
                   annvil_error *err);
    void (*close)(arrow_reader *reader);

    /* Writes the cells of the first record, each ending in a NUL, which takes at most `size` bytes.
     * `*used` is the record's size, or 0 if it goes on after `text`. */
    bool (*split_csv)(const char *text, size_t size, char delimiter, char *cells,
                      size_t *cells_size, size_t *used, annvil_error *err);
    /* Reads the wanted fields of JSON objects, whatever else they hold, and releases `wanted`. */
    bool (*parse_json)(const char *text, size_t size, struct ArrowSchema *wanted,
                       struct ArrowArray *batch, annvil_error *err);

    /* Adds a Parquet row group; the first call, with `*writer` NULL, starts the file. If there are
     * `others`, that batch's columns follow, with their metadata, and the call releases it. */
    bool (*append)(arrow_writer **writer, int descriptor, const column_values *columns,
                   size_t column_count, size_t rows, struct ArrowSchema *other_types,
                   struct ArrowArray *others, annvil_error *err);
    /* Also frees the writer, which may be NULL. */
    bool (*finish)(arrow_writer *writer, annvil_error *err);
} arrow_module;

#ifdef __cplusplus
}
#endif
