/* The search over one index's settings, for a recall or for a largest loss of nDCG. */
#include "commands/tune/tune.h"

/* A query's change in nDCG lies in [-1, 1]. As a share of this many steps it can stand for its
 * hits, so that one search serves both targets. */
#define LOSS_STEPS (1U << 24)

void score_losses(const tuner *u, const measurement *m, uint32_t *scores) {
    const dataset *d = &u->audit.setup.data;
    for (size_t query = 0; query < d->queries->rows; query++) {
        const double ndcg = m->per_query.ndcg.items[query];
        const double exact = relevance_of_list(&d->qrels.labels, d->truth, query, m->k).ndcg;
        scores[query] = isnan(ndcg) ? 0 : (uint32_t)((1 + ndcg - exact) / 2 * LOSS_STEPS);
    }
}

/* nDCG depends on the order of the results, so any re-ranking must really be done. */
static annvil_status run_for_loss(tuner *u, const point *p, step_run *run, tune_trial *trial) {
    setup rough = u->audit.setup;
    rough.speed_is_rough = true;
    arena lists = {0};
    measurement m;
    const annvil_status status =
        setup_measure(&rough, p, (progress_share){0, 1}, &lists, &u->audit.task, &m, NULL);
    if (!status) {
        score_losses(u, &m, run->hits);
        run->seconds = (double)rough.data.queries->rows / m.qps.value;
        trial->recall = m.recall;
        trial->ndcg_loss = figure_of(m.relevance->ndcg_loss);
    }
    arena_free(&lists);
    return status;
}

static annvil_status run_step(void *state, step_run *run) {
    tuner *u = state;
    const setup *s = &u->audit.setup;
    task *t = &u->audit.task;
    const point p = point_of_step(u, run->step);
    const params search = setting_params(s->index->engine, &p.setting, true);
    tune_trial trial = {.search = params_kept(&u->audit.record->arena, search)};
    if (u->judges_loss) {
        TRY(run_for_loss(u, &p, run, &trial));
    } else {
        TRY(setup_measure_hits(s, &p, t, run->hits, &run->seconds));
        trial.recall = mean_recall(u->search.basis, run->hits);
    }
    return LIST_ADD(&u->audit.record->arena, u->result.trials, t->err, trial);
}

/* Labels are of all the rows, so a part of them is searched for a recall that is usual. */
#define RECALL_FOR_ANY_LOSS 0.9

annvil_status begin_search(tuner *u) {
    const dataset *d = &u->audit.setup.data;
    const query_labels *labels = d->qrels.labels.of_query;
    param_search_clear(&u->search);
    u->search = (param_search){.basis = dataset_basis(d, u->result.k), .run = run_step, .state = u};
    u->result.trials.count = 0;
    u->judges_loss = u->options.max_ndcg_loss > 0 && labels;
    u->target = u->judges_loss          ? (1 - u->options.max_ndcg_loss) / 2
                : u->options.target > 0 ? u->options.target
                                        : RECALL_FOR_ANY_LOSS;
    if (!u->judges_loss)
        return ANNVIL_OK;
    uint64_t *steps = arena_alloc(&u->audit.scratch, d->queries->rows, sizeof *steps);
    if (!steps)
        return fail_memory(u->audit.task.err);
    for (size_t query = 0; query < d->queries->rows; query++)
        steps[query] = labels[query].is_labelled ? LOSS_STEPS : 0;
    u->search.basis = (recall_basis){d->queries->rows, LOSS_STEPS, .matches = steps};
    return ANNVIL_OK;
}

const sweep_step *best_step(const tuner *u) {
    const param_sweep *last = &u->search.sweeps[u->search.sweep_count - 1];
    const sweep_step *best = last->steps;
    for (const sweep_step *step = last->steps; step < last->steps + last->count; step++)
        best = step->recall > best->recall ? step : best;
    return best;
}

static bool is_within_limits(const tuner *u, const measurement *m) {
    return (u->options.max_p99_ms == 0 || m->latency_ms.p99.value <= u->options.max_p99_ms) &&
           (u->size.max_bytes == 0 || m->index_bytes.value <= u->size.max_bytes);
}

static bool is_better(const tuner *u, const measurement *m, const measurement *other) {
    if (u->options.minimize == ANNVIL_MINIMIZE_MEMORY &&
        m->index_bytes.value != other->index_bytes.value)
        return m->index_bytes.value < other->index_bytes.value;
    return m->qps.value > other->qps.value;
}

/* Deeper re-ranking at no lower effort is only more work, whatever a noisy timing says. */
static bool lowers_effort(const tuner *u, const point *deeper, size_t place) {
    const point other = point_of_step(u, u->search.chosen[place]);
    const engine *e = u->audit.setup.index->engine;
    return setting_effort(e, &deeper->setting) < setting_effort(e, &other.setting);
}

/* An engine's answers may vary between runs, and the verdict must hold for the run that is
 * reported. So this goes up the sweep until one does, or else sets `*step` to NULL. */
static annvil_status time_until_met(tuner *u, const sweep_step **step, progress_share share,
                                    measurement_list *timed) {
    param_search *search = &u->search;
    const param_sweep *sweep = &search->sweeps[(*step)->sweep];
    for (; *step < sweep->steps + sweep->count; ++*step) {
        const point p = point_of_step(u, *step);
        TRY(audit_measure_point(&u->audit, &p, share, timed, NULL));
        const measurement *m = &timed->items[timed->count - 1];
        if (u->judges_loss)
            score_losses(u, m, search->hits);
        if (hits_meet_target(search, (*step)->sweep,
                             u->judges_loss ? search->hits : m->per_query.hits.items))
            return ANNVIL_OK;
        const tune_trial trial = {m->search, m->recall,
                                  figure_of(u->judges_loss ? m->relevance->ndcg_loss : NAN)};
        TRY(LIST_ADD(&u->audit.record->arena, u->result.trials, u->audit.task.err, trial));
        timed->count--;
    }
    *step = NULL;
    return ANNVIL_OK;
}

annvil_status time_chosen_steps(tuner *u, measurement_list *timed, size_t *best) {
    param_search *search = &u->search;
    for (size_t i = 0; i < search->chosen_count; i++) {
        const sweep_step *step = search->chosen[i];
        TRY(time_until_met(u, &step, (progress_share){i, search->chosen_count}, timed));
        if (step)
            search->chosen[timed->count - 1] = step;
    }
    const size_t count = *best = search->chosen_count = timed->count;
    for (size_t i = 0; i < count; i++) {
        const point p = point_of_step(u, search->chosen[i]);
        measurement *m = &timed->items[i];
        if (u->size.bytes > 0)
            m->index_bytes =
                figure_of(u->size.bytes + (p.setting.rerank > 1 ? u->size.rerank_bytes : 0));
        if (is_within_limits(u, m) && (*best == count || (lowers_effort(u, &p, *best) &&
                                                          is_better(u, m, &timed->items[*best]))))
            *best = i;
    }
    return ANNVIL_OK;
}

void take_choice(tuner *u, size_t place) {
    const annvil_index *index = u->audit.setup.index;
    annvil_record *record = u->audit.record;
    const point chosen = point_of_step(u, u->search.chosen[place]);
    record->choice = &record->points.items[place];
    /* A server re-ranks only if the caller's statement says so. */
    const bool caller_reranks =
        chosen.setting.rerank > 1 &&
        (!index->reranks_itself || (index_can(index, WORKS_IN_SERVER) && !index->engine->apply[2]));
    /* An upper bound can rule a setting out, but cannot show that one is enough. */
    u->gate.passed = !setup_gives_upper_bounds(&u->audit.setup);
    u->result.verdict = u->gate.passed ? "met" : "not ruled out";
    u->result.rerank_candidates =
        figure_if(caller_reranks, (double)point_candidates(index, &chosen));
    /* A worker may have raised the effort, from a value that its library would refuse. */
    setting applied = chosen.setting;
    const parameter *effort = effort_parameter(index->engine);
    const param_value *raised =
        effort && index->worker ? params_find(&record->choice->effective, effort->names[0]) : NULL;
    if (raised)
        params_set(&applied.values, effort->names[0], *raised);
    u->result.apply = line_to_apply(index, &applied, &record->arena);
}
