#include "formats/source.h"

#include "base/secrets.h"
#include "formats/array/faiss_flat.h"
#include "formats/array/foreign_files.h"
#include "formats/data_set_files.h"
#include "formats/shards.h"
#include "formats/table/table.h"

annvil_status source_new(size_t size, const source_ops *ops, const char *name,
                         annvil_vectors **source, annvil_error *err) {
    *source = alloc_zeroed(1, size);
    if (!*source)
        return fail_memory(err);
    (*source)->ops = ops;
    (*source)->name = strdup(name);
    return (*source)->name ? ANNVIL_OK : fail_memory(err);
}

annvil_status source_copy(const annvil_vectors *source, size_t size, const source_ops *ops,
                          annvil_vectors **copy, annvil_error *err) {
    TRY(source_new(size, ops, source->name, copy, err));
    memcpy(*copy + 1, source + 1, size - sizeof *source);
    (*copy)->dtype = source->dtype;
    (*copy)->rows = source->rows;
    (*copy)->dim = source->dim;
    return ANNVIL_OK;
}

annvil_status source_set_shape(annvil_vectors *source, uint64_t rows, uint64_t dim,
                               annvil_error *err) {
    source->is_empty = rows == 0;
    if (rows == 0 || dim == 0)
        return fail(err, ANNVIL_E_FORMAT, "%s: holds no vectors; check how it was written",
                    source->name);
    if (dim > ANNVIL_MAX_DIM)
        return fail(err, ANNVIL_E_UNSUPPORTED,
                    "%s: has %" PRIu64
                    " dimensions, and the limit is %d; each vector must be a row",
                    source->name, dim, ANNVIL_MAX_DIM);
    source->rows = rows;
    source->dim = (uint32_t)dim;
    return ANNVIL_OK;
}

annvil_status open_with_member(const char *path, task *t, input_file *file, const char **member) {
    *member = NULL;
    *file = (input_file){0};
    char *prefix = strdup(path);
    if (!prefix)
        return fail_memory(t->err);
    for (char *colon = strchr(prefix, ':'); colon && !path_exists(path);
         colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        if (path_exists(prefix)) {
            *member = path + (colon - prefix) + 1;
            break;
        }
        *colon = ':';
    }
    const annvil_status status = input_open(file, prefix, t);
    free(prefix);
    return status;
}

static annvil_status open_by_format(const source_request *request, annvil_vectors **source) {
    const input_file *file = request->file;
    if (file->size == 0)
        return fail(request->task->err, ANNVIL_E_FORMAT,
                    "%s: is empty; write, copy or download it again", file->path);
    if (is_flat_faiss(file))
        return flat_faiss_open(request, source);
    if (table_format_of(file))
        return table_source_open(request, source);
    if (array_format_of(file) || may_be_untyped_bigann(file))
        return array_source_open(request, source);
    return fail(
        request->task->err, ANNVIL_E_UNSUPPORTED,
        "%s: is not a vector file that annvil reads; use Parquet, Arrow, npy, npz, safetensors, "
        "HDF5, CSV, TSV, JSON, GloVe text, fvecs, bvecs, ivecs, fbin, u8bin, i8bin or IDX",
        file->path);
}

annvil_status source_open_file(const char *path, const annvil_vectors_options *options, task *t,
                               annvil_vectors **source) {
    input_file file;
    source_request request = {.file = &file, .options = options, .task = t};
    *source = NULL;
    annvil_status status = open_with_member(path, t, &file, &request.member);
    if (!status)
        status = open_by_format(&request, source);
    input_close(&file);
    explain_foreign_file(path, false, status, t);
    return status;
}

static annvil_status keep_first_rows(annvil_vectors *source, uint64_t rows, annvil_error *err) {
    if (rows > source->rows)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: has %" PRIu64 " rows, fewer than the first %" PRIu64
                    " that were asked for",
                    source->name, source->rows, rows);
    source->is_prefix = rows > 0;
    source->rows = rows ? rows : source->rows;
    return ANNVIL_OK;
}

annvil_vectors *named_vectors(const task *t, const char *name) {
    const annvil_named_vectors *named = t->context.inputs;
    while (named && named->name && strcmp(named->name, name) != 0)
        named++;
    return named && named->name ? named->vectors : NULL;
}

static annvil_status open_named(const char *name, const annvil_vectors_options *options, task *t,
                                annvil_vectors **source) {
    (void)options;
    TRY(task_add_input(t, name));
    TRY(source_watch(named_vectors(t, name), t));
    return source_borrow(named_vectors(t, name), name, source, t->err);
}

annvil_status source_open(const char *path, const annvil_vectors_options *options, task *t,
                          annvil_vectors **source) {
    dataset_location part;
    *source = NULL;
    if (is_server_address(path))
        return fail(t->err, ANNVIL_E_UNSUPPORTED,
                    "%s: is a database, which can only be an audit's index, truth's corpus or "
                    "bench's engine",
                    path);
    annvil_status status =
        dataset_locate(path, options->queries ? PART_QUERIES : PART_CORPUS, t, &part);
    path = part.path ? part.path : path;
    if (!status)
        status = (named_vectors(t, path) ? open_named
                  : names_shards(path)   ? shards_open
                                         : source_open_file)(path, options, t, source);
    if (!status) {
        (*source)->metric = part.metric ? part.metric : (*source)->metric;
        status = keep_first_rows(*source, options->first_rows, t->err);
    }
    free(part.path);
    if (status) {
        annvil_vectors_close(*source);
        *source = NULL;
    }
    return status;
}

annvil_status source_set_origin(annvil_vectors *source, const char *path,
                                const annvil_vectors_options *options, const task *t) {
    source_origin *origin = &source->origin;
    const char *const columns[SOURCE_COLUMN_OPTIONS] = {options->column, options->id_column,
                                                        options->preferred_column,
                                                        options->preferred_id_column};
    TRY(watch_add_all(&origin->files, &t->watched, t->err));
    if (origin->files.count == 0 || named_vectors(t, path))
        return ANNVIL_OK;
    origin->queries = options->queries;
    origin->path = path_absolute(path);
    bool complete = origin->path != NULL;
    for (size_t i = 0; i < SOURCE_COLUMN_OPTIONS; i++) {
        origin->columns[i] = columns[i] ? strdup(columns[i]) : NULL;
        complete &= !columns[i] || origin->columns[i];
    }
    return complete ? ANNVIL_OK : fail_memory(t->err);
}

uint64_t annvil_vectors_rows(const annvil_vectors *vectors) {
    return vectors->rows;
}

uint32_t annvil_vectors_dim(const annvil_vectors *vectors) {
    return vectors->dim;
}

annvil_metric annvil_vectors_metric(const annvil_vectors *vectors) {
    return vectors->metric;
}

void annvil_vectors_close(annvil_vectors *vectors) {
    if (!vectors)
        return;
    if (vectors->ops->close)
        vectors->ops->close(vectors);
    watch_free(&vectors->origin.files);
    free(vectors->origin.path);
    for (size_t i = 0; i < SOURCE_COLUMN_OPTIONS; i++)
        free(vectors->origin.columns[i]);
    free(vectors->name);
    free(vectors);
}
