/* Shares an engine's budget out among its builds. */
#include "commands/bench/bench.h"

#include "record/codec.h"

#include <strings.h>

/* Enough to draw a curve. */
#define SETTINGS_PER_BUILD 5
/* The second setting that a sweep chooses is for recall 0.99, the highest target of a report. */
#define SETTINGS_TO_TRY_TOP 2

typedef struct planning {
    bench *bench;
    bench_engine *engine;
    annvil_error *err;
    params_list searches; /* empty unless --set names some */
    /* Each build to measure: as requested, and as the worker completed it. */
    params_list asked, filled_in;
    size_t settings; /* how many those builds could use */
    bool by_user;    /* so a refusal is wrong usage */
} planning;

/* Takes the texts of --set that start with the engine's name, or else those that name no engine. */
static annvil_status collect(const planning *p, bool own, bool *used, named_grid *grid) {
    const bench_engine *e = p->engine;
    const size_t length = strlen(e->name);
    for (const char *const *text = p->bench->options.settings; text && *text; text++, used++) {
        parameter_name name;
        if (own && (strncasecmp(*text, e->name, length) != 0 || (*text)[length] != '.' ||
                    length >= strcspn(*text, "=")))
            continue;
        TRY(grid_text_name(own ? *text + length + 1 : *text, &name, p->err));
        const parameter *declared = worker_find_declared(e->index->worker, name.text);
        if (!declared)
            continue;
        TRY(grid_add(&p->bench->arena, declared->at_search_time ? &grid->search : &grid->build,
                     declared->names[0], *text, p->err));
        *used = true;
    }
    return ANNVIL_OK;
}

static annvil_status override(const planning *p, named_values_list *general,
                              named_values_list own) {
    FOR_EACH (named, own) {
        named_values *known = grid_find(*general, named->name);
        if (known)
            *known = *named;
        else
            TRY(LIST_ADD(&p->bench->arena, *general, p->err, *named));
    }
    return ANNVIL_OK;
}

/* A build sweep of a graph crosses these two, where --set leaves them open. */
static annvil_status name_sweep_values(const planning *p) {
    const worker_engine *w = p->engine->index->worker;
    named_values_list *grid = &p->engine->named.build;
    if (!worker_find_declared(w, "M") || !worker_find_declared(w, "ef_construction"))
        return ANNVIL_OK;
    if (!grid_find(*grid, "M"))
        TRY(grid_add(&p->bench->arena, grid, "M", "=8,16,32", p->err));
    if (!grid_find(*grid, "ef_construction"))
        TRY(grid_add(&p->bench->arena, grid, "ef_construction", "=64,128,256", p->err));
    return ANNVIL_OK;
}

static annvil_status request_plan(const planning *p, const params *build, uint32_t k,
                                  worker_plan *plan) {
    worker_engine *w = p->engine->index->worker;
    const annvil_status status = worker_request_plan(
        w, build, k, p->searches, p->bench->data.filter != NULL, p->bench->task, plan);
    if (status)
        return p->by_user && w->worker.fault == FAULT_ERROR ? ANNVIL_E_USAGE : status;
    if (!plan->is_complete)
        return worker_blame(
            &w->worker, FAULT_ERROR, p->err,
            "its plan needs a build, a search, and ladders, its sweeps of settings");
    return ANNVIL_OK;
}

/* Sets either the settings to measure, or the steps from which `share` of them are to be chosen. */
static annvil_status plan_settings(const planning *p, const worker_plan *plan, size_t share,
                                   planned_sweep *planned) {
    arena *a = &p->bench->arena;
    bench_engine *e = p->engine;
    const bool is_fixed = p->searches.count || p->bench->options.build_sweep;
    const bool chooses = !is_fixed && plan->steps > share;
    e->has_more |= plan->steps > (p->searches.count ? p->searches.count : share);
    e->stops_early |= chooses ? share < SETTINGS_TO_TRY_TOP : is_fixed && plan->steps > 1;
    e->rescores |= params_find(&plan->search, "rerank") || grid_find(e->named.search, "rerank");
    planned->choose = chooses ? (uint32_t)share : 0;
    if (is_fixed)
        return grid_expand(a, e->named.search, &plan->search, &planned->search, p->err);
    FOR_EACH (sweep, plan->sweeps) {
        if (chooses) {
            const sweep_range range = {*sweep->items, sweep->items[sweep->count - 1], sweep->count};
            TRY(LIST_ADD(a, planned->steps, p->err, *sweep));
            TRY(LIST_ADD(a, planned->ladders, p->err, range));
            continue;
        }
        FOR_EACH (step, *sweep)
            if (!params_list_has(planned->search, step))
                TRY(LIST_ADD(a, planned->search, p->err, *step));
    }
    return ANNVIL_OK;
}

/* Adds the build with its values filled in, unless that makes it one that is there. */
static annvil_status fill_in(planning *p, const params *partial) {
    worker_plan plan;
    TRY(request_plan(p, partial, *p->bench->ks, &plan));
    if (params_list_has(p->filled_in, &plan.build))
        return ANNVIL_OK;
    p->settings += min_u64(plan.steps, SETTINGS_PER_BUILD);
    TRY(LIST_ADD(&p->bench->arena, p->asked, p->err, *partial));
    return LIST_ADD(&p->bench->arena, p->filled_in, p->err, plan.build);
}

/* The first build that takes the named searches, as faiss's graph does not take nprobe. */
static annvil_status fill_in_first_that_fits(planning *p, params_list offered) {
    annvil_error first_refusal = {""};
    p->engine->has_more = offered.count > 1;
    FOR_EACH (partial, offered) {
        const annvil_status status = fill_in(p, partial);
        if (status != ANNVIL_E_USAGE)
            return status;
        if (partial == offered.items)
            first_refusal = *p->err;
    }
    *p->err = first_refusal;
    return ANNVIL_E_USAGE;
}

static annvil_status choose_builds(planning *p) {
    const annvil_bench_options *o = &p->bench->options;
    bench_engine *e = p->engine;
    params_list builds;
    TRY(worker_offered_builds(e->index->worker, &builds, p->err));
    e->offered_builds = builds.count;
    if (o->build_sweep)
        TRY(name_sweep_values(p));
    const bool takes_all = e->named.build.count || o->build_sweep;
    if (e->named.build.count)
        TRY(grid_expand(&p->bench->arena, e->named.build, &(params){0}, &builds, p->err));
    if (!takes_all && p->searches.count)
        return fill_in_first_that_fits(p, builds);
    size_t taken = 0;
    while (taken < builds.count && (takes_all || p->settings < o->budget))
        TRY(fill_in(p, &builds.items[taken++]));
    e->has_more = e->offered_builds > taken;
    return ANNVIL_OK;
}

static bool is_measured_at(const bench *b, uint32_t k) {
    const uint32_t *known = b->ks;
    while (*known && *known != k)
        known++;
    return *known != 0;
}

static annvil_status add_given_sweep(planning *p, planned_sweep given) {
    bench_engine *e = p->engine;
    worker_plan plan;
    p->by_user = true;
    p->searches = given.search;
    TRY(request_plan(p, &given.build, given.k, &plan));
    FOR_EACH (earlier, e->plan)
        if (earlier->k == given.k && params_equal(&earlier->build, &plan.build))
            return fail(p->err, ANNVIL_E_USAGE,
                        "%s has two sweeps of one build at k = %u; join them", e->name, given.k);
    planned_sweep planned = {.engine = e->name, .build = plan.build, .k = given.k};
    FOR_EACH (search, given.search) {
        e->rescores |= params_find(search, "rerank") != NULL;
        if (!params_list_has(planned.search, search))
            TRY(LIST_ADD(&p->bench->arena, planned.search, p->err, *search));
    }
    e->stops_early |= plan.steps > planned.search.count;
    if (!params_list_has(e->builds, &plan.build))
        TRY(LIST_ADD(&p->bench->arena, e->builds, p->err, plan.build));
    return LIST_ADD(&p->bench->arena, e->plan, p->err, planned);
}

/* Values that --set names for the engine take their place. */
static annvil_status take_given_sweeps(planning *p) {
    bench *b = p->bench;
    const named_grid *named = &p->engine->named;
    for (const char *const *text = b->options.sweeps; text && *text; text++) {
        planned_sweep given = {0};
        TRY(codec_take_text(&b->arena, planned_sweep_table, *text, &given, p->err));
        if (!given.engine || !given.k || !given.search.count)
            return fail(
                p->err, ANNVIL_E_USAGE,
                "a sweep needs its k, a build, and a list of search settings, unlike %.200s",
                *text);
        if (text_equal(given.engine, p->engine->name) && is_measured_at(b, given.k) &&
            !named->build.count && !named->search.count)
            TRY(add_given_sweep(p, given));
    }
    return ANNVIL_OK;
}

static bool has_sweep_at(plan_list plan, uint32_t k) {
    FOR_EACH (planned, plan)
        if (planned->k == k)
            return true;
    return false;
}

annvil_status plan_builds(bench *b, bench_engine *e, bool *used) {
    planning p = {b, e, .err = b->task->err};
    named_grid own = {0};
    /* The record has both lists, even if they stay empty. */
    if (!list_reserve(&b->arena, &e->named.build, sizeof(named_values)) ||
        !list_reserve(&b->arena, &e->named.search, sizeof(named_values)))
        return fail_memory(p.err);
    TRY(collect(&p, false, used, &e->named));
    TRY(collect(&p, true, used, &own));
    TRY(override(&p, &e->named.build, own.build));
    TRY(override(&p, &e->named.search, own.search));
    TRY(take_given_sweeps(&p));
    bool lacks_a_k = false;
    for (const uint32_t *k = b->ks; *k; k++)
        lacks_a_k |= !has_sweep_at(e->plan, *k);
    if (!lacks_a_k)
        return ANNVIL_OK;
    const size_t given = e->plan.count;
    p.searches = (params_list){0};
    p.by_user = e->named.build.count || e->named.search.count;
    if (e->named.search.count)
        TRY(grid_expand(&b->arena, e->named.search, &(params){0}, &p.searches, p.err));
    TRY(choose_builds(&p));
    const size_t count = p.asked.count;
    for (size_t i = 0; i < count; i++) {
        if (!params_list_has(e->builds, &p.filled_in.items[i]))
            TRY(LIST_ADD(&b->arena, e->builds, p.err, p.filled_in.items[i]));
        const size_t share = b->options.budget / count + (i < b->options.budget % count);
        for (const uint32_t *k = b->ks; *k; k++) {
            if (has_sweep_at((plan_list){e->plan.items, .count = given}, *k))
                continue;
            planned_sweep planned = {.engine = e->name, .build = p.filled_in.items[i], .k = *k};
            worker_plan plan;
            TRY(request_plan(&p, &p.asked.items[i], *k, &plan));
            TRY(plan_settings(&p, &plan, max_u64(share, 1), &planned));
            TRY(LIST_ADD(&b->arena, e->plan, p.err, planned));
        }
    }
    return ANNVIL_OK;
}
