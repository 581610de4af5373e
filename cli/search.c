#include "cli.h"

#include <inttypes.h>

static int run(arguments *args) {
    const char *const *values = args->values, *output = values[OPT_OUTPUT];
    if (args->ks[1])
        return usage_error("search takes one -k");
    const annvil_index_options index_options = {
        .size = sizeof index_options, .metric = args->metric, .thresholds = values[OPT_THRESHOLDS]};
    const annvil_vectors_options columns = {.size = sizeof columns,
                                            .queries = true,
                                            .column = values[OPT_COLUMN],
                                            .id_column = values[OPT_ID_COLUMN]};
    const annvil_search_options options = {.size = sizeof options,
                                           .k = args->ks[0],
                                           .settings = args->settings,
                                           .searcher = (uint32_t)args->numbers[OPT_SEARCHER],
                                           .python = values[OPT_PYTHON]};
    const annvil_context *context = &args->context;
    annvil_index *index = NULL;
    annvil_vectors *queries = NULL;
    annvil_neighbours *found = NULL;
    annvil_error err;
    declare_output(args, output);
    annvil_status status =
        annvil_index_open(args->operands[0], &index_options, context, &index, &err);
    if (!status)
        status = annvil_vectors_open(args->operands[1], &columns, context, &queries, &err);
    if (!status)
        status = annvil_neighbours_can_save(output, annvil_index_largest_key(index), &err);
    if (!status)
        status = annvil_search(index, queries, &options, context, &found, &err);
    if (!status)
        status = annvil_neighbours_save(found, output, NULL, queries, &err);
    if (!status)
        note(args, "Wrote %s: %u keys for %" PRIu64 " queries", output, options.k,
             annvil_vectors_rows(queries));
    annvil_neighbours_close(found);
    annvil_vectors_close(queries);
    annvil_index_close(index);
    return exit_code_of(status, &err);
}

const command search_command = {
    .name = "search",
    .operands = "INDEX QUERIES",
    .summary = "Write an index's own answers, as its stored keys.",
    .example = "annvil search docs.usearch queries.parquet -k 10 --set ef=128 -o found.npy",
    .main_options = {OPT_K, OPT_SET, OPT_OUTPUT, OPT_IDS, OPT_METRIC},
    .min_operands = 2,
    .max_operands = 2,
    .options =
        (const option_use[]){
            {.id = OPT_K, .required = true},
            {.id = OPT_OUTPUT, .required = true, .help = NEIGHBOUR_FORMATS},
            {.id = OPT_SET, .value = "NAME=VALUE", .help = "a search parameter, such as ef=128"},
            {.id = OPT_METRIC,
             .help = "l2, cosine or ip, for an hnswlib index, which stores no metric"},
            {.id = OPT_THRESHOLDS},
            {.id = OPT_COLUMN},
            {.id = OPT_ID_COLUMN},
            {.id = OPT_SEARCHER},
            {.id = OPT_PYTHON},
            {.id = OPT_THREADS},
            {.id = OPT_SEED},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .run = run,
};
