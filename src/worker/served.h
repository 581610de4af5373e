/* annvil-worker: serves the built-in engines, frozen files and the null engine by the protocol of
 * docs/engines.md, so that they are measured exactly as any other engine is. */
#pragma once

#include "engines/registry.h"
#include "worker/rescore.h"

typedef struct served {
    const engine *engine;   /* of a file, only after `hello` */
    const builtin *builtin; /* or NULL */
    const char *file;       /* or NULL */
    corpus_shape corpus;
    annvil_index *index;
    rescorer rescorer; /* of a file, if `open` came with a corpus */
    bool is_updated;   /* it was built with a capacity */
    task *task;
} served;

/* Each answers a request by adding to `reply`. */
typedef annvil_status request_handler(served *s, const json_t *request, json_t *reply);

request_handler serve_hello, serve_plan, serve_build, serve_open, serve_search, serve_update,
    serve_estimate, serve_save;

extern const engine null_engine;

/* ---- run.c ---- */

/* Opens the `corpus` or the `queries` of a request. */
annvil_status open_vectors(const served *s, const json_t *request, const char *part,
                           annvil_vectors **source);
annvil_status take_threads(served *s, const json_t *request);

/* The `keys` of a request, and any vectors that go with them. */
typedef struct keyed_rows {
    uint64_t *keys; /* NULL if the request has none */
    size_t count;
    annvil_vectors *vectors;
} keyed_rows;

/* `part` names the vectors, or is NULL. Call keyed_rows_close whether or not this succeeds. */
annvil_status keyed_rows_open(const served *s, const json_t *request, const char *part,
                              keyed_rows *rows);
/* The same for `insert` or `remove`, which it checks. */
annvil_status open_update(served *s, const json_t *request, keyed_rows *rows);
void keyed_rows_close(keyed_rows *rows);

/* ---- ranges.c ---- */

/* Adds `ranges` and `saves` to the reply to `hello`. */
annvil_status list_ranges(const served *s, json_t *reply);

/* ---- plan.c ---- */

/* Over the defaults for this corpus. */
annvil_status build_setting_of(const served *s, const json_t *named, setting *chosen);
/* `*chosen` comes in as the base. */
annvil_status search_setting_from(const served *s, const json_t *named, setting *chosen);
/* The file, or an index with the settings of the request's build and no content. Do not close it.
 */
annvil_status planned_index(const served *s, const json_t *request, annvil_index *planned);
/* `step` with each effort that makes a difference, lowest first. NULL if memory runs out. */
json_t *sweep_json(const annvil_index *index, setting step, uint32_t k);
