/* What a command prints without --verbose: its answer, one table, and what to run next. */
#include "report/page.h"

static void write_brief_build(page *p, const index_info *index) {
    page_line(p, TONE_ANSWER, "Built %s: %s over %s rows%s%s, %s MB, in %s s.", index->path,
              text_or(index->engine, "?"), count_label(index->rows).text,
              index->build.count ? " with " : "",
              index->build.count ? setting_label(&index->build).text : "",
              amount_label(index->index_bytes.value / 1e6).text,
              amount_label(index->build_seconds.value).text);
}

static void write_brief_bench(page *p, const view *v) {
    const annvil_record *r = v->record;
    const point_group *g = main_group(&v->ranked);
    if (r->dry_run) {
        write_bench_details(p, v);
        return;
    }
    if (r->data.filter)
        write_filter_fact(p, r->data.filter);
    if (r->protocol->build_sweep)
        write_build_costs(p, v);
    else if (g)
        write_brief_ranking(p, v, g);
    write_caveats(p, v);
}

static void write_brief_index(page *p, const view *v) {
    const annvil_record *r = v->record;
    const point_group *g = main_group(&v->ranked);
    write_brief_index_facts(p, r);
    if (r->kind == OF_CHECK)
        write_brief_check(p, r);
    else if (r->kind == OF_EXPLAIN)
        write_explanation(p, r);
    else if (r->kind == OF_CHURN)
        write_churn(p, r);
    else if (r->kind == OF_TUNE)
        (r->tune->minimize ? write_builds : write_tuning)(p, r);
    else if (r->selectivity.count)
        write_selectivities(p, r);
    else if (g)
        write_brief_points(p, r->points, g->under.k);
}

void write_brief(page *p, const view *v) {
    const annvil_record *r = v->record;
    if (r->kind == OF_BUILD) {
        write_brief_build(p, r->index);
    } else if (r->kind & OF_FACTS) {
        write_fact_sheet(p, r);
    } else if (r->kind == OF_VERIFY) {
        write_verify(p, r);
    } else if (r->kind == OF_FREEZE) {
        write_brief_freeze(p, r);
    } else {
        write_answer(p, v);
        if (r->kind == OF_BENCH)
            write_brief_bench(p, v);
        else if (r->kind & OF_INDEX)
            write_brief_index(p, v);
        else
            (r->kind == OF_SCORE     ? write_score
             : r->kind == OF_HISTORY ? write_history
                                     : write_compression)(p, r);
    }
    write_next_step(p, v);
}
