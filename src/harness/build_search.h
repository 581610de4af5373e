/* The search over builds, for `tune`. It tries the candidates in the order of their estimated cost,
 * and has the cheapest that passes confirmed on other queries. Like param_search it knows a build
 * only by its place, so a simulation can stand in for the engines. */
#pragma once

#include "base/arena.h"

/* What builds that store their vectors alike have in common. */
typedef struct code_state {
    bool is_screened;
    bool is_enough;    /* a scan of all the codes is known to meet the target */
    bool needs_rerank; /* and so the bytes of the original vectors */
    bool is_ruled_out;
} code_state;

typedef enum build_state { BUILD_UNTRIED, BUILD_SHORT, BUILD_UNFIT, BUILD_PASSED } build_state;

typedef struct build_candidate {
    size_t range, code; /* its kind of index, and its place in the search's `codes` */
    double bytes, cost; /* estimates; the bytes are without re-ranking, and the cost only orders */
    bool is_usual;      /* in all but its codes */
    bool is_default;    /* of its range */
    bool bytes_are_known; /* from a formula, and not from builds of a part of the rows */
    bool is_free; /* since it was tried on all the rows already, as a pilot or in a stopped run */
    /* The results of its trial. A build is short of recall, or unfit for any other reason. */
    bool reranks;
    build_state state;
    double measured_cost;
} build_candidate;

typedef struct build_search {
    LIST_OF(build_candidate) candidates;
    LIST_OF(code_state) codes;
    bool minimizes_bytes; /* so `cost` is not used */
    double rerank_bytes, max_bytes;
    size_t budget; /* of trials */
    /* Each sets what it finds in its last argument. */
    annvil_status (*screen)(void *state, size_t code, code_state *found);
    annvil_status (*try_build)(void *state, build_candidate *c);
    /* Searches for the target with that `caution` of a param_search. */
    annvil_status (*confirm)(void *state, const build_candidate *c, unsigned caution, bool *is_met);
    void *state;

    size_t trials;
} build_search;

/* `*winner` is NULL if no build was confirmed. */
annvil_status search_builds(build_search *s, const build_candidate **winner);
