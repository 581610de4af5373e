#include "cli.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define CHECKPOINT_ENDING ".checkpoint"

static int verify(arguments *args) {
    annvil_score_options options = score_options_of(args);
    options.truth = args->values[OPT_VERIFY];
    options.corpus = args->operands[0];
    options.queries = args->operands[1];
    declare_reports(args, NULL);
    return finish_record(args,
                         annvil_verify(&options, &args->context, &args->record, &args->error));
}

static annvil_status search(arguments *args, annvil_vectors *corpus, annvil_vectors *queries,
                            const annvil_truth_options *options, annvil_error *err) {
    const char *output = args->values[OPT_OUTPUT];
    if (args->values[OPT_SHARD])
        return annvil_truth_part(corpus, queries, options, args->numbers[OPT_SHARD],
                                 args->numbers[OPT_SHARDS], output, &args->context, err);
    annvil_neighbours *truth = NULL;
    annvil_status status = annvil_neighbours_can_save(output, annvil_vectors_rows(corpus) - 1, err);
    if (!status)
        status = annvil_truth(corpus, queries, options, &args->context, &truth, err);
    if (!status)
        status = annvil_neighbours_save(truth, output, corpus, queries, err);
    annvil_neighbours_close(truth);
    return status;
}

static int compute(arguments *args) {
    const char *output = args->values[OPT_OUTPUT], *shard = args->values[OPT_SHARD];
    char checkpoint[PATH_MAX + sizeof CHECKPOINT_ENDING];
    snprintf(checkpoint, sizeof checkpoint, "%s" CHECKPOINT_ENDING, output);
    const annvil_truth_options options = {.size = sizeof options,
                                          .k = args->ks[0],
                                          .memory_bytes = args->memory_bytes,
                                          .metric = args->metric,
                                          .filter = filter_options_of(args),
                                          .checkpoint =
                                              strstr(args->operands[0], "://") ? NULL : checkpoint,
                                          .checkpoint_seconds = args->reals[OPT_CHECKPOINT]};
    annvil_vectors *corpus, *queries;
    annvil_error err;
    declare_output(args, output);
    annvil_status status = open_vectors(args, args->operands[1], &corpus, &queries, &err);
    if (!status)
        status = search(args, corpus, queries, &options, &err);
    if (!status && options.checkpoint)
        unlink(checkpoint);
    if (!status)
        note(args,
             "Wrote %s: %u exact neighbours for %" PRIu64 " queries, among %s%s%s%" PRIu64 " x %u",
             output, options.k, annvil_vectors_rows(queries), shard ? "shard " : "",
             shard ? shard : "", shard ? " of " : "", annvil_vectors_rows(corpus),
             annvil_vectors_dim(corpus));
    annvil_vectors_close(queries);
    annvil_vectors_close(corpus);
    return exit_code_of(status, &err);
}

static int compute_for_runbook(arguments *args) {
    const char *folder = args->values[OPT_OUTPUT];
    const annvil_truth_options options = {.size = sizeof options,
                                          .k = args->ks[0],
                                          .memory_bytes = args->memory_bytes,
                                          .metric = args->metric,
                                          .filter = filter_options_of(args)};
    annvil_vectors *corpus, *queries;
    annvil_error err;
    annvil_status status = open_vectors(args, args->operands[1], &corpus, &queries, &err);
    if (!status)
        status = annvil_truth_runbook(corpus, queries, &options, args->values[OPT_RUNBOOK], folder,
                                      &args->context, &err);
    if (!status)
        note(args, "Wrote a file of exact neighbours for each search step in %s", folder);
    annvil_vectors_close(queries);
    annvil_vectors_close(corpus);
    return exit_code_of(status, &err);
}

static int run(arguments *args) {
    const char *const *values = args->values;
    if (!args->operands[1])
        args->operands[1] = args->operands[0];
    if (args->ks[1])
        return usage_error("truth takes one -k; the largest serves the smaller ones too");
    if (!values[OPT_OUTPUT] == !values[OPT_VERIFY])
        return usage_error("truth needs either -o FILE, %s, or --verify TRUTH", NEIGHBOUR_FORMATS);
    if (!!values[OPT_SHARD] + !!values[OPT_DASK] + !!values[OPT_VERIFY] + !!values[OPT_RUNBOOK] > 1)
        return usage_error("truth takes only one of --shard, --dask, --runbook and --verify");
    if (values[OPT_SHARDS] && !values[OPT_DASK])
        return usage_error("--shards needs --dask; one shard is --shard I/N");
    if (values[OPT_DASK] && strstr(args->operands[0], "://"))
        return usage_error("--dask needs a corpus in files that every worker can read");
    if (values[OPT_VERIFY] && (values[OPT_WHERE] || values[OPT_LABEL] || values[OPT_TAGS]))
        return usage_error("--verify takes no filter; write the filtered truth with -o, and rate "
                           "the other with 'annvil score --filtered'");
    if (values[OPT_VERIFY])
        return verify(args);
    if (values[OPT_JSON] || values[OPT_MARKDOWN] || values[OPT_TRUTH_AS] || values[OPT_CORPUS_IDS])
        return usage_error("--json, --markdown, --truth-as and --corpus-ids need --verify");
    if (values[OPT_RUNBOOK])
        return compute_for_runbook(args);
    if (!args->ks[0])
        return usage_error("truth needs -k K: neighbours for each query");
    return values[OPT_DASK] ? truth_on_dask(args) : compute(args);
}

const command truth_command = {
    .name = "truth",
    .operands = "CORPUS QUERIES | DATASET",
    .summary = "Find each query's exact nearest neighbours, as row numbers from 0, or verify them.",
    .example = "annvil truth docs.parquet queries.parquet --metric cosine -k 100 -o truth.ivecs",
    .main_options = {OPT_METRIC, OPT_K, OPT_OUTPUT, OPT_VERIFY, OPT_WHERE},
    .min_operands = 1,
    .max_operands = 2,
    .options =
        (const option_use[]){
            {.id = OPT_METRIC, .help = "l2, cosine, ip or hamming (the data set's)"},
            {.id = OPT_K,
             .help = "neighbours for each query; optional with --verify and --runbook"},
            {.id = OPT_OUTPUT, .help = NEIGHBOUR_FORMATS},
            {.id = OPT_RUNBOOK, .help = "write step<N>.gt100 for each search into the folder -o"},
            {.id = OPT_VERIFY},
            {.id = OPT_TRUTH_AS},
            {.id = OPT_CORPUS_IDS},
            {.id = OPT_FIRST},
            {.id = OPT_TABLE},
            {.id = OPT_AGAINST_STORED, .help = "accept the quantised vectors of a Redis set"},
            SERVER_TIMEOUT_OPTION,
            {.id = OPT_COLUMN},
            {.id = OPT_ID_COLUMN},
            {.id = OPT_QUERY_COLUMN},
            {.id = OPT_QUERY_ID_COLUMN},
            FILTER_OPTIONS,
            {.id = OPT_SHARD},
            {.id = OPT_CHECKPOINT},
            {.id = OPT_DASK},
            {.id = OPT_SHARDS},
            {.id = OPT_PYTHON,
             .help = "with --dask: the Python that has annvil ($ANNVIL_PYTHON, or python3)"},
            {.id = OPT_MEMORY},
            {.id = OPT_THREADS},
            {.id = OPT_SEED},
            {.id = OPT_VERBOSE, .help = "with --verify: print the whole report"},
            {.id = OPT_JSON, .help = "with --verify: print the JSON record"},
            {.id = OPT_MARKDOWN, .help = "with --verify: write Markdown"},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .run = run,
};
