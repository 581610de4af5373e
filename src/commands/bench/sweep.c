/* Chooses what to time, by a search over the sweeps of a build whose runs are not reported. */
#include "commands/bench/bench.h"

#include "harness/param_search.h"

typedef struct sweep_runner {
    build_run *build_run;
    const planned_sweep *planned;
    unsigned threads;
} sweep_runner;

static params *setting_at(const sweep_runner *r, const sweep_step *step) {
    return &r->planned->steps.items[step->sweep].items[step->index];
}

static bool same_setting(void *state, const sweep_step *a, const sweep_step *b) {
    return params_equal(setting_at(state, a), setting_at(state, b));
}

static annvil_status search_step(sweep_runner *r, configuration c, step_run *run) {
    task *t = r->build_run->bench->task;
    worker *w = r->build_run->worker;
    measure_job job = build_run_job(r->build_run);
    const point p = {.setting.values = *c.search, .k = c.k};
    job.load = (workload){.threads = run->serially ? 1 : r->threads, .batch = !run->serially};
    const annvil_status status = measure_hits(&job, &p, t, run->hits, &run->seconds);
    if (!status || w->fault != FAULT_ERROR || job.load.threads == 1)
        return status;
    /* All threads save time, but a worker need not take them. */
    w->fault = FAULT_NONE;
    job.load.threads = 1;
    TRY(measure_hits(&job, &p, t, run->hits, &run->seconds));
    r->threads = 1;
    return ANNVIL_OK;
}

static annvil_status run_step(void *state, step_run *run) {
    sweep_runner *r = state;
    const configuration c = {.search = setting_at(r, run->step), .k = r->planned->k};
    bool ready;
    TRY(build_run_prepare(r->build_run, c, &ready));
    const annvil_status status = ready ? search_step(r, c, run) : ANNVIL_OK;
    run->failed = !ready || status;
    run->engine_lost = !r->build_run->worker->process;
    if (!run->failed)
        TRY(build_run_note_pass(r->build_run, c, run->seconds));
    return ready ? build_run_absorb(r->build_run, c, status) : ANNVIL_OK;
}

annvil_status choose_settings(build_run *br, planned_sweep *planned) {
    annvil_error *err = br->bench->task->err;
    sweep_runner r = {br, planned, br->bench->task->threads};
    param_search search = {dataset_basis(&br->bench->data, planned->k), STEPS_PER_DOUBLING,
                           run_step, same_setting, .state = &r};
    annvil_status status = ANNVIL_OK;
    for (size_t i = 0; i < planned->steps.count && !status; i++)
        status = param_search_add_sweep(&search, planned->steps.items[i].count, err);
    if (!status)
        status = search_for_goals(&search, planned->choose, err);
    for (size_t i = 0; i < search.chosen_count && !status; i++)
        status =
            LIST_ADD(&br->bench->arena, planned->search, err, *setting_at(&r, search.chosen[i]));
    param_search_clear(&search);
    return status;
}

annvil_status save_choice(bench *b, const bench_engine *e, planned_sweep *planned) {
    bool has_failures = false;
    FOR_EACH (f, b->journal.failures)
        has_failures |= text_equal(f->engine, e->name) && params_equal(&f->build, &planned->build);
    return journal_add(
        &b->journal, (journal_entry){has_failures ? e->key_with_limits : e->key, .choice = planned},
        b->task->err);
}
