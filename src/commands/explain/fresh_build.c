#include "commands/explain/fresh_build.h"

#include "harness/queries/sample.h"

typedef struct fresh_build {
    const explanation *explanation;
    const fresh_plan *plan;
    task task;   /* of its own, since a scratch file is no input and its warnings are no user's */
    setup setup; /* the explained one, but for its index and map */
    sorted_rows rows;
    void *gathered;
    annvil_vectors *subset; /* NULL if the rows are the whole corpus */
    annvil_scratch *scratch;
    double seconds;
} fresh_build;

static annvil_status choose_rows(fresh_build *f) {
    const dataset *d = &f->setup.data;
    f->rows.rows = alloc_aligned(dataset_live_rows(d), sizeof *f->rows.rows);
    if (!f->rows.rows)
        return fail_memory(f->task.err);
    for (uint64_t row = 0; row < d->corpus->rows; row++)
        if (!bitset_has(d->excluded, row) && !bitset_has(f->plan->left_out, row))
            f->rows.rows[f->rows.count++] = row;
    if (f->rows.count == d->corpus->rows)
        return ANNVIL_OK;
    TRY(source_gather(d->corpus, f->rows.rows, f->rows.count, &f->task, &f->gathered));
    return source_over_memory(d->corpus->name, f->gathered, f->rows.count, d->corpus->dim,
                              d->corpus->dtype, &f->subset, f->task.err);
}

/* The new file is searched as the old one is, so that their speeds compare. */
static annvil_status build_file(fresh_build *f, annvil_vectors *rows) {
    const annvil_index *model = f->explanation->setup->index;
    const rebuild_recipe *recipe = &f->plan->recipe;
    annvil_audit_options options = f->setup.options;
    options.metric = recipe->metric ? recipe->metric : model->metric;
    options.thresholds = NULL;
    TRY(annvil_scratch_open(&f->scratch, f->task.err));
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/index", annvil_scratch_path(f->scratch));
    TRY(rebuild_file(model, rows, recipe, options.python, path, &f->task, &f->seconds));
    TRY(engine_open_file(path, &options, true, &f->task, &f->setup.index));
    return options.searcher == ANNVIL_SEARCHER_LIBRARY
               ? index_use_library(f->setup.index, options.python, &f->task)
               : ANNVIL_OK;
}

static annvil_status open_scratch_store(fresh_build *f, const annvil_vectors *rows) {
    annvil_index model = *f->explanation->setup->index;
    model.metric = f->plan->recipe.metric ? f->plan->recipe.metric : model.metric;
    return worker_index_like(&model, model.worker->name, rows, f->setup.options.python, &f->task,
                             &f->setup.index);
}

static annvil_status map_positions(fresh_build *f) {
    const annvil_index *index = f->setup.index;
    id_map *map = &f->setup.map;
    *map = (id_map){alloc_aligned(index->count, sizeof(uint64_t)), .positions = index->count,
                    .rows_repeat = f->setup.data.first_row_of_id != NULL};
    if (!map->row_of_position)
        return fail_memory(f->task.err);
    for (uint64_t position = 0; position < index->count; position++) {
        const uint64_t key = index_key(index, position);
        map->row_of_position[position] = key < f->rows.count ? f->rows.rows[key] : NO_NEIGHBOUR;
    }
    TRY(id_map_set_filter(map, &f->setup.data, f->task.err));
    return f->setup.data.own_rows ? sample_map_positions(map, &f->setup.data, f->task.err)
                                  : ANNVIL_OK;
}

static annvil_status measure_point(fresh_build *f, measurement *timed) {
    const explanation *x = f->explanation;
    TRY(setup_measure(&f->setup, &x->point, (progress_share){0, 1}, x->arena, &f->task, timed,
                      NULL));
    /* The fresh index's texts end with it. */
    const measurement *old = x->measured;
    const params *changed = &f->plan->recipe.build;
    timed->engine = old->engine;
    timed->build = old->build;
    for (size_t i = 0; i < changed->count; i++)
        params_set(&timed->build, changed->items[i].name, changed->items[i].value);
    timed->search = old->search;
    timed->effective = old->effective;
    timed->build_seconds = figure_of(f->seconds);
    timed->candidates = point_candidates(f->setup.index, &x->point);
    return ANNVIL_OK;
}

annvil_status find_lost_rows(const explanation *x, const setup *s, sorted_rows checked, task *t,
                             sorted_rows *lost) {
    *lost = (sorted_rows){arena_copy(x->arena, checked.rows, checked.count, sizeof *checked.rows),
                          checked.count};
    return lost->rows ? keep_unfindable(s, &x->point.setting, t, lost->rows, &lost->count)
                      : fail_memory(t->err);
}

/* A scratch store has no attributes to filter by, so under a filter its recall is not measured. */
static annvil_status build_and_measure(fresh_build *f, fresh_outcome *outcome) {
    const explanation *x = f->explanation;
    setup *s = &f->setup;
    const bool is_store = index_can(x->setup->index, CAN_PROBE);
    TRY(choose_rows(f));
    annvil_vectors *rows = f->subset ? f->subset : s->data.corpus;
    TRY(is_store ? open_scratch_store(f, rows) : build_file(f, rows));
    TRY(describe_structure(&x->diagnosis, s->index, &outcome->structure));
    if (f->plan->structure_only)
        return ANNVIL_OK;
    TRY(map_positions(f));
    build_costs costs = {.seconds = NAN};
    TRY(index_prepare(s->index,
                      &(index_inputs){rows, .queries = &s->query_rows, .costs = &costs,
                                      .filter = is_store ? NULL : s->map.position_filter},
                      &f->task));
    f->seconds = is_store ? costs.seconds : f->seconds;
    sorted_rows lost = {0};
    if (f->plan->checked.count)
        TRY(find_lost_rows(x, s, f->plan->checked, &f->task, &lost));
    outcome->lost_rows = lost.count;
    outcome->is_measured = !is_store || !s->data.filter;
    return outcome->is_measured ? measure_point(f, &outcome->measured) : ANNVIL_OK;
}

static const char *find_obstacle(const explanation *x) {
    if (dataset_live_rows(&x->setup->data) > MAX_REBUILT_ROWS)
        return arena_format(x->arena, "it has more than %d rows; 'annvil bench' builds any number",
                            MAX_REBUILT_ROWS);
    return index_can(x->setup->index, CAN_PROBE) ? NULL : rebuild_obstacle(x->setup->index);
}

annvil_status try_fresh_build(const explanation *x, const fresh_plan *plan,
                              fresh_outcome *outcome) {
    *outcome = (fresh_outcome){.obstacle = find_obstacle(x)};
    if (x->arena->failed)
        return fail_memory(x->task->err);
    if (outcome->obstacle)
        return ANNVIL_OK;
    fresh_build f = {x, plan, .setup = *x->setup};
    f.setup.index = NULL;
    f.setup.map = (id_map){0};
    annvil_context context = x->task->context;
    context.warn = NULL;
    annvil_error failure = {0};
    annvil_status status = task_begin(&f.task, &context, &failure);
    if (!status)
        status = build_and_measure(&f, outcome);
    id_map_close(&f.setup.map);
    annvil_index_close(f.setup.index);
    annvil_vectors_close(f.subset);
    free(f.gathered);
    free(f.rows.rows);
    task_end(&f.task);
    annvil_scratch_close(f.scratch);
    if (status == ANNVIL_E_CANCELLED || status == ANNVIL_E_MEMORY)
        return fail(x->task->err, status, "%s", failure.message);
    if (status)
        *outcome = (fresh_outcome){.obstacle = arena_text(x->arena, failure.message)};
    return x->arena->failed ? fail_memory(x->task->err) : ANNVIL_OK;
}

annvil_status add_fresh_remedy(const explanation *x, const fresh_outcome *outcome,
                               const char *name) {
    measurement named = outcome->measured;
    named.remedy = name;
    return outcome->is_measured ? LIST_ADD(x->arena, x->info->remedies, x->task->err, named)
                                : ANNVIL_OK;
}
