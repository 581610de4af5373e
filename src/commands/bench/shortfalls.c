/* Settings are chosen on the first seed's build, and the median build may fall just short of a
 * recall there. The engine would then be ranked by its next chosen setting, which can be several
 * times slower. So the steps just above are timed too. */
#include "commands/bench/bench.h"

#include "score/front.h"

/* The strides are of 1, 2 and 4 steps, which double the effort between them. */
#define MAX_STRIDE 4

/* Whether no higher setting than `m` could become the engine's fastest at the target. */
static bool is_outpaced(measurement_list points, const measurement *m, double target) {
    FOR_EACH (other, points)
        if (is_ranked(other, m->engine, m->k) && recall_reaches(other->recall, target) &&
            other->qps.value > m->qps_interval.high)
            return true;
    return false;
}

static const measurement *point_at(measurement_list points, const bench_engine *e,
                                   const planned_sweep *planned, const params *search) {
    FOR_EACH (m, points)
        if (is_ranked(m, e->name, planned->k) && params_equal(&m->build, &planned->build) &&
            params_equal(&m->search, search))
            return m;
    return NULL;
}

/* The step of the sweep to time next, or NULL. */
static const params *step_above_shortfall(measurement_list points, const bench_engine *e,
                                          const planned_sweep *planned, params_list sweep,
                                          double target) {
    const params *next = NULL;
    size_t stride = 1;
    FOR_EACH (step, sweep) {
        if (!params_list_has(planned->search, step)) {
            if (step == next)
                return next;
            continue;
        }
        const measurement *m = point_at(points, e, planned, step);
        next = NULL;
        if (m && recall_reaches(m->recall, target))
            break;
        /* Later steps are timed on new builds, and a library's threads can make the first seed's
         * differ from the one that the setting was chosen on. */
        const bool was_reached =
            stride > 1 || (m && recall_reaches(m->seeds.items->recall, target));
        if (m && was_reached && stride <= MAX_STRIDE && !is_outpaced(points, m, target)) {
            next = &sweep.items[min_u64((size_t)(step - sweep.items) + stride, sweep.count - 1)];
            stride *= 2;
        }
    }
    return NULL;
}

static annvil_status add_to_sweep(bench *b, measurement_list points, const bench_engine *e,
                                  planned_sweep *planned) {
    FOR_EACH (sweep, planned->steps)
        for (size_t i = 0; i < RECALL_TARGETS; i++) {
            const params *step =
                step_above_shortfall(points, e, planned, *sweep, recall_targets[i]);
            if (step)
                TRY(LIST_ADD(&b->arena, planned->search, b->task->err, *step));
        }
    return ANNVIL_OK;
}

annvil_status add_settings_above_shortfalls(bench *b, bool *added) {
    measurement_list points = {0};
    TRY(bench_gather_points(b, &b->arena, &points, &(uint64_t){0}));
    *added = false;
    FOR_EACH (e, b->engines)
        FOR_EACH (planned, e->plan) {
            const size_t before = planned->search.count;
            TRY(add_to_sweep(b, points, e, planned));
            if (planned->search.count > before)
                TRY(save_choice(b, e, planned));
            *added |= planned->search.count > before;
        }
    return ANNVIL_OK;
}
