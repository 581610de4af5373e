#include "cli.h"

static int run(arguments *args) {
    const char *const *values = args->values;
    if (args->ks[1])
        return usage_error("churn takes one -k");
    const annvil_churn_options options = {.size = sizeof options,
                                          .metric = args->metric,
                                          .engine = args->operands[0],
                                          .corpus = values[OPT_CORPUS],
                                          .queries = values[OPT_QUERIES],
                                          .column = values[OPT_COLUMN],
                                          .id_column = values[OPT_ID_COLUMN],
                                          .query_column = values[OPT_QUERY_COLUMN],
                                          .query_id_column = values[OPT_QUERY_ID_COLUMN],
                                          .settings = args->settings,
                                          .python = values[OPT_PYTHON],
                                          .runbook = values[OPT_RUNBOOK],
                                          .replace = args->reals[OPT_REPLACE],
                                          .rounds = (uint32_t)args->numbers[OPT_ROUNDS],
                                          .order = (uint32_t)args->numbers[OPT_ORDER],
                                          .k = args->ks[0],
                                          .rebuilds = (uint32_t)args->numbers[OPT_REBUILDS],
                                          .first_rows = args->numbers[OPT_FIRST],
                                          .max_queries = args->numbers[OPT_MAX_QUERIES],
                                          .seed = args->numbers[OPT_SEED],
                                          .memory_bytes = args->memory_bytes,
                                          .fresh = values[OPT_FRESH] != NULL,
                                          .allow_shared_ids = values[OPT_ALLOW_SHARED_IDS] != NULL};
    declare_reports(args, values[OPT_OUTPUT]);
    return finish_record(args, annvil_churn(&options, &args->context, &args->record, &args->error));
}

static void print_more(void) {
    fputs("\nEngines:\n"
          "  hnsw, ivfpq, flat, usearch, hnswlib, faiss, faiss:FACTORY, chroma, lancedb, qdrant,\n"
          "  postgresql://..., redis://..., pgvector, pgvector-ivfflat, redis, exec:COMMAND\n",
          stdout);
}

const command churn_command = {
    .name = "churn",
    .operands = "ENGINE",
    .summary = "Insert and delete rows in a new index, and measure how its recall holds.",
    .example = "annvil churn hnsw --corpus docs.parquet --queries queries.parquet --metric cosine",
    .main_options = {OPT_CORPUS, OPT_QUERIES, OPT_METRIC, OPT_REPLACE, OPT_ROUNDS},
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const option_use[]){
            {.id = OPT_CORPUS, .required = true, .help = "the rows that enter and leave"},
            {.id = OPT_QUERIES, .required = true, .help = "held-out query vectors"},
            {.id = OPT_METRIC, .help = "l2, cosine or ip (the one that the corpus declares)"},
            {.id = OPT_REPLACE},
            {.id = OPT_ROUNDS},
            {.id = OPT_ORDER},
            {.id = OPT_RUNBOOK},
            {.id = OPT_SET,
             .value = "NAME=VALUE",
             .help = "a build or search parameter; may repeat"},
            {.id = OPT_K, .help = "neighbours for each query (10)"},
            {.id = OPT_REBUILDS},
            {.id = OPT_MAX_QUERIES, .help = "use only the first N queries (all)"},
            {.id = OPT_FIRST},
            {.id = OPT_FRESH},
            {.id = OPT_PYTHON},
            {.id = OPT_COLUMN},
            {.id = OPT_ID_COLUMN},
            {.id = OPT_QUERY_COLUMN},
            {.id = OPT_QUERY_ID_COLUMN},
            {.id = OPT_ALLOW_SHARED_IDS},
            {.id = OPT_MEMORY},
            {.id = OPT_THREADS, .help = TIMED_THREADS_HELP},
            {.id = OPT_SEED, .help = "the seed of the changes and the builds (0)"},
            {.id = OPT_OUTPUT},
            {.id = OPT_VERBOSE},
            {.id = OPT_JSON},
            {.id = OPT_MARKDOWN},
            {.id = OPT_HTML},
            {.id = OPT_CSV},
            {.id = OPT_SVG, .help = "write the plots of each figure over the steps"},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .more_help = print_more,
    .run = run,
};
