/* The tables that say which points are best. */
#include "report/page.h"

/* The share of an arrival rate that an engine must serve. */
#define KEEPING_UP 0.9

static bool any_has_peak(const point_group *g) {
    for (size_t i = 0; i < g->count; i++)
        if (g->points[i].measured->peak_rss_bytes.known)
            return true;
    return false;
}

static figure empty_call_of(const view *v, const timed_point *e) {
    return record_engine(v->record, e->measured->engine).empty_call_us;
}

static bool any_has_empty_call(const view *v, const point_group *g) {
    for (size_t i = 0; i < g->count; i++)
        if (empty_call_of(v, &g->points[i]).value > 0)
            return g->under.calls == CALLS_SINGLE;
    return false;
}

static void engine_cell(page *p, const view *v, size_t engine) {
    page_cells(p, "%s", engine_label(v->record, v->ranked.engines[engine]).text);
}

static void speed_cells(page *p, const measurement *m) {
    amount_cell(p, m->qps, 1);
    page_cells(p, "%s", m->qps_range.high > 0 && m->runs != 1 ? spread_label(m).text : "-");
}

static void peak_cell(page *p, const measurement *m) {
    if (m->peak_rss_bytes.known && m->input_rss_bytes.known)
        page_cells(p, "%s (%s, %s)", amount_label(m->peak_rss_bytes.value / 1e6).text,
                   amount_label(m->input_rss_bytes.value / 1e6).text,
                   m->idle_rss_bytes.known ? amount_label(m->idle_rss_bytes.value / 1e6).text
                                           : "-");
    else
        amount_cell(p, m->peak_rss_bytes, 1e-6);
}

static void write_shortfalls(page *p, const view *v, const point_group *g) {
    for (size_t engine = 0; engine < v->ranked.engine_count; engine++) {
        const timed_point *top = most_accurate(g, engine);
        size_t target = 0;
        while (top && target < RECALL_TARGETS && reaches(top, recall_targets[target]))
            target++;
        if (!top || target == RECALL_TARGETS)
            continue;
        const char *name = v->ranked.engines[engine];
        const char *doubt = ceiling_doubt(v->record->failures, name, g->under.k,
                                          record_engine(v->record, name).full_sweep.value);
        page_line(p, TONE_PLAIN, "Below %g: %s, whose best is %s%.4f at %s QPS (%s)%s%s",
                  recall_targets[target], engine_label(v->record, name).text, p->recall_bound,
                  top->recall, amount_label(top->qps).text, configuration_label(top->measured).text,
                  doubt ? ", but " : "", doubt ? doubt : "");
    }
}

static void write_best_rows(page *p, const view *v, const point_group *g) {
    const bool has_peak = any_has_peak(g);
    const bool has_empty_calls = g == main_group(&v->ranked) && any_has_empty_call(v, g);
    page_columns(p, "<target|<engine|QPS|spread");
    page_columns(p, has_empty_calls ? "empty call µs|recall|p99 ms|index MB"
                                    : "recall|p99 ms|index MB");
    page_columns(p, has_peak ? "peak MB (input, idle)|<setting" : "<setting");
    for (size_t target = 0; target < RECALL_TARGETS; target++) {
        const size_t count = rank_engines(&v->ranked, g, recall_targets[target], v->by_speed);
        for (size_t i = 0; i < count; i++) {
            const timed_point *e = v->by_speed[i];
            page_cells(p, "%s", i ? "" : label_of("%g", recall_targets[target]).text);
            engine_cell(p, v, e->engine);
            speed_cells(p, e->measured);
            if (has_empty_calls)
                amount_cell(p, empty_call_of(v, e), 1);
            recall_cell(p, e->recall);
            amount_cell(p, e->measured->latency_ms.p99, 1);
            size_cell(p, e->measured);
            if (has_peak)
                peak_cell(p, e->measured);
            page_cells(p, "%s", configuration_label(e->measured).text);
        }
    }
    page_end_table(p);
}

void write_best(page *p, const view *v, const point_group *g) {
    page_line(p, TONE_HEADING, "Best measured QPS for a recall@%u%s, %s", g->under.k,
              p->recall_remark, timing_label(g->under).text);
    if (fastest_at(g, ANY_ENGINE, recall_targets[0]))
        write_best_rows(p, v, g);
    write_shortfalls(p, v, g);
}

static void write_front(page *p, const view *v, const point_group *g) {
    page_line(p, TONE_HEADING,
              "Pareto front, %s: no other point is both faster and more accurate%s",
              timing_label(g->under).text, p->recall_remark);
    page_columns(p, "<engine|k|recall|95% interval|QPS|spread|p99 ms|distances|build s|<setting");
    for (size_t i = g->count; i-- > 0;) {
        const timed_point *e = &g->points[i];
        if (!e->on_front)
            continue;
        engine_cell(p, v, e->engine);
        recall_cells(p, e->measured);
        speed_cells(p, e->measured);
        amount_cell(p, e->measured->latency_ms.p99, 1);
        amount_cell(p, e->measured->distance_computations, 1);
        amount_cell(p, e->measured->build_seconds, 1);
        page_cells(p, "%s", configuration_label(e->measured).text);
    }
    page_end_table(p);
}

/* The fastest for some target, or the nearest that an engine came to the lowest. */
static bool is_picked(const point_group *g, const timed_point *e) {
    for (size_t target = 0; target < RECALL_TARGETS; target++)
        if (fastest_at(g, e->engine, recall_targets[target]) == e)
            return true;
    return !reaches(e, recall_targets[0]) && most_accurate(g, e->engine) == e;
}

static void write_overloaded(page *p, const view *v, const point_group *g) {
    for (size_t engine = 0; engine < v->ranked.engine_count; engine++)
        for (const timed_point *e = g->points; e < g->points + g->count; e++)
            if (e->engine == engine && is_picked(g, e) && e->qps < KEEPING_UP * g->under.rate)
                page_line(
                    p, TONE_PLAIN,
                    "%s fell behind the arrivals (%s), so a longer run would show longer waits.",
                    engine_label(v->record, v->ranked.engines[engine]).text,
                    configuration_label(e->measured).text);
}

static void write_latencies(page *p, const view *v, const point_group *g) {
    page_line(p, TONE_HEADING, "Latency at k=%u, %s: %s", g->under.k, timing_label(g->under).text,
              g->under.load == LOAD_RATE ? "the lowest p99 for each target, from the planned send"
                                         : "the fastest for each target");
    page_columns(p, "<engine|recall|QPS|spread|p50 ms|p95 ms|p99 ms|p99.9 ms|<setting");
    for (size_t engine = 0; engine < v->ranked.engine_count; engine++)
        for (size_t i = g->count; i-- > 0;) {
            const timed_point *e = &g->points[i];
            if (e->engine != engine || !is_picked(g, e))
                continue;
            engine_cell(p, v, engine);
            recall_cell(p, e->recall);
            speed_cells(p, e->measured);
            amount_cell(p, e->measured->latency_ms.p50, 1);
            amount_cell(p, e->measured->latency_ms.p95, 1);
            amount_cell(p, e->measured->latency_ms.p99, 1);
            amount_cell(p, e->measured->latency_ms.p999, 1);
            page_cells(p, "%s", configuration_label(e->measured).text);
        }
    page_end_table(p);
    write_overloaded(p, v, g);
}

void write_rankings(page *p, const view *v) {
    const ranked_points *s = &v->ranked;
    for (const point_group *g = s->groups; g < s->groups + s->group_count; g++) {
        const load_kind load = g->under.load;
        const bool in_detail =
            load == LOAD_SERIAL && (g->under.calls == CALLS_SINGLE || has_batch_only_engine(s, g));
        if (load != LOAD_RATE)
            write_best(p, v, g);
        if (in_detail && p->format != ANNVIL_REPORT_HTML)
            write_text_plot(p, v, g);
        if (in_detail)
            write_front(p, v, g);
        if (load == LOAD_CLIENTS || load == LOAD_RATE)
            write_latencies(p, v, g);
    }
}

static void brief_row(page *p, const view *v, const timed_point *e) {
    engine_cell(p, v, e->engine);
    recall_cell(p, e->recall);
    speed_cells(p, e->measured);
    size_cell(p, e->measured);
    amount_cell(p, e->measured->build_seconds, 1);
    page_cells(p, "%s", configuration_label(e->measured).text);
}

void write_brief_ranking(page *p, const view *v, const point_group *g) {
    const double target = leading_target(g);
    page_line(p, TONE_HEADING,
              "Each engine's fastest at a recall@%u of %g%s, or else its most accurate", g->under.k,
              target, p->recall_remark);
    page_columns(p, "<engine|recall|QPS|spread|index MB|build s|<setting");
    const size_t count = rank_engines(&v->ranked, g, target, v->by_speed);
    for (size_t i = 0; i < count; i++)
        brief_row(p, v, v->by_speed[i]);
    for (size_t engine = 0; engine < v->ranked.engine_count; engine++)
        if (!fastest_at(g, engine, target) && most_accurate(g, engine))
            brief_row(p, v, most_accurate(g, engine));
    page_end_table(p);
}

void write_build_costs(page *p, const view *v) {
    static const char *const calls[] = {
        [CALLS_SINGLE] = "single", [CALLS_BATCHED] = "batched", [CALLS_UNKNOWN] = "-"};
    const measurement *before = NULL;
    page_line(p, TONE_HEADING, "Build cost");
    page_columns(
        p, "<engine|<build|build s|index MB|peak MB (input, idle)|<search|k|recall|QPS|<calls");
    FOR_EACH (m, v->record->points) {
        if (m->load != LOAD_SERIAL)
            continue;
        if (before && text_equal(before->engine, m->engine) &&
            params_equal(&before->build, &m->build)) {
            page_cells(p, "||||");
        } else {
            page_cells(p, "%s|%s", engine_label(v->record, m->engine).text, build_label(m).text);
            amount_cell(p, m->build_seconds, 1);
            size_cell(p, m);
            peak_cell(p, m);
        }
        page_cells(p, "%s|%u|%s%.4f", setting_label(&m->search).text, m->k, p->recall_bound,
                   m->recall);
        amount_cell(p, m->qps, 1);
        page_cells(p, "%s", calls[m->batched]);
        before = m;
    }
    page_end_table(p);
}
