/* What a report says, in the order that it says it. */
#include "report/page.h"

/* Only where there is a choice of settings. A page of HTML has its own plots. */
static void write_curves(page *p, const view *v) {
    const standings *s = &v->standings;
    for (const contest *c = s->contests; c < s->contests + s->contest_count; c++)
        if (c->count > 2 && p->format != ANNVIL_REPORT_HTML) {
            write_best(p, v, c);
            write_text_plot(p, v, c);
        }
}

void write_index_details(page *p, const view *v) {
    const json_t *gate = json_object_get(v->record, "gate");
    if (is_command(v->record, "check")) {
        write_check(p, v->record, gate);
        return;
    }
    const json_t *points = json_object_get(v->record, "points");
    if (is_command(v->record, "explain")) {
        write_explanation(p, v->record);
    } else if (is_command(v->record, "tune")) {
        write_points(p, points, "on_curve", "Settings that were timed");
        write_tuning(p, v->record);
    } else {
        write_audit(p, points);
        write_curves(p, v);
        write_selectivities(p, v->record);
    }
    if (is_command(v->record, "freeze"))
        write_freeze(p, gate);
    else if (p->format != ANNVIL_REPORT_HTML)
        write_answer(p, v);
}

void write_document(page *p, const view *v) {
    const json_t *record = v->record;
    if (p->format == ANNVIL_REPORT_MARKDOWN)
        fprintf(p->out, "## annvil %s\n%s", json_string_at(record, "command"),
                is_command(record, "bench") ? "" : "\n");
    if (is_command(record, "score")) {
        write_score(p, record);
    } else if (is_command(record, "verify")) {
        write_verify(p, record);
    } else if (is_command(record, "bench")) {
        write_bench(p, v);
    } else {
        write_index_facts(p, record);
        write_index_details(p, v);
    }
    /* In a terminal they have been on standard error already. */
    size_t i;
    json_t *warning;
    json_array_foreach(json_object_get(record, "warnings"), i, warning) {
        if (p->format == ANNVIL_REPORT_MARKDOWN)
            page_line(p, TONE_PLAIN, "Warning: %s", json_string_value(warning));
    }
}
