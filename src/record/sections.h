/* The parts of a record. Each member is named as its JSON key, and docs/record.md says what it
 * holds. NULL, an unknown figure and a list without items stand for null or for a missing key. */
#pragma once

#include "base/grid.h"
#include "engines/server/server_facts.h"
#include "score/measurement.h"

/* The command that a record is of. Bits, so that a set of commands is a mask. */
typedef enum record_kind {
    OF_NONE = 0,
    OF_AUDIT = 1 << 0,
    OF_FREEZE = 1 << 1,
    OF_CHECK = 1 << 2,
    OF_EXPLAIN = 1 << 3,
    OF_TUNE = 1 << 4,
    OF_SCORE = 1 << 5,
    OF_VERIFY = 1 << 6,
    OF_BENCH = 1 << 7,
    OF_COMPARE = 1 << 8,
    OF_BUILD = 1 << 9,
    OF_DATA_FETCH = 1 << 10,
    OF_DATA_LIST = 1 << 11,
    OF_CHURN = 1 << 12,
    OF_HISTORY = 1 << 13, /* of a check's runs */
    OF_COMPRESS = 1 << 14,
    OF_SUMMARY = 1 << 15, /* of the benchmarks of several data sets */
    OF_DATA = 1 << 16,    /* the other data commands */
    OF_INDEX = OF_AUDIT | OF_FREEZE | OF_CHECK | OF_EXPLAIN | OF_TUNE | OF_CHURN,
    OF_FACTS = OF_BUILD | OF_DATA_FETCH | OF_DATA_LIST | OF_DATA
} record_kind;

typedef struct optional_bool {
    bool value, known;
} optional_bool;

/* ---- Provenance and data ---- */

typedef struct machine_info {
    const char *cpu, *isa, *host, *kernel;
    uint64_t memory_bytes;
    uint32_t threads;
} machine_info;

typedef struct input_info {
    const char *role, *path, *sha256;
    uint64_t bytes;
} input_info;

typedef LIST_OF(input_info) input_list;

/* A saved record that went into a merged record or a comparison. */
typedef struct record_origin {
    const char *path, *command, *measured, *created, *command_line;
    machine_info *machine;
    text_list warnings;
} record_origin;

typedef struct join_counts {
    uint64_t rows, unlike_the_index;
} join_counts;

typedef struct truth_counts {
    uint64_t checked, wrong;
} truth_counts;

typedef struct filter_info {
    const char *where, *label;
    bool tags;
    double selectivity;
    LIST_OF(uint64_t) matching_rows; /* the fewest and the most */
    uint64_t queries_without_a_match;
} filter_info;

/* Of stored rows that stand in for queries. */
typedef struct sample_info {
    int64_t seed;
    uint64_t copies_left_out;
    bool upper_bound;
} sample_info;

typedef struct qrels_info {
    const char *path;
    uint64_t labels, queries, without_query, without_row;
} qrels_info;

typedef struct data_info {
    record_kind kind; /* no key: the command whose keys it has, even in another record */
    const char *name, *corpus, *metric, *truth, *truth_array, *fingerprint;
    const char *vectors_sha256; /* of the corpus and the queries as float32, in a benchmark */
    const char *query_source;   /* NULL in an older record, where it is "file" */
    sample_info *sample;
    const char *model, *model_runtime, *query_prompt;
    figure model_similarity;
    uint64_t rows, dim; /* 0 if `score` had no corpus */
    uint64_t queries, queries_available, deleted_rows, deleted_in_index, rows_without_key;
    uint64_t distinct_ids; /* if rows share them */
    figure queries_equal_to_a_row;
    bool against_stored, searched;
    optional_bool truth_cached;
    join_counts *join_sample;
    truth_counts *own_truth;
    LIST_OF(uint64_t) repeated_queries;
    filter_info *filter;
    qrels_info *qrels;
} data_info;

/* ---- The index ---- */

typedef struct store_info {
    const char *name, *table;
    figure unindexed_rows;
    optional_bool uses_index; /* as its answers show */
    bool private_copy, pinned;
} store_info;

typedef struct index_info {
    const char *path, *searcher, *searcher_version;
    server_facts *server;
    store_info *store;
    const char *engine, *library, *library_version, *kind, *metric, *stored_type;
    uint64_t dim, live, removed;
    uint64_t prefix_dim; /* if it holds only the first of those dimensions */
    params build, search;
    const char *format; /* this and the rest are of `build` */
    uint64_t rows;
    int64_t seed;
    figure build_seconds, index_bytes;
} index_info;

/* Chroma keeps its search setting in the collection. No query can go below it, and a gate must
 * notice if it is changed. Other indexes take theirs with each query. */
static inline bool keeps_its_setting(const index_info *index) {
    return index->store && text_equal(index->store->name, "chroma");
}

typedef struct incomplete_info {
    const char *reason;
    uint64_t planned_points;
} incomplete_info;

/* ---- Gates ---- */

/* A lock's point, and with `observed` and `passed` what a check or `score` made of it. */
typedef struct recall_floor {
    const char *name; /* in a jammi cache */
    uint32_t k;
    params search;
    bool at_default, passed;
    figure measured, margin;
    double floor, observed;
    figure max_ndcg_loss, ndcg_loss; /* the second as a check observed it */
    uint64_t point;
} recall_floor;

typedef LIST_OF(recall_floor) floor_list;

typedef struct lowered_floor {
    uint32_t k;
    params search;
    double old_floor;
    figure floor;
} lowered_floor;

/* What a live lock holds the rows to, besides recall. */
typedef struct row_limit {
    const char *name; /* one of those below */
    uint64_t observed, limit;
    uint64_t among; /* the rows that were looked at */
    bool passed;
} row_limit;

#define LIMIT_ROWS "rows" /* the only one whose limit is a least */
#define LIMIT_MISSING "missing_rows"
#define LIMIT_COPIES "copied_rows"
#define LIMIT_LEAKED "leaked_queries"
#define LIMIT_UNFINDABLE "unfindable_rows"

typedef LIST_OF(row_limit) limit_list;

/* One run of `check`, as its history keeps it. */
typedef struct check_run {
    const char *format;
    uint32_t schema;
    const char *created, *lock, *lock_sha256;
    bool passed;
    const char *error; /* if nothing could be measured */
    figure rows;
    floor_list floors;
    limit_list limits;
} check_run;

typedef LIST_OF(check_run) run_list;

typedef struct gate_info {
    bool passed, rebuilt_index;
    const char *lock, *explain_command;
    const char *former_default; /* as in "ef=47", if the index's own setting was that when frozen */
    uint64_t hashes_verified;
    floor_list floors;
    limit_list limits;
    LIST_OF(lowered_floor) lowered;
    text_list objections;
    figure queries_needed;
    double tolerance, speed_tolerance, significance; /* these and the rest are of `compare` */
    uint64_t recall_regressions, ndcg_regressions, speed_regressions, failed_points, missing_points;
} gate_info;

typedef struct reference_build {
    const char *engine;
    params build, *search;
    figure build_seconds, index_bytes, qps;
    params recall; /* named by k */
} reference_build;

typedef struct reference_data {
    uint64_t rows, dim;
    const char *metric;
} reference_data;

typedef struct reference_info {
    machine_info *machine;
    reference_data *data;
    figure qps; /* as a jammi cache recorded it */
    LIST_OF(reference_build) builds;
} reference_info;

/* ---- explain and tune ---- */

typedef struct finding {
    const char *kind, *sentence;
} finding;

typedef struct degree_range {
    uint64_t min, max;
    double mean;
} degree_range;

typedef struct level_health {
    uint64_t level, nodes, reachable;
    degree_range degree;
} level_health;

typedef struct lists_health {
    uint64_t count, empty, largest;
    double mean, imbalance;
} lists_health;

typedef struct index_health {
    uint64_t entries, checked_entries;
    double deleted_share;
    figure missing_rows, stale_entries;
    LIST_OF(level_health) levels;
    lists_health *lists;
} index_health;

typedef struct hard_query {
    uint64_t row;
    const char *id, *cause;
    double recall;
    figure relative_contrast, intrinsic_dimension;
    query_quotes quotes;
} hard_query;

typedef struct query_difficulty {
    figure relative_contrast, intrinsic_dimension;
} query_difficulty;

typedef struct query_group {
    param_value value, *up_to;
    uint64_t queries;
    double recall;
    interval recall_interval;
} query_group;

typedef struct query_groups {
    const char *column;
    LIST_OF(query_group) groups;
} query_groups;

typedef struct explain_info {
    uint64_t point;
    LIST_OF(finding) findings;
    measurement_list remedies;
    index_health *health;
    LIST_OF(hard_query) hardest;
    query_difficulty median_query;
    query_groups *by;
} explain_info;

typedef struct tune_trial {
    params search;
    double recall;
    figure ndcg_loss;
} tune_trial;

typedef struct tune_ceiling {
    double recall;
    interval recall_interval;
} tune_ceiling;

/* A build, or for a ceiling its codes, at the cheapest setting that passed or else at its best. */
typedef struct build_trial {
    const char *engine;
    params build, search;
    uint64_t rows;
    const char *outcome, *reason; /* one of those below, and why it failed */
    figure recall, ndcg_loss;
    interval recall_interval, ndcg_loss_interval;
    figure index_bytes, bytes_without_rerank, build_seconds, qps, p99_ms;
} build_trial;

typedef LIST_OF(build_trial) trial_list;

#define TRIAL_CEILING "codes too coarse"
#define TRIAL_SHORT "short"
#define TRIAL_SLOW "too slow"
#define TRIAL_LARGE "too large"
#define TRIAL_FAILED "failed"
#define TRIAL_PASSED "passed"
/* These two are on the other half of the queries. */
#define TRIAL_CONFIRMED "confirmed"
#define TRIAL_UNCONFIRMED "not confirmed"

/* The recall is at the chosen setting, and the effort and latency are what the target takes. */
typedef struct measured_size {
    uint64_t rows;
    double recall, max_recall;
    interval recall_interval, max_recall_interval;
    figure effort, p50_ms, index_bytes, build_seconds;
} measured_size;

/* A range is zeroed if it is unknown. */
typedef struct projection_info {
    uint64_t rows;
    params build;
    const char *effort_name;
    interval recall, max_recall, effort, p50_ms, index_bytes, build_seconds;
    LIST_OF(measured_size) sizes;
} projection_info;

typedef struct tune_info {
    figure target, max_ndcg_loss; /* one of the two */
    uint32_t k;
    figure max_p99_ms, rerank_candidates, more_queries;
    LIST_OF(tune_trial) trials;
    const char *verdict, *apply, *cause;
    tune_ceiling *ceiling;
    /* These are of a search over builds. */
    const char *minimize, *build_code, *saved_index;
    figure max_memory_bytes;
    uint64_t search_queries, candidates;
    trial_list builds;
    projection_info *projection;
} tune_info;

/* ---- compress ---- */

typedef struct compress_info {
    double target;
    uint32_t k, max_rerank;
    measurement *reranked_choice; /* if that is smaller than the record's `choice` */
} compress_info;

/* ---- churn ---- */

typedef struct churn_info {
    const char *runbook, *name; /* NULL if annvil made its own, from the next three */
    double replace;
    uint32_t rounds;
    const char *order;
    int64_t seed;
    uint64_t steps, max_pts, rows_added, rows_removed, resumed_points;
    double mean_recall, update_seconds;
    figure rebuild_step; /* the first at which a rebuild pays */
} churn_info;

/* ---- score and truth --verify ---- */

typedef struct results_info {
    const char *path, *entries;
    uint64_t longest_list;
    bool queries_by_id;
} results_info;

typedef struct wrong_query {
    uint64_t row, rank, exact_row;
    const char *id, *problem;
    figure listed_row, listed_distance, exact_distance;
} wrong_query;

typedef struct truth_fit {
    const char *kind, *metric, *sentence;
    figure rows;
} truth_fit;

typedef struct verify_info {
    const char *path, *entries;
    uint32_t k;
    double tolerance;
    uint64_t identical, ties, near_ties, wrong;
    truth_fit *fits;
    LIST_OF(wrong_query) wrong_queries;
} verify_info;

/* ---- bench ---- */

typedef struct load_info {
    load_kind load;
    uint32_t threads;
    figure rate;
} load_info;

typedef LIST_OF(load_info) load_list;

typedef struct protocol_info {
    uint32_t seeds;
    uint32_t budget, runs, warm_ups, threads; /* the budget is 0 if only audits were merged */
    int64_t seed;
    load_list loads;
    bool build_sweep, several_machines;
    double timeout_seconds;
    figure memory_limit_bytes;
    uint64_t resumed_points;
    text_list departures;
} protocol_info;

typedef struct named_grid {
    named_values_list build, search;
} named_grid;

typedef struct engine_info {
    const char *name, *written_by, *library, *version, *searcher;
    const char *command, *sha256;
    params versions;
    bool batches;
    uint64_t configurations;
    optional_bool full_sweep;
    figure empty_call_us;
    join_counts *join_sample;
    named_grid *named;
} engine_info;

typedef struct sweep_range {
    params from, to;
    uint64_t rungs;
} sweep_range;

typedef struct planned_sweep {
    const char *engine;
    params build;
    uint32_t k, choose;
    params_list search;
    LIST_OF(sweep_range) ladders;
    LIST_OF(params_list) steps; /* no key: every setting of each of the `ladders` */
} planned_sweep;

typedef LIST_OF(planned_sweep) plan_list;

/* ---- compare ---- */

/* One side of a pair, a series of speeds (which has no point of its own), or an unpaired point. */
typedef struct compared_point {
    const char *engine;
    uint32_t k, threads;
    load_kind load;
    figure rate, point, recall;
    bool batched, missing;
    params build, search;
    const char *only_in, *failure;
} compared_point;

typedef struct worse_query {
    uint64_t row;
    const char *id;
    double old, new;
} worse_query;

typedef struct ndcg_pair {
    double old, new, exact, change;
    interval change_interval;
    figure p_value;
    const char *verdict;
} ndcg_pair;

typedef struct recall_pair {
    compared_point old, new;
    double tolerance, change;
    interval change_interval;
    figure p_value;
    const char *verdict;
    uint64_t queries_worse, queries_better;
    LIST_OF(worse_query) worse_queries;
    ndcg_pair *ndcg; /* if both records have the same labels */
} recall_pair;

typedef struct speed_level {
    double recall, old_qps, new_qps;
    bool noisy;
} speed_level;

typedef struct speed_pair {
    compared_point old, new;
    figure change;
    interval *change_range;
    const char *verdict, *not_judged;
    LIST_OF(speed_level) levels;
} speed_pair;

/* ---- The data commands ---- */

typedef struct norm_range {
    double min, mean, max;
} norm_range;

typedef struct vectors_info {
    const char *path, *column, *id_column, *type, *ids, *metric;
    uint64_t rows, dim, zero_rows, duplicate_rows, non_finite_rows;
    norm_range *norms;
    figure first_non_finite_row;
} vectors_info;

typedef struct split_info {
    const char *rule, *source, *corpus, *queries;
    uint64_t corpus_rows, query_rows, copies_left_out;
} split_info;

/* Its counts are 0 where they are not known. */
typedef struct set_info {
    const char *name, *content, *type, *metric, *origin, *address, *md5;
    uint64_t rows, dim, queries, bytes, first_rows_here;
    bool here;
} set_info;

typedef struct set_files {
    const char *corpus, *queries, *truth;
} set_files;
