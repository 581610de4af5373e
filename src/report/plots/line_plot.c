#include "report/plots/line_plot.h"

enum { LEFT = 64, ACROSS = 290, WIDTH = 226, INSET = 10, TOP = 76, HEIGHT = 220, DOWN = 300 };

#define MOST_STEPS 5
#define MOST_DECADES 12

plot_scale linear_scale(const char *title, label (*tick)(double), double min, double max) {
    const double span = fmax(max - min, 1e-3 * fmax(fabs(max), 1e-3));
    const double decade = pow(10, floor(log10(span / MOST_STEPS)));
    const double least = span / MOST_STEPS / decade;
    const double step = decade * (least <= 1 ? 1 : least <= 2 ? 2 : least <= 5 ? 5 : 10);
    plot_scale s = {title, tick, .low = floor(min / step + 1e-9) * step,
                    .high = ceil(max / step - 1e-9) * step, .step = step};
    if (s.high <= s.low)
        *(s.low > 0 ? &s.low : &s.high) += s.low > 0 ? -step : step;
    return s;
}

static double power_of(double value) {
    return fmin(fmax(log10(value), -MOST_DECADES), MOST_DECADES);
}

plot_scale logarithmic_scale(const char *title, label (*tick)(double), double min, double max) {
    const double high = ceil(power_of(max) - 1e-2);
    return (plot_scale){title,        tick,
                        true,         .low = fmin(floor(power_of(min) + 1e-2), high - 1),
                        .high = high, .step = 1};
}

label plain_tick(double value) {
    return label_of("%g", value);
}

label percent_tick(double share) {
    return label_of("%g%%", 100 * share);
}

static double place(const plot_scale *s, double value) {
    const double along = ((s->logarithmic ? power_of(value) : value) - s->low) / (s->high - s->low);
    return s->falls ? 1 - along : along;
}

static size_t plots_across(bool is_narrow) {
    return is_narrow ? 1 : PLOTS_IN_A_ROW;
}

static double left_of(const line_plot *p) {
    return (double)(LEFT + ACROSS * (p->place % plots_across(p->is_narrow)));
}

static double top_of(const line_plot *p) {
    const size_t row = p->place / plots_across(p->is_narrow);
    return (double)(TOP + DOWN * row);
}

static double x_of(const line_plot *p, double value) {
    return left_of(p) + (double)INSET + place(&p->x, value) * (WIDTH - 2 * INSET);
}

static double y_of(const line_plot *p, double value) {
    return top_of(p) + (1 - place(&p->y, value)) * (double)HEIGHT;
}

static long tick_count(const plot_scale *s) {
    return lround((s->high - s->low) / s->step) + 1;
}

static double tick_at(const plot_scale *s, long number) {
    const double at = s->low + (double)number * s->step;
    return s->logarithmic ? pow(10, at) : at;
}

size_t plots_height(size_t count, bool is_narrow) {
    return TOP + DOWN * divide_up(count, plots_across(is_narrow)) - LEGEND_LINE;
}

void begin_plots(FILE *out, bool is_narrow, size_t height, const char *name, const char *title) {
    svg_begin(out, is_narrow ? SVG_WIDTH - (PLOTS_IN_A_ROW - 1) * ACROSS : SVG_WIDTH, height, name);
    put_text(out, is_narrow ? 12 : 24, 32,
             is_narrow ? "font-weight=\"600\" fill=\"#171b22\"" : SVG_TITLE,
             is_narrow ? name : title);
}

void draw_plot_axes(const line_plot *p) {
    const double left = left_of(p), top = top_of(p), bottom = top + (double)HEIGHT;
    for (long i = 0; i < tick_count(&p->x); i++) {
        const double value = tick_at(&p->x, i), x = x_of(p, value);
        fprintf(p->out, "<path d=\"M%.1f %.0fV%.0f\" " SVG_GRID "/>", x, top, bottom);
        put_text(p->out, x, bottom + 18, "text-anchor=\"middle\"", p->x.tick_label(value).text);
    }
    for (long i = 0; i < tick_count(&p->y); i++) {
        const double value = tick_at(&p->y, i), y = y_of(p, value);
        fprintf(p->out, "<path d=\"M%.1f %.1fh%d\" " SVG_GRID "/>", left, y, WIDTH);
        put_text(p->out, left - 6, y + 4, "text-anchor=\"end\"", p->y.tick_label(value).text);
    }
    put_text(p->out, left, top - 14, "fill=\"#171b22\"", p->y.title);
    put_text(p->out, left + (double)WIDTH / 2, bottom + 38, "text-anchor=\"middle\"", p->x.title);
}

void draw_line_to(plot_line *line, double x, double y, const char *title) {
    const line_plot *p = line->plot;
    x = x_of(p, x);
    y = y_of(p, y);
    if (line->has_begun)
        fprintf(p->out, "<path d=\"M%.1f %.1fL%.1f %.1f\" stroke=\"%s\" stroke-width=\"%s\"/>",
                line->x, line->y, x, y, series_colour(line->series),
                line->is_limit ? "1\" stroke-dasharray=\"4 3" : "2");
    if (!line->is_limit && title)
        put_mark(p->out, x, y, line->series, false, title);
    line->has_begun = true;
    line->x = x;
    line->y = y;
}

void draw_legend_line(FILE *out, size_t y, size_t series, const char *name) {
    put_mark(out, LEFT + 4, (double)y, series, false, name);
    put_text(out, LEFT + 18, (double)y + 4, "fill=\"#171b22\"", name);
}
