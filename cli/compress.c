#include "cli.h"

static int run(arguments *args) {
    const char *const *values = args->values;
    if (args->ks[1])
        return usage_error("compress takes one -k");
    if (values[OPT_TARGET] && args->reals[OPT_TARGET] == 0)
        return usage_error("--target is a recall above 0, such as 0.95");
    const annvil_compress_options options = {.size = sizeof options,
                                             .metric = args->metric,
                                             .corpus = args->operands[0],
                                             .queries = values[OPT_QUERIES],
                                             .corpus_ids = values[OPT_CORPUS_IDS],
                                             .column = values[OPT_COLUMN],
                                             .id_column = values[OPT_ID_COLUMN],
                                             .query_column = values[OPT_QUERY_COLUMN],
                                             .query_id_column = values[OPT_QUERY_ID_COLUMN],
                                             .model = values[OPT_MODEL],
                                             .text_column = values[OPT_TEXT_COLUMN],
                                             .python = values[OPT_PYTHON],
                                             .qrels = values[OPT_QRELS],
                                             .truth = values[OPT_TRUTH],
                                             .settings = args->settings,
                                             .target = args->reals[OPT_TARGET],
                                             .first_rows = args->numbers[OPT_FIRST],
                                             .max_queries = args->numbers[OPT_MAX_QUERIES],
                                             .seed = args->numbers[OPT_SEED],
                                             .memory_bytes = args->memory_bytes,
                                             .k = args->ks[0],
                                             .truth_as = (uint32_t)args->numbers[OPT_TRUTH_AS],
                                             .allow_shared_ids =
                                                 values[OPT_ALLOW_SHARED_IDS] != NULL};
    declare_reports(args, values[OPT_OUTPUT]);
    return finish_record(args,
                         annvil_compress(&options, &args->context, &args->record, &args->error));
}

static void print_more(void) {
    fputs("\nParameters:\n"
          "  codec   float32, float16, bfloat16, int8, int6, int4, binary, rabitq or pq\n"
          "  dims    keep only the first so many dimensions (all, half and a quarter)\n"
          "  pq_m    PQ's subvectors, of a byte each (a quarter and an eighth of dims)\n"
          "  rerank  score so many times k candidates against the originals; 1 is none\n",
          stdout);
}

const command compress_command = {
    .name = "compress",
    .operands = "CORPUS",
    .summary = "Show what storing fewer bits or dimensions costs in recall, with no index.",
    .example = "annvil compress docs.parquet --queries queries.parquet --metric cosine",
    .main_options = {OPT_QUERIES, OPT_METRIC, OPT_TARGET, OPT_SET, OPT_QRELS},
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const option_use[]){
            {.id = OPT_QUERIES, .required = true},
            {.id = OPT_METRIC, .help = "l2, cosine or ip (the one that the corpus declares)"},
            {.id = OPT_TARGET, .help = "the recall to meet (0.95)"},
            {.id = OPT_SET,
             .help = "measure only these: codec=int8,binary or dims=256; may repeat"},
            {.id = OPT_K, .help = "neighbours for each query (10)"},
            {.id = OPT_QRELS},
            {.id = OPT_MAX_QUERIES, .help = "use only the first N queries (all)"},
            {.id = OPT_FIRST},
            GIVEN_TRUTH_OPTION,
            {.id = OPT_CORPUS_IDS},
            {.id = OPT_COLUMN},
            {.id = OPT_ID_COLUMN},
            {.id = OPT_QUERY_COLUMN},
            {.id = OPT_QUERY_ID_COLUMN},
            {.id = OPT_MODEL},
            {.id = OPT_TEXT_COLUMN},
            {.id = OPT_PYTHON},
            {.id = OPT_ALLOW_SHARED_IDS},
            {.id = OPT_MEMORY},
            {.id = OPT_THREADS},
            {.id = OPT_SEED, .help = "the seed of the rows that train the codecs (0)"},
            {.id = OPT_OUTPUT},
            {.id = OPT_VERBOSE},
            {.id = OPT_JSON},
            {.id = OPT_MARKDOWN},
            {.id = OPT_HTML},
            {.id = OPT_CSV},
            {.id = OPT_SVG, .help = "write the plot of recall against bytes"},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .more_help = print_more,
    .run = run,
};
