/* A plot of horizontal bars, in HTML that needs no script and fits a phone. */
#pragma once

#include "report/page.h"

/* With more, the plot would not fit a first screen. A table has them all. */
#define MAX_BARS 10

typedef enum bar_style { BAR_PLAIN, BAR_CHOSEN, BAR_BAD, BAR_FAINT } bar_style;

typedef struct bar {
    label name, value;
    bar_style style;
    figure from; /* unless it starts where the scale does */
    double to;
    figure limit; /* drawn as a line across the bar */
} bar;

typedef LIST_OF(bar) bar_list;

void add_bar(page *p, bar_list *bars, bar b);
/* From 0 to the longest bar. */
void write_bars(page *p, bar_list bars);
/* Up to 1, from a little below the lowest recall or limit, so that small differences show. */
void write_recall_bars(page *p, bar_list bars);
