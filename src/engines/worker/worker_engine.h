/* The engine contract over a worker process, which builds an index from the corpus, opens a file in
 * the library that wrote it, or has an index already. The protocol's JSON stays in this folder. */
#pragma once

#include "base/grid.h"
#include "base/text.h"
#include "engines/query_run.h"
#include "engines/worker/worker.h"

#include <limits.h>
#include <math.h>

/* The k of a plan that only fills in a build and its parameters. */
#define PLANNED_K 10

/* An .npy file that a worker reads. */
typedef struct vector_file {
    char path[PATH_MAX];
    uint64_t rows; /* 0 until the file is written */
    uint32_t dim;
    annvil_dtype dtype;
} vector_file;

/* Each is written once, so the workers of one dataset can share them. */
typedef struct worker_files {
    const char *folder; /* also for the filter, the answers and a worker's own files */
    vector_file corpus, queries;
} worker_files;

struct worker_engine {
    engine engine;
    const worker_command *command;
    worker worker;
    worker_progress progress;
    worker_files *files;
    unsigned number; /* tells its own files from those of the others that run at the same time */
    arena texts;     /* keeps all that is read from its replies */

    /* From the latest handshake. */
    json_t *hello;
    const char *name, *library, *version; /* each may be NULL */
    LIST_OF(parameter) declared;          /* with their names and their time alone */

    const char *opens;                /* the path of the index file, or NULL */
    bool has_opened;                  /* that file already, in order to describe it */
    json_t *filter;                   /* describes the filter's file, once that is written */
    struct keyed_position *positions; /* by key; NULL if the keys are the positions */
    size_t position_count;

    /* These serve only an index that owns its command, and so must name it in each failure. */
    worker_command own_command;
    worker_files own_files;
    annvil_scratch *scratch;
    text_list search_texts; /* ends with NULL */
};

/* ---- worker_engine.c ---- */

/* Has a worker do the index's searches from now on. The index keeps any reader that it has.
 * Nothing runs until worker_engine_start or index_prepare. annvil_index_close ends the worker. */
annvil_status worker_engine_attach(annvil_index *index, annvil_error *err);
/* For `keys` that became known only after that. */
annvil_status worker_sort_keys(const annvil_index *index, annvil_error *err);
/* An index of that shape for a worker to build or open, with `keys` as in annvil_index. It borrows
 * the keys and the command, or with NULL has `own_command`. Close `*index` whether or not this
 * succeeds. */
annvil_status worker_index_new(const worker_command *command, corpus_shape corpus,
                               const uint64_t *keys, annvil_index **index, annvil_error *err);
void worker_engine_close(worker_engine *w);
/* The engine's `search_batch`. */
annvil_status search_in_worker(query_run *run, task *t);
/* Puts the engine's name before a failure that is the worker's, and returns the status. */
annvil_status worker_engine_blame(const worker_engine *w, annvil_status status, annvil_error *err);

/* ---- handshake.c ---- */

/* What a worker would make of a build. */
typedef struct worker_plan {
    params build, search;        /* with every value filled in, and the default search */
    LIST_OF(params_list) sweeps; /* each in rising order of effort */
    size_t steps;                /* in all of them */
    bool is_complete;            /* it has a search and a sweep, and no sweep is empty */
} worker_plan;

/* Starts a process, and takes its names, capabilities and parameters from the handshake. */
annvil_status worker_engine_start(annvil_index *index, task *t);
/* The declared parameter with that name or alias, or NULL. */
const parameter *worker_find_declared(const worker_engine *w, const char *name);
/* Of what it runs on, as its handshake gave them, without any word of a private command. */
annvil_status worker_versions(worker_engine *w, params *versions, annvil_error *err);
/* The builds that are worth trying, the default one first. They may be partial. */
annvil_status worker_offered_builds(worker_engine *w, params_list *builds, annvil_error *err);
/* The worker may refuse the build, or any of `searches`, which are those that the user named. */
annvil_status worker_request_plan(worker_engine *w, const params *build, uint32_t k,
                                  params_list searches, bool filtered, task *t, worker_plan *plan);
/* Sets each member of a JSON object, unchecked, in `values`. */
annvil_status worker_read_params(worker_engine *w, const json_t *object, params *values,
                                 annvil_error *err);

/* Leaves the list empty unless every item is an object. */
annvil_status worker_read_settings(worker_engine *w, const json_t *array, params_list *list,
                                   annvil_error *err);

/* ---- ranges.c ---- */

#define MAX_AXES 4

/* One kind of index. A build takes one partial setting from each axis. */
typedef struct build_axes {
    size_t count;
    params_list items[MAX_AXES];
} build_axes;

typedef LIST_OF(build_axes) build_ranges;

/* What a worker can say of a build without making it. */
typedef struct build_estimate {
    params build;       /* with every value filled in */
    double index_bytes; /* or NaN */
    const char *codec;  /* of `compress`, whose recall no setting can exceed; or NULL */
    const char *code;   /* that builds it in its own library; or NULL */
} build_estimate;

/* A worker that offers none has its `builds` as one axis. */
annvil_status worker_offered_ranges(worker_engine *w, build_ranges *ranges, annvil_error *err);
/* `search` may be NULL. The worker may refuse the build. */
annvil_status worker_request_estimate(worker_engine *w, const params *build, const params *search,
                                      task *t, build_estimate *estimate);
bool worker_saves(const worker_engine *w);
/* Atomic. `search` becomes the file's default, if its format has one. */
annvil_status worker_save(annvil_index *index, const params *search, uint64_t seed,
                          const char *path, task *t);

/* ---- files.c ---- */

/* Writes `name` in the folder, as float32 or as the source's own bytes, unless `file` is written.
 */
annvil_status worker_write_vectors(annvil_vectors *source, bool keep_bytes, const char *folder,
                                   const char *name, vector_file *file, task *t);
annvil_status worker_share_corpus(worker_files *files, annvil_vectors *corpus, task *t);
/* As a request names it. */
json_t *vector_file_json(const vector_file *file);

/* ---- open.c ---- */

/* An index that a worker will build, in index_prepare. Takes the settings that are the build's, and
 * leaves the others in `search_texts`. Close `*index` whether or not this succeeds. */
annvil_status worker_index_open(const annvil_audit_options *options, const annvil_vectors *corpus,
                                annvil_metric metric, task *t, annvil_index **index);
/* Refuses the path of a file or a store. `advice` follows "is an index of yours, and". */
annvil_status refuse_users_index(const char *spec, const char *python, const char *advice,
                                 annvil_error *err);
/* Takes any `apply` and `row_lengths` of a reply. */
void worker_take_hints(annvil_index *index, const json_t *reply);
/* An index that a worker of the engine `spec` will build as `model` was built, as far as its build
 * parameters show. Close `*index` whether or not this succeeds. */
annvil_status worker_index_like(const annvil_index *model, const char *spec,
                                const annvil_vectors *corpus, const char *python, task *t,
                                annvil_index **index);
/* Has the library that wrote an index file search it. It loads the file in index_prepare. */
annvil_status index_use_library(annvil_index *index, const char *python, task *t);

/* ---- parameters.c ---- */

/* Fills the engine's parameters, and the index's build and default settings. */
annvil_status worker_take_parameters(annvil_index *index, const worker_plan *plan,
                                     annvil_error *err);
/* Starts a store's sweep where it does for that k, and not for PLANNED_K. */
annvil_status worker_start_sweep_for(annvil_index *index, uint32_t k, task *t);

/* ---- prepare.c ---- */

/* Makes a scratch folder for `files`, unless they have one. */
annvil_status worker_open_folder(worker_engine *w, annvil_error *err);
/* Writes the queries and the filter there. */
annvil_status worker_share_inputs(const annvil_index *index, const index_inputs *inputs, task *t);
/* For later searches of an index that has been prepared. */
annvil_status worker_replace_queries(const annvil_index *index, const query_rows *queries, task *t);
/* Starts a process if there is none, so an index can be built again after worker_stop or a crash.
 */
annvil_status worker_engine_prepare(annvil_index *index, const index_inputs *inputs, task *t);
/* The engine's `insert` and `remove`, if its handshake offers them. */
annvil_status worker_engine_update(annvil_index *index, const index_update *update, task *t);
