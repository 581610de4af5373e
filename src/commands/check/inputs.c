/* Which files a check reads: those of the lock, with a rebuilt index in place of the old one. */
#include "commands/check/check.h"

#include "engines/files/jammi_bundle.h"

static annvil_status find_lock(check *c) {
    task *t = &c->audit.task;
    const char *path = c->options.lock ? c->options.lock : ".";
    if (!path_is_folder(path))
        return lock_read(&c->lock, path, t);
    const char *inside = arena_adopt(&c->audit.scratch, path_join(path, LOCK_NAME));
    if (!inside)
        return fail_memory(t->err);
    if (path_exists(inside))
        return lock_read(&c->lock, inside, t);
    if (is_jammi_cache(path, &c->audit.scratch))
        return lock_from_jammi_cache(&c->lock, path, t);
    return fail(t->err, ANNVIL_E_IO,
                "%s: is missing; name the lock file, or write one with 'annvil freeze'", inside);
}

static annvil_status read_inputs(check *c) {
    lock_inputs *locked = &c->lock.inputs;
    annvil_audit_options *o = &c->inputs;
    annvil_metric metric;
    TRY(annvil_metric_parse(c->lock.data.metric, &metric, c->audit.task.err));
    locked->filter.size = sizeof locked->filter;
    *o = locked->options;
    o->size = sizeof *o;
    o->filter = &locked->filter;
    o->metric = metric;
    o->allow_shared_ids = locked->allow_shared_ids;
    if (locked->truth_as)
        o->truth_as = strcmp(locked->truth_as, "ids") == 0 ? ANNVIL_AS_IDS : ANNVIL_AS_ROWS;
    o->memory_bytes = c->options.memory_bytes;
    o->search_threads = c->options.search_threads;
    o->timeout_seconds = c->options.timeout_seconds;
    o->python = c->options.python;
    o->searcher = c->options.searcher || !frozen_through_library(c) ? c->options.searcher
                                                                    : ANNVIL_SEARCHER_LIBRARY;
    for (const lock_field *field = lock_fields; field < lock_fields + LOCK_FIELD_COUNT; field++) {
        const char **value = lock_field_in(o, field);
        if (*value && lock_value_is_path(field, *value))
            TRY(lock_resolve_path(&c->lock, value, c->audit.task.err));
    }
    if (o->model && *o->model == '.')
        TRY(lock_resolve_path(&c->lock, &o->model, c->audit.task.err));
    return ANNVIL_OK;
}

/* A lock that does not say was frozen on one file: without a corpus against its stored vectors, and
 * with the rows that it marks as deleted left out. A rebuilt index inherits no such marks. */
static void read_terms_of_truth(check *c) {
    const optional_bool against_stored = c->lock.data.against_stored;
    const figure marks = c->lock.data.deleted_in_index;
    c->terms.segment_alone = !against_stored.known;
    c->terms.sampled_ids = c->lock.data.sampled_ids;
    c->terms.infers_no_ids = !c->lock.data.has_id_column;
    c->terms.keyless_marks_stay = !marks.known;
    c->inputs.against_stored = against_stored.known ? against_stored.value : !c->inputs.corpus;
    c->inputs.deleted_in_index = marks.known ? marks.value > 0 : !c->options.index;
    if (c->lock.live)
        c->inputs.deleted_in_index = c->lock.live->deleted_in_index;
}

static bool has_sidecar(check *c, const char *extension) {
    const char *path =
        arena_adopt(&c->audit.scratch, path_with_extension(c->options.index, extension));
    return path && path_exists(path);
}

/* As a table's own folder is, whose table has another name in another folder. */
static bool is_named_as_its_table(const annvil_audit_options *o) {
    const char *name = path_name(o->index);
    const size_t length = o->table ? strlen(o->table) : 0;
    return length && strncmp(name, o->table, length) == 0 && name[length] == '.';
}

/* A rebuilt index brings its own sidecars. It keeps the locked rowmap only if it has none, and a
 * lock without a corpus keeps the old index for its vectors, or dropped rows would go unseen. */
static annvil_status swap_in_rebuilt_index(check *c) {
    if (!is_server_address(c->inputs.index) != !is_server_address(c->options.index))
        return fail(
            c->audit.task.err, ANNVIL_E_USAGE,
            "%s: floors cannot pass between a file and a database; freeze the new index on its own",
            c->lock.path);
    if (!c->lock.index.store != !store_address_of(c->options.index).store)
        return fail(c->audit.task.err, ANNVIL_E_USAGE,
                    "%s: floors cannot pass between a store and another kind of index; check the "
                    "path, or freeze the new index on its own",
                    c->lock.path);
    if (is_server_address(c->options.index) || c->lock.index.store) {
        if (c->lock.index.store && is_named_as_its_table(&c->inputs))
            c->inputs.table = NULL;
        c->inputs.index = c->options.index;
        return ANNVIL_OK;
    }
    const bool keeps_old_index = !c->inputs.corpus && !c->lock.live;
    if (keeps_old_index && path_same_file(c->inputs.index, c->options.index))
        return fail(c->audit.task.err, ANNVIL_E_MISMATCH,
                    "%s: was frozen without a corpus, so the truth needs the old index; write the "
                    "new one to another path, or freeze with --corpus",
                    c->lock.path);
    const bool has_rowmap = has_sidecar(c, ".rowmap");
    const bool brings_thresholds = has_sidecar(c, ".threshold") && !keeps_old_index;
    if (c->inputs.ids && has_rowmap && !c->options.ids)
        return fail(c->audit.task.err, ANNVIL_E_MISMATCH,
                    "%s: has a rowmap beside it, and the floors were frozen with --ids %s; say "
                    "which map it goes with by --ids",
                    c->options.index, c->inputs.ids);
    const bool brings_ids = c->options.ids || has_rowmap;
    c->terms.replaced_index = keeps_old_index ? c->inputs.index : NULL;
    c->terms.replaced_ids = c->inputs.ids;
    c->inputs.index = c->options.index;
    if (brings_ids)
        c->inputs.ids = c->options.ids;
    if (brings_thresholds)
        c->inputs.thresholds = NULL;
    size_t kept = 0;
    FOR_EACH (file, c->lock.files) {
        const bool is_rowmap = strcmp(file->role, ROLE_ROWMAP) == 0;
        const bool is_map = is_rowmap || strcmp(file->role, "ids") == 0;
        if (is_rowmap && !brings_ids)
            c->inputs.ids = file->path;
        const bool is_thresholds = strcmp(file->role, "thresholds") == 0;
        const bool is_replaced = is_map          ? brings_ids
                                 : is_thresholds ? brings_thresholds
                                                 : belongs_to_index(file->role);
        if (keeps_old_index || !is_replaced)
            c->lock.files.items[kept++] = *file;
    }
    c->lock.files.count = kept;
    return ANNVIL_OK;
}

annvil_status check_find_inputs(check *c) {
    TRY(find_lock(c));
    TRY(read_inputs(c));
    read_terms_of_truth(c);
    FOR_EACH (file, c->lock.files)
        TRY(lock_resolve_path(&c->lock, &file->path, c->audit.task.err));
    return c->options.index ? swap_in_rebuilt_index(c) : ANNVIL_OK;
}
