#include "harness/param_search.h"

#include <math.h>

#define FAILURES_PER_SWEEP 2

/* When to stop striding up a sweep. */
typedef struct search_rules {
    double outpaced; /* once it is this much slower than a step that reaches its next goal */
    /* Or once recall stops rising. `recalls` are those of the last three strides, latest first. */
    bool (*is_flat)(const double *recalls, double goal);
    bool tries_top; /* before it stops, while some goal is unreached */
} search_rules;

annvil_status param_search_add_sweep(param_search *s, size_t steps, annvil_error *err) {
    TRY(RESERVE(s->sweeps, s->sweep_capacity, s->sweep_count + 1, err));
    sweep_step *added = arena_alloc(&s->arena, steps, sizeof *added);
    if (!added)
        return fail_memory(err);
    for (size_t i = 0; i < steps; i++)
        added[i] = (sweep_step){.sweep = s->sweep_count, .index = i};
    s->sweeps[s->sweep_count++] = (param_sweep){.steps = added, .count = steps};
    s->step_count += steps;
    return ANNVIL_OK;
}

void param_search_clear(param_search *s) {
    free(s->sweeps);
    arena_free(&s->arena);
    *s = (param_search){s->basis, s->stride, s->run, s->same_setting, .state = s->state};
}

static annvil_status begin(param_search *s, const search_rules *rules, const double *goals,
                           size_t goal_count, annvil_error *err) {
    s->rules = rules;
    s->goals = goals;
    s->goal_count = goal_count;
    s->chosen = (const sweep_step **)arena_alloc(&s->arena, s->step_count, sizeof *s->chosen);
    s->hits = arena_alloc(&s->arena, s->basis.queries, sizeof *s->hits);
    s->recalls = arena_alloc(&s->arena, s->basis.queries, sizeof *s->recalls);
    return s->arena.failed ? fail_memory(err) : ANNVIL_OK;
}

double *sorted_recalls(const param_search *s, const uint32_t *hits) {
    qsort(s->recalls, query_recalls(s->basis, hits, s->recalls), sizeof *s->recalls,
          compare_double);
    return s->recalls;
}

bool hits_meet_target(const param_search *s, size_t sweep, const uint32_t *hits) {
    return mean_is_above(sorted_recalls(s, hits), counted_queries(s->basis), s->target,
                         sweep_tail(s, sweep));
}

static annvil_status run_step(param_search *s, sweep_step *step, bool serially) {
    step_run run = {.step = step, .serially = serially, .hits = s->hits};
    TRY(s->run(s->state, &run));
    if (serially)
        step->serial_seconds =
            step->serial_runs++ ? fmin(step->serial_seconds, run.seconds) : run.seconds;
    else
        step->seconds = run.seconds;
    step->tried = true;
    step->failed = run.failed;
    s->engine_lost = run.engine_lost;
    if (run.failed)
        return ANNVIL_OK;
    step->recall = mean_recall(s->basis, s->hits);
    if (s->target > 0 && step->recall >= s->target)
        step->doubtful = !hits_meet_target(s, step->sweep, s->hits);
    return ANNVIL_OK;
}

static annvil_status try_step(param_search *s, sweep_step *step) {
    return step->tried ? ANNVIL_OK : run_step(s, step, false);
}

static bool reaches(const sweep_step *step, double goal) {
    return step->tried && !step->failed && !step->doubtful && step->recall >= goal;
}

static sweep_step *first_reaching(const param_sweep *sweep, double goal) {
    for (sweep_step *step = sweep->steps; step < sweep->steps + sweep->count; step++)
        if (reaches(step, goal))
            return step;
    return NULL;
}

static sweep_step *cheapest_reaching(const param_search *s, double goal) {
    sweep_step *best = NULL;
    for (size_t i = 0; i < s->sweep_count; i++) {
        sweep_step *first = first_reaching(&s->sweeps[i], goal);
        if (first && (!best || first->seconds < best->seconds))
            best = first;
    }
    return best;
}

static double seconds_to_beat(const param_search *s, double goal) {
    const sweep_step *best = cheapest_reaching(s, goal);
    return best ? best->seconds : INFINITY;
}

/* The lowest goal that the step does not reach, or infinity. */
static double next_goal(const param_search *s, const sweep_step *step) {
    double next = INFINITY;
    for (size_t i = 0; i < s->goal_count; i++)
        if (!reaches(step, s->goals[i]))
            next = fmin(next, s->goals[i]);
    return next;
}

/* Recall may rise again after a flat or slow stretch, so only the top of a sweep shows that a goal
 * is out of reach. */
static annvil_status try_top(param_search *s, const param_sweep *sweep) {
    for (size_t i = 0; i < s->goal_count && s->rules->tries_top; i++)
        if (!cheapest_reaching(s, s->goals[i]))
            return try_step(s, &sweep->steps[sweep->count - 1]);
    return ANNVIL_OK;
}

/* Tries the steps that a stride to a failed one skipped. It goes upwards one by one, since each
 * failure may cost a time-out and a build. `*blocked` says that the sweep ends among them. */
static annvil_status step_up_to(param_search *s, param_sweep *sweep, size_t failed, bool *blocked) {
    size_t at = failed;
    while (at > 0 && !sweep->steps[at - 1].tried)
        at--;
    for (*blocked = false; at > 0 && at < failed && !sweep->steps[at - 1].failed; at++) {
        TRY(try_step(s, &sweep->steps[at]));
        *blocked = sweep->steps[at].failed;
        sweep->explored = *blocked ? at + 1 : sweep->explored;
    }
    return ANNVIL_OK;
}

/* Strides from the foot of the sweep until it reaches every goal, or the rules stop it. */
static annvil_status stride_up(param_search *s, param_sweep *sweep) {
    double recalls[3] = {-1, -1, -1};
    unsigned failures = 0;
    sweep->explored = 0;
    for (size_t at = 0; sweep->explored < sweep->count;
         at = min_u64(at + s->stride, sweep->count - 1)) {
        sweep_step *step = &sweep->steps[at];
        TRY(try_step(s, step));
        sweep->explored = at + 1;
        if (step->failed) {
            bool blocked;
            TRY(step_up_to(s, sweep, at, &blocked));
            if (!blocked && ++failures < FAILURES_PER_SWEEP)
                continue;
            /* A setting that killed the engine would do so again with more effort. */
            return s->engine_lost ? ANNVIL_OK : try_top(s, sweep);
        }
        const double goal = next_goal(s, step), rival = seconds_to_beat(s, goal);
        if (isinf(goal))
            break;
        memmove(recalls + 1, recalls, 2 * sizeof *recalls);
        recalls[0] = step->recall;
        if (isfinite(rival) ? step->seconds > s->rules->outpaced * rival
                            : s->rules->is_flat && s->rules->is_flat(recalls, goal)) {
            TRY(try_top(s, sweep));
            /* If the top failed, the strides go on to the highest step that works. */
            if (!sweep->steps[sweep->count - 1].failed)
                break;
        }
    }
    return ANNVIL_OK;
}

/* Bisects the untried steps below the first that is known to reach the goal, unless they must all
 * take longer than `max_seconds`. */
static annvil_status bisect(param_search *s, const param_sweep *sweep, double goal,
                            double max_seconds) {
    for (sweep_step *high; (high = first_reaching(sweep, goal));) {
        sweep_step *low = high;
        while (low > sweep->steps && !low[-1].tried)
            low--;
        if (low == high || (low > sweep->steps && low[-1].seconds > max_seconds))
            break;
        TRY(try_step(s, low + (high - low) / 2));
    }
    return ANNVIL_OK;
}

static void choose(param_search *s, sweep_step *step) {
    if (!step || step->chosen)
        return;
    s->chosen[s->chosen_count++] = step;
    step->chosen = true;
    for (param_sweep *sweep = s->sweeps; s->same_setting && sweep < s->sweeps + s->sweep_count;
         sweep++)
        for (size_t i = 0; i < sweep->count; i++)
            sweep->steps[i].chosen |= s->same_setting(s->state, step, &sweep->steps[i]);
}

/* ---- One target, with confidence: tune ---- */

/* The first sweep is the usual choice, and the last decides whether the target can be met. */
#define OUTER_SWEEP_TAIL 0.02
#define INNER_SWEEPS_TAIL 0.005
#define MIN_SHARE_OF_GAP 0.05

static bool closes_little_of_the_gap(const double *recalls, double goal) {
    return recalls[0] - recalls[1] <= MIN_SHARE_OF_GAP * fmax(goal - recalls[1], 0);
}

/* One timing on all threads is rough, so a sweep is given up only once it is plainly slower. */
static const search_rules target_rules = {.outpaced = 1.3, .is_flat = closes_little_of_the_gap},
                          past_plateau_rules = {.outpaced = 1.3};

double sweep_tail(const param_search *s, size_t sweep) {
    if (s->sweep_count == 1 || s->is_confirmed_later)
        return ldexp(ONE_SWEEP_TAIL, -(int)s->caution);
    return sweep == 0 || sweep == s->sweep_count - 1
               ? OUTER_SWEEP_TAIL
               : INNER_SWEEPS_TAIL / (double)(s->sweep_count - 2);
}

/* A step counts only if the next one reaches the target too. Where more effort finds all that less
 * did, that follows; where answers vary by chance, it keeps a lucky run from being chosen. */
static annvil_status choose_from_sweep(param_search *s, param_sweep *sweep) {
    while (true) {
        if (!first_reaching(sweep, s->target))
            TRY(stride_up(s, sweep));
        TRY(bisect(s, sweep, s->target, INFINITY));
        sweep_step *first = first_reaching(sweep, s->target);
        if (!first)
            return ANNVIL_OK;
        sweep_step *next = &sweep->steps[min_u64(first->index + 1, sweep->count - 1)];
        TRY(try_step(s, next));
        if (reaches(next, s->target)) {
            choose(s, first);
            return ANNVIL_OK;
        }
        first->doubtful = true;
    }
}

annvil_status search_for_target(param_search *s, double target, annvil_error *err) {
    s->target = target;
    TRY(begin(s, &target_rules, &s->target, 1, err));
    for (param_sweep *sweep = s->sweeps; sweep < s->sweeps + s->sweep_count; sweep++) {
        TRY(choose_from_sweep(s, sweep));
        if (sweep->steps[0].seconds >= seconds_to_beat(s, target))
            break; /* more re-ranking is slower still */
    }
    return ANNVIL_OK;
}

annvil_status search_past_plateau(param_search *s) {
    s->rules = &past_plateau_rules;
    return choose_from_sweep(s, &s->sweeps[s->sweep_count - 1]);
}

/* ---- Several goals, within a budget: bench ---- */

#define MIN_GAIN_IN_TWO_STRIDES 0.0005
#define TIE_BREAK_RUNS 2
#define TIE_BREAK_MARGIN 1.5

/* The most telling first. 0 asks for the cheapest setting of all. */
static const double recall_goals[] = {0.95, 0.99,  0.9,  0,   0.999, 0.8,  0.98,
                                      0.6,  0.995, 0.97, 0.7, 0.85,  0.93, 0.4};

static bool gains_little(const double *recalls, double goal) {
    (void)goal;
    return recalls[0] < recalls[2] + MIN_GAIN_IN_TWO_STRIDES;
}

static const search_rules goal_rules = {.outpaced = 2, .is_flat = gains_little, .tries_top = true};

static double highest_recall(const param_search *s) {
    double highest = 0;
    for (const param_sweep *sweep = s->sweeps; sweep < s->sweeps + s->sweep_count; sweep++)
        for (const sweep_step *step = sweep->steps; step < sweep->steps + sweep->count; step++)
            highest = reaches(step, highest) ? step->recall : highest;
    return highest;
}

static sweep_step *contender(const param_sweep *sweep, double goal, double max_seconds) {
    sweep_step *first = first_reaching(sweep, goal);
    return first && first->seconds <= max_seconds ? first : NULL;
}

/* One timing is too noisy to decide between sweeps that come close, and a batch on all threads may
 * order them otherwise than the single calls that are ranked. */
static annvil_status choose_fastest(param_search *s, double goal) {
    const double close = TIE_BREAK_MARGIN * seconds_to_beat(s, goal);
    size_t contenders = 0;
    for (size_t i = 0; i < s->sweep_count; i++)
        contenders += contender(&s->sweeps[i], goal, close) != NULL;
    sweep_step *winner = NULL;
    for (size_t i = 0; i < s->sweep_count && contenders > 1; i++) {
        sweep_step *step = contender(&s->sweeps[i], goal, close);
        while (step && !step->failed && step->serial_runs < TIE_BREAK_RUNS)
            TRY(run_step(s, step, true));
        if (step && reaches(step, goal) &&
            (!winner || step->serial_seconds < winner->serial_seconds))
            winner = step;
    }
    choose(s, winner ? winner : cheapest_reaching(s, goal));
    return ANNVIL_OK;
}

/* The step farthest from those chosen: within what was explored, or else the next above. */
static sweep_step *widest_gap(const param_sweep *sweep) {
    sweep_step *best = NULL;
    size_t best_gap = 0;
    for (size_t at = 0; at < sweep->count && !(best && at >= sweep->explored); at++) {
        size_t gap = sweep->count;
        for (size_t other = 0; other < sweep->count; other++)
            if (sweep->steps[other].failed || sweep->steps[other].chosen)
                gap = min_u64(gap, other > at ? other - at : at - other);
        if (gap > best_gap) {
            best = &sweep->steps[at];
            best_gap = gap;
        }
    }
    return best;
}

/* Within one sweep a lower step is cheaper, whatever a single timing says. */
static double seconds_of_rivals(const param_search *s, size_t sweep, double goal) {
    double seconds = INFINITY;
    for (size_t i = 0; i < s->sweep_count; i++) {
        const sweep_step *first = i == sweep ? NULL : first_reaching(&s->sweeps[i], goal);
        seconds = first ? fmin(seconds, first->seconds) : seconds;
    }
    return seconds;
}

annvil_status search_for_goals(param_search *s, size_t budget, annvil_error *err) {
    TRY(begin(s, &goal_rules, recall_goals, min_u64(budget, COUNT_OF(recall_goals)), err));
    for (size_t i = 0; i < s->sweep_count; i++)
        TRY(stride_up(s, &s->sweeps[i]));
    for (size_t g = 0; g < COUNT_OF(recall_goals) && s->chosen_count < budget; g++) {
        const double goal = fmin(recall_goals[g], highest_recall(s));
        for (size_t i = 0; i < s->sweep_count; i++)
            TRY(bisect(s, &s->sweeps[i], goal, s->rules->outpaced * seconds_of_rivals(s, i, goal)));
        TRY(choose_fastest(s, goal));
    }
    for (size_t i = 0; i < s->sweep_count; i++)
        while (s->chosen_count < budget && widest_gap(&s->sweeps[i]))
            choose(s, widest_gap(&s->sweeps[i]));
    return ANNVIL_OK;
}
