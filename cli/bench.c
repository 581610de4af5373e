#include "cli.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each data set gets these under a name of its own. */
static const option_id outputs[] = {OPT_OUTPUT, OPT_MARKDOWN, OPT_HTML, OPT_CSV, OPT_SVG};
#define OUTPUT_COUNT (sizeof outputs / sizeof *outputs)

/* One data set's benchmark. */
typedef struct bench_run {
    arguments args;
    planned_run planned;
    const char *plan;                /* its path, or NULL */
    char *own_outputs[OUTPUT_COUNT]; /* among several data sets */
} bench_run;

static annvil_bench_options bench_options_of(bench_run *run) {
    arguments *args = &run->args;
    const char *dataset = run->planned.dataset;
    const char *const *values = args->values;
    const bool keep_answers = values[OPT_KEEP_ANSWERS] || values[OPT_ANN_BENCHMARKS];
    return (annvil_bench_options){
        .size = sizeof(annvil_bench_options),
        .metric = args->metric,
        .dataset = dataset,
        .series = !run->plan && dataset && args->operands[1] ? args->operands : NULL,
        .name = run->planned.name,
        .plan = run->plan,
        .sweeps = run->planned.sweeps,
        .seeds = (uint32_t)args->numbers[OPT_SEEDS],
        .corpus = values[OPT_CORPUS],
        .queries = values[OPT_QUERIES],
        .column = values[OPT_COLUMN],
        .id_column = values[OPT_ID_COLUMN],
        .query_column = values[OPT_QUERY_COLUMN],
        .query_id_column = values[OPT_QUERY_ID_COLUMN],
        .qrels = values[OPT_QRELS],
        .model = values[OPT_MODEL],
        .text_column = values[OPT_TEXT_COLUMN],
        .engines = args->engines,
        .settings = args->settings,
        .ks = args->ks,
        .clients = args->clients,
        .rates = args->rates,
        .python = values[OPT_PYTHON],
        .filter = filter_options_of(args),
        .truth = args->values[OPT_TRUTH],
        .truth_as = (uint32_t)args->numbers[OPT_TRUTH_AS],
        .first_rows = args->numbers[OPT_FIRST],
        .max_queries = args->numbers[OPT_MAX_QUERIES],
        .seed = args->numbers[OPT_SEED],
        .memory_bytes = args->memory_bytes,
        .memory_limit_bytes = args->numbers[OPT_MEMORY_LIMIT],
        .timeout_seconds = args->reals[OPT_TIMEOUT],
        .budget = (uint32_t)args->numbers[OPT_BUDGET],
        .runs = (uint32_t)args->numbers[OPT_RUNS],
        .build_sweep = values[OPT_BUILD_SWEEP] != NULL,
        .keep_answers = keep_answers,
        .dry_run = values[OPT_DRY_RUN] != NULL,
        .fresh = values[OPT_FRESH] != NULL,
        .allow_shared_ids = values[OPT_ALLOW_SHARED_IDS] != NULL};
}

/* The record stays open. */
static int bench_one(bench_run *run) {
    arguments *args = &run->args;
    const annvil_bench_options options = bench_options_of(run);
    args->context.threads = (uint32_t)args->numbers[OPT_THREADS];
    args->context.outputs = args->outputs;
    declare_reports(args, args->values[OPT_OUTPUT]);
    const annvil_status status =
        annvil_bench(&options, &args->context, &args->record, &args->error);
    const bool all_failed = !status && !options.dry_run && annvil_record_points(args->record) == 0;
    const int exit_code = report_record(args, status, true);
    if (exit_code || !all_failed)
        return exit_code;
    return exit_code_of(ANNVIL_E_UNSUPPORTED, &(annvil_error){"every configuration failed"});
}

/* A path's last name, and in `*length` how much of it comes before the extension. */
static const char *stem_of(const char *path, int *length) {
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end), *name = slash ? slash + 1 : path;
    const char *dot = memrchr(name, '.', (size_t)(path + end - name));
    *length =
        (int)((dot && dot > name && isalpha((unsigned char)dot[1]) ? dot : path + end) - name);
    return name;
}

/* report.html becomes report-NAME.html. */
static char *output_for(const char *path, const char *dataset) {
    int own, added;
    const char *ending = stem_of(path, &own), *name = stem_of(dataset, &added);
    char *named;
    ending += own;
    return asprintf(&named, "%.*s-%.*s%s", (int)(ending - path), path, added, name, ending) < 0
               ? NULL
               : named;
}

static const char *name_of(const bench_run *run) {
    const char *const names[] = {run->planned.name, run->planned.dataset,
                                 run->args.values[OPT_CORPUS]};
    return names[0] ? names[0] : names[1] ? names[1] : names[2] ? names[2] : "";
}

/* The tables and figures for a paper are left to the summary. */
static int bench_one_of_several(bench_run *run) {
    arguments *args = &run->args;
    args->values[OPT_LATEX] = args->values[OPT_FIGURES] = NULL;
    for (size_t i = 0; i < OUTPUT_COUNT; i++)
        args->values[outputs[i]] = run->own_outputs[i];
    return bench_one(run);
}

static int report_summary(arguments *args, const bench_run *runs, size_t count) {
    const annvil_record *records[MAX_OPERANDS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        records[i] = runs[i].args.record;
    const annvil_status status =
        annvil_record_summarise(records, &args->context, &args->record, &args->error);
    const int exit_code = report_record(args, status, !args->values[OPT_JSON]);
    annvil_record_close(args->record);
    return exit_code;
}

static int check_runs(const bench_run *runs, size_t count) {
    for (const bench_run *run = runs; run < runs + count; run++) {
        const char *const *values = run->args.values;
        if (values[OPT_ANN_BENCHMARKS] &&
            (values[OPT_WHERE] || values[OPT_LABEL] || values[OPT_TAGS]))
            return usage_error(
                "ann-benchmarks has no filters; leave out --ann-benchmarks or the filter");
        for (const bench_run *earlier = runs; earlier < run; earlier++) {
            int a, b;
            const char *first = stem_of(name_of(earlier), &a), *second = stem_of(name_of(run), &b);
            if (a == b && strncmp(first, second, (size_t)a) == 0)
                return usage_error("%s and %s would get the same report names; run them "
                                   "separately, or name them in a plan",
                                   name_of(earlier), name_of(run));
        }
    }
    return EXIT_SUCCESS;
}

/* Names each data set's reports, and lists those after the summary's. False if memory runs out. */
static bool name_outputs(const arguments *summary, bench_run *runs, size_t count,
                         const char **all) {
    for (const char *const *path = summary->outputs; *path; path++)
        *all++ = *path;
    for (bench_run *run = runs; run < runs + count; run++)
        for (size_t i = 0; i < OUTPUT_COUNT; i++) {
            const char *path = run->args.values[outputs[i]];
            *all = run->own_outputs[i] = path ? output_for(path, name_of(run)) : NULL;
            if (path && !*all++)
                return false;
        }
    return true;
}

/* A dry run of each data set finds a mistake in it, such as an input that another's report would
 * replace, before hours go into the first. A standard set may be yet to download. */
static int try_runs(bench_run *runs, size_t count, const char *const *all_outputs) {
    for (bench_run *run = runs; run < runs + count; run++) {
        annvil_bench_options options = bench_options_of(run);
        if (options.dataset && access(options.dataset, F_OK) != 0 &&
            !strpbrk(options.dataset, "/."))
            continue;
        annvil_context context = run->args.context;
        annvil_record *record;
        options.dry_run = true;
        context.warn = context.note = NULL;
        context.outputs = all_outputs;
        const annvil_status status = annvil_bench(&options, &context, &record, &run->args.error);
        annvil_record_close(record);
        if (status)
            return exit_code_of(status, &run->args.error);
    }
    return EXIT_SUCCESS;
}

static int bench_several(bench_run *runs, size_t count) {
    arguments summary = runs->args;
    summary.values[OPT_SVG] = summary.values[OPT_ANN_BENCHMARKS] = NULL;
    summary.context.outputs = summary.outputs;
    declare_reports(&summary, summary.values[OPT_OUTPUT]);
    const char *all_outputs[MAX_OUTPUTS + MAX_OPERANDS * OUTPUT_COUNT] = {0};
    if (!name_outputs(&summary, runs, count, all_outputs))
        return exit_code_of(ANNVIL_E_MEMORY, &(annvil_error){"out of memory"});
    const bool is_dry = summary.values[OPT_DRY_RUN] != NULL;
    int exit_code = is_dry ? EXIT_SUCCESS : try_runs(runs, count, all_outputs);
    /* Flushing keeps the next set's progress lines from landing inside a report in a log. */
    for (size_t i = 0; i < count && !exit_code && fflush(stdout) == 0; i++)
        exit_code = bench_one_of_several(&runs[i]);
    return exit_code || is_dry ? exit_code : report_summary(&summary, runs, count);
}

static int list_runs(const arguments *args, bench_run *runs, size_t *count) {
    const char *const *operands = args->operands;
    const char *plan = operands[0] && is_plan_file(operands[0]) ? operands[0] : NULL;
    if (plan && operands[1])
        return usage_error("a plan names its own data sets, so '%s' is one too many", operands[1]);
    int exit_code = EXIT_SUCCESS;
    do {
        bench_run *run = &runs[*count];
        run->args = *args;
        run->plan = plan;
        run->planned.dataset = plan ? NULL : operands[*count];
        if (plan)
            exit_code = read_plan(&bench_command, plan, *count, &run->args, &run->planned);
        run->args.context.user = &run->args;
        ++*count;
    } while (!exit_code &&
             (plan ? *count < runs->planned.data_set_count : operands[0] && operands[*count]));
    return exit_code;
}

static int run(arguments *args) {
    bench_run *runs = calloc(MAX_OPERANDS, sizeof *runs);
    if (!runs)
        return exit_code_of(ANNVIL_E_MEMORY, &(annvil_error){"out of memory"});
    size_t count = 0;
    int exit_code = list_runs(args, runs, &count);
    if (!exit_code)
        exit_code = check_runs(runs, count);
    if (!exit_code)
        exit_code = count == 1 ? bench_one(runs) : bench_several(runs, count);
    for (size_t i = 0; i < count; i++) {
        annvil_record_close(runs[i].args.record);
        planned_run_free(&runs[i].planned);
        for (size_t output = 0; output < OUTPUT_COUNT; output++)
            free(runs[i].own_outputs[output]);
    }
    free(runs);
    return exit_code;
}

static void print_more(void) {
    print_engines();
    fputs("\nOther engines:\n"
          "  faiss, faiss-hnsw, faiss-hnsw-sq, faiss-ivfpq, faiss-ivfpq-fs, faiss-lsh,\n"
          "  faiss:FACTORY, hnswlib, usearch, scann, rabitq-qg, rabitq-hnsw, rabitq-ivf, svs,\n"
          "  annoy, postgresql://..., redis://..., pgvector, pgvector-ivfflat, redis,\n"
          "  ann-benchmarks:CONFIG.yml[:NAME], exec:COMMAND, an index file, null\n",
          stdout);
}

const command bench_command = {
    .name = "bench",
    .operands = "[DATASET... | PLAN.yaml]",
    .summary = "Compare engines on a data set, each with the same budget of configurations.",
    .example = "annvil bench --corpus docs.parquet --queries queries.parquet --metric cosine "
               "--html report.html",
    .main_options = {OPT_CORPUS, OPT_QUERIES, OPT_METRIC, OPT_ENGINE, OPT_HTML},
    .max_operands = MAX_OPERANDS,
    .options =
        (const option_use[]){
            {.id = OPT_CORPUS, .help = "your own vectors, in place of a data set"},
            {.id = OPT_QUERIES},
            {.id = OPT_METRIC, .help = "l2, cosine or ip (the one that the data set declares)"},
            {.id = OPT_ENGINE},
            {.id = OPT_SET, .help = "measure only these: ef=32,64 or hnsw.M=16; may repeat"},
            {.id = OPT_K, .help = "one or several; each k gets its own sweep (10)"},
            FILTER_OPTIONS,
            GIVEN_TRUTH_OPTION,
            {.id = OPT_BUDGET},
            {.id = OPT_BUILD_SWEEP},
            {.id = OPT_RUNS},
            {.id = OPT_SEEDS},
            {.id = OPT_CLIENTS},
            {.id = OPT_RATE},
            {.id = OPT_MAX_QUERIES},
            {.id = OPT_FIRST},
            {.id = OPT_TIMEOUT},
            {.id = OPT_MEMORY_LIMIT},
            {.id = OPT_DRY_RUN},
            {.id = OPT_FRESH},
            {.id = OPT_PYTHON},
            {.id = OPT_COLUMN},
            {.id = OPT_ID_COLUMN},
            {.id = OPT_QUERY_COLUMN},
            {.id = OPT_QUERY_ID_COLUMN},
            {.id = OPT_QRELS},
            {.id = OPT_MODEL},
            {.id = OPT_TEXT_COLUMN},
            {.id = OPT_ALLOW_SHARED_IDS},
            {.id = OPT_MEMORY},
            {.id = OPT_THREADS, .help = "threads for builds and for the parallel runs (all)"},
            {.id = OPT_SEED, .help = "the seed of the builds (0)"},
            {.id = OPT_OUTPUT},
            REPORT_OPTIONS,
            {.id = OPT_LATEX},
            {.id = OPT_FIGURES},
            {.id = OPT_KEEP_ANSWERS},
            {.id = OPT_ANN_BENCHMARKS},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .more_help = print_more,
    .run = run,
};
