/* Makes each point of the record from the runs that the journal has of it. docs/bench.md states the
 * intervals. */
#include "commands/bench/bench.h"

#include "harness/noise.h"

/* What runs of one build in one process cannot show, as errors of the logarithm of a speed: how
 * another build would differ, and with a single run, how another run would. */
#define BUILD_ERROR 0.06
#define SINGLE_RUN_ERROR 0.4

typedef struct gathering {
    bench *bench;
    arena *arena; /* of the points */
    measurement_list *points;
    uint64_t resumed;
    LIST_OF(const measurement *) runs; /* of one point, seed after seed */
    double *values;                    /* room for a figure of each */
} gathering;

/* The runs from `first` up to `end`. */
typedef struct span {
    size_t first, end;
} span;

static size_t collect(const gathering *g, span runs, size_t figure_offset) {
    size_t count = 0;
    for (size_t i = runs.first; i < runs.end; i++) {
        const figure f = *(const figure *)((const char *)g->runs.items[i] + figure_offset);
        if (f.known)
            g->values[count++] = f.value;
    }
    return count;
}

static figure median_figure(const gathering *g, span runs, size_t figure_offset) {
    const size_t count = collect(g, runs, figure_offset);
    return figure_if(count, count ? median_of(g->values, count) : 0);
}

#define MEDIAN(g, runs, member) median_figure(g, runs, offsetof(measurement, member))

static double log_error(double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = log(values[i]);
    return mean_error(values, count);
}

static interval around(double value, double error) {
    return (interval){value * exp(-error), value * exp(error)};
}

/* Only a run with a lower recall than those before it was scored. */
static const measurement *scored_run(const gathering *g, span runs) {
    while (runs.end - 1 > runs.first && !g->runs.items[runs.end - 1]->per_query.hits.count)
        runs.end--;
    return g->runs.items[runs.end - 1];
}

static span seed_from(const gathering *g, size_t first) {
    size_t end = first;
    while (end < g->runs.count &&
           g->runs.items[end]->seeds.items->seed == g->runs.items[first]->seeds.items->seed)
        end++;
    return (span){first, end};
}

/* The point's answers are those of the build with the median recall. */
static annvil_status take_seeds(gathering *g, measurement *m) {
    bench *b = g->bench;
    measurement of_seeds = {0};
    for (span runs = seed_from(g, 0); runs.first < runs.end; runs = seed_from(g, runs.end)) {
        const measurement *scored = scored_run(g, runs);
        const seed_figures seed = {scored->seeds.items->seed, scored->recall, MEDIAN(g, runs, qps),
                                   g->runs.items[runs.first]->build_seconds};
        TRY(LIST_ADD(&b->arena, of_seeds.seeds, b->task->err, seed));
    }
    for (size_t i = 0; i < of_seeds.seeds.count; i++)
        g->values[i] = of_seeds.seeds.items[i].recall;
    const double recall = median_of(g->values, of_seeds.seeds.count);
    span runs = seed_from(g, 0);
    while (scored_run(g, runs)->recall != recall)
        runs = seed_from(g, runs.end);
    *m = *scored_run(g, runs);
    m->seeds = of_seeds.seeds;
    /* The first seed's, so that all the points of a build have one size. */
    m->index_bytes = g->runs.items[0]->index_bytes;
    m->memory_growth_bytes = g->runs.items[0]->memory_growth_bytes;
    const double error = mean_error(g->values, m->seeds.count);
    if (m->seeds.count > 1)
        m->recall_interval_over_seeds =
            (interval){fmax(recall - error, 0), fmin(recall + error, 1)};
    return ANNVIL_OK;
}

static void take_build_times(const gathering *g, measurement *m) {
    size_t count = 0;
    FOR_EACH (seed, m->seeds)
        if (seed->build_seconds.known)
            g->values[count++] = seed->build_seconds.value;
    if (count < 2)
        return;
    m->build_seconds = figure_of(median_of(g->values, count));
    m->build_seconds_interval = around(m->build_seconds.value, log_error(g->values, count));
}

static double speed_error(const gathering *g, const measurement *m) {
    const size_t runs = collect(g, (span){0, g->runs.count}, offsetof(measurement, qps));
    const double over_runs = runs > 1 ? log_error(g->values, runs) : SINGLE_RUN_ERROR;
    for (size_t i = 0; i < m->seeds.count; i++)
        g->values[i] = m->seeds.items[i].qps.value;
    return fmax(log_error(g->values, m->seeds.count),
                hypot(over_runs, BUILD_ERROR / sqrt((double)m->seeds.count)));
}

static void take_speeds(const gathering *g, measurement *m) {
    const span all = {0, g->runs.count};
    m->runs = (uint32_t)g->runs.count;
    m->qps = MEDIAN(g, all, qps);
    m->qps_range = (interval){g->values[0], g->values[g->runs.count - 1]};
    m->qps_interval = around(m->qps.value, speed_error(g, m));
    m->latency_ms = (latencies){MEDIAN(g, all, latency_ms.p50), MEDIAN(g, all, latency_ms.p95),
                                MEDIAN(g, all, latency_ms.p99), MEDIAN(g, all, latency_ms.p999)};
    m->measured = g->runs.items[0]->measured;
    size_t noisy = 0;
    FOR_EACH (run, g->runs) {
        noisy += (*run)->noisy;
        m->peak_rss_bytes.value = fmax(m->peak_rss_bytes.value, (*run)->peak_rss_bytes.value);
    }
    const speed_summary speed = {.qps = m->qps.value, .fastest_qps = m->qps_range.high};
    m->noisy = 2 * noisy >= g->runs.count || runs_disagree(&speed, g->bench->data.queries->rows);
}

static annvil_status find_runs(gathering *g, const bench_engine *e, const params *build,
                               configuration c) {
    bench *b = g->bench;
    g->runs.count = 0;
    for (uint32_t i = 0; i < b->options.seeds; i++)
        FOR_EACH (m, b->journal.points)
            if (is_run_of(m, e, build, c) && m->seeds.items->seed == (int64_t)(b->options.seed + i))
                TRY(LIST_ADD(&b->arena, g->runs, b->task->err, m));
    return ANNVIL_OK;
}

static annvil_status gather_build(gathering *g, bench_engine *e, const params *build) {
    bench *b = g->bench;
    configuration_list configurations;
    TRY(list_configurations(b, e, build, &configurations));
    FOR_EACH (c, configurations) {
        const bench_failure *failure = failure_of(b, e, build, *c);
        TRY(find_runs(g, e, build, *c));
        /* What was timed before its build was lost for good still stands. */
        if (g->runs.count == 0 || (failure && failure->search))
            continue;
        measurement m;
        TRY(take_seeds(g, &m));
        take_build_times(g, &m);
        take_speeds(g, &m);
        TRY(LIST_ADD(g->arena, *g->points, b->task->err, m));
        if (g->runs.items[0] < b->journal.points.items + b->resumed_runs) {
            g->resumed++;
            e->first_measured = text_or(e->first_measured, m.measured);
        }
    }
    return ANNVIL_OK;
}

annvil_status bench_gather_points(bench *b, arena *a, measurement_list *points, uint64_t *resumed) {
    gathering g = {b, a, points,
                   .values = arena_alloc(&b->arena, b->journal.points.count, sizeof(double))};
    if (!g.values)
        return fail_memory(b->task->err);
    FOR_EACH (e, b->engines)
        FOR_EACH (build, e->builds)
            TRY(gather_build(&g, e, build));
    *resumed = g.resumed;
    return ANNVIL_OK;
}
