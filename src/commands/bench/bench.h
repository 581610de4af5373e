/* A benchmark: data, its engines, and what has been measured of them so far.
 * docs/bench.md states the protocol that these files enforce. */
#pragma once

#include "commands/journal/journal.h"
#include "datasets/named_set.h"
#include "engines/worker/worker_engine.h"
#include "harness/truth.h"

#define LEAST_FAIR_BUDGET 10
#define RECALL_TO_REACH 0.9

typedef struct bench_engine {
    worker_command command;
    annvil_index *index; /* for its handshake and its plans */
    const char *name;    /* belongs to the command or the index */
    plan_list plan;      /* an entry for each build and k */
    params_list builds;
    size_t offered_builds;
    const char *first_measured; /* when, if an earlier run saved some of its points */
    named_grid named;           /* the values that --set gave each parameter */
    bool has_more;              /* a larger budget would have found more to measure */
    bool stops_early; /* its plan leaves out settings that might reach a higher recall target */
    double empty_call_seconds; /* 0 if unknown */
    /* The keys of its entries in the journal. The second is for those that a limit had a part in.
     */
    const char *key, *key_with_limits;
    const char *code_sha256;
    params conditions;
    /* Of a frozen file. */
    uint64_t *keys; /* of each position; NO_NEIGHBOUR if it was removed */
    id_map map;
    const char *written_by; /* the library of an index file, or NULL */
    bool rescores;          /* some planned setting has `rerank` */
} bench_engine;

typedef struct bench {
    audit audit; /* for its task, record and hashes */
    task *task;
    annvil_bench_options options;
    uint32_t *ks, largest_k;    /* ends with 0 */
    named_set fetched;          /* owns the paths of a set that goes by a name */
    const char *own_truth_path; /* or NULL */
    dataset data;
    size_t data_inputs; /* the first so many of the task's inputs are the dataset's */
    id_map row_map; /* of an index that is built from the corpus, whose positions are its rows */
    own_truth own_truth;
    worker_files files;
    LIST_OF(bench_engine) engines;
    load_list loads;
    arena arena; /* for the lists and the plans */
    journal journal;
    size_t resumed_runs; /* the first so many of the journal's points */
    worker_progress progress;
} bench;

static inline bool loads_equal(load_info a, load_info b) {
    return a.load == b.load && a.threads == b.threads && a.rate.value == b.rate.value;
}

/* Whether it is among the points that the headline ranks: on one thread, and one query a call. */
static inline bool is_ranked(const measurement *m, const char *engine, uint32_t k) {
    return m->load == LOAD_SERIAL && m->batched == CALLS_SINGLE && m->k == k &&
           text_equal(m->engine, engine);
}

static inline const char *data_name(const bench *b) {
    return text_or(b->options.name, text_or(b->options.dataset, b->options.corpus));
}

/* ---- data.c ---- */

annvil_status bench_open_data(bench *b);
annvil_status bench_find_truth(bench *b);

/* ---- engines.c ---- */

/* Reads the engines' names, so that a wrong one is refused before any work. */
annvil_status bench_name_engines(bench *b);
/* Starts each for its handshake, and plans its builds. */
annvil_status bench_plan_engines(bench *b);
/* An index for the engine's worker, with no process yet. Close it whether or not this succeeds. */
annvil_status bench_new_index(bench *b, const worker_command *command, uint64_t count,
                              const uint64_t *keys, annvil_index **index);
void bench_engine_close(bench_engine *e);

/* ---- plan.c ---- */

/* Fills the engine's `plan` and `named`, and marks in `used` the texts of --set that it took. */
annvil_status plan_builds(bench *b, bench_engine *e, bool *used);

/* ---- conditions.c ---- */

/* Takes up what is saved of each engine under the same conditions, and names those that changed. */
annvil_status bench_open_journal(bench *b);
/* Sets the record's `vectors_sha256`, by which runs on the same vectors merge. */
annvil_status bench_hash_vectors(bench *b);

/* ---- build_run.c ---- */

/* A search setting at one k, and under one of the loads or, with NULL, under all. */
typedef struct configuration {
    params *search;
    uint32_t k;
    const load_info *load;
    bool batched; /* with a load: all the queries go in one call */
} configuration;

typedef LIST_OF(configuration) configuration_list;

/* One build of one engine with one seed, and the process that holds it. */
typedef struct build_run {
    bench *bench;
    bench_engine *engine;
    const params *build;
    int64_t seed;
    annvil_index *index;
    worker *worker; /* the index's */
    const id_map *map;
    build_costs costs; /* which all of its points share */
    unsigned deaths;   /* in a row */
    worker_fault cause_of_death;
    configuration_list warm; /* the slow settings at which this process has searched every query */
} build_run;

/* Those of a build whose settings have been chosen, in the order of the record. */
annvil_status list_configurations(bench *b, const bench_engine *e, const params *build,
                                  configuration_list *list);
/* Whether a point of the journal is a run of it. */
bool is_run_of(const measurement *m, const bench_engine *e, const params *build, configuration c);
/* The failure that holds for it, or NULL. One without a setting is of the whole build. */
const bench_failure *failure_of(const bench *b, const bench_engine *e, const params *build,
                                configuration c);

/* Makes sure of a process with the index. If the configuration cannot be measured, that is in the
 * journal, and `*ready` is false. */
annvil_status build_run_prepare(build_run *br, configuration c, bool *ready);
/* The job that measures the build, which lacks only its load. */
measure_job build_run_job(const build_run *br);
/* Notes a search of every query, which can stand for the setting's first warm-up. */
annvil_status build_run_note_pass(build_run *br, configuration c, double seconds);
/* Turns a status that the engine is to blame for into a failure of the configuration. */
annvil_status build_run_absorb(build_run *br, configuration c, annvil_status status);
/* Chooses the build's settings, unless they are named, saved, or chosen under an earlier seed. */
annvil_status build_run_choose(build_run *br);
bool build_run_wants_run(const build_run *br, configuration c);
/* Times it once more, and saves that run. */
annvil_status build_run_time(build_run *br, configuration c);

/* ---- rounds.c ---- */

annvil_status bench_run_builds(bench *b);

/* ---- points.c ---- */

/* Makes the points from the journal's runs, and counts those that an earlier run began. */
annvil_status bench_gather_points(bench *b, arena *a, measurement_list *points, uint64_t *resumed);

/* ---- sweep.c ---- */

/* Adds to `planned->search` those of its steps that are most worth timing. */
annvil_status choose_settings(build_run *br, planned_sweep *planned);
/* A choice is saved too, or a resumed run could choose differently and overspend its budget. */
annvil_status save_choice(bench *b, const bench_engine *e, planned_sweep *planned);

/* ---- shortfalls.c ---- */

/* Once every seed is timed: adds to the plans the settings that are still to be timed. */
annvil_status add_settings_above_shortfalls(bench *b, bool *added);

/* ---- empty_call.c ---- */

/* Sets `empty_call_seconds` of each engine that annvil's C or Python worker calls. */
annvil_status bench_time_empty_calls(bench *b);

/* ---- provenance.c ---- */

/* From the working folder. It need not exist, so it may be a pattern or name a member. */
const char *absolute_path(arena *a, const char *path);
/* Sets the record's plan, and unless the run is dry the hash of its vectors. */
annvil_status bench_describe_plan(bench *b);
/* Sets the engine's command, hash and versions. */
annvil_status describe_program(bench *b, const bench_engine *e, engine_info *info);

/* ---- summary.c ---- */

annvil_status bench_describe(bench *b);
