/* The built-in hash tables as an engine: their parameters and their sections. */
#include "engines/registry.h"

#include "index/lsh/lsh.h"

#define ROWS_PER_BUCKET 16

#define PROBES "probes"
#define TABLES "tables"
#define HASHES "hashes"

enum { DIRECTIONS = FIRST_ENGINE_SECTION, TERMS, SLOT_STARTS, MEMBERS, CODES };

static annvil_status fit(setting *s, corpus_shape corpus, annvil_error *err) {
    (void)err;
    uint32_t hashes = 1;
    while ((uint64_t)ROWS_PER_BUCKET << hashes < corpus.rows)
        hashes++;
    if (!setting_get(s, HASHES))
        setting_set(s, HASHES, hashes);
    return ANNVIL_OK;
}

static annvil_status save(const lsh_index *index, index_writer *w, annvil_error *err) {
    const uint64_t hashes = (uint64_t)index->tables * index->hashes;
    TRY(section_write(w, DIRECTIONS, index->directions.data, hashes, index->directions.stride,
                      err));
    TRY(section_write(w, TERMS, index->terms, hashes, sizeof *index->terms, err));
    TRY(section_write(w, SLOT_STARTS, index->slot_starts, index->tables * (index->slot_count + 1),
                      4, err));
    TRY(section_write(w, MEMBERS, index->members, index->tables * index->count, 4, err));
    return section_write(w, CODES, index->codes.data, index->count, index->codes.stride, err);
}

static annvil_status build(build_corpus *corpus, setting *s, uint64_t seed, index_writer *writer) {
    lsh_index index;
    annvil_status status =
        lsh_build(&index, setting_get(s, TABLES), setting_get(s, HASHES), seed, corpus);
    if (!status)
        status = save(&index, writer, corpus->task->err);
    lsh_free(&index);
    return status;
}

static annvil_status load(builtin_index *b, void *own) {
    lsh_index *index = own;
    index_reader *reader = &b->reader;
    const index_header *h = &reader->header;
    *index = lsh_shape(&b->centring, h->count, setting_get(&b->built, TABLES),
                       setting_get(&b->built, HASHES));
    const uint64_t hashes = (uint64_t)index->tables * index->hashes, starts = index->slot_count + 1;
    TRY(section_view(reader, DIRECTIONS, hashes, index->directions.stride,
                     (void *)&index->directions.data));
    TRY(section_view(reader, TERMS, hashes, sizeof *index->terms, (void *)&index->terms));
    TRY(section_load(reader, SLOT_STARTS, index->tables * starts, 4, (void *)&index->slot_starts));
    TRY(section_load(reader, MEMBERS, index->tables * h->count, 4, (void *)&index->members));
    if (section_size(reader, CODES) && index->metric != ANNVIL_IP) {
        index->codes = coded_layout(COMPARE_CODES8, h->dim);
        TRY(section_load(reader, CODES, h->count, index->codes.stride, (void *)&index->codes.data));
    }
    bool sound = all_below(index->members, index->tables * h->count, h->count);
    for (size_t table = 0; table < index->tables; table++)
        sound = sound && rises_to(index->slot_starts + table * starts, starts, h->count);
    return sound ? ANNVIL_OK : index_damaged(reader, "a bucket leads nowhere");
}

/* Each hash has one other cell to try. */
static void make_effective(const annvil_index *index, setting *s, uint32_t k) {
    (void)k;
    setting_set(s, PROBES,
                min_u64(setting_get(s, PROBES), UINT64_C(1) << setting_get(&index->built, HASHES)));
}

static annvil_status searcher_init(void *searcher, const builtin_index *b,
                                   const exact_scorer *exact, const setting *s, uint32_t k,
                                   annvil_error *err) {
    (void)k;
    return lsh_searcher_init(searcher, (const void *)b->own, &b->centring, exact,
                             setting_get(s, PROBES), err);
}

static void search(void *searcher, topk_heap best) {
    lsh_search(searcher, best);
}

static bool reaches(void *opened, const void *query, annvil_dtype dtype, uint64_t position) {
    return lsh_reaches(builtin_ask(opened, query, dtype), (uint32_t)position);
}

static void searcher_free(void *searcher) {
    lsh_searcher_free(searcher);
}

static const uint32_t probes_sweep[] = {1, 2, 4, 8, 16, 32, 64, 0};

const builtin builtin_lsh = {
    .engine =
        {.name = "lsh",
         BUILTIN_ENGINE,
         .fit = fit,
         .variations = {{{{TABLES, 3}, {HASHES, 1.2}}},
                        {{{TABLES, 0.25}}},
                        {{{TABLES, 6}, {HASHES, 1.4}}}},
         .spans = {{TABLES, false, {0.25, 0.5, 3, 6}}, {HASHES, false, {0.8, 1.2, 1.4}}},
         .reaches = reaches,
         .make_effective = make_effective,
         .parameters = {{TEXTS(PROBES, "nprobe"), true, 1, 65536, probes_sweep, .default_value = 16,
                         .help = "buckets that a search opens, for each table"},
                        {TEXTS(TABLES), false, 1, 256, .default_value = 16, .help = "hash tables"},
                        {TEXTS(HASHES), false, 1, LSH_MAX_HASHES,
                         .help = "hashes in a bucket's key (log2 of the rows, "
                                 "less 4)"}}},
    .kind = "LSH",
    .summary = "scores exactly the rows in the query's hash buckets, and in those nearby",
    .own_size = sizeof(lsh_index),
    .searcher_size = sizeof(lsh_searcher),

    .sample_rows = sample_for_mean,
    .build = build,
    .load = load,
    .searcher_init = searcher_init,
    .search = search,
    .searcher_free = searcher_free,
};
