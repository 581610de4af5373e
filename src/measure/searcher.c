/* annvil_searcher: one query at a time, for programs that serve an index. */
#include "measure/pass.h"

#include <math.h>

struct annvil_searcher {
    const annvil_index *index;
    const kernels *kernels;
    uint32_t k;
    void *state;
    double *wide;
};

static annvil_status open_searcher(annvil_searcher *s, const annvil_search_options *given,
                                   annvil_error *err) {
    annvil_search_options options;
    setting chosen;
    TRY(options_copy(&options, sizeof options, given, err));
    TRY(search_setting_of(s->index, &options, &chosen, err));
    if (options.searcher == ANNVIL_SEARCHER_LIBRARY)
        return fail(err, ANNVIL_E_USAGE, "a library takes its queries together: use annvil_search");
    TRY(kernels_choose(&s->kernels, err));
    s->k = options.k;
    s->wide = alloc_aligned(padded_dim(s->index->dim), sizeof *s->wide);
    return s->wide ? s->index->engine->searcher_open(s->index, &chosen, s->k, &s->state, err)
                   : fail_memory(err);
}

annvil_status annvil_searcher_open(const annvil_index *index, const annvil_search_options *options,
                                   annvil_searcher **searcher, annvil_error *err) {
    *searcher = alloc_zeroed(1, sizeof **searcher);
    if (!*searcher)
        return fail_memory(err);
    (*searcher)->index = index;
    const annvil_status status = open_searcher(*searcher, options, err);
    if (status) {
        annvil_searcher_close(*searcher);
        *searcher = NULL;
    }
    return status;
}

annvil_status annvil_searcher_search(annvil_searcher *searcher, const void *query, uint32_t dim,
                                     annvil_dtype dtype, int64_t *keys, double *distances,
                                     annvil_error *err) {
    const annvil_index *index = searcher->index;
    if ((unsigned)dtype >= DTYPE_COUNT)
        return fail(err, ANNVIL_E_USAGE, "unknown dtype %u", (unsigned)dtype);
    const annvil_vectors shape = {.name = "the query", .dim = dim, .dtype = dtype};
    TRY(index_check_queries(index, &shape, err));
    const double square = searcher->kernels->sums[dtype].widen(query, dim, searcher->wide);
    TRY(check_row_values(&shape, 0, searcher->wide, square, err));
    TRY(index_check_length(index, &shape, 0, sqrt(square), err));
    uint64_t *positions = (uint64_t *)keys;
    const size_t count =
        index->engine->search(searcher->state, query, dtype, dim, positions, distances);
    for (size_t i = 0; i < searcher->k; i++) {
        positions[i] = i < count ? index_key(index, positions[i]) : NO_NEIGHBOUR;
        if (positions[i] == NO_NEIGHBOUR)
            distances[i] = INFINITY;
    }
    return ANNVIL_OK;
}

void annvil_searcher_close(annvil_searcher *searcher) {
    if (!searcher)
        return;
    searcher->index->engine->searcher_close(searcher->state);
    free(searcher->wide);
    free(searcher);
}
