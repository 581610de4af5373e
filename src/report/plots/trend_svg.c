/* Figures over time: the steps of a runbook, or the runs of a check. */
#include "report/page.h"
#include "report/plots/line_plot.h"

/* Past so many points, marks would hide the line. */
#define MAX_MARKS 60
#define MAX_SERIES 8

/* What a plot shows at one point in time: each series, and any limit on it. */
typedef struct reading {
    double x;
    label when;
    figure values[MAX_SERIES], limits[MAX_SERIES];
} reading;

typedef struct trend {
    const annvil_record *record;
    size_t count;
    const char *x_title;
    reading (*read)(const annvil_record *r, size_t plot, size_t at);
    bool is_narrow;
} trend;

typedef struct trend_plot {
    const char *title;
    label (*tick)(double);
    double min_top; /* it starts at 0 and reaches this, unless that is 0 */
} trend_plot;

static label count_tick(double value) {
    return value == floor(value) ? rounded_label(value) : (label){""};
}

static plot_scale scale_of(const trend *t, size_t place, const trend_plot *plot) {
    double min = plot->min_top > 0 ? 0 : INFINITY, max = plot->min_top;
    for (size_t at = 0; at < t->count; at++) {
        const reading r = t->read(t->record, place, at);
        for (size_t i = 0; i < (size_t)2 * MAX_SERIES; i++) {
            const figure f = i < MAX_SERIES ? r.values[i] : r.limits[i - MAX_SERIES];
            min = f.known ? fmin(min, f.value) : min;
            max = f.known ? fmax(max, f.value) : max;
        }
    }
    return linear_scale(plot->title, plot->tick, fmin(min, max), max);
}

static void draw_trend(FILE *out, const trend *t, size_t place, const trend_plot *plot) {
    const line_plot p = {
        out, place,
        linear_scale(t->x_title, count_tick, 0, t->read(t->record, place, t->count - 1).x),
        scale_of(t, place, plot), t->is_narrow};
    draw_plot_axes(&p);
    for (size_t series = 0; series < MAX_SERIES; series++) {
        plot_line line = {.plot = &p, .series = series},
                  limit = {.plot = &p, .series = series, .is_limit = true};
        size_t known = 0;
        for (size_t at = 0; at < t->count; at++)
            known += t->read(t->record, place, at).values[series].known;
        for (size_t at = 0; known && at < t->count; at++) {
            const reading r = t->read(t->record, place, at);
            const label title = label_of("%s: %.5g", r.when.text, r.values[series].value);
            if (r.values[series].known)
                draw_line_to(&line, r.x, r.values[series].value,
                             known <= MAX_MARKS ? title.text : NULL);
            if (r.limits[series].known)
                draw_line_to(&limit, r.x, r.limits[series].value, NULL);
        }
    }
}

static figure scaled(figure f, double factor) {
    return figure_if(f.known, f.value * factor);
}

static reading read_step(const annvil_record *r, size_t plot, size_t at) {
    const measurement *m = &r->points.items[at];
    const figure pairs[][2] = {{figure_of(m->recall), m->fresh_recall},
                               {m->qps, m->fresh_qps},
                               {scaled(m->index_bytes, 1e-6), scaled(m->fresh_index_bytes, 1e-6)},
                               {figure_of((double)m->live_rows)},
                               {figure_of((double)m->deleted_returned)},
                               {scaled(m->unfindable, 1 / (double)m->checked_rows)}};
    return (reading){(double)m->step, label_of("step %" PRIu64, m->step),
                     .values = {pairs[plot][0], pairs[plot][1]}};
}

static void write_churn_svg(FILE *out, const annvil_record *r, bool is_narrow) {
    const label recall = label_of("recall@%u", point_at(r, 0)->k);
    const trend_plot plots[] = {{recall.text, plain_tick, 0},
                                {"QPS", count_tick, 1},
                                {"index MB", plain_tick, 1e-3},
                                {"live rows", count_tick, 1},
                                {"deleted rows that were returned", count_tick, 1},
                                {"live rows that cannot be found", percent_tick, 0.01}};
    const size_t legend = plots_height(COUNT_OF(plots), is_narrow);
    begin_plots(out, is_narrow, legend + (size_t)2 * LEGEND_LINE + 4, "Recall under churn",
                label_of("%s under churn: %s", label_cut(text_or(r->index->engine, "?"), 30).text,
                         label_cut(data_label(r).text, 40).text)
                    .text);
    for (size_t i = 0; i < COUNT_OF(plots) && r->points.count; i++)
        draw_trend(out, &(trend){r, r->points.count, "step", read_step, is_narrow}, i, &plots[i]);
    draw_legend_line(out, legend, 0, "the index as it is updated");
    draw_legend_line(out, legend + LEGEND_LINE, 1, "a fresh build of the same rows");
    fputs("</svg>\n", out);
}

static reading read_run(const annvil_record *r, size_t plot, size_t at) {
    const check_run *run = &r->runs.items[at];
    reading found = {(double)at + 1, .when = label_of("%s", run->created)};
    for (size_t i = 0; plot == 0 && i < MAX_SERIES && shown_floor(r->runs, i); i++) {
        const recall_floor *own = floor_like(run, shown_floor(r->runs, i));
        found.values[i] = own ? figure_of(own->observed) : (figure){0};
        found.limits[i] = own ? figure_of(own->floor) : (figure){0};
    }
    const row_limit *limits[] = {limit_named(run->limits, plot == 1 ? LIMIT_ROWS : LIMIT_MISSING),
                                 plot == 2 ? limit_named(run->limits, LIMIT_UNFINDABLE) : NULL};
    for (size_t i = 0; plot > 0 && i < COUNT_OF(limits); i++)
        if (limits[i]) {
            const double unit = plot == 1 ? 1 : (double)limits[i]->among;
            found.values[i] = figure_of((double)limits[i]->observed / unit);
            found.limits[i] = figure_of((double)limits[i]->limit / unit);
        }
    found.values[0] = plot == 1 ? run->rows : found.values[0];
    return found;
}

static void write_history_svg(FILE *out, const annvil_record *r, bool is_narrow) {
    static const trend_plot plots[] = {
        {"recall", plain_tick, 0},
        {"live rows", count_tick, 1},
        {"rows missing (circles), or not found", percent_tick, 0.01}};
    const size_t legend = plots_height(COUNT_OF(plots), is_narrow);
    size_t floors = 0;
    while (floors < MAX_SERIES && shown_floor(r->runs, floors))
        floors++;
    begin_plots(out, is_narrow, legend + LEGEND_LINE * floors + 4,
                "Checks over time, with limits dashed",
                "Each run of the check, with its limits dashed");
    for (size_t i = 0; i < COUNT_OF(plots) && r->runs.count; i++)
        draw_trend(out, &(trend){r, r->runs.count, "run", read_run, is_narrow}, i, &plots[i]);
    for (size_t i = 0; i < floors; i++)
        draw_legend_line(out, legend + LEGEND_LINE * i, i,
                         floor_label(shown_floor(r->runs, i)).text);
    fputs("</svg>\n", out);
}

void write_line_plots(page *p, const annvil_record *r, bool is_narrow) {
    if (r->kind == OF_COMPRESS)
        write_compression_svg(p, r, is_narrow);
    else
        (r->kind == OF_CHURN ? write_churn_svg : write_history_svg)(p->out, r, is_narrow);
}
