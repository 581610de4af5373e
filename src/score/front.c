#include "score/front.h"

#include <string.h>

#define DEFAULT_K 10
#define DEFAULT_TARGET 0.95
/* A mean of exactly 0.9 may come out a rounding error below it. */
#define RECALL_ROUNDING 1e-11

const double recall_targets[RECALL_TARGETS] = {0.9, 0.95, 0.99};
const char *const load_names[] = {"serial", "threads", "clients", "rate", NULL};

conditions conditions_of(const measurement *m) {
    return (conditions){m->k, m->threads ? m->threads : 1, m->rate.value, m->load, m->batched};
}

static int first_difference(const double *differences, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (differences[i] != 0)
            return differences[i] > 0 ? 1 : -1;
    return 0;
}

static int compare_conditions(const conditions *a, const conditions *b) {
    const double differences[] = {(double)a->k - b->k, (double)a->load - (double)b->load,
                                  (double)a->threads - b->threads, a->rate - b->rate,
                                  (double)a->calls - (double)b->calls};
    return first_difference(differences, COUNT_OF(differences));
}

static int compare_points(const void *left, const void *right) {
    const timed_point *a = left, *b = right;
    const double differences[] = {compare_conditions(&a->under, &b->under), b->recall - a->recall,
                                  b->qps - a->qps, (double)(a->measured - b->measured)};
    return first_difference(differences, COUNT_OF(differences));
}

static size_t engine_number(ranked_points *s, const char *name) {
    for (size_t i = 0; i < s->engine_count; i++)
        if (strcmp(s->engines[i], name) == 0)
            return i;
    s->engines[s->engine_count] = name;
    return s->engine_count++;
}

/* `last` is the front's latest point, whose recall is at least that of `e`. */
static bool extends_front(const timed_point *e, const timed_point **last) {
    const timed_point *l = *last;
    const bool extends = !l || compare_conditions(&l->under, &e->under) != 0 || e->qps > l->qps ||
                         (e->qps == l->qps && e->recall == l->recall);
    if (extends)
        *last = e;
    return extends;
}

static annvil_status find_groups_and_fronts(ranked_points *s, annvil_error *err) {
    const timed_point *last = NULL;
    const timed_point **last_of =
        (const timed_point **)alloc_zeroed(s->engine_count, sizeof(timed_point *));
    if (!last_of)
        return fail_memory(err);
    qsort(s->points, s->point_count, sizeof *s->points, compare_points);
    for (size_t i = 0; i < s->point_count; i++) {
        timed_point *e = &s->points[i];
        if (i == 0 || compare_conditions(&e[-1].under, &e->under) != 0)
            s->groups[s->group_count++] = (point_group){e->under, e, 0};
        s->groups[s->group_count - 1].count++;
        e->on_front = extends_front(e, &last);
        e->on_engine_front = extends_front(e, &last_of[e->engine]);
    }
    free((void *)last_of);
    return ANNVIL_OK;
}

annvil_status ranked_points_open(ranked_points *s, measurement_list points, annvil_error *err) {
    *s = (ranked_points){.points = alloc_zeroed(points.count, sizeof *s->points),
                         .groups = alloc_zeroed(points.count, sizeof *s->groups),
                         .engines = (const char **)alloc_zeroed(points.count, sizeof *s->engines)};
    if (!s->points || !s->groups || !s->engines)
        return fail_memory(err);
    FOR_EACH (m, points)
        if (m->engine && m->qps.value > 0)
            s->points[s->point_count++] = (timed_point){.measured = m,
                                                        .engine = engine_number(s, m->engine),
                                                        .under = conditions_of(m),
                                                        .recall = m->recall,
                                                        .qps = m->qps.value};
    return find_groups_and_fronts(s, err);
}

void ranked_points_close(ranked_points *s) {
    free(s->points);
    free(s->groups);
    free((void *)s->engines);
}

const point_group *main_group(const ranked_points *s) {
    const point_group *chosen = NULL;
    for (size_t i = 0; i < s->group_count; i++) {
        const conditions *c = &s->groups[i].under;
        if (!chosen || c->load < chosen->under.load ||
            (c->load == chosen->under.load && c->k == DEFAULT_K && chosen->under.k != DEFAULT_K))
            chosen = &s->groups[i];
    }
    return chosen;
}

static bool has_points(const ranked_points *s, conditions under, size_t engine) {
    for (const point_group *g = s->groups; g < s->groups + s->group_count; g++)
        if (compare_conditions(&g->under, &under) == 0)
            return most_accurate(g, engine) != NULL;
    return false;
}

bool has_batch_only_engine(const ranked_points *s, const point_group *g) {
    conditions single = g->under;
    single.calls = CALLS_SINGLE;
    for (const timed_point *e = s->points; e < s->points + s->point_count; e++) {
        conditions as_single = e->under;
        as_single.calls = CALLS_SINGLE;
        if (compare_conditions(&as_single, &single) == 0 && !has_points(s, single, e->engine))
            return true;
    }
    return false;
}

const char *ceiling_doubt(failure_list failures, const char *engine, uint32_t k, bool full_sweep) {
    const char *doubt = full_sweep ? NULL : "its highest settings may not have been tried";
    FOR_EACH (f, failures) {
        if (strcmp(f->engine, engine) != 0 || f->load != LOAD_ANY || (f->k && f->k != k))
            continue;
        if (strcmp(f->kind, "timeout") == 0)
            return "--timeout cut its sweep short";
        doubt = "failures cut its sweep short";
    }
    return doubt;
}

bool recall_reaches(double recall, double target) {
    return recall >= target - RECALL_ROUNDING;
}

bool reaches(const timed_point *e, double recall) {
    return recall_reaches(e->recall, recall);
}

/* Where the arrivals set the QPS, it is the tail of the latency that tells points apart. */
static bool is_faster(const timed_point *a, const timed_point *b) {
    if (a->under.load != LOAD_RATE)
        return a->qps > b->qps;
    const figure ours = a->measured->latency_ms.p99, theirs = b->measured->latency_ms.p99;
    return ours.known && (!theirs.known || ours.value < theirs.value);
}

static const timed_point *fastest(const point_group *g, size_t only, size_t except, double recall) {
    const timed_point *best = NULL;
    for (const timed_point *e = g->points; e < g->points + g->count && reaches(e, recall); e++)
        if ((only == ANY_ENGINE || e->engine == only) && e->engine != except &&
            (!best || is_faster(e, best)))
            best = e;
    return best;
}

const timed_point *fastest_at(const point_group *g, size_t engine, double recall) {
    return fastest(g, engine, ANY_ENGINE, recall);
}

const timed_point *runner_up_at(const point_group *g, size_t engine, double recall) {
    return fastest(g, ANY_ENGINE, engine, recall);
}

const timed_point *most_accurate(const point_group *g, size_t engine) {
    for (size_t i = 0; i < g->count; i++)
        if (engine == ANY_ENGINE || g->points[i].engine == engine)
            return &g->points[i];
    return NULL;
}

size_t rank_engines(const ranked_points *s, const point_group *g, double target,
                    const timed_point **ranked) {
    size_t count = 0;
    for (size_t engine = 0; engine < s->engine_count; engine++) {
        const timed_point *best = fastest_at(g, engine, target);
        if (!best)
            continue;
        size_t at = count++;
        for (; at > 0 && is_faster(best, ranked[at - 1]); at--)
            ranked[at] = ranked[at - 1];
        ranked[at] = best;
    }
    return count;
}

double leading_target(const point_group *g) {
    return reaches(g->points, DEFAULT_TARGET) ? DEFAULT_TARGET : recall_targets[0];
}

interval qps_range_of(const timed_point *e) {
    const interval runs = e->measured->qps_range;
    return (interval){runs.low > 0 ? fmin(runs.low, e->qps) : e->qps, fmax(runs.high, e->qps)};
}

interval qps_interval_of(const timed_point *e) {
    return e->measured->qps_interval.low > 0 ? e->measured->qps_interval : qps_range_of(e);
}

bool are_level(const timed_point *a, const timed_point *b) {
    const interval ours = qps_interval_of(a), theirs = qps_interval_of(b);
    return ours.low <= theirs.high && theirs.low <= ours.high;
}

const timed_point *level_rival(const ranked_points *s, const point_group *g,
                               const timed_point *best, double recall) {
    const timed_point *rival = NULL;
    for (size_t engine = 0; engine < s->engine_count; engine++) {
        const timed_point *own = engine == best->engine ? NULL : fastest_at(g, engine, recall);
        if (own && are_level(best, own) && (!rival || own->qps > rival->qps))
            rival = own;
    }
    return rival;
}
