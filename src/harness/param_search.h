/* The search over an engine's search parameters, for `tune` and for `bench`.
 *
 * A sweep is a list of settings, its steps, in rising order of effort. The search strides up each
 * sweep, doubling the effort, and then bisects for the cheapest step that reaches a recall goal. It
 * knows a setting only by its place, so a simulation can stand in for an engine. */
#pragma once

#include "base/arena.h"
#include "score/recall.h"

/* Steps are about 10% apart, so this many double the effort. */
#define STEPS_PER_DOUBLING 7
/* The chance of a wrong choice from one sweep. */
#define ONE_SWEEP_TAIL 0.025

typedef struct sweep_step {
    size_t sweep, index;
    bool tried, failed, chosen;
    bool doubtful; /* its recall may be above the target by luck */
    double recall, seconds;
    unsigned serial_runs;
    double serial_seconds; /* the shortest of those runs */
} sweep_step;

typedef struct param_sweep {
    sweep_step *steps;
    size_t count, explored; /* no step from `explored` on is worth trying */
} param_sweep;

/* One search of all the queries at a step. */
typedef struct step_run {
    const sweep_step *step;
    bool serially; /* as the headline figure is timed, and not in the quickest way */
    /* The results. */
    uint32_t *hits; /* for each query */
    double seconds;
    bool failed, engine_lost; /* the second if the engine must be built again */
} step_run;

typedef struct param_search {
    /* The caller sets these, and then adds the sweeps. */
    recall_basis basis;
    size_t stride;
    annvil_status (*run)(void *state, step_run *run);
    /* For search_for_goals, since two sweeps may share a setting. */
    bool (*same_setting)(void *state, const sweep_step *a, const sweep_step *b);
    void *state;
    unsigned caution;        /* halves ONE_SWEEP_TAIL so many times */
    bool is_confirmed_later; /* on other queries, so the sweeps need not share one error rate */

    param_sweep *sweeps;
    size_t sweep_count, sweep_capacity, step_count;
    const sweep_step **chosen; /* the result, in the order of choice */
    size_t chosen_count;

    const struct search_rules *rules;
    const double *goals;
    size_t goal_count;
    double target;
    uint32_t *hits;
    double *recalls;
    bool engine_lost; /* in the latest run */
    arena arena;
} param_search;

annvil_status param_search_add_sweep(param_search *s, size_t steps, annvil_error *err);
/* Drops the sweeps and the results. The caller may then add other sweeps. */
void param_search_clear(param_search *s);

/* Chooses from each sweep the cheapest step whose true recall is at least the target, with at most
 * a 5% chance that any choice is wrong; docs/tune.md gives the argument. Re-ranking must rise from
 * one sweep to the next. */
annvil_status search_for_target(param_search *s, double target, annvil_error *err);
/* Goes on up the last sweep, past where recall had seemed to stop rising. */
annvil_status search_past_plateau(param_search *s);
/* Whether those hits show that a step of that sweep meets the target. */
bool hits_meet_target(const param_search *s, size_t sweep, const uint32_t *hits);
/* The chance of a wrong choice that the sweep is allowed. */
double sweep_tail(const param_search *s, size_t sweep);
/* The recall of each query that counts, sorted. The array lasts until the next run. */
double *sorted_recalls(const param_search *s, const uint32_t *hits);

/* Chooses up to `budget` steps: the cheapest that reach each of a fixed list of recall goals. A
 * fixed grid would favour whichever engine has a setting just above the recall that a reader looks
 * at. */
annvil_status search_for_goals(param_search *s, size_t budget, annvil_error *err);
