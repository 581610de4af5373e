#include "cli.h"

#include <inttypes.h>

static int run(arguments *args) {
    const char *const *values = args->values, *output = values[OPT_OUTPUT];
    if (args->ks[1])
        return usage_error("truth takes one -k; the largest serves the smaller ones too");
    const annvil_vectors_options corpus_columns = corpus_options_of(args);
    const annvil_vectors_options query_columns = query_options_of(args);
    const annvil_truth_options options = {.size = sizeof options,
                                          .k = args->ks[0],
                                          .memory_bytes = args->memory_bytes,
                                          .metric = args->metric};
    const annvil_context *context = &args->context;
    annvil_vectors *corpus = NULL, *queries = NULL;
    annvil_neighbours *truth = NULL;
    annvil_error err;
    will_write(args, output);
    annvil_status status =
        annvil_vectors_open(args->operands[0], &corpus_columns, context, &corpus, &err);
    if (!status)
        status = annvil_vectors_open(args->operands[1], &query_columns, context, &queries, &err);
    if (!status)
        status = annvil_neighbours_can_save(output, annvil_vectors_rows(corpus) - 1, &err);
    if (!status)
        status = annvil_truth(corpus, queries, &options, context, &truth, &err);
    if (!status)
        status = annvil_neighbours_save(truth, output, corpus, queries, &err);
    if (!status)
        note(args, "Wrote %s: %u exact neighbours for %" PRIu64 " queries, among %" PRIu64 " x %u",
             output, options.k, annvil_vectors_rows(queries), annvil_vectors_rows(corpus),
             annvil_vectors_dim(corpus));
    annvil_neighbours_close(truth);
    annvil_vectors_close(queries);
    annvil_vectors_close(corpus);
    return exit_code_of(status, &err);
}

const command truth_command = {
    .name = "truth",
    .operands = "CORPUS QUERIES",
    .summary = "Find each query's exact nearest neighbours, as row numbers from 0.",
    .example = "annvil truth docs.parquet queries.parquet --metric cosine -k 100 -o truth.ivecs",
    .least_operands = 2,
    .most_operands = 2,
    .options = (const option_use[]){{.id = OPT_METRIC, .required = true},
                                    {.id = OPT_K, .required = true},
                                    {.id = OPT_OUTPUT, .required = true, .help = NEIGHBOUR_FORMATS},
                                    {.id = OPT_FIRST},
                                    {.id = OPT_COLUMN},
                                    {.id = OPT_ID_COLUMN},
                                    {.id = OPT_QUERY_COLUMN},
                                    {.id = OPT_QUERY_ID_COLUMN},
                                    {.id = OPT_MEMORY},
                                    {.id = OPT_THREADS},
                                    {.id = OPT_SEED},
                                    {.id = OPT_QUIET},
                                    {.id = OPT_END}},
    .run = run,
};
