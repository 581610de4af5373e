/* The built-in graph as an engine: its parameters and its sections. */
#include "engines/registry.h"

#include "engines/graph_search.h"
#include "frozen/export.h"

#define BITS "bits"
#define SKETCH "sketch"
#define MAX_EF_CONSTRUCTION 100000

enum { LINKS = FIRST_ENGINE_SECTION, ROW_OF_NODE, NEXT_DUPLICATE, CODES, SKETCHES };

/* A node needs M candidates to choose M links from. */
static annvil_status fit(setting *s, corpus_shape corpus, annvil_error *err) {
    (void)corpus;
    if (setting_get(s, GRAPH_EF_CONSTRUCTION) < setting_get(s, GRAPH_M))
        return fail(err, ANNVIL_E_USAGE, "ef_construction must be from M, which is %u, to %u",
                    setting_get(s, GRAPH_M), MAX_EF_CONSTRUCTION);
    if (setting_get(s, SKETCH) && setting_get(s, BITS) == 32)
        return fail(err, ANNVIL_E_USAGE, "bits=32 walks without any codes, so it takes no sketch");
    return ANNVIL_OK;
}

static hnsw_plan plan_of(const setting *s, uint64_t seed) {
    return (hnsw_plan){setting_get(s, GRAPH_M), setting_get(s, GRAPH_EF_CONSTRUCTION),
                       setting_get(s, BITS), .seed = seed, .sketches = setting_get(s, SKETCH)};
}

static annvil_status save(const hnsw_index *index, uint64_t rows, index_writer *writer,
                          annvil_error *err) {
    const link_level *base = index->layers.levels;
    const uint64_t places = layers_arrange(&(layers){0}, base->count, base->degree / 2, NULL);
    TRY(section_write(writer, LINKS, base->links, places, 4, err));
    TRY(section_write(writer, ROW_OF_NODE, index->row_of_node, base->count, 4, err));
    TRY(section_write(writer, NEXT_DUPLICATE, index->next_duplicate,
                      index->next_duplicate ? rows : 0, 4, err));
    TRY(section_write(writer, CODES, index->codes.data, base->count, index->codes.stride, err));
    return section_write(writer, SKETCHES, index->sketches.data, base->count,
                         index->sketches.node_bytes, err);
}

static annvil_status build(build_corpus *corpus, setting *s, uint64_t seed, index_writer *writer) {
    hnsw_index index;
    hnsw_plan plan = plan_of(s, seed);
    annvil_status status = hnsw_build(&index, &plan, corpus);
    setting_set(s, BITS, plan.bits);
    setting_set(s, SKETCH, plan.sketches);
    if (!status)
        status = save(&index, corpus->source->rows, writer, corpus->task->err);
    hnsw_free(&index);
    return status;
}

static annvil_status export_file(build_job *job, build_corpus *corpus, FILE *stream) {
    if (setting_get(&job->setting, SKETCH))
        return fail(corpus->task->err, ANNVIL_E_USAGE,
                    "only annvil's own format keeps sketches; leave out sketch");
    hnsw_index index;
    hnsw_plan plan = plan_of(&job->setting, job->seed);
    plan.graph_only = true;
    const id_list *keys = job->ids->kind == IDS_INTEGER ? job->ids : NULL;
    annvil_status status = hnsw_build(&index, &plan, corpus);
    if (!status)
        status = export_graph(&(graph_export){&index, &plan, corpus, keys, job->format, stream});
    setting_set(&job->setting, GRAPH_EF, 0);
    setting_set(&job->setting, BITS, 0); /* the files keep neither */
    job->stored_dtype = ANNVIL_F32;
    hnsw_free(&index);
    return status;
}

static bool links_are_sound(const layers *all) {
    bool sound = true;
    for (const link_level *level = all->levels; level < all->levels + all->count; level++)
        for (size_t i = 0; i < (size_t)level->count * level->degree; i++)
            sound &= level->links[i] + 1 <= level->count; /* NO_LINK wraps to 0 */
    return sound;
}

static annvil_status check_each_row_once(const hnsw_index *index, const index_reader *reader) {
    const uint64_t rows = reader->header.count;
    uint64_t *seen = bitset_new(rows), count = 0;
    if (!seen)
        return fail_memory(reader->err);
    bool sound = all_below(index->row_of_node, index->layers.levels[0].count, rows);
    for (uint32_t node = 0; node < index->layers.levels[0].count && sound; node++)
        for (uint32_t row = index->row_of_node[node]; row != NO_LINK;
             row = duplicate_after(index, row)) {
            sound = row < rows && !bitset_has(seen, row) &&
                    (!index->next_duplicate || index->next_duplicate[row] > row);
            if (!sound)
                break;
            bitset_add(seen, row);
            count++;
        }
    free(seen);
    return sound && count == rows ? ANNVIL_OK : index_damaged(reader, "its nodes are not its rows");
}

static annvil_status load(builtin_index *b, void *own) {
    hnsw_index *index = own;
    index_reader *reader = &b->reader;
    const index_header *h = &reader->header;
    const uint64_t nodes = section_size(reader, ROW_OF_NODE) / 4;
    const uint32_t m = setting_get(&b->built, GRAPH_M);
    if (nodes == 0 || nodes > h->count)
        return index_damaged(reader, "its nodes are not its rows");
    uint32_t *links;
    TRY(section_load(reader, LINKS, layers_arrange(&index->layers, (uint32_t)nodes, m, NULL), 4,
                     (void *)&links));
    layers_arrange(&index->layers, (uint32_t)nodes, m, links);
    TRY(section_load(reader, ROW_OF_NODE, nodes, 4, (void *)&index->row_of_node));
    if (nodes < h->count)
        TRY(section_load(reader, NEXT_DUPLICATE, h->count, 4, (void *)&index->next_duplicate));
    if (setting_get(&b->built, BITS) != 32) {
        index->codes = coded_layout(
            hnsw_comparison(setting_get(&b->built, BITS), b->rows.metric, b->rows.dtype), h->dim);
        TRY(section_load(reader, CODES, nodes, index->codes.stride, (void *)&index->codes.data));
    }
    if (setting_get(&b->built, SKETCH)) {
        index->sketches = sketch_layout(h->dim, index->layers.levels[0].degree);
        TRY(section_load(reader, SKETCHES, nodes, index->sketches.node_bytes,
                         (void *)&index->sketches.data));
    }
    if (!links_are_sound(&index->layers))
        return index_damaged(reader, "a link leads nowhere");
    return check_each_row_once(index, reader);
}

static annvil_status searcher_init(void *searcher, const builtin_index *b,
                                   const exact_scorer *exact, const setting *s, uint32_t k,
                                   annvil_error *err) {
    return hnsw_searcher_init(searcher, (const void *)b->own, &b->centring, exact,
                              max_u64(setting_get(s, GRAPH_EF), k), k, err);
}

static void search(void *searcher, topk_heap best) {
    hnsw_search(searcher, best);
}

static void searcher_free(void *searcher) {
    hnsw_searcher_free(searcher);
}

static uint32_t entry(void *opened, const void *query, annvil_dtype dtype, uint32_t dim) {
    (void)dim;
    return hnsw_entry(builtin_ask(opened, query, dtype));
}

static int level_of(const void *state, uint32_t node) {
    const layers *all = state;
    uint32_t level = 0;
    while (level + 1 < all->count && node < all->levels[level + 1].count)
        level++;
    return (int)level;
}

static size_t copy_links(const void *state, uint32_t node, int level, uint32_t *targets) {
    const link_level *on = &((const layers *)state)->levels[level];
    const size_t length = list_length(level_list(on, node), on->degree);
    for (size_t i = 0; i < length; i++) /* as node_at does */
        targets[i] = (uint32_t)min_u64(level_list(on, node)[i], on->count - 1);
    return length;
}

static void outline(const annvil_index *opened, index_outline *shape) {
    const hnsw_index *index = builtin_view(opened);
    *shape = (index_outline){.state = &index->layers,
                             .nodes = index->layers.levels[0].count,
                             .top_level = (int)index->layers.count - 1,
                             .most_links = index->layers.levels[0].degree,
                             .level_of = level_of,
                             .links = copy_links,
                             .first_position = index->row_of_node,
                             .next_position = index->next_duplicate};
}

static annvil_status start_updates(void *updater, void *own, build_corpus *corpus, setting *s,
                                   uint64_t seed, uint32_t capacity) {
    hnsw_plan plan = plan_of(s, seed);
    if (plan.sketches)
        return fail(corpus->task->err, ANNVIL_E_USAGE,
                    "sketches cannot be updated; leave out sketch");
    TRY(hnsw_updater_start(updater, own, &plan, corpus, capacity));
    setting_set(s, BITS, plan.bits);
    return ANNVIL_OK;
}

static annvil_status insert_rows(void *updater, build_corpus *added, const uint32_t *rows) {
    return hnsw_insert(updater, added, rows);
}

static annvil_status remove_rows(void *updater, const uint32_t *rows, size_t count, task *t) {
    return hnsw_remove(updater, rows, count, t);
}

static uint64_t updater_bytes(const void *updater, size_t dim) {
    (void)dim;
    return hnsw_updater_bytes(updater);
}

static void close_updater(void *updater) {
    hnsw_updater_free(updater);
}

static const uint32_t bits_choices[] = {4, 8, 32, 0};

const builtin builtin_hnsw = {
    .engine = {.name = "hnsw",
               BUILTIN_ENGINE,
               UPDATED_ENGINE,
               .mask = builtin_mask,
               .fit = fit,
               .variations = {{{{SKETCH, 1}}},
                              {{{GRAPH_M, 0.5}, {GRAPH_EF_CONSTRUCTION, 0.25}}},
                              {{{GRAPH_M, 2}}},
                              {{{GRAPH_M, 1.5}, {GRAPH_EF_CONSTRUCTION, 2}}}},
               .spans = {{BITS, .sets_codes = true},
                         {SKETCH, true, {1}},
                         {GRAPH_M, false, DEGREE_FACTORS},
                         {GRAPH_EF_CONSTRUCTION, false, {0.25, 0.5, 2}}},
               .outline = outline,
               .entry = entry,
               .make_effective = graph_make_effective,
               .parameters = {{ef_names, true, 1, MAX_EF, ef_sweep, .default_value = 64,
                               .help = "candidates that a search keeps"},
                              {m_names, false, 2, 256, .default_value = 16,
                               .help = "links of a node, and twice as many on level 0"},
                              {ef_construction_names, false, 2, MAX_EF_CONSTRUCTION,
                               .default_value = 200, .help = "candidates that an insertion keeps"},
                              {TEXTS(BITS), false, 4, 32, .choices = bits_choices,
                               .help = "of the codes; 32 for none (the fewest that suit the data)"},
                              {TEXTS(SKETCH), false, 0, 1,
                               .help = "1 trades memory for speed on large sets (0)"}}},
    .kind = "HNSW",
    .summary = "walks a graph on short codes, then scores the best rows exactly",
    .own_size = sizeof(hnsw_index),
    .searcher_size = sizeof(hnsw_searcher),

    .sample_rows = sample_for_mean,
    .build = build,
    .load = load,
    .searcher_init = searcher_init,
    .search = search,
    .searcher_free = searcher_free,
    .export = export_file,
    .updates = {sizeof(hnsw_updater), start_updates, insert_rows, remove_rows, updater_bytes,
                close_updater},
};
