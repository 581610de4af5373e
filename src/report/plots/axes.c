#include "report/plots/axes.h"

/* The excess over 1 keeps a recall of 1 on the page. web/charts.js has the same scale. */
static double stretch_recall(double recall) {
    return -log10(1.0005 - recall);
}

axis recall_axis(const point_group *g) {
    return recall_axis_over((interval){g->points[g->count - 1].recall, g->points[0].recall});
}

axis recall_axis_over(interval recalls) {
    static const double ticks[] = {0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1};
    size_t first = 0, last = COUNT_OF(ticks) - 1;
    while (ticks[first + 1] <= fmin(recalls.low, 0.9))
        first++;
    while (ticks[last - 1] >= fmax(recalls.high, 0.99))
        last--;
    axis a = {.stretch = stretch_recall,
              .low = stretch_recall(ticks[first]),
              .high = stretch_recall(ticks[last])};
    while (first <= last)
        a.ticks[a.tick_count++] = ticks[first++];
    return a;
}

axis qps_axis(const point_group *g) {
    double min = INFINITY, max = 0;
    for (size_t i = 0; i < g->count; i++) {
        min = fmin(min, g->points[i].qps);
        max = fmax(max, g->points[i].qps);
    }
    return log_axis((interval){min, max});
}

axis log_axis(interval values) {
    static const double steps[] = {1, 2, 5};
    const double min = values.low, max = values.high;
    /* Wide enough to hold a tick, however close the points are. */
    const double margin = fmax(0.05, (0.6 - log10(max / min)) / 2);
    axis a = {.stretch = log10, .low = log10(min) - margin, .high = log10(max) + margin};
    const size_t step_count = a.high - a.low > 3 ? 1 : COUNT_OF(steps);
    for (int power = (int)floor(a.low); power <= a.high; power++)
        for (size_t i = 0; i < step_count && a.tick_count < MAX_TICKS; i++) {
            const double tick = steps[i] * pow(10, power);
            if (log10(tick) >= a.low && log10(tick) <= a.high)
                a.ticks[a.tick_count++] = tick;
        }
    return a;
}

double axis_place(const axis *a, double value) {
    return fmin(fmax((a->stretch(value) - a->low) / (a->high - a->low), 0), 1);
}

label tick_label(double qps) {
    return qps < 1 ? label_of("%g", qps) : rounded_label(qps);
}
