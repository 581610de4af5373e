/* Gaffke's interval for a bounded mean. The sample gets one more value at the far end, 0 for the
 * lower limit and 1 for the upper, and the limit is a quantile of the mean under flat Dirichlet
 * weights. The extra value stands for queries that the sample missed, so the interval keeps its
 * width when every query is perfect. On values of 0 and 1 it is Clopper and Pearson's.
 *
 * Such a mean is at most t when a sum of exponentials, weighted by value - t, is negative. A
 * saddlepoint formula (Barndorff-Nielsen's r*) gives that probability with no random numbers. */
#include "score/recall.h"

#include <math.h>

#define TAIL 0.025
#define HALVINGS 50
#define MOST_VALUES 1e8

/* Sorted values, seen as 1 - value if `mirrored`, and with one more value of 0. */
typedef struct sample {
    const double *values;
    size_t count;
    bool mirrored;
    double copies; /* of each value */
} sample;

typedef struct cumulants {
    double value, slope, curvature;
} cumulants;

static size_t run_length(const double *values, size_t count) {
    size_t same = 1, different = count;
    while (same < different) {
        const size_t middle = (same + different) / 2;
        if (values[middle] == values[0])
            same = middle + 1;
        else
            different = middle;
    }
    return same;
}

static void add_weight(cumulants *k, double weight, double s, double times, bool slope_only) {
    const double ratio = weight / (1 - s * weight);
    k->slope += times * ratio;
    k->curvature += times * ratio * ratio;
    if (!slope_only)
        k->value -= times * log1p(-s * weight);
}

static cumulants cumulants_at(const sample *x, double t, double s, bool slope_only) {
    cumulants k = {0, 0, 0};
    add_weight(&k, -t, s, 1, slope_only);
    for (size_t i = 0, run; i < x->count; i += run) {
        run = run_length(x->values + i, x->count - i);
        add_weight(&k, (x->mirrored ? 1 - x->values[i] : x->values[i]) - t, s,
                   (double)run * x->copies, slope_only);
    }
    return k;
}

/* For t between 0 and the weighted mean's expectation, where the saddlepoint is in (-1/t, 0). */
static double probability_below(const sample *x, double t) {
    double low = -1 / t, high = 0;
    for (int i = 0; i < HALVINGS; i++) {
        const double s = (low + high) / 2;
        *(cumulants_at(x, t, s, true).slope < 0 ? &low : &high) = s;
    }
    const double s = (low + high) / 2;
    const cumulants k = cumulants_at(x, t, s, false);
    const double w = -sqrt(-2 * k.value), u = s * sqrt(k.curvature);
    return erfc(-(w + log(u / w) / w) / sqrt(2)) / 2;
}

static double expectation(const sample *x) {
    double sum = 0;
    for (size_t i = 0; i < x->count; i++)
        sum += x->mirrored ? 1 - x->values[i] : x->values[i];
    return sum * x->copies / ((double)x->count * x->copies + 1);
}

static double lower_limit(const sample *x) {
    double low = 0, high = expectation(x);
    for (int i = 0; i < HALVINGS && high > 0; i++) {
        const double t = (low + high) / 2;
        *(probability_below(x, t) < TAIL ? &low : &high) = t;
    }
    return low;
}

interval mean_interval(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_double);
    return (interval){lower_limit(&(sample){values, count, false, 1}),
                      1 - lower_limit(&(sample){values, count, true, 1})};
}

static bool is_above(const sample *x, double bound, double tail) {
    return bound <= 0 || (bound < expectation(x) && probability_below(x, bound) < tail);
}

bool mean_is_above(const double *sorted, size_t count, double bound, double tail) {
    return is_above(&(sample){sorted, count, false, 1}, bound, tail);
}

static bool is_decided(const double *sorted, size_t count, double copies, double bound,
                       double tail) {
    return is_above(&(sample){sorted, count, false, copies}, bound, tail) ||
           is_above(&(sample){sorted, count, true, copies}, 1 - bound, TAIL);
}

double values_to_decide(const double *sorted, size_t count, double bound, double tail) {
    double copies = 1;
    while (copies * (double)count < MOST_VALUES && !is_decided(sorted, count, copies, bound, tail))
        copies *= 1.05;
    return copies * (double)count < MOST_VALUES ? ceil(copies * (double)count) : INFINITY;
}
