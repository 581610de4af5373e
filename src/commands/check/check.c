/* annvil_check: verifies a lock's hashes, measures again, and holds every floor. */
#include "commands/check/check.h"

#include "commands/check/row_limits.h"

static const recall_floor *first_default_point(const lock *l) {
    FOR_EACH (point, l->points)
        if (point->at_default)
            return point;
    return NULL;
}

static void warn_of_new_default(check *c, const recall_floor *locked, const char *effort) {
    const value_text before = setting_text(&(setting){.values = locked->search}, effort),
                     now = setting_text(&c->audit.setup.index->defaults, effort);
    if (!params_find(&locked->search, effort) || text_equal(before.text, now.text))
        return;
    c->former_default = arena_format(&c->audit.record->arena, "%s=%s", effort, before.text);
    task_warn(&c->audit.task,
              "the index's own setting has changed: it was frozen at %s=%s, and is now %s=%s",
              effort, before.text, effort, now.text);
}

/* Users get the setting that an index comes with, whatever the old one came with. */
static annvil_status plan_point(check *c, recall_floor *locked) {
    const annvil_index *index = c->audit.setup.index;
    const engine *e = index->engine;
    const parameter *effort = effort_parameter(e);
    const bool at_default = locked->at_default;
    point p = {c->audit.setup.index->defaults, locked->k, at_default, .on_curve = true};
    if (at_default && effort && locked == first_default_point(&c->lock))
        warn_of_new_default(c, locked, effort->names[0]);
    if (at_default)
        return audit_add_point(&c->audit, p, &locked->point);
    if (!first_default_point(&c->lock))
        p.setting.rerank = 0;
    annvil_error problem;
    for (size_t i = 0; i < locked->search.count; i++) {
        param named = locked->search.items[i];
        /* A store's effort ends at its rows, which may be fewer by now. */
        if (effort && effort->sweep && index->store && strcmp(named.name, effort->names[0]) == 0 &&
            param_number(named.value) > effort->max && effort->max >= index->count)
            named.value = INTEGER_VALUE(effort->max);
        if (!setting_assign(e, &p.setting, named.name, named.value, &problem))
            continue;
        if (c->options.index)
            return fail(c->audit.task.err, ANNVIL_E_MISMATCH,
                        "%s: cannot be searched at the settings in %s (%s); freeze it on its own",
                        c->options.index, c->lock.path, problem.message);
        return fail(c->audit.task.err, ANNVIL_E_FORMAT, "%s: %s; restore it, or freeze again",
                    c->lock.path, problem.message);
    }
    return audit_add_point(&c->audit, p, &locked->point);
}

static annvil_status suggest_explain(const check *c, recall_floor missed) {
    annvil_audit_options inputs = c->inputs;
    inputs.index = c->audit.setup.options.index; /* which has lost any password */
    inputs.against_stored = c->audit.setup.against_stored;
    inputs.deleted_in_index = c->audit.setup.map.marked_rows > 0;
    /* explain would rescore a jammi bundle, although this floor does not. */
    if (c->audit.setup.index->defaults.rerank && !params_find(&missed.search, "rerank"))
        params_set(&missed.search, "rerank", INTEGER_VALUE(1));
    annvil_record *r = c->audit.record;
    r->gate->explain_command = explain_command_line(inputs, &missed, &r->arena);
    return r->gate->explain_command ? ANNVIL_OK : fail_memory(c->audit.task.err);
}

/* A lock that does not count its distinct queries has floors for the mean over all of them. */
static double observed_recall(const check *c, const measurement *m) {
    recall_basis basis = dataset_basis(&c->audit.setup.data, m->k);
    if (!basis.repeats || c->lock.data.distinct_queries.known)
        return m->recall;
    basis.repeats = NULL;
    return mean_recall(basis, m->per_query.hits.items);
}

static annvil_status hold_floors(check *c) {
    annvil_record *r = c->audit.record;
    gate_info gate = {.passed = true,
                      .rebuilt_index = c->options.index != NULL,
                      .lock = c->lock.path,
                      .hashes_verified = c->lock.files.count,
                      .former_default = c->former_default,
                      .floors = c->lock.points};
    r->reference = c->lock.reference;
    TRY(ARENA_SET(&r->arena, r->gate, c->audit.task.err, gate));
    FOR_EACH (floor, gate.floors) {
        floor->search = r->points.items[floor->point].search;
        floor->observed = observed_recall(c, &r->points.items[floor->point]);
        floor->passed = floor->observed >= floor->floor - FLOOR_TOLERANCE;
        if (floor->max_ndcg_loss.known) {
            const relevance_figures *relevance = r->points.items[floor->point].relevance;
            floor->ndcg_loss = figure_of(relevance ? relevance->ndcg_loss : NAN);
            floor->passed &= floor_holds_ndcg(floor);
        }
        if (!floor->passed && r->gate->passed)
            TRY(suggest_explain(c, *floor));
        r->gate->passed &= floor->passed;
    }
    return ANNVIL_OK;
}

static annvil_status run_check(check *c, const annvil_check_options *options) {
    audit *a = &c->audit;
    TRY(options_copy(&c->options, sizeof c->options, options, a->task.err));
    TRY(check_reserved(c->options.reserved, a->task.err));
    if (c->options.ids && !c->options.index)
        return fail(a->task.err, ANNVIL_E_USAGE, "--ids is for a rebuilt index, and needs --index");
    TRY(check_open_monitoring(c));
    TRY(check_find_inputs(c));
    TRY(check_verify_files(c));
    c->terms.avoids_cache = true;
    TRY(setup_open(&a->setup, &c->inputs, &c->terms, &a->task));
    TRY(check_verify_setup(c));
    a->setup.speed_is_rough = true;
    FOR_EACH (locked, c->lock.points)
        TRY(plan_point(c, locked));
    TRY(audit_measure(a));
    TRY(hold_floors(c));
    const input_info *lock_file = audit_digest(a, c->lock.path);
    c->lock_sha256 = lock_file ? arena_text(&c->arena, lock_file->sha256) : NULL;
    return c->lock.live ? row_limits_hold(a, c->lock.live, check_earlier_rows(c)) : ANNVIL_OK;
}

annvil_status annvil_check(const annvil_check_options *options, const annvil_context *context,
                           annvil_record **record, annvil_error *err) {
    annvil_error own; /* the history keeps the reason of a failure */
    check c = {0};
    annvil_status status = audit_begin(&c.audit, "check", context, &own);
    if (!status)
        status = run_check(&c, options);
    status = audit_end(&c.audit, status, record);
    if (status != ANNVIL_E_CANCELLED) {
        const annvil_status written =
            check_write_monitoring(&c, *record, own.message, status ? NULL : &own);
        status = status ? status : written;
    }
    if (status) {
        annvil_record_close(*record);
        *record = NULL;
    }
    if (status && err)
        *err = own;
    lock_close(&c.lock);
    arena_free(&c.arena);
    return status;
}
