#include "cli.h"

annvil_audit_options audit_options_of(arguments *args) {
    const char *const *values = args->values;
    return (annvil_audit_options){.size = sizeof(annvil_audit_options),
                                  .metric = args->metric,
                                  .index = args->operands[0],
                                  .queries = values[OPT_QUERIES],
                                  .sample_queries = args->numbers[OPT_SAMPLE_QUERIES],
                                  .seed = args->numbers[OPT_SEED],
                                  .corpus = values[OPT_CORPUS],
                                  .ids = values[OPT_IDS],
                                  .corpus_ids = values[OPT_CORPUS_IDS],
                                  .deleted = values[OPT_DELETED],
                                  .deleted_in_index = values[OPT_DELETED_IN_INDEX] != NULL,
                                  .against_stored = values[OPT_AGAINST_STORED] != NULL,
                                  .index_name = values[OPT_INDEX_NAME],
                                  .thresholds = values[OPT_THRESHOLDS],
                                  .column = values[OPT_COLUMN],
                                  .id_column = values[OPT_ID_COLUMN],
                                  .query_column = values[OPT_QUERY_COLUMN],
                                  .query_id_column = values[OPT_QUERY_ID_COLUMN],
                                  .model = values[OPT_MODEL],
                                  .text_column = values[OPT_TEXT_COLUMN],
                                  .qrels = values[OPT_QRELS],
                                  .table = values[OPT_TABLE],
                                  .timeout_seconds = args->reals[OPT_TIMEOUT],
                                  .filter = filter_options_of(args),
                                  .selectivities = args->selectivities,
                                  .truth = values[OPT_TRUTH],
                                  .truth_as = (uint32_t)args->numbers[OPT_TRUTH_AS],
                                  .ks = args->ks,
                                  .settings = args->settings,
                                  .memory_bytes = args->memory_bytes,
                                  .search_threads = (uint32_t)args->numbers[OPT_THREADS],
                                  .searcher = (uint32_t)args->numbers[OPT_SEARCHER],
                                  .python = values[OPT_PYTHON],
                                  .first_rows = args->numbers[OPT_FIRST],
                                  .allow_shared_ids = values[OPT_ALLOW_SHARED_IDS] != NULL};
}

static int run(arguments *args) {
    const annvil_audit_options options = audit_options_of(args);
    declare_reports(args, args->values[OPT_OUTPUT]);
    return finish_record(args, annvil_audit(&options, &args->context, &args->record, &args->error));
}

const command audit_command = {
    .name = "audit",
    .operands = "INDEX | STORE | DATABASE",
    .summary = "Measure an index's recall against exact search, and its recall-speed curve.",
    .example = "annvil audit docs.usearch --corpus docs.parquet --queries queries.parquet",
    .more_examples = {"annvil audit chroma_db --queries questions.txt --model "
                      "sentence-transformers/all-MiniLM-L6-v2",
                      "annvil audit docs.faiss --corpus docs.parquet --sample-queries 100"},
    .main_options = {OPT_QUERIES, OPT_MODEL, OPT_CORPUS, OPT_K, OPT_HTML},
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const option_use[]){
            AUDIT_OPTIONS, {.id = OPT_SELECTIVITY}, {.id = OPT_OUTPUT}, {.id = OPT_END}},
    .run = run,
};
