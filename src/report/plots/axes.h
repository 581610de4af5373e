/* The two axes of recall against speed. A place runs from 0 to 1. */
#pragma once

#include "report/labels.h"

#define MAX_TICKS 32

typedef struct axis {
    double (*stretch)(double value);
    double low, high; /* stretched */
    double ticks[MAX_TICKS];
    size_t tick_count;
} axis;

/* Logarithmic in what is missed, so that 0.9, 0.99 and 0.999 lie about equally far apart. */
axis recall_axis(const point_group *g);
axis recall_axis_over(interval recalls);
axis qps_axis(const point_group *g);
axis log_axis(interval values);
double axis_place(const axis *a, double value);
label tick_label(double qps);
