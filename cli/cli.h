/* A command parses its flags, calls the library and prints. It uses only the public header. */
#pragma once

#include "annvil/annvil.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum { EXIT_MISSED = 1, EXIT_USAGE = 2, EXIT_CANNOT_MEASURE = 3 };

typedef enum option_id {
    OPT_END,
    OPT_QUERIES,
    OPT_CORPUS,
    OPT_DATASET,
    OPT_FIRST,
    OPT_IDS,
    OPT_CORPUS_IDS,
    OPT_DELETED,
    OPT_DELETED_IN_INDEX,
    OPT_AGAINST_STORED,
    OPT_THRESHOLDS,
    OPT_METRIC,
    OPT_K,
    OPT_SET,
    OPT_TABLE,
    OPT_INDEX_NAME,
    OPT_COLUMN,
    OPT_ID_COLUMN,
    OPT_MODEL,
    OPT_TEXT_COLUMN,
    OPT_QUERY_COLUMN,
    OPT_QUERY_ID_COLUMN,
    OPT_ALLOW_SHARED_IDS,
    OPT_WHERE,
    OPT_LABEL,
    OPT_ATTRIBUTES,
    OPT_QUERY_ATTRIBUTES,
    OPT_TAGS,
    OPT_QUERY_TAGS,
    OPT_SELECTIVITY,
    OPT_SEARCHER,
    OPT_MARGIN,
    OPT_SPLIT,
    OPT_ACCEPT,
    OPT_INDEX,
    OPT_TRUTH,
    OPT_VERIFY,
    OPT_FILTERED,
    OPT_SHARD,
    OPT_SHARDS,
    OPT_CHECKPOINT,
    OPT_DASK,
    OPT_FLOOR,
    OPT_RESULTS_AS,
    OPT_TRUTH_AS,
    OPT_LAST,
    OPT_SAMPLE,
    OPT_SAMPLE_QUERIES,
    OPT_ROUND,
    OPT_FORMAT,
    OPT_CODES_ONLY,
    OPT_ENGINE,
    OPT_BUDGET,
    OPT_BUILD_SWEEP,
    OPT_RUNS,
    OPT_SEEDS,
    OPT_CLIENTS,
    OPT_RATE,
    OPT_MAX_QUERIES,
    OPT_TIMEOUT,
    OPT_MEMORY_LIMIT,
    OPT_DRY_RUN,
    OPT_FRESH,
    OPT_PYTHON,
    OPT_KEEP_ANSWERS,
    OPT_RUNBOOK,
    OPT_REPLACE,
    OPT_ROUNDS,
    OPT_ORDER,
    OPT_REBUILDS,
    OPT_LIVE,
    OPT_HISTORY,
    OPT_PROMETHEUS,
    OPT_REFERENCE,
    OPT_BY,
    OPT_QRELS,
    OPT_TARGET,
    OPT_MAX_NDCG_LOSS,
    OPT_MINIMIZE,
    OPT_MAX_MEMORY,
    OPT_ROWS,
    OPT_SAVE_INDEX,
    OPT_MAX_P99,
    OPT_TOLERANCE,
    OPT_SPEED_TOLERANCE,
    OPT_MEMORY,
    OPT_THREADS,
    OPT_SEED,
    OPT_OUTPUT,
    OPT_JSON,
    OPT_JUNIT,
    OPT_MARKDOWN,
    OPT_HTML,
    OPT_CSV,
    OPT_SVG,
    OPT_LATEX,
    OPT_FIGURES,
    OPT_PLAN,
    OPT_ANN_BENCHMARKS,
    OPT_MIRROR,
    OPT_VERBOSE,
    OPT_QUIET,
    OPTION_COUNT
} option_id;

typedef struct flag {
    const char *name, *alias;
    const char *value; /* such as "FILE"; NULL for a switch */
    const char *help;
} flag;

extern const flag flags[OPTION_COUNT];

#define SCREEN_WIDTH 100
#define MAX_MAIN_OPTIONS 5
#define MAX_OPERANDS 64
#define MAX_REPEATS 64
#define MAX_OUTPUTS 16

typedef struct arguments {
    const char **operands;            /* ends with NULL; has room for MAX_OPERANDS at least */
    const char *values[OPTION_COUNT]; /* "" for a switch that was given */
    const char *settings[MAX_REPEATS + 1], *engines[MAX_REPEATS + 1];
    uint32_t ks[MAX_REPEATS + 1], clients[MAX_REPEATS + 1];
    double rates[MAX_REPEATS + 1], selectivities[MAX_REPEATS + 1];
    annvil_filter_options filter;
    annvil_metric metric;
    uint64_t memory_bytes;
    uint64_t numbers[OPTION_COUNT]; /* the values of the options that take an integer or a choice */
    double reals[OPTION_COUNT];
    const char *outputs[MAX_OUTPUTS]; /* the output paths, which the context points to */
    annvil_context context;
    /* What the library call of a command that makes a record leaves for finish_record. */
    annvil_record *record;
    annvil_error error;
    const char *record_path; /* set by declare_reports */
} arguments;

typedef struct option_use {
    option_id id;
    bool required;
    const char *help, *value; /* NULL means the flag's default text or placeholder */
} option_use;

typedef struct command {
    const char *name, *operands, *summary, *example;
    const char *more_examples[3];
    option_id main_options[MAX_MAIN_OPTIONS]; /* which help lists first */
    size_t min_operands, max_operands;
    const option_use *options; /* ends with OPT_END */
    void (*more_help)(void);   /* may be NULL */
    int (*run)(arguments *args);
} command;

extern const command audit_command, freeze_command, check_command, truth_command, search_command,
    score_command, build_command, bench_command, explain_command, tune_command, report_command,
    compare_command, merge_command, churn_command, compress_command, demo_command;

extern const command data_info_command, data_convert_command, data_split_command, data_list_command,
    data_fetch_command;

extern const command *const commands[]; /* ends with NULL */

#define NEIGHBOUR_FORMATS "a file ending in .ivecs, .npy, .bin, .hdf5, .csv or .parquet"

#define GIVEN_TRUTH_OPTION                                                            \
    {.id = OPT_TRUTH, .help = "true neighbours, which are checked (exact search)"}, { \
        .id = OPT_TRUTH_AS                                                            \
    }
#define SERVER_TIMEOUT_OPTION \
    {.id = OPT_TIMEOUT, .help = "how long to wait for a server's reply (300)"}

#define FILTER_OPTIONS                                                                          \
    {.id = OPT_WHERE}, {.id = OPT_LABEL}, {.id = OPT_ATTRIBUTES}, {.id = OPT_QUERY_ATTRIBUTES}, \
        {.id = OPT_TAGS}, {                                                                     \
        .id = OPT_QUERY_TAGS                                                                    \
    }

#define INPUT_OPTIONS                                                                              \
    {.id = OPT_QUERIES}, {.id = OPT_SAMPLE_QUERIES},                                               \
        {.id = OPT_SEED, .help = "the seed of that sample, or of tune's builds (0)"},              \
        {.id = OPT_CORPUS}, {.id = OPT_DATASET}, {.id = OPT_FIRST}, {.id = OPT_IDS},               \
        {.id = OPT_CORPUS_IDS}, {.id = OPT_DELETED}, {.id = OPT_DELETED_IN_INDEX},                 \
        {.id = OPT_AGAINST_STORED}, {.id = OPT_THRESHOLDS}, GIVEN_TRUTH_OPTION, {.id = OPT_QRELS}, \
        {.id = OPT_METRIC, .help = "the truth's metric: l2, cosine, ip or hamming (the index's)"}, \
        {.id = OPT_TABLE}, {.id = OPT_INDEX_NAME}, {.id = OPT_COLUMN}, {.id = OPT_ID_COLUMN},      \
        {.id = OPT_MODEL}, {.id = OPT_TEXT_COLUMN}, FILTER_OPTIONS, {.id = OPT_QUERY_COLUMN},      \
        {.id = OPT_QUERY_ID_COLUMN}, {                                                             \
        .id = OPT_ALLOW_SHARED_IDS                                                                 \
    }

#define AUDIT_OPTIONS                                                                              \
    INPUT_OPTIONS, {.id = OPT_K, .help = "one or several; each k gets its own search (1,10,100)"}, \
        {.id = OPT_SET}, MEASURE_OPTIONS

#define REPORT_OPTIONS                                                             \
    {.id = OPT_VERBOSE}, {.id = OPT_JSON}, {.id = OPT_MARKDOWN}, {.id = OPT_HTML}, \
        {.id = OPT_CSV}, {                                                         \
        .id = OPT_SVG                                                              \
    }

#define TIMED_THREADS_HELP "threads to use (all; timed runs use 1)"
#define MEASURE_OPTIONS {.id = OPT_SEARCHER}, MEASURE_OPTIONS_WITH(TIMED_THREADS_HELP)

#define MEASURE_OPTIONS_WITH(threads_help)                             \
    {.id = OPT_PYTHON}, SERVER_TIMEOUT_OPTION, {.id = OPT_MEMORY},     \
        {.id = OPT_THREADS, .help = (threads_help)}, REPORT_OPTIONS, { \
        .id = OPT_QUIET                                                \
    }

/* ---- options.c ---- */

/* Prints the problem and returns false on wrong usage. */
bool parse_arguments(const command *cmd, int count, char **words, arguments *args);
/* The command's option with that name, which has no dashes in front; or OPT_END. */
option_id option_named(const command *cmd, const char *name);
int usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define REJECT(...) (usage_error(__VA_ARGS__), false)

/* ---- values.c ---- */

bool option_repeats(option_id id);
/* Sets an option as if it had been on the command line. Prints the problem and returns false on
 * wrong usage. */
bool set_option(option_id id, const char *value, arguments *args);

/* ---- inputs.c ---- */

/* The options for reading the corpus and the queries, from the flags. */
annvil_vectors_options corpus_options_of(const arguments *args);
/* The corpus is the first operand, and `queries_path` may be NULL. Close both in any case. */
annvil_status open_vectors(const arguments *args, const char *queries_path, annvil_vectors **corpus,
                           annvil_vectors **queries, annvil_error *err);
const annvil_filter_options *filter_options_of(arguments *args);
/* Points to the option's value, or is NULL if the option was not given. */
const double *real_if_given(const arguments *args, option_id id);

/* ---- help.c ---- */

const char *help_of(const option_use *use);
void print_overview(FILE *out);
void print_help(const command *cmd);
void print_man_page(void);

/* ---- completion.c ---- */

/* Returns an exit code. */
int print_completion(const char *shell_name);

/* ---- spelling.c: what a mistyped word was meant to be, or NULL ---- */

const char *likely_flag(const command *cmd, const char *word);
const char *likely_command(const char *word);

/* ---- console.c ---- */

/* Sets up progress, warnings and Ctrl-C in the arguments' context. */
void console_begin(arguments *args, const char *command_line);
/* Dies by the signal that interrupted the run, if one did. */
int console_end(int exit_code);
/* Ends the line. The text starts at `column`, and its further lines at `indent`. */
void print_folded(FILE *out, const char *text, size_t column, size_t indent, size_t width);
/* To standard error, folded. */
void print_message(const char *format, ...) __attribute__((format(printf, 1, 2)));
void declare_output(arguments *args, const char *path);
void note(const arguments *args, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Prints the error, if there is one, and gives its exit code. */
int exit_code_of(annvil_status status, const annvil_error *err);

/* Lists the requested reports among the outputs, so that the library checks their paths first. */
void declare_reports(arguments *args, const char *record_path);
/* The same as finish_record, but the record stays open, and is printed only if it `prints`. */
int report_record(arguments *args, annvil_status status, bool prints);
/* Saves and prints the reports, closes the record, and returns the exit code. */
int finish_record(arguments *args, annvil_status status);

/* ---- score.c ---- */

/* Fills every option except the floor and the files of neighbours and vectors. */
annvil_score_options score_options_of(const arguments *args);

/* ---- audit.c ---- */

annvil_audit_options audit_options_of(arguments *args);

/* ---- dask.c ---- */

/* Returns only if Python cannot be run. */
int truth_on_dask(const arguments *args);

/* ---- build.c ---- */

void print_engines(void);

/* ---- demo_vectors.c ---- */

#define DEMO_CORPUS "corpus.fbin"
#define DEMO_QUERIES "queries.fbin"

/* Writes both files in the current folder. False on failure, with the reason in errno. */
bool write_demo_vectors(void);

/* ---- plan.c ---- */

#define MAX_PLAN_TEXTS 4096

#define MAX_PLAN_SWEEPS 1024

/* What a plan says of one of its data sets, besides the flags. The arguments that came from it
 * point into `texts`. */
typedef struct planned_run {
    const char *dataset, *name; /* each may be NULL */
    const char *sweeps[MAX_PLAN_SWEEPS + 1];
    size_t data_set_count; /* of the whole plan */
    char *texts[MAX_PLAN_TEXTS];
    size_t text_count;
} planned_run;

bool is_plan_file(const char *path);
/* Adds to the arguments what that file says of the data set at that place, unless the command line
 * has said otherwise. Returns an exit code. Call planned_run_free in any case. */
int read_plan(const command *cmd, const char *path, size_t place, arguments *args,
              planned_run *run);
void planned_run_free(planned_run *run);
