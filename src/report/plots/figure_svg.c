/* A figure for a paper: one column wide, with error bars and no title. Each engine has a shape and
 * a dash of its own, so it reads in grey too. */
#include "report/page.h"
#include "report/plots/axes.h"
#include "report/plots/svg.h"

/* In points. 240 are 3.3 inches. */
enum { WIDTH = 240, LEFT = 46, RIGHT = 228, TOP = 6, BOTTOM = 146, LEGEND = 182, LEGEND_STEP = 10 };
enum { LEGEND_CHARACTERS = 24, MIN_TICK_GAP = 20 };
#define MARK_SCALE 0.5

const char *const figure_names[FIGURE_KINDS] = {"speed", "work", "build-time", "memory"};
static const char *const axis_titles[FIGURE_KINDS] = {
    "Queries a second", "Distance computations a query", "Build time (s)", "Index size (MB)"};
static const char *const dashes[] = {"none", "4 2", "1 1.5", "5 1.5 1 1.5", "2 2"};

typedef struct plot {
    FILE *out;
    const view *view;
    const point_group *group;
    figure_kind kind;
    axis x, y;
} plot;

/* A value of 0 is unknown. */
typedef struct reading {
    double value;
    interval limits;
} reading;

static reading reading_of(figure_kind kind, const timed_point *e) {
    const measurement *m = e->measured;
    if (kind == FIGURE_SPEED)
        return (reading){e->qps, qps_interval_of(e)};
    if (kind == FIGURE_BUILD_TIME && m->build_seconds_interval.low > 0)
        return (reading){m->build_seconds.value, m->build_seconds_interval};
    const double value = kind == FIGURE_WORK         ? m->distance_computations.value
                         : kind == FIGURE_BUILD_TIME ? m->build_seconds.value
                                                     : size_of(m).value * 1e-6;
    return (reading){value, {value, value}};
}

/* Whether no point of its engine has both as much recall and a better value. */
static bool is_drawn(const point_group *g, figure_kind kind, const timed_point *e) {
    const double own = reading_of(kind, e).value;
    for (const timed_point *other = g->points; other < e; other++) {
        const double theirs = reading_of(kind, other).value;
        if (other->engine == e->engine && theirs > 0 &&
            (kind == FIGURE_SPEED ? theirs >= own : theirs <= own))
            return false;
    }
    return own > 0;
}

static const timed_point *first_drawn(const point_group *g, figure_kind kind, size_t engine) {
    for (const timed_point *e = g->points; e < g->points + g->count; e++)
        if ((engine == ANY_ENGINE || e->engine == engine) && is_drawn(g, kind, e))
            return e;
    return NULL;
}

bool has_figure(const point_group *g, figure_kind kind) {
    return first_drawn(g, kind, ANY_ENGINE) != NULL;
}

static void fit_axes(plot *p) {
    interval values = {INFINITY, 0}, recalls = {1, 0};
    for (const timed_point *e = p->group->points; e < p->group->points + p->group->count; e++)
        if (is_drawn(p->group, p->kind, e)) {
            const interval own = reading_of(p->kind, e).limits;
            values = (interval){fmin(values.low, own.low), fmax(values.high, own.high)};
            recalls = (interval){fmin(recalls.low, e->recall), fmax(recalls.high, e->recall)};
        }
    p->x = recall_axis_over(recalls);
    p->y = log_axis(values);
}

static double x_of(const plot *p, double recall) {
    return (double)LEFT + axis_place(&p->x, recall) * (RIGHT - LEFT);
}

static double y_of(const plot *p, double value) {
    return (double)BOTTOM - axis_place(&p->y, value) * (BOTTOM - TOP);
}

static void draw_axes(const plot *p) {
    double labelled = -INFINITY;
    for (size_t i = 0; i < p->x.tick_count; i++) {
        const double x = x_of(p, p->x.ticks[i]);
        if (x < labelled + (double)MIN_TICK_GAP)
            continue;
        fprintf(p->out, "<path d=\"M%.1f %dV%d\" stroke-width=\"0.4\" " SVG_GRID "/>", x, TOP,
                BOTTOM);
        put_text(p->out, x, BOTTOM + 10, "text-anchor=\"middle\"",
                 label_of("%g", p->x.ticks[i]).text);
        labelled = x;
    }
    for (size_t i = 0; i < p->y.tick_count; i++) {
        const double y = y_of(p, p->y.ticks[i]);
        fprintf(p->out, "<path d=\"M%d %.1fH%d\" stroke-width=\"0.4\" " SVG_GRID "/>", LEFT, y,
                RIGHT);
        put_text(p->out, LEFT - 3, y + 2.5, "text-anchor=\"end\"", tick_label(p->y.ticks[i]).text);
    }
    fprintf(p->out,
            "<path d=\"M%d %dV%dH%d\" fill=\"none\" stroke=\"#000\" stroke-width=\"0.5\"/>\n", LEFT,
            TOP, BOTTOM, RIGHT);
    put_text(p->out, (LEFT + RIGHT) / 2.0, BOTTOM + 21, "text-anchor=\"middle\"",
             label_of("Recall@%u%s", p->group->under.k, recall_remark(p->view->record)).text);
    put_text(p->out, -(TOP + BOTTOM) / 2.0, 8, "text-anchor=\"middle\" transform=\"rotate(-90)\"",
             axis_titles[p->kind]);
}

static void begin_line(const plot *p, size_t engine) {
    fprintf(p->out,
            "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"0.9\" stroke-dasharray=\"%s\" "
            "points=\"",
            series_colour(engine), dashes[engine % COUNT_OF(dashes)]);
}

static void draw_mark(const plot *p, double x, double y, size_t engine, const char *title) {
    fprintf(p->out, "<g transform=\"scale(%g)\">", MARK_SCALE);
    put_mark(p->out, x / MARK_SCALE, y / MARK_SCALE, engine, false, title);
    fputs("</g>\n", p->out);
}

/* The bar of recall covers both of its intervals, over the queries and over the builds. */
static void draw_point(const plot *p, const timed_point *e) {
    const measurement *m = e->measured;
    const reading own = reading_of(p->kind, e);
    const interval of_builds =
        m->seeds.count > 1 ? m->recall_interval_over_seeds : m->recall_interval;
    const interval recall = {fmin(of_builds.low, m->recall_interval.low),
                             fmax(of_builds.high, m->recall_interval.high)};
    const double x = x_of(p, e->recall), y = y_of(p, own.value);
    fprintf(p->out,
            "<path class=\"bars\" d=\"M%.1f %.1fV%.1fM%.1f %.1fH%.1f\" stroke=\"%s\" "
            "stroke-width=\"0.5\"/>",
            x, y_of(p, own.limits.low), y_of(p, own.limits.high), x_of(p, recall.low), y,
            x_of(p, recall.high), series_colour(e->engine));
    draw_mark(p, x, y, e->engine, configuration_label(m).text);
}

static void draw_engine(const plot *p, size_t engine) {
    const timed_point *first = p->group->points, *end = first + p->group->count;
    begin_line(p, engine);
    for (const timed_point *e = first; e < end; e++)
        if (e->engine == engine && is_drawn(p->group, p->kind, e))
            fprintf(p->out, "%.1f,%.1f ", x_of(p, e->recall),
                    y_of(p, reading_of(p->kind, e).value));
    fputs("\"/>\n", p->out);
    for (const timed_point *e = first; e < end; e++)
        if (e->engine == engine && is_drawn(p->group, p->kind, e))
            draw_point(p, e);
}

/* An engine has a line of the legend to itself, if its label needs that. */
static label legend_of(const plot *p, const timed_point *e) {
    const bool is_growth = p->kind == FIGURE_MEMORY && !e->measured->index_bytes.known;
    const label name = p->kind == FIGURE_SPEED ? engine_label(p->view->record, e->measured->engine)
                                               : label_of("%s", e->measured->engine);
    return label_of("%s%s", label_cut(name.text, (size_t)2 * LEGEND_CHARACTERS).text,
                    is_growth ? " (growth of memory)" : "");
}

/* Returns how many lines it takes. Without `draws` it only counts them. */
static size_t draw_legend(const plot *p, bool draws) {
    size_t place = 0;
    for (size_t engine = 0; engine < p->view->ranked.engine_count; engine++) {
        const timed_point *e = first_drawn(p->group, p->kind, engine);
        if (!e)
            continue;
        const label text = legend_of(p, e);
        const bool is_wide = text_width(text.text) > LEGEND_CHARACTERS;
        place += is_wide && place % 2;
        const size_t line = place / 2;
        const double x = place % 2 ? (double)WIDTH / 2 + 4 : 4,
                     y = (double)(LEGEND + LEGEND_STEP * line);
        place += 1 + is_wide;
        if (!draws)
            continue;
        begin_line(p, engine);
        fprintf(p->out, "%.1f,%.1f %.1f,%.1f\"/>\n", x, y - 2.5, x + 22, y - 2.5);
        draw_mark(p, x + 11, y - 2.5, engine, text.text);
        put_text(p->out, x + 25, y, "", text.text);
    }
    return divide_up(place, 2);
}

void write_figure(FILE *out, const view *v, const point_group *g, figure_kind kind) {
    plot p = {out, v, g, .kind = kind};
    fit_axes(&p);
    const size_t height = LEGEND + LEGEND_STEP * draw_legend(&p, false) - 6;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %zu\" width=\"%dpt\" "
            "height=\"%zupt\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"7.5\" "
            "fill=\"#000\" role=\"img\" aria-label=\"%s against recall\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            WIDTH, height, WIDTH, height, axis_titles[kind]);
    draw_axes(&p);
    for (size_t engine = 0; engine < v->ranked.engine_count; engine++)
        if (first_drawn(g, kind, engine))
            draw_engine(&p, engine);
    draw_legend(&p, true);
    fputs("</svg>\n", out);
}
