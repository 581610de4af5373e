#include "score/tuning.h"

#include <math.h>

#define ONE_LADDER_TAIL 0.025
/* The first ladder is the usual choice, and the last decides whether the target can be met. */
#define OUTER_LADDER_TAIL 0.02
#define INNER_LADDERS_TAIL 0.005
/* Recall has stopped rising if it gains less than this share of the gap in one stride. */
#define PLATEAU 0.05
/* One timing on all threads is rough, so a ladder is given up only once it is plainly slower. */
#define OUTPACED 1.3

double tuning_tail(const tuning *t, size_t ladder) {
    if (t->ladder_count == 1)
        return ONE_LADDER_TAIL;
    return ladder == 0 || ladder == t->ladder_count - 1
               ? OUTER_LADDER_TAIL
               : INNER_LADDERS_TAIL / (double)(t->ladder_count - 2);
}

double *tuning_recalls(const tuning *t, const uint32_t *hits) {
    qsort(t->recalls, query_recalls(t->basis, hits, t->recalls), sizeof *t->recalls,
          compare_double);
    return t->recalls;
}

static annvil_status try_rung(tuning *t, size_t ladder, size_t rung) {
    rung_result *result = &t->ladders[ladder].results[rung];
    if (result->tried)
        return ANNVIL_OK;
    TRY(t->run(t->state, ladder, rung, t->hits, &result->seconds));
    result->tried = true;
    result->recall = mean_recall(t->basis, t->hits);
    result->passes =
        result->recall >= t->target &&
        mean_is_above(tuning_recalls(t, t->hits), t->counted, t->target, tuning_tail(t, ladder));
    return ANNVIL_OK;
}

/* A rung counts only if the next one passes too. Where more effort finds all that less did, that
 * follows; where answers vary by chance, it keeps a lucky trial from being chosen. */
static annvil_status confirm(tuning *t, size_t ladder, size_t rung, bool *holds) {
    const tuning_ladder *l = &t->ladders[ladder];
    const size_t next = min_u64(rung + 1, l->rungs - 1);
    if (l->results[rung].passes)
        TRY(try_rung(t, ladder, next));
    *holds = l->results[rung].passes && l->results[next].passes;
    return ANNVIL_OK;
}

/* `high` passes, and all that were tried below `low` do not. */
static annvil_status narrow(tuning *t, size_t ladder, size_t low, size_t high) {
    tuning_ladder *l = &t->ladders[ladder];
    const size_t top = high;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        TRY(try_rung(t, ladder, middle));
        if (l->results[middle].passes)
            high = middle;
        else
            low = middle + 1;
    }
    bool holds = false;
    for (; high <= top && !holds; high++) {
        TRY(try_rung(t, ladder, high));
        TRY(confirm(t, ladder, high, &holds));
        l->chosen = holds ? high : l->chosen;
    }
    return ANNVIL_OK;
}

static double seconds_to_beat(const tuning *t) {
    double least = INFINITY;
    for (const tuning_ladder *l = t->ladders; l < t->ladders + t->ladder_count; l++)
        if (l->chosen < l->rungs)
            least = fmin(least, l->results[l->chosen].seconds);
    return least;
}

static annvil_status climb(tuning *t, size_t ladder, bool persists) {
    const tuning_ladder *l = &t->ladders[ladder];
    double last = -1;
    for (size_t low = 0, at = 0; low < l->rungs && l->chosen == l->rungs;
         low = at + 1, at = min_u64(at + t->stride, l->rungs - 1)) {
        const rung_result *result = &l->results[at];
        TRY(try_rung(t, ladder, at));
        if (result->passes)
            TRY(narrow(t, ladder, low, at));
        else if (result->seconds > OUTPACED * seconds_to_beat(t) ||
                 (!persists && result->recall - last <= PLATEAU * fmax(t->target - last, 0)))
            break;
        last = result->recall;
    }
    return ANNVIL_OK;
}

annvil_status tuning_search(tuning *t, annvil_error *err) {
    t->hits = alloc_aligned(t->basis.queries, sizeof *t->hits);
    t->recalls = alloc_aligned(t->basis.queries, sizeof *t->recalls);
    t->counted = counted_queries(t->basis);
    bool allocated = t->hits && t->recalls;
    for (tuning_ladder *l = t->ladders; l < t->ladders + t->ladder_count; l++) {
        l->results = alloc_zeroed(l->rungs, sizeof *l->results);
        l->chosen = l->rungs;
        allocated &= l->results != NULL;
    }
    if (!allocated)
        return fail_memory(err);
    for (size_t ladder = 0; ladder < t->ladder_count; ladder++) {
        TRY(climb(t, ladder, false));
        if (t->ladders[ladder].results[0].seconds >= seconds_to_beat(t))
            break; /* more re-ranking is slower still */
    }
    return ANNVIL_OK;
}

annvil_status tuning_persist(tuning *t) {
    return climb(t, t->ladder_count - 1, true);
}

bool tuning_is_met(const tuning *t) {
    return isfinite(seconds_to_beat(t));
}

void tuning_free(tuning *t) {
    for (size_t ladder = 0; ladder < t->ladder_count; ladder++)
        free(t->ladders[ladder].results);
    free(t->hits);
    free(t->recalls);
}
