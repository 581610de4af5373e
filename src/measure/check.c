/* annvil_check: verifies a lock's hashes, measures again, and holds every floor. */
#include "base/text.h"
#include "engines/jammi_bundle.h"
#include "measure/audit.h"
#include "measure/lock.h"

#include <strings.h>

typedef struct locked_file {
    char *path;
    const char *role, *sha256;
    bool replaced; /* by a rebuilt index's own */
} locked_file;

typedef struct check {
    audit audit;
    annvil_check_options options;
    lock lock;
    locked_file *files;
    size_t file_count;
    char *paths[LOCK_FIELD_COUNT];
    annvil_audit_options inputs;
    annvil_filter_options filter;
    replaced_index replaced;
} check;

static annvil_status find_lock(check *c) {
    task *t = &c->audit.task;
    const char *path = c->options.lock ? c->options.lock : ".";
    if (!path_is_folder(path))
        return lock_read(&c->lock, path, t);
    char *inside = path_join(path, LOCK_NAME);
    annvil_status status;
    if (!inside)
        status = fail_memory(t->err);
    else if (path_exists(inside))
        status = lock_read(&c->lock, inside, t);
    else if (is_jammi_cache(path))
        status = lock_from_jammi_cache(&c->lock, path, t);
    else
        status = fail(t->err, ANNVIL_E_IO,
                      "%s: is missing, and its folder is no jammi cache; name the lock file, or "
                      "write one with 'annvil freeze'",
                      inside);
    free(inside);
    return status;
}

static bool belongs_to_index(const char *role) {
    return strncmp(role, "index", 5) == 0;
}

static bool frozen_through_library(const check *c) {
    const char *searcher = json_string_at(json_object_get(c->lock.json, "index"), "searcher");
    return searcher && strcmp(searcher, "library") == 0;
}

static annvil_status read_inputs(check *c) {
    const json_t *inputs = json_object_get(c->lock.json, "inputs");
    annvil_metric metric;
    TRY(annvil_metric_parse(json_string_at(json_object_get(c->lock.json, "data"), "metric"),
                            &metric, c->audit.task.err));
    const char *truth_as = json_string_at(inputs, "truth_as");
    c->filter.size = sizeof c->filter;
    c->inputs = (annvil_audit_options){
        .filter = &c->filter,
        .truth_as = !truth_as                      ? ANNVIL_AS_EVIDENT
                    : strcmp(truth_as, "ids") == 0 ? ANNVIL_AS_IDS
                                                   : ANNVIL_AS_ROWS,
        .size = sizeof c->inputs,
        .metric = metric,
        .memory_bytes = c->options.memory_bytes,
        .search_threads = c->options.search_threads,
        .timeout_seconds = c->options.timeout_seconds,
        .python = c->options.python,
        .searcher = c->options.searcher || !frozen_through_library(c) ? c->options.searcher
                                                                      : ANNVIL_SEARCHER_LIBRARY,
        .first_rows = (uint64_t)json_integer_value(json_object_get(inputs, "first_rows")),
        .allow_shared_ids = json_is_true(json_object_get(inputs, "allow_shared_ids"))};
    for (size_t i = 0; i < LOCK_FIELD_COUNT; i++) {
        const char *value = json_string_at(inputs, lock_fields[i].key);
        if (value && lock_value_is_path(&lock_fields[i], value)) {
            value = c->paths[i] = path_join(c->lock.folder, value);
            if (!value)
                return fail_memory(c->audit.task.err);
        }
        *lock_field_in(&c->inputs, &lock_fields[i]) = value;
    }
    return ANNVIL_OK;
}

static annvil_status read_files(check *c) {
    const json_t *files = json_object_get(c->lock.json, "files");
    c->files = alloc_zeroed(json_array_size(files), sizeof *c->files);
    if (!c->files)
        return fail_memory(c->audit.task.err);
    for (; c->file_count < json_array_size(files); c->file_count++) {
        const json_t *file = json_array_get(files, c->file_count);
        c->files[c->file_count] =
            (locked_file){path_join(c->lock.folder, json_string_at(file, "path")),
                          json_string_at(file, "role"), json_string_at(file, "sha256"), false};
        if (!c->files[c->file_count].path)
            return fail_memory(c->audit.task.err);
    }
    return ANNVIL_OK;
}

static bool has_sidecar(const char *index, const char *extension) {
    char *path = path_with_extension(index, extension);
    const bool found = path && path_exists(path);
    free(path);
    return found;
}

/* A rebuilt index brings its own sidecars. It keeps the locked rowmap only if it has none, and a
 * lock without a corpus keeps the old index for its vectors, or dropped rows would go unseen. */
static annvil_status swap_in_rebuilt_index(check *c) {
    if (!address_kind(c->inputs.index) != !address_kind(c->options.index))
        return fail(
            c->audit.task.err, ANNVIL_E_USAGE,
            "%s: floors cannot pass between a file and a database; freeze the new index on its own",
            c->lock.path);
    if (address_kind(c->options.index)) {
        c->inputs.index = c->options.index;
        return ANNVIL_OK;
    }
    const bool keeps_old_index = !c->inputs.corpus;
    if (keeps_old_index && path_same_file(c->inputs.index, c->options.index))
        return fail(c->audit.task.err, ANNVIL_E_MISMATCH,
                    "%s: was frozen without a corpus, so the truth needs the old index; write the "
                    "new one to another path, or freeze with --corpus",
                    c->lock.path);
    const bool has_rowmap = has_sidecar(c->options.index, ".rowmap");
    const bool brings_thresholds = has_sidecar(c->options.index, ".threshold") && !keeps_old_index;
    if (c->inputs.ids && has_rowmap && !c->options.ids)
        return fail(c->audit.task.err, ANNVIL_E_MISMATCH,
                    "%s: has a rowmap beside it, and the floors were frozen with --ids %s; say "
                    "which map it goes with by --ids",
                    c->options.index, c->inputs.ids);
    const bool brings_ids = c->options.ids || has_rowmap;
    c->replaced = (replaced_index){keeps_old_index ? c->inputs.index : NULL, c->inputs.ids};
    c->inputs.index = c->options.index;
    if (brings_ids)
        c->inputs.ids = c->options.ids;
    if (brings_thresholds)
        c->inputs.thresholds = NULL;
    for (locked_file *file = c->files; file < c->files + c->file_count; file++) {
        const bool is_rowmap = strcmp(file->role, ROLE_ROWMAP) == 0;
        const bool is_map = is_rowmap || strcmp(file->role, "ids") == 0;
        if (is_rowmap && !brings_ids)
            c->inputs.ids = file->path;
        const bool is_thresholds = strcmp(file->role, "thresholds") == 0;
        file->replaced = !keeps_old_index && (is_map          ? brings_ids
                                              : is_thresholds ? brings_thresholds
                                                              : belongs_to_index(file->role));
    }
    return ANNVIL_OK;
}

/* All of them in one message, and before any time goes into hashing. */
static annvil_status refuse_lfs_pointers(const check *c) {
    char pointers[600] = "";
    for (const locked_file *file = c->files; file < c->files + c->file_count; file++)
        if (!file->replaced && file_head_has(file->path, LFS_MAGIC))
            text_list_add(pointers, sizeof pointers, path_name(file->path));
    if (*pointers)
        return fail(c->audit.task.err, ANNVIL_E_FORMAT,
                    "%s: these files are Git LFS pointers, not the data: %s; run 'git lfs pull'",
                    c->lock.folder, pointers);
    return ANNVIL_OK;
}

static annvil_status verify_file(check *c, const locked_file *file) {
    task *t = &c->audit.task;
    const json_t *digest;
    for (const char *const *output = t->context.outputs; output && *output; output++)
        TRY(refuse_overwrite(file->path, *output, t->err));
    TRY(audit_digest(&c->audit, file->path, &digest));
    const char *actual = json_string_at(digest, "sha256");
    if (strncasecmp(actual, file->sha256, strlen(file->sha256)) == 0)
        return ANNVIL_OK;
    return fail(t->err, ANNVIL_E_MISMATCH,
                "%s: hash mismatch: its SHA-256 starts %.16s, and %.16s was frozen; restore the "
                "file, or %s",
                file->path, actual, file->sha256,
                belongs_to_index(file->role) && !c->options.index
                    ? "pass --index to hold a rebuilt index to the floors"
                    : "freeze again if the change is meant");
}

/* A sidecar that appeared since the freeze would change the measurement unseen. */
static annvil_status refuse_unlocked_inputs(const check *c) {
    const task *t = &c->audit.task;
    for (const task_input *input = t->inputs; input < t->inputs + t->input_count; input++) {
        bool known = strcmp(input->role, "lock") == 0 ||
                     (c->options.index && belongs_to_index(input->role)) ||
                     (c->options.ids && strcmp(input->role, "ids") == 0);
        for (size_t i = 0; i < c->file_count && !known; i++)
            known = !c->files[i].replaced && path_same_file(c->files[i].path, input->path);
        if (!known)
            return fail(t->err, ANNVIL_E_MISMATCH,
                        "%s: would be read, but was not frozen and has no hash; remove it, or "
                        "freeze again",
                        input->path);
    }
    return ANNVIL_OK;
}

/* A library loads another version's file without a word, and may search it differently. */
static annvil_status verify_searcher(check *c) {
    const study *s = &c->audit.study;
    const json_t *index = json_object_get(c->lock.json, "index");
    const char *library = index_library(s->index), *locked = json_string_at(index, "library");
    const char *frozen =
        json_string_at(index, frozen_through_library(c) ? "searcher_version" : "library_version");
    if (!s->library && frozen_through_library(c))
        task_warn(&c->audit.task,
                  "the floors were frozen through the library, and annvil's reader searches now");
    if (!s->library || !frozen || (locked && strcmp(locked, library) != 0) ||
        strcmp(frozen, library_version(s->library)) == 0)
        return ANNVIL_OK;
    return fail(c->audit.task.err, ANNVIL_E_MISMATCH,
                "%s: was frozen with %s version %s, and version %s is installed; install the "
                "frozen one, or freeze again",
                c->lock.path, library, frozen, library_version(s->library));
}

/* Live data grows, and a server is upgraded, under the same floors. */
static void note_server_changes(check *c) {
    const study *s = &c->audit.study;
    const double rows = json_number_at(json_object_get(c->lock.json, "data"), "rows");
    const char *version = json_string_at(json_object_get(c->lock.json, "index"), "library_version");
    if (rows != (double)s->corpus->rows)
        task_warn(&c->audit.task, "%s: has %" PRIu64 " rows, and the floors were frozen on %.0f",
                  s->corpus->name, s->corpus->rows, rows);
    if (version && strcmp(version, s->index->version) != 0)
        task_warn(&c->audit.task, "%s: runs %s %s, and the floors were frozen with %s",
                  s->index->file.path, index_library(s->index), s->index->version, version);
}

static annvil_status verify_description(check *c) {
    const study *s = &c->audit.study;
    task *t = &c->audit.task;
    const json_t *data = json_object_get(c->lock.json, "data");
    const json_t *index = json_object_get(c->lock.json, "index");
    const struct {
        const char *key;
        uint64_t actual;
    } counts[] = {{"rows", s->corpus->rows}, {"dim", s->index->dim}, {"queries", s->queries->rows}};
    const char *stated_in = json_string_at(index, "stated_in");
    stated_in = stated_in ? stated_in : c->lock.path;
    const bool is_live = index_database(s->index) != NULL;
    for (size_t i = is_live && s->vector_index ? 1 : 0; i < COUNT_OF(counts); i++)
        if (json_object_get(data, counts[i].key) &&
            json_number_at(data, counts[i].key) != (double)counts[i].actual)
            return fail(t->err, ANNVIL_E_MISMATCH,
                        "%s: gives %s as %.0f, and the files have %" PRIu64
                        "; restore them as one set, or freeze again",
                        stated_in, counts[i].key, json_number_at(data, counts[i].key),
                        counts[i].actual);
    if (is_live) {
        note_server_changes(c);
        return ANNVIL_OK;
    }
    const char *version = json_string_at(index, "library_version");
    if (!c->options.index)
        return check_stated_version(s->index, version, stated_in, t->err);
    if (s->marked_rows)
        task_warn(t, "%s: marks %" PRIu64 " rows as deleted, and they are left out of the truth",
                  s->index->file.path, s->marked_rows);
    const char *library = json_string_at(index, "library");
    if (library && strcmp(library, index_library(s->index)) != 0)
        task_warn(t, "%s: was written by %s, and the floors were frozen with %s",
                  s->index->file.path, index_library(s->index), library);
    else if (check_stated_version(s->index, version, stated_in, NULL))
        task_warn(t, "%s: was written by version %s, and the floors were frozen with %s",
                  s->index->file.path, s->index->version, version);
    return ANNVIL_OK;
}

static annvil_status plan_point(check *c, const json_t *locked, size_t *place) {
    const engine *e = c->audit.study.index->engine;
    point p = {c->audit.study.index->usual, (uint32_t)json_number_at(locked, "k"),
               .on_curve = true};
    annvil_error problem;
    const char *name;
    json_t *value;
    json_object_foreach(json_object_get(locked, "search"), name, value) {
        if (!setting_assign_json(e, &p.setting, name, value, &problem))
            continue;
        if (c->options.index)
            return fail(c->audit.task.err, ANNVIL_E_MISMATCH,
                        "%s: cannot be searched at the settings in %s (%s); freeze it on its own",
                        c->options.index, c->lock.path, problem.message);
        return fail(c->audit.task.err, ANNVIL_E_FORMAT, "%s: %s; restore it, or freeze again",
                    c->lock.path, problem.message);
    }
    return audit_add_point(&c->audit, p, place);
}

static annvil_status suggest_explain(const check *c, const json_t *floors, json_t *gate) {
    size_t i = 0;
    while (json_is_true(json_object_get(json_array_get(floors, i), "passed")))
        i++;
    annvil_audit_options inputs = c->inputs;
    inputs.index = c->audit.study.options.index; /* which has lost any password */
    char *line = explain_command_line(inputs, json_array_get(floors, i));
    json_t *text = line ? json_text(line) : NULL;
    free(line);
    return json_put(gate, "explain_command", text, c->audit.task.err);
}

static annvil_status hold_floors(check *c) {
    json_t *record = c->audit.record->json, *floors = json_array(), *locked;
    annvil_error *err = c->audit.task.err;
    size_t verified = 0, i, place;
    for (i = 0; i < c->file_count; i++)
        verified += !c->files[i].replaced;
    json_t *gate =
        json_pack("{so si sb so}", "lock", json_text(c->lock.path), "hashes_verified",
                  (int)verified, "rebuilt_index", c->options.index != NULL, "floors", floors);
    TRY(json_put(record, "gate", gate, err));
    bool all_held = true;
    json_array_foreach(json_object_get(c->lock.json, "points"), i, locked) {
        TRY(plan_point(c, locked, &place));
        const json_t *measured = json_array_get(json_object_get(record, "points"), place);
        const double observed = json_number_at(measured, "recall");
        const bool held = observed >= json_number_at(locked, "floor") - FLOOR_TOLERANCE;
        all_held = all_held && held;
        json_t *floor =
            json_pack("{si sO sf sb}", "point", (int)place, "search",
                      json_object_get(measured, "search"), "observed", observed, "passed", held);
        TRY(json_push(floors, floor, err));
        if (json_object_update_missing(floor, locked) != 0)
            return fail_memory(err);
    }
    json_t *reference = json_object_get(c->lock.json, "reference");
    if (reference)
        TRY(json_put(record, "reference", json_incref(reference), err));
    if (!all_held)
        TRY(suggest_explain(c, floors, gate));
    return json_put(gate, "passed", json_boolean(all_held), err);
}

static annvil_status run_check(check *c, const annvil_check_options *options) {
    audit *a = &c->audit;
    TRY(options_copy(&c->options, sizeof c->options, options, a->task.err));
    TRY(check_reserved(c->options.reserved, a->task.err));
    if (c->options.ids && !c->options.index)
        return fail(a->task.err, ANNVIL_E_USAGE, "--ids is for a rebuilt index, and needs --index");
    TRY(find_lock(c));
    TRY(read_inputs(c));
    TRY(read_files(c));
    if (c->options.index)
        TRY(swap_in_rebuilt_index(c));
    TRY(refuse_lfs_pointers(c));
    for (size_t i = 0; i < c->file_count; i++)
        if (!c->files[i].replaced)
            TRY(verify_file(c, &c->files[i]));

    TRY(study_open(&a->study, &c->inputs, c->replaced.path ? &c->replaced : NULL, &a->task));
    TRY(refuse_unlocked_inputs(c));
    TRY(verify_description(c));
    TRY(verify_searcher(c));
    size_t i, place;
    json_t *locked;
    json_array_foreach(json_object_get(c->lock.json, "points"), i, locked) {
        TRY(plan_point(c, locked, &place));
    }
    TRY(audit_measure(a));
    return hold_floors(c);
}

annvil_status annvil_check(const annvil_check_options *options, const annvil_context *context,
                           annvil_record **record, annvil_error *err) {
    check c = {0};
    annvil_status status = audit_begin(&c.audit, "check", context, err);
    if (!status)
        status = run_check(&c, options);
    for (size_t i = 0; i < c.file_count; i++)
        free(c.files[i].path);
    for (size_t i = 0; i < LOCK_FIELD_COUNT; i++)
        free(c.paths[i]);
    free(c.files);
    lock_close(&c.lock);
    return audit_end(&c.audit, status, record);
}
