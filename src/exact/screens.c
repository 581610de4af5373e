#include "exact/screens.h"

#include <math.h>

/* Costs are in the time of one multiplication in the int8 tile, as measured on Zen 3 and 4. */
#define PAIR_COST 24      /* the tile's test, beside its multiplications */
#define FLOAT_COST 5      /* a float32 multiplication */
#define RECHECK_COST 1500 /* a pair that passed the prefix, beside its dimensions */
#define RECHECK_COST_PER_DIM 6
/* The search for directions may take this share of the scan's time, and must promise this gain. */
#define MAX_BASIS_TIME_FRACTION 0.04
#define MIN_GAIN 0.15

/* Estimates the cost of one query-row pair with a prefix of this width. */
static double prefix_cost(const screen *full, size_t width, double pass_rate) {
    const double dim = (double)full->dim;
    return (double)width * (1 + FLOAT_COST * dim / (double)full->panels.query_count) + PAIR_COST +
           pass_rate * (RECHECK_COST + RECHECK_COST_PER_DIM * dim);
}

static double full_cost(const screen *full) {
    return (double)full->dim + PAIR_COST;
}

bool prefix_was_faster(const screens *s, double pass_rate) {
    return prefix_cost(&s->codes, s->prefix.width, pass_rate) < full_cost(&s->codes);
}

/* A rough fit to images, SIFT descriptors and text embeddings; prefix_was_faster catches its
 * misses. */
static double expected_cost(const screen *full, const screen_request *r, size_t width,
                            double unexplained) {
    const double passed_rows = 5 * r->k * exp(17 * fmax(unexplained, 0));
    return prefix_cost(full, width, fmin(passed_rows / (double)r->rows, 1));
}

static size_t max_affordable_width(const screen *full, const screen_request *r) {
    const size_t queries = r->queries->count;
    const double scan = full_cost(full) * (double)queries * (double)r->rows / r->threads;
    const double steps =
        MAX_BASIS_TIME_FRACTION * scan / (FLOAT_COST * basis_step_cost(full->dim, queries));
    return min_u64(max_prefix_width(full->dim), LANES * (size_t)fmin(steps, MAX_PREFIX_WIDTH));
}

/* Adds directions while more could lower the cost, were they all as good as the last. */
static size_t cheapest_width(const screen *full, const screen_request *r, basis *b,
                             size_t max_width) {
    double cost_to_beat = (1 - MIN_GAIN) * full_cost(full), gain = 1;
    size_t chosen = 0;
    for (size_t width = LANES; width <= max_width; width += LANES) {
        const double hoped = b->unexplained - gain * (double)(width - b->count) / LANES;
        if (expected_cost(full, r, width, hoped) >= cost_to_beat)
            continue;
        const double before = b->unexplained;
        basis_grow(b);
        gain = before - b->unexplained;
        width = b->count;
        const double cost = expected_cost(full, r, width, b->unexplained);
        chosen = cost < cost_to_beat ? width : chosen;
        cost_to_beat = fmin(cost, cost_to_beat);
    }
    return chosen;
}

static annvil_status add_prefix(screens *s, const screen_request *r, task *t) {
    const screen *full = &s->codes;
    const bool forced = r->prefix == PREFIX_ALWAYS;
    const size_t max_width = forced ? max_prefix_width(full->dim) : max_affordable_width(full, r);
    if (max_width == 0 || (!forced && expected_cost(full, r, LANES, 0) >= full_cost(full)))
        return ANNVIL_OK;
    basis b;
    annvil_status status = basis_init(&b, full, r->queries, max_width, t->err);
    while (!status && forced && b.count < max_width)
        basis_grow(&b);
    const size_t width = status ? 0 : forced ? max_width : cheapest_width(full, r, &b, max_width);
    if (width > 0)
        status = prefix_init(&s->prefix, full, r->queries, &b, width, t);
    basis_free(&b);
    return status;
}

annvil_status screens_init(screens *s, const screen_request *r, task *t) {
    *s = (screens){0};
    if (r->space->metric == ANNVIL_HAMMING)
        return ANNVIL_OK;
    if (!screens_need_codes(r->space, r->queries->count))
        return float_screen_init(&s->floats, r->space, r->queries, t->err);
    TRY(screen_init(&s->codes, r->space, r->queries, r->row_sample, t));
    s->products = product_panels_new(&s->codes, r->queries);
    if (!s->products)
        return fail_memory(t->err);
    TRY(integer_queries_init(&s->integers, r->space, r->queries, t));
    return r->prefix == PREFIX_NEVER ? ANNVIL_OK : add_prefix(s, r, t);
}

void screens_free(screens *s) {
    float_screen_free(&s->floats);
    screen_free(&s->codes);
    prefix_free(&s->prefix);
    product_panels_free(s->products);
    integer_queries_free(&s->integers);
}

float screens_threshold(const screens *s, size_t query, double distance) {
    if (s->floats.count)
        return float_screen_threshold(&s->floats, query, distance);
    return s->codes.dim ? screen_threshold(&s->codes, query, distance) : 0;
}
