#include "exact/screens.h"

#include <math.h>

/* Costs are in the time of one multiplication in the int8 tile, as measured on Zen 3 and 4. */
#define PAIR_COST 24          /* the tile's test, beside its multiplications */
#define FLOAT_COST 5          /* a float32 multiplication */
#define SECOND_LOOK_COST 1500 /* a pair that passed the prefix, beside its dimensions */
#define SECOND_LOOK_COST_PER_DIM 6
/* The search for directions may take this share of the scan's time, and must promise this gain. */
#define MOST_FOR_BASIS 0.04
#define LEAST_GAIN 0.15

/* For each pair. */
static double prefix_cost(const screen *full, size_t width, double passed_share) {
    const double dim = (double)full->dim;
    return (double)width * (1 + FLOAT_COST * dim / (double)full->panels.query_count) + PAIR_COST +
           passed_share * (SECOND_LOOK_COST + SECOND_LOOK_COST_PER_DIM * dim);
}

static double full_cost(const screen *full) {
    return (double)full->dim + PAIR_COST;
}

bool prefix_paid(const screens *s, double passed_share) {
    return prefix_cost(&s->codes, s->prefix.width, passed_share) < full_cost(&s->codes);
}

/* A rough fit to images, SIFT descriptors and text embeddings; prefix_paid catches its misses. */
static double expected_cost(const screen *full, const screen_request *r, size_t width,
                            double unexplained) {
    const double passed_rows = 5 * r->k * exp(17 * fmax(unexplained, 0));
    return prefix_cost(full, width, fmin(passed_rows / (double)r->rows, 1));
}

static size_t widest_affordable(const screen *full, const screen_request *r) {
    const size_t queries = r->queries->count;
    const double scan = full_cost(full) * (double)queries * (double)r->rows / r->threads;
    const double steps = MOST_FOR_BASIS * scan / (FLOAT_COST * basis_step_cost(full->dim, queries));
    return min_u64(widest_prefix(full->dim), LANES * (size_t)fmin(steps, WIDEST_PREFIX));
}

/* Adds directions while more could lower the cost, were they all as good as the last. */
static size_t cheapest_width(const screen *full, const screen_request *r, basis *b, size_t widest) {
    double cost_to_beat = (1 - LEAST_GAIN) * full_cost(full), gain = 1;
    size_t chosen = 0;
    for (size_t width = LANES; width <= widest; width += LANES) {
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

static annvil_status add_prefix(screens *s, const screen_request *r, annvil_error *err) {
    const screen *full = &s->codes;
    const bool forced = r->prefix == PREFIX_ALWAYS;
    const size_t widest = forced ? widest_prefix(full->dim) : widest_affordable(full, r);
    if (widest == 0 || (!forced && expected_cost(full, r, LANES, 0) >= full_cost(full)))
        return ANNVIL_OK;
    basis b;
    annvil_status status = basis_init(&b, full, r->queries, widest, err);
    while (!status && forced && b.count < widest)
        basis_grow(&b);
    const size_t width = status ? 0 : forced ? widest : cheapest_width(full, r, &b, widest);
    if (width > 0)
        status = prefix_init(&s->prefix, full, r->queries, &b, width, err);
    basis_free(&b);
    return status;
}

annvil_status screens_init(screens *s, const screen_request *r, annvil_error *err) {
    *s = (screens){0};
    if (r->space->metric == ANNVIL_HAMMING)
        return ANNVIL_OK;
    if (!screens_need_codes(r->space, r->queries->count))
        return float_screen_init(&s->floats, r->space, r->queries, err);
    TRY(screen_init(&s->codes, r->space, r->queries, r->row_sample, err));
    TRY(whole_queries_init(&s->whole, r->space, r->queries, err));
    return r->prefix == PREFIX_NEVER ? ANNVIL_OK : add_prefix(s, r, err);
}

void screens_free(screens *s) {
    float_screen_free(&s->floats);
    screen_free(&s->codes);
    prefix_free(&s->prefix);
    whole_queries_free(&s->whole);
}

float screens_bar(const screens *s, size_t query, double distance) {
    if (s->floats.count)
        return float_screen_bar(&s->floats, query, distance);
    return s->codes.dim ? screen_bar(&s->codes, query, distance) : 0;
}
