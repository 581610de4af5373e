#include "cli.h"

annvil_score_options score_options_of(const arguments *args) {
    const char *const *values = args->values;
    return (annvil_score_options){.size = sizeof(annvil_score_options),
                                  .metric = args->metric,
                                  .corpus_ids = values[OPT_CORPUS_IDS],
                                  .column = values[OPT_COLUMN],
                                  .id_column = values[OPT_ID_COLUMN],
                                  .query_column = values[OPT_QUERY_COLUMN],
                                  .query_id_column = values[OPT_QUERY_ID_COLUMN],
                                  .ks = args->ks,
                                  .filtered = values[OPT_FILTERED] != NULL,
                                  .memory_bytes = args->memory_bytes,
                                  .first_rows = args->numbers[OPT_FIRST],
                                  .results_as = (uint32_t)args->numbers[OPT_RESULTS_AS],
                                  .truth_as = (uint32_t)args->numbers[OPT_TRUTH_AS],
                                  .allow_shared_ids = values[OPT_ALLOW_SHARED_IDS] != NULL};
}

static int run(arguments *args) {
    const char *const *values = args->values;
    annvil_score_options options = score_options_of(args);
    options.results = args->operands[0];
    options.truth = values[OPT_TRUTH];
    options.corpus = values[OPT_CORPUS];
    options.queries = values[OPT_QUERIES];
    options.qrels = values[OPT_QRELS];
    options.floor = real_if_given(args, OPT_FLOOR);
    declare_reports(args, values[OPT_OUTPUT]);
    return finish_record(args, annvil_score(&options, &args->context, &args->record, &args->error));
}

const command score_command = {
    .name = "score",
    .operands = "RESULTS",
    .summary = "Measure the recall of neighbours that any other system returned.",
    .example = "annvil score results.jsonl --truth truth.parquet -k 10 --floor 0.95",
    .main_options = {OPT_TRUTH, OPT_CORPUS, OPT_QUERIES, OPT_K, OPT_FLOOR},
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const option_use[]){
            {.id = OPT_TRUTH},
            {.id = OPT_CORPUS, .help = "the vectors that were searched, and their ids"},
            {.id = OPT_QUERIES},
            {.id = OPT_DATASET},
            {.id = OPT_METRIC},
            {.id = OPT_K, .help = "one or several, as in 1,10 (the longest list)"},
            {.id = OPT_FLOOR},
            {.id = OPT_QRELS},
            {.id = OPT_FILTERED},
            {.id = OPT_RESULTS_AS},
            {.id = OPT_TRUTH_AS},
            {.id = OPT_FIRST},
            {.id = OPT_CORPUS_IDS},
            {.id = OPT_COLUMN},
            {.id = OPT_ID_COLUMN},
            {.id = OPT_QUERY_COLUMN},
            {.id = OPT_QUERY_ID_COLUMN},
            {.id = OPT_ALLOW_SHARED_IDS},
            {.id = OPT_MEMORY},
            {.id = OPT_THREADS},
            {.id = OPT_SEED},
            {.id = OPT_VERBOSE},
            {.id = OPT_JSON},
            {.id = OPT_OUTPUT},
            {.id = OPT_MARKDOWN},
            {.id = OPT_HTML},
            {.id = OPT_CSV},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .run = run,
};
