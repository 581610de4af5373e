/* A vector source yields blocks of rows, whatever format they are stored in. */
#pragma once

#include "base/files/input.h"
#include "base/scalars.h"
#include "formats/ids.h"

typedef struct source_ops {
    /* Packed rows of the source's dtype. Unless the source has random_access, calls come one at a
     * time, and going backwards starts the stream again. */
    annvil_status (*read)(annvil_vectors *source, uint64_t first, size_t count, void *rows,
                          annvil_error *err);
    /* The range is within its rows. */
    annvil_status (*each_id_in)(annvil_vectors *source, uint64_t first, uint64_t end,
                                const id_visitor *visitor, annvil_error *err);
    void (*close)(annvil_vectors *source);
    /* For messages, if the source is only some rows of a file. May be NULL. */
    uint64_t (*row_in_file)(const annvil_vectors *source, uint64_t row);
    /* The rows at sorted, distinct positions, for a source where each read is costly. May be NULL.
     */
    annvil_status (*gather)(annvil_vectors *source, const uint64_t *positions, size_t count,
                            void *rows, annvil_error *err);
    /* Where packed rows already lie in memory, if they do. May be NULL. */
    const void *(*view)(const annvil_vectors *source, uint64_t first);
    /* Opens anew the shard that holds `row`, and gives its first row. NULL for one file. */
    annvil_status (*open_shard)(annvil_vectors *source, uint64_t row, annvil_vectors **shard,
                                uint64_t *first, annvil_error *err);
    /* With `has_segments`: a handle that borrows the source and numbers the rows as it does. It
     * reads those from `row` to `*end`, while other such handles read theirs. Close it whether or
     * not this succeeds. */
    annvil_status (*open_segment)(annvil_vectors *source, uint64_t row, annvil_vectors **segment,
                                  uint64_t *end, annvil_error *err);
} source_ops;

#define SOURCE_COLUMN_OPTIONS 4

/* Where a handle's rows come from, so that later calls can watch the files or open them again. */
typedef struct source_origin {
    watch_list files;
    char *path;                           /* absolute; NULL if the rows are in no file */
    char *columns[SOURCE_COLUMN_OPTIONS]; /* the four that annvil_vectors_options names */
    bool queries;
} source_origin;

#define COLUMN_NAME_SIZE 128

/* Each format's own struct starts with this one. */
struct annvil_vectors {
    const source_ops *ops;
    char *name;
    uint64_t rows;
    uint32_t dim;
    annvil_dtype dtype;
    annvil_metric metric; /* if the file declares one */
    bool column_major;    /* single rows are then slow to read */
    bool is_empty;        /* opening failed for lack of rows, which a shard is allowed */
    bool is_prefix;       /* the user asked for the first rows alone */
    bool is_borrowed;     /* memory, whatever its name says */
    bool random_access;   /* any rows can be read, from many threads at once */
    bool has_segments;    /* a stream whose parts can be read side by side */
    source_origin origin; /* set by annvil_vectors_open */
    id_kind id_kind;
    /* With IDS_UNCLEAR, why. With IDS_NONE, any columns that might have been meant. */
    annvil_error id_remark;
    bool ids_are_inferred; /* from more than a name that is or ends in "id", and a plain type */
    char column[COLUMN_NAME_SIZE], id_column[COLUMN_NAME_SIZE]; /* of a table, for reports */
};

/* A file, and the array or column in it that `file:name` picked. */
typedef struct source_request {
    input_file *file; /* a format that keeps it open moves it out, leaving zeros */
    const char *member;
    const annvil_vectors_options *options;
    task *task;
} source_request;

/* A file, a folder or glob of shards, or a whole data set. */
annvil_status source_open(const char *path, const annvil_vectors_options *options, task *t,
                          annvil_vectors **source);

/* One file alone. Close the source whether or not this succeeds. */
annvil_status source_open_file(const char *path, const annvil_vectors_options *options, task *t,
                               annvil_vectors **source);

/* Opens the file of a path that may end in `:name`; `*member` then points at that name. */
annvil_status open_with_member(const char *path, task *t, input_file *file, const char **member);

/* Allocates a format's zeroed struct of `size` bytes. */
annvil_status source_new(size_t size, const source_ops *ops, const char *name,
                         annvil_vectors **source, annvil_error *err);
/* For open_segment: allocates a copy of a format's struct, which owns only its name. */
annvil_status source_copy(const annvil_vectors *source, size_t size, const source_ops *ops,
                          annvil_vectors **copy, annvil_error *err);
annvil_status source_set_shape(annvil_vectors *source, uint64_t rows, uint64_t dim,
                               annvil_error *err);

/* Borrows `data`. */
annvil_status source_over_memory(const char *name, const void *data, uint64_t rows, uint32_t dim,
                                 annvil_dtype dtype, annvil_vectors **source, annvil_error *err);

/* Borrows `source`, and has no ids. Close `*range` whether or not this succeeds. */
annvil_status source_range(annvil_vectors *source, uint64_t first, uint64_t count,
                           annvil_vectors **range, annvil_error *err);
/* Row i is the row `rows[i]` of a source with random access. It borrows both, and reads the array
 * anew each time. Close `*selected` whether or not this succeeds. */
annvil_status source_select(annvil_vectors *source, const uint64_t *rows, uint64_t count,
                            annvil_vectors **selected, annvil_error *err);
/* How to compute a row of `dim` values from another. `scratch` starts as zeros, and passes from one
 * row to the next. */
typedef struct row_map {
    void (*apply)(const void *state, const void *row, void *scratch, void *mapped);
    const void *state;
    uint32_t dim;
    annvil_dtype dtype;
    size_t scratch_bytes;
} row_map;

/* Borrows `source`, and has no ids. Close `*mapped` whether or not this succeeds. */
annvil_status source_map(annvil_vectors *source, row_map map, annvil_vectors **mapped,
                         annvil_error *err);
/* As source_range, for all of its rows, with their ids. */
annvil_status source_borrow(annvil_vectors *source, const char *name, annvil_vectors **borrowed,
                            annvil_error *err);
/* Returns the in-memory vectors that the task's context lists under that name, or NULL. */
annvil_vectors *named_vectors(const task *t, const char *name);
/* Every call that is given a handle starts with this. The source may be NULL. */
static inline annvil_status source_watch(const annvil_vectors *source, task *t) {
    return source ? task_watch(t, &source->origin.files) : ANNVIL_OK;
}
/* For annvil_vectors_open, whose task has opened nothing else. */
annvil_status source_set_origin(annvil_vectors *source, const char *path,
                                const annvil_vectors_options *options, const task *t);
/* Hashes the source's first `rows` rows. */
annvil_status source_sha256(annvil_vectors *source, uint64_t rows, task *t, char hex[SHA256_HEX]);

static inline size_t source_row_bytes(const annvil_vectors *source) {
    return source->dim * dtype_size(source->dtype);
}

static inline bool source_has_ids(const annvil_vectors *source) {
    return source->id_kind == IDS_INTEGER || source->id_kind == IDS_STRING;
}

static inline annvil_status source_read(annvil_vectors *source, uint64_t first, size_t count,
                                        void *rows, annvil_error *err) {
    return source->ops->read(source, first, count, rows, err);
}

/* The rows from `first` on, or NULL if they have to be read. */
static inline const void *source_view(const annvil_vectors *source, uint64_t first) {
    return source->ops->view ? source->ops->view(source, first) : NULL;
}

typedef annvil_status row_visitor(void *state, uint64_t row, const void *stored, annvil_error *err);
/* Streams the rows in order, reporting progress as `stage`. */
annvil_status source_each_row(annvil_vectors *source, const char *stage, row_visitor *visit,
                              void *state, task *t);
/* All of the rows, in a new array. */
annvil_status source_load(annvil_vectors *source, void **rows, annvil_error *err);
/* The rows at sorted, distinct `positions`, in a new array. */
annvil_status source_gather(annvil_vectors *source, const uint64_t *positions, size_t count,
                            task *t, void **rows);
annvil_status source_each_id_in(annvil_vectors *source, uint64_t first, uint64_t end,
                                const id_visitor *visitor, annvil_error *err);
/* The ids of those rows, or of every row if `positions` is NULL. Empty if the source has none. */
annvil_status source_ids(annvil_vectors *source, const uint64_t *positions, size_t count,
                         id_list *ids, annvil_error *err);
