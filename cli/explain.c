#include "cli.h"

static int run(arguments *args) {
    const annvil_audit_options audit = audit_options_of(args);
    const annvil_explain_options options = {.size = sizeof options, .by = args->values[OPT_BY]};
    declare_reports(args, args->values[OPT_OUTPUT]);
    return finish_record(
        args, annvil_explain(&audit, &options, &args->context, &args->record, &args->error));
}

const command explain_command = {
    .name = "explain",
    .operands = "INDEX | STORE | DATABASE",
    .summary = "Say where an index's lost recall goes, and measure what recovers it.",
    .example =
        "annvil explain docs.faiss --corpus docs.parquet --queries queries.parquet --by lang",
    .more_examples = {"annvil explain chroma_db --queries questions.txt --model "
                      "sentence-transformers/all-MiniLM-L6-v2"},
    .main_options = {OPT_QUERIES, OPT_MODEL, OPT_CORPUS, OPT_SET, OPT_BY},
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const option_use[]){
            INPUT_OPTIONS,
            {.id = OPT_K, .help = "one or several; each k gets its own search (10)"},
            {.id = OPT_SET, .help = "the setting to explain (the index's own)"},
            {.id = OPT_BY},
            MEASURE_OPTIONS,
            {.id = OPT_OUTPUT},
            {.id = OPT_END}},
    .run = run,
};
