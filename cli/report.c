#include "cli.h"

static int run(arguments *args) {
    declare_reports(args, args->values[OPT_OUTPUT]);
    return finish_record(
        args, annvil_record_open(args->operands, &args->context, &args->record, &args->error));
}

const command report_command = {
    .name = "report",
    .operands = "RECORD... | HISTORY",
    .summary = "Show saved records again, or write them in other formats. Several merge into one.",
    .example = "annvil report hnsw.json faiss.json --html report.html",
    .main_options = {OPT_VERBOSE, OPT_HTML, OPT_MARKDOWN, OPT_CSV, OPT_OUTPUT},
    .min_operands = 1,
    .max_operands = MAX_OPERANDS,
    .options = (const option_use[]){REPORT_OPTIONS,
                                    {.id = OPT_JUNIT, .help = "write a check as JUnit XML"},
                                    {.id = OPT_LATEX},
                                    {.id = OPT_FIGURES},
                                    {.id = OPT_PLAN},
                                    {.id = OPT_ANN_BENCHMARKS},
                                    {.id = OPT_OUTPUT, .help = "save the merged JSON record"},
                                    {.id = OPT_QUIET},
                                    {.id = OPT_END}},
    .run = run,
};
