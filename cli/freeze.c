#include "cli.h"

static int run(arguments *args) {
    const annvil_audit_options audit = audit_options_of(args);
    const annvil_freeze_options options = {.size = sizeof options,
                                           .accept = args->values[OPT_ACCEPT] != NULL,
                                           .lock = args->values[OPT_OUTPUT],
                                           .reference = args->values[OPT_REFERENCE],
                                           .margin = real_if_given(args, OPT_MARGIN),
                                           .floor = real_if_given(args, OPT_FLOOR),
                                           .max_ndcg_loss = real_if_given(args, OPT_MAX_NDCG_LOSS),
                                           .split = args->values[OPT_SPLIT],
                                           .live = args->values[OPT_LIVE] != NULL};
    declare_reports(args, NULL);
    return finish_record(
        args, annvil_freeze(&audit, &options, &args->context, &args->record, &args->error));
}

const command freeze_command = {
    .name = "freeze",
    .operands = "INDEX | STORE | DATABASE",
    .summary = "Audit an index, then write its hashes, versions and recall floors to a lock file.",
    .example = "annvil freeze docs.usearch --corpus docs.parquet --queries queries.parquet",
    .more_examples =
        {"annvil freeze chroma_db --queries queries.parquet -k 10 --live -o live.lock.json"},
    .main_options = {OPT_QUERIES, OPT_MODEL, OPT_CORPUS, OPT_FLOOR, OPT_LIVE},
    .min_operands = 1,
    .max_operands = 1,
    .options = (const option_use[]){AUDIT_OPTIONS,
                                    {.id = OPT_LIVE},
                                    {.id = OPT_MARGIN},
                                    {.id = OPT_FLOOR,
                                     .help = "the floor of the default setting, at each k"},
                                    {.id = OPT_MAX_NDCG_LOSS},
                                    {.id = OPT_SPLIT},
                                    {.id = OPT_REFERENCE},
                                    {.id = OPT_ACCEPT},
                                    {.id = OPT_OUTPUT, .help = "the lock file (annvil.lock.json)"},
                                    {.id = OPT_END}},
    .run = run,
};
