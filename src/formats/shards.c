/* A reader has one shard open at a time, so their number is not limited by open files or by memory.
 */
#include "formats/shards.h"

#include "base/arena.h"

typedef struct shard_source {
    annvil_vectors base;
    id_list files;
    uint64_t *starts; /* each shard's first row, then the row count */
    size_t count;
    annvil_vectors_options options;
    arena names; /* of the options' columns */
    annvil_vectors *open;
    size_t open_shard;
} shard_source;

static annvil_status reopen(const shard_source *s, size_t shard, annvil_vectors **opened,
                            annvil_error *err) {
    annvil_vectors *file = NULL;
    task quiet; /* whatever there was to say was said when the shards were counted */
    annvil_status status = task_begin(&quiet, NULL, err);
    if (!status)
        status = source_open_file(id_list_at(&s->files, shard), &s->options, &quiet, &file);
    task_end(&quiet);
    if (!status && (!file || file->rows != s->starts[shard + 1] - s->starts[shard] ||
                    file->dim != s->base.dim || file->dtype != s->base.dtype))
        status = fail(err, ANNVIL_E_IO, "%s: changed while it was being read",
                      id_list_at(&s->files, shard));
    if (status)
        annvil_vectors_close(file);
    *opened = status ? NULL : file;
    return status;
}

static annvil_status switch_to(shard_source *s, size_t shard, annvil_error *err) {
    if (s->open && s->open_shard == shard)
        return ANNVIL_OK;
    annvil_vectors_close(s->open);
    s->open_shard = shard;
    return reopen(s, shard, &s->open, err);
}

static size_t shard_of(const shard_source *s, uint64_t row) {
    size_t shard = 0;
    while (s->starts[shard + 1] <= row)
        shard++;
    return shard;
}

static annvil_status open_shard(annvil_vectors *base, uint64_t row, annvil_vectors **opened,
                                uint64_t *first, annvil_error *err) {
    const shard_source *s = (const shard_source *)base;
    const size_t shard = shard_of(s, row);
    *first = s->starts[shard];
    return reopen(s, shard, opened, err);
}

static annvil_status read_rows(annvil_vectors *base, uint64_t first, size_t count, void *rows,
                               annvil_error *err) {
    shard_source *s = (shard_source *)base;
    size_t shard = s->starts[s->open_shard] <= first ? s->open_shard : 0;
    for (size_t done = 0, part; done < count; done += part) {
        while (s->starts[shard + 1] <= first + done)
            shard++;
        part = min_u64(count - done, s->starts[shard + 1] - first - done);
        TRY(switch_to(s, shard, err));
        TRY(source_read(s->open, first + done - s->starts[shard], part,
                        (uint8_t *)rows + done * source_row_bytes(base), err));
    }
    return ANNVIL_OK;
}

static void close_segment(annvil_vectors *base) {
    annvil_vectors_close(((shard_source *)base)->open);
}

static annvil_status open_segment(annvil_vectors *base, uint64_t row, annvil_vectors **segment,
                                  uint64_t *end, annvil_error *err) {
    static const source_ops ops = {.read = read_rows, .close = close_segment};
    const shard_source *s = (const shard_source *)base;
    TRY(source_copy(base, sizeof *s, &ops, segment, err));
    shard_source *copy = (shard_source *)*segment;
    copy->open = NULL;
    copy->open_shard = shard_of(s, row);
    *end = min_u64(s->starts[copy->open_shard + 1], base->rows);
    return ANNVIL_OK;
}

typedef struct shifted_visitor {
    const id_visitor *visitor;
    uint64_t start;
} shifted_visitor;

static annvil_status visit_shifted(void *state, uint64_t row, const char *id, size_t length,
                                   annvil_error *err) {
    const shifted_visitor *shifted = state;
    return shifted->visitor->visit(shifted->visitor->state, shifted->start + row, id, length, err);
}

static annvil_status each_id_in(annvil_vectors *base, uint64_t first, uint64_t end,
                                const id_visitor *visitor, annvil_error *err) {
    shard_source *s = (shard_source *)base;
    for (size_t shard = 0; shard < s->count; shard++) {
        const uint64_t start = s->starts[shard], from = max_u64(first, start),
                       to = min_u64(end, s->starts[shard + 1]);
        if (from >= to)
            continue;
        TRY(switch_to(s, shard, err));
        TRY(source_each_id_in(s->open, from - start, to - start,
                              &(id_visitor){visit_shifted, &(shifted_visitor){visitor, start}},
                              err));
    }
    return ANNVIL_OK;
}

static void close_source(annvil_vectors *base) {
    shard_source *s = (shard_source *)base;
    annvil_vectors_close(s->open);
    id_list_free(&s->files);
    free(s->starts);
    arena_free(&s->names);
}

static annvil_status keep_options(shard_source *s, const annvil_vectors_options *options,
                                  annvil_error *err) {
    s->options = *options;
    s->options.first_rows = 0;
    s->options.column = arena_text(&s->names, options->column);
    s->options.id_column = arena_text(&s->names, options->id_column);
    s->options.preferred_column = arena_text(&s->names, options->preferred_column);
    s->options.preferred_id_column = arena_text(&s->names, options->preferred_id_column);
    return s->names.failed ? fail_memory(err) : ANNVIL_OK;
}

static annvil_status adopt_or_compare(annvil_vectors *all, const annvil_vectors *shard,
                                      annvil_error *err) {
    if (all->dim == 0) {
        all->dim = shard->dim;
        all->has_segments = true;
        all->dtype = shard->dtype;
        all->id_kind = shard->id_kind;
        all->id_remark = shard->id_remark;
        all->ids_are_inferred = shard->ids_are_inferred;
        memcpy(all->column, shard->column, sizeof all->column);
        memcpy(all->id_column, shard->id_column, sizeof all->id_column);
    }
    /* Other formats' libraries may not open two files at once. */
    all->has_segments &= shard->has_segments;
    if (shard->dim != all->dim || shard->dtype != all->dtype || shard->id_kind != all->id_kind)
        return fail(err, ANNVIL_E_MISMATCH,
                    "%s: has %u %s dimensions%s, and the shards before it have %u %s; all shards "
                    "must be alike",
                    shard->name, shard->dim, dtype_name(shard->dtype),
                    shard->id_kind != all->id_kind ? " and another kind of id" : "", all->dim,
                    dtype_name(all->dtype));
    return ANNVIL_OK;
}

static annvil_status count_shard(shard_source *s, task *t) {
    const char *path = id_list_at(&s->files, s->count);
    annvil_vectors *shard;
    annvil_status status = source_open_file(path, &s->options, t, &shard);
    const uint64_t start = s->starts[s->count], rows = status ? 0 : shard->rows;
    if (!status)
        status = adopt_or_compare(&s->base, shard, t->err);
    else if (shard && shard->is_empty)
        status = ANNVIL_OK;
    annvil_vectors_close(shard);
    s->starts[++s->count] = start + rows;
    if (!status)
        task_note(t, "shard %zu of %zu: %s, %" PRIu64 " rows from row %" PRIu64, s->count,
                  s->files.count, path, rows, start);
    return status;
}

annvil_status shards_open(const char *path, const annvil_vectors_options *options, task *t,
                          annvil_vectors **source) {
    static const source_ops ops = {.read = read_rows,
                                   .each_id_in = each_id_in,
                                   .close = close_source,
                                   .open_shard = open_shard,
                                   .open_segment = open_segment};
    TRY(source_new(sizeof(shard_source), &ops, path, source, t->err));
    shard_source *s = (shard_source *)*source;
    TRY(keep_options(s, options, t->err));
    annvil_error left_out;
    TRY(shards_list(path, &s->files, &left_out, t->err));
    if (*left_out.message)
        task_note(t, "shard list leaves out %s", left_out.message);
    for (const char *const *output = t->context.outputs; output && *output; output++)
        if (would_be_a_shard(path, id_list_at(&s->files, 0), *output))
            return fail(t->err, ANNVIL_E_USAGE,
                        "%s: would become one more shard of %s; write elsewhere", *output, path);
    s->starts = alloc_zeroed(s->files.count + 1, sizeof *s->starts);
    if (!s->starts)
        return fail_memory(t->err);
    const uint64_t wanted = options->first_rows ? options->first_rows : UINT64_MAX;
    while (s->count < s->files.count && s->starts[s->count] < wanted) {
        TRY(task_progress(t, "counting rows", s->count, s->files.count));
        TRY(count_shard(s, t));
    }
    return source_set_shape(*source, s->starts[s->count], s->base.dim, t->err);
}
