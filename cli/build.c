#include "cli.h"

#include <stdlib.h>

static int run(arguments *args) {
    const char *output = args->values[OPT_OUTPUT];
    const annvil_vectors_options columns = corpus_options_of(args);
    const annvil_build_options options = {.size = sizeof options,
                                          .metric = args->metric,
                                          .engine = args->operands[0],
                                          .settings = args->settings,
                                          .seed = args->numbers[OPT_SEED],
                                          .format = (uint32_t)args->numbers[OPT_FORMAT],
                                          .codes_only = args->values[OPT_CODES_ONLY] != NULL};
    annvil_vectors *corpus = NULL;
    declare_output(args, output);
    annvil_status status =
        annvil_vectors_open(args->operands[1], &columns, &args->context, &corpus, &args->error);
    if (!status)
        status =
            annvil_build(corpus, output, &options, &args->context, &args->record, &args->error);
    annvil_vectors_close(corpus);
    return finish_record(args, status);
}

void print_engines(void) {
    char *text;
    if (annvil_engines_help(&text, NULL) == ANNVIL_OK)
        printf("\nEngines and their parameters:\n%s", text);
    free(text);
}

const command build_command = {
    .name = "build",
    .operands = "ENGINE CORPUS",
    .summary = "Build and save an index: hnsw, ivfpq, lsh or flat.",
    .example = "annvil build hnsw docs.parquet --metric cosine --set M=32 -o docs.annvil",
    .main_options = {OPT_OUTPUT, OPT_METRIC, OPT_SET, OPT_FORMAT, OPT_SEED},
    .min_operands = 2,
    .max_operands = 2,
    .options =
        (const option_use[]){
            {.id = OPT_OUTPUT, .required = true, .help = "the index file"},
            {.id = OPT_METRIC, .help = "l2, cosine or ip (the one that the corpus declares)"},
            {.id = OPT_SET,
             .value = "NAME=VALUE",
             .help = "a parameter; a search parameter becomes the index's default"},
            {.id = OPT_FORMAT},
            {.id = OPT_CODES_ONLY},
            {.id = OPT_SEED, .help = "the same seed gives the same file (0)"},
            {.id = OPT_FIRST},
            {.id = OPT_COLUMN},
            {.id = OPT_ID_COLUMN},
            {.id = OPT_THREADS},
            {.id = OPT_VERBOSE},
            {.id = OPT_JSON},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .more_help = print_engines,
    .run = run,
};
