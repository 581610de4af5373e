/* Declares a worker's search parameters, from its handshake and its plan. */
#include "engines/worker/worker_engine.h"

#include "engines/graph_search.h"
#include "engines/registry.h"

#define MAX_CURVE_POINTS 10
#define MAX_DOUBLINGS 5

/* 0 unless the setting has a positive integer under that name. */
static uint32_t integer_at(const params *values, const char *name) {
    const param_value *value = params_find(values, name);
    const int64_t integer = value && value->type == PARAM_INTEGER ? value->integer : 0;
    return integer > 0 && integer <= INT32_MAX ? (uint32_t)integer : 0;
}

/* The curve that an index file has for a parameter of this name, or NULL. */
static const uint32_t *file_sweep(const char *name) {
    for (const builtin *const *b = builtins; *b; b++) {
        const parameter *p = effort_parameter(&(*b)->engine);
        if (p && strcmp(p->names[0], name) == 0)
            return p->sweep;
    }
    return NULL;
}

static void cap_effort(const annvil_index *index, setting *s, uint32_t k) {
    (void)k;
    const parameter *p = effort_parameter(index->engine);
    setting_set(s, p->names[0], min_u64(setting_get(s, p->names[0]), p->max));
}

/* An index of a library whose files annvil reads takes the same settings as those files. */
static void treat_as_its_file(engine *e, parameter *p) {
    const bool is_graph = p->sweep == ef_sweep && p == e->parameters;
    const bool raises_ef_to_k = is_graph && strcmp(e->library, "faiss") != 0;
    p->max = is_graph ? MAX_EF : p->max;
    e->capabilities |= HAS_KNOWN_PARAMETERS;
    e->make_effective = raises_ef_to_k ? graph_make_effective : cap_effort;
}

/* An integer that rises along the sweep gets the curve of a file, so that the records of the two
 * pair. An unknown library is held to the range of its sweep, and an unknown parameter doubles. */
static void take_integer_effort(worker_engine *w, parameter *p, params_list sweep, bool is_auto) {
    const uint32_t first = integer_at(sweep.items, p->names[0]);
    const uint32_t last = integer_at(&sweep.items[sweep.count - 1], p->names[0]);
    FOR_EACH (step, sweep) {
        const param_value *value = params_find(step, p->names[0]);
        if (value && value->type == PARAM_REAL)
            return;
    }
    const uint32_t *of_file = file_sweep(p->names[0]);
    const bool is_known =
        of_file && w->engine.library &&
        text_is_one_of(w->engine.library, TEXTS("annvil", "faiss", "hnswlib", "usearch"));
    uint32_t *curve = arena_alloc(&w->texts, MAX_CURVE_POINTS + 1, sizeof *curve);
    if (first == 0 || (last <= first && !is_known) || !curve)
        return;
    *p = (parameter){
        p->names, true, 1, last, .sweep = is_known ? of_file : curve, .may_be_auto = is_auto};
    if (is_known) {
        treat_as_its_file(&w->engine, p);
        return;
    }
    size_t count = 0;
    curve[count++] = first;
    for (; of_file && *of_file && count < MAX_CURVE_POINTS; of_file++)
        if (*of_file > first && *of_file <= last)
            curve[count++] = *of_file;
    const size_t doublings = count == 1 ? MAX_DOUBLINGS : 0;
    /* The library's own choice may be as high as the top, so the curve must reach it. */
    if (is_auto && !doublings && count < MAX_CURVE_POINTS && last < 2 * curve[count - 1] &&
        last > curve[count - 1])
        curve[count++] = last;
    for (uint64_t value = 2 * (uint64_t)first; value <= last && count <= doublings; value *= 2)
        curve[count++] = (uint32_t)value;
}

/* A sweep that re-ranks may start its effort at the number of candidates. */
static params_list lowest_sweep(const worker_plan *plan, const char *name) {
    params_list lowest = *plan->sweeps.items;
    FOR_EACH (sweep, plan->sweeps)
        if (sweep->count && integer_at(sweep->items, name) > 0 &&
            integer_at(sweep->items, name) < integer_at(lowest.items, name))
            lowest = *sweep;
    return lowest;
}

/* Any other parameter that changes along the sweep takes just the values that it has there. */
static void take_steps(worker_engine *w, parameter *p, params_list sweep) {
    param_value *steps = arena_alloc(&w->texts, sweep.count, sizeof *steps);
    size_t count = 0;
    FOR_EACH (step, sweep) {
        const param_value *value = params_find(step, p->names[0]);
        if (steps && value && (count == 0 || !param_values_equal(steps[count - 1], *value)))
            steps[count++] = *value;
    }
    p->steps = count > 1 ? steps : NULL;
    p->step_count = count;
}

/* A parameter has the type of its default value. The worker itself judges the range. */
static param_type type_for(param_value value) {
    if (value.type == PARAM_INTEGER)
        return PARAM_REAL;
    return value.type == PARAM_OTHER ? PARAM_STRING : value.type;
}

annvil_status worker_take_parameters(annvil_index *index, const worker_plan *plan,
                                     annvil_error *err) {
    worker_engine *w = index->worker;
    engine *e = &w->engine;
    const params_list sweep = plan->sweeps.count ? *plan->sweeps.items : (params_list){0};
    index->built.values = plan->build;
    index->defaults.values = plan->search;
    params_remove(&index->defaults.values, "rerank");
    index->defaults.rerank = integer_at(&plan->search, "rerank");
    index->reranks_itself =
        index->defaults.rerank || (sweep.count && integer_at(sweep.items, "rerank"));
    /* A built-in engine's worker reranks for a benchmark's sake, and its saved index does not. */
    if (text_equal(e->library, "annvil"))
        index->defaults.rerank = 0;
    size_t count = 0;
    FOR_EACH (declared, w->declared) {
        const param_value *value = params_find(&index->defaults.values, declared->names[0]);
        if (value && count < MAX_PARAMETERS)
            e->parameters[count++] = (parameter){declared->names, true, .type = type_for(*value)};
    }
    for (parameter *p = e->parameters; p->names && !effort_parameter(e); p++) {
        const bool is_auto = setting_is(&index->defaults, p->names[0], AUTO_EFFORT);
        if (sweep.count && (is_auto || integer_at(&plan->search, p->names[0])))
            take_integer_effort(w, p, lowest_sweep(plan, p->names[0]), is_auto);
    }
    for (parameter *p = e->parameters; p->names && !effort_parameter(e); p++)
        take_steps(w, p, sweep);
    return w->texts.failed ? fail_memory(err) : ANNVIL_OK;
}

annvil_status worker_start_sweep_for(annvil_index *index, uint32_t k, task *t) {
    worker_engine *w = index->worker;
    const parameter *effort = effort_parameter(&w->engine);
    if (!effort || !effort->sweep || k == PLANNED_K)
        return ANNVIL_OK;
    worker_plan plan;
    TRY(worker_engine_blame(
        w, worker_request_plan(w, &(params){0}, k, (params_list){0}, false, t, &plan), t->err));
    parameter planned = *effort, *p = &w->engine.parameters[effort - w->engine.parameters];
    if (plan.sweeps.count)
        take_integer_effort(w, &planned, lowest_sweep(&plan, p->names[0]), p->may_be_auto);
    /* The range stays, since the setting that is chosen must be valid in any other command. */
    p->sweep = *planned.sweep <= p->max ? planned.sweep : p->sweep;
    return w->texts.failed ? fail_memory(t->err) : ANNVIL_OK;
}
