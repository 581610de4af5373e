/* Small plots of lines, side by side in one picture. */
#pragma once

#include "report/plots/svg.h"

#define PLOTS_IN_A_ROW 3
#define LEGEND_LINE 20

typedef struct plot_scale {
    const char *title;
    label (*tick_label)(double value);
    bool logarithmic, falls;
    double low, high, step; /* as powers of ten, if it is logarithmic */
} plot_scale;

/* Both have round ends that take in `min` and `max`. */
plot_scale linear_scale(const char *title, label (*tick)(double), double min, double max);
plot_scale logarithmic_scale(const char *title, label (*tick)(double), double min, double max);
label plain_tick(double value);
label percent_tick(double share);

typedef struct line_plot {
    FILE *out;
    size_t place; /* in reading order */
    plot_scale x, y;
    bool is_narrow; /* one plot in a row, for a phone */
} line_plot;

/* A line under way. It starts zeroed, but for these first three. */
typedef struct plot_line {
    const line_plot *plot;
    size_t series;
    bool is_limit; /* dashed, and without marks */
    bool has_begun;
    double x, y;
} plot_line;

/* Where the legend starts, below so many plots. */
size_t plots_height(size_t count, bool is_narrow);
/* A narrow picture has room only for its `name`, and a wide one shows its `title`. */
void begin_plots(FILE *out, bool is_narrow, size_t height, const char *name, const char *title);
void draw_plot_axes(const line_plot *p);
void draw_line_to(plot_line *line, double x, double y, const char *title);
void draw_legend_line(FILE *out, size_t y, size_t series, const char *name);
