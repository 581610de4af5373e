#include "harness/build_search.h"

#include <math.h>

/* Each has half the chance of a wrong "met" that the one before had: 4.4% in all. */
#define MAX_CONFIRMATIONS 3
/* Times on a part of the rows are rough, so this many builds of each range are timed in full. */
#define FINALISTS 3
/* Sizes this close are the same, and a formula may be this much too high. */
#define SAME_SIZE 1.005
#define FORMULA_ERROR 1.05

static code_state *code_of(const build_search *s, const build_candidate *c) {
    return &s->codes.items[c->code];
}

static double bytes_of(const build_search *s, const build_candidate *c) {
    return c->bytes + (c->reranks || code_of(s, c)->needs_rerank ? s->rerank_bytes : 0);
}

static bool seems_too_large(const build_search *s, const build_candidate *c) {
    return bytes_of(s, c) > FORMULA_ERROR * s->max_bytes;
}

static bool comes_before(const build_search *s, const build_candidate *a,
                         const build_candidate *b) {
    if (s->minimizes_bytes || (seems_too_large(s, a) && seems_too_large(s, b)))
        return bytes_of(s, a) * SAME_SIZE < bytes_of(s, b);
    return seems_too_large(s, a) == seems_too_large(s, b) ? a->cost < b->cost
                                                          : seems_too_large(s, b);
}

/* Neither a build that is no smaller than one that passed, nor one that differs from an earlier
 * trial only in how long it is built for. */
static bool may_be_smaller(const build_search *s, const build_candidate *c) {
    FOR_EACH (other, s->candidates)
        if (other->state == BUILD_PASSED
                ? bytes_of(s, other) <= SAME_SIZE * bytes_of(s, c)
                : other->state && other->code == c->code &&
                      fmax(other->bytes, c->bytes) <= SAME_SIZE * fmin(other->bytes, c->bytes))
            return false;
    return true;
}

static bool may_be_faster(const build_search *s, const build_candidate *c) {
    size_t passed = 0;
    FOR_EACH (other, s->candidates)
        passed += other->range == c->range && other->state == BUILD_PASSED;
    return passed < FINALISTS && !(passed && seems_too_large(s, c));
}

static bool is_open(const build_search *s, const build_candidate *c) {
    return !c->state && !code_of(s, c)->is_ruled_out &&
           !(c->bytes_are_known && seems_too_large(s, c));
}

static build_candidate *next_candidate(const build_search *s) {
    build_candidate *next = NULL;
    FOR_EACH (c, s->candidates)
        if (is_open(s, c) && (!next || comes_before(s, c, next)) &&
            (s->minimizes_bytes ? may_be_smaller(s, c) : c->is_default || may_be_faster(s, c)))
            next = c;
    return next;
}

/* Where a build falls short with codes that may be too coarse, the usual build with those codes
 * shows whether they are to blame. That saves trying them at every other degree. */
static annvil_status try_build(build_search *s, build_candidate *c) {
    code_state *code = code_of(s, c);
    build_candidate *usual = NULL;
    s->trials++;
    TRY(s->try_build(s->state, c));
    FOR_EACH (other, s->candidates)
        usual = other->code == c->code && other->is_usual ? other : usual;
    const bool costs_more = s->minimizes_bytes && c->reranks && !code->needs_rerank;
    if (!usual || code->is_enough || !(c->state == BUILD_SHORT || costs_more))
        return ANNVIL_OK;
    if (is_open(s, usual) && s->trials < s->budget) {
        s->trials++;
        TRY(s->try_build(s->state, usual));
    }
    code->is_ruled_out = usual->state == BUILD_SHORT;
    code->needs_rerank |= usual->reranks;
    return ANNVIL_OK;
}

static annvil_status try_candidates(build_search *s) {
    for (build_candidate *c = next_candidate(s); c && s->trials < s->budget;
         c = next_candidate(s)) {
        code_state *code = code_of(s, c);
        TRY(code->is_screened ? try_build(s, c) : s->screen(s->state, c->code, code));
        code->is_screened = true;
    }
    /* Last, so that they take no place from a build that the estimates favour. */
    FOR_EACH (c, s->candidates)
        if (c->is_free && !c->state)
            TRY(s->try_build(s->state, c));
    return ANNVIL_OK;
}

annvil_status search_builds(build_search *s, const build_candidate **winner) {
    *winner = NULL;
    for (unsigned caution = 0; caution < MAX_CONFIRMATIONS && !*winner; caution++) {
        TRY(try_candidates(s));
        build_candidate *best = NULL;
        FOR_EACH (c, s->candidates)
            if (c->state == BUILD_PASSED && (!best || c->measured_cost < best->measured_cost))
                best = c;
        if (!best)
            break;
        bool is_met;
        TRY(s->confirm(s->state, best, caution, &is_met));
        best->state = is_met ? BUILD_PASSED : BUILD_UNFIT;
        *winner = is_met ? best : NULL;
    }
    return ANNVIL_OK;
}
