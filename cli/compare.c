#include "cli.h"

static int run(arguments *args) {
    const annvil_compare_options options = {.size = sizeof options,
                                            .old_record = args->operands[0],
                                            .new_record = args->operands[1],
                                            .qrels = args->values[OPT_QRELS],
                                            .tolerance = real_if_given(args, OPT_TOLERANCE),
                                            .speed_tolerance =
                                                real_if_given(args, OPT_SPEED_TOLERANCE)};
    declare_reports(args, args->values[OPT_OUTPUT]);
    return finish_record(args,
                         annvil_compare(&options, &args->context, &args->record, &args->error));
}

const command compare_command = {
    .name = "compare",
    .operands = "OLD NEW",
    .summary = "Pair two saved records query by query, and fail if recall or speed regressed.",
    .example = "annvil compare base.json head.json --markdown comment.md",
    .min_operands = 2,
    .max_operands = 2,
    .options =
        (const option_use[]){
            {.id = OPT_TOLERANCE},
            {.id = OPT_SPEED_TOLERANCE},
            {.id = OPT_QRELS, .help = "insist that both were measured with these labels"},
            {.id = OPT_VERBOSE},
            {.id = OPT_JSON},
            {.id = OPT_MARKDOWN, .help = "write Markdown for a pull-request comment"},
            {.id = OPT_JUNIT},
            {.id = OPT_OUTPUT},
            {.id = OPT_QUIET},
            {.id = OPT_END}},
    .run = run,
};
