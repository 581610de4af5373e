/* One trial of a build: it is built, and its cheapest search setting is found and timed. */
#include "commands/tune/builds.h"

#include "record/codec.h"

/* A walk with a larger share of the rows as its ef has visited most of them. */
#define ROWS_PER_EF 20
#define MIN_TOP_EF 256
#define MAX_TOP_EF 4096
#define EF_PER_NEIGHBOUR 16

params scaled_build(const build_tuner *b, params build, uint64_t rows) {
    const double lists = params_number(&build, "nlist");
    const double factor = sqrt((double)rows / (double)b->whole.corpus->rows);
    if (lists > 0)
        params_set(&build, "nlist", INTEGER_VALUE(fmax(round(lists * factor), 1)));
    return build;
}

/* A saved file must meet the target alone, and an engine that re-ranks has builds that do so. */
bool caller_may_rerank(const build_tuner *b, const tuned_engine *e) {
    return !b->tuner->options.save_index && !worker_find_declared(e->planner->worker, "rerank");
}

static double original_bytes(const dataset *d) {
    return (double)d->corpus->rows * (double)source_row_bytes(d->corpus);
}

annvil_status use_index(build_tuner *b, const tuned_engine *e, const built_index *built,
                        const dataset_part *part) {
    tuner *u = b->tuner;
    const dataset *d = &part->data;
    const uint64_t rows = d->corpus->rows;
    setup *s = &u->audit.setup;
    *s = (setup){.options = b->inputs,
                 .data = *d,
                 .map = part->map,
                 .index = built->index,
                 .query_rows = {d->queries, d->query_rows},
                 .has_originals = built->may_rerank,
                 .judges_latency = u->options.max_p99_ms > 0};
    s->options.settings = e->searches.items;
    s->speed_is_rough = !s->judges_latency && u->options.minimize != ANNVIL_MINIMIZE_LATENCY;
    u->max_ef = (uint32_t)max_u64(min_u64(max_u64(rows / ROWS_PER_EF, MIN_TOP_EF), MAX_TOP_EF),
                                  (uint64_t)EF_PER_NEIGHBOUR * u->result.k);
    u->size = (index_size){
        built->costs.index_bytes - built->costs.rerank_bytes,
        built->index->reranks_itself ? built->costs.rerank_bytes : original_bytes(d),
        rows == b->whole.corpus->rows && isfinite(b->search.max_bytes) ? b->search.max_bytes : 0};
    TRY(worker_replace_queries(built->index, &s->query_rows, b->task));
    return begin_search(u);
}

annvil_status build_index(build_tuner *b, const planned_build *planned, const dataset_part *part,
                          built_index *built) {
    const tuned_engine *e = planned->range->engine;
    const dataset *d = &part->data;
    annvil_index model = *e->planner;
    model.built.values = scaled_build(b, planned->estimate.build, d->corpus->rows);
    const code_state *code =
        &b->search.codes.items[planned->range->first_code + planned->places[0]];
    *built = (built_index){.may_rerank = caller_may_rerank(b, e) && !code->is_enough};
    TRY(worker_index_like(&model, e->spec, d->corpus, b->inputs.python, b->task, &built->index));
    built->index->worker->progress.stage = "building";
    TRY(index_prepare(built->index,
                      &(index_inputs){d->corpus,
                                      .queries = &(query_rows){d->queries, d->query_rows},
                                      .seed = b->inputs.seed, .costs = &built->costs},
                      b->task));
    return use_index(b, e, built, part);
}

void built_index_close(built_index *built) {
    annvil_index_close(built->index);
    *built = (built_index){0};
}

build_trial trial_of(build_trial trial, const char *outcome, const measurement *m) {
    trial.outcome = outcome;
    trial.search = m->search;
    trial.recall = figure_of(m->recall);
    trial.recall_interval = m->recall_interval;
    trial.ndcg_loss = figure_of(m->relevance ? m->relevance->ndcg_loss : NAN);
    trial.ndcg_loss_interval = m->relevance ? m->relevance->ndcg_loss_interval : (interval){0};
    trial.qps = m->qps;
    trial.p99_ms = m->latency_ms.p99;
    trial.index_bytes = m->index_bytes.known ? m->index_bytes : trial.index_bytes;
    return trial;
}

annvil_status note_shortfall(build_tuner *b, const char *outcome, build_trial *trial) {
    tuner *u = b->tuner;
    const point best = point_of_step(u, best_step(u));
    measurement_list measured = {0};
    u->audit.setup.speed_is_rough = true;
    TRY(audit_measure_point(&u->audit, &best, (progress_share){0, 1}, &measured, NULL));
    *trial = trial_of(*trial, outcome, measured.items);
    return ANNVIL_OK;
}

static annvil_status search_settings(build_tuner *b, built_index *built, build_trial *trial) {
    tuner *u = b->tuner;
    trial->build_seconds = figure_of(built->costs.seconds);
    trial->index_bytes = figure_of(u->size.bytes);
    trial->bytes_without_rerank = trial->index_bytes;
    if (!trial->index_bytes.known &&
        (u->options.minimize == ANNVIL_MINIMIZE_MEMORY || u->options.max_memory_bytes))
        return worker_blame(&built->index->worker->worker, FAULT_ERROR, b->task->err,
                            "it does not say how large its index is");
    u->search.is_confirmed_later = true;
    TRY(plan_sweeps(u));
    TRY(search_for_target(&u->search, u->target, b->task->err));
    measurement_list timed = {0};
    size_t best;
    TRY(time_chosen_steps(u, &timed, &best));
    if (timed.count == 0)
        return note_shortfall(b, TRIAL_SHORT, trial);
    if (best == timed.count) {
        const bool is_large =
            u->size.max_bytes > 0 && timed.items->index_bytes.value > u->size.max_bytes;
        *trial = trial_of(*trial, is_large ? TRIAL_LARGE : TRIAL_SLOW, timed.items);
        return ANNVIL_OK;
    }
    built->chosen = point_of_step(u, u->search.chosen[best]).setting;
    *trial = trial_of(*trial, TRIAL_PASSED, &timed.items[best]);
    return ANNVIL_OK;
}

annvil_status list_trial(build_tuner *b, build_trial trial) {
    /* With few rows, a pilot is of all of them, and serves as the full trial too. */
    FOR_EACH (known, b->tuner->result.builds)
        if (known->rows == trial.rows && text_equal(known->engine, trial.engine) &&
            params_equal(&known->build, &trial.build) && text_equal(known->outcome, trial.outcome))
            return ANNVIL_OK;
    arena *a = &b->tuner->audit.record->arena;
    trial.search = params_kept(a, trial.search);
    return LIST_ADD(a, b->tuner->result.builds, b->task->err, trial);
}

annvil_status run_trial(build_tuner *b, const planned_build *planned, const dataset_part *part,
                        built_index *built, build_trial *trial) {
    const uint64_t rows = part->data.corpus->rows;
    *trial = (build_trial){planned->range->engine->planner->engine->name, planned->estimate.build,
                           .rows = rows};
    task_note(b->task, "trying %s %s on %" PRIu64 " rows", trial->engine,
              text_or(codec_params_text(&trial->build, &b->tuner->audit.scratch), ""), rows);
    annvil_status status = build_index(b, planned, part, built);
    if (!status)
        status = search_settings(b, built, trial);
    if (status &&
        (status == ANNVIL_E_CANCELLED || !built->index || !built->index->worker->worker.fault))
        return status;
    if (status) {
        trial->outcome = TRIAL_FAILED;
        trial->reason = b->task->err->message;
    }
    TRY(journal_add(&b->journal, (journal_entry){.trial = trial}, b->task->err));
    *trial = b->journal.trials.items[b->journal.trials.count - 1]; /* which owns its texts */
    return ANNVIL_OK;
}

const build_trial *saved_trial(const build_tuner *b, const planned_build *planned, uint64_t rows) {
    FOR_EACH (trial, b->journal.trials)
        if (trial->rows == rows && params_equal(&trial->build, &planned->estimate.build) &&
            text_equal(trial->engine, planned->range->engine->planner->engine->name))
            return trial;
    return NULL;
}

double cost_of_trial(const build_tuner *b, const build_trial *trial) {
    const uint32_t objective = b->tuner->options.minimize;
    const figure cost = objective == ANNVIL_MINIMIZE_MEMORY    ? trial->index_bytes
                        : objective == ANNVIL_MINIMIZE_LATENCY ? figure_of(1 / trial->qps.value)
                                                               : trial->build_seconds;
    return cost.known ? cost.value : INFINITY;
}
