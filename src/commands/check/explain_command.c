#include "commands/check/check.h"

#include "base/files/output.h"
#include "base/quoting.h"

const char *explain_command_line(annvil_audit_options inputs, const recall_floor *floor, arena *a) {
    char *line = NULL;
    size_t size;
    FILE *out = open_memstream(&line, &size);
    if (!out)
        return NULL;
    fputs("annvil explain", out);
    for (const lock_field *field = lock_fields; field < lock_fields + LOCK_FIELD_COUNT; field++) {
        const char *value = *lock_field_in(&inputs, field);
        if (!value)
            continue;
        if (strcmp(field->key, "index") != 0) { /* the others are flags, under the same names */
            fputs(" --", out);
            for (const char *c = field->key; *c; c++)
                fputc(*c == '_' ? '-' : *c, out);
        }
        fprintf(out, " %s", shell_quoted(a, value));
    }
    if (inputs.truth_as)
        fprintf(out, " --truth-as %s", id_meaning_name((annvil_id_meaning)inputs.truth_as));
    if (inputs.sample_queries)
        fprintf(out, " --sample-queries %" PRIu64 " --seed %" PRIu64, inputs.sample_queries,
                inputs.seed);
    if (inputs.first_rows)
        fprintf(out, " --first %" PRIu64, inputs.first_rows);
    fprintf(out, "%s%s", inputs.against_stored ? " --against-stored" : "",
            inputs.deleted_in_index ? " --deleted-in-index" : "");
    fprintf(out, "%s%s --metric %s -k %u", inputs.allow_shared_ids ? " --allow-shared-ids" : "",
            inputs.searcher == ANNVIL_SEARCHER_LIBRARY ? " --searcher library" : "",
            metric_name((annvil_metric)inputs.metric), floor->k);
    for (const param *p = floor->search.items; p < floor->search.items + floor->search.count; p++) {
        if (p->value.type == PARAM_STRING)
            fprintf(out, " --set %s=%s", p->name, p->value.string);
        else if (p->value.type == PARAM_BOOLEAN)
            fprintf(out, " --set %s=%s", p->name, p->value.boolean ? "true" : "false");
        else
            fprintf(out, " --set %s=%.15g", p->name, params_number(&floor->search, p->name));
    }
    const char *kept = stream_finish(out) ? arena_text(a, line) : NULL;
    free(line);
    return kept;
}
