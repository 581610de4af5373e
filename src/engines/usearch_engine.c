/* A frozen usearch file, searched by our own walk. */
#include "engines/engine.h"

#include "engines/jammi_bundle.h"
#include "frozen/usearch.h"

enum { EF, CONNECTIVITY, EF_CONSTRUCTION };

typedef struct usearch_state {
    usearch_file file;
    input_file thresholds;
} usearch_state;

typedef struct usearch_searcher {
    graph_walk walk;
    uint32_t k;
} usearch_searcher;

static annvil_status open_index(annvil_index *index, const annvil_index_options *options, task *t) {
    usearch_state *state = index->state = alloc_zeroed(1, sizeof *state);
    if (!state)
        return fail_memory(t->err);
    usearch_file *file = &state->file;
    TRY(usearch_parse(index->file.path, index->file.mapped, index->file.size, file, t->err));
    snprintf(index->version, sizeof index->version, "%u.%u.%u", file->major, file->minor,
             file->patch);
    strcpy(index->kind, "HNSW");
    index->usual.values[EF] = 64; /* the library's default; the file stores none */
    index->built.values[CONNECTIVITY] = (uint32_t)file->connectivity;
    index->count = file->graph.node_count;
    index->removed_count = file->removed_count;
    index->keys = file->keys;
    index->removed = file->graph.removed;
    index_set_rows(index, &file->rows);
    return jammi_bundle_attach(index, &file->rows, options->thresholds, &state->thresholds, t);
}

static void close_index(void *opened) {
    usearch_state *state = opened;
    usearch_free(&state->file);
    input_close(&state->thresholds);
    free(state);
}

static void make_effective(setting *s, uint32_t k) {
    if (s->values[EF] < k)
        s->values[EF] = k;
}

static annvil_status searcher_open(const annvil_index *index, const setting *s, uint32_t k,
                                   void **opened, annvil_error *err) {
    const usearch_file *file = &((const usearch_state *)index->state)->file;
    usearch_searcher *searcher = *opened = alloc_aligned(1, sizeof *searcher);
    if (!searcher)
        return fail_memory(err);
    searcher->k = k;
    return walk_init(&searcher->walk, &file->graph, &file->rows, max_u64(s->values[EF], k), err);
}

static size_t search(void *opened, const void *query, annvil_dtype dtype, uint32_t dim,
                     uint64_t *positions, double *distances) {
    usearch_searcher *searcher = opened;
    graph_walk *walk = &searcher->walk;
    scorer_set_query(&walk->scorer, query, dtype, dim);
    walk_search(walk);
    const size_t count = min_u64(searcher->k, walk->result_count);
    for (size_t i = 0; i < count; i++) {
        positions[i] = walk->results[i].node;
        distances[i] = walk->results[i].distance;
    }
    return count;
}

static void searcher_close(void *opened) {
    if (opened)
        walk_free(&((usearch_searcher *)opened)->walk);
    free(opened);
}

const engine usearch_engine = {
    .name = "usearch",
    .parameters =
        {
            [EF] = {.names = (const char *const[]){"ef", "efSearch", "ef_search",
                                                   "search_expansion", "expansion_search", NULL},
                    .at_search_time = true,
                    .least = 1,
                    .most = 10000000,
                    .sweep = (const uint32_t[]){8, 16, 32, 64, 128, 256, 0}},
            [CONNECTIVITY] = {.names = (const char *const[]){"M", "connectivity", NULL}},
            [EF_CONSTRUCTION] = {.names = (const char *const[]){"ef_construction", "efConstruction",
                                                                "build_expansion", "expansion_add",
                                                                NULL}},
        },
    .recognises = usearch_recognises,
    .resembles = usearch_resembles,
    .open = open_index,
    .close = close_index,
    .make_effective = make_effective,
    .searcher_open = searcher_open,
    .search = search,
    .searcher_close = searcher_close,
};
