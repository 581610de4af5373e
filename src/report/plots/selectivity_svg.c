/* Recall, short lists and speed side by side, as a filter narrows from left to right. */
#include "report/plots/axes.h"
#include "report/plots/line_plot.h"

typedef enum quantity { RECALL, SHORT_LISTS, QPS, SELECTIVITY } quantity;

static double value_of(const measurement *m, quantity q) {
    return (double[]){m->recall, m->short_lists.value, m->qps.value, m->selectivity.value}[q];
}

static plot_scale decades_of(measurement_list sweep, quantity q, const char *title) {
    double min = INFINITY, max = 0;
    FOR_EACH (m, sweep) {
        min = fmin(min, value_of(m, q));
        max = fmax(max, value_of(m, q));
    }
    plot_scale s = logarithmic_scale(title, q == QPS ? tick_label : percent_tick, min, max);
    s.falls = q == SELECTIVITY;
    return s;
}

/* Every selectivity has the same settings, in one order. */
static size_t count_series(measurement_list sweep) {
    size_t count = 1;
    while (count < sweep.count && !params_equal(&sweep.items[0].search, &sweep.items[count].search))
        count++;
    return count;
}

static void draw_series(const line_plot *p, measurement_list sweep, size_t series, size_t count) {
    plot_line line = {.plot = p, .series = series};
    for (size_t i = series; i < sweep.count; i += count) {
        const measurement *m = &sweep.items[i];
        const double share = m->selectivity.value, value = value_of(m, (quantity)p->place);
        draw_line_to(
            &line, share, value,
            label_of("%s, at %.3g%%: %.5g", filtering_label(m).text, 100 * share, value).text);
    }
}

void write_selectivity_svg(FILE *out, const annvil_record *r) {
    const measurement_list sweep = r->selectivity;
    const size_t count = count_series(sweep);
    const label recall = label_of("recall@%u%s", sweep.items->k, recall_remark(r));
    const plot_scale ys[] = {
        [RECALL] = linear_scale(recall.text, plain_tick, 0, 1),
        [SHORT_LISTS] = linear_scale("share of result lists that are short", plain_tick, 0, 1),
        [QPS] = decades_of(sweep, QPS, "QPS")};
    const size_t legend = plots_height(COUNT_OF(ys), false);
    svg_begin(out, SVG_WIDTH, legend + LEGEND_LINE * count + 4, "Recall against selectivity");
    put_text(out, 24, 32, SVG_TITLE, "Filtering during the search, and after it");
    for (size_t i = 0; i < COUNT_OF(ys); i++) {
        const line_plot p = {out, i, decades_of(sweep, SELECTIVITY, "rows that match"), ys[i],
                             false};
        draw_plot_axes(&p);
        for (size_t series = 0; series < count; series++)
            draw_series(&p, sweep, series, count);
    }
    for (size_t series = 0; series < count; series++)
        draw_legend_line(out, legend + LEGEND_LINE * series, series,
                         filtering_label(&sweep.items[series]).text);
    fputs("</svg>\n", out);
}
