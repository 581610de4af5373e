/* Opens an index with whichever engine recognises its content. */
#include "engines/engine.h"

static const engine *const engines[] = {&usearch_engine};

static annvil_status open_with_engine(const char *path, const annvil_index_options *options,
                                      task *t, annvil_index *index) {
    TRY(input_open(&index->file, path, t));
    TRY(input_map(&index->file, t->err));
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        if (engines[i]->recognises(index->file.mapped, index->file.size)) {
            index->engine = engines[i];
            return index->engine->open(index, options, t);
        }
    return fail(t->err, ANNVIL_E_FORMAT,
                "%s: is not a usearch 2.x index, or its start is damaged or truncated; check the "
                "path, or restore the file",
                path);
}

annvil_status index_open(const char *path, const annvil_index_options *options, task *t,
                         annvil_index **index) {
    *index = alloc_zeroed(1, sizeof **index);
    if (!*index)
        return fail_memory(t->err);
    t->role = "index";
    const annvil_status status = open_with_engine(path, options, t, *index);
    if (status) {
        annvil_index_close(*index);
        *index = NULL;
    }
    return status;
}

annvil_status annvil_index_open(const char *path, const annvil_index_options *options,
                                const annvil_context *context, annvil_index **index,
                                annvil_error *err) {
    task t;
    annvil_index_options known;
    *index = NULL;
    annvil_status status = task_begin(&t, context, err);
    if (!status)
        status = options_copy(&known, sizeof known, options, err);
    if (!status)
        status = index_open(path, &known, &t, index);
    task_end(&t);
    return status;
}

uint64_t annvil_index_largest_key(const annvil_index *index) {
    uint64_t largest = 0;
    for (uint64_t position = 0; position < index->count; position++)
        if (!bitset_has(index->removed, position))
            largest = max_u64(largest, index->keys[position]);
    return largest;
}

void annvil_index_close(annvil_index *index) {
    if (!index)
        return;
    if (index->state)
        index->engine->close(index->state);
    input_close(&index->file);
    free(index->id_map);
    free(index);
}

annvil_status index_check_queries(const annvil_index *index, const annvil_vectors *queries,
                                  annvil_error *err) {
    if (!stored_accepts(index->rows, queries->dtype, queries->dim))
        return fail(
            err, ANNVIL_E_MISMATCH,
            "%s: has %u dimensions, and the index %s has %u; use the vectors that the index "
            "was built for",
            queries->name, queries->dim, index->file.path, index->rows->dim);
    return ANNVIL_OK;
}
