#include "cli.h"

static int run(arguments *args) {
    const annvil_check_options options = {.size = sizeof options,
                                          .search_threads = (uint32_t)args->numbers[OPT_THREADS],
                                          .searcher = (uint32_t)args->numbers[OPT_SEARCHER],
                                          .python = args->values[OPT_PYTHON],
                                          .lock = args->operands[0],
                                          .index = args->values[OPT_INDEX],
                                          .ids = args->values[OPT_IDS],
                                          .timeout_seconds = args->reals[OPT_TIMEOUT],
                                          .memory_bytes = args->memory_bytes,
                                          .history = args->values[OPT_HISTORY],
                                          .prometheus = args->values[OPT_PROMETHEUS]};
    declare_reports(args, args->values[OPT_OUTPUT]);
    return finish_record(args, annvil_check(&options, &args->context, &args->record, &args->error));
}

const command check_command = {
    .name = "check",
    .operands = "[LOCK | FOLDER]",
    .summary = "Verify a lock file, measure again, and hold every recall floor.",
    .example = "annvil check annvil.lock.json --index rebuilt.usearch --junit recall.xml",
    .more_examples = {"annvil check"},
    .main_options = {OPT_INDEX, OPT_MARKDOWN, OPT_JUNIT, OPT_HISTORY, OPT_PROMETHEUS},
    .max_operands = 1,
    .options =
        (const option_use[]){
            {.id = OPT_INDEX},
            {.id = OPT_IDS, .help = "the rebuilt index's id map, if that is new too"},
            {.id = OPT_JUNIT},
            {.id = OPT_HISTORY},
            {.id = OPT_PROMETHEUS},
            {.id = OPT_SEARCHER, .help = "builtin for annvil's reader, or library (the lock's)"},
            MEASURE_OPTIONS_WITH("threads to use (all)"),
            {.id = OPT_SEED},
            {.id = OPT_OUTPUT},
            {.id = OPT_END}},
    .run = run,
};
