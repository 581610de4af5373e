/* The table behind every kind of index. An engine sees queries and parameters, never the harness.
 * It answers in positions, 0 to count - 1, and the index says which key each position holds. */
#pragma once

#include "base/json.h"
#include "data/neighbours.h"
#include "index/stored.h"

#define MAX_PARAMETERS 4

typedef struct parameter {
    const char *const *names; /* ours, then the libraries' spellings, then NULL */
    bool at_search_time;
    uint32_t least, most;
    const uint32_t *sweep; /* the default curve, ending with 0; NULL for none */
} parameter;

/* One value for each of an engine's parameters. */
typedef struct setting {
    uint32_t values[MAX_PARAMETERS];
    uint32_t rerank; /* 0: none. The harness applies it, not the engine */
} setting;

typedef struct engine {
    const char *name;
    parameter parameters[MAX_PARAMETERS]; /* unused ones have no names */
    bool (*recognises)(const uint8_t *bytes, uint64_t size);
    /* A guess, for a file that no engine recognises, so that opening can say what is wrong with
     * it. NULL if there is none to make. */
    bool (*resembles)(const uint8_t *bytes, uint64_t size);
    /* May narrow index->engine to the one for the kind of index that it finds. */
    annvil_status (*open)(annvil_index *index, const annvil_index_options *options, task *t);
    void (*close)(void *state);
    /* What a setting amounts to in a search for k. */
    void (*make_effective)(const annvil_index *index, setting *s, uint32_t k);
    /* A searcher belongs to one thread. Closing takes NULL and half-open ones. */
    annvil_status (*searcher_open)(const annvil_index *index, const setting *s, uint32_t k,
                                   void **searcher, annvil_error *err);
    /* Writes up to k results, best first, and returns how many. */
    size_t (*search)(void *searcher, const void *query, annvil_dtype dtype, uint32_t dim,
                     uint64_t *positions, double *distances);
    /* Whether `vector` is the one that was added at that position, as far as the entry shows. */
    bool (*holds)(void *searcher, const void *vector, annvil_dtype dtype, uint32_t dim,
                  uint64_t position);
    void (*searcher_close)(void *searcher);
} engine;

struct annvil_index {
    const engine *engine;
    void *state;
    input_file file;
    char version[24]; /* of the library that wrote it; empty if the format stores none */
    char kind[120], stored_type[24];
    uint32_t dim;         /* of its queries */
    annvil_metric metric; /* its own; unknown only in an index that was opened to be described */
    setting built;        /* build-time values; 0 where the file does not store one */
    setting usual;        /* what the library searches with once it has loaded the file */
    const char *usual_remark; /* what a user should know about that, or NULL */
    uint64_t count, removed_count;
    const uint64_t *keys; /* NO_NEIGHBOUR where a removed entry lost its key */
    const uint64_t *removed;
    const stored_rows *rows;     /* NULL if it holds only codes, or transformed vectors */
    annvil_metric source_metric; /* that of the vectors which the stored ones stand for */
    char *id_map;                /* the path of a map that came with the index, or NULL */
};

extern const engine usearch_engine, hnswlib_engine, faiss_engine;

/* Whether a mapped file is an index beyond doubt, though perhaps a damaged or unsupported one. */
bool index_recognises(const input_file *mapped_file);
annvil_status index_open(const char *path, const annvil_index_options *options, task *t,
                         annvil_index **index);
/* Asks for no metric where the file stores none, so the index must not be searched. */
annvil_status index_open_to_describe(const char *path, task *t, annvil_index **index);
/* NULL if memory runs out. */
json_t *index_describe(const annvil_index *index);
/* For an engine: sets `rows`, and the dimension, metrics and stored type that they imply. */
void index_set_rows(annvil_index *index, const stored_rows *rows);
annvil_status index_check_queries(const annvil_index *index, const annvil_vectors *queries,
                                  annvil_error *err);
/* The live stored vectors, in position order, as a source that borrows the index.
 * ANNVIL_E_UNSUPPORTED if it has no `rows`. Close `*vectors` whether or not this succeeds. */
annvil_status index_vectors(const annvil_index *index, annvil_vectors **vectors, annvil_error *err);

/* ---- settings.c ---- */

annvil_status setting_assign(const engine *e, setting *s, const char *name, uint64_t value,
                             annvil_error *err);
/* Every combination that NAME=V1,V2 texts name, in a new array. */
annvil_status settings_expand(const annvil_index *index, const char *const *texts,
                              setting **settings, size_t *count, annvil_error *err);
json_t *setting_json(const engine *e, const setting *s, bool at_search_time);
