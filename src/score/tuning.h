/* The search for the cheapest setting whose true recall is at least a target, with at most a 5%
 * chance of being wrong about that. docs/tune.md gives the argument. It sees settings only as the
 * rungs of ladders, so that a simulation can stand in for an index. */
#pragma once

#include "score/recall.h"

#define MOST_LADDERS 16

/* Searches at a rung, for each query's hits and the time that it took. */
typedef annvil_status rung_trial(void *state, size_t ladder, size_t rung, uint32_t *hits,
                                 double *seconds);

typedef struct rung_result {
    bool tried, passes;
    double recall, seconds;
} rung_result;

typedef struct tuning_ladder {
    size_t rungs;
    rung_result *results;
    size_t chosen; /* the cheapest rung that meets the target, or `rungs` */
} tuning_ladder;

/* Effort rises along each ladder, and re-ranking from one ladder to the next. */
typedef struct tuning {
    double target;
    recall_basis basis;
    size_t ladder_count;
    tuning_ladder ladders[MOST_LADDERS];
    size_t stride; /* rungs that about double the effort */
    rung_trial *run;
    void *state;
    uint32_t *hits;
    double *recalls;
    size_t counted; /* of the queries */
} tuning;

/* The caller has set all up to `state`, and each ladder's `rungs`. Call tuning_free in any case. */
annvil_status tuning_search(tuning *t, annvil_error *err);
/* Goes on up the last ladder, past where recall had seemed to stop rising. */
annvil_status tuning_persist(tuning *t);
void tuning_free(tuning *t);

bool tuning_is_met(const tuning *t);
/* That ladder's share of the 5%. */
double tuning_tail(const tuning *t, size_t ladder);
/* The recall of each query that counts, sorted. Lasts until the next trial. */
double *tuning_recalls(const tuning *t, const uint32_t *hits);
