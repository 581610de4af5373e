/* The state of `annvil tune`: an audit whose points a search over parameters chooses. */
#pragma once

#include "commands/explain/explain.h"
#include "harness/param_search.h"

#define MAX_SWEEPS 16

/* Of an index that was built to be tuned. Zeroed for any other. */
typedef struct index_size {
    double bytes, rerank_bytes; /* the second is needed besides, by a setting that re-ranks */
    double max_bytes;
} index_size;

typedef struct tuner {
    audit audit;
    annvil_tune_options options;
    param_search search;
    double target; /* of that search: a recall, or under a largest loss a share of LOSS_STEPS */
    bool judges_loss;
    setting_list steps[MAX_SWEEPS]; /* of each of the search's sweeps */
    setting first_named;            /* of the settings that the sweeps were made from */
    bool efforts_are_named;         /* by --set, so there is no more effort to be had */
    uint32_t max_ef;                /* 0: as much as makes a difference */
    index_size size;
    point_answers ceiling; /* of the best trial, with each query's hits if effort were no object */
    losses lost;           /* by that trial */
    tune_info result;
    gate_info gate;
} tuner;

static inline point point_of_step(const tuner *u, const sweep_step *step) {
    return (point){u->steps[step->sweep].items[step->index], u->result.k, .on_curve = true};
}

/* ---- sweeps.c ---- */

/* Gives the search a sweep of efforts for each rerank factor, or just those that --set names. */
annvil_status plan_sweeps(tuner *u);
/* Gives it one sweep: that setting, and then ever more effort. */
annvil_status plan_sweep_from(tuner *u, setting first);
/* Plans them again with higher limits on a server's scan, unless those are as high as can help, or
 * --set fixes them. */
annvil_status widen_sweeps(tuner *u, bool *widened);

/* ---- search.c ---- */

/* Begins a search of the setup's index, without sweeps, and drops any earlier one. */
annvil_status begin_search(tuner *u);
/* Each query's score under a largest loss, from its nDCG. */
void score_losses(const tuner *u, const measurement *m, uint32_t *scores);
/* The step of the last sweep that came closest to the target. */
const sweep_step *best_step(const tuner *u);
/* Times the chosen steps into an empty list, and drops any that then falls short. `*best` is the
 * place of the fastest within the limits, or of the smallest if memory is to be minimised; or else
 * the list's length. */
annvil_status time_chosen_steps(tuner *u, measurement_list *timed, size_t *best);
/* Makes the point at that place of the record's the choice, and gives the verdict. */
void take_choice(tuner *u, size_t place);

/* ---- builds.c ---- */

bool searches_builds(const annvil_tune_options *options);
/* Seals the record itself. */
annvil_status tune_builds(tuner *u, const annvil_audit_options *inputs);

/* ---- tune.c ---- */

/* Once the truth is known. */
annvil_status check_data_for_tuning(const tuner *u, const dataset *d, bool allows_rows);
