#include "cli.h"

static int run(arguments *args) {
    const char *const *values = args->values;
    if (!values[OPT_TARGET] == !values[OPT_MAX_NDCG_LOSS])
        return usage_error("tune needs --target RECALL, such as 0.95, or else --max-ndcg-loss X");
    const annvil_audit_options audit = audit_options_of(args);
    const annvil_tune_options options = {.size = sizeof options,
                                         .target = args->reals[OPT_TARGET],
                                         .max_p99_ms = args->reals[OPT_MAX_P99],
                                         .max_ndcg_loss = args->reals[OPT_MAX_NDCG_LOSS],
                                         .more_engines = args->operands + 1,
                                         .save_index = values[OPT_SAVE_INDEX],
                                         .max_memory_bytes = args->numbers[OPT_MAX_MEMORY],
                                         .rows = args->numbers[OPT_ROWS],
                                         .minimize = (uint32_t)args->numbers[OPT_MINIMIZE],
                                         .budget = (uint32_t)args->numbers[OPT_BUDGET],
                                         .fresh = values[OPT_FRESH] != NULL};
    declare_reports(args, values[OPT_OUTPUT]);
    return finish_record(
        args, annvil_tune(&audit, &options, &args->context, &args->record, &args->error));
}

const command tune_command = {
    .name = "tune",
    .operands = "INDEX | ENGINE...",
    .summary = "Find the cheapest search setting, or the cheapest build, that meets a target.",
    .example =
        "annvil tune docs.usearch --corpus docs.parquet --queries queries.parquet --target 0.95",
    .more_examples = {"annvil tune ivfpq --corpus docs.parquet --queries queries.parquet --metric "
                      "l2 --target 0.5 \\\n      --minimize memory --budget 2"},
    .main_options = {OPT_TARGET, OPT_QUERIES, OPT_MODEL, OPT_CORPUS, OPT_MINIMIZE},
    .min_operands = 1,
    .max_operands = MAX_OPERANDS,
    .options =
        (const option_use[]){
            {.id = OPT_TARGET},
            {.id = OPT_MAX_NDCG_LOSS},
            {.id = OPT_MAX_P99},
            {.id = OPT_MINIMIZE},
            {.id = OPT_MAX_MEMORY},
            {.id = OPT_ROWS},
            {.id = OPT_SAVE_INDEX},
            {.id = OPT_BUDGET, .help = "the most builds of all the rows (16)"},
            {.id = OPT_FRESH},
            INPUT_OPTIONS,
            {.id = OPT_K, .help = "the k of the target recall (10)"},
            {.id = OPT_SET, .help = "try only these: ef=32,64, M=8,16, or rerank=1 for none"},
            MEASURE_OPTIONS,
            {.id = OPT_OUTPUT},
            {.id = OPT_END}},
    .run = run,
};
