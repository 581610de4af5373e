/* The record of a benchmark, with every way in which the run fell short of the protocol. */
#include "commands/bench/bench.h"

#include "base/usage.h"
#include "score/front.h"

#define DATE_LENGTH 10

/* Of one engine's points at one k, on one thread and one query a call. */
typedef struct coverage {
    size_t configurations, above_shortfalls; /* the second are outside the budget */
    double best_recall;
} coverage;

/* Such settings follow the chosen ones in their sweep's list. */
static bool is_above_shortfall(const bench_engine *e, const measurement *m) {
    FOR_EACH (planned, e->plan)
        if (planned->k == m->k && planned->choose && params_equal(&planned->build, &m->build))
            for (size_t i = planned->choose; i < planned->search.count; i++)
                if (params_equal(&planned->search.items[i], &m->search))
                    return true;
    return false;
}

static coverage coverage_of(const bench *b, const bench_engine *e, uint32_t k) {
    coverage c = {0};
    FOR_EACH (m, b->audit.record->points)
        if (is_ranked(m, e->name, k)) {
            c.configurations++;
            c.above_shortfalls += is_above_shortfall(e, m);
            c.best_recall = fmax(c.best_recall, m->recall);
        }
    return c;
}

#define DEPART(...)                                                \
    TRY(LIST_ADD(&r->arena, r->protocol->departures, b->task->err, \
                 arena_format(&r->arena, __VA_ARGS__)))

static annvil_status judge_engine(const bench *b, const bench_engine *e) {
    annvil_record *r = b->audit.record;
    size_t failures = 0;
    FOR_EACH (failure, r->failures)
        failures += text_equal(failure->engine, e->name);
    if (e->map.rows_without_key)
        DEPART("%s lacks %" PRIu64 " of the corpus's rows, which the truth has.", e->name,
               e->map.rows_without_key);
    if (e->map.sample.unlike)
        DEPART("%s holds other vectors than the corpus for %zu of %zu sampled rows, so its id map "
               "is wrong or a file is stale.",
               e->name, e->map.sample.unlike, e->map.sample.count);
    if (b->data.filter && !index_can(e->index, CAN_FILTER))
        DEPART("%s cannot filter as it searches, so it was asked for %u times k, and filtered "
               "afterwards.",
               e->name, row_filter_overfetch(b->data.filter));
    if (failures)
        DEPART("%s failed in %zu of its builds or configurations.", e->name, failures);
    if (e->first_measured &&
        (b->options.plan || strncmp(e->first_measured, r->created, DATE_LENGTH) != 0))
        DEPART("%s's figures are from an earlier run, of %.*s, so they took no turns with any that "
               "are new.",
               e->name, DATE_LENGTH, e->first_measured);
    if (b->options.build_sweep)
        return ANNVIL_OK;
    if (e->builds.count == 1 && e->offered_builds > 1)
        DEPART("%s was measured on one build only.", e->name);
    for (const uint32_t *k = b->ks; *k; k++) {
        const coverage c = coverage_of(b, e, *k);
        const size_t budgeted = c.configurations - c.above_shortfalls;
        /* An engine with nothing to tune has no use for a budget. */
        const bool is_tunable = e->has_more || budgeted > 1;
        if (is_tunable && budgeted < LEAST_FAIR_BUDGET)
            DEPART("%s has %zu of the %d configurations that a fair sweep needs at k = %u.",
                   e->name, budgeted, LEAST_FAIR_BUDGET, *k);
        else if (b->engines.count > 1 && e->has_more && budgeted != b->options.budget)
            DEPART("%s has %zu configurations at k = %u, where the budget is %u.", e->name,
                   budgeted, *k, b->options.budget);
        if (c.above_shortfalls)
            DEPART("%s's median build fell short of a recall at k = %u, so %zu of its "
                   "configurations are beyond the budget, and were timed later on new builds.",
                   e->name, *k, c.above_shortfalls);
        const char *doubt = ceiling_doubt(r->failures, e->name, *k, !e->stops_early);
        if (c.configurations && c.best_recall < RECALL_TO_REACH)
            DEPART("%s does not reach recall@%u of %g; its best is %.4f%s%s.", e->name, *k,
                   RECALL_TO_REACH, c.best_recall, doubt ? ", but " : "", doubt ? doubt : "");
    }
    return ANNVIL_OK;
}

static annvil_status list_departures(const bench *b) {
    annvil_record *r = b->audit.record;
    const dataset *d = &b->data;
    size_t noisy = 0;
    FOR_EACH (m, r->points)
        noisy += m->noisy;
    if (d->shared.count || d->equal_queries)
        DEPART("%" PRIu64 " of the queries are corpus rows, and not held out.",
               max_u64(d->shared.count, d->equal_queries));
    if (b->options.runs < TIMED_RUNS)
        DEPART("Speeds are from fewer than %d runs.", TIMED_RUNS);
    FOR_EACH (e, b->engines)
        TRY(judge_engine(b, e));
    const unsigned cores = allowed_cores_usage().cores;
    if (!b->options.build_sweep && cores && b->task->threads != cores)
        DEPART("The run's number of threads was %u, where the machine has %u cores.",
               b->task->threads, cores);
    if (noisy)
        task_warn(b->task,
                  "the machine was noisy for %zu of %zu points: other work ran, or the runs "
                  "disagree; stop other programs before you rely on those speeds",
                  noisy, r->points.count);
    return ANNVIL_OK;
}

static annvil_status describe_data(bench *b) {
    annvil_record *r = b->audit.record;
    TRY(audit_describe_data(&b->audit, &b->data));
    r->data.name = data_name(b);
    r->data.corpus = b->data.options.corpus;
    r->data.queries_available = b->data.query_file->rows;
    r->data.truth_cached = (optional_bool){b->data.truth_was_cached, !b->options.dry_run};
    const truth_counts own = {b->own_truth.checked, b->own_truth.wrong};
    return own.checked ? ARENA_SET(&r->arena, r->data.own_truth, b->task->err, own) : ANNVIL_OK;
}

static annvil_status describe_engine(bench *b, bench_engine *e) {
    annvil_record *r = b->audit.record;
    annvil_error *err = b->task->err;
    engine_info info = {
        .name = e->name,
        .written_by = e->written_by,
        .named = &e->named,
        .library = e->index->worker->library,
        .version = e->index->worker->version,
        .searcher = index_can(e->index, WORKS_IN_SERVER) ? "server" : e->command.host->searcher,
        .batches = index_can(e->index, CAN_BATCH),
        .configurations = coverage_of(b, e, *b->ks).configurations,
        .full_sweep = {!e->stops_early, true},
        .empty_call_us = figure_if(e->empty_call_seconds > 0, 1e6 * e->empty_call_seconds)};
    if (e->map.sample.count)
        TRY(ARENA_SET(&r->arena, info.join_sample, err,
                      (join_counts){e->map.sample.count, e->map.sample.unlike}));
    TRY(describe_program(b, e, &info));
    return LIST_ADD(&r->arena, r->engines, err, info);
}

static annvil_status describe_protocol(const bench *b) {
    const annvil_bench_options *o = &b->options;
    annvil_record *r = b->audit.record;
    protocol_info protocol = {
        .budget = o->budget,
        .runs = o->runs,
        .warm_ups = 1,
        .threads = b->task->threads,
        .seed = (int64_t)o->seed,
        .loads = b->loads,
        .build_sweep = o->build_sweep != 0,
        .timeout_seconds = o->timeout_seconds,
        .memory_limit_bytes = figure_if(o->memory_limit_bytes > 0, (double)o->memory_limit_bytes),
        .seeds = o->seeds};
    return ARENA_SET(&r->arena, r->protocol, b->task->err, protocol);
}

annvil_status bench_describe(bench *b) {
    annvil_record *r = b->audit.record;
    r->dry_run = b->options.dry_run != 0;
    r->failures = b->journal.failures;
    TRY(describe_data(b));
    TRY(describe_protocol(b));
    TRY(bench_describe_plan(b));
    TRY(bench_gather_points(b, &r->arena, &r->points, &r->protocol->resumed_points));
    FOR_EACH (e, b->engines) {
        TRY(describe_engine(b, e));
        for (size_t i = 0; r->dry_run && i < e->plan.count; i++)
            TRY(LIST_ADD(&r->arena, r->planned, b->task->err, e->plan.items[i]));
    }
    return r->dry_run ? ANNVIL_OK : list_departures(b);
}
