/* What a report says, in the order that it says it. */
#include "report/page.h"

/* Only where there is a choice of settings. A page of HTML has its own plots. */
static void write_curves(page *p, const view *v) {
    const ranked_points *s = &v->ranked;
    for (const point_group *g = s->groups; g < s->groups + s->group_count; g++)
        if (g->count > 2 && p->format != ANNVIL_REPORT_HTML) {
            write_best(p, v, g);
            write_text_plot(p, v, g);
        }
}

void write_index_details(page *p, const view *v) {
    const annvil_record *r = v->record;
    if (r->kind == OF_CHECK) {
        write_check(p, r);
        return;
    }
    if (r->kind == OF_EXPLAIN) {
        if (p->format != ANNVIL_REPORT_HTML)
            write_relevance(p, r);
        write_explanation(p, r);
        if (p->format == ANNVIL_REPORT_HTML) /* whose plot comes first */
            write_relevance(p, r);
    } else if (r->kind == OF_CHURN) {
        write_churn(p, r);
    } else if (r->kind == OF_TUNE) {
        (r->tune->minimize ? write_builds : write_tuning)(p, r);
    } else {
        write_audit(p, r->points);
        write_relevance(p, r);
        write_curves(p, v);
        write_selectivities(p, r);
    }
    if (r->kind == OF_FREEZE)
        write_freeze(p, r->gate);
    else if (p->format != ANNVIL_REPORT_HTML)
        write_answer(p, v);
}

void write_document(page *p, const view *v) {
    const annvil_record *r = v->record;
    if (p->format == ANNVIL_REPORT_MARKDOWN) {
        fprintf(p->out, "## annvil %s\n", r->command);
        if (r->kind == OF_CHECK)
            write_check_verdict(p, r->gate);
        fputs(r->kind == OF_BENCH ? "" : "\n", p->out);
    }
    if (r->kind == OF_SCORE) {
        write_score(p, r);
    } else if (r->kind == OF_VERIFY) {
        write_verify(p, r);
    } else if (r->kind == OF_BENCH) {
        write_bench(p, v);
    } else if (r->kind & (OF_HISTORY | OF_COMPRESS)) {
        (r->kind == OF_HISTORY ? write_history : write_compression)(p, r);
        write_answer(p, v);
    } else {
        write_index_facts(p, r);
        write_index_details(p, v);
    }
    page_warnings(p, r->warnings);
}
