/* annvil_tune: searches an index's parameters for a target, and gives the verdict. */
#include "commands/tune/tune.h"

#include "engines/worker/worker_engine.h"

#define DEFAULT_K 10

static annvil_status not_reachable(tuner *u, const char *cause) {
    u->result.verdict = "not reachable";
    u->result.cause = cause;
    return ANNVIL_OK;
}

/* Otherwise no ceiling shows what more would find, and the sweep is searched to its top. */
static bool has_more_effort(const tuner *u) {
    return !u->efforts_are_named && !u->judges_loss && index_can(u->audit.setup.index, CAN_INSPECT);
}

static annvil_status find_ceiling(tuner *u) {
    setup *s = &u->audit.setup;
    task *t = &u->audit.task;
    annvil_record *record = u->audit.record;
    const point p = point_of_step(u, best_step(u));
    diagnosis d;
    annvil_status status = diagnosis_open(&d, &u->audit, p.k, point_candidates(s->index, &p));
    if (!status)
        status = audit_measure_point(&u->audit, &p, (progress_share){0, 1}, &record->points,
                                     &u->ceiling);
    if (!status)
        status = diagnose(&d, &p, &u->ceiling, &u->lost);
    annvil_neighbours_close(d.scan);
    TRY(status);
    for (size_t query = 0; query < s->data.queries->rows && has_more_effort(u); query++)
        u->ceiling.counts.hits[query] += u->lost.of_query[query][CAUSE_EFFORT];
    if (u->judges_loss)
        score_losses(u, record->points.items, u->ceiling.counts.hits);
    return ARENA_SET(&record->arena, record->points.items->loss, t->err, loss_by_cause(&u->lost));
}

/* Tells a target that is out of reach, and why, from one that more queries could show to be met. */
static annvil_status explain_shortfall(tuner *u) {
    const param_search *search = &u->search;
    double *recalls = sorted_recalls(search, u->ceiling.counts.hits);
    const interval bounds = mean_interval(recalls, counted_queries(search->basis));
    const measurement *best = u->audit.record->points.items;
    const tune_ceiling ceiling =
        u->judges_loss ? (tune_ceiling){best->recall, best->recall_interval}
                       : (tune_ceiling){mean_recall(search->basis, u->ceiling.counts.hits), bounds};
    TRY(ARENA_SET(&u->audit.record->arena, u->result.ceiling, u->audit.task.err, ceiling));
    if (bounds.high >= search->target) {
        const double needed =
            values_to_decide(recalls, counted_queries(search->basis), search->target,
                             sweep_tail(search, search->sweep_count - 1));
        u->result.verdict = "undecided";
        u->result.more_queries =
            figure_of(floor(fmax(needed - (double)counted_queries(search->basis), 1)));
        return ANNVIL_OK;
    }
    int main_cause = CAUSE_TIES;
    for (int which = 1; which < CAUSES; which++)
        if (u->lost.total[which] > u->lost.total[main_cause] &&
            (which != CAUSE_EFFORT || !has_more_effort(u)))
            main_cause = which;
    return not_reachable(u, cause_name(main_cause));
}

/* Times each sweep's cheapest setting in full, and takes the fastest within --max-p99. */
static annvil_status choose_fastest(tuner *u) {
    measurement_list *points = &u->audit.record->points;
    size_t best;
    points->count = 0;
    TRY(time_chosen_steps(u, points, &best));
    if (points->count == 0) {
        point_answers_free(&u->ceiling);
        TRY(find_ceiling(u));
        return explain_shortfall(u);
    }
    if (best == points->count)
        return not_reachable(u, "latency");
    take_choice(u, best);
    return ANNVIL_OK;
}

/* Recall can stall and then rise again. Where no ceiling can show that it will not, the last sweep
 * is searched to its top. */
static annvil_status search_sweeps(tuner *u) {
    param_search *search = &u->search;
    for (bool again = true; again && !search->chosen_count;) {
        TRY(search_for_target(search, u->target, u->audit.task.err));
        if (!search->chosen_count && !has_more_effort(u))
            TRY(search_past_plateau(search));
        if (!search->chosen_count)
            TRY(widen_sweeps(u, &again));
    }
    return ANNVIL_OK;
}

static annvil_status search_up_to_ceiling(tuner *u) {
    param_search *search = &u->search;
    TRY(find_ceiling(u));
    const bool is_above = hits_meet_target(search, search->sweep_count - 1, u->ceiling.counts.hits);
    return is_above ? search_past_plateau(search) : ANNVIL_OK;
}

static annvil_status take_k(tuner *u, const annvil_audit_options *inputs) {
    annvil_error *err = u->audit.task.err;
    annvil_audit_options o;
    TRY(options_copy(&o, sizeof o, inputs, err));
    if (o.ks && o.ks[0] && o.ks[1])
        return fail(err, ANNVIL_E_USAGE, "tune takes one k, since each needs its own setting");
    u->result.k = o.ks && *o.ks ? *o.ks : DEFAULT_K;
    TRY(check_k(u->result.k, err));
    if (u->options.max_ndcg_loss == 0)
        return check_target(u->options.target, err);
    if (u->options.target != 0)
        return fail(err, ANNVIL_E_USAGE, "tune takes either --target or --max-ndcg-loss");
    return check_max_loss_option(u->options.max_ndcg_loss, o.qrels, err);
}

static annvil_status take_options(tuner *u, const annvil_tune_options *given) {
    const annvil_tune_options *o = &u->options;
    annvil_error *err = u->audit.task.err;
    TRY(options_copy(&u->options, sizeof u->options, given, err));
    TRY(check_reserved(o->reserved | o->reserved_too, err));
    if (!(o->max_p99_ms >= 0 && isfinite(o->max_p99_ms)))
        return fail(err, ANNVIL_E_USAGE, "--max-p99 takes milliseconds above 0");
    u->result = (tune_info){figure_if(o->target > 0, o->target),
                            .max_ndcg_loss = figure_if(o->max_ndcg_loss > 0, o->max_ndcg_loss),
                            .max_p99_ms = figure_if(o->max_p99_ms > 0, o->max_p99_ms)};
    u->audit.record->tune = &u->result;
    u->audit.record->gate = &u->gate;
    return ANNVIL_OK;
}

annvil_status check_data_for_tuning(const tuner *u, const dataset *d, bool allows_rows) {
    annvil_error *err = u->audit.task.err;
    if (u->options.max_ndcg_loss > 0)
        TRY(labels_check_max_loss(&d->qrels, d->truth, u->result.k, u->options.max_ndcg_loss, err));
    if (!dataset_queries_are_rows(d) || allows_rows)
        return ANNVIL_OK;
    return fail(err, ANNVIL_E_MISMATCH,
                "%s: %" PRIu64 " of %" PRIu64 " queries are corpus rows, so a setting that "
                "meets the target on them may miss it on others; use held-out queries, or pass "
                "--allow-shared-ids if yours are rows too",
                d->queries->name, dataset_leaked_queries(d), d->queries->rows);
}

static annvil_status tune_settings(tuner *u, const annvil_audit_options *inputs) {
    audit *a = &u->audit;
    TRY(setup_open(&a->setup, inputs, NULL, &a->task));
    a->setup.judges_latency = u->options.max_p99_ms > 0;
    TRY(dataset_check_k(&a->setup.data, u->result.k, a->task.err));
    if (a->setup.index->store)
        TRY(worker_start_sweep_for(a->setup.index, u->result.k, &a->task));
    TRY(begin_search(u));
    TRY(plan_sweeps(u));
    TRY(audit_find_truth(a, u->result.k, 0));
    TRY(check_data_for_tuning(u, &a->setup.data, a->setup.options.allow_shared_ids));
    TRY(search_sweeps(u));
    if (!u->search.chosen_count)
        TRY(search_up_to_ceiling(u));
    return u->search.chosen_count ? choose_fastest(u) : explain_shortfall(u);
}

static annvil_status run_tune(tuner *u, const annvil_audit_options *inputs,
                              const annvil_tune_options *given) {
    TRY(take_options(u, given));
    TRY(take_k(u, inputs));
    return (searches_builds(&u->options) ? tune_builds : tune_settings)(u, inputs);
}

annvil_status annvil_tune(const annvil_audit_options *audit_options,
                          const annvil_tune_options *options, const annvil_context *context,
                          annvil_record **record, annvil_error *err) {
    annvil_error own; /* the reasons of failed builds pass through it */
    tuner u = {0};
    annvil_status status = audit_begin(&u.audit, "tune", context, &own);
    if (!status)
        status = run_tune(&u, audit_options, options);
    point_answers_free(&u.ceiling);
    param_search_clear(&u.search);
    status = audit_end(&u.audit, status, record);
    if (status && err)
        *err = own;
    return status;
}
