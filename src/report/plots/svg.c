/* Recall against speed as a picture: a panel for each k and load.  */
#include "report/plots/svg.h"

#include "report/escape.h"
#include "report/page.h"
#include "report/plots/axes.h"

enum { PANEL = 470, LEFT = 84, RIGHT = 640, TOP = 66, BOTTOM = 410 };
enum { LEGEND = 664, LEGEND_STEP = 22, LEGEND_CHARACTERS = 30, NOTE_HEIGHT = 30 };
/* With more engines the codes are only in the titles of the marks, for lack of room. */
enum { MAX_LEGEND_REMARKS = 10 };

/* Okabe and Ito's colours, which stay apart under colour blindness, and a shape besides. The page's
 * script and style have the same ones. */
static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                      "#e69f00", "#56b4e9", "#7b61c9", "#6b7280"};
static const char *const shapes[] = {"m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0",
                                     "m-4-4h8v8h-8z",
                                     "m0-5.5l5.5 9.5h-11z",
                                     "m0-5.5l5.5 5.5l-5.5 5.5l-5.5-5.5z",
                                     "m0 5.5l5.5-9.5h-11z",
                                     "m-2-5h4v3h3v4h-3v3h-4v-3h-3v-4h3z",
                                     "m5.5 0l-9.5 5.5v-11z"};

typedef struct panel {
    FILE *out;
    const view *view;
    const point_group *group;
    axis x, y;
} panel;

static double x_of(const panel *p, double recall) {
    return (double)LEFT + axis_place(&p->x, recall) * (RIGHT - LEFT);
}

static double y_of(const panel *p, double qps) {
    return (double)BOTTOM - axis_place(&p->y, qps) * (BOTTOM - TOP);
}

void svg_begin(FILE *out, size_t width, size_t height, const char *title) {
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %zu %zu\" width=\"%zu\" "
            "height=\"%zu\" font-family=\"system-ui, sans-serif\" font-size=\"12\" "
            "fill=\"#596273\" role=\"img\">\n<title>%s</title>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
            width, height, width, height, title);
}

const char *series_colour(size_t series) {
    return colours[series % COUNT_OF(colours)];
}

void put_text(FILE *out, double x, double y, const char *attributes, const char *text) {
    fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    put_xml(out, text);
    fputs("</text>\n", out);
}

void put_mark(FILE *out, double x, double y, size_t series, bool faint, const char *title) {
    fprintf(out, "<path d=\"M%.1f %.1f%s\" fill=\"%s\"%s><title>", x, y,
            shapes[series % COUNT_OF(shapes)], series_colour(series),
            faint ? " opacity=\"0.25\"" : "");
    put_xml(out, title);
    fputs("</title></path>\n", out);
}

static void draw_axes(const panel *p) {
    for (size_t i = 0; i < p->x.tick_count; i++) {
        const double x = x_of(p, p->x.ticks[i]);
        fprintf(p->out, "<path d=\"M%.1f %dV%d\" " SVG_GRID "/>", x, TOP, BOTTOM);
        put_text(p->out, x, BOTTOM + 18, "text-anchor=\"middle\"",
                 label_of("%g", p->x.ticks[i]).text);
    }
    for (size_t i = 0; i < p->y.tick_count; i++) {
        const double y = y_of(p, p->y.ticks[i]);
        fprintf(p->out, "<path d=\"M%d %.1fH%d\" " SVG_GRID "/>", LEFT, y, RIGHT);
        put_text(p->out, LEFT - 8, y + 4, "text-anchor=\"end\"", tick_label(p->y.ticks[i]).text);
    }
    put_text(p->out, (LEFT + RIGHT) / 2.0, BOTTOM + 42, "text-anchor=\"middle\"",
             label_of("recall@%u%s", p->group->under.k, recall_remark(p->view->record)).text);
    put_text(p->out, LEFT - 8, TOP - 8, "text-anchor=\"end\"", "QPS");
}

static void draw_engine(const panel *p, size_t engine, const char *name) {
    const timed_point *first = p->group->points, *end = first + p->group->count;
    fprintf(p->out, "<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"2\" points=\"",
            series_colour(engine));
    for (const timed_point *e = first; e < end; e++)
        if (e->engine == engine && e->on_engine_front)
            fprintf(p->out, "%.1f,%.1f ", x_of(p, e->recall), y_of(p, e->qps));
    fputs("\"/>\n", p->out);
    for (const timed_point *e = first; e < end; e++)
        if (e->engine == engine)
            put_mark(p->out, x_of(p, e->recall), y_of(p, e->qps), engine, !e->on_engine_front,
                     label_of("%s: recall %s%.4f, %s QPS, %s", name, recall_bound(p->view->record),
                              e->recall, amount_label(e->qps).text,
                              configuration_label(e->measured).text)
                         .text);
}

static void draw_panel(const panel *p) {
    const ranked_points *s = &p->view->ranked;
    const annvil_record *record = p->view->record;
    put_text(p->out, 24, 32, SVG_TITLE,
             label_of("%s: QPS against recall, %s", label_cut(data_label(record).text, 40).text,
                      timing_label(p->group->under).text)
                 .text);
    draw_axes(p);
    double y = TOP + 8;
    for (size_t engine = 0; engine < s->engine_count; engine++) {
        if (!most_accurate(p->group, engine))
            continue;
        const label name = engine_label(record, s->engines[engine]);
        draw_engine(p, engine, name.text);
        put_mark(p->out, LEGEND, y, engine, false, name.text);
        put_text(p->out, LEGEND + 14, y + 4, "fill=\"#171b22\"",
                 label_cut(s->engines[engine], LEGEND_CHARACTERS).text);
        if (searched_by_reader(record, s->engines[engine]))
            put_text(p->out, LEGEND + 14, (y += 15) + 4, "", "searched by annvil's reader");
        const label codes = engine_codes_label(p->group, engine);
        if (*codes.text && s->engine_count <= MAX_LEGEND_REMARKS)
            put_text(p->out, LEGEND + 14, (y += 15) + 4, "",
                     label_cut(codes.text + 1, LEGEND_CHARACTERS + 4).text);
        y += fmin(LEGEND_STEP, (double)(PANEL - TOP) / (double)s->engine_count);
    }
}

/* At a fixed rate the QPS is given, and a lone point beside a curve would add nothing. */
static bool is_drawn(const ranked_points *s, const point_group *g) {
    return g == main_group(s) || (g->under.load != LOAD_RATE && g->count > 1);
}

void write_svg(page *p, const view *v) {
    const ranked_points *s = &v->ranked;
    const label warning = caveats_label(v);
    size_t panels = 0;
    for (size_t i = 0; i < s->group_count; i++)
        panels += is_drawn(s, &s->groups[i]);
    const size_t height = max_u64(panels * PANEL, 52) + (*warning.text ? NOTE_HEIGHT : 0);
    svg_begin(p->out, SVG_WIDTH, height, "QPS against recall");
    if (!panels)
        put_text(p->out, 24, 32, "font-size=\"16\"", "Nothing was measured.");
    size_t drawn = 0;
    for (const point_group *g = s->groups; g < s->groups + s->group_count; g++)
        if (is_drawn(s, g)) {
            fprintf(p->out, "<g transform=\"translate(0 %zu)\">\n", PANEL * drawn++);
            draw_panel(&(panel){p->out, v, g, recall_axis(g), qps_axis(g)});
            fputs("</g>\n", p->out);
        }
    if (*warning.text)
        put_text(p->out, 24, (double)height - 14, "fill=\"#8a5a00\"",
                 label_of("The full report lists %s.", warning.text).text);
    fputs("</svg>\n", p->out);
}
